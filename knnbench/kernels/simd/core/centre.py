"""A centre and a scale for packed rows. Any choice gives the same answer; a good one gives it sooner."""

import math

from knnbench.kernels.jit import helper
from knnbench.kernels.simd.codegen.vectors import F64, Address, Code, Pointer, Value, at, generated, lanes_of
from knnbench.kernels.simd.core.exact import unit_factor
from knnbench.kernels.simd.tuning import CENTRE_TRIPLES, SCALED_EXPONENT


@generated()
def _add_median(
    code: Code, centre: Pointer, d: Value, a: Pointer, fa: Value, b: Pointer, fb: Value, c: Pointer, fc: Value
) -> None:
    lanes = lanes_of(F64)

    def add(position: Value, mask: Value | None) -> None:
        x, y, z = ((row + position).reals(F64, lanes, mask) * f for row, f in ((a, fa), (b, fb), (c, fc)))
        (centre + position).store((centre + position).load(lanes) + x.min(y).max(x.max(y).min(z)))

    code.along(d, lanes, add)


@helper
def find_centre(rows: Address, count: int, d: int, unit_rows: bool, centre: Address) -> float:
    """Fill `centre` with a mean of medians of three, which an outlier cannot drag away. Returns its size."""
    for c in range(d + 8):
        centre[c] = 0.0
    triples = max(1, min(CENTRE_TRIPLES, count // 3))
    weight = 1 / triples
    for triple in range(triples):
        first = triple * (count // triples)
        a, b, z = at(rows, first * d), at(rows, (first + 1) % count * d), at(rows, (first + 2) % count * d)
        fa = fb = fz = 1.0
        if unit_rows:
            fa, fb, fz = max(unit_factor(a, d), 0.0), max(unit_factor(b, d), 0.0), max(unit_factor(z, d), 0.0)
        _add_median(centre, d, a, fa * weight, b, fb * weight, z, fz * weight)
    size = 0.0
    for c in range(d):
        size = max(size, abs(centre[c]))
    return size


@helper
def find_scale(size: float, largest_exponent: int) -> float:
    """A power of two that brings values of about `size` to where float32 has room on both sides."""
    if not 0 < size < math.inf:
        return 1.0
    return math.ldexp(1.0, min(max(SCALED_EXPONENT - math.frexp(size)[1], -largest_exponent), largest_exponent))
