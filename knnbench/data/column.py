"""One column of a table: whether it holds numbers, text or lists, and whether it could be classes or an ID."""

import re
import unicodedata
from contextlib import suppress
from functools import cached_property
from itertools import compress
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
_MAY_BE_NUMBER = re.compile(r"[+−-]?([\d.,]+(e[+−-]?\d+)?|inf|infinity)", re.IGNORECASE)
_TRUTH_VALUES = {"true": 1, "false": 0}
_LONGEST_WORD = max(map(len, [*_MISSING_NUMBER, *_TRUTH_VALUES]))
_WRITTEN_LIST = re.compile(r"\s*\[\s*[^\s,]+[\s,]+[^\s,].*\]\s*", re.DOTALL)  # of two or more values
_FEWEST_COUNTED_ROWS = 10  # in fewer, a measurement may well go 1, 2, 3
_FEWEST_RECODED_ROWS = 20  # in fewer, a measurement may well follow the classes
_FEW_CLASSES, _MOST_GUESSED_CLASSES = 20, 100


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip()


def key(name: str) -> str:
    return tidy(name).casefold()


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in _MISSING_NUMBER


def is_list(cell: Any) -> bool:
    return isinstance(cell, list | tuple) or getattr(cell, "ndim", 0) > 0


def _read_list(cell: Any) -> Array:
    """As pandas writes one into a CSV file: [1.5, 2], or [1.5 2.] for an array. ValueError for anything else."""
    if not isinstance(cell, str) or not _WRITTEN_LIST.fullmatch(cell):
        raise ValueError
    return np.array(cell.strip()[1:-1].replace(",", " ").split(), float)


def _one_spelling(texts: list[str]) -> list[str]:
    """Texts that differ only in Unicode normal form become the first of them."""
    if all(map(str.isascii, texts)):
        return texts
    first: dict[str, str] = {}
    return [first.setdefault(unicodedata.normalize("NFKC", text), text) for text in map(tidy, texts)]


def _as_numbers(cells: Array, texts: list[str], decimal: str) -> Array:
    """NaN for text. `texts` spell the `cells`, of which pandas may have read some as numbers already."""
    import pandas as pd

    # pandas takes long to refuse a text, so it is offered only those that might do.
    places = np.flatnonzero(np.fromiter(map(_MAY_BE_NUMBER.fullmatch, texts), bool, len(texts)))
    # With decimal commas a point may separate thousands. Swapping the two marks makes such a number unreadable.
    signs = str.maketrans("−,.", "-.," if decimal == "," else "-,.")
    plain = [texts[i].translate(signs) if isinstance(cells[i], str) else texts[i] for i in places.tolist()]
    numbers = np.full(len(texts), np.nan)
    numbers[places] = pd.to_numeric(np.array(plain, object), errors="coerce")
    return numbers


def _short_words(texts: list[str]) -> dict[int, str]:
    """In lower case and by place, those short enough to be a truth value or to mark a missing one."""
    return {i: text.lower() for i, text in enumerate(texts) if len(text) <= _LONGEST_WORD}


def _are_missing(texts: list[str], words: dict[int, str], among_numbers: bool) -> Array:
    missing = np.zeros(len(texts), bool)
    missing[[i for i, word in words.items() if word in (_MISSING_NUMBER if among_numbers else _MISSING)]] = True
    others = compress(texts, ~missing)
    if not among_numbers and not missing.all() and all(re.fullmatch("[A-Z]{2}", text) for text in others):
        missing &= np.array(texts) != "NA"  # beside EU, it is a continent
    return missing


