"""One matrix product: ‖a − b‖² = ‖a‖² + ‖b‖² − 2a·b. Fast, but the terms cancel for rows that are close.

Manhattan distance has no such expansion.
"""

import numpy as np

from knnbench.kernels.contract import Array
from knnbench.kernels.metrics import COSINE, DOT, EUCLIDEAN, SQEUCLIDEAN, Metric, unit_rows


def pairwise(X_test: Array, X_train: Array, metric: Metric) -> Array:
    return _FORMULAS[metric](X_test, X_train)


def _sqeuclidean(X_test: Array, X_train: Array) -> Array:
    squares = (-2 * X_test) @ X_train.T
    squares += np.einsum("ij,ij->i", X_test, X_test)[:, None]
    squares += np.einsum("ij,ij->i", X_train, X_train)[None, :]
    return np.maximum(squares, 0, out=squares)


def _euclidean(X_test: Array, X_train: Array) -> Array:
    squares = _sqeuclidean(X_test, X_train)
    return np.sqrt(squares, out=squares)


def _cosine(X_test: Array, X_train: Array) -> Array:
    products = unit_rows(X_test) @ unit_rows(X_train).T
    return COSINE.clip(np.subtract(1, products, out=products))


def _dot(X_test: Array, X_train: Array) -> Array:
    return -X_test @ X_train.T


_FORMULAS = {EUCLIDEAN: _euclidean, COSINE: _cosine, SQEUCLIDEAN: _sqeuclidean, DOT: _dot}
