"""From a file's name, an array or a DataFrame to a checked dataset."""

import csv
import os
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from knnbench.data import binary
from knnbench.data.arrays import from_arrays
from knnbench.data.dataset import Dataset, Reading
from knnbench.data.delimited import read_delimited
from knnbench.data.table import Table, from_frame
from knnbench.data.tabular import from_table
from knnbench.errors import InputError

BUNDLED = ("digits", "iris", "wine")
_BINARY: dict[str, Callable[[Path], Table | Dataset]] = {
    **dict.fromkeys((".npy", ".npz"), binary.read_numpy),
    **dict.fromkeys((".fvecs", ".bvecs"), binary.read_vecs),
    **dict.fromkeys((".fbin", ".u8bin", ".i8bin"), binary.read_bin),
    **dict.fromkeys((".h5", ".hdf5"), binary.read_hdf5),
    ".parquet": binary.read_parquet,
}
_DELIMITED = (".csv", ".tsv", ".txt", ".tab", ".data", ".dat", ".train", ".test", ".vec")


def load(source: Any, reading: Reading = Reading(), queries_for: Dataset | None = None) -> Dataset:  # noqa: B008 - frozen
    """`source` is a path, a bundled set's name, an array or a DataFrame. Queries get the columns of their data."""
    is_named = isinstance(source, str | os.PathLike)
    name = Path(source).name if is_named else "DataFrame" if hasattr(source, "columns") else "array"
    shown = source if is_named else name
    try:
        found = _read(source, reading) if is_named else _from_memory(source, name)
        if isinstance(found, Table):
            return from_table(name, found, reading, queries_for)
        return from_arrays(found, reading, queries_for)
    except UnicodeError as error:
        raise InputError(f"{shown}: it is not UTF-8 text; save it as CSV UTF-8") from error
    except (ValueError, OSError, EOFError, BadZipFile, zlib.error, csv.Error) as error:
        cut = isinstance(error, EOFError) or "mmap length" in str(error)
        raise InputError(f"{shown}: {'the file is cut short' if cut else error}") from error


def _read(source: str | os.PathLike[str], reading: Reading) -> Table | Dataset:
    path = Path(source).expanduser()
    if not path.is_file():
        if source in BUNDLED:
            return _bundled(str(source))
        raise InputError(f"no such file (the bundled sets are {', '.join(BUNDLED)})")
    if not path.stat().st_size:
        raise InputError("the file is empty")
    if path.name.lower().removesuffix(".gz").endswith(_DELIMITED):
        return read_delimited(path, reading)
    if path.suffix.lower() not in _BINARY:
        raise InputError(f"unknown kind of file; use {', '.join([*_BINARY, *_DELIMITED])}")
    return _BINARY[path.suffix.lower()](path)


def _from_memory(values: Any, name: str) -> Table | Dataset:
    if not hasattr(values, "columns"):
        return Dataset(name, values)
    import pandas as pd

    if not isinstance(values, pd.DataFrame):  # polars, say
        values = pd.DataFrame({column: values[column].to_list() for column in values.columns})
    return from_frame(values)


def _bundled(name: str) -> Table:
    from sklearn import datasets

    bunch = getattr(datasets, f"load_{name}")(as_frame=True)
    return from_frame(bunch.data.assign(**{"class": bunch.target_names[bunch.target]}))
