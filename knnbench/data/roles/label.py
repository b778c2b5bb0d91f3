"""Which column is the label."""

from knnbench.data.column import LABEL_NAMES, key
from knnbench.data.dataset import NONE, Reading, counted
from knnbench.data.roles.draft import Draft
from knnbench.data.roles.features import stray_text
from knnbench.data.table import Table
from knnbench.errors import InputError


def choose_label(table: Table, reading: Reading, draft: Draft) -> None:
    if reading.label is None:
        wanted = guess_label(table, draft.features)
    elif key(reading.label) == NONE:
        wanted = None
    else:
        wanted = table.find(reading.label, "--label")
    others = [c for c in draft.features if c != wanted]
    if wanted is not None and reading.needs_labels and len(table.columns[wanted].counts) == 1:
        draft.faults.append(f"every row has the same value in {table.titles([wanted])}")
    elif wanted is not None and is_label(table, wanted, asked=reading.label is not None):
        draft.label = wanted
    elif wanted is not None and (reading.label is not None or reading.needs_labels):
        draft.faults.append(_why_not_classes(table, wanted))
    elif reading.needs_labels:
        draft.faults.append("it has no labels")

    if draft.label is None and draft.faults:
        _propose_label(table, reading, draft, wanted)
    elif draft.label is not None and reading.label is None:
        _doubt_guess(table, draft, draft.label, others)
    draft.features = [c for c in draft.features if c != draft.label and c not in draft.to_ignore]


def guess_label(table: Table, candidates: list[int]) -> int | None:
    """The column named as a label; else the only text that looks like classes; else the last that is no ID."""
    columns = table.columns
    candidates = [c for c in candidates if not columns[c].missing.all()]
    if len(candidates) < 2:
        return None
    if named := _named_as_labels(table, candidates):
        return named[0]
    texts = [c for c in candidates if columns[c].holds_text and not columns[c].is_named_as_id]
    texts = [c for c in texts if columns[c].looks_like_classes and len(columns[c].counts) > 1]
    if len(texts) == 1:
        return texts[0]
    for c in reversed(candidates):
        column = columns[c]
        # A last column named class_id is no ID.
        if column.looks_like_classes or not (column.is_named_as_id or column.counts_rows or column.holds_lists):
            return c
    return None


def _named_as_labels(table: Table, candidates: list[int]) -> list[int]:
    return [c for name in LABEL_NAMES for c in candidates if key(table.columns[c].name) == name]


def is_label(table: Table, c: int, asked: bool) -> bool:
    column = table.columns[c]
    if asked:
        return column.can_be_classes and not column.missing.all()
    if key(column.name) in LABEL_NAMES:
        return column.can_be_classes and (column.holds_numbers or column.holds_text)
    return column.looks_like_classes


def _why_not_classes(table: Table, c: int) -> str:
    column = table.columns[c]
    if column.holds_lists or column.missing.all():
        return f"{table.titles([c])} holds no classes"
    if not column.holds_numbers and not column.holds_text:
        return stray_text(table, c)
    spread = f"{counted(len(column.counts), 'different value')} in {counted(column.counts.sum(), 'row')}"
    verdict = "does not look like classes" if column.can_be_classes else "is a regression target, not classes"
    return f"{table.titles([c])} {verdict}, with {spread}"


def _propose_label(table: Table, reading: Reading, draft: Draft, refused: int | None) -> None:
    columns = table.columns
    if not reading.needs_labels:
        draft.to_ignore += [] if refused is None else [refused]
        return
    likely = [c for c in draft.features if columns[c].looks_like_classes and len(columns[c].counts) > 1]
    if likely:
        draft.faults.append(f"{table.titles(likely)} {'looks' if len(likely) == 1 else 'look'} like classes")
    if refused is not None and is_label(table, refused, asked=True) and _has_repeats(table, refused):
        draft.label = refused
    elif likely:
        draft.label = next((c for c in likely if columns[c].holds_text), likely[0])
    else:
        raise InputError("; ".join([*draft.faults, "no other column looks like classes"]))


def _has_repeats(table: Table, c: int) -> bool:
    counts = table.columns[c].counts
    return 1 < len(counts) <= counts.sum() / 2


def _doubt_guess(table: Table, draft: Draft, label: int, others: list[int]) -> None:
    if rivals := _named_as_labels(table, others):
        # As a feature, the same classes in another spelling would give the answer away.
        draft.faults.append(f"{table.titles([label, *rivals])} are each named as a label")
        draft.to_ignore += rivals
    first, last = others[0], others[-1]
    was_not_named = key(table.columns[label].name) not in LABEL_NAMES
    could_be_last = table.columns[last].is_whole and table.columns[last].looks_like_classes
    if was_not_named and last > label and could_be_last and not table.columns[last].recodes(table.columns[label]):
        options = f"--label {table.as_option(last)} --ignore {table.as_option(label)}"
        draft.notes.append(f"If the classes are in {table.titles([last])} instead, pass {options}")
    elif was_not_named and first < label and _is_lopsided(table, label) and table.columns[first].looks_like_classes:
        # As in a table of images with the label first, whose last pixel is nearly always blank.
        draft.notes.append(
            f"If the classes are in {table.titles([first])} instead, pass --label {table.as_option(first)}"
        )


def _is_lopsided(table: Table, c: int) -> bool:
    counts = table.columns[c].counts
    return table.columns[c].is_whole and len(counts) > 2 and counts.max() > 0.8 * counts.sum()
