"""The exact pass of a search: float64 distances to chosen rows, merged into a query's k best so far."""

from typing import NamedTuple

import numpy as np

from knnbench.kernels.contract import Array
from knnbench.kernels.jit import compiled, helper
from knnbench.kernels.simd.exact import distance, unit_factor
from knnbench.kernels.simd.scratch import keep_alive, piece, workspace
from knnbench.kernels.simd.vectors import Address, at

# The index in a place not yet filled. It loses every tie, even one at an infinite distance.
NOBODY = 2**62


class Ranked(NamedTuple):
    distances: Address
    indices: Address


@helper
def _merge(source: Ranked, left: int, middle: int, end: int, target: Ranked, stop: int) -> None:
    """Merge two neighbouring runs into `target`, up to `stop`. Choices are arithmetic, as they are coin flips."""
    i, j = left, middle
    for place in range(left, stop):
        a, b = source.distances[i], source.distances[j]
        first = (j >= end) | (i < middle) & ((a < b) | (a == b) & (source.indices[i] < source.indices[j]))
        taken = j + (i - j) * first
        target.distances[place], target.indices[place] = source.distances[taken], source.indices[taken]
        i += first
        j += 1 - first


@helper
def rank(
    query: Address,
    train: Address,
    d: int,
    cosine: bool,
    rows: Address,
    count: int,
    first_index: int,
    best: Ranked,
    k: int,
    work: Ranked,
    spare: Ranked,
) -> bool:
    """Merge `count` `rows` into `best`. False if one is not finite. `work` and `spare` hold count + k."""
    factor = unit_factor(query, d) if cosine else 1.0
    ahead = unit_factor(at(train, rows[0] * d), d) if cosine and count else 1.0
    worst, kept, finite = best.distances[k - 1], 0, True
    for position in range(count):
        # A row's factor is worked out one step early, so that the wait for its root overlaps other work.
        row, own = rows[position], ahead
        if cosine and position + 1 < count:
            ahead = unit_factor(at(train, rows[position + 1] * d), d)
        found = distance(query, at(train, row * d), d, cosine, factor, own)
        work.distances[kept], work.indices[kept] = found, first_index + row
        kept += (found < worst) | (found == worst) & (first_index + row < best.indices[k - 1])
        finite &= found == found
    if not kept:
        return finite

    run = 1
    while run < kept:
        for left in range(0, kept, 2 * run):
            end = min(left + 2 * run, kept)
            _merge(work, left, min(left + run, kept), end, spare, end)
        work, spare, run = spare, work, 2 * run
    for place in range(k):
        work.distances[kept + place], work.indices[kept + place] = best.distances[place], best.indices[place]
    _merge(work, 0, kept, kept + k, best, k)
    return finite


@compiled("{rows}, {rows}, int64, boolean, float64[:, ::1], int64[:, ::1]")
def rank_all(
    queries: Array, train: Array, first_index: int, cosine: bool, distances: Array, indices: Array
) -> bool:
    """Search without a screen, for so few queries that packing the training rows would not repay."""
    (n, d), k = train.shape, distances.shape[1]
    batch = max(k, 64)
    size = 8 * (batch + k)
    memory = workspace((size, size, size, size, size))
    rows = piece(memory, 0, np.int64)
    work = Ranked(piece(memory, 1, np.float64), piece(memory, 2, np.int64))
    spare = Ranked(piece(memory, 3, np.float64), piece(memory, 4, np.int64))
    for position in range(batch):
        rows[position] = position
    finite = True
    for first in range(0, n, batch):
        count = min(batch, n - first)
        for i in range(len(queries)):
            best = Ranked(at(distances, i * k), at(indices, i * k))
            query, block = at(queries, i * d), at(train, first * d)
            finite &= rank(query, block, d, cosine, rows, count, first_index + first, best, k, work, spare)
    keep_alive(memory)
    return finite
