"""Copying rows into the layout that the tile reads.

A panel holds `width` rows, one dimension after another: panel[c·width + j] belongs to row j. Strips of
test rows and panels of training rows differ only in their width.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import types

from knnbench.kernels.bound import HUGE
from knnbench.kernels.jit import helper, section
from knnbench.kernels.simd.codegen.host import PANEL_BYTES
from knnbench.kernels.simd.codegen.vectors import (
    F32,
    F64,
    I8,
    I64,
    Address,
    Code,
    Pointer,
    Value,
    at,
    generated,
    lanes_of,
    total,
)
from knnbench.kernels.simd.codegen.workspace import Piece
from knnbench.kernels.simd.core.exact import is_finite, unit_factor
from knnbench.kernels.simd.core.selection import count_below
from knnbench.kernels.simd.tuning import READ_AHEAD_BYTES

_MOST_LANES = lanes_of(F32)


class Frame(NamedTuple):
    """A row is packed as (row − centre)·gain. With `unit_rows`, it is first scaled to length 1."""

    unit_rows: bool
    centre: Address
    gain: float


class Staging(NamedTuple):
    rows: Address  # one vector's worth of rows, each padded to whole vectors, on their way into a panel
    squares: Address  # the squared lengths of the rows last packed
    shifts: Address  # what rounding them to a grid left for the bounds to add
    errors: Address  # what rounding them to 8 bits adds to each one's ε


@section
def staging_for(real: Any, d: int) -> Staging:
    per_row = Piece(np.float64, PANEL_BYTES // 4)
    return Staging(Piece(real, (d + 2 * _MOST_LANES) * _MOST_LANES), per_row, per_row, per_row)


@generated(types.int64)
def _lanes(code: Code, values: Pointer) -> Value:
    return code.constant(lanes_of(values.element), I64)


@generated()
def _stage(code: Code, row: Pointer, d: Value, factor: Value, centre: Pointer, gain: Value, out: Pointer) -> None:
    """out = (row·factor − centre)·gain, worked in float64 and rounded once, then zeros to a whole vector."""
    lanes = lanes_of(out.element)

    def move(position: Value, mask: Value | None, count: int = lanes) -> None:
        ((row + position).view(I8) + READ_AHEAD_BYTES).prefetch()
        values = (row + position).reals(F64, count, mask)
        moved = ((values * factor - (centre + position).load(count)) * gain).to(out.element)
        moved = mask.choose(moved, 0) if mask else moved
        (out + position).store(moved.shuffled(range(lanes), code.constant(0, out.element, count)))

    whole, half = d & -lanes, lanes // 2
    with code.loop(0, whole, lanes) as position:
        move(position, None)
    with code.builder.if_else((d - whole > half).raw) as (if_wide, if_narrow):
        with if_wide:
            move(whole, code.first_lanes(d - whole, lanes))
        with if_narrow, code.when(d > whole):
            move(whole, code.first_lanes(d - whole, half), half)


def _transposed(rows: list[Value]) -> list[Value]:
    lanes, half = len(rows), len(rows) // 2
    zipped = [[part + j // 2 + j % 2 * lanes for j in range(lanes)] for part in (0, half)]
    for _ in range(lanes.bit_length() - 1):
        rows = [rows[i].shuffled(order, rows[i + half]) for i in range(half) for order in zipped]
    return rows


@generated()
def _transpose(
    code: Code, staged: Pointer, stride: Value, last: Value, d: Value, panel: Pointer, width: Value, squares: Pointer
) -> None:
    lanes = lanes_of(panel.element)
    sums = code.variables([code.constant(0, F64, lanes)])

    def move(first: Value, count: int) -> None:
        columns = _transposed([(staged + (stride * last.min(j) + first)).load(lanes) for j in range(lanes)])[:count]
        for c, column in enumerate(columns):
            (panel + (first + c) * width).store(column)
        sums[0] = sums[0] + total([column * column for column in columns]).to(F64)

    # Where no more than half a vector of dimensions is left, half of the shuffles will do.
    with code.loop(0, d - lanes // 2, lanes) as first:
        move(first, lanes)
    with code.when((d - 1 & lanes - 1) < lanes // 2):
        move(d & -lanes, lanes // 2)
    squares.store(sums[0])


@helper
def pack(rows: Address, count: int, d: int, frame: Frame, staging: Staging, panel: Address, width: int) -> bool:
    """Pack up to `width` of `count` rows, and give their squared lengths. False if one is not finite.

    A huge row is packed as zeros, with an infinite square.
    Stores run past a group of rows into the next dimension and the next panel. So groups go from last to
    first, and callers must fill panels from first to last.
    """
    (unit_rows, centre, gain), staged, squares = frame, staging.rows, staging.squares
    lanes = _lanes(panel)
    stride = (d + lanes - 1 & -lanes) | lanes  # an odd number of vectors spreads over the cache's sets
    zero_rows = 0
    for first in range(width - 1 & -lanes, -1, -lanes):
        # Lanes past the last row repeat it. The factors come first, so that their roots overlap.
        factors = at(squares, first)
        group, filled = at(rows, min(first, count - 1) * d), max(1, min(lanes, min(count, width) - first))
        for j in range(filled if unit_rows else 0):
            factor = unit_factor(at(group, j * d), d)
            zero_rows |= (factor == 0) << first + j
            factors[j] = factor if factor >= 0 else math.nan
        for j in range(filled):
            _stage(at(group, j * d), d, factors[j] if unit_rows else 1.0, centre, gain, at(staged, j * stride))
        _transpose(staged, stride, filled - 1, d, at(panel, first), width, at(squares, first))

    finite, is_ordinary = True, not zero_rows and count_below(squares, width, HUGE) == width
    for j in range(0 if is_ordinary else width):
        if zero_rows >> j & 1:
            # At a right angle to every row: as if it had unit length in a dimension of its own.
            squares[j] += gain * gain
        if not squares[j] < HUGE:
            squares[j] = math.inf
            finite &= is_finite(at(rows, min(j, count - 1) * d), d)
            for c in range(d):
                panel[c * width + j] = 0
    return finite
