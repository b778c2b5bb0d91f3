"""The user's options, and reading each as a list of names or numbers."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from knnbench.data.dataset import Reading
from knnbench.errors import InputError
from knnbench.kernels.contract import refuse_name


@dataclass(frozen=True, eq=False)
class InMemory:
    """An array or a DataFrame as one value of an option, which can be compared and is not taken for a list."""

    values: Any


@dataclass(frozen=True)
class Options:
    """The options of `knnbench run`. Each that is plural takes a value, a list, or text with commas."""

    kernel: Any = None
    op: Any = None
    metric: Any = None
    dtype: Any = None
    n_test: Any = None
    n_train: Any = None
    dims: Any = None
    k: Any = None
    threads: Any = None
    preset: str | None = None
    data: Any = None
    queries: Any = None
    label: str | int | None = None
    header: bool | None = None
    ignore: Any = None
    drop_missing: bool = False
    baseline: Any = None
    budget: float | None = None
    timeout: float = 10.0
    measure: Any = None
    param: Any = None
    arrays: str | None = None
    approximate: bool = False

    def __post_init__(self) -> None:
        for name in ("data", "queries"):
            object.__setattr__(self, name, _wrapped(getattr(self, name)))

    @property
    def reading(self) -> Reading:
        label = None if self.label is None else str(self.label)
        return Reading(label, self.header, tuple(map(str, listed(self.ignore))), self.drop_missing)


def _wrapped(value: Any) -> Any:
    if not isinstance(value, list | tuple):
        return InMemory(value) if hasattr(value, "shape") else value
    if value and np.ndim(value[0]) == 1 and not isinstance(next(iter(value[0]), ""), str | Path):  # a list of rows
        return InMemory(value)
    return list(map(_wrapped, value))


def listed(value: Any) -> list[Any]:
    if value is None:
        return []
    if not isinstance(value, str):
        return [item for part in value for item in listed(part)] if isinstance(value, Iterable) else [value]
    items = [value] if _is_path(value) else [item.strip() for item in value.split(",") if item.strip()]
    if not items:
        raise InputError(f"an option got {value!r}, where it needs a value")
    return items


def _is_path(text: str) -> bool:
    """A file's name may hold a comma."""
    return len(text) < 255 and any("," in name and Path(name).is_file() for name in (text, text.rpartition(":")[0]))


def names(value: Any, option: str, choices: Collection[str]) -> list[str]:
    chosen = [getattr(name, "__name__", str(name)).lower() for name in listed(value)]
    for name in chosen:
        if name not in choices:
            refuse_name(option, name, choices)
    return list(dict.fromkeys(chosen))


def counts(value: Any, option: str) -> list[int]:
    found = []
    for item in listed(value):
        text = str(item).replace("_", "")
        if not text.isdecimal() or text.startswith("0") or int(text) >= 2**63:
            raise InputError(f"{option} takes whole numbers from 1 up, with commas between them; got {item!r}")
        found.append(int(text))
    return found


def seconds(value: Any, option: str) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < 1e6:
        raise InputError(f"{option} takes seconds, above 0 and below a million; got {value!r}")
    return float(value)
