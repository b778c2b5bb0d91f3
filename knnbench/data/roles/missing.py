"""The missing values in the columns that are used."""

from dataclasses import replace

import numpy as np

from knnbench.data.dataset import Roles, counted
from knnbench.data.table import Table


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


def mostly_missing(table: Table, roles: Roles) -> list[int]:
    """The features to leave out, emptiest first, so that at least half of the rows are complete."""
    features = sorted(roles.features, key=lambda c: table.columns[c].missing.sum())
    incomplete = incomplete_rows(table, replace(roles, features=features[:1]))
    for position, c in enumerate(features):
        before, incomplete = incomplete, incomplete | table.columns[c].missing
        if incomplete.mean() > 0.5 and (incomplete != before).any():
            return features[position:]
    return []
