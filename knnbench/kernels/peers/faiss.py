from collections.abc import Callable
from functools import partial

import faiss
import numpy as np

from knnbench.kernels.contract import Array, Neighbours
from knnbench.kernels.metrics import COSINE, DOT, EUCLIDEAN, MANHATTAN, SQEUCLIDEAN, Metric

# What faiss is asked for, and what makes distances of its answer, in place.
_FORMS: dict[Metric, tuple[int, Callable[[Array], Array]]] = {
    EUCLIDEAN: (faiss.METRIC_L2, lambda squares: np.sqrt(np.maximum(squares, 0, out=squares), out=squares)),
    SQEUCLIDEAN: (faiss.METRIC_L2, lambda squares: np.maximum(squares, 0, out=squares)),
    COSINE: (faiss.METRIC_INNER_PRODUCT, lambda products: np.subtract(1, products, out=products)),
    DOT: (faiss.METRIC_INNER_PRODUCT, lambda products: np.negative(products, out=products)),
    MANHATTAN: (faiss.METRIC_L1, lambda sums: sums),
}


def pairwise(X_test: Array, X_train: Array, metric: Metric) -> Array:
    kind, finish = _FORMS[metric]
    if kind == faiss.METRIC_INNER_PRODUCT:  # faiss does just this, and then copies it
        return finish(_rows(X_test, metric) @ _rows(X_train, metric).T)
    return finish(faiss.pairwise_distances(X_test, X_train, kind))


def fit(X_train: Array, metric: Metric) -> Callable[[Array, int], Neighbours]:
    # faiss.knn reads the rows in place, where a flat index would copy them.
    train, kind = _rows(X_train, metric), _FORMS[metric][0]
    return partial(_search, lambda test, k: faiss.knn(test, train, k, kind), metric)


def index(X_train: Array, metric: Metric) -> Callable[[Array, int], Neighbours]:
    flat = faiss.IndexFlat(X_train.shape[1], _FORMS[metric][0])
    flat.add(_rows(X_train, metric))
    return partial(_search, flat.search, metric)


def _search(nearest: Callable[[Array, int], Neighbours], metric: Metric, X_test: Array, k: int) -> Neighbours:
    # Its default, m·d ≥ 128,000, suits dozens of threads. BLAS pays from about 8 queries for each.
    default = faiss.cvar.distance_compute_blas_threshold
    faiss.cvar.distance_compute_blas_threshold = min(default, 8 * X_test.shape[1] * faiss.omp_get_max_threads())
    try:
        found, indices = nearest(_rows(X_test, metric), k)
    finally:
        faiss.cvar.distance_compute_blas_threshold = default
    return _FORMS[metric][1](found), indices


def _rows(X: Array, metric: Metric) -> Array:
    if not metric.unit_rows:
        return X
    copy = X.copy()
    faiss.normalize_L2(copy)
    return copy
