"""From a table to a dataset."""

from dataclasses import replace

import numpy as np

from knnbench.data.dataset import Dataset, Reading, Roles, counted
from knnbench.data.roles.choose import choose_roles
from knnbench.data.roles.missing import incomplete_rows
from knnbench.data.roles.queries import require_usable, roles_like
from knnbench.data.table import Table
from knnbench.errors import InputError
from knnbench.kernels.contract import Array, as_matrix, result_dtype


def from_table(name: str, table: Table, reading: Reading, queries_for: Dataset | None) -> Dataset:
    notes: list[str] = []
    if queries_for and (roles := roles_like(table, queries_for)):
        if roles.label is not None and table.columns[roles.label].missing.all():
            roles = replace(roles, label=None)
        require_usable(table, roles, reading.drop_missing)
    else:
        roles, notes = choose_roles(table, reading)
    kept = np.flatnonzero(~incomplete_rows(table, roles))
    if table.columns[roles.features[0]].holds_lists:
        (rows, kept), names = _vectors(table, roles.features[0], kept, reading.drop_missing), []
    else:
        rows, names = _matrix(table, roles, kept), [table.columns[c].name for c in roles.features]
    if not len(kept):
        raise InputError("every row has a missing value")
    if dropped := len(table.columns[0].cells) - len(kept):
        notes.append(f"Left out {counted(dropped, 'row')} with a missing value")

    dataset = Dataset(name, rows, feature_names=names, roles=roles, notes=notes)
    if roles.label is None:
        return dataset
    _refuse_lookalikes(table, roles.label)
    _refuse_rounded_labels(table, roles.label)
    label = table.columns[roles.label]
    return replace(dataset, labels=label.labels()[kept], label_name=label.name)


def _matrix(table: Table, roles: Roles, kept: Array) -> Array:
    features = [table.columns[c].numbers for c in roles.features]
    matrix = np.empty((len(kept), len(features)), result_dtype(*features), order="F")
    for position, numbers in enumerate(features):
        matrix[:, position] = numbers if len(kept) == len(numbers) else numbers[kept]
    if (infinite := np.isinf(matrix)).any():
        row, position = np.argwhere(infinite)[0]
        raise InputError(f"{table.place(kept[row], roles.features[position])}: the number is infinite or too large")
    return matrix


def _vectors(table: Table, c: int, kept: Array, drop_missing: bool) -> tuple[Array, Array]:
    """The matrix, and which of the table's rows it has: those `kept` whose list lacks no value."""
    matrix = as_matrix(table.columns[c].cells[kept].tolist(), table.titles([c]))
    if (infinite := np.isinf(matrix).any(axis=1)).any():
        raise InputError(f"{table.place(kept[infinite.argmax()], c)}: a number is infinite or too large")
    if not (incomplete := np.isnan(matrix).any(axis=1)).any():
        return matrix, kept
    if not drop_missing:
        raise InputError(f"{table.place(kept[incomplete.argmax()], c)} has a missing value. Pass --drop-missing")
    return matrix[~incomplete], kept[~incomplete]


def _refuse_rounded_labels(table: Table, c: int) -> None:
    """A gap among whole numbers makes them floats, in which two long ones may become the same."""
    column = table.columns[c]
    if column.holds_numbers and column.numbers.dtype.kind == "f" and float(np.nanmax(np.abs(column.numbers))) > 2**53:
        raise InputError(f"{table.titles([c])} has labels too long to tell apart as numbers; put a letter before each")


def _refuse_lookalikes(table: Table, c: int) -> None:
    """Oak and oak are more likely a slip than two classes. A and a, or words that all differ, are not."""
    column = table.columns[c]
    if column.holds_numbers or not column.looks_like_classes:
        return

    def shown(label: str) -> str:
        return f"{label!r} ({table.row_name(int((column.cells == label).argmax()))})"

    seen: dict[str, str] = {}
    for label in column.counts.index:
        if (other := seen.setdefault("".join(label.split()).casefold(), label)) != label and len(label) > 1:
            raise InputError(f"the labels {shown(other)} and {shown(label)} differ only in case or spaces")
