"""Real vectors, and what the user said about reading them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from knnbench.errors import InputError
from knnbench.kernels.contract import Array
from knnbench.kernels.metrics import METRICS

NONE = "none"  # as the value of --label or --ignore


@dataclass(frozen=True)
class Reading:
    """A column is given by its name, or by its number from 0."""

    label: str | None = None
    header: bool | None = None
    ignore: tuple[str, ...] = ()
    drop_missing: bool = False
    needs_labels: bool = False


@dataclass(frozen=True)
class Roles:
    """What became of the columns of a table, by their numbers."""

    width: int
    features: list[int]
    label: int | None


@dataclass(frozen=True)
class Dataset:
    name: str
    rows: Array
    labels: Array | None = None
    queries: Array | None = None  # where the file brings its own
    query_labels: Array | None = None
    feature_names: list[str] = field(default_factory=list)
    label_name: str | None = None
    roles: Roles | None = None  # so that a table of queries can be read in the same way
    metric: str | None = None  # where the file names one
    notes: list[str] = field(default_factory=list)  # what was left out, and why

    def own_metric(self) -> str | None:
        if self.metric not in (None, *METRICS):
            raise InputError(
                f"{self.name} is meant for the distance {self.metric!r}, which knnbench lacks; "
                f"--metric takes {', '.join(METRICS)}"
            )
        return self.metric

    def describe(self) -> list[str]:
        """Which columns were taken as features, which classes were found, and what was left out."""
        n, d = self.rows.shape
        size = f"{self.name}: {counted(n, 'row')}, {counted(d, 'feature')}"
        if self.feature_names:
            size += f": {abridged(self.feature_names)}"
        if self.labels is None:
            return [size, "No labels", *self.notes]
        classes = [
            f"{name} ({count:,})" for name, count in zip(*np.unique(self.labels, return_counts=True), strict=True)
        ]
        column = f" in column {self.label_name}" if self.label_name else ""
        amount = "1 class" if len(classes) == 1 else f"{len(classes):,} classes"
        return [size, f"{amount}{column}: {abridged(classes)}", *self.notes]


def abridged(names: Sequence[str], most: int = 20) -> str:
    return ", ".join(names if len(names) <= most else [*names[:5], "…", *names[-2:]])


def counted(amount: int, noun: str) -> str:
    return f"1 {noun}" if amount == 1 else f"{amount:,} {noun}s"
