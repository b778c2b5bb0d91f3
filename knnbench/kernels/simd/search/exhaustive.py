"""The last resort, for queries at which so many rows tie that no bound rules them out: every distance, exactly.

A few queries meet a vector's worth of rows at a time. Each pair's terms are added in just the order of
`core.exact.sum_over`, so the result is the ranking's own distance to the last bit, and a row that only
ties with the k-th can be passed over: it comes later, and so loses. Vectors of dimensions in which all
of these rows are zero add nothing and are skipped, which makes one-hot and other sparse rows quick.
"""

import math
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numba import types

from knnbench.kernels.contract import Array
from knnbench.kernels.jit import Compiled, compiled, helper
from knnbench.kernels.simd import tuning
from knnbench.kernels.simd.codegen.vectors import (
    F64,
    I64,
    Address,
    Code,
    Pointer,
    Value,
    at,
    generated,
    lanes_of,
    lowest_bit,
    total,
)
from knnbench.kernels.simd.codegen.workspace import Piece, allocate, keep_alive
from knnbench.kernels.simd.core.exact import CHAINS
from knnbench.kernels.simd.forms.form import MetricForm
from knnbench.kernels.simd.search.ranking import Block, Ranked, Sorting, rank, sorting_for

_LANES = lanes_of(F64)
_QUERIES = 3  # times _LANES rows, their sums take three quarters of the registers
# No sum of terms of values between these overflows or underflows, so the forms' special cases change nothing.
_LEAST_VALUE, _GREATEST_VALUE = 2.0**-450, 2.0**480


class _Group(NamedTuple):
    """Rows in float64: the first vector of each, then the second of each, and so on."""

    values: Address
    occupied: Address  # a bit for each of those vectors that is not zero in all of the rows


class _Workspace(NamedTuple):
    queries: _Group
    rows: _Group
    in_chain: Address  # for each chain of `sum_over`, a bit for each vector that it adds
    sums: Address  # of each chain
    worst: Address
    listed: Address
    counts: Address
    sorting: Sorting


@generated()
def _add_row(code: Code, row: Pointer, d: Value, factor: Value, group: _Group, place: Value, size: Value) -> None:
    """A value out of range becomes NaN, which leaves each of the row's distances to the ranking."""
    with code.loop(0, (d + _LANES - 1) >> _LANES.bit_length() - 1) as vector:
        first = vector * _LANES
        values = (row + first).reals(F64, _LANES, code.first_lanes(d - first, _LANES)) * factor
        zero = values.equals(0)
        in_range = zero | (abs(values) > _LEAST_VALUE) & (abs(values) < _GREATEST_VALUE)
        (group.values + (vector * size + place) * _LANES).store(in_range.choose(values, math.nan))
        word = group.occupied + (vector >> 6)
        word.store(word.load() | ((~zero).bits() > 0).to(I64) << (vector & 63))


@helper
def _gather(form: MetricForm, rows: Address, count: int, d: int, group: _Group, size: int) -> None:
    """Make a group of `size` rows. Past `count`, the last is repeated."""
    for word in range(_words(d)):
        group.occupied[word] = 0
    for place in range(size):
        row = at(rows, min(place, count - 1) * d)
        factor = form.factor(row, d)
        _add_row(row, d, factor if factor > 0 else math.nan, group, place, size)


@helper
def _words(d: int) -> int:
    return (d + 64 * _LANES - 1) // (64 * _LANES)


def _lane_sums(vectors: list[Value]) -> Value:
    """Lane j is `vectors[j].folded()`, by the same additions."""
    width = _LANES
    while len(vectors) > 1:
        width //= 2
        low = [start + lane for start in range(0, 2 * _LANES, 2 * width) for lane in range(width)]
        high = [lane + width for lane in low]
        vectors = [a.shuffled(low, b) + a.shuffled(high, b) for a, b in zip(vectors[::2], vectors[1::2], strict=True)]
    return vectors[0]


@generated(types.int64)
def _nearer(
    code: Code, form: MetricForm, queries: _Group, rows: _Group, words: Value, chains: Value, w: _Workspace
) -> Value:
    """A bit for each pair of a query and a row, unless it is surely no nearer than the query's `worst`."""
    pairs = list(product(range(_QUERIES), range(_LANES)))
    with code.loop(0, chains) as chain:
        sums = code.variables([code.constant(0, F64, _LANES)] * len(pairs))
        with code.loop(0, words) as word:
            occupied = (queries.occupied + word).load() | (rows.occupied + word).load()
            left = code.variables([occupied & (w.in_chain + (chain * words + word)).load()])
            with code.when(~left[0].equals(0)), code.repeat() as again:
                first = (word * 64 + left[0].lowest_bit()) * _LANES
                a = [(queries.values + (first * _QUERIES + i * _LANES)).load(_LANES) for i in range(_QUERIES)]
                for j in range(_LANES):
                    b = (rows.values + (first * _LANES + j * _LANES)).load(_LANES)
                    for i in range(_QUERIES):
                        sums[i * _LANES + j] = form.exact_step(a[i], b, sums[i * _LANES + j])
                left[0] = left[0] & left[0] - 1
                again(~left[0].equals(0))
        for place, value in enumerate(sums.get()):
            (w.sums + (chain * len(pairs) + place) * _LANES).store(value)

    def of_all_chains(place: int) -> Value:
        return total([(w.sums + (chain * len(pairs) + place) * _LANES).load(_LANES) for chain in range(CHAINS)])

    bits = code.constant(0, I64)
    for i in range(_QUERIES):
        distances = form.exact_finish(_lane_sums([of_all_chains(i * _LANES + j) for j in range(_LANES)]))
        worst = (w.worst + i).load().spread(_LANES)
        bits = bits | (~(worst <= distances)).bits() << i * _LANES
    return bits


