"""One pair of rows at a time: the interpreter runs m·n times."""

import numpy as np

from knnbench.kernels.contract import Array
from knnbench.kernels.unit import unit_rows


def pairwise(X_test: Array, X_train: Array, metric: str) -> Array:
    cosine = metric == "cosine"
    if cosine:
        X_test, X_train = unit_rows(X_test), unit_rows(X_train)
    distances = np.empty((len(X_test), len(X_train)), X_test.dtype)
    for i, a in enumerate(X_test):
        for j, b in enumerate(X_train):
            distances[i, j] = 1 - (a * b).sum() if cosine else np.sqrt(((a - b) ** 2).sum())
    return distances.clip(0, 2) if cosine else distances
