"""What the public functions accept, and how they refuse the rest."""

import math
import operator
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from knnbench.errors import InputError

Array = NDArray[Any]
Neighbours = tuple[Array, Array]

OPS = ("pairwise", "search")
DTYPES = ("float32", "float64")
FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)

_REAL = (FLOAT32, FLOAT64)
_SMALL_RESULT = 1 << 22  # pairs of rows, whose result needs no check of the free memory
_BLOCK_VALUES = 1 << 20
_NOT_NUMBERS = {"c": "complex values", "U": "text", "S": "text", "T": "text"}


@dataclass(frozen=True)
class Resident:
    """A tensor on a GPU, with what the checks need to know of it."""

    tensor: Any
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __len__(self) -> int:
        return self.shape[0]


def refuse_name(argument: str, name: object, choices: Collection[str]) -> NoReturn:
    raise InputError(f"unknown {argument} {name!r}; choose from {', '.join(choices)}")


def is_small_and_ready(X_test: Any, X_train: Any) -> bool:
    """A quick test that spares the usual small call the checks below, which take as long as its kernel does."""
    return (
        type(X_test) is type(X_train) is np.ndarray
        and X_test.dtype in _REAL  # by equality, as an unpickled array has a dtype object of its own
        and X_train.dtype == X_test.dtype
        and X_test.ndim == X_train.ndim == 2
        and X_test.shape[1] == X_train.shape[1]
        and X_test.size > 0
        and 0 < len(X_test) * len(X_train) <= _SMALL_RESULT
        and X_test.flags.carray
        and X_train.flags.carray
    )


def as_matrix(values: Any, name: str) -> Array:
    """A two-dimensional numeric array, still in its own dtype, layout and place."""
    matrix = values if type(values) in (np.ndarray, Resident) else _as_array(values, name)
    if len(matrix.shape) != 2:
        if matrix.shape != (0,):
            raise InputError(f"{name} must be two-dimensional, a row per vector; its shape is {matrix.shape}")
        return np.empty((0, 0), matrix.dtype)
    if matrix.dtype.kind not in "fiub":
        matrix = _as_numbers(matrix, name)
    return matrix


def _as_array(values: Any, name: str) -> Array:
    if hasattr(values, "nnz") or str(getattr(values, "layout", "")).startswith("torch.sparse"):
        raise InputError(f"{name} is sparse; pass a dense array")
    if getattr(values, "is_cuda", False) is True:
        raise InputError(f'{name} is on a GPU; pass kernel="gpu", or move it to the host')
    if hasattr(values, "requires_grad"):  # a tensor, which numpy takes only without a gradient and in its own dtypes
        values = values.detach().float() if "bfloat16" in str(values.dtype) else values.detach()
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise InputError(f"{name} has masked values; fill or drop them")
    try:
        return np.asarray(values)
    except ValueError:
        raise InputError(f"{name} must be two-dimensional; its rows differ in length") from None


def _as_numbers(matrix: Array, name: str) -> Array:
    if matrix.dtype.kind != "O":
        raise InputError(f"{name} holds {_NOT_NUMBERS.get(matrix.dtype.kind, matrix.dtype)}, not real numbers")
    # astype would parse "1.5" and drop an imaginary part.
    for kind in set(map(type, matrix.flat)):
        if issubclass(kind, str | bytes):
            raise InputError(f"{name} holds text, not real numbers")
        if issubclass(kind, complex | np.complexfloating):
            raise InputError(f"{name} holds complex values, not real numbers")
    try:
        return matrix.astype(FLOAT64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} holds a missing value (NaN) or one that is no number: {error}") from None


def as_one_row(values: Any) -> Any:
    """A plain vector as a matrix of one row. None for anything else."""
    if isinstance(values, list | tuple):
        return [values] if values and np.isscalar(values[0]) else None
    if getattr(values, "ndim", 2) != 1 or hasattr(values, "nnz") or not len(values):
        return None
    return values[None] if isinstance(values, np.ndarray) or hasattr(values, "requires_grad") else [values]


def as_training_set(X_train: Any) -> Array:
    matrix = as_matrix(X_train, "X_train")
    if 0 in matrix.shape:
        raise InputError(f"X_train has no {'columns' if len(matrix) else 'rows'}")
    return matrix


def as_queries(X_test: Any, X_train: Array) -> Array:
    matrix = as_matrix(X_test, "X_test")
    width = X_train.shape[1]
    if matrix.shape[1] != width:
        if matrix.shape != (0, 0):
            raise InputError(f"widths differ: X_test has {matrix.shape[1]} columns, X_train has {width}")
        return np.empty((0, width), X_train.dtype)
    return matrix


def result_dtype(*matrices: Array) -> np.dtype[Any]:
    for matrix in matrices:
        if matrix.dtype.char not in "ef":
            return FLOAT64
    return FLOAT32


def as_k(k: Any, n_train: int | None, name: str = "k") -> int:
    if isinstance(k, bool) or not hasattr(k, "__index__"):
        raise InputError(f"{name} must be a whole number, not {k!r}")
    if k < 1:
        raise InputError(f"{name} must be at least 1, not {k}")
    if n_train is not None and k > n_train:
        raise InputError(f"{name} = {k} is more than the {n_train} training rows")
    return operator.index(k)


def as_native(matrix: Array, dtype: np.dtype[Any]) -> Array:
    """The matrix as a kernel reads it: C-contiguous, aligned and of `dtype`. Copied only if need be."""
    flags = matrix.flags
    if matrix.dtype == dtype and flags.c_contiguous and flags.aligned:
        return matrix
    with np.errstate(over="ignore"):
        return np.array(matrix, dtype, order="C")


def row_blocks(n_rows: int, width: int, values: int = _BLOCK_VALUES) -> Iterator[slice]:
    """Slices of about `values` entries each, so that temporaries stay small."""
    step = max(1, values // width)
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def require_finite(matrix: Array, name: str) -> None:
    if matrix.dtype.kind != "f" or not matrix.size:
        return
    for rows in row_blocks(*matrix.shape):
        block = matrix[rows] if matrix.itemsize <= 8 else as_native(matrix[rows], FLOAT64)
        finite = np.isfinite(block)
        if not finite.all():
            row, column = np.unravel_index(finite.argmin(), finite.shape)
            cause = "NaN" if math.isnan(block[row, column]) else "infinity"
            raise InputError(f"{name} has {cause} in row {rows.start + row}, column {column}")


def require_finite_inputs(X_test: Array, X_train: Array) -> None:
    require_finite(X_test, "X_test")
    require_finite(X_train, "X_train")


def check_out(out: Any, X_test: Array, X_train: Array, dtype: np.dtype[Any]) -> None:
    shape = (len(X_test), len(X_train))
    if not isinstance(out, np.ndarray) or out.shape != shape or out.dtype != dtype:
        raise InputError(f"out must be a {dtype} array of shape {shape}")
    if not out.flags.writeable:
        raise InputError("out is read-only")
    if any(np.shares_memory(out, X) for X in (X_test, X_train) if not isinstance(X, Resident)):
        raise InputError("out overlaps an input")
