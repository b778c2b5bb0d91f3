"""The k-th least of some numbers, by a vectorized quickselect."""

from numba import types

from knnbench.kernels.jit import helper
from knnbench.kernels.simd.codegen.vectors import I32, I64, Address, Code, Pointer, Value, generated, lanes_of

# Up to this many are compared all with all, which takes no branch.
FEW = 32


@generated(types.int64)
def count_below(code: Code, values: Pointer, count: Value, pivot: Value) -> Value:
    lanes, found = lanes_of(values.element), code.variables([code.constant(0, I64)])

    def add(position: Value, mask: Value | None) -> None:
        below = (values + position).load(lanes) < pivot
        found[0] = found[0] + (below & mask if mask else below).bits().bit_count()

    code.along(count, lanes, add)
    return found[0]


@generated(types.int64)
def _copy_one_side(code: Code, values: Pointer, count: Value, pivot: Value, below: Value, out: Pointer) -> Value:
    """Copy the values `below` the pivot, or else those above it. `out` may be `values`."""
    lanes, kept = lanes_of(values.element), code.variables([code.constant(0, I64)])

    def copy(position: Value, mask: Value | None) -> None:
        loaded = (values + position).load(lanes)
        chosen = below.choose(loaded < pivot, loaded > pivot)
        (out + kept[0]).store_chosen(loaded, chosen)
        kept[0] = kept[0] + (chosen & mask if mask else chosen).bits().bit_count()

    code.along(count, lanes, copy)
    return kept[0]


@generated(lambda values, *_: values.dtype)
def kth_of_few(code: Code, values: Pointer, count: Value, k: Value) -> Value:
    """The greatest value that fewer than k others lie below."""
    own = values.load(FEW)
    below = code.variables([code.constant(0, I32 if lanes_of(own.element) == lanes_of(I32) else I64, FEW)])
    with code.loop(0, count) as position:
        below[0] = (own > (values + position).load()).choose(below[0] + 1, below[0])
    among_first = (below[0] < k) & code.first_lanes(count, FEW)
    return among_first.choose(own, -float("inf") if own.is_real else 0).folded(Value.max)


@helper
def kth_least(values: Address, count: int, k: int, scratch: Address) -> float:
    """Counting from 1. Integers must not be negative. Both buffers are read past `count`, by up to 32 values."""
    state = count
    while count > FEW:
        # Scattered places, so that no order of the values makes every pivot a bad one.
        state = (state * 1103515245 + 12345) & 0x7FFFFFFF
        third = count // 3
        first = state * third >> 31
        a, b, c = values[first], values[first + third], values[first + 2 * third]
        pivot = max(min(a, b), min(max(a, b), c))
        below = k <= count_below(values, count, pivot)
        kept = _copy_one_side(values, count, pivot, below, scratch)
        k -= 0 if below else count - kept
        if k <= 0:
            return pivot
        values, count = scratch, kept
    return kth_of_few(values, count, k)
