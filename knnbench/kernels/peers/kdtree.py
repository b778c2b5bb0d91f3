from collections.abc import Callable

from scipy.spatial import KDTree

from knnbench.kernels.contract import Array, Neighbours
from knnbench.kernels.threads import thread_count


def fit(X_train: Array, metric: str) -> Callable[[Array, int], Neighbours]:
    # Sliding-midpoint splits build faster, and the build is part of the time.
    tree = KDTree(X_train, leafsize=32, balanced_tree=False, compact_nodes=False)

    def search(X_test: Array, k: int) -> Neighbours:
        distances, indices = tree.query(X_test, k, workers=thread_count())
        return distances.reshape(-1, k), indices.reshape(-1, k)

    return search
