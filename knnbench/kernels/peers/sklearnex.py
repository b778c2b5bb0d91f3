from collections.abc import Callable

from sklearnex.neighbors import NearestNeighbors

from knnbench.kernels.contract import Array, Neighbours
from knnbench.kernels.peers import sklearn


@sklearn.unchecked
def fit(X_train: Array, metric: str) -> Callable[[Array, int], Neighbours]:
    model = NearestNeighbors(algorithm="brute", metric=metric).fit(X_train)
    cosine = metric == "cosine"
    has_zero_row = cosine and not sklearn.all_nonzero(X_train)

    @sklearn.unchecked
    def search(X_test: Array, k: int) -> Neighbours:
        # It returns uninitialized memory when k is close to n, and when its cosine search meets a zero row.
        if k > 0.9 * len(X_train) or has_zero_row or (cosine and not sklearn.all_nonzero(X_test)):
            return sklearn.fit(X_train, metric)(X_test, k)
        return model.kneighbors(X_test, k)

    return search
