"""Listing the rows that the codes cannot rule out.

Rows are compared by a "screened value", which is within a row's r of that of its codes. It is the Euclidean distance
times the codes' scale; for `dot`, it is minus the product of the query's direction with the centred, scaled row.
"""

import math
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numba import types

from knnbench.kernels.bound import HUGE, SAFE_LOW, TINY
from knnbench.kernels.codes.encode import CODES_TYPES, ERROR, LARGEST_CODE, ROUNDED_UP
from knnbench.kernels.codes.tuning import GROUP, PANEL
from knnbench.kernels.contract import Array
from knnbench.kernels.jit import Compiled, compiled, inlined, section
from knnbench.kernels.simd.codegen.vectors import (
    F32,
    F64,
    I8,
    I16,
    I32,
    I64,
    Address,
    Code,
    Pointer,
    Value,
    at,
    generated,
    lanes_of,
    lowest_bit,
)
from knnbench.kernels.simd.codegen.workspace import Piece, allocate, keep_alive
from knnbench.kernels.simd.core.exact import unit_factor
from knnbench.kernels.simd.core.tile import add_pair_products, store
from knnbench.kernels.simd.forms.form import MetricForm
from knnbench.kernels.simd.search.shortlist import Shortlist, tighten

_LANES = lanes_of(I32)
_VECTORS = PANEL // _LANES


class _Queries(NamedTuple):
    weights: Address  # 16-bit; their product with a row's codes, times the unit, is a term of the bound
    units: Address
    own_terms: Address  # in the lower bound
    errors: Address
    limits: Address  # on the screened value
    crowded: Address  # the length at which the list is tightened


class _Workspace(NamedTuple):
    queries: _Queries
    moved: Address
    sums: Address
    lower: Address
    uppers: Address


