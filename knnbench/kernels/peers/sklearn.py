from collections.abc import Callable
from functools import partial
from typing import Any

from sklearn import config_context
from sklearn.metrics.pairwise import cosine_distances, euclidean_distances, manhattan_distances
from sklearn.neighbors import NearestNeighbors

from knnbench.kernels.contract import Array, Neighbours
from knnbench.kernels.metrics import COSINE, EUCLIDEAN, MANHATTAN, SQEUCLIDEAN, Metric, unit_rows

# Its manual's way to drop the validation overhead.
unchecked = config_context(assume_finite=True, skip_parameter_validation=True)

_FUNCTIONS: dict[Metric, Callable[[Array, Array], Array]] = {
    EUCLIDEAN: euclidean_distances,
    COSINE: cosine_distances,
    SQEUCLIDEAN: partial(euclidean_distances, squared=True),
    MANHATTAN: manhattan_distances,
}


@unchecked
def pairwise(X_test: Array, X_train: Array, metric: Metric) -> Array:
    return _FUNCTIONS[metric](X_test, X_train)


@unchecked
def fit(X_train: Array, metric: Metric) -> Callable[[Array, int], Neighbours]:
    def brute_force(rows: Array, metric: Metric) -> Any:
        return unchecked(NearestNeighbors(algorithm="brute", metric=metric.name).fit(rows).kneighbors)

    if metric is not COSINE:
        return brute_force(X_train, metric)

    # Cosine has no fused reduction. On unit rows, Euclidean distance ranks as it does, zero rows aside.
    units = unit_rows(X_train)
    nearest_units = brute_force(units, SQEUCLIDEAN)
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
