"""One test row against all training rows: the interpreter runs m times."""

import numpy as np

from knnbench.kernels.contract import Array
from knnbench.kernels.metrics import Metric, product


def pairwise(X_test: Array, X_train: Array, metric: Metric) -> Array:
    X_test, X_train = metric.rows(X_test), metric.rows(X_train)
    distances = np.empty((len(X_test), len(X_train)), X_test.dtype)
    for i, a in enumerate(X_test):
        sums = X_train @ a if metric.term is product else metric.term(X_train, a).sum(axis=1)
        distances[i] = metric.finish(sums)
    return metric.clip(distances)
