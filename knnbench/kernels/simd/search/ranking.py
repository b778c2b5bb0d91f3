"""The exact pass of a search: float64 distances to chosen rows, merged into a query's k best so far."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from knnbench.kernels.contract import Array
from knnbench.kernels.jit import Compiled, compiled, helper, section
from knnbench.kernels.simd.codegen.vectors import F64, I64, Address, Code, Value, at, generated, lanes_of
from knnbench.kernels.simd.codegen.workspace import Piece, allocate, keep_alive
from knnbench.kernels.simd.core.exact import QUICK_DIMS
from knnbench.kernels.simd.forms.form import MetricForm
from knnbench.kernels.simd.tuning import COUNTING_SORT_VECTORS, ROW_BATCH

# The index in a place not yet filled. It loses every tie, even one at an infinite distance.
NOBODY = 2**62
_COUNTED_RUN = COUNTING_SORT_VECTORS * lanes_of(F64)


class Ranked(NamedTuple):
    distances: Address
    indices: Address


class Block(NamedTuple):
    """Training rows that lie one after another."""

    rows: Address
    d: int
    first_index: int  # of its first row, in the whole training set


class Sorting(NamedTuple):
    work: Ranked
    spare: Ranked


@section
def sorting_for(count: int, k: int) -> Sorting:
    """The pieces of workspace with which `rank` takes up to `count` rows."""
    ranked = Ranked(Piece(np.float64, count + k), Piece(np.int64, count + k))
    return Sorting(ranked, ranked)


@generated()
def _sort_by_counting(code: Code, source: Ranked, start: Value, count: Value, target: Ranked) -> None:
    """An entry's place is the number that come before it. Quadratic, but vectorized and without a branch."""
    distances, indices, to_distances, to_indices = (pointer + start for pointer in (*source, *target))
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
    form: MetricForm, query: Address, block: Block, rows: Address, count: int, best: Ranked, k: int, sorting: Sorting
) -> bool:
    """Merge `count` `rows` of the block into the query's k `best`. False if one is not finite."""
    if not count:
        return True
    (train, d, first_index), (work, spare) = block, sorting
    factor, worst, kept, finite = form.factor(query, d), best.distances[k - 1], 0, True
    for position in range(count):  # apart, so that the waits for their roots overlap
        spare.distances[position] = form.factor(at(train, rows[position] * d), d)
    for position in range(count):
        row = rows[position]
        found = form.distance(query, at(train, row * d), d, factor, spare.distances[position])
        work.distances[kept], work.indices[kept] = found, first_index + row
        kept += (found < worst) | (found == worst) & (first_index + row < best.indices[k - 1])
        finite &= found == found
    if not kept:
        return finite

    run = _COUNTED_RUN
    for left in range(0, kept, run):
        _sort_by_counting(work, left, min(run, kept - left), spare)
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


class _Workspace(NamedTuple):
    rows: Address
    sorting: Sorting


@cache
def rank_all(form: MetricForm) -> Compiled:
    @compiled("{rows}, {stored}, int64, float64[:, ::1], int64[:, ::1]")
    def search(queries: Array, train: Array, first_index: int, distances: Array, indices: Array) -> bool:
        """Search without a screen, for so few queries that packing the training rows would not repay."""
        (n, d), k = train.shape, distances.shape[1]
        batch = max(k, ROW_BATCH)
        w, memory = allocate(_Workspace(rows=Piece(np.int64, batch), sorting=sorting_for(batch, k)))
        finite = True
        for first in range(0, n, batch):
            block = Block(at(train, first * d), d, first_index + first)
            for i in range(len(queries)):
                query, best = at(queries, i * d), Ranked(at(distances, i * k), at(indices, i * k))
                worst, listed = best.distances[k - 1], 0
                can_rule_out, factor = worst < math.inf and d <= QUICK_DIMS, form.factor(query, d)
                for row in range(min(batch, n - first)):
                    w.rows[listed] = row
                    if can_rule_out:
                        listed += not form.is_farther(query, at(block.rows, row * d), d, factor, worst)
                    else:
                        listed += 1
                finite &= rank(form, query, block, w.rows, listed, best, k, w.sorting)
        keep_alive(memory)
        return finite

    return search
