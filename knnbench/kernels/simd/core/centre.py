"""A centre and a scale for packed rows. Any choice gives the same answer; a good one gives it sooner.

Both are medians of medians of three, which neither outliers nor fill values in a fifth of the rows drag away.
"""

import math

import numpy as np
from numba import types

from knnbench.kernels.jit import helper, section
from knnbench.kernels.simd.codegen.vectors import F64, Address, Code, Pointer, Value, at, generated, lanes_of
from knnbench.kernels.simd.codegen.workspace import keep_alive
from knnbench.kernels.simd.core.exact import unit_factor
from knnbench.kernels.simd.tuning import CENTRE_TRIPLES, SCALE_TRIPLES, SCALED_EXPONENT


@generated()
def _median(
    code: Code, out: Pointer, d: Value, a: Pointer, fa: Value, b: Pointer, fb: Value, c: Pointer, fc: Value
) -> None:
    """Of three rows, each times its factor. Zeros follow it, up to a whole vector."""
    lanes = lanes_of(F64)
    with code.loop(0, d, lanes) as position:
        mask = code.first_lanes(d - position, lanes)
        x, y, z = ((row + position).reals(F64, lanes, mask) * factor for row, factor in ((a, fa), (b, fb), (c, fc)))
        (out + position).store(x.min(y).max(x.max(y).min(z)))


@generated(types.float64)
def _largest_offset(code: Code, row: Pointer, factor: Value, centre: Pointer, d: Value) -> Value:
    lanes = lanes_of(F64)
    largest = code.variables([code.constant(0, F64, lanes)])
    with code.loop(0, d, lanes) as position:
        mask = code.first_lanes(d - position, lanes)
        offset = (row + position).reals(F64, lanes, mask) * factor - (centre + position).load(lanes, mask)
        largest[0] = abs(offset).max(largest[0])
    return largest[0].folded(Value.max)


@helper
def _factor(row: Address, d: int, unit_rows: bool) -> float:
    return max(unit_factor(row, d), 0.0) if unit_rows else 1.0


@section
def _triples(count: int, most: int) -> int:
    """`most` is a power of 3, and so is the answer."""
    while most > 1 and 3 * most > count:
        most //= 3
    return most


@helper
def find_centre(rows: Address, count: int, d: int, unit_rows: bool, centre: Address) -> None:
    triples, stride = _triples(count, CENTRE_TRIPLES), d + 8
    medians = np.empty(triples * stride)
    for triple in range(triples):
        first, apart = triple * (count // (3 * triples)), count // 3
        a, b, c = at(rows, first * d), at(rows, (first + apart) * d), at(rows, (first + 2 * apart) * d)
        out = centre if triples == 1 else at(medians, triple * stride)
        _median(out, d, a, _factor(a, d, unit_rows), b, _factor(b, d, unit_rows), c, _factor(c, d, unit_rows))
    while triples > 1:
        triples //= 3
        for triple in range(triples):
            x, apart = at(medians, triple * stride), triples * stride
            _median(centre if triples == 1 else x, d, x, 1.0, at(x, apart), 1.0, at(x, 2 * apart), 1.0)
    keep_alive(medians)


@helper
def find_scale(rows: Address, count: int, d: int, unit_rows: bool, centre: Address, largest_exponent: int) -> float:
    """A power of two that brings a typical row's offset from the centre to where float32 has room on both sides."""
    samples = 3 * _triples(count, SCALE_TRIPLES)
    sizes = np.empty(samples)
    for sample in range(samples):
        row = at(rows, sample * count // samples * d)
        sizes[sample] = _largest_offset(row, _factor(row, d, unit_rows), centre, d)
    while samples > 1:
        samples //= 3
        for sample in range(samples):
            a, b, c = sizes[sample], sizes[sample + samples], sizes[sample + 2 * samples]
            sizes[sample] = max(min(a, b), min(max(a, b), c))
    size = sizes[0] if sizes[0] else _largest_offset(centre, 0.0, centre, d)  # most rows may be the centre itself
    if not 0 < size < math.inf:
        return 1.0
    return math.ldexp(1.0, min(max(SCALED_EXPONENT - math.frexp(size)[1], -largest_exponent), largest_exponent))
