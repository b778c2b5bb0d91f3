"""CSV and TSV. pandas reads them; only when it meets trouble is the file read again to name the place."""

import warnings
from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from knnbench.data.dataset import Reading
from knnbench.data.layout import Layout, Line, find_layout, lines, open_text
from knnbench.data.table import Table, columns_of
from knnbench.errors import InputError

_BLANKS = [" " * length for length in range(16)]
_USUAL_GAPS = [*_BLANKS, "?", "NA", "NaN", "nan"]


def read_delimited(path: Path, reading: Reading) -> Table:
    import pandas as pd

    layout = find_layout(path, reading)
    # A Column finds missing values too, but slowly. The first is left to it, or a row of them would pass for blank.
    na_values = dict.fromkeys(range(layout.width), _BLANKS) | dict.fromkeys(layout.numeric[1:], _USUAL_GAPS)
    try:
        with open_text(path) as file, warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # a Column sorts out mixed cells
            for _ in range(layout.first[0] if layout.has_header else layout.first[0] - 1):
                file.readline()
            frame = pd.read_csv(
                file,
                **layout.dialect | ({"delimiter": r"\s+"} if layout.is_spaced else {}),
                decimal=layout.decimal,
                header=None,
                names=range(layout.width),
                index_col=False,
                keep_default_na=False,
                na_values=na_values,
            )
    except UnicodeError:
        raise
    except (ValueError, pd.errors.ParserWarning) as error:
        _require_whole_rows(path, layout, layout.width)
        raise InputError(
            "its last cell never ends: is a quote left open?" if "EOF inside string" in str(error) else str(error)
        ) from error

    empty = frame.isna().to_numpy()
    blank_rows, filled = empty.all(axis=1), (~empty.all(axis=0)).nonzero()[0]
    # pandas pads a short row with empty cells.
    if len(filled) and empty[~blank_rows, filled[-1]].any():
        _require_whole_rows(path, layout, filled[-1] + 1)
    if blank_rows.any():
        frame = frame[~blank_rows]

    def line_of(row: int) -> str:
        return next((f"line {number}" for number, _ in islice(_body(path, layout), row, None)), f"row {row}")

    columns = columns_of(frame, layout.first[1] if layout.has_header else None, layout.decimal)
    table = Table(columns, layout.has_header, line_of, may_be_word_vectors=layout.is_spaced and not layout.has_header)
    _refuse_open_quote(table, layout)
    _refuse_cut_label(table, path)
    return table


def _body(path: Path, layout: Layout) -> Iterator[Line]:
    start = layout.first[0] + layout.has_header
    return (line for line in lines(path, layout.dialect) if line[0] >= start)


def _require_whole_rows(path: Path, layout: Layout, fewest: int) -> None:
    for number, cells in _body(path, layout):
        if len(cells) < fewest or any(cells[layout.width :]):
            hint = "is the file cut short?" if len(cells) < fewest else "a decimal comma, or a stray separator?"
            raise InputError(
                f"line {number} has {len(cells)} cells, but line {layout.first[0]} has {layout.width}: {hint}"
            )


def _refuse_open_quote(table: Table, layout: Layout) -> None:
    """It swallows the rows that follow, up to the next quote."""
    for c, column in enumerate(table.columns):
        for text in column.counts.index if len(column.text_rows) else ():
            if (breaks := text.count("\n")) and text.count(layout.dialect["delimiter"]) == breaks * (layout.width - 1):
                place = table.place(int((column.cells == text).argmax()), c)
                raise InputError(f"the cell that ends at {place} spans several rows: is a quote left open?")


def _refuse_cut_label(table: Table, path: Path) -> None:
    column = table.columns[-1]
    if not column.holds_text or not column.looks_like_classes or column.counts.get(last := column.cells[-1]) != 1:
        return
    longer = next((label for label in column.counts.index if label != last and label.startswith(last)), None)
    if longer and not _ends_a_line(path):
        place = table.row_name(len(column.cells) - 1)
        raise InputError(f"{place} stops at {last!r}, the start of {longer!r}: is the file cut short?")


def _ends_a_line(path: Path) -> bool:
    with open_text(path) as file:
        return deque(file, maxlen=1)[0].endswith(("\n", "\r"))
