"""One test row against all training rows: the interpreter runs m times."""

import numpy as np

from knnbench.kernels.contract import Array
from knnbench.kernels.unit import unit_rows


def pairwise(X_test: Array, X_train: Array, metric: str) -> Array:
    cosine = metric == "cosine"
    if cosine:
        X_test, X_train = unit_rows(X_test), unit_rows(X_train)
    distances = np.empty((len(X_test), len(X_train)), X_test.dtype)
    for i, a in enumerate(X_test):
        distances[i] = 1 - X_train @ a if cosine else np.sqrt(((X_train - a) ** 2).sum(axis=1))
    return distances.clip(0, 2) if cosine else distances
