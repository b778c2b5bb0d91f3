from collections.abc import Callable

from scipy.spatial import KDTree

from knnbench.kernels.contract import Array, Neighbours
from knnbench.kernels.metrics import EUCLIDEAN, MANHATTAN, SQEUCLIDEAN, Metric
from knnbench.kernels.threads import thread_count

_POWERS = {EUCLIDEAN: 2, SQEUCLIDEAN: 2, MANHATTAN: 1}
_WORTH_THREADS = 256  # values in the queries; it starts new threads for every call


def fit(X_train: Array, metric: Metric) -> Callable[[Array, int], Neighbours]:
    # Sliding-midpoint splits build faster, and the build is part of the time.
    tree = KDTree(X_train, leafsize=32, balanced_tree=False, compact_nodes=False)

    def search(X_test: Array, k: int) -> Neighbours:
        workers = thread_count() if X_test.size >= _WORTH_THREADS else 1
        distances, indices = tree.query(X_test, k, p=_POWERS[metric], workers=workers)
        if metric is SQEUCLIDEAN:
            distances **= 2
        return distances.reshape(-1, k), indices.reshape(-1, k)

    return search
