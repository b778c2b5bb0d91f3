"""The label, then the features, then the missing values.

A refusal ends with all the options that the table needs, so that following it once is enough.
"""

from dataclasses import replace

from knnbench.data.column import LABEL_NAMES, key
from knnbench.data.dataset import NONE, Reading, Roles
from knnbench.data.roles.draft import Draft
from knnbench.data.roles.features import choose_features
from knnbench.data.roles.label import choose_label, guess_label, is_label
from knnbench.data.roles.missing import incomplete_rows, missing_values, mostly_missing
from knnbench.data.table import Table
from knnbench.errors import InputError


def choose_roles(table: Table, reading: Reading) -> tuple[Roles, list[str]]:
    """The roles, and notes on what was left out. Missing values remain only if the user lets them be dropped."""
    ignored = [table.find(given, "--ignore") for given in reading.ignore if key(given) != NONE]
    draft = Draft([c for c in range(len(table.columns)) if c not in ignored])
    choose_label(table, reading, draft)
    if ignored := [c for c in ignored if c != draft.label]:
        draft.notes.append(f"Left out {table.titles(ignored)}, as asked")
    choose_features(table, draft, keep_ids=NONE in map(key, reading.ignore))
    roles = Roles(len(table.columns), draft.features, draft.label)
    gaps = None if reading.drop_missing else missing_values(table, roles)
    if not draft.features:
        raise InputError("; ".join(draft.faults) or "it has no feature columns")
    if draft.faults or gaps:
        raise InputError(_refusal(table, reading, draft, ignored, gaps))
    return roles, draft.notes


def _refusal(table: Table, reading: Reading, draft: Draft, ignored: list[int], gaps: str | None) -> str:
    roles = Roles(len(table.columns), draft.features, draft.label)
    to_ignore = draft.to_ignore + (mostly_missing(table, roles) if gaps else [])
    remaining = replace(roles, features=[c for c in roles.features if c not in to_ignore])
    options = []
    # With fewer columns, the guess may fall on another.
    unignored = [c for c in range(roles.width) if c not in ignored and c not in to_ignore]
    guess = guess_label(table, unignored)
    guess = guess if guess is not None and is_label(table, guess, asked=False) else None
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
