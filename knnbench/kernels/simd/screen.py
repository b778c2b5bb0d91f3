"""One task of a search: run the tile over the training rows, and rank what it cannot rule out."""

import math
from typing import NamedTuple

import numpy as np

from knnbench.kernels.contract import Array
from knnbench.kernels.jit import compiled, helper
from knnbench.kernels.simd.bound import TINY, WILD, screen_error
from knnbench.kernels.simd.exact import unit_factor
from knnbench.kernels.simd.frame import find_centre, find_scale
from knnbench.kernels.simd.host import BLOCK_BYTES, PANEL_BYTES, ROWS
from knnbench.kernels.simd.pack import pack, quantize, staging_bytes
from knnbench.kernels.simd.ranking import Ranked, rank
from knnbench.kernels.simd.scratch import keep_alive, piece, workspace
from knnbench.kernels.simd.screen_steps import LANES, WIDTH, coarse_tile, fine_tile, keep_least, lanes_under
from knnbench.kernels.simd.shortlist import Shortlist, limit_from_uppers, tighten
from knnbench.kernels.simd.split import CLUSTER_COST
from knnbench.kernels.simd.vectors import (
    Address,
    at,
    lowest_bit,
    prefetch,
)

_BELOW_ALL = -16 * WILD


def query_bytes(d: int, k: int) -> int:
    return 4 * d + 16 * (2 * k + 2 * WIDTH) + 16 * k + 64


class Panels(NamedTuple):
    """Packed rows, and per row what turns a tile's sum into bounds on the squared distance."""

    values: Address
    steps: Address  # of the 16-bit integers
    lower: Address  # the row's term in the lower bound
    margin: Address  # what the upper bound adds to the lower


@helper
def _scattering_stride(count: int) -> int:
    """A step that visits every panel once, far from the last: sorted rows would make each one a hit."""
    stride = int(count * 0.618) | 1
    while math.gcd(stride, count) != 1:
        stride += 1
    return stride


@helper
def _limit_from(kth: float, cosine: bool, scale: float, test: Panels, i: int) -> float:
    """What a tile's sum must be under for its row to beat, or tie with, the exact distance `kth`."""
    square = 2 * kth * scale * scale if cosine else (kth * scale) ** 2
    return square * (1 + 2.0**-20) - test.lower[i] if test.margin[i] < math.inf else math.inf


@helper
def _should_stall(ranked: int, count: int, seen: int, m: int, n: int, depth: int, row_bytes: int) -> bool:
    """Would a fresh start beat ranking all that the screen lets through? Costs are in a tile's multiply-adds."""
    rank_cost = 1000 + 5 * row_bytes
    slows_the_tile = 3 * (ranked - 8 * count) * rank_cost > m * seen * (depth + 8)
    # With this share of the rows in a cluster there are 1/share of them, and each would need setting up.
    share = max(count, ranked / m) / seen
    return slows_the_tile and share * m * n * rank_cost > 3 * CLUSTER_COST / share


