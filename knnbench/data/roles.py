"""The rules for which column of a table is the label and which are features.

A refusal ends with all the options that the table needs, so that following it once is enough.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from knnbench.data.column import LABEL_NAMES, MISWRITTEN_NUMBER, key
from knnbench.data.dataset import NONE, Dataset, Reading, Roles, counted
from knnbench.data.table import Table
from knnbench.errors import InputError


@dataclass
class Draft:
    """The roles that would work. They are not the user's if there are `faults`."""

    features: list[int]
    label: int | None = None
    notes: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    to_ignore: list[int] = field(default_factory=list)


def choose_roles(table: Table, reading: Reading) -> tuple[Roles, list[str]]:
    """The roles, and notes on what was left out. Missing values remain only if the user lets them be dropped."""
    ignored = [table.find(given, "--ignore") for given in reading.ignore if key(given) != NONE]
    draft = Draft([c for c in range(len(table.columns)) if c not in ignored])
    _choose_label(table, reading, draft)
    if ignored := [c for c in ignored if c != draft.label]:
        draft.notes.append(f"Left out {table.titles(ignored)}, as asked")
    _leave_out_unmeasured(table, draft, keep_ids=NONE in map(key, reading.ignore))
    _find_unusable_features(table, draft)
    roles = Roles(len(table.columns), draft.features, draft.label)
    gaps = None if reading.drop_missing else missing_values(table, roles)
    if not draft.features:
        raise InputError("; ".join(draft.faults) or "it has no feature columns")
    if draft.faults or gaps:
        raise InputError(_refusal(table, reading, draft, ignored, gaps))
    return roles, draft.notes


def _choose_label(table: Table, reading: Reading, draft: Draft) -> None:
    if reading.label is None:
        wanted = _guess_label(table, draft.features)
    elif key(reading.label) == NONE:
        wanted = None
    else:
        wanted = table.find(reading.label, "--label")
    others = [c for c in draft.features if c != wanted]
    if wanted is not None and reading.needs_labels and len(table.columns[wanted].counts) == 1:
        draft.faults.append(f"every row has the same value in {table.titles([wanted])}")
    elif wanted is not None and _is_label(table, wanted, asked=reading.label is not None):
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


def _guess_label(table: Table, candidates: list[int]) -> int | None:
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
        if column.looks_like_classes or not (column.is_named_as_id or column.counts_rows or column.holds_vectors):
            return c
    return None


def _named_as_labels(table: Table, candidates: list[int]) -> list[int]:
    return [c for name in LABEL_NAMES for c in candidates if key(table.columns[c].name) == name]


def _is_label(table: Table, c: int, asked: bool) -> bool:
    column = table.columns[c]
    if asked:
        return column.can_be_classes and not column.missing.all()
    if key(column.name) in LABEL_NAMES:
        return column.can_be_classes and (column.holds_numbers or column.holds_text)
    return column.looks_like_classes


def _why_not_classes(table: Table, c: int) -> str:
    column = table.columns[c]
    if column.holds_vectors or column.missing.all():
        return f"{table.titles([c])} holds no classes"
    if not column.holds_numbers and not column.holds_text:
        return _stray_text(table, c)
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
    if refused is not None and _is_label(table, refused, asked=True) and _has_repeats(table, refused):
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


def _leave_out_unmeasured(table: Table, draft: Draft, keep_ids: bool) -> None:
    columns = table.columns
    if vectors := [c for c in draft.features if columns[c].holds_vectors]:
        if beside := [c for c in draft.features if c not in vectors]:
            draft.notes.append(f"Left out {table.titles(beside)}, beside the vectors")
        if len(vectors) > 1:
            draft.faults.append(f"{table.titles(vectors)} each hold lists")
            vectors.sort(key=lambda c: np.asarray(columns[c].cells[columns[c].missing.argmin()]).dtype.kind != "f")
            draft.to_ignore += vectors[1:]
        draft.features = vectors[:1]
        return
    kept = []
    for c in draft.features:
        if columns[c].missing.all():
            draft.notes.append(f"Left out {table.titles([c])}, which is empty")
        elif columns[c].holds_text and len(columns[c].counts) == 1:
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


def _find_unusable_features(table: Table, draft: Draft) -> None:
    columns = table.columns
    texts = [c for c in draft.features if columns[c].holds_text]
    spoilt = [c for c in draft.features if len(columns[c].text_rows) and c not in texts]
    if texts:
        draft.faults.append(f"{table.titles(texts)} {'holds' if len(texts) == 1 else 'hold'} text, not numbers")
    if spoilt:
        draft.faults.append(f"{_stray_text(table, spoilt[0])}, so correct it or leave the column out")
    draft.to_ignore += texts + spoilt
    draft.features = [c for c in draft.features if c not in draft.to_ignore]


