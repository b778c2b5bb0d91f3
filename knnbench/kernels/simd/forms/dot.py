"""The negated dot product, −a·b.

A query's order of the rows changes neither when it is scaled nor when they are all moved by one vector c.
So the screened value is −â·(b − c), where â has length 1, and the tile's error is at most ε‖b − c‖.
"""

import math

from numba import types

from knnbench.kernels.bound import DOWN, HUGE, SAFE_LOW, TINY, UP
from knnbench.kernels.jit import helper, inlined
from knnbench.kernels.metrics import DOT
from knnbench.kernels.simd.codegen.vectors import F64, Address, Code, Pointer, Value, generated
from knnbench.kernels.simd.core import tile
from knnbench.kernels.simd.core.exact import QUICK_DIMS, QUICK_ERROR, Load, quick_product, sum_over, unit_factor
from knnbench.kernels.simd.core.pack import Frame
from knnbench.kernels.simd.forms.form import MetricForm

# With the query's length and the rows' scale both within 2 to this power of 1, no screened product leaves float64.
_LARGEST_EXPONENT = 400
_ROOT_OF_UP = math.sqrt(UP)


@generated(types.float64)
def _product(code: Code, a: Pointer, b: Pointer, d: Value) -> Value:
    return sum_over(code, d, F64, lambda load, so_far: load(a).times_plus(load(b), so_far))


@generated(types.float64)
def _most_product(code: Code, a: Pointer, b: Pointer, d: Value) -> Value:
    """An upper bound on a·b, in the precision of `a`: each term is raised by more than rounding can take from it."""

    def add(load: Load, so_far: Value) -> Value:
        term = load(a) * load(b)
        return abs(term).times_plus(2 * QUICK_ERROR, term) + so_far

    return sum_over(code, d, a.element, add)


@generated(types.float64)
def _scaled_product(code: Code, a: Pointer, b: Pointer, d: Value, scale: Value) -> Value:
    return sum_over(code, d, F64, lambda load, so_far: (load(a) * scale).times_plus(load(b) * scale, so_far))


@inlined
def _distance(a: Address, b: Address, d: int, a_factor: float, b_factor: float) -> float:
    found = _product(a, b, d)
    return 0 - (found if SAFE_LOW < abs(found) < math.inf else _extreme_product(a, b, d, found))


@helper
def _extreme_product(a: Address, b: Address, d: int, plain: float) -> float:
    small = abs(plain) < 1
    scaled = _scaled_product(a, b, d, _ROOT_OF_UP if small else DOWN)
    if not math.isfinite(scaled):
        # If scaling up overflows, the rows are so long that what underflowed is within the tolerance.
        return plain if small else math.nan
    return scaled * DOWN if small else scaled * UP * UP


@inlined
def _quick_distance(a: Address, b: Address, d: int, a_factor: float) -> float:
    found = quick_product(a, b, d) if d <= QUICK_DIMS else 0.0
    return -found if TINY < abs(found) < math.inf else _distance(a, b, d, 1.0, 1.0)


@inlined
def _is_farther(a: Address, b: Address, d: int, a_factor: float, limit: float) -> bool:
    most = _most_product(a, b, d)
    return (most + TINY < -limit) & (most > -math.inf)


@inlined
def _row_terms(square: float, error: float, d: int) -> tuple[float, float]:
    margin = error * math.sqrt(square + TINY)
    return -margin, margin


@helper
def _query_terms(square: float, error: float, d: int, query: Address, frame: Frame) -> tuple[float, float]:
    """The float64 ranking rounds a·b, which under a large offset is far larger than the screened value."""
    if not 2.0**-_LARGEST_EXPONENT < unit_factor(query, d) < 2.0**_LARGEST_EXPONENT:
        return 0.0, math.inf
    centre_length = math.sqrt(_scaled_product(frame.centre, frame.centre, d, frame.gain))
    margin = (d + 16) * 2.0**-52 * centre_length
    return -margin, margin


@helper
def _screened(distance: float, query: Address, d: int, frame: Frame) -> float:
    return (distance + _product(query, frame.centre, d)) * unit_factor(query, d) * frame.gain


FORM = MetricForm(
    DOT.name,
    metric=DOT,
    distance=_distance,
    quick_distance=_quick_distance,
    is_farther=_is_farther,
    exact_step=tile.add_product,
    exact_finish=lambda sums: sums * -1,
    step=tile.add_product,
    test_gain=-1.0,
    finish=lambda sums: sums,
    underflows=True,
    screen_step=tile.add_product,
    query_gain=-1.0,
    moves_queries=False,
    largest_exponent=_LARGEST_EXPONENT,
    huge_row_term=-16 * HUGE,  # under every limit, as it may well be the nearest
    row_terms=_row_terms,
    query_terms=_query_terms,
    screened=_screened,
)
