from collections.abc import Callable

import faiss
import numpy as np

from knnbench.kernels.contract import Array, Neighbours


def pairwise(X_test: Array, X_train: Array, metric: str) -> Array:
    if metric == "cosine":
        products = faiss.pairwise_distances(_unit(X_test), _unit(X_train), faiss.METRIC_INNER_PRODUCT)
        return np.subtract(1, products, out=products)
    return _root(faiss.pairwise_distances(X_test, X_train))


def fit(X_train: Array, metric: str) -> Callable[[Array, int], Neighbours]:
    # faiss.knn reads the rows in place, where a flat index would copy them.
    train = _unit(X_train) if metric == "cosine" else X_train

    def search(X_test: Array, k: int) -> Neighbours:
        if metric == "cosine":
            products, indices = faiss.knn(_unit(X_test), train, k, faiss.METRIC_INNER_PRODUCT)
            return 1 - products, indices
        squares, indices = faiss.knn(X_test, train, k)
        return _root(squares), indices

    return search


def _unit(X: Array) -> Array:
    copy = X.copy()
    faiss.normalize_L2(copy)
    return copy


def _root(squares: Array) -> Array:
    np.maximum(squares, 0, out=squares)
    return np.sqrt(squares, out=squares)