def _multiplier(queries: int) -> Any:
    @generated()
    def multiply(code: Code, weights: Pointer, panel: Pointer, depth: Value, ahead: Pointer, out: Pointer) -> None:
        """The products of each query's weights with each row of a panel. Meanwhile, fetch half a panel `ahead`."""
        sums = code.variables([code.constant(0, I32, _LANES)] * (queries * _VECTORS))
        with code.loop(0, depth) as pair:
            (ahead + pair * (PANEL // 2)).prefetch()
            narrow = ((panel + (pair * PANEL + v * _LANES)).view(I8).load(2 * _LANES) for v in range(_VECTORS))
            rows = [codes.to(I16, signed=True).view(I32) for codes in narrow]
            for i, v in product(range(queries), range(_VECTORS)):
                own = (weights.view(I32) + (depth * i + pair)).load().spread(_LANES)
                sums[i * _VECTORS + v] = add_pair_products(own, rows[v], sums[i * _VECTORS + v])
        store(sums.get(), out)

    return multiply


_multiply_one, _multiply_group = _multiplier(1), _multiplier(GROUP)


@generated(types.int64)
def _within_reach(
    code: Code, form: MetricForm, w: _Workspace, i: Value, sums: Pointer, squares: Pointer, residuals: Pointer
) -> Value:
    """Store lower bounds for a panel's codes, squared if they are distances. Returns a bit for each row to list."""
    unit, own, limit = ((values + i).load() for values in (w.queries.units, w.queries.own_terms, w.queries.limits))
    bits = code.constant(0, I64)
    for first in range(0, PANEL, _LANES):
        terms, reach = own, (residuals + first).load(_LANES) + limit
        if form.moves_queries:
            terms, reach = (squares + first).load(_LANES) + own, reach * reach
        lower = (sums + first).load(_LANES).to(F32).times_plus(unit, terms)
        (w.lower + first).store(lower)
        bits = bits | (lower <= reach).bits() << first
    return bits


@generated(types.float64)
def _move_query(
    code: Code, query: Pointer, d: Value, factor: Value, centre: Pointer, scale: Value, steps: Pointer, out: Pointer
) -> Value:
    """Store the moved query times the steps, and return the moved query's squared length."""
    lanes = lanes_of(F64)
    square = code.variables([code.constant(0, F64, lanes)])

    def move(position: Value, mask: Value | None) -> None:
        value = (query + position).load(lanes, mask) * factor
        if centre:
            value = (value - (centre + position).load(lanes, mask)) * scale
        (out + position).store(value * (steps + position).load(lanes, mask))
        square[0] = value.times_plus(value, square[0])

    code.along(d, lanes, move)
    return square[0].folded()


@generated(types.float64)
def _round_weights(code: Code, values: Pointer, d: Value, longest_codes: Value, out: Pointer) -> Value:
    """Round to whole units, so large that neither a weight nor a sum overflows. Returns the unit."""
    lanes = lanes_of(F64)
    sizes = code.variables([code.constant(0, F64, lanes)] * 2)
    with code.loop(0, d, lanes) as position:
        value = (values + position).load(lanes)
        sizes.set([abs(value).max(sizes[0]), value.times_plus(value, sizes[1])])
    unit = (sizes[0].folded(Value.max) / 32767).max(sizes[1].folded().sqrt() * longest_codes / 1.5e9).max(TINY)
    inverse = code.constant(1, F64) / unit
    with code.loop(0, d, lanes) as position:
        (out + position).store(((values + position).load(lanes) * inverse).rounded().to(I32).to(I16))
    return unit


@inlined
def _start_query(
    form: MetricForm, w: _Workspace, i: int, query: Address, d: int, centre: Array, steps: Array, scale: float
) -> bool:
    """False if the codes can say nothing about it: it is huge, has no direction or is not finite."""
    if form.moves_queries:
        factor = form.factor(query, d)
        square = _move_query(query, d, factor, centre, scale, steps, w.moved)
    else:
        factor = unit_factor(query, d)
        square = _move_query(query, d, factor, None, scale, steps, w.moved)
        if not SAFE_LOW < factor * scale < 1 / SAFE_LOW:  # products that underflow or overflow are ranked as ties
            return False
    q, longest_codes = w.queries, LARGEST_CODE * math.sqrt(d)
    if not (factor > 0 and square < HUGE):
        return False
    unit = _round_weights(w.moved, d, longest_codes, at(q.weights, i * (d + d % 2)))
    error = unit * math.sqrt(d) / 2 * longest_codes  # each weight is within half a unit
    if form.moves_queries:
        error = 2 * error + ERROR * square + TINY
        q.units[i], q.own_terms[i] = -2 * unit, square - error
    else:
        q.units[i], q.own_terms[i] = -unit, -error
    q.errors[i], q.limits[i] = error, math.inf
    return True


@section
def _bounds(form: MetricForm, lower: float, error: float, square: float, residual: float) -> tuple[float, float]:
    """On a row's screened value, from what `_within_reach` stored."""
    if not form.moves_queries:
        return lower - residual, lower + 2 * error + residual
    upper = lower + 2 * error + 3 * ERROR * square
    return math.sqrt(max(lower, 0.0)) - residual, (math.sqrt(upper) + residual) * ROUNDED_UP


@cache
def scan(form: MetricForm) -> Compiled:
    @compiled(f"{{rows}}, int64, int64, int64, Tuple(({CODES_TYPES})), int64[:, ::1], float32[:, ::1], int64[::1]")
    def list_rows(
        queries: Array,
        k: int,
        start: int,
        stop: int,
        codes: tuple[Any, ...],
        rows: Array,
        lowers: Array,
        counts: Array,
    ) -> bool:
        """List for each query those of the rows from `start` to `stop` that may be among its k nearest.

        Each comes with a lower bound on its screened value. False if the codes rule out too little for some query.
        """
        panels, squares, residuals, centre, steps, scale = codes
        (m, d), depth, room = queries.shape, panels.shape[1], rows.shape[1]
        reals = Piece(np.float32, m)
        w, memory = allocate(
            _Workspace(
                _Queries(Piece(np.int16, (m + GROUP) * 2 * depth), reals, reals, reals, reals, Piece(np.int64, m)),
                moved=Piece(np.float64, d),
                sums=Piece(np.int32, GROUP * PANEL),
                lower=Piece(np.float32, PANEL),
                uppers=Piece(np.float32, m * room),
            )
        )
        q = w.queries
        for i in range(m):
            if not _start_query(form, w, i, at(queries, i * d), d, centre, steps, scale):
                return False
            counts[i], q.crowded[i] = 0, 2 * k

        for first in range(start, stop, PANEL):
            panel = at(panels, first * depth)
            for i in range(m):
                if i % GROUP == 0:
                    ahead = at(panel, depth * PANEL + i // GROUP % 2 * depth * PANEL // 2)
                    if i == m - 1:
                        _multiply_one(at(q.weights, i * 2 * depth), panel, depth, ahead, w.sums)
                    else:
                        _multiply_group(at(q.weights, i * 2 * depth), panel, depth, ahead, w.sums)
                bits = _within_reach(
                    form, w, i, at(w.sums, i % GROUP * PANEL), at(squares, first), at(residuals, first)
                )
                if not bits:
                    continue
                listed, count = Shortlist(at(rows, i * room), at(lowers, i * room), at(w.uppers, i * room)), counts[i]
                while bits:
                    row = first + lowest_bit(bits)
                    bits &= bits - 1
                    lower, upper = _bounds(form, w.lower[row - first], q.errors[i], squares[row], residuals[row])
                    listed.rows[count], listed.lower[count], listed.upper[count] = row, lower, upper
                    count += row < stop
                if count >= q.crowded[i]:
                    count, q.limits[i] = tighten(listed, count, k, 0.0, q.limits[i])
                    q.crowded[i] = min(2 * count, room - 2 * PANEL)
                    if count > room // 2:
                        return False
                counts[i] = count
        keep_alive(memory)
        return True

    return list_rows
