"""From what the user typed to a checked dataset."""

import csv
import re
import zlib
from dataclasses import replace
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from knnbench.data import binary
from knnbench.data.dataset import Dataset
from knnbench.data.layout import NO_LABEL, Reading
from knnbench.data.table import read_table
from knnbench.errors import InputError
from knnbench.kernels.contract import as_matrix, require_finite

BUNDLED = ("digits", "iris", "wine")
_BINARY = {
    ".npy": binary.read_numpy,
    ".npz": binary.read_numpy,
    ".fvecs": binary.read_vecs,
    ".bvecs": binary.read_vecs,
    ".h5": binary.read_hdf5,
    ".hdf5": binary.read_hdf5,
}
_TABLES = (".csv", ".tsv", ".txt", ".tab", ".data")


def load(source: str | Path, reading: Reading = Reading()) -> Dataset:  # noqa: B008 - frozen
    path = Path(source).expanduser()
    bundled = source in BUNDLED and not path.is_file()
    if not bundled and not path.is_file():
        raise InputError(f"{source}: no such file (the bundled sets are {', '.join(BUNDLED)})")
    try:
        if not bundled and not path.stat().st_size:
            raise InputError("the file is empty")
        if path.name.lower().removesuffix(".gz").endswith(_TABLES):
            return read_table(path, reading)
        if not bundled and path.suffix.lower() not in _BINARY:
            raise InputError(f"unknown kind of file; use {', '.join([*_BINARY, *_TABLES])}")
        dataset = _bundled(str(source)) if bundled else _checked(_BINARY[path.suffix.lower()](path))
        return dataset if reading.n_features == dataset.rows.shape[1] else _with_label_column(dataset, reading.label)
    except UnicodeError as error:
        raise InputError(f"{source}: it is not UTF-8 text; save it as CSV UTF-8") from error
    except (ValueError, OSError, EOFError, BadZipFile, zlib.error, csv.Error) as error:
        cut = isinstance(error, EOFError) or "mmap length" in str(error)
        raise InputError(f"{source}: {'the file is cut short' if cut else error}") from error


def _with_label_column(dataset: Dataset, label: str | None) -> Dataset:
    """An array's columns have only numbers, and none is a label unless the user says so."""
    if label is None or label == dataset.label_name:
        return dataset
    if label == NO_LABEL:
        return replace(dataset, labels=None, query_labels=None)
    width = dataset.rows.shape[1]
    if dataset.labels is not None or dataset.queries is not None:
        raise InputError("--label does not apply, as it brings its own labels or test rows")
    if not re.fullmatch(r"-?\d+", str(label)) or not -width <= int(label) < width or width < 2:
        raise InputError(f"--label {label} is not the number of one of its {width} columns, which count from 0")
    column = int(label) % width
    return Dataset(
        dataset.name, np.delete(dataset.rows, column, axis=1), dataset.rows[:, column], label_name=str(column)
    )


def _bundled(name: str) -> Dataset:
    from sklearn import datasets

    bunch = getattr(datasets, f"load_{name}")()
    labels = bunch.target_names[bunch.target]
    return Dataset(name, bunch.data, labels, feature_names=list(bunch.feature_names), label_name="class")


def _checked(dataset: Dataset) -> Dataset:
    matrices = {}
    for field, name, labels in (
        ("rows", "the data", dataset.labels),
        ("queries", "the test set", dataset.query_labels),
    ):
        if (values := getattr(dataset, field)) is not None:
            matrices[field] = matrix = as_matrix(values, name)
            if not matrix.size:
                raise InputError(f"{name} has no values")
            require_finite(matrix, name)
            if labels is not None and labels.shape != (len(matrix),):
                raise InputError(f"{name} has {len(matrix)} rows, but its labels have shape {labels.shape}")
    return replace(dataset, rows=matrices["rows"], queries=matrices.get("queries"))
