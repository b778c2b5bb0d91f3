"""Euclidean distance, and its square. The screened value is the squared distance between the packed rows."""

import math
from dataclasses import replace

import numpy as np
from numba import types

from knnbench.kernels.bound import DOWN, HUGE, SAFE_HIGH, SAFE_LOW, TINY, UP
from knnbench.kernels.contract import Array
from knnbench.kernels.jit import helper, inlined
from knnbench.kernels.metrics import EUCLIDEAN, SQEUCLIDEAN
from knnbench.kernels.simd.codegen.vectors import F64, Address, Code, Pointer, Value, generated
from knnbench.kernels.simd.core import tile
from knnbench.kernels.simd.core.exact import QUICK_DIMS, QUICK_ERROR, squared_gap, sum_of_squares
from knnbench.kernels.simd.core.pack import Frame
from knnbench.kernels.simd.forms.form import MetricForm


@generated(types.float64)
def _gap(code: Code, a: Pointer, b: Pointer, d: Value) -> Value:
    return sum_of_squares(code, d, F64, lambda load: load(a) - load(b))


@generated(types.float64)
def _scaled_gap(code: Code, a: Pointer, b: Pointer, d: Value, before: Value, after: Value) -> Value:
    return sum_of_squares(code, d, F64, lambda load: (load(a) * before - load(b) * before) * after)


@helper
def _extreme_distance(a: Address, b: Address, d: int, small: bool) -> float:
    before, after = (1.0, UP) if small else (DOWN, 1.0)
    square = _scaled_gap(a, b, d, before, after)
    return math.sqrt(square) * (DOWN if small else UP) if square < math.inf else math.nan


@inlined
def _distance(a: Address, b: Address, d: int, a_factor: float, b_factor: float) -> float:
    square = _gap(a, b, d)
    return math.sqrt(square) if SAFE_LOW < square < SAFE_HIGH else _extreme_distance(a, b, d, square < 1)


@inlined
def _square(a: Address, b: Address, d: int, a_factor: float, b_factor: float) -> float:
    square = _gap(a, b, d)
    return square if SAFE_LOW < square < SAFE_HIGH else _extreme_distance(a, b, d, square < 1) ** 2


@inlined
def _quick_distance(a: Address, b: Address, d: int, a_factor: float) -> float:
    square = squared_gap(a, b, d) if d <= QUICK_DIMS else 0.0
    return math.sqrt(square) if TINY < square < math.inf else _distance(a, b, d, 1.0, 1.0)


@inlined
def _quick_square(a: Address, b: Address, d: int, a_factor: float) -> float:
    square = squared_gap(a, b, d) if d <= QUICK_DIMS else 0.0
    return square if TINY < square < math.inf else _square(a, b, d, 1.0, 1.0)


@inlined
def _is_farther(a: Address, b: Address, d: int, a_factor: float, limit: float) -> bool:
    square = squared_gap(a, b, d)
    return (square > limit * limit * (1 + 4 * QUICK_ERROR) + TINY) & (square < math.inf)


@inlined
def row_terms(square: float, error: float, d: int) -> tuple[float, float]:
    return square * (1 - error), square * (1 + error)


@inlined
def query_terms(square: float, error: float, d: int, query: Address, frame: Frame) -> tuple[float, float]:
    square /= 4  # it was packed times −2
    return square * (1 - error) - TINY, square * (1 + error) + TINY


@inlined
def _screened(distance: float, query: Address, d: int, frame: Frame) -> float:
    return (distance * frame.gain) ** 2


def _squared(roots: Array) -> Array:
    """Where a whole number has just this root, it is that number: 2, and not 2.0000000000000004."""
    squares = roots * roots
    whole = np.rint(squares)
    np.copyto(squares, whole, where=np.sqrt(whole) == roots)
    return squares


FORM = MetricForm(
    EUCLIDEAN.name,
    metric=EUCLIDEAN,
    distance=_distance,
    quick_distance=_quick_distance,
    is_farther=_is_farther,
    exact_step=tile.add_squared_difference,
    exact_finish=Value.sqrt,
    step=tile.add_squared_difference,
    finish=Value.sqrt,
    expands=True,
    underflows=True,
    screen_step=tile.add_product,
    has_byte_screen=True,
    query_gain=-2.0,
    huge_row_term=HUGE / 2,
    row_terms=row_terms,
    query_terms=query_terms,
    screened=_screened,
)

SQUARED = replace(
    FORM,
    name=SQEUCLIDEAN.name,
    metric=SQEUCLIDEAN,
    distance=_square,
    quick_distance=_quick_square,
    finish=lambda sums: sums,
    # The roots still tell rows apart where the squares overflow or underflow.
    searched_as=FORM,
    from_searched=_squared,
)
