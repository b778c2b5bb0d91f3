import math

import numpy as np
from scipy.spatial.distance import cdist

from knnbench.kernels.contract import Array


def pairwise(X_test: Array, X_train: Array, metric: str) -> Array:
    distances = cdist(X_test, X_train, metric)
    # cdist's cosine distance to a zero row is NaN.
    if metric == "cosine" and math.isnan(distances.item(distances.argmax())):
        distances[np.isnan(distances)] = 1
    return distances
