"""True distances, straight from each metric's definition in float64. Slow, plain, and sharing no code with any kernel.

Each metric also says here what its errors are measured against.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from knnbench.kernels.contract import Array
from knnbench.kernels.metrics import COSINE, DOT, EUCLIDEAN, MANHATTAN, SQEUCLIDEAN, Metric, find_metric

_BLOCK_VALUES = 1 << 16


class Reference(NamedTuple):
    """The arguments a and b are the lengths of the two rows of each entry."""

    between: Callable[[Array, Array], Array]  # row i of the first to row i of the second; one row stands for all
    # What an error is a share of, from (true, a, b).
    error_unit: Callable[[Array, Array, Array], Array]
    # The error in the terms in which a textbook formula loses up to about d roundoffs, from (got, true, a, b).
    rounding: Callable[[Array, Array, Array, Array], Array]
    prepare: Callable[[Array], Array] = lambda rows: rows
    tolerances: float = 1  # how many times the dtype's tolerance the exact contract allows


def reference(metric: str) -> Reference:
    return _REFERENCES[find_metric(metric)]


@np.errstate(over="ignore", under="ignore")
def distances(X_test: Array, X_train: Array, metric: str) -> Array:
    true = reference(metric)
    test = true.prepare(np.asarray(X_test, np.float64))
    result = np.empty((len(test), len(X_train)))
    step = max(1, _BLOCK_VALUES // X_train.shape[1])
    for start in range(0, len(X_train), step):
        block = true.prepare(np.asarray(X_train[start : start + step], np.float64))
        for i in range(len(test)):
            result[i, start : start + step] = true.between(test[i : i + 1], block)
    return result


@np.errstate(over="ignore", under="ignore")
def paired_distances(A: Array, B: Array, metric: str) -> Array:
    """From each row of A to the same row of B."""
    true = reference(metric)
    return true.between(*(true.prepare(np.asarray(rows, np.float64)) for rows in (A, B)))


def lengths(rows: Array) -> Array:
    """Each row's length, also where its squares overflow or underflow."""
    with np.errstate(over="ignore", under="ignore"):
        result = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))
        if (extreme := (result < 1e-130) | (result == np.inf)).any():
            scaled, exponents = _near_one(rows[extreme].astype(np.float64))
            result[extreme] = np.ldexp(np.sqrt((scaled**2).sum(axis=1)), exponents)
    return result


def _near_one(rows: Array) -> tuple[Array, Array]:
    exponents = np.frexp(np.abs(rows).max(axis=1))[1]
    return np.ldexp(rows, -exponents[:, None]), exponents


def _directions(rows: Array) -> Array:
    scaled = _near_one(rows)[0]
    length = lengths(scaled)[:, None]
    return np.divide(scaled, length, out=np.zeros_like(scaled), where=length > 0)


def _products(A: Array, B: Array) -> Array:
    return np.einsum("ij,ij->i", A, B)


def _squared_lengths(rows: Array) -> Array:
    result = _products(rows, rows)
    if (tiny := result < 1e-260).any():  # each square may have underflowed where their sum does not
        result[tiny] = lengths(rows[tiny]) ** 2
    return result


@np.errstate(invalid="ignore")
def _negated_products(A: Array, B: Array) -> Array:
    result = _products(A, B)
    if (extreme := ~np.isfinite(result) | (np.abs(result) < 1e-260)).any():
        (a, a_exponents), (b, b_exponents) = (_near_one(rows[extreme]) for rows in np.broadcast_arrays(A, B))
        result[extreme] = np.ldexp(_products(a, b), a_exponents + b_exponents)
    return 0 - result


def sum_of_lengths(a: Array, b: Array) -> Array:
    return np.minimum(a + b, np.finfo(np.float64).max)


def _error_of_the_square(got: Array, true: Array, a: Array, b: Array) -> Array:
    scale = sum_of_lengths(a, b)
    return np.where(got < 0, np.inf, (got / scale) ** 2 - (true / scale) ** 2)


_REFERENCES: dict[Metric, Reference] = {
    EUCLIDEAN: Reference(
        between=lambda A, B: lengths(A - B),
        error_unit=lambda true, a, b: true,
        rounding=_error_of_the_square,
    ),
    COSINE: Reference(
        prepare=_directions,
        between=lambda A, B: np.clip(1 - _products(A, B), 0, 2),
        error_unit=lambda true, a, b: np.ones_like(true),
        rounding=lambda got, true, a, b: got - true,
    ),
    SQEUCLIDEAN: Reference(
        between=lambda A, B: _squared_lengths(A - B),
        error_unit=lambda true, a, b: true,
        tolerances=2,
        rounding=lambda got, true, a, b: (got - true) / sum_of_lengths(a, b) / sum_of_lengths(a, b),
    ),
    MANHATTAN: Reference(
        between=lambda A, B: np.abs(A - B).sum(axis=1),
        error_unit=lambda true, a, b: true,
        rounding=lambda got, true, a, b: (got - true) / true,
    ),
    DOT: Reference(
        between=_negated_products,
        error_unit=lambda true, a, b: np.nan_to_num(a * b, posinf=np.inf) + np.finfo(np.float64).smallest_subnormal,
        rounding=lambda got, true, a, b: (got - true) / a / b,
    ),
}
