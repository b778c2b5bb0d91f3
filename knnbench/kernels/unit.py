"""The step that the textbook cosine kernels share."""

import numpy as np

from knnbench.kernels.contract import Array


def unit_rows(X: Array) -> Array:
    """Each row over its length. A zero row stays zero, which puts it at distance 1 from everything."""
    lengths = np.sqrt(np.einsum("ij,ij->i", X, X))
    lengths[lengths == 0] = 1
    return X / lengths[:, None]
