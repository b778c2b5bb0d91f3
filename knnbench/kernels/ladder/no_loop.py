"""One matrix product: ‖a − b‖² = ‖a‖² + ‖b‖² − 2a·b. Fast, but the terms cancel for rows that are close.

Manhattan distance has no such expansion.
"""

from collections.abc import Callable

import numpy as np

from knnbench.kernels import top_k
from knnbench.kernels.contract import Array, Neighbours
from knnbench.kernels.metrics import COSINE, DOT, EUCLIDEAN, SQEUCLIDEAN, Metric, unit_rows


def pairwise(X_test: Array, X_train: Array, metric: Metric) -> Array:
    return _FORMULAS[metric](X_test, X_train)


def index(X_train: Array, metric: Metric) -> Callable[[Array, int], Neighbours]:
    """Keeps the training rows' lengths. What cannot change the order is left until after the top-k."""
    train, chunk = metric.rows(X_train), top_k.chunk_values(*X_train.shape)
    lengths = np.einsum("ij,ij->i", train, train) if metric in (EUCLIDEAN, SQEUCLIDEAN) else None

    def scores(test: Array, train: Array, metric: Metric) -> Array:
        if lengths is None:
            return -test @ train.T
        products = (-2 * test) @ train.T
        return np.add(products, lengths, out=products)

    def search(X_test: Array, k: int) -> Neighbours:
        found, indices = top_k.search(scores, chunk, train, metric, metric.rows(X_test), k)
        sums = -found if lengths is None else np.maximum(found + np.einsum("ij,ij->i", X_test, X_test)[:, None], 0)
        return metric.clip(metric.finish(sums)), indices

    return search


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
