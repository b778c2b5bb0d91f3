"""Sums over the dimensions of one pair of rows, from which each metric's form makes its exact distance.

A sum depends on the two rows alone, so the answer cannot change with the batch or the threads.
"""

import math
from collections.abc import Callable
from typing import Any

from numba import types

from knnbench.kernels.bound import DOWN, PAIRWISE_TOLERANCE, SAFE_HIGH, SAFE_LOW, UP
from knnbench.kernels.jit import helper, inlined
from knnbench.kernels.simd.codegen.vectors import F32, F64, Address, Code, Pointer, Value, generated, lanes_of, total

CHAINS = 4  # sums that run side by side, so that none waits for its last addition
# Up to here, a float32 term passes through about 128 roundings in `sum_over`, which the tolerance allows.
QUICK_DIMS = 128 * CHAINS * lanes_of(F32)
QUICK_ERROR = PAIRWISE_TOLERANCE["float32"]

Load = Callable[[Pointer], Value]


def sum_over(code: Code, d: Value, element: Any, add: Callable[[Load, Value], Value]) -> Value:
    """`add(load, so_far)` for each vector of dimensions, where `load(row)` gives a row's values as `element`."""
    lanes = lanes_of(element)
    sums = code.variables([code.constant(0, element, lanes)] * CHAINS)

    def step(position: Value, mask: Value | None, chain: int = 0) -> None:
        sums[chain] = add(lambda row: (row + position).reals(element, lanes, mask), sums[chain])

    whole = d & -(lanes * CHAINS)
    with code.loop(0, whole, lanes * CHAINS) as position:
        for chain in range(CHAINS):
            step(position + chain * lanes, None, chain)
    code.along(d, lanes, step, start=whole)
    return total(sums.get()).folded().to(F64)


def sum_of_squares(code: Code, d: Value, element: Any, term: Callable[[Load], Value]) -> Value:
    def add(load: Load, so_far: Value) -> Value:
        value = term(load)
        return value.times_plus(value, so_far)

    return sum_over(code, d, element, add)


@generated(types.float64)
def squared_gap(code: Code, a: Pointer, b: Pointer, d: Value) -> Value:
    """Σ(a − b)² in the precision of `a`: quicker for float32, and within its tolerance up to QUICK_DIMS."""
    return sum_of_squares(code, d, a.element, lambda load: load(a) - load(b))


@generated(types.float64)
def quick_product(code: Code, a: Pointer, b: Pointer, d: Value) -> Value:
    """a·b in the precision of `a`."""
    return sum_over(code, d, a.element, lambda load, so_far: load(a).times_plus(load(b), so_far))


@generated(types.float64)
def _squared_length(code: Code, a: Pointer, d: Value, factor: Value | None) -> Value:
    return sum_of_squares(code, d, F64, lambda load: load(a) * factor if factor else load(a))


@generated(types.boolean)
def is_finite(code: Code, row: Pointer, d: Value) -> Value:
    return sum_over(code, d, F64, lambda load, so_far: load(row) * 0 + so_far).equals(0)


@inlined
def unit_factor(row: Address, d: int) -> float:
    """1/‖row‖; 0 for a zero row and NaN for one that is not finite.

    For a row so short that 1/‖row‖ overflows, it is negative: minus the factor of the row times UP.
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
