"""Reading what the user's code returned. The `as_` functions run inside the timed call, so they do little."""

from collections.abc import Callable
from typing import Any

import numpy as np

from knnbench.kernels.contract import Array, Neighbours
from knnbench.kernels.metrics import Metric
from knnbench.kernels.user.errors import BadResultError


def as_distances(returned: Any, m: int, n: int) -> Array:
    distances = _as_array(returned)
    if distances.shape != (m, n):
        raise BadResultError(f"returned shape {distances.shape}, not {(m, n)}", distances)
    return distances


def as_neighbours(returned: Any, m: int, k: int) -> tuple[Array | None, Array]:
    """From indices alone, or from distances and indices in either order."""
    # A list of two may also be the indices for two test rows.
    is_pair = isinstance(returned, tuple | list) and len(returned) == 2
    is_pair = is_pair and (isinstance(returned, tuple) or np.ndim(returned[0]) == 2)
    parts = [_as_array(_padded(part, k)) for part in (returned if is_pair else [returned])]
    # For one neighbour or one query, libraries such as scipy drop an axis.
    parts = [part.reshape(m, k) if part.ndim < 2 and part.size == m * k and 1 in (m, k) else part for part in parts]
    *others, indices = sorted(parts, key=lambda part: part.dtype.kind != "f")
    distances = others[0] if others else None
    if wrong := [part.shape for part in parts if part.shape != (m, k)]:
        raise BadResultError(f"returned shape {wrong[0]}, not {(m, k)}", (distances, indices))
    if indices.dtype.kind == "f":
        # Indices are often gathered in an array from np.zeros.
        if not (indices == np.round(indices)).all():
            raise BadResultError("returned no indices: give m×k indices, or (distances, indices)")
        indices = indices.astype(np.int64)
    return distances, indices


def _padded(rows: Any, k: int) -> Any:
    """A search by buckets may find fewer than k for some rows. Each gap becomes -1, as in faiss."""
    if not isinstance(rows, list) or not all(isinstance(row, list) or np.ndim(row) == 1 for row in rows):
        return rows
    return [row if len(row) >= k else [*row, *[-1] * (k - len(row))] for row in rows]


def _as_array(returned: Any) -> Array:
    if returned is None:
        raise BadResultError("returned None, so it is unfinished or lacks its `return`")
    if type(returned) is not np.ndarray and hasattr(returned, "detach"):  # a tensor
        returned = returned.detach().cpu()
    try:
        array = np.asarray(returned)
    except ValueError:
        raise BadResultError("returned rows that differ in length") from None
    if array.dtype.kind not in "fiu":
        found = f"an array of {array.dtype}" if array.ndim else type(returned).__name__
        raise BadResultError(f"returned {found}, not an array of real numbers")
    return array


def in_order(found: tuple[Array | None, Array], n: int, measure: Callable[[Array], Array]) -> Neighbours:
    """Nearest first, as ours are. `measure` gives the distances at some indices, for a search that returned none."""
    distances, indices = found
    if indices.min() == -1:
        raise BadResultError("returned fewer than k neighbours, or the index -1; only --approximate allows that")
    if indices.min() < 0 or indices.max() >= n:
        raise BadResultError("returned an index outside the training rows")
    if distances is None:
        distances = measure(indices)
    order = np.argsort(distances, axis=1, kind="stable")
    return np.take_along_axis(distances, order, axis=1), np.take_along_axis(indices, order, axis=1)


def distances_at(X_test: Array, X_train: Array, metric: Metric, indices: Array) -> Array:
    def to(rows: Array) -> Array:
        return metric.finish(metric.term(test, metric.rows(X_train[rows].astype(np.float64))).sum(axis=1))

    test = metric.rows(X_test.astype(np.float64))
    return metric.clip(np.stack([to(column) for column in indices.T], axis=1))
