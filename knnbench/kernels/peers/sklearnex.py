from collections.abc import Callable

from sklearnex.neighbors import NearestNeighbors

from knnbench.kernels.contract import Array, Neighbours


def fit(X_train: Array, metric: str) -> Callable[[Array, int], Neighbours]:
    return NearestNeighbors(algorithm="brute", metric=metric).fit(X_train).kneighbors
