"""The rows that may still be among a query's k nearest, each with bounds on its screened value."""

import math
from typing import NamedTuple

from numba import types

from knnbench.kernels.jit import helper
from knnbench.kernels.simd.codegen.vectors import F32, I32, I64, Address, Code, Pointer, Value, generated, lanes_of
from knnbench.kernels.simd.core.selection import FEW, kth_of_few


class Shortlist(NamedTuple):
    rows: Address
    lower: Address  # as the tile gave it: without the query's own term
    upper: Address


_SIGN = 1 << 31


def _place_of(number: Value) -> Value:
    """Where a float32 comes among all float32, as a positive integer."""
    bits = number.spread(1).view(I32).folded().to(I64)
    return (bits < _SIGN).choose(bits + _SIGN, bits * -1 + 2 * _SIGN)


def _number_at(place: Value) -> Value:
    bits = (place < _SIGN).choose(place * -1 + 2 * _SIGN, place - _SIGN)
    return bits.to(I32).spread(1).view(F32).folded()


@generated(types.float32)
def _kth_smallest(code: Code, values: Pointer, count: Value, k: Value) -> Value:
    """A number that at least k, and not many more, of these values do not exceed.

    It bisects on the floats' places, which takes at most 32 steps, and counts a vector at a time.
    """
    lanes = lanes_of(F32)
    extremes = code.variables([code.constant(end, F32, lanes) for end in (math.inf, -math.inf)])
    with code.loop(0, count, lanes) as position:
        loaded, present = (values + position).load(lanes), code.first_lanes(count - position, lanes)
        padded = present.choose(loaded, math.nan)  # which is never counted
        (values + position).store(padded)
        extremes.set([padded.min(extremes[0]), padded.max(extremes[1])])

    ends = code.variables([_place_of(extremes[0].folded(Value.min)) - 1, _place_of(extremes[1].folded(Value.max))])
    with code.repeat() as again:
        low, high = ends.get()
        middle = (low + high + 1) >> 1
        trial, found = _number_at(middle), code.variables([code.constant(0, I64)])
        with code.loop(0, count, lanes) as position:
            found[0] = found[0] + ((values + position).load(lanes) <= trial).bits().bit_count()
        too_few = found[0] < k
        ends.set([too_few.choose(middle, low), too_few.choose(high, middle)])
        again((too_few | (found[0] > k + (k >> 3) + 1)) & (ends[1] - ends[0] > 1))
    return _number_at(ends[1])


@helper
def limit_from_uppers(uppers: Address, count: int, k: int, query_term: float) -> float:
    """What `lower` must be under for a row to be as near as the k-th of these may be."""
    return (kth_of_few(uppers, count, k) if count <= FEW else _kth_smallest(uppers, count, k)) - query_term


@helper
def tighten(listed: Shortlist, count: int, k: int, query_term: float, limit: float) -> tuple[int, float]:
    """Drop the rows that k others certainly beat. Returns how many are left, and the new limit on `lower`."""
    limit = min(limit, limit_from_uppers(listed.upper, count, k, query_term))
    return keep_under(listed, count, limit), limit


@generated(types.int64)
def keep_under(code: Code, listed: Shortlist, count: Value, limit: Value) -> Value:
    """Drop the rows whose `lower` is not under the limit. Returns how many are left."""
    lanes, kept = lanes_of(F32), code.variables([code.constant(0, I64)])
    with code.loop(0, count, lanes) as position:
        chosen = ((listed.lower + position).load(lanes) < limit) & code.first_lanes(count - position, lanes)
        for values in listed:
            end, step = kept[0], lanes_of(values.element)
            parts = [(values + (position + first)).load(step) for first in range(0, lanes, step)]
            for number, part in enumerate(parts):
                mask = chosen.shuffled(range(number * step, (number + 1) * step))
                (values + end).store_chosen(part, mask)
                end += mask.bits().bit_count()
        kept[0] = end
    return kept[0]


@helper
def put_likeliest_last(listed: Shortlist, count: int, k: int) -> int:
    """Move the k or so rows with the least upper bounds to the end, and return where they start. Spoils `upper`."""
    kth, others = limit_from_uppers(listed.upper, count, k, 0.0), 0
    for position in range(count):
        row, lower = listed.rows[position], listed.lower[position]
        listed.rows[position], listed.lower[position] = listed.rows[others], listed.lower[others]
        listed.rows[others], listed.lower[others] = row, lower
        others += listed.upper[position] > kth
    return others
