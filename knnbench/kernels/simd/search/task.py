"""The state of one task of the screen, and how rows get into it."""

import math
from typing import NamedTuple

import numpy as np

from knnbench.kernels.bound import HUGE
from knnbench.kernels.contract import Array
from knnbench.kernels.jit import helper, inlined, section
from knnbench.kernels.simd.codegen.host import PANEL_BYTES, ROWS
from knnbench.kernels.simd.codegen.vectors import Address, at
from knnbench.kernels.simd.codegen.workspace import Piece, allocate
from knnbench.kernels.simd.core.centre import find_centre, find_scale
from knnbench.kernels.simd.core.pack import Frame, Staging, pack, staging_for
from knnbench.kernels.simd.core.quantize import GRID_ERROR, to_bytes
from knnbench.kernels.simd.core.rounding import screen_error
from knnbench.kernels.simd.forms.form import MetricForm
from knnbench.kernels.simd.search.ranking import Sorting, sorting_for
from knnbench.kernels.simd.search.shortlist import Shortlist
from knnbench.kernels.simd.search.steps import LANES, WIDTH
from knnbench.kernels.simd.tuning import BLOCK_BYTES, BYTE_CROWD

# A query with a packed square below this is far from every huge row. The screen says nothing about the others.
_LARGEST_QUERY = HUGE * 2.0**-40


class Panels(NamedTuple):
    """Packed rows, and for each what turns a tile's sum into bounds on the screened value."""

    values: Address
    steps: Address  # of the integers
    sums: Address  # what a training row's sums of 8-bit products start from
    lower: Address  # the row's term in the lower bound; a training row's is part of the tile's sum
    margin: Address  # what the upper bound adds to the tile's sum


class Task(NamedTuple):
    queries: Address
    train: Address
    m: int
    n: int
    d: int
    k: int
    bits: int  # of a packed value: 8 or 16 for an integer, 32 for a float
    error: float  # ε
    grid: float  # the step of the grid that rows are rounded to, or 0
    depth: int  # of a packed row, in lanes of 32 bits
    block: int  # panels of training rows that are held at once
    query_frame: Frame
    train_frame: Frame
    test: Panels
    held: Panels
    firsts: Address  # each held panel's first row
    lists: Shortlist  # `room` entries for each query, of which at most `crowded` may stay
    room: int
    crowded: int
    counts: Address
    tightened_at: Address  # the count at which each list is next tightened
    limits: Address  # on each query's tile sums; −∞ for one that is out of the search
    ranked: Address  # rows that each query has had to rank because its list stayed crowded
    skipped_from: Address  # the tile sum from which it has passed over tied rows, or ∞
    sorting: Sorting
    staging: Staging
    spill: Address  # the sums of a tile that has a hit


class _Centres(NamedTuple):
    found: Address
    origin: Address


def query_bytes(d: int, k: int, bits: int) -> int:
    """About what a task holds for each query: its packed row, its shortlist and its neighbours."""
    return 4 * d + 16 * ((BYTE_CROWD if bits == 8 else 2) * k + 2 * WIDTH) + 16 * k + 64


