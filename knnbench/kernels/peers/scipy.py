import math

import numpy as np
from scipy.spatial.distance import cdist

from knnbench.kernels.contract import Array
from knnbench.kernels.metrics import COSINE, EUCLIDEAN, MANHATTAN, SQEUCLIDEAN, Metric

_NAMES = {EUCLIDEAN: "euclidean", COSINE: "cosine", SQEUCLIDEAN: "sqeuclidean", MANHATTAN: "cityblock"}


def pairwise(X_test: Array, X_train: Array, metric: Metric) -> Array:
    distances = cdist(X_test, X_train, _NAMES[metric])
    # cdist's cosine distance to a zero row is NaN.
    if metric is COSINE and math.isnan(distances.item(distances.argmax())):
        distances[np.isnan(distances)] = 1
    return distances
