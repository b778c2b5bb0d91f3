import math
from typing import Any

import numkong
import numpy as np

from knnbench.kernels.contract import Array
from knnbench.kernels.metrics import COSINE, DOT, EUCLIDEAN, SQEUCLIDEAN, Metric
from knnbench.kernels.threads import thread_count

_NAMES: dict[Metric, Any] = {EUCLIDEAN: "euclidean", SQEUCLIDEAN: "sqeuclidean", COSINE: "angular", DOT: "dot"}
_WORTH_THREADS = 100_000  # multiply-adds


def pairwise(X_test: Array, X_train: Array, metric: Metric) -> Array:
    # The result is left in float64: asking for another type takes it off its fast path.
    if len(X_test) * X_train.size < _WORTH_THREADS:
        distances = np.asarray(numkong.cdist(X_test, X_train, _NAMES[metric]))
    else:
        distances = np.asarray(numkong.cdist(X_test, X_train, _NAMES[metric], threads=thread_count()))
    if metric is DOT:
        return np.negative(distances, out=distances)
    # It gives NaN between a zero row and another, and 0 between two zero rows.
    if metric is COSINE and math.isnan(distances.item(distances.argmax())):
        distances[~X_test.any(axis=1)] = distances[:, ~X_train.any(axis=1)] = 1
    return distances
