"""Search for every kernel that has none of its own: its distances in chunks, and a top-k of each."""

from collections.abc import Callable

import numpy as np

from knnbench.kernels.contract import Array, Neighbours, row_blocks
from knnbench.kernels.metrics import Metric
from knnbench.kernels.user import BadResultError

# Below 32 MB, glibc reuses a chunk's memory. A larger one is mapped afresh, which can take longer than filling it.
_REUSED_VALUES = 1 << 21
# The most in a chunk: for most kernels, and for one that may make d temporaries for each distance.
LARGE_CHUNK, SMALL_CHUNK = 1 << 26, 1 << 23


def chunk_values(n: int, d: int, most: int = LARGE_CHUNK) -> int:
    """Each chunk reads all the training rows, so wide or many rows need more test rows to repay that."""
    return max(_REUSED_VALUES, min(n * max(d, 32), most))


def search(
    pairwise: Callable[[Array, Array, Metric], Array], chunk: int, X_train: Array, metric: Metric, X_test: Array, k: int
) -> Neighbours:
    chunks = row_blocks(len(X_test), len(X_train), chunk)
    found = [smallest(pairwise(X_test[rows], X_train, metric), k) for rows in chunks]
    distances, indices = zip(*found, strict=True)
    return np.concatenate(distances), np.concatenate(indices)


def smallest(distances: Array, k: int) -> Neighbours:
    """Each row's k smallest entries in order. Ties go to the lower index, which argpartition does not promise."""
    m, n = distances.shape
    kth = np.partition(distances, k - 1, axis=1)[:, k - 1, None]
    rows, columns = np.divmod(np.flatnonzero(~(distances > kth)), n)
    values = distances[rows, columns]
    if np.isnan(values).any():
        raise BadResultError("returned NaN")
    first_k = np.lexsort((values, rows))[np.searchsorted(rows, np.arange(m))[:, None] + np.arange(k)]
    return values[first_k], columns[first_k]
