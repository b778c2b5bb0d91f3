"""True distances, by direct differences in float64. Slow, plain, and sharing no code with any kernel."""

import numpy as np

from knnbench.kernels.contract import Array

_BLOCK_VALUES = 1 << 16


def distances(X_test: Array, X_train: Array, metric: str) -> Array:
    test = np.asarray(X_test, np.float64)
    result = np.empty((len(test), len(X_train)))
    step = max(1, _BLOCK_VALUES // X_train.shape[1])
    cosine = metric == "cosine"
    if cosine:
        test = _directions(test)
    for start in range(0, len(X_train), step):
        block, columns = np.asarray(X_train[start : start + step], np.float64), slice(start, start + step)
        if cosine:
            result[:, columns] = np.clip(1 - np.einsum("ic,jc->ij", test, _directions(block)), 0, 2)
            continue
        for i, row in enumerate(test):
            with np.errstate(over="ignore"):
                result[i, columns] = lengths(block - row)
    return result


def lengths(rows: Array) -> Array:
    """Each row's length, also where its squares overflow or underflow."""
    with np.errstate(over="ignore", under="ignore"):
        result = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))
        if (extreme := (result < 1e-130) | (result == np.inf)).any():
            scaled, exponents = _near_one(rows[extreme].astype(np.float64))
            result[extreme] = np.ldexp(np.sqrt((scaled**2).sum(axis=1)), exponents)
    return result


def _near_one(rows: Array) -> tuple[Array, Array]:
    exponents = np.frexp(np.abs(rows).max(axis=1))[1]
    return np.ldexp(rows, -exponents[:, None]), exponents


def _directions(rows: Array) -> Array:
    scaled = _near_one(rows)[0]
    length = lengths(scaled)[:, None]
    return np.divide(scaled, length, out=np.zeros_like(scaled), where=length > 0)
