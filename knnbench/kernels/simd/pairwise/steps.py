"""The vector steps of pairwise."""

from numba import types

from knnbench.kernels.simd.codegen.host import VECTORS
from knnbench.kernels.simd.codegen.vectors import I64, Code, Pointer, Value, generated, lanes_of
from knnbench.kernels.simd.core import tile


def _store(code: Code, sums: list[Value], spill: Pointer, add: Value) -> None:
    totals = code.variables(sums)
    with code.when(add):
        totals.set([value + (spill + place * value.lanes).load(value.lanes) for place, value in enumerate(sums)])
    tile.store(totals.get(), spill)


@generated()
def add_products(code: Code, strip: Pointer, panel: Pointer, d: Value, spill: Pointer, add: Value) -> None:
    _store(code, tile.tile(code, tile.add_product, strip, panel, d), spill, add)


@generated()
def add_differences(code: Code, strip: Pointer, panel: Pointer, d: Value, spill: Pointer, add: Value) -> None:
    _store(code, tile.tile(code, tile.add_squared_difference, strip, panel, d), spill, add)


@generated(types.int64)
def finish_row(
    code: Code,
    sums: Pointer,
    own_square: Value,
    squares: Pointer,
    cosine: Value,
    expanded: Value,
    share: Value,
    floor: Value,
    out: Pointer,
    count: Value,
) -> Value:
    """Write `count` distances from a row of a tile. Returns a bit for each that is in doubt."""
    lanes = lanes_of(out.element)
    doubts = code.constant(0, I64)
    for first in range(0, VECTORS * lanes, lanes):
        both = (squares + first).load(lanes) + own_square
        value = (sums + first).load(lanes)
        value = expanded.choose(value + both, value)
        # A wild row's infinite square makes the right side infinite or NaN, and so the entry doubtful.
        doubts = doubts | (~(value > both * share + floor)).bits() << first
        result = code.variables([(value + 1).max(0).min(2)])
        with code.when(~cosine):
            result[0] = value.sqrt()
        with code.when(count > first + lanes - 1):
            (out + first).store(result[0])
        with code.when(count < first + lanes):
            (out + first).store(result[0], code.first_lanes(count - first, lanes))
    return doubts
