"""No loop at all, at the price of an m×n×d temporary."""

from knnbench.kernels.contract import Array
from knnbench.kernels.memory import require_memory
from knnbench.kernels.metrics import Metric


def pairwise(X_test: Array, X_train: Array, metric: Metric) -> Array:
    require_memory(len(X_test) * X_train.nbytes, "broadcast's m×n×d array", "use another kernel")
    terms = metric.term(metric.rows(X_test)[:, None, :], metric.rows(X_train)[None, :, :])
    return metric.clip(metric.finish(terms.sum(axis=2)))
