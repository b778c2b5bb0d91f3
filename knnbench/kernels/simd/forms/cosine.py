"""Cosine distance: half the squared gap between the unit rows. The screen is Euclidean's, on those rows."""

import math

from numba import types

from knnbench.kernels.bound import HUGE, TINY, UP
from knnbench.kernels.jit import helper, inlined
from knnbench.kernels.metrics import COSINE
from knnbench.kernels.simd.codegen.vectors import F64, Address, Code, Pointer, Value, generated
from knnbench.kernels.simd.core import tile
from knnbench.kernels.simd.core.exact import QUICK_DIMS, QUICK_ERROR, quick_product, sum_of_squares, unit_factor
from knnbench.kernels.simd.core.pack import Frame
from knnbench.kernels.simd.forms import euclidean
from knnbench.kernels.simd.forms.form import MetricForm


@generated(types.float64)
def _unit_gap(code: Code, a: Pointer, b: Pointer, d: Value, a_factor: Value, b_factor: Value) -> Value:
    return sum_of_squares(code, d, F64, lambda load: load(a) * a_factor - load(b) * b_factor)


@generated(types.float64)
def _lifted_gap(code: Code, a: Pointer, b: Pointer, d: Value, a_factor: Value, b_factor: Value) -> Value:
    a_lift, b_lift = ((factor < 0).choose(code.constant(-UP, F64), 1) for factor in (a_factor, b_factor))
    return sum_of_squares(code, d, F64, lambda load: load(a) * a_lift * a_factor - load(b) * b_lift * b_factor)


@inlined
def _distance(a: Address, b: Address, d: int, a_factor: float, b_factor: float) -> float:
    """Equal to 1 − cos, without its cancellation at small angles."""
    if a_factor > 0 and b_factor > 0:
        return min(_unit_gap(a, b, d, a_factor, b_factor) / 2, 2.0)
    return _extreme_distance(a, b, d, a_factor, b_factor)


@helper
def _extreme_distance(a: Address, b: Address, d: int, a_factor: float, b_factor: float) -> float:
    if math.isnan(a_factor + b_factor):
        return math.nan
    if a_factor == 0 or b_factor == 0:
        return 1.0
    return min(_lifted_gap(a, b, d, a_factor, b_factor) / 2, 2.0)


@generated(types.float64)
def _quick_square(code: Code, a: Pointer, b: Pointer, d: Value) -> Value:
    """‖b‖² in the precision of `a`."""
    return sum_of_squares(code, d, a.element, lambda load: load(b))


@inlined
def _quick_distance(a: Address, b: Address, d: int, a_factor: float) -> float:
    square = _quick_square(a, b, d) if d <= QUICK_DIMS // 2 else 0.0  # as two sums share the tolerance
    if _fits_float32(square, a_factor):
        return min(max(1 - quick_product(a, b, d) * a_factor / math.sqrt(square), 0.0), 2.0)
    return _distance(a, b, d, a_factor, unit_factor(b, d))


@inlined
def _fits_float32(b_square: float, a_factor: float) -> bool:
    inverse = a_factor * a_factor
    return (b_square > TINY) & (b_square < HUGE) & (inverse * HUGE > 1) & (inverse * TINY < 1)


@inlined
def _is_farther(a: Address, b: Address, d: int, a_factor: float, limit: float) -> bool:
    """Is a·b/‖a‖ < (1 − limit)‖b‖? Both sides are squared, keeping their signs, which spares a root."""
    along, square, cosine = quick_product(a, b, d) * a_factor, _quick_square(a, b, d), 1 - limit - 2 * QUICK_ERROR
    return (along * abs(along) < cosine * abs(cosine) * square) & _fits_float32(square, a_factor)


@inlined
def _screened(distance: float, query: Address, d: int, frame: Frame) -> float:
    return 2 * distance * frame.gain * frame.gain


FORM = MetricForm(
    COSINE.name,
    metric=COSINE,
    unit_rows=True,
    distance=_distance,
    quick_distance=_quick_distance,
    is_farther=_is_farther,
    factor=unit_factor,
    exact_step=tile.add_squared_difference,
    exact_finish=lambda sums: sums / 2,
    step=tile.add_product,
    test_gain=-1.0,
    finish=lambda sums: (sums + 1).max(0).min(2),
    screen_step=tile.add_product,
    has_byte_screen=True,
    query_gain=-2.0,
    huge_row_term=-16 * HUGE,  # only a row too short to scale counts as huge, and it may well be the nearest
    row_terms=euclidean.row_terms,
    query_terms=euclidean.query_terms,
    screened=_screened,
)
