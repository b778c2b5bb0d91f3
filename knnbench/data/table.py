"""A table's columns, wherever they came from, and how the user refers to them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from knnbench.data.column import Column, key, tidy
from knnbench.data.dataset import NONE, abridged
from knnbench.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_INDEX_NAME = re.compile(r"|unnamed: 0(\.\d+)?")  # as pandas writes its index, and reads it back
_NO_NAME = re.compile(r"|unnamed: \d+")
_WHOLE_NUMBER = re.compile(r"-?\d+")


def column_number(given: str, width: int) -> int | None:
    """None unless `given` is the number of a column, from 0 or negative from the end."""
    return int(given) % width if _WHOLE_NUMBER.fullmatch(given.strip()) and -width <= int(given) < width else None


@dataclass(frozen=True)
class Table:
    columns: list[Column]
    has_names: bool
    row_name: Callable[[int], str] = "row {}".format
    may_be_word_vectors: bool = False

    def find(self, given: str, option: str) -> int:
        width = len(self.columns)
        if (number := column_number(given, width)) is not None:
            return number
        named = self.named(given)
        if len(named) == 1:
            return named[0]
        if named:
            raise InputError(f"two columns are named {given!r}; give {option} a number")
        if _WHOLE_NUMBER.fullmatch(given.strip()):
            raise InputError(f"{option} {given} is not among its {width} columns, which count from 0")
        if not self.has_names:
            raise InputError(f"no column is named {given!r}, as it has no header; give {option} a number from 0")
        raise InputError(f"no column is named {given!r}; it has {self.titles(list(range(width)))}")

    def named(self, name: str) -> list[int]:
        """Case matters only where it tells two columns apart."""
        alike = [c for c, column in enumerate(self.columns) if key(column.name) == key(name)]
        return [c for c in alike if self.columns[c].name == tidy(name)] or alike

    def as_option(self, c: int) -> str:
        """What to type for a column: its name, if that needs no quotes in any shell and means no other column."""
        name = self.columns[c].name
        is_plain = re.fullmatch(r"[^\W\d]([\w.-]*\w)?", name) and key(name) != NONE
        return name if is_plain and self.named(name) == [c] else str(c)

    def titles(self, numbers: list[int]) -> str:
        names = [self.columns[c].name[:40] for c in numbers]
        noun = "column" if len(numbers) == 1 else "columns"
        return f"{noun} {abridged(list(map(repr, names)) if self.has_names else names, 12)}"

    def place(self, row: int, c: int) -> str:
        return f"{self.row_name(row)}, {self.titles([c])}"


def columns_of(frame: "pd.DataFrame", names: list[str] | None, decimal: str = ".") -> list[Column]:
    """Without a saved index, or the columns with no name and no values that a trailing separator makes."""
    if not len(frame):
        raise InputError("it has a header but no rows")
    columns: list[Column] = []
    for position, (_, series) in enumerate(frame.items()):
        name = "" if names is None else tidy(names[position])
        if names is not None and not columns and _INDEX_NAME.fullmatch(key(name)):
            continue
        # Through numpy, dates would turn into numbers, and nullable integers into fractions.
        is_plain = isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf"
        column = Column(name or str(len(columns)), series.to_numpy() if is_plain else _cells(series), decimal)
        if not (_NO_NAME.fullmatch(key(name)) and series.isna().all()):
            columns.append(column)
    if not columns:
        raise InputError("it has no feature columns")
    return columns


def _cells(series: "pd.Series") -> np.ndarray:
    if series.dtype.kind in "iuf":
        own = getattr(series.dtype, "numpy_dtype", float)  # a sparse column has none
        if not series.hasnans:
            return series.to_numpy(own)
        return series.to_numpy(own if series.dtype.kind == "f" else float, na_value=np.nan)
    return series.to_numpy(object)


def from_frame(frame: "pd.DataFrame") -> Table:
    has_names = list(frame.columns) != list(range(frame.shape[1]))
    return Table(columns_of(frame, list(map(str, frame.columns)) if has_names else None), has_names)
