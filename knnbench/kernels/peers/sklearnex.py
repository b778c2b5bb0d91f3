from collections.abc import Callable

from sklearnex.neighbors import NearestNeighbors

from knnbench.kernels.contract import Array, Neighbours
from knnbench.kernels.peers import sklearn


def fit(X_train: Array, metric: str) -> Callable[[Array, int], Neighbours]:
    model = NearestNeighbors(algorithm="brute", metric=metric).fit(X_train)
    if metric == "euclidean":
        return model.kneighbors
    has_zero_row = not sklearn.all_nonzero(X_train)

    def search(X_test: Array, k: int) -> Neighbours:
        # Its cosine search returns uninitialized memory when it meets a zero row.
        if has_zero_row or not sklearn.all_nonzero(X_test):
            return sklearn.fit(X_train, metric)(X_test, k)
        return model.kneighbors(X_test, k)

    return search
