"""From what the user typed to a checked dataset."""

import zlib
from dataclasses import replace
from pathlib import Path
from zipfile import BadZipFile

from knnbench.data import binary
from knnbench.data.dataset import Dataset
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


def load(source: str | Path) -> Dataset:
    path = Path(source).expanduser()
    if source in BUNDLED and not path.is_file():
        return _bundled(str(source))
    if not path.is_file():
        raise ValueError(f"{source}: no such file (the bundled sets are {', '.join(BUNDLED)})")
    try:
        if not path.stat().st_size:
            raise ValueError("the file is empty")
        if path.suffix.lower() not in _BINARY:
            raise ValueError(f"unknown kind of file; use {', '.join(_BINARY)}")
        return _checked(_BINARY[path.suffix.lower()](path))
    except (ValueError, OSError, EOFError, BadZipFile, zlib.error) as error:
        cause = "it is cut short" if "mmap length" in str(error) else error
        raise ValueError(f"{source}: {cause}") from error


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
                raise ValueError(f"{name} has no values")
            require_finite(matrix, name)
            if labels is not None and labels.shape != (len(matrix),):
                raise ValueError(f"{name} has {len(matrix)} rows, but its labels have shape {labels.shape}")
    return replace(dataset, rows=matrices["rows"], queries=matrices.get("queries"))
