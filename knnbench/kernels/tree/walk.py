"""Answering queries from a tree, one after another."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from knnbench.kernels import bound
from knnbench.kernels.contract import Array
from knnbench.kernels.jit import Compiled, compiled, inlined, section
from knnbench.kernels.simd.codegen.vectors import Address, at, prefetch
from knnbench.kernels.simd.codegen.workspace import Piece, allocate, keep_alive
from knnbench.kernels.simd.core.exact import is_finite
from knnbench.kernels.simd.core.selection import kth_least
from knnbench.kernels.simd.forms.form import MetricForm
from knnbench.kernels.simd.search.ranking import NOBODY, Block, Ranked, Sorting, rank, sorting_for
from knnbench.kernels.tree.build import ABSENT, TREE_TYPES, Tree
from knnbench.kernels.tree.steps import Leaf, Listed, enter_node, keep_within, scan_leaf, take_nearest
from knnbench.kernels.tree.tuning import FAN, LEAF, RANKED_PER_STEP

NOT_FINITE = -1
_NO_LIMIT = ABSENT - FAN  # above the key of infinity, and below that of a child that is absent or was visited
_direct_margin = inlined(bound.direct_margin)


class _Workspace(NamedTuple):
    waiting: Address  # by level: the keys of the children that are still to be visited
    path: Address  # by level: the node's place in its level
    listed: Listed
    scratch: Address
    unranked: Address
    best: Ranked
    sorting: Sorting


@section
def _room(k: int) -> int:
    return 4 * (k + LEAF)


@section
def _list_rows(
    form: MetricForm, tree: Tree, query: Address, k: int, w: _Workspace, level: int, limit: int
) -> tuple[int, int, int, int]:
    """Walk on from `level`, until the walk is over or ties have filled the list.

    Returns the length of the list, the level and the limit to go on from, and the steps taken.
    """
    (d, stride), levels = tree.columns.shape, len(tree.level_starts)
    count, crowded, steps = 0, k + k // 2, 0
    while level < levels and crowded + LEAF <= _room(k):
        key = take_nearest(at(w.waiting, level * FAN))
        if key & -FAN > limit:
            level += 1
            continue
        child = w.path[level] * FAN + (key & (FAN - 1))
        steps += 1
        if level:
            level -= 1
            w.path[level] = child
            enter_node(form, tree, at(tree.level_starts, level)[0] + child, query, d, k, at(w.waiting, level * FAN))
            continue
        copies = at(tree.row_copies, min(child * LEAF, len(tree.row_copies) - LEAF))
        leaf = Leaf(at(tree.columns, child * LEAF), stride, at(tree.numbers, child * LEAF), copies)
        count = scan_leaf(form, leaf, query, d, k, limit, w.listed, count)
        if count >= crowded:
            limit = min(limit, kth_least(w.listed.keys, count, k, w.scratch) + _direct_margin(d))
            count = keep_within(w.listed, count, limit)
            crowded = count + k + 4
    if count > k + k // 8 + 1:
        count = keep_within(w.listed, count, kth_least(w.listed.keys, count, k, w.scratch) + _direct_margin(d))
    return count, level, limit, steps


@inlined
def _hand_over(best: Ranked, k: int, distances: Address, indices: Address) -> None:
    """Move a query's neighbours to the result, and leave `best` empty for the next."""
    for place in range(k):
        distances[place], indices[place] = best.distances[place], best.indices[place]
        best.distances[place], best.indices[place] = math.inf, NOBODY


@cache
def walk(form: MetricForm) -> Compiled:
    @compiled(f"{{rows}}, int32[::1], {{rows}}, Tuple(({TREE_TYPES})), int64, {{real}}[:, ::1], int64[:, ::1]")
    def answer(
        queries: Array,
        order: Array,
        train: Array,
        arrays: tuple[Array, ...],
        most_steps: int,
        distances: Array,
        indices: Array,
    ) -> tuple[int, int]:
        """Answer the queries that `order` names, but start none after `most_steps`.

        Returns how far it got in `order`, or NOT_FINITE, and the steps that it took.
        """
        tree = Tree(*arrays)
        block = Block(at(train, 0), train.shape[1], 0)
        d, k, top = block.d, distances.shape[1], len(tree.level_starts) - 1
        w, memory = allocate(
            _Workspace(
                waiting=Piece(np.int32, (top + 1) * FAN),
                path=Piece(np.int64, top + 1),
                listed=Listed(Piece(np.int32, _room(k)), Piece(np.int32, _room(k))),
                scratch=Piece(np.int32, _room(k)),
                unranked=Piece(np.int64, _room(k)),
                best=Ranked(Piece(np.float64, k), Piece(np.int64, k)),
                sorting=sorting_for(_room(k), k),
            )
        )
        for place in range(k):
            w.best.distances[place], w.best.indices[place] = math.inf, NOBODY
        # A list is ranked one turn late, so that its rows arrive from memory while the next list is made.
        late, late_count, done, steps = -1, 0, 0, 0
        while done < len(order) and steps < most_steps:
            i = order[done]
            done += 1
            if i < 0:
                continue
            prefetch(at(queries, order[min(done + 3, len(order) - 1)] * d), 1)
            query, level, limit = at(queries, i * d), top, _NO_LIMIT
            if not is_finite(query, d):
                return NOT_FINITE, steps
            w.path[top] = 0
            enter_node(form, tree, tree.level_starts[top], query, d, k, at(w.waiting, top * FAN))
            while level <= top:
                count, level, limit, taken = _list_rows(form, tree, query, k, w, level, limit)
                steps += taken + count // RANKED_PER_STEP
                rank(form, at(queries, late * d), block, w.unranked, late_count, w.best, k, w.sorting)
                if 0 <= late != i:
                    _hand_over(w.best, k, at(distances, late * k), at(indices, late * k))
                late, late_count = i, count
                for place in range(count):
                    w.unranked[place] = w.listed.rows[place]
                    prefetch(at(train, w.unranked[place] * d), 1)
            prefetch(at(distances, i * k), k + 7)
            prefetch(at(indices, i * k), k + 7)
        if late >= 0:
            rank(form, at(queries, late * d), block, w.unranked, late_count, w.best, k, w.sorting)
            _hand_over(w.best, k, at(distances, late * k), at(indices, late * k))
        keep_alive(memory)
        return done, steps

    return answer
