"""The nodes above the leaves, each with the bounding boxes of its children."""

from typing import Any, NamedTuple

import numpy as np

from knnbench.kernels.contract import Array
from knnbench.kernels.jit import compiled
from knnbench.kernels.memory import aligned_empty
from knnbench.kernels.simd.codegen.vectors import Code, Pointer, Value, at, generated
from knnbench.kernels.tree.partition import Ordered
from knnbench.kernels.tree.tuning import FAN, LEAF

ABSENT = 2**31 - 1  # as a child's count of copies, and as its key


class Tree(NamedTuple):
    columns: Array
    numbers: Array
    boxes: Array  # by node, dimension, (low, high) and child
    # By node and child: each row in it has at least this many earlier copies, so a search for that many can skip it.
    copies: Array
    level_starts: Array  # each level's first node. Level 0 holds the leaves' parents, and the last the root


TREE_TYPES = "{real}[:, ::1], int32[::1], {real}[:, :, :, ::1], int32[:, ::1], int64[::1]"


@generated()
def _enclose(code: Code, lows: Pointer, highs: Pointer, count: Value, box: Pointer) -> None:
    """Store the least of `count` lows and the greatest of as many highs, as one child's box."""
    ends = code.variables([lows.load(FAN), highs.load(FAN)])
    with code.loop(FAN, count, FAN) as position:
        ends.set([ends[0].min((lows + position).load(FAN)), ends[1].max((highs + position).load(FAN))])
    box.store(ends[0].folded(Value.min))
    (box + FAN).store(ends[1].folded(Value.max))


@compiled(TREE_TYPES)
def _fill_nodes(columns: Array, numbers: Array, boxes: Array, copies: Array, level_starts: Array) -> None:
    d, stride = columns.shape
    leaves, run = stride // LEAF, 0
    for slot in range(-(-leaves // FAN) * FAN):
        leaf = min(slot, leaves - 1)  # an absent child repeats the last one's box, which leaves its parent's as it is
        node, child, before = slot // FAN, slot % FAN, max(leaf * LEAF - 1, 0)
        one_point = continues = True
        for c in range(d):
            values, box = at(columns, c * stride + leaf * LEAF), at(boxes, (node * d + c) * 2 * FAN + child)
            _enclose(values, values, LEAF, box)
            one_point &= box[0] == box[FAN]
            continues &= box[0] == columns[c, before]
        run = run if one_point and continues else 0
        copies[node, child] = run if slot < leaves else ABSENT
        run += LEAF if one_point else 0

    for level in range(1, len(level_starts)):
        first, count = level_starts[level - 1], level_starts[level] - level_starts[level - 1]
        for slot in range(-(-count // FAN) * FAN):
            below, node, child = first + min(slot, count - 1), level_starts[level] + slot // FAN, slot % FAN
            for c in range(d):
                lows = at(boxes, (below * d + c) * 2 * FAN)
                _enclose(lows, at(lows, FAN), FAN, at(boxes, (node * d + c) * 2 * FAN + child))
            fewest = ABSENT
            for grandchild in range(FAN if slot < count else 0):
                fewest = min(fewest, copies[below, grandchild])
            copies[node, child] = fewest


def build(ordered: Ordered) -> Tree:
    (d, padded), dtype = ordered.columns.shape, ordered.columns.dtype
    starts, count = [0], -(-padded // (LEAF * FAN))
    while count > 1:
        starts.append(starts[-1] + count)
        count = -(-count // FAN)
    nodes = starts[-1] + 1
    boxes, copies = aligned_empty((nodes, d, 2, FAN), dtype), aligned_empty((nodes, FAN), np.dtype(np.int32))
    tree = Tree(*ordered, boxes, copies, np.array(starts, np.int64))
    _fill_nodes[dtype](*tree)
    return tree


def tree_bytes(X: Array, dtype: np.dtype[Any]) -> int:
    """The most that building takes: the columns, their boxes, the rows' numbers, scratch, and any converted rows."""
    n, d = X.shape
    copies = 1.1 if X.dtype == dtype and X.flags.carray else 2.1
    return int(n * ((copies * d + 1) * dtype.itemsize + 4))
