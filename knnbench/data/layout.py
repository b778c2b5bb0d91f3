"""What the top of a delimited text file says about the rest: its separator, decimal mark and header."""

import csv
import gzip
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import dropwhile, islice
from pathlib import Path
from typing import Any, TextIO

from knnbench.data.column import DECIMAL_COMMA, LABEL_NAMES, is_missing, key
from knnbench.data.dataset import Reading, abridged
from knnbench.errors import InputError

ENCODING = "utf-8-sig"
_TOP_ROWS, _SNIFFED_ROWS, _ALIGNED_ROWS = 30, 9, 1000
# The comma comes late, as in a file that has one of the others too, it is a decimal mark.
_SEPARATORS = ["\t", ";", "|", ",", " "]
_NUMBER = re.compile(r"\s*([+−-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf)|true|false)\s*", re.IGNORECASE | re.ASCII)
_COMMENT = re.compile(r"#|sep=")  # the second is a hint for Excel
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")

Line = tuple[int, list[str]]  # its number from 1, and its cells


@dataclass(frozen=True)
class Layout:
    dialect: dict[str, Any]  # for csv.reader and pandas alike
    decimal: str
    first: Line
    has_header: bool
    numeric: list[int]  # the columns that start with numbers

    @property
    def width(self) -> int:
        return len(self.first[1])

    @property
    def lines_above_rows(self) -> int:
        return self.first[0] if self.has_header else self.first[0] - 1

    @property
    def is_spaced(self) -> bool:
        return bool(self.dialect["delimiter"] == " ")


def open_text(path: Path) -> TextIO:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding=ENCODING, newline="")


def lines(path: Path, dialect: dict[str, Any]) -> Iterator[Line]:
    """The rows that are not blank, each with its line number."""
    with open_text(path) as file:
        texts = (line.strip(" \t\r\n").replace("\t", " ") for line in file) if dialect["delimiter"] == " " else file
        reader = csv.reader(texts, **dialect)
        yield from ((reader.line_num, cells) for cells in reader if any(map(str.strip, cells)))


def find_layout(path: Path, reading: Reading) -> Layout:
    dialect = _dialect(path)
    top = list(islice(lines(path, dialect), _TOP_ROWS))
    width = len(top[-1][1])
    # A header may start with # too, but is then as wide as the rows.
    first, *rest = dropwhile(lambda line: _COMMENT.match(line[1][0]) and len(line[1]) != width, top)
    if rest and _is_word2vec_header(first[1], rest[0][1]):
        first, *rest = rest
    if _lacks_name_for_row_names(first, rest):
        first = first[0], ["", *first[1]]
    _refuse_title(first, rest)
    below = [cells for _, cells in rest]
    columns = [[row[c].strip() for row in below if c < len(row)] for c in range(len(first[1]))]
    numeric = [c for c, column in enumerate(columns) if _is_mostly_numbers(column)]
    has_header = _has_header(first, columns, numeric, reading) if reading.header is None else reading.header
    decimal = "." if dialect["delimiter"] == "," else _decimal_mark(below if has_header else [first[1], *below])
    return Layout(dialect, decimal, first, has_header, numeric)


def _dialect(path: Path) -> dict[str, Any]:
    """By the sniffer that pandas uses for sep=None. Going through pandas would force its slow Python parser."""
    with open_text(path) as file:
        top = list(islice((line.strip("\r\n ") for line in file if re.search(r"\w", line)), _TOP_ROWS))
    top = [line for line in top if not _COMMENT.match(line)] or top
    if not top:
        raise InputError("the file has no rows")
    sniffer = csv.Sniffer()
    sniffer.preferred = _SEPARATORS
    votes: Counter[str] = Counter()
    # Line by line, as one may be a title, cut short, or hold a separator in its text.
    for line in reversed(top[:_SNIFFED_ROWS]):
        with suppress(csv.Error):
            votes[sniffer.sniff(line, "".join(_SEPARATORS)).delimiter] += 1
    separator = max(votes, key=votes.__getitem__, default=",")
    if separator == "\t" and _is_aligned_with_tabs(path):
        separator = " "
    # Among word vectors, a quotation mark is a word.
    quoted = separator != " " or any(re.search(r'"[^"]+"', line) for line in top)
    quoting = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    return {"delimiter": separator, "skipinitialspace": True, "quoting": quoting}


