"""Real vectors, from a file or from scikit-learn's bundled sets."""

from dataclasses import dataclass, field

import numpy as np

from knnbench.kernels.contract import Array


@dataclass(frozen=True)
class Dataset:
    name: str
    rows: Array
    labels: Array | None = None
    queries: Array | None = None  # where the file brings its own
    query_labels: Array | None = None
    feature_names: list[str] = field(default_factory=list)
    label_name: str | None = None

    def describe(self) -> list[str]:
        """Which columns were taken as features, and which classes were found."""
        n, d = self.rows.shape
        found = [
            f"{self.name}: {n:,} rows, {d:,} features" + (f": {_few(self.feature_names)}" if self.feature_names else "")
        ]
        if self.labels is None:
            return [*found, "No labels"]
        classes = [
            f"{name} ({count:,})" for name, count in zip(*np.unique(self.labels, return_counts=True), strict=True)
        ]
        column = f" in column {self.label_name}" if self.label_name else ""
        return [*found, f"{len(classes):,} classes{column}: {_few(classes)}"]


def _few(names: list[str], most: int = 20) -> str:
    return ", ".join(names if len(names) <= most else [*names[:5], "…", *names[-2:]])
