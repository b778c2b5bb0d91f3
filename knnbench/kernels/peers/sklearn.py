from collections.abc import Callable
from typing import Any

from sklearn import config_context
from sklearn.metrics.pairwise import cosine_distances, euclidean_distances
from sklearn.neighbors import NearestNeighbors

from knnbench.kernels.contract import Array, Neighbours
from knnbench.kernels.unit import unit_rows

# Its manual's way to drop the validation overhead.
unchecked = config_context(assume_finite=True, skip_parameter_validation=True)


@unchecked
def pairwise(X_test: Array, X_train: Array, metric: str) -> Array:
    return (cosine_distances if metric == "cosine" else euclidean_distances)(X_test, X_train)


@unchecked
def fit(X_train: Array, metric: str) -> Callable[[Array, int], Neighbours]:
    def brute_force(rows: Array, metric: str) -> Any:
        return unchecked(NearestNeighbors(algorithm="brute", metric=metric).fit(rows).kneighbors)

    if metric == "euclidean":
        return brute_force(X_train, metric)

    # Only the Euclidean metric has a fused reduction. On unit rows it ranks as cosine does, zero rows aside.
    units = unit_rows(X_train)
    nearest_units = brute_force(units, "sqeuclidean")
    has_zero_row = not all_nonzero(X_train)

    @unchecked
    def search(X_test: Array, k: int) -> Neighbours:
        if has_zero_row or not all_nonzero(X_test):
            return brute_force(X_train, metric)(X_test, k)
        squares, indices = nearest_units(unit_rows(X_test), k)
        return squares / 2, indices

    return search


def all_nonzero(X: Array) -> bool:
    return bool(X[X[:, 0] == 0].any(axis=1).all())
