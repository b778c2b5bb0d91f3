"""Queries that are near the same training row, their leader, lie together. Only rows near it can be neighbours."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from knnbench.kernels.bound import PAIRWISE_TOLERANCE
from knnbench.kernels.contract import Array, as_native, row_blocks
from knnbench.kernels.metrics import Metric
from knnbench.kernels.simd import tuning
from knnbench.kernels.simd.pairwise.matrix import pairwise
from knnbench.kernels.simd.search.rows import RowReader


class Limits(NamedTuple):
    """On a cluster. The defaults are for stalled queries, which gain from a centre of their own among any rows."""

    radius: float = math.inf
    share: float = 1.2  # its work, over that of the same queries among all rows


class _Group(NamedTuple):
    leader: int
    queries: Array
    radius: float


def clusters(
    test: RowReader, leaders: Array, train: RowReader, k: int, metric: Metric, limits: Limits
) -> Iterator[list[tuple[Array, Array]]]:
    """Batches of (positions in `test`, positions in `train` that hold all their neighbours).

    With c the leader and r the distance from c to its k-th row, a query q has k rows within |q − c| + r.
    So its neighbours are within 2|q − c| + r of c. Under dot, which has no such triangle inequality, no query
    stalls at a row.
    """
    groups = _groups(test, leaders, train, metric, limits.radius)
    for batch in row_blocks(len(groups), max(train.count, train.width), tuning.CLUSTER_BATCH_VALUES):
        to_train = _distances(train, [group.leader for group in groups[batch]], train, metric)
        found = []
        for group, distances in zip(groups[batch], to_train, strict=True):
            near, count = _within_reach(distances, group.radius, k, metric), len(group.queries)
            if len(near) * (count + tuning.GATHERING_COST_IN_ROWS) < limits.share * count * train.count:
                found.append((group.queries, near))
        yield found


def _within_reach(distances: Array, radius: float, k: int, metric: Metric) -> Array:
    # The k-th row is usually within the radius, and then only the rows that this allows need a closer look.
    near = np.flatnonzero(distances <= _reach(radius, radius, metric, distances.dtype))
    if np.count_nonzero((own := distances.take(near)) <= radius) < k:
        near, own = np.arange(len(distances)), distances
    kth = float(np.partition(own, k - 1)[k - 1])
    return near[own <= _reach(radius, kth, metric, distances.dtype)]


def _groups(test: RowReader, leaders: Array, train: RowReader, metric: Metric, largest: float) -> list[_Group]:
    """One cluster may stall at several of its rows, so a leader also takes the other queries around it."""
    free, tried = np.ones(test.count, bool), np.zeros(test.count, bool)
    spread = tuning.CLUSTER_RADIUS**2 if metric.unit_rows else tuning.CLUSTER_RADIUS
    most = max(1, min(tuning.LEADER_BATCH, tuning.CLUSTER_BATCH_VALUES // max(1, test.count)))
    groups: list[_Group] = []
    while True:
        rows, sizes = np.unique(leaders[free & ~tried], return_counts=True)
        rows = rows[np.argsort(-sizes, kind="stable")[: min(most, np.count_nonzero(sizes >= tuning.SMALLEST_CLUSTER))]]
        if not len(rows):
            return groups
        for leader, distances in zip(rows, _distances(train, rows, test, metric), strict=True):
            follows, within = leaders == leader, free & (distances <= largest)
            tried |= follows
            if len(own := distances[within & follows]) >= tuning.SMALLEST_CLUSTER:
                typical = np.partition(own, len(own) // 2)[len(own) // 2]
                queries = np.flatnonzero(within & (distances / spread <= typical))
                free[queries] = False
                groups.append(_Group(leader, queries, float(distances[queries].max())))


def _distances(train: RowReader, leaders: Array | list[int], rows: RowReader, metric: Metric) -> Array:
    centres = as_native(train.matrix[leaders], train.dtype)
    if rows.is_ready:
        return pairwise(centres, rows.matrix, metric)
    blocks = row_blocks(rows.count, rows.width, tuning.CONVERTED_BYTES // 8)
    return np.concatenate([pairwise(centres, rows.read(block), metric) for block in blocks], axis=1)


def _reach(radius: float, kth: float, metric: Metric, dtype: np.dtype[np.floating]) -> float:
    """2·radius + kth, widened by the error of each distance and of its own rounding."""
    error = 2 * PAIRWISE_TOLERANCE[dtype.name]
    if metric.unit_rows:
        # It is the root of a cosine distance that obeys the triangle inequality.
        return (2 * (radius + error) ** 0.5 + (kth + error) ** 0.5) ** 2 + error
    limits = np.finfo(dtype)
    reach = (2 * radius + kth) * (1 + 2 * error) + float(limits.tiny)
    return reach if reach < float(limits.max) else np.inf
