"""A table of queries, whose columns get the roles that they have in the data."""

from knnbench.data.column import key
from knnbench.data.dataset import Dataset, Roles
from knnbench.data.roles.features import stray_text, why_not_vectors
from knnbench.data.roles.missing import missing_values
from knnbench.data.table import Table
from knnbench.errors import InputError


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
            raise InputError(stray_text(table, c))
        if table.columns[c].holds_lists and len(roles.features) > 1:
            raise InputError(f"{table.titles([c])} holds lists, where the data has numbers")
        if table.columns[c].holds_lists and (fault := why_not_vectors(table, c)):
            raise InputError(fault)
    if not drop_missing and (gaps := missing_values(table, roles)):
        raise InputError(f"{gaps}. Pass --drop-missing")
