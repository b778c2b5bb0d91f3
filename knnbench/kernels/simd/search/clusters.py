"""Queries that stalled at the same training row lie together, and only rows near them can be neighbours."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from knnbench.kernels.bound import PAIRWISE_TOLERANCE
from knnbench.kernels.contract import Array, as_native, row_blocks
from knnbench.kernels.metrics import Metric
from knnbench.kernels.simd import tuning
from knnbench.kernels.simd.pairwise.matrix import pairwise
from knnbench.kernels.simd.search.rows import RowReader


class _Group(NamedTuple):
    leader: int
    queries: Array
    radius: float


def clusters(
    test: RowReader, leaders: Array, train: RowReader, k: int, metric: Metric
) -> Iterator[list[tuple[Array, Array]]]:
    """Batches of (positions in `test`, positions in `train` that hold all their neighbours).

    With c the leader and r the distance from c to its k-th row, a query q has k rows within |q − c| + r.
    So its neighbours are within 2|q − c| + r of c. Under dot, which has no such triangle inequality, no query
    stalls at a row.
    """
    groups = _groups(test, leaders, train, metric)
    for batch in row_blocks(len(groups), max(train.count, train.width), tuning.CLUSTER_BATCH_VALUES):
        to_train = _distances(train, [group.leader for group in groups[batch]], train, metric)
        found = []
        for group, distances in zip(groups[batch], to_train, strict=True):
            kth = float(np.partition(distances, k - 1)[k - 1])
            near = np.flatnonzero(distances <= _reach(group.radius, kth, metric, train.dtype))
            if (
                len(near) * (len(group.queries) + tuning.GATHERING_COST_IN_ROWS)
                < 1.2 * len(group.queries) * train.count
            ):
                found.append((group.queries, near))
        yield found


def _groups(test: RowReader, leaders: Array, train: RowReader, metric: Metric) -> list[_Group]:
    """One cluster may stall at several of its rows, so a leader also takes the other queries around it."""
    rows, sizes = np.unique(leaders, return_counts=True)
    rows = rows[np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes >= tuning.SMALLEST_CLUSTER)]]
    free = np.ones(test.count, bool)
    spread = tuning.CLUSTER_RADIUS**2 if metric.unit_rows else tuning.CLUSTER_RADIUS
    groups = []
    for batch in row_blocks(len(rows), max(test.count, train.width), tuning.CLUSTER_BATCH_VALUES):
        for leader, distances in zip(rows[batch], _distances(train, rows[batch], test, metric), strict=True):
            if len(own := distances[free & (leaders == leader)]) >= tuning.SMALLEST_CLUSTER:
                typical = np.partition(own, len(own) // 2)[len(own) // 2]
                queries = np.flatnonzero(free & (distances / spread <= typical))
                free[queries] = False
                groups.append(_Group(leader, queries, float(distances[queries].max())))
    return groups


def _distances(train: RowReader, leaders: Array | list[int], rows: RowReader, metric: Metric) -> Array:
    centres = as_native(train.matrix[leaders], train.dtype)
    return np.concatenate(
        [
            pairwise(centres, rows.read(block), metric)
            for block in row_blocks(rows.count, rows.width, tuning.CONVERTED_BYTES // 8)
        ],
        axis=1,
    )


def _reach(radius: float, kth: float, metric: Metric, dtype: np.dtype[np.floating]) -> float:
    """2·radius + kth, widened by the error of each distance and of its own rounding."""
    error = 2 * PAIRWISE_TOLERANCE[dtype.name]
    if metric.unit_rows:
        # It is the root of a cosine distance that obeys the triangle inequality.
        return (2 * (radius + error) ** 0.5 + (kth + error) ** 0.5) ** 2 + error
    limits = np.finfo(dtype)
    reach = (2 * radius + kth) * (1 + 2 * error) + float(limits.tiny)
    return reach if reach < float(limits.max) else np.inf