@cache
def compare_all(form: MetricForm) -> Compiled:
    @compiled("{rows}, {stored}, int64, float64[:, ::1], int64[:, ::1]")
    def search(queries: Array, train: Array, first_index: int, distances: Array, indices: Array) -> bool:
        """Merge these training rows into each query's best, all of which come before them."""
        m, (n, d), k = len(queries), train.shape, distances.shape[1]
        vectors, words, padded = (d + _LANES - 1) // _LANES, _words(d), m + _QUERIES
        depth, batch = vectors * _LANES, max(k, tuning.ROW_BATCH)
        block = _LANES * max(1, tuning.BLOCK_BYTES // (8 * depth * _LANES))
        w, memory = allocate(
            _Workspace(
                queries=_Group(Piece(np.float64, padded * depth), Piece(np.int64, padded * words)),
                rows=_Group(Piece(np.float64, block * depth), Piece(np.int64, block * words)),
                in_chain=Piece(np.int64, CHAINS * words),
                sums=Piece(np.float64, CHAINS * _QUERIES * _LANES * _LANES),
                worst=Piece(np.float64, _QUERIES),
                listed=Piece(np.int64, _QUERIES * (batch + _LANES)),
                counts=Piece(np.int64, _QUERIES),
                sorting=sorting_for(batch + _LANES, k),
            )
        )
        chains = _deal_to_chains(d, w)
        for i in range(0, m, _QUERIES):
            _gather(form, at(queries, i * d), m - i, d, _group_at(w.queries, i, depth, words), _QUERIES)

        finite, rows = True, Block(at(train, 0), d, first_index)
        for start in range(0, n, block):
            count = min(block, n - start)
            for j in range(0, count, _LANES):
                _gather(form, at(train, (start + j) * d), count - j, d, _group_at(w.rows, j, depth, words), _LANES)
            for first in range(0, m, _QUERIES):
                some, present = _group_at(w.queries, first, depth, words), min(_QUERIES, m - first)
                for q in range(present):
                    # While a place is still empty, even an infinite distance takes it.
                    kth = distances[first + q, k - 1]
                    w.worst[q], w.counts[q] = kth if kth < math.inf else math.nan, 0
                for j in range(0, count, _LANES):
                    nearer = _nearer(form, some, _group_at(w.rows, j, depth, words), words, chains, w)
                    is_last = j + _LANES >= count
                    for q in range(present if nearer or is_last else 0):
                        listed, i = at(w.listed, q * (batch + _LANES)), first + q
                        lanes = nearer >> q * _LANES & (1 << min(_LANES, count - j)) - 1
                        while lanes:
                            listed[w.counts[q]] = start + j + lowest_bit(lanes)
                            w.counts[q] += 1
                            lanes &= lanes - 1
                        if is_last or w.counts[q] >= batch:
                            best = Ranked(at(distances, i * k), at(indices, i * k))
                            finite &= rank(form, at(queries, i * d), rows, listed, w.counts[q], best, k, w.sorting)
                            kth = best.distances[k - 1]
                            w.worst[q], w.counts[q] = kth if kth < math.inf else math.nan, 0
        keep_alive(memory)
        return finite

    return search


@helper
def _group_at(groups: _Group, first: int, depth: int, words: int) -> _Group:
    return _Group(at(groups.values, first * depth), at(groups.occupied, first * words))


@helper
def _deal_to_chains(d: int, w: _Workspace) -> int:
    """Give each vector to the chain that `sum_over` gives it to. Returns how many chains get any."""
    words, dealt = _words(d), d // (_LANES * CHAINS) * CHAINS
    for place in range(CHAINS * words):
        w.in_chain[place] = 0
    for vector in range((d + _LANES - 1) // _LANES):
        chain = vector % CHAINS if vector < dealt else 0
        w.in_chain[chain * words + vector // 64] |= 1 << vector % 64
    for place in range(CHAINS * _QUERIES * _LANES * _LANES):
        w.sums[place] = 0.0
    return CHAINS if dealt else 1