class Column:
    """`numbers` has NaN wherever a cell is missing or text."""

    def __init__(self, name: str, cells: Array, decimal: str = ".") -> None:
        self.name, self.cells = name, cells
        self.numbers = cells
        self.text_rows = np.empty(0, np.intp)
        self.texts: list[str] = []  # of the different cells, unless pandas read them all as numbers
        self.holds_lists = False
        if cells.dtype.kind in "biuf":
            self.missing = np.isnan(cells)
        else:
            self._read_objects(decimal)

    def _read_objects(self, decimal: str) -> None:
        import pandas as pd

        cells = self.cells.astype(object, copy=False)
        self.missing = pd.isna(cells)
        with suppress(ValueError):
            lists = (None if is_gap else _read_list(cell) for cell, is_gap in zip(cells, self.missing, strict=True))
            cells = self.cells = np.fromiter(lists, object)
        if len(cells) and is_list(cells[self.missing.argmin()]):
            self.holds_lists = True
            return
        try:
            place_of_row, different = pd.factorize(cells)
        except TypeError:  # cells that cannot be hashed, such as Parquet's structs
            place_of_row, different = pd.factorize(np.array(list(map(str, cells)), object))
        # A cell that pandas found missing has the place -1, which is the "" at the end.
        different = np.append(different, np.array([""], object))
        texts = list(map(str.strip, map(str, different.tolist())))
        numbers, words = _as_numbers(different, texts, decimal), _short_words(texts)
        for i, word in words.items():
            if word in _TRUTH_VALUES:
                numbers[i] = _TRUTH_VALUES[word]
        self.texts = _one_spelling(texts)
        self.cells, self.numbers = np.array(self.texts, object)[place_of_row], numbers[place_of_row]
        self.missing = self.missing | _are_missing(texts, words, not np.isnan(numbers).all())[place_of_row]
        self.text_rows = np.flatnonzero(np.isnan(self.numbers) & ~self.missing)

    @property
    def holds_numbers(self) -> bool:
        return not self.holds_lists and not len(self.text_rows)

    @cached_property
    def holds_text(self) -> bool:
        """False for numbers of which some are badly written."""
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

        present = np.empty(0) if self.holds_lists else self.values[~self.missing]
        # pandas cannot count float16, and would copy text into a type of its own.
        return pd.Series(present, dtype=float if present.dtype.char == "e" else present.dtype).value_counts(sort=False)

    @property
    def is_constant(self) -> bool:
        """Far quicker than `counts` where all values differ."""
        present = self.values[~self.missing]
        return bool((present == present[:1]).all())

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
        """Clearly enough to be taken for the label without --label."""
        if self.holds_lists or not (self.holds_text or self.is_whole):
            return False
        classes, rows = len(self.counts), self.counts.sum()
        if self.holds_text:
            return classes <= max(3, rows / 2)
        many_numbered = self._is_numbered and classes <= min(_MOST_GUESSED_CLASSES, rows / 4)
        return classes > 1 and (self._has_few_values or many_numbered)

    @property
    def can_be_classes(self) -> bool:
        """False for a regression target: many different numbers, some of them rare."""
        if not self.holds_numbers:
            return not self.holds_lists
        return self._has_few_values or self._is_numbered or (self.is_whole and self.counts.min() > 1)

    @property
    def is_named_as_id(self) -> bool:
        return bool(_ID_NAME.fullmatch(self.name)) and (self.is_whole or len(self.text_rows) > 0)

    @property
    def may_be_id(self) -> bool:
        return self.is_whole and len(self.counts) > 0.9 * len(self.cells)

    @property
    def counts_rows(self) -> bool:
        """It holds the rows' numbers. Since they were given, rows may have been shuffled or removed."""
        n = len(self.cells)
        if n < _FEWEST_COUNTED_ROWS or not self.holds_numbers:
            return False
        least = float(self.numbers.min())
        step = (float(self.numbers.max()) - least + 1) / n  # 1 with no gaps, 2 with half of the rows removed
        if not (1 <= step <= 10 and self.is_whole and len(self.counts) == n):
            return False
        if step <= 1.1:
            return True
        # With more gaps, it must start near 0 and not be a scale such as 0, 5, 10, …
        if not 0 <= least <= 1 + 5 * step or not np.ptp(np.diff(np.sort(self.numbers))):
            return False
        # A measurement of this range would have about so many repeated values, and this column has none.
        repeats = (n - 1) / (2 * step)
        rises = self.numbers[1:] > self.numbers[:-1]
        is_sorted = rises.all() or not rises.any()
        return repeats >= (2 if is_sorted else 10)

    def recodes(self, label: "Column") -> bool:
        """Its values and the classes go one to one, as a class's number does with its name."""
        import pandas as pd

        if not (self.is_whole or self.holds_text) or len(self.counts) != len(label.counts):
            return False
        both = ~(self.missing | label.missing)
        if len(label.counts) < 2 or both.sum() < max(_FEWEST_RECODED_ROWS, 4 * len(label.counts)):
            return False
        own, classes = (pd.factorize(column.values[both])[0] for column in (self, label))
        return bool((own == classes).all())

    def labels(self) -> Array:
        """One for every row. A row whose label is missing gets an arbitrary one."""
        if not self.holds_numbers:
            return self.cells.astype(str)
        if self.numbers.dtype.kind != "f":
            return self.numbers
        numbers = np.where(self.missing, 0, self.numbers)
        return numbers.astype(np.int64) if self.is_whole and np.abs(numbers).max() < 2.0**63 else numbers
