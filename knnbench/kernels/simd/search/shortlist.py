"""The rows that may still be among a query's k nearest, each with bounds on its squared distance."""

from typing import NamedTuple

from numba import types

from knnbench.kernels.jit import helper
from knnbench.kernels.simd.codegen.vectors import F32, I32, Address, Code, Pointer, Value, generated, lanes_of


class Shortlist(NamedTuple):
    rows: Address
    lower: Address  # as the tile gave it: without the query's own term
    upper: Address


@generated(types.float32)
def _kth_smallest(code: Code, values: Pointer, count: Value, k: Value) -> Value:
    """A number that at least k, and not many more, of these positive values do not exceed.

    Positive floats are ordered as their bits are, so this bisects on integers, counting a vector at a time.
    """
    lanes, bits = lanes_of(F32), values.view(I32)
    most = code.constant(2**31 - 1, I32, lanes)
    extremes = code.variables([most, most - most])
    with code.loop(0, count, lanes) as position:
        loaded, present = (bits + position).load(lanes), code.first_lanes(count - position, lanes)
        padded = present.choose(loaded, most)
        (bits + position).store(padded)
        extremes.set([extremes[0].min(padded), extremes[1].max(present.choose(loaded, 0))])

    ends = code.variables([extremes[0].folded(Value.min) - 1, extremes[1].folded(Value.max)])
    with code.repeat() as again:
        low, high = ends.get()
        middle = (low + high + 1) >> 1
        found = code.variables([count - count])
        with code.loop(0, count, lanes) as position:
            found[0] = found[0] + (~((bits + position).load(lanes) > middle)).bits().bit_count()
        too_few = found[0] < k
        ends.set([too_few.choose(middle, low), too_few.choose(high, middle)])
        again((too_few | (found[0] > k + (k >> 3) + 1)) & (ends[1] - ends[0] > 1))
    return ends[1].spread(1).view(F32).folded()


@helper
def limit_from_uppers(uppers: Address, count: int, k: int, query_term: float) -> float:
    """What `lower` must be under for a row to be as near as the k-th of these may be."""
    return _kth_smallest(uppers, count, k) - query_term


@helper
def tighten(listed: Shortlist, count: int, k: int, query_term: float, limit: float) -> tuple[int, float]:
    """Drop the rows that k others certainly beat. Returns how many are left, and the new limit on `lower`."""
    limit = min(limit, limit_from_uppers(listed.upper, count, k, query_term))
    kept = 0
    for position in range(count):
        lower = listed.lower[position]
        listed.rows[kept], listed.lower[kept] = listed.rows[position], lower
        listed.upper[kept] = listed.upper[position]
        kept += lower < limit
    return kept, limit
