"""Turning rows into codes."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import types

from knnbench.kernels import bound
from knnbench.kernels.codes.tuning import ENCODED_VALUES, FAR_ROW, PANEL, SAMPLED_ROWS, SPARE_RANGE
from knnbench.kernels.contract import FLOAT32, FLOAT64, Array, require_finite, row_blocks
from knnbench.kernels.jit import Compiled, compiled
from knnbench.kernels.memory import aligned_empty
from knnbench.kernels.simd.codegen.vectors import F64, I8, I32, Code, Pointer, Value, at, generated, lanes_of
from knnbench.kernels.simd.forms.form import MetricForm
from knnbench.kernels.simd.search.rows import RowReader
from knnbench.kernels.threads import run_all, thread_count

LARGEST_CODE = 127
# ε of the rounding bound. The products are exact, and their sum is rounded a few times as it is scaled.
ERROR = bound.screen_error(0.0, 8.0)
ROUNDED_UP = 1 + 2.0**-20  # covers a few float32 roundings
# The float64 ranking rounds unit rows, and dot products, by less than this share of a row's length.
_RANKING_ERROR = 2.0**-40
_LONGEST_RESIDUAL = 2.0**50  # whose square float32 holds


class Codes(NamedTuple):
    """A row x stands as (x − centre)·scale, rounded to a whole number of steps in each dimension."""

    panels: Array  # by panel, pair of dimensions and row: two codes in 16 bits
    squares: Array  # each decoded row's squared length, times 1 − ε
    residuals: Array  # r; infinite for a row that the codes say nothing about
    centre: Array
    steps: Array
    scale: float


CODES_TYPES = "int16[:, :, ::1], float32[::1], float32[::1], float64[::1], float64[::1], float64"


@np.errstate(all="ignore")
def _choose_grid(X: Array, form: MetricForm) -> tuple[Array, Array, float]:
    """The centre, the steps and the scale, from a sample.

    Any grid gives the same answer, as a value beyond it only adds to its row's r.
    """
    chosen = np.random.default_rng(0).integers(len(X), size=SAMPLED_ROWS)
    sample = form.metric.rows(X[chosen].astype(FLOAT64))
    # A few far rows must not make every step coarse.
    reach = np.abs(sample - np.sort(sample[:15], axis=0)[7]).max(axis=1)
    near = sample[~(reach > (FAR_ROW * np.median(reach) or math.inf))]
    low, high = (np.nan_to_num(end) / 2 for end in (near.min(axis=0), near.max(axis=0)))
    scale = math.ldexp(1.0, min(max(-math.frexp((high - low).max())[1], -900), 900))
    steps = np.minimum((high - low) * scale, 1) * (SPARE_RANGE / LARGEST_CODE)
    # A dimension that is constant in the sample may vary elsewhere.
    return low + high, np.maximum(steps, max(steps.mean() / 2, 2.0**-30)), scale


class _Grid(NamedTuple):
    centre: Any
    scale: Any
    steps: Any
    inverse_steps: Any


@generated(types.float64)
def _round_row(
    code: Code,
    row: Pointer,
    d: Value,
    factor: Value,
    grid: _Grid,
    out: Pointer,
    square: Pointer,
) -> Value:
    """Write the codes and their squared length, and return r²."""
    lanes, (centre, scale, steps, inverse_steps) = lanes_of(F64), grid
    sums = code.variables([code.constant(0, F64, lanes)] * 2)

    def round_part(position: Value, mask: Value | None) -> None:
        middle, step, inverse = ((p + position).load(lanes, mask) for p in (centre, steps, inverse_steps))
        value = ((row + position).reals(F64, lanes, mask) * factor - middle) * scale
        whole = (value * inverse).max(-LARGEST_CODE).min(LARGEST_CODE).rounded()
        (out.view(I8) + position).store(whole.to(I32).to(I8))
        decoded = whole * step
        sums.set([decoded.times_plus(decoded, sums[0]), (value - decoded).times_plus(value - decoded, sums[1])])

    code.along(d, lanes, round_part)
    square.store(sums[0].folded())
    return sums[1].folded()


@cache
def _encoder(form: MetricForm) -> Compiled:
    @compiled(f"{{stored}}, int64, float64, {CODES_TYPES}")
    def encode_rows(
        rows: Array,
        first: int,
        noise: float,
        panels: Array,
        squares: Array,
        residuals: Array,
        centre: Array,
        steps: Array,
        scale: float,
    ) -> None:
        (count, d), depth = rows.shape, panels.shape[1]
        pairs, inverse_steps, square = np.empty(depth + 8, np.int16), np.empty(d), np.empty(1)
        for c in range(d):
            inverse_steps[c] = 1 / steps[c]
        grid = _Grid(centre, scale, steps, inverse_steps)
        for i in range(count):
            row, number = at(rows, i * d), first + i
            factor = form.factor(row, d)
            residual = math.sqrt(_round_row(row, d, factor, grid, pairs, square))
            residual = residual * ROUNDED_UP + ERROR * math.sqrt(square[0]) + noise
            residuals[number] = residual if factor > 0 and residual < _LONGEST_RESIDUAL else math.inf
            squares[number] = square[0] * (1 - ERROR)
            out = at(panels, number // PANEL * depth * PANEL + number % PANEL)
            for pair in range(depth):
                out[pair * PANEL] = at(pairs, 0)[pair]

    return encode_rows


def encode(rows: RowReader, form: MetricForm) -> Codes:
    X, n, d = rows.matrix, rows.count, rows.width
    count = -(-n // PANEL)
    panels = aligned_empty((count, (d + 1) // 2, PANEL), np.dtype(np.int16))
    panels[-1] = 0
    squares, residuals = np.zeros((2, count * PANEL), FLOAT32)
    codes = Codes(panels, squares, residuals, *_choose_grid(X, form))
    # Differences are rounded in proportion to themselves, which ROUNDED_UP covers.
    length = 1.0 if form.unit_rows else 0.0 if form.moves_queries else float(np.abs(codes.centre).max()) * math.sqrt(d)
    noise = _RANKING_ERROR * length * codes.scale

    def encode_block(block: slice) -> None:
        stored = rows.read_as_stored(block)
        _encoder(form)[stored.dtype](stored, block.start, noise, *codes)

    run_all(encode_block, list(row_blocks(n, d, ENCODED_VALUES)), thread_count())
    if residuals.max() == math.inf:
        require_finite(X, "X_train")
    return codes
