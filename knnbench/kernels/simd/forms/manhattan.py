"""Manhattan distance. Its terms are all positive, so nothing cancels, and no square can underflow.

The screened value is the distance between the packed rows. Packing and summing each move it by at most a
share of ‖a‖₁ + ‖b‖₁, which ε covers, and ‖x‖₁ ≤ √d·‖x‖.
"""

import math

from numba import types

from knnbench.kernels.bound import HUGE, TINY
from knnbench.kernels.jit import inlined
from knnbench.kernels.metrics import MANHATTAN
from knnbench.kernels.simd.codegen.vectors import F64, Address, Code, Pointer, Value, generated
from knnbench.kernels.simd.core import quantize, tile
from knnbench.kernels.simd.core.exact import QUICK_DIMS, QUICK_ERROR, is_finite, sum_over
from knnbench.kernels.simd.core.pack import Frame
from knnbench.kernels.simd.forms.form import MetricForm


@generated(types.float64)
def _sum(code: Code, a: Pointer, b: Pointer, d: Value) -> Value:
    return sum_over(code, d, F64, lambda load, so_far: abs(load(a) - load(b)) + so_far)


@generated(types.float64)
def _quick_sum(code: Code, a: Pointer, b: Pointer, d: Value) -> Value:
    return sum_over(code, d, a.element, lambda load, so_far: abs(load(a) - load(b)) + so_far)


@inlined
def _distance(a: Address, b: Address, d: int, a_factor: float, b_factor: float) -> float:
    found = _sum(a, b, d)
    return found if found < math.inf or (is_finite(a, d) and is_finite(b, d)) else math.nan


@inlined
def _quick_distance(a: Address, b: Address, d: int, a_factor: float) -> float:
    found = _quick_sum(a, b, d) if d <= QUICK_DIMS else math.inf
    return found if found < math.inf else _distance(a, b, d, 1.0, 1.0)


@inlined
def _is_farther(a: Address, b: Address, d: int, a_factor: float, limit: float) -> bool:
    found = _quick_sum(a, b, d)
    return (found > limit * (1 + 2 * QUICK_ERROR)) & (found < math.inf)


@inlined
def _row_terms(square: float, error: float, d: int) -> tuple[float, float]:
    margin = error * math.sqrt(d * (square + TINY))
    return -margin, margin


@inlined
def _query_terms(square: float, error: float, d: int, query: Address, frame: Frame) -> tuple[float, float]:
    return _row_terms(square, error, d)


@inlined
def _screened(distance: float, query: Address, d: int, frame: Frame) -> float:
    return distance * frame.gain


FORM = MetricForm(
    MANHATTAN.name,
    metric=MANHATTAN,
    distance=_distance,
    quick_distance=_quick_distance,
    is_farther=_is_farther,
    exact_step=tile.add_absolute_difference,
    exact_finish=lambda sums: sums,
    step=tile.add_absolute_difference,
    finish=lambda sums: sums,
    screen_step=tile.add_absolute_difference,
    coarse_step=tile.add_pair_maxima,
    quantize=quantize.on_grid,
    grid=quantize.grid_over,
    query_gain=1.0,
    huge_row_term=math.sqrt(HUGE) / 2,
    row_terms=_row_terms,
    query_terms=_query_terms,
    screened=_screened,
)
