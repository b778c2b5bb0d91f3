"""One task of a search: run the tile over the training rows, and rank what it cannot rule out."""

import math
from enum import IntEnum, auto
from functools import cache

from knnbench.kernels.contract import Array
from knnbench.kernels.jit import Compiled, compiled, helper, inlined, section
from knnbench.kernels.simd import tuning
from knnbench.kernels.simd.codegen.host import ROWS
from knnbench.kernels.simd.codegen.vectors import Address, at, lowest_bit, prefetch
from knnbench.kernels.simd.codegen.workspace import keep_alive
from knnbench.kernels.simd.core.exact import unit_factor
from knnbench.kernels.simd.forms.form import MetricForm
from knnbench.kernels.simd.search.ranking import NOBODY, Block, Ranked, rank
from knnbench.kernels.simd.search.shortlist import Shortlist, keep_under, limit_from_uppers, put_likeliest_last, tighten
from knnbench.kernels.simd.search.steps import WIDTH, Hits, LeastUppers, Operand, fine_tile, integer_tile, lanes_under
from knnbench.kernels.simd.search.task import Task, limit_from_distance, pack_panel, pack_strip, shortlist, start_task


class Level(IntEnum):
    """How a pass screens, and when it lets a query stall."""

    BYTES = auto()  # in 8 bits; a query stalls as soon as another way is likely to be quicker
    COARSE = auto()  # in 16 bits; likewise
    FINE = auto()  # in float32; likewise
    PATIENT = auto()  # in float32; a query stalls only if a large share of the rows tie
    SMALL = auto()  # in float32; no query stalls
    EXHAUSTIVE = auto()  # no screen

    @property
    def bits(self) -> int:
        return 8 if self is Level.BYTES else 16 if self is Level.COARSE else 32


_BYTES, _COARSE, _FINE, _PATIENT = map(int, (Level.BYTES, Level.COARSE, Level.FINE, Level.PATIENT))
# In place of the row at which a query stalled: it was on a mass of rows at its k-th distance.
TIED = NOBODY
# What is done with a list that stays crowded. To skip ties is to rank it and then list only rows that are
# clearly nearer. If k of those turn up, as they mostly do, the skipped rows did not matter.
_RANK, _SKIP_TIES, _STALL, _GIVE_UP = range(4)


@cache
def screen(form: MetricForm) -> Compiled:
    @compiled("{rows}, {stored}, int64, int64, float64[:, ::1], int64[:, ::1], int64[::1]")
    def search(
        queries: Array, train: Array, first_index: int, level: int, distances: Array, indices: Array, stalled_at: Array
    ) -> bool:
        """Merge these training rows into each query's best. False if an input is not finite.

        For a query that stalls, `stalled_at` gets TIED, or a row that the screen could not tell from the query.
        """
        bits = 8 if level == _BYTES else 16 if level == _COARSE else 32
        s, memory, centre_memory = start_task(form, queries, train, distances.shape[1], bits)
        best = Ranked(at(distances, 0), at(indices, 0))
        for first in range(0, s.m, ROWS):
            if not pack_strip(form, s, first):
                return False
            for i in range(first, first + ROWS):
                s.limits[i], s.counts[i], s.ranked[i], s.skipped_from[i] = -math.inf, 0, 0, math.inf
                s.tightened_at[i] = 2 * s.k + WIDTH // 2
                if i < s.m and stalled_at[i] < 0:
                    _enter(form, s, i, distances[i, s.k - 1])

        n_panels = (s.n + WIDTH - 1) // WIDTH
        stride, number, ranked = _scattering_stride(n_panels), 0, 0
        for done in range(0, n_panels, s.block):
            n_held = min(s.block, n_panels - done)
            for place in range(n_held):
                first, number = number * WIDTH, (number + stride) % n_panels
                prefetch(at(train, number * WIDTH * s.d), min(WIDTH * s.d, tuning.PREFETCH_VALUES))
                if not pack_panel(form, s, place, first):
                    return False
            for first in range(0, s.m, ROWS):
                if done == 0:
                    _set_first_limits(form, s, first, n_held)
                for place in range(n_held if _is_active(s, first) else 0):
                    hits = _tile(form, s, first, place, Hits(at(s.limits, first), s.spill))
                    while hits:
                        i = first + lowest_bit(hits)
                        hits &= hits - 1
                        if _record_hits(s, i, at(s.spill, (i - first) * WIDTH), place):
                            continue
                        # The bound cannot thin this list.
                        ranked += s.counts[i]
                        s.ranked[i] += s.counts[i]
                        seen, width = (done + place + 1) * WIDTH, _widest_bounds(s, i)
                        remedy = _remedy(form, s, i, level, ranked, seen, width)
                        if remedy in (_STALL, _GIVE_UP):
                            leader = first_index + _first_bounded(shortlist(s, i), s.counts[i])
                            stalled_at[i] = leader if remedy == _STALL else TIED
                            s.limits[i], s.counts[i], s.skipped_from[i] = -math.inf, 0, math.inf
                            continue
                        limit = _rank_shortlist(form, s, i, best, first_index)
                        if remedy == _SKIP_TIES:
                            s.limits[i] = s.skipped_from[i] = min(s.limits[i], limit - 1.5 * width)

        for i in range(s.m):
            if (s.counts[i] - s.k) * _rank_cost(s) > _thinning_cost(s):
                s.counts[i], _ = tighten(shortlist(s, i), s.counts[i], s.k, s.test.lower[i], s.limits[i])
            if _rank_shortlist(form, s, i, best, first_index) > s.skipped_from[i]:
                stalled_at[i] = TIED
        keep_alive(memory)
        keep_alive(centre_memory)
        return True

    return search


