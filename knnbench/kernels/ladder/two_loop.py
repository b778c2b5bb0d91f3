"""One pair of rows at a time: the interpreter runs m·n times."""

import numpy as np

from knnbench.kernels.contract import Array
from knnbench.kernels.metrics import Metric


def pairwise(X_test: Array, X_train: Array, metric: Metric) -> Array:
    X_test, X_train = metric.rows(X_test), metric.rows(X_train)
    term, finish = metric.term, metric.finish  # for Euclidean distance, (a − b)² and the root
    distances = np.empty((len(X_test), len(X_train)), X_test.dtype)
    for a, row in zip(X_test, distances, strict=True):
        for j, b in enumerate(X_train):
            row[j] = finish(term(a, b).sum())
    return metric.clip(distances)
