"""The register tile: a strip of test rows against a panel of training rows.

One generator serves every vector width, both operations and every metric. A tile is a list of vectors,
row after row.
"""

from collections.abc import Callable
from itertools import product

from knnbench.kernels.bound import RUN
from knnbench.kernels.simd.codegen.host import PAIR_PRODUCT, QUAD_PRODUCT, ROWS, VECTORS
from knnbench.kernels.simd.codegen.vectors import I16, I32, Code, Pointer, Value, lanes_of

Step = Callable[[Value, Value, Value], Value]


def add_product(a: Value, b: Value, so_far: Value) -> Value:
    return a.times_plus(b, so_far)


def add_squared_difference(a: Value, b: Value, so_far: Value) -> Value:
    gap = a - b
    return gap.times_plus(gap, so_far)


def add_absolute_difference(a: Value, b: Value, so_far: Value) -> Value:
    return abs(a - b) + so_far


def add_pair_products(a: Value, b: Value, so_far: Value) -> Value:
    assert PAIR_PRODUCT
    name, accumulates = PAIR_PRODUCT
    if accumulates:
        return a.code.call(name, so_far.raw.type, so_far.raw, a.raw, b.raw)
    return so_far + a.code.call(name, so_far.raw.type, a.view(I16).raw, b.view(I16).raw)


def add_quad_products(a: Value, b: Value, so_far: Value) -> Value:
    assert QUAD_PRODUCT
    return a.code.call(QUAD_PRODUCT, so_far.raw.type, so_far.raw, a.raw, b.raw)


def add_pair_maxima(a: Value, b: Value, so_far: Value) -> Value:
    larger = a.view(I16).max(b.view(I16)).view(I32)
    return add_pair_products(larger, a.code.constant(0x10001, I32, a.lanes), so_far)


def tile(
    code: Code, step: Step, strip: Pointer, panel: Pointer, depth: Value, start: list[Value] | None = None
) -> list[Value]:
    """Apply `step` over `depth` dimensions. Each row's sums begin at `start`, or at zero."""
    lanes = lanes_of(panel.element)
    zeros = [code.constant(0, panel.element, lanes)] * (ROWS * VECTORS)

    def run(first: Value | int, stop: Value, initial: list[Value]) -> list[Value]:
        sums = code.variables(initial)
        with code.loop(first, stop) as c:
            b = [(panel + (c * (VECTORS * lanes) + v * lanes)).load(lanes) for v in range(VECTORS)]
            for r, v in product(range(ROWS), range(VECTORS)):
                a = (strip + (c * ROWS + r)).load().spread(lanes)
                sums[r * VECTORS + v] = step(a, b[v], sums[r * VECTORS + v])
        return sums.get()

    initial = start * ROWS if start else zeros
    if not zeros[0].is_real:
        return run(0, depth, initial)
    # Short runs keep the rounding error from growing with the depth.
    totals = code.variables(run(0, depth.min(RUN), initial))
    with code.loop(RUN, depth, RUN) as first:
        parts = run(first, depth.min(first + RUN), zeros)
        totals.set([so_far + part for so_far, part in zip(totals.get(), parts, strict=True)])
    return totals.get()


def store(values: list[Value], out: Pointer) -> None:
    for position, value in enumerate(values):
        (out + position * value.lanes).store(value)