@section
def _enter(form: MetricForm, s: Task, i: int, kth_so_far: float) -> None:
    if (form.unit_rows or not form.moves_queries) and unit_factor(at(s.queries, i * s.d), s.d) == 0:
        # A zero query has no direction, so every row ties and the first k win.
        s.counts[i] = min(s.k, s.n)
        for row in range(s.counts[i]):
            s.lists.rows[i * s.room + row] = row
    else:
        s.limits[i] = limit_from_distance(form, s, i, kth_so_far)


@helper
def _scattering_stride(count: int) -> int:
    """A step that visits every panel once, far from the last: sorted rows would make each one a hit."""
    stride = int(count * 0.618) | 1
    while math.gcd(stride, count) != 1:
        stride += 1
    return stride


@section
def _is_active(s: Task, first: int) -> bool:
    active = False
    for i in range(first, first + ROWS):
        active |= s.limits[i] > -math.inf
    return active


@section
def _tile(form: MetricForm, s: Task, first: int, place: int, asked: Hits | LeastUppers) -> int:
    strip = Operand(at(s.test.values, first * s.depth), at(s.test.steps, first), s.test.sums)
    row = place * WIDTH
    panel = Operand(at(s.held.values, row * s.depth), at(s.held.steps, row), at(s.held.sums, row))
    starts = at(s.held.lower, row)
    if s.bits < 32:
        return integer_tile(form, s.bits, strip, panel, s.depth, starts, asked)
    return fine_tile(form, strip, panel, s.depth, starts, asked)


