"""Readers for binary files of vectors. None of them unpickles."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from knnbench.data.dataset import Dataset
from knnbench.data.table import Table, from_frame
from knnbench.errors import InputError
from knnbench.kernels.contract import Array

# The names that an .npz may give each part, the surest first.
_TRAIN = ("x_train", "train_x", "train", "train_images", "x", "data")
_TEST = ("x_test", "test_x", "test", "test_images", "queries")
_TRAIN_LABELS = ("y_train", "train_y", "train_labels", "y", "labels", "target", "targets")
_TEST_LABELS = ("y_test", "test_y", "test_labels")
_BIN_VALUES = {".fbin": "<f4", ".u8bin": "u1", ".i8bin": "i1"}
_ANN_METRICS = {"angular": "cosine", "l2": "euclidean", "ip": "dot"}


def read_numpy(path: Path) -> Dataset:
    with path.open("rb") as file:
        if not file.read(6).startswith((b"\x93NUMPY", b"PK")):
            raise InputError("not a NumPy file")
    loaded = np.load(path, mmap_mode="r", allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        return Dataset(path.name, loaded)
    with loaded:
        stored = {name.lower(): name for name in loaded}

        def named(names: tuple[str, ...]) -> Array | None:
            return next((loaded[stored[name]] for name in names if name in stored), None)

        rows = named(_TRAIN)
        if rows is None:
            others = [stored[name] for name in stored if name not in (*_TEST, *_TRAIN_LABELS, *_TEST_LABELS)]
            matrices = [matrix for name in others if (matrix := _matrix_or_none(loaded, name)) is not None]
            if len(matrices) != 1:
                held = ", ".join(stored) or "nothing"
                raise InputError(f"it holds {held}; save one matrix, or name them X_train and X_test")
            rows = matrices[0]
        queries = named(_TEST)
        try:
            labels, query_labels = named(_TRAIN_LABELS), None if queries is None else named(_TEST_LABELS)
        except ValueError:  # as pandas' columns of text are saved
            note = "Left out the labels, which are pickled Python objects; save them with .astype(str)"
            return Dataset(path.name, rows, queries=queries, notes=[note])
        return Dataset(path.name, rows, labels, queries, query_labels)


def _matrix_or_none(archive: Any, name: str) -> Array | None:
    try:
        array = np.asarray(archive[name])
    except ValueError:  # it is pickled
        return None
    return array if array.ndim > 1 and array.dtype.kind in "biuf" else None


def read_bin(path: Path) -> Dataset:
    """The big-ann-benchmarks formats: the numbers of rows and columns as little-endian uint32, then the values."""
    value, size = np.dtype(_BIN_VALUES[path.suffix.lower()]), path.stat().st_size
    if size < 8:
        raise InputError("the file is cut short")
    n, d = np.fromfile(path, "<u4", 2).tolist()
    if size != (claimed := 8 + n * d * value.itemsize) or size == 8:
        hint = ": is it cut short?" if size < claimed else ""
        raise InputError(f"its header claims {n}×{d} values, or {claimed} bytes, but it has {size}{hint}")
    return Dataset(path.name, np.memmap(path, value, "r", offset=8, shape=(n, d)))


def read_vecs(path: Path) -> Dataset:
    """The TEXMEX formats: each vector is a little-endian int32 width, then its values."""
    value = np.dtype("<f4" if path.suffix.lower() == ".fvecs" else "u1")
    size = path.stat().st_size
    width = int(np.fromfile(path, "<i4", 1)[0]) if size >= 4 else 0
    record = 4 + width * value.itemsize
    if width <= 0 or record > size:
        raise InputError(f"its first vector claims {width} values, in a file of {size} bytes")
    vectors = np.memmap(path, [("width", "<i4"), ("values", value, (width,))], "r", shape=size // record)
    if len(odd := np.flatnonzero(vectors["width"] != width)):
        raise InputError(f"vector {odd[0]} claims {vectors['width'][odd[0]]} values, but the first has {width}")
    if size % record:
        raise InputError(f"it is cut short in vector {len(vectors)}")
    return Dataset(path.name, vectors["values"])


def read_hdf5(path: Path) -> Dataset:
    """The ann-benchmarks layout."""
    if find_spec("h5py") is None:
        raise InputError("reading HDF5 needs h5py: install knnbench's `hdf5` extra")
    import h5py

    with h5py.File(path, "r") as file:
        found = {name: file[name][()] for name in ("train", "test") if isinstance(file.get(name), h5py.Dataset)}
        if "train" not in found:
            raise InputError(f"it has no dataset named train, only {', '.join(file) or 'nothing'}")
        distance = file.attrs.get("distance", "")
    metric = (distance.decode() if isinstance(distance, bytes) else str(distance)).strip().lower()
    return Dataset(
        path.name, found["train"], queries=found.get("test"), metric=_ANN_METRICS.get(metric, metric) or None
    )


def read_parquet(path: Path) -> Table:
    if find_spec("pyarrow") is None:
        raise InputError("reading Parquet needs pyarrow: install knnbench's `parquet` extra")
    import pandas as pd

    return from_frame(pd.read_parquet(path, engine="pyarrow"))
