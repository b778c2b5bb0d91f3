from collections.abc import Callable

from pykdtree.kdtree import KDTree

from knnbench.kernels.contract import Array, Neighbours
from knnbench.kernels.metrics import SQEUCLIDEAN, Metric


def fit(X_train: Array, metric: Metric) -> Callable[[Array, int], Neighbours]:
    tree = KDTree(X_train)

    def search(X_test: Array, k: int) -> Neighbours:
        distances, indices = tree.query(X_test, k, sqr_dists=metric is SQEUCLIDEAN)
        return distances.reshape(-1, k), indices.reshape(-1, k)

    return search
