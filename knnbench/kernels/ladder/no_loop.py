"""One matrix product: ‖a − b‖² = ‖a‖² + ‖b‖² − 2a·b. Fast, but the terms cancel for rows that are close."""

import numpy as np

from knnbench.kernels.contract import Array
from knnbench.kernels.unit import unit_rows


def pairwise(X_test: Array, X_train: Array, metric: str) -> Array:
    if metric == "cosine":
        distances = unit_rows(X_test) @ unit_rows(X_train).T
        np.subtract(1, distances, out=distances)
        return distances.clip(0, 2, out=distances)
    squares = (-2 * X_test) @ X_train.T
    squares += np.einsum("ij,ij->i", X_test, X_test)[:, None]
    squares += np.einsum("ij,ij->i", X_train, X_train)[None, :]
    np.maximum(squares, 0, out=squares)
    return np.sqrt(squares, out=squares)