@section
def _set_first_limits(form: MetricForm, s: Task, first: int, n_held: int) -> None:
    """Set a strip's limits before any hit is recorded, as at first nearly every row would be one.

    The first panels are dealt into a few sets. The least upper bound in each lane of a set belongs to a row
    of its own, so k rows are within the k-th least of those.
    """
    sets = (2 * s.k + WIDTH - 1) // WIDTH
    sampled = min(n_held, tuning.HIT_COST * (s.k + 4) // ((s.depth + 6) * WIDTH))  # for about what the hits would cost
    if sampled > sets:
        # The lists are still empty, so their upper bounds lend the room.
        for i in range(first, first + ROWS):
            for position in range(sets * WIDTH):
                s.lists.upper[i * s.room + position] = math.inf
        for place in range(sampled):
            least = at(s.lists.upper, first * s.room + place % sets * WIDTH)
            _tile(form, s, first, place, LeastUppers(at(s.held.margin, place * WIDTH), least, s.room))
        for i in range(first, min(first + ROWS, s.m)):
            own = s.test.lower[i] - s.test.margin[i]
            s.limits[i] = min(s.limits[i], limit_from_uppers(at(s.lists.upper, i * s.room), sets * WIDTH, s.k, own))


@section
def _record_hits(s: Task, i: int, sums: Address, place: int) -> bool:
    """Add a tile's rows that are under the query's limit to its list. False if the list stays crowded."""
    listed, count = shortlist(s, i), s.counts[i]
    lanes = lanes_under(sums, s.limits[i])
    while lanes:
        j = lowest_bit(lanes)
        lanes &= lanes - 1
        listed.rows[count], listed.lower[count] = s.firsts[place] + j, sums[j]
        listed.upper[count] = sums[j] + s.held.margin[place * WIDTH + j] + s.test.margin[i]
        count += 1
    roomy = count < s.tightened_at[i]
    if not roomy:
        count, s.limits[i] = tighten(listed, count, s.k, s.test.lower[i], s.limits[i])
        roomy = count <= s.crowded - (s.crowded - s.k) // 4
        s.tightened_at[i] = min(count + max(count // 2, s.k + WIDTH // 2), s.crowded)
    s.counts[i] = count
    return roomy


@inlined
def _rank_cost(s: Task) -> int:
    return tuning.RANK_COST + tuning.RANK_COST_PER_DIM * s.d


@inlined
def _thinning_cost(s: Task) -> int:
    return tuning.THINNING_COST + tuning.THINNING_COST_PER_NEIGHBOUR * s.k


@section
def _rank_shortlist(form: MetricForm, s: Task, i: int, best: Ranked, first_index: int) -> float:
    """Returns the limit that the query's k-th distance now sets."""
    own = Ranked(at(best.distances, i * s.k), at(best.indices, i * s.k))
    query, listed, count = at(s.queries, i * s.d), shortlist(s, i), s.counts[i]
    # The exact distances of the likeliest rows give a lower limit than their bounds did, which spares many others.
    in_two_steps = (count - s.k) * _rank_cost(s) > 2 * _thinning_cost(s)
    later = put_likeliest_last(listed, count, s.k) if in_two_steps else 0
    while True:
        rank(form, query, Block(s.train, s.d, first_index), at(listed.rows, later), count - later, own, s.k, s.sorting)
        limit = limit_from_distance(form, s, i, own.distances[s.k - 1])
        s.limits[i], s.counts[i] = min(s.limits[i], limit), 0
        if not later:
            return limit
        count, later = keep_under(listed, later, s.limits[i]), 0


@section
def _remedy(form: MetricForm, s: Task, i: int, level: int, ranked: int, seen: int, width: float) -> int:
    """`ranked` counts the rows that all queries have had to rank, out of the first `seen`."""
    ranking = (ranked - tuning.FREE_SHORTLISTS * s.counts[i]) * _rank_cost(s)
    slows_the_tile = ranking > tuning.STALL_SHARE * s.m * seen * (s.depth + tuning.PAIR_COST)
    is_a_mass, remedy = s.ranked[i] > tuning.TIED_SHARE * seen, _RANK
    if level == _BYTES:  # the survey misjudged this query, and the next screen may well do
        remedy = _GIVE_UP if slows_the_tile else _RANK
    elif level <= _PATIENT and s.test.margin[i] == math.inf:  # the screen says nothing about this query
        remedy = _GIVE_UP if s.n >= tuning.SAMPLE_ROWS else _RANK
    elif level == _PATIENT:
        remedy = _GIVE_UP if is_a_mass and seen >= tuning.SAMPLE_ROWS else _RANK
    elif level <= _FINE and slows_the_tile:
        if not form.moves_queries or s.limits[i] + s.test.lower[i] > tuning.TIE_WIDTHS * width:
            # The crowd is not around the query but at one distance from it.
            remedy = _SKIP_TIES if is_a_mass else _RANK
        elif seen >= tuning.SAMPLE_ROWS:
            # With this share of the rows in a cluster there are 1/share of them, and each would need setting up.
            share = s.ranked[i] / seen
            cluster_cost = tuning.CLUSTER_COST + tuning.CLUSTER_COST_PER_VALUE * s.n * s.d
            if share * s.m * s.n * _rank_cost(s) > cluster_cost / share:
                remedy = _STALL
            elif share > 2 * tuning.TIED_SHARE:
                remedy = _GIVE_UP
    return remedy


@section
def _widest_bounds(s: Task, i: int) -> float:
    """The most by which the bounds of a listed row differ, huge rows aside."""
    listed, widest = shortlist(s, i), 0.0
    for position in range(s.counts[i]):
        if listed.upper[position] < math.inf:
            widest = max(widest, listed.upper[position] - listed.lower[position] - s.test.lower[i])
    return widest


@helper
def _first_bounded(listed: Shortlist, count: int) -> int:
    """A huge row says nothing of where the query lies."""
    for position in range(count):
        if listed.upper[position] < math.inf:
            return listed.rows[position]
    return listed.rows[0]
