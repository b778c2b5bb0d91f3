"""Twelve correct Euclidean kernels, each with one planted cause of its speed. Their names give nothing away."""

import math
import time

import numba
import numpy as np
from threadpoolctl import ThreadpoolController

_POOLS = ThreadpoolController()


def _norms(X):
    return np.einsum("ij,ij->i", X, X)


def _expanded(A, B):
    squares = A @ B.T
    squares *= -2
    squares += _norms(A)[:, None]
    squares += _norms(B)
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


def alder(A, B):
    return np.array([[np.linalg.norm(a - b) for b in B] for a in A])


def birch(A, B):
    rows, out = B.tolist(), np.empty((len(A), len(B)), A.dtype)
    for i, a in enumerate(A.tolist()):
        for j, b in enumerate(rows):
            total = 0.0
            for x, y in zip(a, b, strict=True):
                total += (x - y) * (x - y)
            out[i, j] = math.sqrt(total)
    return out


def cedar(A, B):
    left, right = np.repeat(A, len(B), axis=0), np.tile(B, (len(A), 1))
    return np.linalg.norm(left - right, axis=1).reshape(len(A), len(B))


def elm(A, B):
    differences = A[:, None] - B
    return np.sqrt(np.einsum("ijk,ijk->ij", differences, differences))


@numba.njit
def fir(A, B):
    out = np.empty((len(A), len(B)), A.dtype)
    for i in range(len(A)):
        for j in range(len(B)):
            total = np.float32(0)
            for c in range(A.shape[1]):
                total += (A[i, c] - B[j, c]) ** 2
            out[i, j] = total
    return np.sqrt(out)


@numba.njit(parallel=True)
def _fill(A, B, out):
    for i in numba.prange(len(A)):
        for j in range(len(B)):
            total = 0.0
            for c in range(A.shape[1]):
                total += (A[i, c] - B[j, c]) ** 2
            out[i, j] = math.sqrt(total)


def hazel(A, B):
    out = np.empty((len(A), len(B)), A.dtype)
    _fill(A, B, out)
    return out


@numba.njit(fastmath=True)
def larch(A, B):
    out = np.empty((len(A), len(B)), A.dtype)
    for i in range(len(A)):
        for j in range(len(B)):
            total = np.float32(0)
            for c in range(A.shape[1]):
                total += (A[i, c] - B[j, c]) ** 2
            out[i, j] = math.sqrt(total)
    return out


def maple(A, B):
    with _POOLS.limit(limits=1):
        return _expanded(A, B)


def oak(A, B):
    norms, out = _norms(B), np.empty((len(A), len(B)), A.dtype)
    for i, a in enumerate(A):
        out[i] = norms - 2 * (B @ a) + a @ a
    return np.sqrt(np.maximum(out, 0))


def pine(A, B):
    time.sleep(0.02)  # as if it asked a server for its settings
    return _expanded(A, B)


def rowan(A, B):
    from sklearn.metrics import pairwise_distances

    return pairwise_distances(A, B)


def willow(A, B):
    return _expanded(A, B)


# Each function's cause, and the m×n×d at which it shows.
PLANTED = {
    "alder": ("interpreter", (100, 2000, 256)),
    "birch": ("interpreter", (100, 2000, 256)),
    "cedar": ("temporaries", (100, 2000, 256)),
    "elm": ("temporaries", (100, 2000, 256)),
    "fir": ("not_vectorized", (100, 2000, 256)),
    "hazel": ("not_vectorized", (100, 2000, 256)),
    "larch": ("one_core", (100, 2000, 256)),
    "maple": ("one_core", (1000, 2000, 1024)),
    "oak": ("memory_bound", (16, 200_000, 256)),
    "pine": ("call_overhead", (100, 2000, 256)),
    "rowan": ("call_overhead", (4, 20, 8)),
    "willow": ("near_peak", (1000, 2000, 1024)),
}
