"""CSV and TSV. pandas reads them; only when it meets trouble is the file read again to name the place."""

import math
import re
import warnings
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NoReturn

import numpy as np

from knnbench.data.dataset import Dataset
from knnbench.data.layout import Layout, Line, Reading, find_layout, is_number, lines, open_text
from knnbench.errors import InputError
from knnbench.kernels.contract import Array

_DECIMAL_COMMA = re.compile(r"[+-]?[\d.]*\d,\d+([eE][+-]?\d+)?")


def read_table(path: Path, reading: Reading) -> Dataset:
    layout = find_layout(path, reading)
    rows, texts = _parse(path, layout)
    names = [layout.name(column) for column in layout.features]
    kind_of_row, kinds = _distinct(texts)
    if reading.header is None:
        _refuse_doubtful_header(layout, kinds)
    if layout.label is None:
        return Dataset(path.name, rows, feature_names=names)

    if all(is_number(kind) and not kind.strip().isalpha() for kind in kinds):
        numbers = np.array([float(kind) for kind in kinds])
        whole = bool((numbers == np.floor(numbers)).all())
        if not whole and reading.label is None:
            # Fractions are measurements: the table has no labels.
            rows = np.column_stack([rows, numbers[kind_of_row]])
            return Dataset(path.name, rows, feature_names=[*names, layout.name(layout.label)])
        if np.abs(numbers).max() < 2**53:
            labels = numbers.astype(np.int64) if whole else numbers
            return Dataset(
                path.name, rows, labels[kind_of_row], feature_names=names, label_name=layout.name(layout.label)
            )
    if reading.label is None:
        _refuse_stray_text(path, layout, kinds)
    _refuse_lookalikes(path, layout, kinds, texts[-1])
    labels = np.array([kind.strip() for kind in kinds])
    return Dataset(path.name, rows, labels[kind_of_row], feature_names=names, label_name=layout.name(layout.label))


def _distinct(texts: Array) -> tuple[Array, dict[str, int]]:
    """Each row's place among the distinct texts, and how often each of those occurs."""
    import pandas as pd

    kind_of_row, kinds = pd.factorize(texts)
    return kind_of_row, dict(zip(kinds, np.bincount(kind_of_row).tolist(), strict=True))


def _parse(path: Path, layout: Layout) -> tuple[Array, Array]:
    import pandas as pd

    types = dict.fromkeys(range(layout.width), object) | dict.fromkeys(layout.features, np.float64)
    try:
        with open_text(path) as file, warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            for _ in range(layout.first[0] if layout.has_header else 0):
                file.readline()
            frame = pd.read_csv(
                file,
                sep=r"\s+" if layout.separator == " " else layout.separator,
                skipinitialspace=layout.padded,
                header=None,
                names=range(layout.width),
                index_col=False,
                dtype=types,
                keep_default_na=False,
                na_values=[" " * length for length in range(16)],
            )
    except (ValueError, pd.errors.ParserWarning) as error:
        _name_the_fault(path, layout, str(error))
    blank = frame.isna().to_numpy()
    kept = ~blank.all(axis=1)
    if not kept.any():
        raise InputError("it has a header but no rows")
    rows = frame[layout.features].to_numpy()
    rows = rows if kept.all() else rows[kept]
    unlabelled = layout.label is not None and blank[kept, layout.label].any()
    if unlabelled or not np.isfinite(rows).all() or not blank[:, layout.empty].all():
        _name_the_fault(path, layout, "a cell is empty")
    return rows, np.empty(0, object) if layout.label is None else frame[layout.label].to_numpy()[kept]


def _body(path: Path, layout: Layout) -> Iterator[Line]:
    return islice(lines(path, layout.separator, layout.padded), int(layout.has_header), None)


def _name_the_fault(path: Path, layout: Layout, otherwise: str) -> NoReturn:
    for number, cells in _body(path, layout):
        if len(cells) != layout.width:
            hint = "is the file cut short?" if len(cells) < layout.width else "a decimal comma, or a stray separator?"
            raise InputError(
                f"line {number} has {len(cells)} cells, but line {layout.first[0]} has {layout.width}: {hint}"
            )
        _refuse_bad_cell(layout, (number, cells))
    raise InputError(otherwise)


