"""The vector steps of pairwise."""

from typing import Any, NamedTuple

from numba import types

from knnbench.kernels.simd.codegen.host import VECTORS
from knnbench.kernels.simd.codegen.vectors import I64, Code, Pointer, Value, generated, lanes_of
from knnbench.kernels.simd.core import tile
from knnbench.kernels.simd.forms.form import MetricForm


class Doubt(NamedTuple):
    """A sum is in doubt unless its size is above share·(‖a‖² + ‖b‖²) + floor."""

    expanded: Any  # the tile summed −2a·b, to which the squared lengths are still to be added
    share: Any
    floor: Any


@generated()
def sum_tile(
    code: Code, form: MetricForm, expanded: Value, strip: Pointer, panel: Pointer, d: Value, sums: Pointer, add: Value
) -> None:
    """Write a tile's sums over `d` dimensions, or with `add`, add them to those of earlier dimensions."""

    def run(step: tile.Step) -> None:
        fresh = tile.tile(code, step, strip, panel, d)
        totals = code.variables(fresh)
        with code.when(add):
            totals.set([value + (sums + place * value.lanes).load(value.lanes) for place, value in enumerate(fresh)])
        tile.store(totals.get(), sums)

    with code.when(~expanded):
        run(form.step)
    if form.expands:
        with code.when(expanded):
            run(tile.add_product)


@generated(types.int64)
def finish_row(
    code: Code,
    form: MetricForm,
    doubt: Doubt,
    sums: Pointer,
    own_square: Value,
    squares: Pointer,
    out: Pointer,
    count: Value,
) -> Value:
    """Write `count` distances from a row of a tile. Returns a bit for each that is in doubt."""
    lanes = lanes_of(out.element)
    doubts = code.constant(0, I64)
    for first in range(0, VECTORS * lanes, lanes):
        both = (squares + first).load(lanes) + own_square
        value = (sums + first).load(lanes)
        if form.expands:
            value = doubt.expanded.choose(value + both, value)
        # A huge row's infinite square makes the right side infinite or NaN, and so the entry doubtful.
        doubts = doubts | (~(abs(value) > both * doubt.share + doubt.floor)).bits() << first
        distances = form.finish(value)
        with code.when(count > first + lanes - 1):
            (out + first).store(distances)
        with code.when(count < first + lanes):
            (out + first).store(distances, code.first_lanes(count - first, lanes))
    return doubts


@generated(types.boolean)
def has_tiny_values(code: Code, rows: Pointer, count: Value) -> Value:
    """If not, no term underflows, and a sum of zero needs no second opinion."""
    lanes, found = lanes_of(rows.element), code.variables([code.constant(0, I64)])

    def look(position: Value, mask: Value | None) -> None:
        size = abs((rows + position).load(lanes, mask))
        found[0] = found[0] | ((size > 0) & (size < 2.0**-36)).bits()

    code.along(count, lanes, look)
    return found[0] > 0
