"""From arrays to a checked dataset. No column of an array is a label or an ID unless the user says so."""

from dataclasses import replace
from typing import Any

import numpy as np

from knnbench.data.column import Column, key
from knnbench.data.dataset import NONE, Dataset, Reading, Roles, counted
from knnbench.data.table import column_number
from knnbench.errors import InputError
from knnbench.kernels.contract import Array, as_matrix, require_finite, row_blocks


def from_arrays(raw: Dataset, reading: Reading, queries_for: Dataset | None) -> Dataset:
    rows = _matrix(raw.rows, "the data")
    queries = None if raw.queries is None else _matrix(raw.queries, "the test set")
    labels, query_labels = _from_one_hot(raw.labels), _from_one_hot(raw.query_labels)
    dataset = replace(raw, rows=rows, queries=queries, labels=labels, query_labels=query_labels)
    if not queries_for or queries_for.rows.shape[1] != rows.shape[1]:
        dataset = _with_chosen_columns(dataset, reading)
    if dataset.labels is not None and not queries_for:
        dataset = _with_labels_only_if_classes(dataset, reading)
    if dataset.labels is None and reading.needs_labels:
        remedy = "; ".join(dataset.notes) or "give --label the number of a column, or save an array y in an .npz"
        raise InputError(f"it has no labels: {remedy[0].lower()}{remedy[1:]}")

    n_rows = len(rows) + (0 if queries is None else len(queries))
    rows, labels = _complete(dataset.rows, dataset.labels, "the data", reading)
    dataset = replace(dataset, rows=rows, labels=labels)
    if dataset.queries is not None:
        queries, labels = _complete(dataset.queries, dataset.query_labels, "the test set", reading)
        dataset = replace(dataset, queries=queries, query_labels=labels)
    if dropped := n_rows - len(rows) - (0 if queries is None else len(queries)):
        dataset = replace(dataset, notes=[*dataset.notes, f"Left out {counted(dropped, 'row')} with a missing value"])
    return dataset


def _matrix(values: Any, name: str) -> Array:
    if len(shape := getattr(values, "shape", ())) > 2 and all(shape):  # images
        values = values.reshape(len(values), -1)
    matrix = as_matrix(values, name)
    if not matrix.size:
        raise InputError(f"{name} has no values")
    return matrix


def _with_chosen_columns(dataset: Dataset, reading: Reading) -> Dataset:
    width = dataset.rows.shape[1]

    def find(given: str, option: str) -> int:
        if (number := column_number(given, width)) is None:
            raise InputError(f"{option} {given} is not the number of one of its {width} columns, which count from 0")
        return number

    label = None
    if reading.label is not None and key(reading.label) == NONE:
        dataset = replace(dataset, labels=None, query_labels=None)
    elif reading.label is not None:
        if dataset.labels is not None or dataset.queries is not None:
            raise InputError("--label does not apply, as it brings its own labels or test rows")
        label = find(reading.label, "--label")
        dataset = replace(dataset, labels=dataset.rows[:, label], label_name=str(label))
    unused = {label, *(find(given, "--ignore") for given in reading.ignore if key(given) != NONE)}
    features = [c for c in range(width) if c not in unused]
    if not features:
        raise InputError("it has no feature columns")
    if len(features) == width:
        return dataset
    return replace(
        dataset,
        rows=dataset.rows[:, features],
        queries=None if dataset.queries is None else dataset.queries[:, features],
        feature_names=list(map(str, features)),
        roles=Roles(width, features, label),
    )


def _from_one_hot(labels: Array | None) -> Array | None:
    if labels is None or labels.ndim != 2 or labels.shape[1] < 2 or labels.dtype.kind not in "biuf":
        return labels
    return labels.argmax(axis=1) if np.isin(labels, (0, 1)).all() and (labels.sum(axis=1) == 1).all() else labels


def _with_labels_only_if_classes(dataset: Dataset, reading: Reading) -> Dataset:
    assert dataset.labels is not None
    if not reading.needs_labels and dataset.labels.shape not in ((n := len(dataset.rows),), (n, 1)):
        note = f"Left out the labels, as their shape {dataset.labels.shape} does not fit {counted(n, 'row')}"
        return replace(dataset, labels=None, query_labels=None, notes=[note])
    column = _label_column(dataset.labels, len(dataset.rows), "the data")
    if column.can_be_classes:
        return dataset
    cause = f"labels are a regression target, not classes, with {len(column.counts):,} different values"
    if reading.needs_labels:
        raise InputError(f"its {cause}")
    if reading.label is not None:
        raise InputError(f"its {cause}. Pass --label none --ignore {','.join([*reading.ignore, reading.label])}")
    return replace(dataset, labels=None, query_labels=None, notes=[f"The {cause}"])


def _label_column(labels: Any, n_rows: int, name: str) -> Column:
    if labels.shape not in ((n_rows,), (n_rows, 1)):
        raise InputError(f"{name} has {n_rows} rows, but its labels have shape {labels.shape}")
    return Column("", np.char.decode(labels.ravel()) if labels.dtype.kind == "S" else np.asarray(labels).ravel())


def _complete(matrix: Array, labels: Array | None, name: str, reading: Reading) -> tuple[Array, Array | None]:
    """The rows that have no missing value, and their labels."""
    missing = np.zeros(len(matrix), np.int64)
    if labels is not None:
        column = _label_column(labels, len(matrix), name)
        missing, labels = missing + column.missing, column.labels()
    all_finite = True
    for block in row_blocks(*matrix.shape) if matrix.dtype.kind == "f" else ():
        if not np.isfinite(matrix[block]).all():
            all_finite = False
            missing[block] += np.isnan(matrix[block]).sum(axis=1)
    if missing.all():
        raise InputError(f"every row of {name} has a missing value (NaN)")
    if missing.any():
        if not reading.drop_missing:
            raise InputError(
                f"{name} has {counted(missing.sum(), 'missing value')} in {np.count_nonzero(missing):,} of "
                f"{len(matrix):,} rows, starting with NaN in row {(missing > 0).argmax()}. Pass --drop-missing"
            )
        matrix, labels = matrix[missing == 0], None if labels is None else labels[missing == 0]
    if not all_finite:
        require_finite(matrix, name)
    return matrix, labels
