"""The vector steps of the screen. Its tiles give lower bounds, less the query's own term."""

from typing import NamedTuple

from numba import types

from knnbench.kernels.simd.codegen.host import PAIR_PRODUCT, PANEL_BYTES, ROWS, VECTORS
from knnbench.kernels.simd.codegen.vectors import F32, I32, I64, Address, Code, Pointer, Value, generated
from knnbench.kernels.simd.core import tile
from knnbench.kernels.simd.forms.form import MetricForm

WIDTH = PANEL_BYTES // 4
LANES = WIDTH // VECTORS


def _hits(code: Code, lower: list[Value], limits: Pointer, spill: Pointer) -> Value:
    """A bit for each row of the tile that has an entry under its limit. Only then does it leave the registers."""
    rows = [lower[r * VECTORS : (r + 1) * VECTORS] for r in range(ROWS)]
    under = [row[0].min(row[1]) < (limits + r).load() for r, row in enumerate(rows)]
    anywhere = under[0]
    for mask in under[1:]:
        anywhere = anywhere | mask
    bits = code.variables([code.constant(0, I64)])
    with code.when(anywhere.bits() > 0):
        tile.store(lower, spill)
        for r, mask in enumerate(under):
            bits[0] = bits[0] | (mask.bits() > 0).to(I64) << r
    return bits[0]


def _vectors(values: Pointer) -> list[Value]:
    return [(values + v * LANES).load(LANES) for v in range(VECTORS)]


class Operand(NamedTuple):
    """A strip or a panel."""

    values: Address
    steps: Address  # each row is its step times its 16-bit integers


@generated(types.int64)
def fine_tile(
    code: Code,
    form: MetricForm,
    strip: Operand,
    panel: Operand,
    d: Value,
    starts: Pointer,
    limits: Pointer,
    spill: Pointer,
) -> Value:
    return _hits(
        code, tile.tile(code, form.screen_step, strip.values, panel.values, d, _vectors(starts)), limits, spill
    )


@generated(types.int64)
def coarse_tile(
    code: Code,
    form: MetricForm,
    strip: Operand,
    panel: Operand,
    depth: Value,
    starts: Pointer,
    limits: Pointer,
    spill: Pointer,
) -> Value:
    if not PAIR_PRODUCT:
        return code.constant(0, I64)
    sums = tile.tile(code, form.coarse_step, strip.values.view(I32), panel.values.view(I32), depth)
    steps, start = _vectors(panel.steps), _vectors(starts)
    lower = [
        (sums[r * VECTORS + v].to(F32) * steps[v]).times_plus((strip.steps + r).load(), start[v])
        for r in range(ROWS)
        for v in range(VECTORS)
    ]
    return _hits(code, lower, limits, spill)


@generated(types.int64)
def lanes_under(code: Code, values: Pointer, limit: Value) -> Value:
    return (values.load(WIDTH) < limit).bits()


@generated()
def keep_least(code: Code, lower: Pointer, margins: Pointer, own: Value, least: Pointer, anew: Value) -> None:
    upper = lower.load(WIDTH) + margins.load(WIDTH) + own
    least.store(anew.choose(upper, upper.min(least.load(WIDTH))))
