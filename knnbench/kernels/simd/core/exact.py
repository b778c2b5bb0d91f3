"""The distance between two rows in float64, on any finite input. This is what search ranks by.

It depends on the two rows alone, so the answer cannot change with the batch or the threads.
"""

import math
from collections.abc import Callable

from numba import types

from knnbench.kernels.bound import DOWN, SAFE_HIGH, SAFE_LOW, UP
from knnbench.kernels.jit import helper, inlined
from knnbench.kernels.simd.codegen.vectors import F64, Address, Code, Pointer, Value, generated, lanes_of, total

_CHAINS = 4
# Up to here `squared_gap` is within the tolerance of float32.
QUICK_GAP_DIMS = 4096


def _sum_of_squares(
    code: Code, d: Value, element: object, term: Callable[[Callable[[Pointer], Value]], Value]
) -> Value:
    lanes = lanes_of(element)
    sums = code.variables([code.constant(0, element, lanes)] * _CHAINS)

    def add(position: Value, mask: Value | None, chain: int = 0) -> None:
        value = term(lambda row: (row + position).load(lanes, mask).to(element))
        sums[chain] = value.times_plus(value, sums[chain])

    whole = d & -(lanes * _CHAINS)
    with code.loop(0, whole, lanes * _CHAINS) as position:
        for chain in range(_CHAINS):
            add(position + chain * lanes, None, chain)
    code.along(d, lanes, add, start=whole)
    return total(sums.get()).folded().to(F64)


@generated(types.float64)
def squared_gap(code: Code, a: Pointer, b: Pointer, d: Value) -> Value:
    """Σ(a − b)² in the rows' own precision: quicker for float32, and good to about d/64 roundings."""
    return _sum_of_squares(code, d, a.element, lambda load: load(a) - load(b))


@generated(types.float64)
def _squared_length(code: Code, a: Pointer, d: Value, factor: Value | None) -> Value:
    return _sum_of_squares(code, d, F64, lambda load: load(a) * factor if factor else load(a))


@generated(types.float64)
def _gap(code: Code, a: Pointer, b: Pointer, d: Value) -> Value:
    return _sum_of_squares(code, d, F64, lambda load: load(a) - load(b))


@generated(types.float64)
def _scaled_gap(code: Code, a: Pointer, b: Pointer, d: Value, for_a: Value, for_b: Value) -> Value:
    return _sum_of_squares(code, d, F64, lambda load: load(a) * for_a - load(b) * for_b)


@inlined
def unit_factor(row: Address, d: int) -> float:
    """1/‖row‖; 0 for a zero row and NaN for one that is not finite.

    A row so short that this overflows gets minus the factor for the row times UP.
    """
    square = _squared_length(row, d, None)
    return 1 / math.sqrt(square) if SAFE_LOW < square < SAFE_HIGH else _extreme_factor(row, d, square)


@helper
def _extreme_factor(row: Address, d: int, square: float) -> float:
    scale = UP if square < 1 else DOWN
    square = _squared_length(row, d, scale)
    if not 0 < square < math.inf:
        return square * 0
    factor = 1 / math.sqrt(square)
    return factor * scale if factor * scale < SAFE_HIGH else -factor


@inlined
def distance(a: Address, b: Address, d: int, cosine: bool, a_factor: float, b_factor: float) -> float:
    """NaN if a row is not finite. Only cosine uses the rows' unit factors."""
    if not cosine:
        square = _gap(a, b, d)
        if SAFE_LOW < square < SAFE_HIGH:
            return math.sqrt(square)
        if square == 0 and _is_same(a, b, d):
            return 0.0
        return _extreme_euclidean(a, b, d, square < 1)
    # Half the squared gap of the unit rows: equal to 1 − cos, without its cancellation at small angles.
    if a_factor > 0 and b_factor > 0:
        return min(_scaled_gap(a, b, d, a_factor, b_factor) / 2, 2.0)
    return _extreme_cosine(a, b, d, a_factor, b_factor)


@generated(types.boolean)
def _is_same(code: Code, a: Pointer, b: Pointer, d: Value) -> Value:
    return _sum_of_squares(code, d, F64, lambda load: (load(a) - load(b)) * UP) < 2.0**-1000


@helper
def _extreme_euclidean(a: Address, b: Address, d: int, small: bool) -> float:
    before, after = (1.0, UP) if small else (DOWN, 1.0)
    square = 0.0
    for c in range(d):
        gap = (a[c] * before - b[c] * before) * after
        square += gap * gap
    return math.sqrt(square) / (before * after) if square < math.inf else math.nan


@helper
def _extreme_cosine(a: Address, b: Address, d: int, a_factor: float, b_factor: float) -> float:
    if math.isnan(a_factor + b_factor):
        return math.nan
    if a_factor == 0 or b_factor == 0:
        return 1.0
    a_lift, b_lift = (-UP if a_factor < 0 else 1.0), (-UP if b_factor < 0 else 1.0)
    square = 0.0
    for c in range(d):
        gap = a[c] * a_lift * a_factor - b[c] * b_lift * b_factor
        square += gap * gap
    return min(square / 2, 2.0)
