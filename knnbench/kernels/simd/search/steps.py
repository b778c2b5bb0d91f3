"""The vector steps of the screen. Its tiles give lower bounds, less the query's own term."""

from typing import Any, NamedTuple

from numba import types

from knnbench.kernels.simd.codegen.host import PAIR_PRODUCT, PANEL_BYTES, QUAD_PRODUCT, ROWS, VECTORS
from knnbench.kernels.simd.codegen.vectors import F32, I32, I64, Address, Code, Pointer, Value, generated
from knnbench.kernels.simd.core import tile
from knnbench.kernels.simd.forms.form import MetricForm

WIDTH = PANEL_BYTES // 4
LANES = WIDTH // VECTORS


class Hits(NamedTuple):
    """Asks a tile for a bit for each row with an entry under its limit. Only then does it leave the registers."""

    limits: Address
    spill: Address


class LeastUppers(NamedTuple):
    """Asks a tile to lower each row's least upper bounds, lane by lane. They lack the query's own term."""

    margins: Address
    least: Address
    stride: Any  # from one row's to the next


def _answer(code: Code, lower: list[Value], asked: Hits | LeastUppers) -> Value:
    return _hits(code, lower, *asked) if isinstance(asked, Hits) else _keep_least(code, lower, *asked)


def _keep_least(code: Code, lower: list[Value], margins: Pointer, least: Pointer, stride: Value) -> Value:
    for v, margin in enumerate(_vectors(margins)):
        for r in range(ROWS):
            place = least + (stride * r + v * LANES)
            place.store((lower[r * VECTORS + v] + margin).min(place.load(LANES)))
    return code.constant(0, I64)


def _hits(code: Code, lower: list[Value], limits: Pointer, spill: Pointer) -> Value:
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
    steps: Address  # each row is its step times its integers
    sums: Address  # what a panel's sums of 8-bit products start from


@generated(types.int64)
def fine_tile(
    code: Code,
    form: MetricForm,
    strip: Operand,
    panel: Operand,
    d: Value,
    starts: Pointer,
    asked: Hits | LeastUppers,
) -> Value:
    return _answer(code, tile.tile(code, form.screen_step, strip.values, panel.values, d, _vectors(starts)), asked)


@generated(types.int64)
def integer_tile(
    code: Code,
    form: MetricForm,
    bits: Value,
    strip: Operand,
    panel: Operand,
    depth: Value,
    starts: Pointer,
    asked: Hits | LeastUppers,
) -> Value:
    if not PAIR_PRODUCT:
        return code.constant(0, I64)
    operands = strip.values.view(I32), panel.values.view(I32), depth
    sums = code.variables([code.constant(0, I32, LANES)] * (ROWS * VECTORS))
    if QUAD_PRODUCT and form.has_byte_screen:
        with code.builder.if_else(bits.equals(8).raw) as (in_bytes, otherwise):
            with in_bytes:
                sums.set(tile.tile(code, tile.add_quad_products, *operands, _vectors(panel.sums)))
            with otherwise:
                sums.set(tile.tile(code, form.coarse_step, *operands))
    else:
        sums.set(tile.tile(code, form.coarse_step, *operands))
    steps, start = _vectors(panel.steps), _vectors(starts)
    lower = [
        (sums[r * VECTORS + v].to(F32) * steps[v]).times_plus((strip.steps + r).load(), start[v])
        for r in range(ROWS)
        for v in range(VECTORS)
    ]
    return _answer(code, lower, asked)


@generated(types.int64)
def lanes_under(code: Code, values: Pointer, limit: Value) -> Value:
    return (values.load(WIDTH) < limit).bits()