@compiled("{rows}, {rows}, int64, boolean, boolean, boolean, float64[:, ::1], int64[:, ::1], int64[::1]")
def screen(
    queries: Array,
    train: Array,
    first_index: int,
    cosine: bool,
    coarse: bool,
    patient: bool,
    distances: Array,
    indices: Array,
    stalled_at: Array,
) -> bool:
    """Merge these training rows into each query's best. False if an input is not finite.

    Unless `patient`, a query for which the screen rules out too little is dropped, and `stalled_at`
    gets the first row that it could not tell from its neighbours.
    """
    m, (n, d), k = len(queries), train.shape, distances.shape[1]
    depth = (d + 1) // 2 if coarse else d
    n_panels = (n + WIDTH - 1) // WIDTH
    block = min(n_panels, max(1, round(BLOCK_BYTES / ((depth + 3) * PANEL_BYTES))))
    padded = (m + ROWS - 1) // ROWS * ROWS
    crowded = 2 * k + WIDTH // 2
    room = crowded + WIDTH + LANES
    error = screen_error(d, coarse)

    per_query, per_row, listed, sorting = 8 * padded, 4 * WIDTH * block, 4 * room * m, 8 * (room + k)
    memory = workspace((
        4 * (depth * padded + d * ROWS), per_query, per_query, per_query,
        depth * per_row + d * PANEL_BYTES, per_row, per_row, per_row,
        2 * listed, listed, listed,
        sorting, sorting, sorting, sorting,
        per_query, per_query, 8 * block, 8 * d, staging_bytes(d), 8 * WIDTH, ROWS * PANEL_BYTES,
    ))  # fmt: skip
    f32, f64, i64 = np.float32, np.float64, np.int64
    test = Panels(piece(memory, 0, f32), piece(memory, 1, f32), piece(memory, 2, f32), piece(memory, 3, f32))
    held = Panels(piece(memory, 4, f32), piece(memory, 5, f32), piece(memory, 6, f32), piece(memory, 7, f32))
    lists = Shortlist(piece(memory, 8, i64), piece(memory, 9, f32), piece(memory, 10, f32))
    work = Ranked(piece(memory, 11, f64), piece(memory, 12, i64))
    spare = Ranked(piece(memory, 13, f64), piece(memory, 14, i64))
    limits, counts, firsts = piece(memory, 15, f32), piece(memory, 16, i64), piece(memory, 17, i64)
    centre, staged = piece(memory, 18, f64), piece(memory, 19, f32)
    squares, spill = piece(memory, 20, f64), piece(memory, 21, f32)

    scale = find_scale(find_centre(at(queries, 0), m, d, cosine, centre))
    for first in range(0, m, ROWS):
        strip = at(test.values, first * depth)
        if not pack(at(queries, first * d), m - first, d, cosine, centre, -2 * scale, staged, strip, ROWS, squares):
            return False
        if coarse:
            quantize(strip, d, ROWS, squares, at(test.steps, first))
        for r in range(ROWS):
            i, square = first + r, squares[r] / 4
            test.lower[i] = square * (1 - error) - TINY if square < math.inf else 0.0
            test.margin[i] = square * (1 + error) + TINY
            limits[i], counts[i] = -math.inf, 0
            if i < m and stalled_at[i] < 0:
                limits[i] = _limit_from(distances[i, k - 1], cosine, scale, test, i)
            if i < m and cosine and unit_factor(at(queries, i * d), d) == 0:
                # Every row ties for a zero query, so the first k win.
                limits[i], counts[i] = -math.inf, min(k, n)
                for row in range(counts[i]):
                    lists.rows[i * room + row] = row

    stride, panel_number = _scattering_stride(n_panels), 0
    ranked = 0
    sets, scouting = (2 * k + WIDTH - 1) // WIDTH, 1200 * (k + 4) // ((depth + 6) * WIDTH)
    for r in range(ROWS):
        limits[padded + r] = math.inf
    for done in range(0, n_panels, block):
        in_block = min(block, n_panels - done)
        for p in range(in_block):
            firsts[p] = first = panel_number * WIDTH
            panel_number = (panel_number + stride) % n_panels
            prefetch(at(train, panel_number * WIDTH * d), min(WIDTH * d, 1024))
            panel = at(held.values, p * depth * WIDTH)
            if not pack(at(train, first * d), n - first, d, cosine, centre, scale, staged, panel, WIDTH, squares):
                return False
            if coarse:
                quantize(panel, d, WIDTH, squares, at(held.steps, p * WIDTH))
            for j in range(WIDTH):
                lower = squares[j] * (1 - error) if squares[j] < math.inf else _BELOW_ALL
                held.lower[p * WIDTH + j] = lower if first + j < n else math.inf
                held.margin[p * WIDTH + j] = squares[j] * 2 * error

        for first in range(0, m, ROWS):
            active = False
            for r in range(ROWS):
                active |= limits[first + r] > -math.inf
            strip, rows_here = at(test.values, first * depth), min(ROWS, m - first)
            # Early on, nearly every row is a hit. So the first panels are gone through twice: first only
            # for the least upper bound in each lane of a few sets, which sets a limit at little cost.
            scouted = min(in_block, scouting) if done == 0 and min(in_block, scouting) > sets else 0
            for turn in range(-scouted, in_block if active else -scouted):
                p = turn if turn >= 0 else turn + scouted
                panel, starts = at(held.values, p * depth * WIDTH), at(held.lower, p * WIDTH)
                under = at(limits, first if turn >= 0 else padded)
                if coarse:
                    steps = at(test.steps, first), at(held.steps, p * WIDTH)
                    hits = coarse_tile(strip, panel, depth, starts, under, spill, steps[0], steps[1])
                else:
                    hits = fine_tile(strip, panel, depth, starts, under, spill)
                if turn < 0:
                    margins, least = at(held.margin, p * WIDTH), at(lists.upper, p % sets * WIDTH)
                    for r in range(rows_here):
                        i = first + r
                        keep_least(at(spill, r * WIDTH), margins, test.margin[i], at(least, i * room), p < sets)
                        if turn == -1:
                            limit = limit_from_uppers(at(lists.upper, i * room), sets * WIDTH, k, test.lower[i])
                            limits[i] = min(limits[i], limit)
                    continue
                while hits:
                    r = lowest_bit(hits)
                    hits &= hits - 1
                    i = first + r
                    mine = Shortlist(at(lists.rows, i * room), at(lists.lower, i * room), at(lists.upper, i * room))
                    count = counts[i]
                    lanes = lanes_under(at(spill, r * WIDTH), limits[i])
                    while lanes:
                        j = lowest_bit(lanes)
                        lanes &= lanes - 1
                        lower = spill[r * WIDTH + j]
                        mine.rows[count], mine.lower[count] = firsts[p] + j, lower
                        mine.upper[count] = lower + held.margin[p * WIDTH + j] + test.margin[i]
                        count += 1
                    if count >= crowded:
                        count, limits[i] = tighten(mine, count, k, test.lower[i], limits[i])
                        if count > crowded - (crowded - k) // 4:
                            ranked += count
                            if not patient and _should_stall(
                                ranked, count, (done + p + 1) * WIDTH, m, n, depth, d * train.itemsize
                            ):
                                stalled_at[i], limits[i] = first_index + _first_tame(mine, count), -math.inf
                            else:
                                best = Ranked(at(distances, i * k), at(indices, i * k))
                                query, rows = at(queries, i * d), at(train, 0)
                                rank(query, rows, d, cosine, mine.rows, count, first_index, best, k, work, spare)
                                limits[i] = min(limits[i], _limit_from(distances[i, k - 1], cosine, scale, test, i))
                            count = 0
                    counts[i] = count

    for i in range(m):
        mine = Shortlist(at(lists.rows, i * room), at(lists.lower, i * room), at(lists.upper, i * room))
        count = counts[i]
        if count > k:
            count, _ = tighten(mine, count, k, test.lower[i], limits[i])
        best = Ranked(at(distances, i * k), at(indices, i * k))
        rank(at(queries, i * d), at(train, 0), d, cosine, mine.rows, count, first_index, best, k, work, spare)
    keep_alive(memory)
    return True


@helper
def _first_tame(listed: Shortlist, count: int) -> int:
    for position in range(count):
        if listed.upper[position] < math.inf:
            return listed.rows[position]
    return listed.rows[0]
