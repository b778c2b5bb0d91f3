"""What the top of a delimited text file says about the rest: separator, header and label column."""

import csv
import gzip
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import dropwhile, islice
from pathlib import Path
from typing import TextIO

from knnbench.errors import InputError

NO_LABEL = "none"
_TOP_ROWS, _SNIFFED_ROWS = 30, 9
_INDEX_NAME = re.compile(r"|unnamed: 0(\.\d+)?")  # as pandas writes its index, and reads it back
# The comma comes late, as in a file that has one of the others too, it is a decimal mark.
_SEPARATORS = ["\t", ";", "|", ",", " "]
_NUMBER = re.compile(r"\s*([+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?|true|false)\s*", re.IGNORECASE | re.ASCII)

Line = tuple[int, list[str]]


@dataclass(frozen=True)
class Reading:
    """What the user said about a table."""

    label: str | None = None  # a name, a number from 0, or NO_LABEL; by default, the last column
    header: bool | None = None
    n_features: int | None = None  # of the table that this one's rows are queries for


@dataclass(frozen=True)
class Layout:
    separator: str
    padded: bool  # a space follows each separator
    first: Line
    has_header: bool
    features: list[int]
    label: int | None
    empty: list[int]  # columns with neither a name nor values, as a trailing separator makes

    @property
    def width(self) -> int:
        return len(self.first[1])

    def name(self, column: int) -> str:
        return (self.first[1][column].strip() if self.has_header else "") or str(column)

    def place(self, line: int, column: int) -> str:
        return f"line {line}, column {self.name(column)!r}" if self.has_header else f"line {line}, column {column}"


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def open_text(path: Path) -> TextIO:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding="utf-8-sig", newline="")


def lines(path: Path, separator: str, padded: bool) -> Iterator[Line]:
    """The rows that are not blank, each with its line number."""
    with open_text(path) as file:
        reader = csv.reader(
            map(str.strip, file) if separator == " " else file, delimiter=separator, skipinitialspace=padded
        )
        yield from ((reader.line_num, cells) for cells in reader if any(map(str.strip, cells)))


def _separator(path: Path) -> tuple[str, bool]:
    """By the sniffer that pandas uses for sep=None. Going through pandas would force its slow Python parser."""
    with open_text(path) as file:
        top = list(islice((line.strip("\r\n ") for line in file if re.search(r"\w", line)), _TOP_ROWS))
    if not top:
        raise InputError("the file has no rows")
    sniffer = csv.Sniffer()
    sniffer.preferred = _SEPARATORS
    votes: Counter[tuple[str, bool]] = Counter()
    # Line by line, as one may be a title, cut short, or hold a separator in its text.
    for line in reversed(top[:_SNIFFED_ROWS]):
        with suppress(csv.Error):
            dialect = sniffer.sniff(line, "".join(_SEPARATORS))
            votes[dialect.delimiter, dialect.skipinitialspace or dialect.delimiter == " "] += 1
    return max(votes, key=votes.__getitem__, default=(",", False))


def find_layout(path: Path, reading: Reading) -> Layout:
    separator, padded = _separator(path)
    (number, first), *rest = islice(lines(path, separator, padded), _TOP_ROWS)
    _refuse_title((number, first), rest)
    top = [first, *(cells for _, cells in rest)]
    empty = [c for c in range(len(first)) if not any("".join(cells[c : c + 1]).strip() for cells in top)]
    columns = [c for c in range(len(first)) if c not in empty]
    names = [cell.strip().casefold() for cell in first]
    if reading.header is not False:
        columns = list(dropwhile(lambda c: _INDEX_NAME.fullmatch(names[c]), columns))
    label, named = _find_label(reading, (number, first), columns)
    has_header = named or not all(is_number(first[c]) for c in range(len(first)) if c != label and c not in empty)
    has_header = has_header if reading.header is None else reading.header
    features = [c for c in columns if c != label]
    if not features:
        raise InputError("it has no feature columns")
    return Layout(separator, padded, (number, first), has_header, features, label, empty)


def _find_label(reading: Reading, first: Line, columns: list[int]) -> tuple[int | None, bool]:
    """The label's column, and whether it was found by its name."""
    wanted = None if reading.label is None else reading.label.strip().casefold()
    is_position = bool(wanted and re.fullmatch(r"-?\d+", wanted))
    in_range = is_position and -len(columns) <= int(wanted or 0) < len(columns)
    named = [c for c in columns if first[1][c].strip().casefold() == wanted and reading.header is not False]
    if named and not in_range:
        if len(named) > 1:
            raise InputError(f"two columns are named {reading.label!r}; give --label a number")
        return named[0], True
    if wanted == NO_LABEL or len(columns) in (0, 1, reading.n_features):
        return None, False
    if wanted is None or in_range:
        return columns[int(wanted or -1)], False
    if is_position:
        raise InputError(f"--label {wanted} is not among its {len(columns)} columns, which count from 0")
    raise InputError(f"no column is named {reading.label!r}; line {first[0]} has {_few(first[1])}")


def _refuse_title(first: Line, rest: list[Line]) -> None:
    if not rest or all(map(is_number, first[1])):
        return
    below, (number, cells) = rest[len(rest) // 2][1], first
    filled = [cell for cell in cells if cell.strip()]
    alone = len(filled) == 1 and cells[0].strip() and sum(bool(cell.strip()) for cell in below) > 1
    above_header = len(cells) != len(below) and not any(map(is_number, rest[0][1]))
    if alone or above_header:
        raise InputError(f"line {number} ({_few(filled)}) looks like a title; delete what is above the header")


def _few(cells: list[str]) -> str:
    return ", ".join(repr(cell[:30]) for cell in cells[:8]) + ", …" * (len(cells) > 8)
