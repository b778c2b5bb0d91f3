"""Which of the columns beside the label are features."""

from numbers import Number

import numpy as np

from knnbench.data.column import MISWRITTEN_NUMBER, is_list
from knnbench.data.dataset import counted
from knnbench.data.roles.draft import Draft
from knnbench.data.table import Table
from knnbench.errors import InputError


def choose_features(table: Table, draft: Draft, keep_ids: bool) -> None:
    if not _choose_vectors(table, draft):
        _leave_out_unmeasured(table, draft, keep_ids)
        _refuse_text(table, draft)


def _choose_vectors(table: Table, draft: Draft) -> bool:
    """Whether a column holds vectors. It is then the only feature."""
    columns = table.columns
    lists = [c for c in draft.features if columns[c].holds_lists]
    faults = {c: fault for c in lists if (fault := why_not_vectors(table, c) or _why_doubtful(table, c, draft))}
    draft.faults += faults.values()
    draft.to_ignore += faults
    draft.features = [c for c in draft.features if c not in faults]
    vectors = [c for c in lists if c not in faults]
    if not vectors:
        return False
    if beside := [c for c in draft.features if c not in vectors]:
        draft.notes.append(f"Left out {table.titles(beside)}, beside the vectors")
    if len(vectors) > 1:
        draft.faults.append(f"{table.titles(vectors)} each hold lists")
        # The advice keeps floats, as whole numbers are more likely tokens.
        vectors.sort(key=lambda c: _first_list(table, c).dtype.kind != "f")
        draft.to_ignore += vectors[1:]
    draft.features = vectors[:1]
    return True


def _first_list(table: Table, c: int) -> np.ndarray:
    return np.asarray(table.columns[c].cells[table.columns[c].missing.argmin()])


def _why_doubtful(table: Table, c: int, draft: Draft) -> str | None:
    """Short lists beside many numbers are more likely coordinates or a one-hot label than the vectors."""
    length = len(_first_list(table, c))
    numbers = sum(table.columns[other].holds_numbers for other in draft.features)
    if length > numbers:
        return None
    return f"the features may be the lists of {length} in {table.titles([c])}, or the {numbers} columns of numbers"


def why_not_vectors(table: Table, c: int) -> str | None:
    """For a column of lists, which may as well be tags or tokens."""
    rows = np.flatnonzero(~table.columns[c].missing)
    lists = [cell if is_list(cell) else [cell] for cell in table.columns[c].cells[rows]]
    first_value = next((value for cell in lists for value in cell if value is not None), None)
    if not isinstance(first_value, Number | np.bool_):
        return f"{table.titles([c])} holds lists, but not of numbers"
    lengths = np.fromiter(map(len, lists), np.int64, len(lists))
    if len(odd := np.flatnonzero(lengths != lengths[0])):
        place = table.place(rows[odd[0]], c)
        return f"{place} has {counted(lengths[odd[0]], 'value')}, but the first has {lengths[0]}"
    return None


def _leave_out_unmeasured(table: Table, draft: Draft, keep_ids: bool) -> None:
    columns = table.columns
    kept = []
    for c in draft.features:
        if columns[c].missing.all():
            draft.notes.append(f"Left out {table.titles([c])}, which is empty")
        elif columns[c].holds_text and columns[c].is_constant:
            draft.notes.append(f"Left out {table.titles([c])}, which has the same text in every row")
        elif c == 0 and table.may_be_word_vectors and columns[c].holds_text and not columns[c].looks_like_classes:
            draft.notes.append(f"Left out {table.titles([c])}, which holds the words")
        elif not keep_ids and len(draft.features) > 1 and (why := _why_no_measurement(table, c, draft.label)):
            remedy = "; --ignore none keeps it" if columns[c].holds_numbers else ""
            draft.notes.append(f"Left out {table.titles([c])}, which {why}{remedy}")
        else:
            kept.append(c)
    draft.features = kept


def _why_no_measurement(table: Table, c: int, label: int | None) -> str | None:
    column = table.columns[c]
    if column.is_named_as_id:
        return "is named as an ID"
    if column.counts_rows:
        return "counts the rows"
    if label is not None and column.recodes(table.columns[label]):
        return "is the label in another spelling"
    return None


def _refuse_text(table: Table, draft: Draft) -> None:
    columns = table.columns
    texts = [c for c in draft.features if columns[c].holds_text]
    mixed = [c for c in draft.features if len(columns[c].text_rows) and c not in texts]
    if texts:
        draft.faults.append(f"{table.titles(texts)} {'holds' if len(texts) == 1 else 'hold'} text, not numbers")
    if mixed:
        draft.faults.append(f"{stray_text(table, mixed[0])}, so correct it or leave the column out")
    draft.to_ignore += texts + mixed
    draft.features = [c for c in draft.features if c not in draft.to_ignore]


def stray_text(table: Table, c: int) -> str:
    row = table.columns[c].text_rows[0]
    cell = table.columns[c].cells[row]
    if MISWRITTEN_NUMBER.fullmatch(cell):
        # Leaving the column out would be poor advice.
        raise InputError(
            f"{table.place(row, c)}: {cell!r} has a thousands separator or an unclear decimal mark; "
            "write numbers as 1234.5"
        )
    return f"{table.place(row, c)}: {cell[:40]!r} is text, not a number"
