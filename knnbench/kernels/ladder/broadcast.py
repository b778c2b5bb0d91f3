"""No loop at all, at the price of an m×n×d temporary."""

import numpy as np

from knnbench.kernels.contract import Array
from knnbench.kernels.memory import require_memory
from knnbench.kernels.unit import unit_rows


def pairwise(X_test: Array, X_train: Array, metric: str) -> Array:
    require_memory(len(X_test) * X_train.nbytes, "broadcast's m×n×d array", "use another kernel")
    if metric == "cosine":
        products = unit_rows(X_test)[:, None, :] * unit_rows(X_train)[None, :, :]
        return (1 - products.sum(axis=2)).clip(0, 2)
    differences = X_test[:, None, :] - X_train[None, :, :]
    differences **= 2
    return np.sqrt(differences.sum(axis=2))
