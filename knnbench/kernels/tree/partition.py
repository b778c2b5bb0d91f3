"""Putting rows in the order of a k-d tree."""

from typing import NamedTuple

import numpy as np
from numba import types

from knnbench.kernels.contract import Array, require_finite
from knnbench.kernels.jit import compiled, helper
from knnbench.kernels.memory import aligned_empty
from knnbench.kernels.simd.codegen.vectors import F64, I64, Address, Code, Pointer, Value, at, generated, lanes_of
from knnbench.kernels.simd.core.selection import count_below, kth_least
from knnbench.kernels.threads import even_slices, run_all, thread_count
from knnbench.kernels.tree.tuning import FEWEST_TASK_VALUES, LEAF, MOST_TASK_VALUES, SAMPLED_RUNS

MOST_ROWS = 2**31 - 2 * LEAF  # as their numbers are 32-bit
_MASK_LANES = 16


class Ordered(NamedTuple):
    """Rows in tree order. Copies of the last row, numbered −1, fill them up to whole leaves."""

    columns: Array
    numbers: Array


@generated(types.float64)
def _sampled_width(code: Code, values: Pointer, count: Value) -> Value:
    last = count - _MASK_LANES
    low = high = values.load(_MASK_LANES)
    for run in range(1, SAMPLED_RUNS):
        loaded = (values + (last * (256 * run // (SAMPLED_RUNS - 1)) >> 8)).load(_MASK_LANES)
        low, high = low.min(loaded), high.max(loaded)
    return (high.folded(Value.max) - low.folded(Value.min)).to(F64)


@generated(types.int64)
def _lanes_below(code: Code, values: Pointer, pivot: Value) -> Value:
    return (values.load(_MASK_LANES) < pivot).bits()


@generated(types.int64)
def _lanes_equal(code: Code, values: Pointer, pivot: Value) -> Value:
    return values.load(_MASK_LANES).equals(pivot).bits()


@generated(types.int64)
def _bit_count(code: Code, bits: Value) -> Value:
    return bits.bit_count()


@generated()
def _move(code: Code, values: Pointer, count: Value, masks: Pointer, scratch: Pointer) -> None:
    """Move the marked values to the front and the others behind them, each in their order."""
    lanes, scratch = lanes_of(values.element), scratch.view(values.element)
    ends = code.variables([code.constant(0, I64)] * 2)
    with code.loop(0, count, _MASK_LANES) as position:
        bits = (masks + (position >> 4)).load().to(I64)
        for first in range(0, _MASK_LANES, lanes):
            loaded, marked = (values + (position + first)).load(lanes), (bits >> first).mask(lanes)
            (values + ends[0]).store_chosen(loaded, marked)
            (scratch + ends[1]).store_chosen(loaded, marked.equals(0))
            moved = (bits >> first & (1 << lanes) - 1).bit_count()
            ends.set([ends[0] + moved, ends[1] + lanes - moved])
    with code.loop(0, ends[1], lanes) as position:
        (values + (ends[0] + position)).store((scratch + position).load(lanes))


@helper
def _mark_least(values: Address, count: int, wanted: int, masks: Address, scratch: Address) -> None:
    """Set a bit for each of the `wanted` least values. Of equal values, the first are taken."""
    pivot = kth_least(values, count, wanted, scratch)
    ties_wanted = wanted - count_below(values, count, pivot)
    for run in range(count // _MASK_LANES):
        loaded = at(values, run * _MASK_LANES)
        ties = _lanes_equal(loaded, pivot) if ties_wanted else 0
        kept = 0xFFFF
        while _bit_count(ties & kept) > ties_wanted:
            kept >>= 1
        ties_wanted -= _bit_count(ties & kept)
        masks[run] = _lanes_below(loaded, pivot) | ties & kept


def _front(count: int) -> int:
    """The rows of a split's first side: the greatest power of two under `count`, so that no node straddles it."""
    front = LEAF
    while 2 * front < count:
        front *= 2
    return front


_compiled_front = helper(_front)


@compiled("{real}[:, ::1], int32[::1], int64, int64, int64")
def _split(columns: Array, numbers: Array, start: int, stop: int, most: int) -> None:
    """Split these rows until no part has more than `most`."""
    d, stride = columns.shape
    scratch = np.empty(stop - start + 2 * LEAF, columns.dtype)
    masks = np.empty((stop - start) // _MASK_LANES, np.uint16)
    stops = np.empty(64, np.int64)  # of the parts that wait, the next one last
    stops[0], waiting = stop, 1
    while waiting:
        count = stops[waiting - 1] - start
        if count <= most:
            start, waiting = start + count, waiting - 1
            continue
        widest, greatest = 0, -1.0
        for c in range(d):
            width = _sampled_width(at(columns, c * stride + start), count)
            widest, greatest = c if width > greatest else widest, max(width, greatest)
        front = _compiled_front(count)
        _mark_least(at(columns, widest * stride + start), count, front, at(masks, 0), at(scratch, 0))
        for c in range(d):
            _move(at(columns, c * stride + start), count, masks, scratch)
        _move(at(numbers, start), count, masks, scratch)
        stops[waiting] = start + front
        waiting += 1


@compiled("{rows}, int64, int64, {real}[:, ::1], int32[::1]")
def _load(rows: Array, start: int, stop: int, columns: Array, numbers: Array) -> bool:
    """False if a value is not finite."""
    (n, d), stride, finite = rows.shape, len(numbers), True
    for first in range(start, stop, LEAF):
        for c in range(d):
            column = at(columns, c * stride)
            for row in range(first, first + LEAF):
                column[row] = value = at(rows, min(row, n - 1) * d)[c]
                finite &= value - value == 0
        for row in range(first, first + LEAF):
            at(numbers, 0)[row] = row if row < n else -1
    return finite


def in_tree_order(rows: Array, name: str, most: int = LEAF) -> Ordered:
    """Split until no part has more than `most` rows. Identical rows keep their order."""
    (n, d), dtype = rows.shape, rows.dtype
    padded = -(-n // LEAF) * LEAF
    ordered = Ordered(aligned_empty((d, padded), dtype), aligned_empty((padded,), np.dtype(np.int32)))
    threads = thread_count() if n * d > 2 * FEWEST_TASK_VALUES else 1
    task_values = (
        MOST_TASK_VALUES if threads == 1 else min(max(n * d // (3 * threads), FEWEST_TASK_VALUES), MOST_TASK_VALUES)
    )
    task_rows = max(task_values // d, most)
    load, split = _load[dtype], _split[dtype]

    def advance(part: slice) -> list[slice]:
        """Finish a small part, or split a large one once."""
        if (count := part.stop - part.start) <= task_rows:
            split(*ordered, part.start, part.stop, most)
            return []
        split(*ordered, part.start, part.stop, count - 1)
        return [slice(part.start, part.start + _front(count)), slice(part.start + _front(count), part.stop)]

    blocks = even_slices(padded, -(-padded // task_rows), LEAF)
    if not all(run_all(lambda block: load(rows, block.start, block.stop, *ordered), blocks, threads)):
        require_finite(rows, name)
    parts = [slice(0, padded)]
    while parts:
        parts = [half for halves in run_all(advance, parts, threads) for half in halves]
    return ordered