def _refuse_bad_cell(layout: Layout, line: Line, advice: str = "") -> None:
    number, cells = line
    for column in layout.features:
        cell = cells[column].strip()
        if not cell:
            cause = "the cell is empty"
        elif _DECIMAL_COMMA.fullmatch(cell):
            cause = f"{cell!r} has a decimal comma or a thousands separator; write numbers as 1234.5"
        elif not is_number(cell):
            cause = f"{cell[:40]!r} is text, not a number" + (
                advice or "; if this column holds the classes, give it to --label"
            )
            advice = ""
        elif not cell.isalpha() and math.isinf(float(cell)):
            cause = f"{cell!r} is too large"
        else:
            continue
        raise InputError(f"{layout.place(number, column)}: {cause}{advice}")
    if layout.label is not None and not cells[layout.label].strip():
        raise InputError(f"{layout.place(number, layout.label)}: the label is empty")
    for column in layout.empty:
        if cells[column].strip():
            raise InputError(
                f"{layout.place(number, column)}: {cells[column][:40]!r} stands in a column that is empty above"
            )


def _refuse_doubtful_header(layout: Layout, counts: dict[str, int]) -> None:
    """Where row one could be either, a guess would lose a row or invent one. `counts` are of the labels."""
    number, cells = layout.first
    label = None if layout.label is None else cells[layout.label]
    features = [cells[column].strip() for column in layout.features]
    numbered = features == [str(position) for position in range(len(features))]
    if layout.has_header and not numbered and any(map(is_number, cells)):
        no_text = all(is_number(cell) or not cell.strip() for cell in cells)
        if no_text or label in counts or any(is_number(cell) and "." in cell for cell in features):
            everything = [c for c in range(layout.width) if c not in (layout.label, *layout.empty)]
            as_data = replace(layout, has_header=False, features=everything)
            _refuse_bad_cell(as_data, layout.first, "; if this line is a header, pass --header")
    if not layout.has_header and label is not None and counts.get(label) == 1 and max(counts.values()) > 1:
        others_are_numbers = all(is_number(kind) for kind in counts if kind != label)
        if (numbered and len(features) > 1) or (others_are_numbers and not is_number(label)):
            raise InputError(f"line {number} may be a header with numbers for names; pass --header or --no-header")


def _refuse_stray_text(path: Path, layout: Layout, counts: dict[str, int]) -> None:
    """A last column of mostly numbers is not taken for text labels unless the user asks for it."""
    numeric = sum(count for kind, count in counts.items() if is_number(kind) or _DECIMAL_COMMA.fullmatch(kind.strip()))
    if layout.label is not None and 2 * numeric > sum(counts.values()):
        for line in _body(path, layout):
            _refuse_bad_cell(replace(layout, features=[layout.label]), line)


def _refuse_lookalikes(path: Path, layout: Layout, counts: dict[str, int], last: str) -> None:
    def line_of(label: str) -> int:
        return next(number for number, cells in _body(path, layout) if cells[layout.label or 0] == label)

    seen: dict[str, str] = {}
    for label in counts:
        if not label.strip():
            _name_the_fault(path, layout, "a label is empty")
        if "\n" in label.strip():
            raise InputError(f"the label that ends on line {line_of(label)} spans several lines: is a quote left open?")
        if (other := seen.setdefault("".join(label.split()).casefold(), label)) != label:
            raise InputError(
                f"the labels {other!r} (line {line_of(other)}) and {label!r} (line {line_of(label)}) "
                "differ only in case or spaces"
            )
    longer = next((label for label in counts if label != last and label.startswith(last)), None)
    if counts[last] == 1 and longer and not _ends_a_line(path):
        raise InputError(f"line {line_of(last)} stops at {last!r}, the start of {longer!r}: is the file cut short?")


def _ends_a_line(path: Path) -> bool:
    with open_text(path) as file:
        return deque(file, maxlen=1)[0].endswith(("\n", "\r"))
