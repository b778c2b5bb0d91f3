"""Votes among neighbours. Classes are numbered from 0, and a tie goes to the smallest."""

import numpy as np
from numpy.typing import ArrayLike

from knnbench.errors import InputError
from knnbench.kernels.contract import Array, as_matrix

EPSILON = 1e-6


def distance_weights(distances: Array) -> Array:
    # Even at an infinite distance, a neighbour outweighs a class that has none.
    return np.maximum(1 / (distances.astype(np.float64) + EPSILON), np.finfo(np.float64).tiny)


def totals(classes: Array, weights: Array | None, n_classes: int) -> Array:
    """Each row's votes for each class. Without weights, every neighbour has one."""
    cells = classes + n_classes * np.arange(len(classes))[:, None]
    flat_weights = None if weights is None else weights.ravel()
    return np.bincount(cells.ravel(), flat_weights, len(classes) * n_classes).reshape(-1, n_classes)


def winners(classes: Array, weights: Array | None, n_classes: int) -> Array:
    k = classes.shape[1]
    if n_classes <= 8 * k:
        return totals(classes, weights, n_classes).argmax(axis=1)
    # With many classes, count only the at most k that each row has.
    order = classes.argsort(axis=1, kind="stable")
    ordered = np.take_along_axis(classes, order, axis=1)
    ranks = (np.diff(ordered, axis=1, prepend=ordered[:, :1]) > 0).cumsum(axis=1)
    best = winners(ranks, None if weights is None else np.take_along_axis(weights, order, axis=1), k)
    return ordered[np.arange(len(ordered)), (ranks == best[:, None]).argmax(axis=1)]


def accuracy(neighbours: Array, test_labels: Array, train_labels: Array) -> float:
    """Of a majority vote among the training rows at `neighbours`."""
    names, classes = np.unique(train_labels, return_inverse=True)
    return float((names[winners(classes[neighbours], None, len(names))] == test_labels).mean())


def predict_weighted(top_k_labels: ArrayLike, top_k_distances: ArrayLike, n_classes: int) -> Array:
    """Each row's heaviest class, where a neighbour votes with weight 1/(distance + 1e-6)."""
    labels, distances = as_matrix(top_k_labels, "top_k_labels"), as_matrix(top_k_distances, "top_k_distances")
    if isinstance(n_classes, bool) or not isinstance(n_classes, int | np.integer) or n_classes < 1:
        raise InputError(f"n_classes must be a whole number from 1 up, not {n_classes!r}")
    if labels.shape != distances.shape:
        raise InputError(f"top_k_labels has shape {labels.shape}, but top_k_distances has {distances.shape}")
    if not len(labels):
        return np.empty(0, np.int64)
    if not labels.size:
        raise InputError("top_k_labels has no neighbours to vote")
    valid = (labels >= 0) & (labels < n_classes)
    if labels.dtype.kind == "f":
        valid &= labels == np.floor(labels)
    _require(valid, labels, "top_k_labels", f"a label in 0..{n_classes - 1}")
    _require(distances >= 0, distances, "top_k_distances", "a distance")
    return winners(labels.astype(np.int64, copy=False), distance_weights(distances), int(n_classes))


def _require(valid: Array, values: Array, name: str, what: str) -> None:
    if not valid.all():
        row, column = np.argwhere(~valid)[0]
        shown = "NaN" if np.isnan(values[row, column]) else values[row, column]
        raise InputError(f"{name} has {shown} in row {row}, which is not {what}")
