"""Readers for binary files of vectors. None of them unpickles."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np

from knnbench.data.dataset import Dataset
from knnbench.errors import InputError
from knnbench.kernels.contract import Array

_TRAIN, _TEST = ("x_train", "train"), ("x_test", "test", "queries")
_TRAIN_LABELS, _TEST_LABELS = ("y_train", "y", "labels"), ("y_test",)


def read_numpy(path: Path) -> Dataset:
    with path.open("rb") as file:
        if not file.read(6).startswith((b"\x93NUMPY", b"PK")):
            raise InputError("not a NumPy file")
    loaded = np.load(path, mmap_mode="r", allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        return Dataset(path.name, loaded)
    with loaded:
        arrays = {name.lower(): loaded[name] for name in loaded}

    def named(names: tuple[str, ...]) -> Array | None:
        return next((arrays[name] for name in names if name in arrays), None)

    rows = named(_TRAIN)
    if rows is None:
        matrices = [array for name, array in arrays.items() if np.ndim(array) == 2 and name not in _TEST]
        if len(matrices) != 1:
            held = ", ".join(arrays) or "nothing"
            raise InputError(f"it holds {held}; save one matrix, or name them X_train and X_test")
        rows = matrices[0]
    return Dataset(path.name, rows, named(_TRAIN_LABELS), named(_TEST), named(_TEST_LABELS))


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
    return Dataset(path.name, found["train"], queries=found.get("test"))
