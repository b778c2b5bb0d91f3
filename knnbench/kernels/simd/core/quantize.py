"""Turning a float32 panel, in place, into 16-bit integers with two dimensions to a lane.

For a tile of products, each row gets a step of its own. Differences need one grid for all rows.
"""

from collections.abc import Callable

from numba import types

from knnbench.kernels.bound import HUGE, LENGTH
from knnbench.kernels.simd.codegen.vectors import F32, F64, I32, Code, Pointer, Value, generated, lanes_of
from knnbench.kernels.simd.core.pack import Frame, Staging

_LANES = lanes_of(F32)
_GRID_POINTS = 32767  # on each side of zero
# How far a value may move, in steps of the grid: 1/2, and a little for float32's rounding of the sums.
GRID_ERROR = 0.55


def _store_pairs(
    code: Code, rows: Pointer, d: Value, width: Value, mask: Value, integers: Callable[..., Value]
) -> None:
    """`integers(values)` is called for each dimension. The one that pads an odd d is zero."""
    with code.loop(0, d, 2) as c:
        low = integers((rows + c * width).load(_LANES))
        high = integers((c + 1 < d).choose((rows + (c + 1) * width).load(_LANES), 0))
        (rows + (c >> 1) * width).store((low & 0xFFFF | high << 16).view(F32), mask)


@generated()
def by_length(
    code: Code, panel: Pointer, d: Value, width: Value, grid: Value, staging: Staging, steps: Pointer
) -> None:
    """Row j becomes steps[j] times its integers, which have the length LENGTH."""
    with code.loop(0, width, _LANES) as first:
        # Underflow may have shortened a tiny row's square, and its integers must not overflow.
        length = (staging.squares + first).load(_LANES).max(2.0**-100).min(HUGE).sqrt()
        (steps + first).store((length * (1 / LENGTH)).to(F32))
        gain = (code.constant(LENGTH, F64, _LANES) / length).to(F32)
        mask = code.first_lanes(width - first, _LANES)
        _store_pairs(code, panel + first, d, width, mask, lambda values: (values * gain).rounded().to(I32))


@generated(types.float64)
def grid_over(code: Code, queries: Pointer, m: Value, d: Value, frame: Frame) -> Value:
    """The step of a grid that just covers the packed queries, huge ones aside."""
    lanes = lanes_of(F64)
    largest = code.variables([code.constant(2.0**-60, F64, lanes)])
    with code.loop(0, m) as i:

        def widen(position: Value, mask: Value | None) -> None:
            row, centre = queries + (i * d + position), frame.centre + position
            size = abs((row.reals(F64, lanes, mask) - centre.load(lanes, mask)) * frame.gain)
            largest[0] = (size * size < HUGE).choose(size.max(largest[0]), largest[0])

        code.along(d, lanes, widen)
    return largest[0].folded(Value.max) / _GRID_POINTS


@generated()
def on_grid(code: Code, panel: Pointer, d: Value, width: Value, grid: Value, staging: Staging, steps: Pointer) -> None:
    """For Σ|a − b| = 2Σmax(a, b) − Σa − Σb. Two steps make the 2, and each row's shift is its own term.

    A training value beyond the grid is cut to its edge. Every query lies within, so what was cut off adds
    the same to each of the row's distances, and goes into the shift.
    """
    edge, gain = (grid * _GRID_POINTS).to(F32), (code.constant(1, F64) / grid).to(F32)
    with code.loop(0, width, _LANES) as first:
        sums = code.variables([code.constant(0, I32, _LANES), code.constant(0, F64, _LANES)])

        def integers(values: Value) -> Value:
            within = values.min(edge).max(edge * -1)
            rounded = (within * gain).rounded().to(I32)
            sums.set([sums[0] + rounded, sums[1] + abs(values - within).to(F64)])
            return rounded

        _store_pairs(code, panel + first, d, width, code.first_lanes(width - first, _LANES), integers)
        (staging.shifts + first).store(sums[1] - sums[0].to(F64) * grid)
        (steps + first).store((grid * 2).sqrt().to(F32).spread(_LANES))