def _stray_text(table: Table, c: int) -> str:
    row = table.columns[c].text_rows[0]
    cell = table.columns[c].cells[row]
    if MISWRITTEN_NUMBER.fullmatch(cell):
        # Leaving the column out would be poor advice.
        raise InputError(
            f"{table.place(row, c)}: {cell!r} has a thousands separator or an unclear decimal mark; "
            "write numbers as 1234.5"
        )
    return f"{table.place(row, c)}: {cell[:40]!r} is text, not a number"


def incomplete_rows(table: Table, roles: Roles) -> np.ndarray:
    rows = np.zeros(len(table.columns[0].cells), bool)
    for c in _used(roles):
        rows |= table.columns[c].missing
    return rows


def _used(roles: Roles) -> list[int]:
    return sorted(roles.features if roles.label is None else [*roles.features, roles.label])


def missing_values(table: Table, roles: Roles) -> str | None:
    rows = incomplete_rows(table, roles)
    if not rows.any():
        return None
    first, used = int(rows.argmax()), _used(roles)
    total = sum(int(table.columns[c].missing.sum()) for c in used)
    place = table.place(first, next(c for c in used if table.columns[c].missing[first]))
    where = f"at {place}" if total == 1 else f"the first at {place}"
    return f"{counted(total, 'missing value')} in {rows.sum():,} of {counted(len(rows), 'row')}, {where}"


def _refusal(table: Table, reading: Reading, draft: Draft, ignored: list[int], gaps: str | None) -> str:
    roles = Roles(len(table.columns), draft.features, draft.label)
    to_ignore = draft.to_ignore + (_mostly_missing(table, roles) if gaps else [])
    remaining = replace(roles, features=[c for c in roles.features if c not in to_ignore])
    options = []
    # With fewer columns, the guess may fall on another.
    unignored = [c for c in range(roles.width) if c not in ignored and c not in to_ignore]
    guess = _guess_label(table, unignored)
    guess = guess if guess is not None and _is_label(table, guess, asked=False) else None
    if guess != draft.label or reading.label is not None:
        options.append(f"--label {NONE if draft.label is None else table.as_option(draft.label)}")
    if to_ignore:
        kept_ids = [NONE] if NONE in map(key, reading.ignore) else []
        options.append("--ignore " + ",".join([*kept_ids, *map(table.as_option, sorted(ignored + to_ignore))]))
    if incomplete_rows(table, remaining).any():
        options.append("--drop-missing")
    faults = [*draft.faults, *filter(None, [gaps])]
    rivals = [c for c in draft.to_ignore if table.columns[c].holds_text and table.columns[c].looks_like_classes]
    if reading.label is None and draft.label is not None and rivals:
        # Among several columns of text, the classes may as well be numbers, as the Titanic's are.
        if key(table.columns[draft.label].name) not in LABEL_NAMES:
            rivals = sorted(rivals + [c for c in remaining.features if table.columns[c].looks_like_classes])
        faults.append(f"{table.titles([draft.label])} is taken for the label, though {table.titles(rivals)} could be")
    return f"{'; '.join(faults)}. Pass {' '.join(options)}"


def _mostly_missing(table: Table, roles: Roles) -> list[int]:
    """The features to leave out, emptiest first, so that at least half of the rows are complete."""
    features = sorted(roles.features, key=lambda c: table.columns[c].missing.sum())
    incomplete = incomplete_rows(table, replace(roles, features=features[:1]))
    for position, c in enumerate(features):
        before, incomplete = incomplete, incomplete | table.columns[c].missing
        if incomplete.mean() > 0.5 and (incomplete != before).any():
            return features[position:]
    return []


def roles_like(table: Table, data: Dataset) -> Roles | None:
    """For a table of queries: the columns that its data has, by name or else by position."""
    width, d = len(table.columns), data.rows.shape[1]
    if table.has_names and data.feature_names:
        numbers = {key(column.name): c for c, column in enumerate(table.columns)}
        names = list(map(key, data.feature_names))
        if len(numbers) == width and len(set(names)) == len(names) and numbers.keys() >= set(names):
            return Roles(width, [numbers[name] for name in names], numbers.get(key(data.label_name or "")))
    if (roles := data.roles) and width == roles.width:
        return roles
    if width == d:
        return Roles(width, list(range(d)), None)
    if roles and (label := roles.label) is not None and width == roles.width - 1:
        return Roles(width, [c - (c > label) for c in roles.features], None)
    return None


def require_usable(table: Table, roles: Roles, drop_missing: bool) -> None:
    """For roles that the user cannot change, as they follow another table's."""
    for c in roles.features:
        if len(table.columns[c].text_rows):
            raise InputError(_stray_text(table, c))
    if not drop_missing and (gaps := missing_values(table, roles)):
        raise InputError(f"{gaps}. Pass --drop-missing")
