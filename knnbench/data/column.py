"""One column of a table: whether it holds numbers, text or vectors, and whether it could be classes or an ID."""

import re
import unicodedata
from functools import cached_property
from typing import Any

import numpy as np

from knnbench.kernels.contract import Array

LABEL_NAMES = ("label", "class", "target")
DECIMAL_COMMA = re.compile(r"[+-]?[\d.]*\d,\d+([eE][+-]?\d+)?")
# Such as 1,5 or 1,234.5 or 1.234,5, in a file whose other numbers are written otherwise.
MISWRITTEN_NUMBER = re.compile(r"[+-]?(\d+([.,]\d{3})*[.,]\d+)([eE][+-]?\d+)?")
_MISSING = {"", "?", "na", "nan", "n/a", "#n/a", "<na>"}
_MISSING_NUMBER = {*_MISSING, "null", "none"}  # among text, these two may be classes
_ID_NAME = re.compile(r"(?i:(.*[ _.-])?(id|uuid)|id[ _.-].*|rowid|index|idx)|.*[a-z]I[dD]")
_FEWEST_COUNTED_ROWS = 10  # in fewer, a measurement may well go 1, 2, 3
_FEWEST_RECODED_ROWS = 20  # in fewer, a measurement may well follow the classes
_FEW_CLASSES, _MOST_GUESSED_CLASSES = 20, 100


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip()


def key(name: str) -> str:
    return tidy(name).casefold()


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in _MISSING_NUMBER


def _one_spelling(cells: list[Any]) -> list[str]:
    """Texts that differ only in surrounding spaces or Unicode normal form become the first of them."""
    first: dict[str, str] = {}
    return [first.setdefault(unicodedata.normalize("NFKC", text), text) for text in map(tidy, map(str, cells))]


def _as_numbers(cells: list[Any], decimal: str) -> Array:
    import pandas as pd

    # Beside decimal commas, the swap spoils a number with a point, which may separate thousands.
    signs = str.maketrans("−,.", "-.," if decimal == "," else "-,.")
    texts = [cell.translate(signs).strip() if isinstance(cell, str) else str(cell) for cell in cells]
    return pd.to_numeric(np.array(texts, object), errors="coerce").astype(float)


