"""The nodes above the leaves, each with the bounding boxes of its children."""

from typing import Any, NamedTuple

import numpy as np
from numba import types

from knnbench.kernels.contract import Array
from knnbench.kernels.jit import compiled
from knnbench.kernels.memory import aligned_empty
from knnbench.kernels.simd.codegen.vectors import I1, I64, Code, Pointer, Value, at, generated
from knnbench.kernels.simd.search.copies import earlier_copies
from knnbench.kernels.simd.search.rows import RowReader
from knnbench.kernels.tree.partition import in_tree_order
from knnbench.kernels.tree.tuning import FAN, FEWEST_REPEATS, LEAF

ABSENT = 2**31 - 1  # as a child's count of copies, and as its key


class Tree(NamedTuple):
    columns: Array
    numbers: Array
    # Each row has at least this many copies before it, so a search for no more neighbours can skip it.
    # If there are no copies to speak of, one leaf of zeros stands for all.
    row_copies: Array
    child_copies: Array  # by node and child: the least of that over its rows
    boxes: Array  # by node, dimension, (low, high) and child
    level_starts: Array  # each level's first node. Level 0 holds the leaves' parents, and the last the root


TREE_TYPES = "{real}[:, ::1], int32[::1], int32[::1], int32[:, ::1], {real}[:, :, :, ::1], int64[::1]"


@generated()
def _enclose(code: Code, lows: Pointer, highs: Pointer, count: Value, box: Pointer) -> None:
    """Store the least of `count` lows and the greatest of as many highs, as one child's box."""
    ends = code.variables([lows.load(FAN), highs.load(FAN)])
    with code.loop(FAN, count, FAN) as position:
        ends.set([ends[0].min((lows + position).load(FAN)), ends[1].max((highs + position).load(FAN))])
    box.store(ends[0].folded(Value.min))
    (box + FAN).store(ends[1].folded(Value.max))


@generated(types.int64)
def _least(code: Code, values: Pointer, count: Value) -> Value:
    least = code.variables([values.load(FAN)])
    with code.loop(FAN, count, FAN) as position:
        least[0] = least[0].min((values + position).load(FAN))
    return least[0].folded(Value.min).to(I64)


@generated(types.int64)
def _count_repeats(code: Code, leaf: Pointer, d: Value, stride: Value) -> Value:
    """The rows in a leaf's first half that equal the row half a leaf on, or the next row."""
    half = LEAF // 2
    same = code.variables([code.constant(1, I1, half)] * 2)
    with code.loop(0, d) as c:
        own, *others = ((leaf + (c * stride + shift)).load(half) for shift in (0, 1, half))
        same.set([so_far & own.equals(other) for so_far, other in zip(same.get(), others, strict=True)])
    return (same[0] | same[1]).bits().bit_count()


@compiled(f"{TREE_TYPES}, boolean[::1]")
def _fill_nodes(
    columns: Array,
    numbers: Array,
    row_copies: Array,
    child_copies: Array,
    boxes: Array,
    level_starts: Array,
    has_repeats: Array,
) -> None:
    """Also notes the leaves in which rows repeat."""
    d, stride = columns.shape
    count = len(has_repeats)
    for leaf in range(count):
        has_repeats[leaf] = _count_repeats(at(columns, leaf * LEAF), d, stride) >= FEWEST_REPEATS
    for level in range(len(level_starts)):
        for slot in range((count + FAN - 1) // FAN * FAN):
            node, child = level_starts[level] + slot // FAN, slot % FAN
            below = min(slot, count - 1)  # an absent child repeats the last one's box, which changes no parent's
            if level:
                below += level_starts[level - 1]
                lows, step, size = at(boxes, below * d * 2 * FAN), 2 * FAN, FAN
                highs, copies = at(lows, FAN), at(child_copies, below * FAN)
            else:
                lows, step, size = at(columns, below * LEAF), stride, LEAF
                highs, copies = lows, at(row_copies, min(below * LEAF, len(row_copies) - LEAF))
            for c in range(d):
                _enclose(at(lows, c * step), at(highs, c * step), size, at(boxes, (node * d + c) * 2 * FAN + child))
            child_copies[node, child] = _least(copies, size) if slot < count else ABSENT
        count = (count + FAN - 1) // FAN


def build(train: Array) -> Tree:
    columns, numbers = in_tree_order(train, "X_train")
    leaves, dtype = len(numbers) // LEAF, train.dtype
    starts, count = [0], -(-leaves // FAN)
    while count > 1:
        starts.append(starts[-1] + count)
        count = -(-count // FAN)
    nodes, has_repeats = starts[-1] + 1, np.empty(leaves, bool)
    boxes, copies = aligned_empty((nodes, len(columns), 2, FAN), dtype), aligned_empty((nodes, FAN), numbers.dtype)
    tree = Tree(columns, numbers, np.zeros(LEAF, np.int32), copies, boxes, np.array(starts, np.int64))
    _fill_nodes[dtype](*tree, has_repeats)
    if has_repeats.any():
        # Identical rows are still in their first order, so copies that come earlier here have lower numbers.
        counted = np.repeat(has_repeats, LEAF)
        tree = tree._replace(row_copies=np.zeros_like(numbers))
        tree.row_copies[counted] = earlier_copies(RowReader(train, dtype, numbers[counted]))
        _fill_nodes[dtype](*tree, has_repeats)
    return tree


def tree_bytes(X: Array, dtype: np.dtype[Any]) -> int:
    """The most that building takes: the columns, their boxes, the rows' numbers, scratch, and any converted rows."""
    n, d = X.shape
    copies = 1.1 if X.dtype == dtype and X.flags.carray else 2.1
    return int(n * ((copies * d + 1) * dtype.itemsize + 4))
