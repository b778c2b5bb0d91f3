from collections.abc import Callable

from sklearnex.neighbors import NearestNeighbors

from knnbench.kernels.contract import Array, Neighbours
from knnbench.kernels.metrics import COSINE, EUCLIDEAN, MANHATTAN, SQEUCLIDEAN, Metric
from knnbench.kernels.peers import sklearn

# Asked for sqeuclidean, it would fall back on plain scikit-learn.
_NAMES = {EUCLIDEAN: "euclidean", COSINE: "cosine", SQEUCLIDEAN: "euclidean", MANHATTAN: "manhattan"}


@sklearn.unchecked
def fit(X_train: Array, metric: Metric) -> Callable[[Array, int], Neighbours]:
    model = NearestNeighbors(algorithm="brute", metric=_NAMES[metric]).fit(X_train)
    cosine = metric is COSINE
    has_zero_row = cosine and not sklearn.all_nonzero(X_train)

    @sklearn.unchecked
    def search(X_test: Array, k: int) -> Neighbours:
        # It returns uninitialized memory when k is close to n, and when its cosine search meets a zero row.
        if k > 0.9 * len(X_train) or has_zero_row or (cosine and not sklearn.all_nonzero(X_test)):
            return sklearn.fit(X_train, metric)(X_test, k)
        distances, indices = model.kneighbors(X_test, k)
        return distances**2 if metric is SQEUCLIDEAN else distances, indices

    return search
