"""Turning a float32 panel, in place, into integers: two dimensions to a lane in 16 bits, or four in 8.

For a tile of products, each row gets a step of its own. Differences need one grid for all rows.
"""

from collections.abc import Callable

from numba import types

from knnbench.kernels.bound import BYTE_ROUNDING, HUGE, LENGTH
from knnbench.kernels.simd.codegen.vectors import F32, F64, I32, Code, Pointer, Value, generated, lanes_of
from knnbench.kernels.simd.core.pack import Frame, Staging

_LANES = lanes_of(F32)
LARGEST_BYTE = 127
_ROUNDED_UP = 1 + 2.0**-9  # covers the rounding of a float32 sum of up to 16,000 terms
_GRID_POINTS = 32767  # on each side of zero
# How far a value may move, in steps of the grid: 1/2, and a little for float32's rounding of the sums.
GRID_ERROR = 0.55


def _store_integers(
    code: Code, rows: Pointer, d: Value, width: Value, bits: int, mask: Value, integers: Callable[..., Value]
) -> None:
    """`integers(values)` is called for each dimension. Those that fill up the last lane are zero."""
    per_lane = 32 // bits
    with code.loop(0, d, per_lane) as c:
        lanes = code.constant(0, I32, _LANES)
        for place in range(per_lane):
            values = (rows + (c + place) * width).load(_LANES)
            whole = integers((c + place < d).choose(values, 0) if place else values)
            lanes = lanes | (whole & (1 << bits) - 1) << bits * place
        (rows + (c >> per_lane // 2) * width).store(lanes.view(F32), mask)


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
        _store_integers(code, panel + first, d, width, 16, mask, lambda values: (values * gain).rounded().to(I32))


@generated()
def to_bytes(
    code: Code, panel: Pointer, d: Value, width: Value, staging: Staging, steps: Pointer, sums: Pointer | None
) -> None:
    """Row j becomes steps[j] times its integers, and `staging.errors` gets what that adds to its ε.

    The CPU multiplies unsigned bytes by signed ones. So the queries, which come without `sums`, are stored plus 128.
    A training row's entry in `sums` takes that away again, if the tile starts from it.
    """
    with code.loop(0, width, _LANES) as first:
        rows, largest = panel + first, code.variables([code.constant(2.0**-50, F32, _LANES)])
        with code.loop(0, d) as c:
            largest[0] = abs((rows + c * width).load(_LANES)).max(largest[0])
        gain = code.constant(LARGEST_BYTE, F32, _LANES) / largest[0]
        (steps + first).store(code.constant(1, F32, _LANES) / gain)
        totals = code.variables([code.constant(0, F32, _LANES), code.constant(0, I32, _LANES)])

        def integers(values: Value) -> Value:
            whole = (values * gain).rounded()
            lost = values.times_plus(gain, whole * -1)
            totals.set([lost.times_plus(lost, totals[0]), totals[1] + whole.to(I32)])
            return whole.to(I32) if sums else whole.to(I32) + 128

        _store_integers(code, rows, d, width, 8, code.first_lanes(width - first, _LANES), integers)
        if sums:
            (sums + first).store(totals[1] * -128)
        # A row that is shorter than one step is so small that TINY covers it.
        square = ((staging.squares + first).load(_LANES) * gain.to(F64) * gain.to(F64)).max(1)
        error = totals[0].to(F64) / square * (1 + 1 / BYTE_ROUNDING) + BYTE_ROUNDING
        (staging.errors + first).store(error * _ROUNDED_UP)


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

        _store_integers(code, panel + first, d, width, 16, code.first_lanes(width - first, _LANES), integers)
        (staging.shifts + first).store(sums[1] - sums[0].to(F64) * grid)
        (steps + first).store((grid * 2).sqrt().to(F32).spread(_LANES))
