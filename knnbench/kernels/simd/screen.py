"""One task of a search: run the tile over the training rows, and rank what it cannot rule out."""

import math
from typing import NamedTuple

import numpy as np
from numba import types

from knnbench.kernels.contract import Array
from knnbench.kernels.jit import compiled, helper
from knnbench.kernels.simd import tile
from knnbench.kernels.simd.bound import TINY, WILD, screen_error
from knnbench.kernels.simd.exact import unit_factor
from knnbench.kernels.simd.frame import find_centre, find_scale
from knnbench.kernels.simd.host import BLOCK_BYTES, PAIR_PRODUCT, PANEL_BYTES, ROWS, VECTORS
from knnbench.kernels.simd.pack import pack, quantize, staging_bytes
from knnbench.kernels.simd.ranking import Ranked, rank
from knnbench.kernels.simd.scratch import keep_alive, piece, workspace
from knnbench.kernels.simd.shortlist import Shortlist, tighten
from knnbench.kernels.simd.vectors import (
    F32,
    I32,
    I64,
    Address,
    Code,
    Pointer,
    Value,
    at,
    generated,
    lowest_bit,
    prefetch,
)

WIDTH = PANEL_BYTES // 4
_LANES = WIDTH // VECTORS
_BELOW_ALL = -16 * WILD


def query_bytes(d: int, k: int) -> int:
    return 4 * d + 16 * (2 * k + 2 * WIDTH) + 16 * k + 64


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
    return [(values + v * _LANES).load(_LANES) for v in range(VECTORS)]


@generated(types.int64)
def _fine_tile(
    code: Code, strip: Pointer, panel: Pointer, d: Value, starts: Pointer, limits: Pointer, spill: Pointer
) -> Value:
    return _hits(code, tile.tile(code, tile.add_product, strip, panel, d, _vectors(starts)), limits, spill)


@generated(types.int64)
def _coarse_tile(
    code: Code,
    strip: Pointer,
    panel: Pointer,
    depth: Value,
    starts: Pointer,
    limits: Pointer,
    spill: Pointer,
    strip_steps: Pointer,
    panel_steps: Pointer,
) -> Value:
    if not PAIR_PRODUCT:
        return code.constant(0, I64)
    sums = tile.tile(code, tile.add_pair_products, strip.view(I32), panel.view(I32), depth)
    steps, start = _vectors(panel_steps), _vectors(starts)
    lower = [
        (sums[r * VECTORS + v].to(F32) * steps[v]).times_plus((strip_steps + r).load(), start[v])
        for r in range(ROWS)
        for v in range(VECTORS)
    ]
    return _hits(code, lower, limits, spill)


@generated(types.int64)
def _lanes_under(code: Code, values: Pointer, limit: Value) -> Value:
    return (values.load(WIDTH) < limit).bits()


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
    block = min(n_panels, max(1, BLOCK_BYTES // (depth * PANEL_BYTES + 3 * PANEL_BYTES)))
    padded = (m + ROWS - 1) // ROWS * ROWS
    crowded = 2 * k + WIDTH // 2
    room = crowded + WIDTH + _LANES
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
        if not pack(
            at(queries, first * d), m - first, d, cosine, centre, -2 * scale, staged, strip, ROWS, squares
        ):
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
    # Ranking may take a third as long as the tile does; a row costs it as much as this many cost the tile.
    rank_cost, ranked = (1000 + 5 * d * train.itemsize) / (depth + 8), 0
    for done in range(0, n_panels, block):
        in_block = min(block, n_panels - done)
        for p in range(in_block):
            firsts[p] = first = panel_number * WIDTH
            panel_number = (panel_number + stride) % n_panels
            prefetch(at(train, panel_number * WIDTH * d), min(WIDTH * d, 1024))
            panel = at(held.values, p * depth * WIDTH)
            if not pack(
                at(train, first * d), n - first, d, cosine, centre, scale, staged, panel, WIDTH, squares
            ):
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
            strip, strip_limits = at(test.values, first * depth), at(limits, first)
            for p in range(in_block if active else 0):
                panel, starts = at(held.values, p * depth * WIDTH), at(held.lower, p * WIDTH)
                if coarse:
                    steps = at(test.steps, first), at(held.steps, p * WIDTH)
                    hits = _coarse_tile(strip, panel, depth, starts, strip_limits, spill, steps[0], steps[1])
                else:
                    hits = _fine_tile(strip, panel, depth, starts, strip_limits, spill)
                while hits:
                    r = lowest_bit(hits)
                    hits &= hits - 1
                    i = first + r
                    mine = Shortlist(
                        at(lists.rows, i * room), at(lists.lower, i * room), at(lists.upper, i * room)
                    )
                    count = counts[i]
                    lanes = _lanes_under(at(spill, r * WIDTH), limits[i])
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
                            if (
                                not patient
                                and 3 * (ranked - 8 * room) * rank_cost > m * (done + p + 1) * WIDTH
                            ):
                                stalled_at[i], limits[i] = first_index + _first_tame(mine, count), -math.inf
                            else:
                                best = Ranked(at(distances, i * k), at(indices, i * k))
                                query, rows = at(queries, i * d), at(train, 0)
                                rank(
                                    query,
                                    rows,
                                    d,
                                    cosine,
                                    mine.rows,
                                    count,
                                    first_index,
                                    best,
                                    k,
                                    work,
                                    spare,
                                )
                                limits[i] = min(
                                    limits[i], _limit_from(distances[i, k - 1], cosine, scale, test, i)
                                )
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
