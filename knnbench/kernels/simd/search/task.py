"""The state of one search task, and how rows get into it."""

import math
from typing import NamedTuple

import numpy as np

from knnbench.kernels.bound import TINY, WILD
from knnbench.kernels.contract import Array
from knnbench.kernels.jit import helper, section
from knnbench.kernels.simd.codegen.host import BLOCK_BYTES, PANEL_BYTES, ROWS
from knnbench.kernels.simd.codegen.vectors import Address, at
from knnbench.kernels.simd.codegen.workspace import piece, workspace
from knnbench.kernels.simd.core.centre import find_centre, find_scale
from knnbench.kernels.simd.core.pack import pack, quantize, staging_bytes
from knnbench.kernels.simd.core.rounding import screen_error
from knnbench.kernels.simd.search.ranking import Ranked
from knnbench.kernels.simd.search.shortlist import Shortlist
from knnbench.kernels.simd.search.steps import LANES, WIDTH

_BELOW_ALL = -16 * WILD


class Panels(NamedTuple):
    """Packed rows, and per row what turns a tile's sum into bounds on the squared distance."""

    values: Address
    steps: Address  # of the 16-bit integers
    lower: Address  # the row's term in the lower bound
    margin: Address  # what the upper bound adds to the tile's sum


class Screening(NamedTuple):
    queries: Address
    train: Address
    m: int
    n: int
    d: int
    k: int
    cosine: bool
    coarse: bool
    depth: int  # of a packed row: half of d when coarse
    block: int  # panels of training rows that are held at once
    centre: Address
    scale: float
    test: Panels
    held: Panels
    firsts: Address  # each held panel's first row
    lists: Shortlist  # `room` entries for each query, tightened when `crowded`
    room: int
    crowded: int
    counts: Address
    limits: Address  # on each query's tile sums; −∞ for one that is out of the search
    work: Ranked
    spare: Ranked
    staged: Address
    squares: Address
    spill: Address


def query_bytes(d: int, k: int) -> int:
    """About what a task holds for each query."""
    return 4 * d + 16 * (2 * k + 2 * WIDTH) + 16 * k + 64


@helper
def start_screening(queries: Array, train: Array, k: int, cosine: bool, coarse: bool) -> tuple[Screening, Array]:
    """Also returns the memory, which the caller must keep alive."""
    m, (n, d) = len(queries), train.shape
    depth = (d + 1) // 2 if coarse else d
    block = min((n + WIDTH - 1) // WIDTH, max(1, round(BLOCK_BYTES / ((depth + 3) * PANEL_BYTES))))
    padded = (m + ROWS - 1) // ROWS * ROWS
    crowded = 2 * k + WIDTH // 2
    room = crowded + WIDTH + LANES

    per_query, per_row, listed, sorting = 8 * padded, 4 * WIDTH * block, 4 * room * m, 8 * (room + k)
    memory = workspace((
        4 * (depth * padded + d * ROWS), per_query, per_query, per_query,
        depth * per_row + d * PANEL_BYTES, per_row, per_row, per_row,
        2 * listed, listed, listed,
        sorting, sorting, sorting, sorting,
        per_query, per_query, 8 * block,
        8 * d, staging_bytes(d), 8 * WIDTH, ROWS * PANEL_BYTES,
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
    return Screening(
        at(queries, 0), at(train, 0), m, n, d, k, cosine, coarse, depth, block, centre, scale,
        test, held, firsts, lists, room, crowded, counts, limits, work, spare, staged, squares, spill,
    ), memory  # fmt: skip


@section
def pack_strip(s: Screening, first: int) -> bool:
    """Pack the queries from `first`. False if one is not finite."""
    rows, strip = at(s.queries, first * s.d), at(s.test.values, first * s.depth)
    finite = pack(rows, s.m - first, s.d, s.cosine, s.centre, -2 * s.scale, s.staged, strip, ROWS, s.squares)
    if s.coarse:
        quantize(strip, s.d, ROWS, s.squares, at(s.test.steps, first))
    error = screen_error(s.d, s.coarse)
    for r in range(ROWS):
        square = s.squares[r] / 4
        s.test.lower[first + r] = square * (1 - error) - TINY if square < math.inf else 0.0
        s.test.margin[first + r] = square * (1 + error) + TINY
    return finite


@section
def pack_panel(s: Screening, place: int, first: int) -> bool:
    """Pack the training rows from `first` as a panel of the block. False if one is not finite."""
    rows, panel = at(s.train, first * s.d), at(s.held.values, place * s.depth * WIDTH)
    finite = pack(rows, s.n - first, s.d, s.cosine, s.centre, s.scale, s.staged, panel, WIDTH, s.squares)
    if s.coarse:
        quantize(panel, s.d, WIDTH, s.squares, at(s.held.steps, place * WIDTH))
    error = screen_error(s.d, s.coarse)
    s.firsts[place] = first
    for j in range(WIDTH):
        lower = s.squares[j] * (1 - error) if s.squares[j] < math.inf else _BELOW_ALL
        s.held.lower[place * WIDTH + j] = lower if first + j < s.n else math.inf
        s.held.margin[place * WIDTH + j] = s.squares[j] * 2 * error
    return finite


@section
def shortlist(s: Screening, i: int) -> Shortlist:
    return Shortlist(at(s.lists.rows, i * s.room), at(s.lists.lower, i * s.room), at(s.lists.upper, i * s.room))


@section
def limit_from_distance(s: Screening, i: int, kth: float) -> float:
    """What a tile's sum must be under for its row to beat, or tie with, the exact distance `kth`."""
    square = 2 * kth * s.scale * s.scale if s.cosine else (kth * s.scale) ** 2
    return square * (1 + 2.0**-20) - s.test.lower[i] if s.test.margin[i] < math.inf else math.inf
