"""CSV and TSV. pandas reads them; only when it meets trouble is the file read again to name the place."""

import warnings
from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from knnbench.data.dataset import Reading, counted
from knnbench.data.layout import ENCODING, Layout, Line, find_layout, lines, open_text
from knnbench.data.table import Table, columns_of
from knnbench.errors import InputError

_BLANKS = ["", " "]
_USUAL_GAPS = [*_BLANKS, "?", "NA", "NaN", "nan", "N/A", "n/a", "#N/A", "null", "NULL", "None"]
_MOST_COLUMNS_ON_THREADS = 500  # pandas sets up every column again for each piece of the file


def read_delimited(path: Path, reading: Reading) -> Table:
    import pandas as pd

    layout = find_layout(path, reading)
    # A Column finds missing values too, but pandas is quicker. It gets all numeric columns but the first,
    # so that a row with every value missing is not taken for a blank one.
    na_values = dict.fromkeys(range(layout.width), _BLANKS) | dict.fromkeys(layout.numeric[1:], _USUAL_GAPS)
    try:
        with open_text(path) as file, warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # a Column sorts out mixed cells
            above = list(islice(file, layout.lines_above_rows))
            # pandas reads a path on several threads, but its count of lines to skip is only sure in plain text.
            is_plain = all(line.endswith("\n") and '"' not in line for line in above)
            by_path = is_plain and layout.width <= _MOST_COLUMNS_ON_THREADS
            frame = pd.read_csv(
                path if by_path else file,
                skiprows=len(above) if by_path else 0,
                encoding=ENCODING,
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
    if len(filled) and empty[~blank_rows, filled[-1]].any() and _may_have_a_short_row(path, layout):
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
    return (line for line in lines(path, layout.dialect) if line[0] > layout.lines_above_rows)


def _may_have_a_short_row(path: Path, layout: Layout) -> bool:
    """Without quotes, counting separators tells, in a fraction of the time that parsing takes."""
    separator, width = layout.dialect["delimiter"], layout.width
    with open_text(path) as file:
        rows = filter(str.strip, islice(file, layout.lines_above_rows, None))
        return layout.is_spaced or any('"' in row or row.count(separator) < width - 1 for row in rows)


def _require_whole_rows(path: Path, layout: Layout, fewest: int) -> None:
    for number, cells in _body(path, layout):
        if len(cells) < fewest or any(cells[layout.width :]):
            hint = "is the file cut short?" if len(cells) < fewest else "a decimal comma, or a stray separator?"
            found = counted(len(cells), "cell")
            raise InputError(f"line {number} has {found}, but line {layout.first[0]} has {layout.width}: {hint}")


def _refuse_open_quote(table: Table, layout: Layout) -> None:
    """A quote that is not closed makes one cell of the rows that follow, up to the next quote."""
    for c, column in enumerate(table.columns):
        for text in (text for text in column.texts if "\n" in text):
            if text.count(layout.dialect["delimiter"]) == text.count("\n") * (layout.width - 1):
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
