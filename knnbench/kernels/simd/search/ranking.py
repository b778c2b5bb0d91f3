"""The exact pass of a search: float64 distances to chosen rows, merged into a query's k best so far."""

import math
from typing import NamedTuple

import numpy as np

from knnbench.kernels.bound import PAIRWISE_TOLERANCE, TINY
from knnbench.kernels.contract import Array
from knnbench.kernels.jit import compiled, helper, inlined
from knnbench.kernels.simd.codegen.vectors import F64, I64, Address, Code, Pointer, Value, at, generated, lanes_of
from knnbench.kernels.simd.codegen.workspace import keep_alive, piece, workspace
from knnbench.kernels.simd.core.exact import QUICK_GAP_DIMS, distance, squared_gap, unit_factor

# The index in a place not yet filled. It loses every tie, even one at an infinite distance.
NOBODY = 2**62
_QUICK_GAP_ERROR = PAIRWISE_TOLERANCE["float32"]
_COUNTED_RUN = 16 * lanes_of(F64)


class Ranked(NamedTuple):
    distances: Address
    indices: Address


@generated()
def _sort_by_counting(
    code: Code, distances: Pointer, indices: Pointer, count: Value, to_distances: Pointer, to_indices: Pointer
) -> None:
    """An entry's place is the number that come before it. Quadratic, but vectorized and without a branch."""
    lanes = lanes_of(F64)
    with code.loop(0, count, lanes) as first:
        own, own_indices = (distances + first).load(lanes), (indices + first).load(lanes)
        places = code.variables([code.constant(0, I64, lanes)])
        with code.loop(0, count) as position:
            other, other_index = (distances + position).load(), (indices + position).load()
            before = (own > other) | ~(own < other) & (own_indices > other_index)
            places[0] = before.choose(places[0] + 1, places[0])
        for lane in range(lanes):
            with code.when(first + lane < count):
                place, entry, index = (vector.shuffled([lane]).folded() for vector in (places[0], own, own_indices))
                (to_distances + place).store(entry)
                (to_indices + place).store(index)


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

    run = _COUNTED_RUN
    for left in range(0, kept, run):
        unsorted, target = (
            (at(work.distances, left), at(work.indices, left)),
            (at(spare.distances, left), at(spare.indices, left)),
        )
        _sort_by_counting(unsorted[0], unsorted[1], min(run, kept - left), target[0], target[1])
    work, spare = spare, work
    while run < kept:
        for left in range(0, kept, 2 * run):
            end = min(left + 2 * run, kept)
            _merge(work, left, min(left + run, kept), end, spare, end)
        work, spare, run = spare, work, 2 * run
    if best.indices[0] == NOBODY:
        for place in range(min(k, kept)):
            best.distances[place], best.indices[place] = work.distances[place], work.indices[place]
        return finite
    for place in range(k):
        work.distances[kept + place], work.indices[kept + place] = best.distances[place], best.indices[place]
    _merge(work, 0, kept, kept + k, best, k)
    return finite


@inlined
def _list_rivals(query: Address, block: Address, count: int, d: int, worst: float, rows: Address) -> int:
    """The rows that a quick look, in their own precision, does not show to be farther than `worst`."""
    limit, listed = worst * worst * (1 + 4 * _QUICK_GAP_ERROR) + TINY, 0
    looks = limit < math.inf and d <= QUICK_GAP_DIMS
    for row in range(count):
        rows[listed] = row
        if looks:
            square = squared_gap(query, at(block, row * d), d)
            listed += not (square > limit) & (square < math.inf)
        else:
            listed += 1
    return listed


@compiled("{rows}, {rows}, int64, boolean, float64[:, ::1], int64[:, ::1]")
def rank_all(queries: Array, train: Array, first_index: int, cosine: bool, distances: Array, indices: Array) -> bool:
    """Search without a screen, for so few queries that packing the training rows would not repay."""
    (n, d), k = train.shape, distances.shape[1]
    batch = max(k, 64)
    size = 8 * (batch + k)
    memory = workspace((size, size, size, size, size))
    rows = piece(memory, 0, np.int64)
    work = Ranked(piece(memory, 1, np.float64), piece(memory, 2, np.int64))
    spare = Ranked(piece(memory, 3, np.float64), piece(memory, 4, np.int64))
    finite = True
    for first in range(0, n, batch):
        count = min(batch, n - first)
        for i in range(len(queries)):
            best = Ranked(at(distances, i * k), at(indices, i * k))
            query, block = at(queries, i * d), at(train, first * d)
            listed = _list_rivals(query, block, count, d, math.inf if cosine else best.distances[k - 1], rows)
            finite &= rank(query, block, d, cosine, rows, listed, first_index + first, best, k, work, spare)
    keep_alive(memory)
    return finite