def _is_aligned_with_tabs(path: Path) -> bool:
    """Some rows have two tabs in a row where others have one, as in UCI's seeds, and yet no value is missing."""
    widths, values = set(), set()
    with open_text(path) as file:
        for line in filter(str.strip, islice(file, _ALIGNED_ROWS)):
            widths.add(line.strip().count("\t"))
            values.add(len(line.split()))
    return len(widths) > 1 and values == {min(widths) + 1}


def _decimal_mark(rows: list[list[str]]) -> str:
    """A comma only if some number, such as 1,5, needs it. In 1,234 it may separate thousands."""
    cells = [cell.strip() for row in rows for cell in row]
    has_commas = any(DECIMAL_COMMA.fullmatch(cell) and not _MAYBE_THOUSANDS.fullmatch(cell) for cell in cells)
    return "," if has_commas and not any("." in cell and _is_number(cell) for cell in cells) else "."


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell) or DECIMAL_COMMA.fullmatch(cell.strip()))


def _is_text(cell: str) -> bool:
    return not _is_number(cell) and not is_missing(cell)


def _is_mostly_numbers(cells: list[str]) -> bool:
    numbers = sum(map(_is_number, cells))
    return 2 * numbers > len(cells) or 2 * numbers > len(cells) - sum(map(is_missing, cells))


def _is_word2vec_header(cells: list[str], below: list[str]) -> bool:
    """It gives the number of words and their width."""
    return len(cells) == 2 and cells[0].isdecimal() and cells[1] == str(len(below) - 1) and _is_text(below[0])


def _lacks_name_for_row_names(first: Line, rest: list[Line]) -> bool:
    """R's write.table gives each row a name, and the header no cell above those."""
    names, rows = first[1], [cells for _, cells in rest]
    if len(names) < 2 or len(rows) < 2 or not all(map(_is_text, names)):
        return False
    is_one_longer = all(len(cells) == len(names) + 1 for cells in rows) and any(cells[-1].strip() for cells in rows)
    # R's own are the rows' numbers. Any other first column may be data, whose name was forgotten.
    return is_one_longer and [cells[0] for cells in rows] == [str(number + 1) for number in range(len(rows))]


def _has_header(first: Line, columns: list[list[str]], numeric: list[int], reading: Reading) -> bool:
    """True for text above numbers. A first row that could be either is refused: a guess would lose or invent a row."""
    number, cells = first[0], [cell.strip() for cell in first[1]]
    texts = [c for c, cell in enumerate(cells) if _is_text(cell)]
    numbers = [cell for cell in cells if _is_number(cell)]
    names = [c for c in numeric if _is_text(cells[c])]
    repeated = any(cells[c] in columns[c] for c in texts)
    if not numbers:
        return bool(texts)
    known = {*LABEL_NAMES, *map(key, [reading.label or "", *reading.ignore])}
    is_word_vector = texts == [0] and not names and any("." in cell for cell in numbers)
    if not repeated and not is_word_vector and any(key(cells[c]) in known for c in texts):
        return True
    if len(numbers) > 1 and numbers == list(map(str, range(len(numbers)))) and not repeated and columns[0]:
        # pandas names the columns of an array 0, 1, 2, …
        has_fractions = any("." in cell and _is_number(cell) for column in columns for cell in column)
        if names or not cells[0] or (has_fractions and len(numbers) > 2):
            return True
        if len(numbers) > 2 or texts:
            raise InputError(f"line {number} may be a header with numbers for names; pass --header or --no-header")
    if names and (repeated or len(names) == 1 or any("." in cell for cell in numbers)):
        raise InputError(
            f"line {number}, column {names[0]}: {cells[names[0]][:40]!r} is text, not a number; "
            "if this line is a header, pass --header"
        )
    return bool(names)


def _refuse_title(first: Line, rest: list[Line]) -> None:
    if not rest or all(map(_is_number, first[1])):
        return
    below, (number, cells) = rest[len(rest) // 2][1], first
    filled = [cell for cell in cells if cell.strip()]
    alone = len(filled) == 1 and cells[0].strip() and sum(bool(cell.strip()) for cell in below) > 1
    above_header = len(cells) != len(below) and not any(map(_is_number, rest[0][1]))
    if alone or above_header:
        title = abridged([repr(cell[:30]) for cell in filled], 8)
        raise InputError(f"line {number} ({title}) looks like a title; delete what is above the header")