class Column:
    """`numbers` has NaN wherever a cell is missing or text."""

    def __init__(self, name: str, cells: Array, decimal: str = ".") -> None:
        self.name, self.cells = name, cells
        self.numbers = cells
        self.text_rows = np.empty(0, np.intp)
        self.holds_vectors = False
        if cells.dtype.kind in "biuf":
            self.missing = np.isnan(cells)
        else:
            self._read_objects(decimal)

    def _read_objects(self, decimal: str) -> None:
        import pandas as pd

        cells = self.cells.astype(object, copy=False)
        self.missing = pd.isna(cells)
        if len(cells) and isinstance(cells[self.missing.argmin()], list | tuple | np.ndarray):
            self.holds_vectors = True
            return
        try:
            kind_of_row, kinds = pd.factorize(cells)
        except TypeError:  # cells that cannot be hashed, such as Parquet's structs
            kind_of_row, kinds = pd.factorize(cells.astype(str))
        # A cell that pandas found missing has the kind -1, which is the "" at the end.
        kinds = [*kinds, ""]
        texts = pd.Series(_one_spelling(kinds), dtype=object)
        lower = texts.str.lower()
        numbers = np.where(lower.isin(["true", "false"]), lower == "true", _as_numbers(kinds, decimal))
        missing = lower.isin(_MISSING_NUMBER).to_numpy()
        if np.isnan(numbers).all():
            missing = lower.isin(_MISSING).to_numpy()
            if not missing.all() and texts[~missing].str.fullmatch("[A-Z]{2}").all():  # beside EU, NA is a continent
                missing = missing & (texts != "NA").to_numpy()
        self.cells, self.numbers = texts.to_numpy()[kind_of_row], numbers[kind_of_row]
        self.missing = missing[kind_of_row]
        self.text_rows = np.flatnonzero(np.isnan(self.numbers) & ~self.missing)

    @property
    def holds_numbers(self) -> bool:
        return not self.holds_vectors and not len(self.text_rows)

    @cached_property
    def holds_text(self) -> bool:
        """As opposed to numbers, some of them badly written."""
        if 2 * len(self.text_rows) <= (~self.missing).sum():
            return False
        return not MISWRITTEN_NUMBER.fullmatch(self.cells[self.text_rows[0]])

    @property
    def values(self) -> Array:
        return self.numbers if self.holds_numbers else self.cells

    @cached_property
    def counts(self) -> Any:
        """A pandas Series of how often each value occurs."""
        import pandas as pd

        present = np.empty(0) if self.holds_vectors else self.values[~self.missing]
        return pd.Series(present.astype(float) if present.dtype.char == "e" else present).value_counts(sort=False)

    @cached_property
    def is_whole(self) -> bool:
        if not self.holds_numbers:
            return False
        present = self.numbers[~self.missing]
        return present.dtype.kind != "f" or bool((np.isfinite(present) & (present == np.floor(present))).all())

    @property
    def _is_numbered(self) -> bool:
        """Its values are 0, 1, 2, … or 1, 2, 3, …, with few gaps."""
        return self.is_whole and self.counts.index.min() in (0, 1) and self.counts.index.max() < 1.2 * len(self.counts)

    @property
    def _has_few_values(self) -> bool:
        return len(self.counts) <= max(3, min(_FEW_CLASSES, self.counts.sum() / 4))

    @property
    def looks_like_classes(self) -> bool:
        """Enough so to be taken for the label unasked."""
        if self.holds_vectors or not (self.holds_text or self.is_whole):
            return False
        kinds, rows = len(self.counts), self.counts.sum()
        if self.holds_text:
            return kinds <= max(3, rows / 2)
        many_numbered = self._is_numbered and kinds <= min(_MOST_GUESSED_CLASSES, rows / 4)
        return kinds > 1 and (self._has_few_values or many_numbered)

    @property
    def can_be_classes(self) -> bool:
        """False for a regression target: many different numbers, some of them rare."""
        if not self.holds_numbers:
            return not self.holds_vectors
        return self._has_few_values or self._is_numbered or (self.is_whole and self.counts.min() > 1)

    @property
    def is_named_as_id(self) -> bool:
        return bool(_ID_NAME.fullmatch(self.name)) and (self.is_whole or len(self.text_rows) > 0)

    @property
    def may_be_id(self) -> bool:
        return self.is_whole and len(self.counts) > 0.9 * len(self.cells)

    @property
    def counts_rows(self) -> bool:
        """Whole numbers, all different, that leave few gaps. The rows may have been shuffled since."""
        n = len(self.cells)
        if n < _FEWEST_COUNTED_ROWS or not self.holds_numbers:
            return False
        span = float(self.numbers.max()) - float(self.numbers.min()) + 1
        return n <= span <= 1.1 * n and self.is_whole and len(self.counts) == n

    def recodes(self, label: "Column") -> bool:
        """Its values and the classes go one to one, as a class's number does with its name."""
        import pandas as pd

        both = ~(self.missing | label.missing)
        kinds = len(label.counts)
        if kinds < 2 or both.sum() < max(_FEWEST_RECODED_ROWS, 4 * kinds) or not (self.is_whole or self.holds_text):
            return False
        if len(self.counts) != kinds:
            return False
        own, classes = (pd.factorize(column.values[both])[0] for column in (self, label))
        return bool((own == classes).all())

    def labels(self) -> Array:
        """For every row. What stands for a missing one is arbitrary."""
        if not self.holds_numbers:
            return self.cells.astype(str)
        if self.numbers.dtype.kind != "f":
            return self.numbers
        numbers = np.where(self.missing, 0, self.numbers)
        return numbers.astype(np.int64) if self.is_whole and np.abs(numbers).max() < 2.0**63 else numbers