@helper
def start_task(form: MetricForm, queries: Array, train: Array, k: int, bits: int) -> tuple[Task, Array, Array]:
    """Also returns two arrays of memory, which the caller must keep alive."""
    m, (n, d) = len(queries), train.shape
    centres, centre_memory = allocate(_Centres(found=Piece(np.float64, d), origin=Piece(np.float64, d)))
    if form.moves_queries:
        find_centre(at(queries, 0), m, d, form.unit_rows, centres.found)
    else:
        find_centre(at(train, 0), n, d, form.unit_rows, centres.found)
    scale = find_scale(at(train, 0), n, d, form.unit_rows, centres.found, form.largest_exponent)
    query_frame = Frame(form.unit_rows, centres.found, form.query_gain * scale)
    if not form.moves_queries:
        for c in range(d):
            centres.origin[c] = 0.0
        query_frame = Frame(True, centres.origin, form.query_gain)

    grid = form.grid(at(queries, 0), m, d, query_frame) if bits == 16 else 0.0
    error = screen_error(d, 32 if grid else bits)
    depth = (d * bits + 31) // 32
    block = min((n + WIDTH - 1) // WIDTH, max(1, round(BLOCK_BYTES / ((depth + 3) * PANEL_BYTES))))
    padded = (m + ROWS - 1) // ROWS * ROWS
    crowded = (BYTE_CROWD if bits == 8 else 2) * k + WIDTH // 2
    room = crowded + WIDTH + LANES
    per_query, per_row = Piece(np.float32, padded), Piece(np.float32, WIDTH * block)
    listed = Piece(np.float32, room * padded)
    # A strip or panel of integers is first packed as floats, so there is room for one more.
    task, memory = allocate(
        Task(
            queries=at(queries, 0),
            train=at(train, 0),
            m=m,
            n=n,
            d=d,
            k=k,
            bits=bits,
            error=error,
            grid=grid,
            depth=depth,
            block=block,
            query_frame=query_frame,
            train_frame=Frame(form.unit_rows, centres.found, scale),
            test=Panels(
                Piece(np.float32, depth * padded + d * ROWS), per_query, Piece(np.int32, 0), per_query, per_query
            ),
            held=Panels(
                Piece(np.float32, (depth * block + d) * WIDTH),
                per_row,
                Piece(np.int32, WIDTH * block),
                per_row,
                per_row,
            ),
            firsts=Piece(np.int64, block),
            lists=Shortlist(rows=Piece(np.int64, room * m), lower=listed, upper=listed),
            room=room,
            crowded=crowded,
            counts=Piece(np.int64, padded),
            tightened_at=Piece(np.int64, padded),
            limits=per_query,
            ranked=Piece(np.int64, padded),
            skipped_from=per_query,
            sorting=sorting_for(room, k),
            staging=staging_for(np.float32, d),
            spill=Piece(np.float32, ROWS * WIDTH),
        )
    )
    return task, memory, centre_memory


@section
def pack_strip(form: MetricForm, s: Task, first: int) -> bool:
    """Pack the queries from `first`. False if one is not finite."""
    rows, strip = at(s.queries, first * s.d), at(s.test.values, first * s.depth)
    finite = pack(rows, s.m - first, s.d, s.query_frame, s.staging, strip, ROWS)
    if s.bits == 8:
        to_bytes(strip, s.d, ROWS, s.staging, at(s.test.steps, first), None)
    elif s.bits == 16:
        form.quantize(strip, s.d, ROWS, s.grid, s.staging, at(s.test.steps, first))
    for r in range(min(ROWS, s.m - first)):
        lower, upper = form.query_terms(s.staging.squares[r], _error(s, r), s.d, at(rows, r * s.d), s.train_frame)
        lower, upper = _with_grid(s, r, lower, upper)
        bounded = s.staging.squares[r] < _LARGEST_QUERY and upper < HUGE
        s.test.lower[first + r], s.test.margin[first + r] = (lower, upper) if bounded else (0.0, math.inf)
    return finite


@section
def pack_panel(form: MetricForm, s: Task, place: int, first: int) -> bool:
    """Pack the training rows from `first` as a panel of the block. False if one is not finite."""
    rows, panel = at(s.train, first * s.d), at(s.held.values, place * s.depth * WIDTH)
    finite = pack(rows, s.n - first, s.d, s.train_frame, s.staging, panel, WIDTH)
    if s.bits == 8:
        to_bytes(panel, s.d, WIDTH, s.staging, at(s.held.steps, place * WIDTH), at(s.held.sums, place * WIDTH))
    elif s.bits == 16:
        form.quantize(panel, s.d, WIDTH, s.grid, s.staging, at(s.held.steps, place * WIDTH))
    s.firsts[place] = first
    for j in range(WIDTH):
        lower, upper = form.row_terms(s.staging.squares[j], _error(s, j), s.d)
        lower, upper = _with_grid(s, j, lower, upper)
        lower = lower if upper < math.inf else form.huge_row_term
        s.held.lower[place * WIDTH + j] = lower if first + j < s.n else math.inf
        s.held.margin[place * WIDTH + j] = upper - lower
    return finite


@inlined
def _error(s: Task, row: int) -> float:
    return s.error + s.staging.errors[row] if s.bits == 8 else s.error


@inlined
def _with_grid(s: Task, row: int, lower: float, upper: float) -> tuple[float, float]:
    shift, margin = s.staging.shifts[row] if s.grid else 0.0, GRID_ERROR * s.d * s.grid
    return lower + shift - margin, upper + shift + margin


@inlined
def shortlist(s: Task, i: int) -> Shortlist:
    return Shortlist(at(s.lists.rows, i * s.room), at(s.lists.lower, i * s.room), at(s.lists.upper, i * s.room))


@inlined
def limit_from_distance(form: MetricForm, s: Task, i: int, kth: float) -> float:
    """What a tile's sum must be under for its row to beat, or tie with, the exact distance `kth`."""
    limit = math.inf
    if kth < math.inf and s.test.margin[i] < math.inf:
        screened = max(form.screened(kth, at(s.queries, i * s.d), s.d, s.train_frame), -8 * HUGE)
        limit = screened + abs(screened) * 2.0**-20 - s.test.lower[i]
    return limit
