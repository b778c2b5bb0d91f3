"""The vector steps of a walk through the tree.

Distances are compared as keys: the leading 32 bits of the metric's sum, taken in the rows' own precision.
Floats that are not negative are ordered as their bits are, so one set of integer steps serves both dtypes.
"""

from collections.abc import Callable
from typing import NamedTuple

from numba import types

from knnbench.kernels.simd.codegen.vectors import F32, I32, I64, Address, Code, Pointer, Value, generated, lanes_of
from knnbench.kernels.simd.forms.form import MetricForm
from knnbench.kernels.tree.build import ABSENT, Tree
from knnbench.kernels.tree.tuning import FAN, LEAF

_LANES = lanes_of(I32)


class Leaf(NamedTuple):
    columns: Address
    stride: int  # from one column to the next
    numbers: Address
    copies: Address


class Listed(NamedTuple):
    """The rows that may be among a query's nearest."""

    keys: Address
    rows: Address


def _keys(
    code: Code, form: MetricForm, query: Pointer, d: Value, lanes: int, others: Callable[[Value, Value], Value]
) -> Value:
    """`others(dimension, the query's coordinate)` gives the coordinates to measure to."""
    sums = code.variables([code.constant(0, query.element, lanes)])
    with code.loop(0, d) as c:
        own = (query + c).load().spread(lanes)
        sums[0] = form.step(others(c, own), own, sums[0])
    return sums[0].view(I32) if query.element == F32 else (sums[0].view(I64) >> 32).to(I32)


@generated()
def enter_node(
    code: Code, form: MetricForm, tree: Tree, node: Value, query: Pointer, d: Value, k: Value, waiting: Pointer
) -> None:
    """Store a key for each child, with the child's number in its low bits.

    Rounding keeps order, so a box's key is no greater than that of any row in it.
    """
    boxes, copies = tree.boxes + node * d * (2 * FAN), tree.child_copies + node * FAN

    def nearest_point(c: Value, own: Value) -> Value:
        low, high = ((boxes + (c * (2 * FAN) + side)).load(FAN) for side in (0, FAN))
        return own.max(low).min(high)

    keys = _keys(code, form, query, d, FAN, nearest_point) & -FAN | code.lane_numbers(FAN)
    waiting.store((copies.load(FAN) < k).choose(keys, ABSENT))


@generated(types.int64)
def take_nearest(code: Code, waiting: Pointer) -> Value:
    keys = waiting.load(FAN)
    least = keys.folded(Value.min)
    waiting.store((keys > least).choose(keys, ABSENT))
    return least.to(I64)


def _append(listed: Listed, count: Value, keys: Value, rows: Value, chosen: Value) -> Value:
    (listed.keys + count).store_chosen(keys, chosen)
    (listed.rows + count).store_chosen(rows, chosen)
    return count + chosen.bits().bit_count()


@generated(types.int64)
def scan_leaf(
    code: Code,
    form: MetricForm,
    leaf: Leaf,
    query: Pointer,
    d: Value,
    k: Value,
    limit: Value,
    listed: Listed,
    count: Value,
) -> Value:
    """Add the rows within `limit` to a list of `count`. Returns its new length."""
    columns, stride, numbers, copies = leaf
    found = _keys(code, form, query, d, LEAF, lambda c, _: (columns + c * stride).load(LEAF))
    for first in range(0, LEAF, _LANES):
        keys, rows = found.shuffled(range(first, first + _LANES)), (numbers + first).load(_LANES)
        is_needed = ((copies + first).load(_LANES) < k) & (rows > -1)
        count = _append(listed, count, keys, rows, (keys <= limit) & is_needed)
    return count


@generated(types.int64)
def keep_within(code: Code, listed: Listed, count: Value, limit: Value) -> Value:
    kept = code.variables([code.constant(0, I64)])
    with code.loop(0, count, _LANES) as position:
        keys, rows = ((column + position).load(_LANES) for column in listed)
        kept[0] = _append(listed, kept[0], keys, rows, (keys <= limit) & code.first_lanes(count - position, _LANES))
    return kept[0]
