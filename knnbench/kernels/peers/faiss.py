from collections.abc import Callable

import faiss
import numpy as np

from knnbench.kernels.contract import Array, Neighbours


def pairwise(X_test: Array, X_train: Array, metric: str) -> Array:
    if metric == "cosine":
        products = _unit(X_test) @ _unit(X_train).T  # faiss does just this, and then copies it
        return np.subtract(1, products, out=products)
    return _root(faiss.pairwise_distances(X_test, X_train))


def fit(X_train: Array, metric: str) -> Callable[[Array, int], Neighbours]:
    # faiss.knn reads the rows in place, where a flat index would copy them.
    train = _unit(X_train) if metric == "cosine" else X_train

    def search(X_test: Array, k: int) -> Neighbours:
        if metric == "cosine":
            products, indices = _knn(_unit(X_test), train, k, faiss.METRIC_INNER_PRODUCT)
            return 1 - products, indices
        squares, indices = _knn(X_test, train, k, faiss.METRIC_L2)
        return _root(squares), indices

    return search


def _knn(test: Array, train: Array, k: int, metric: int) -> Neighbours:
    # Its default, m·d ≥ 128,000, suits dozens of threads. BLAS pays from about 8 queries for each.
    default = faiss.cvar.distance_compute_blas_threshold
    faiss.cvar.distance_compute_blas_threshold = min(default, 8 * test.shape[1] * faiss.omp_get_max_threads())
    try:
        return faiss.knn(test, train, k, metric)
    finally:
        faiss.cvar.distance_compute_blas_threshold = default


def _unit(X: Array) -> Array:
    copy = X.copy()
    faiss.normalize_L2(copy)
    return copy


def _root(squares: Array) -> Array:
    np.maximum(squares, 0, out=squares)
    return np.sqrt(squares, out=squares)
