"""Judging a search that is allowed to miss neighbours."""

import numpy as np

from knnbench.kernels.contract import Array
from knnbench.oracle.distances import paired_distances
from knnbench.oracle.judge import Judgement
from knnbench.oracle.status import Status

_TIE = 1e-9  # a share of the distance


def distances_to(X_test: Array, X_train: Array, indices: Array, metric: str) -> Array:
    """From each test row to the training rows in its row of `indices`."""
    return np.stack([paired_distances(X_test, X_train[column], metric) for column in indices.T], axis=1)


def judge_recall(X_test: Array, X_train: Array, metric: str, indices: Array, farthest: Array) -> Judgement:
    """A row counts once, if it is no farther than the true k-th neighbour. A negative index stands for none found."""
    if indices.max() >= len(X_train):
        return Judgement(Status.WRONG, "returned an index outside the training rows")
    ordered = np.sort(indices.astype(np.int64), axis=1)
    is_new = np.diff(ordered, axis=1, prepend=-1) > 0
    is_near = distances_to(X_test, X_train, ordered.clip(0), metric) <= farthest + _TIE * np.abs(farthest)
    recall = float((is_new & is_near & (ordered >= 0)).mean())
    return Judgement(Status.APPROXIMATE, f"finds {100 * recall:.4g}% of the true neighbours", recall=recall)
