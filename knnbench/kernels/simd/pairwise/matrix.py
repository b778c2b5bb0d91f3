"""Pairwise distances: each entry written once, root included, and those in doubt computed again exactly."""

import math

import numpy as np

from knnbench.kernels.bound import RUN, TINY
from knnbench.kernels.contract import Array, require_finite_inputs
from knnbench.kernels.jit import compiled, helper, inlined
from knnbench.kernels.simd.codegen.host import BLOCK_BYTES, DIFFERENCES_COST, PANEL_BYTES, ROWS
from knnbench.kernels.simd.codegen.vectors import Address, at, lowest_bit
from knnbench.kernels.simd.codegen.workspace import keep_alive, piece, workspace
from knnbench.kernels.simd.core.centre import find_centre
from knnbench.kernels.simd.core.exact import QUICK_GAP_DIMS, distance, squared_gap, unit_factor
from knnbench.kernels.simd.core.pack import pack, staging_bytes
from knnbench.kernels.simd.core.rounding import trusted_share
from knnbench.kernels.simd.core.split import split
from knnbench.kernels.simd.pairwise.steps import add_differences, add_products, finish_row
from knnbench.kernels.threads import run_all

# Packing a row costs about three distances between single rows, and setting up the tiles costs 15 more.
_PACKING_IN_PAIRS, _SET_UP_IN_PAIRS = 3, 15
_SMALL_JOB = 1 << 18
_DIRECT_UP_TO_DIMS = 16
_SLAB = 3 * RUN
# A float32 sum over more slabs than this, or more dimensions, could leave the tolerance.
_MOST_SLABS, _MOST_TILE_DIMS = 64, 1 << 18
_SAMPLES = 128


def pairwise(X_test: Array, X_train: Array, metric: str, out: Array | None = None) -> Array:
    (m, d), n, dtype = X_test.shape, len(X_train), X_test.dtype
    if out is None:
        out = np.empty((m, n), dtype)
    by_rows = m * n <= _PACKING_IN_PAIRS * (m + n) + _SET_UP_IN_PAIRS or d > _MOST_TILE_DIMS
    fill = (_fill_by_rows if by_rows else _fill_by_tiles)[dtype]
    cosine = metric == "cosine"
    if m * n * d < _SMALL_JOB:
        finite = fill(X_test, X_train, cosine, out, 0, m, 0, n)
    else:
        threads, tests, trains = split(
            m, n, (d + 24) * dtype.itemsize // 4, 40 * d, (d + 1) * dtype.itemsize + 1024 * (d > 2 * _SLAB), n
        )
        tasks = [(test.start, test.stop, train.start, train.stop) for test in tests for train in trains]
        finite = all(run_all(lambda task: fill(X_test, X_train, cosine, out, *task), tasks, threads))
    if not finite:
        require_finite_inputs(X_test, X_train)
    return out


_ARGUMENTS = "{rows}, {rows}, boolean, {real}[:, ::1], int64, int64, int64, int64"


@inlined
def _entry(a: Address, b: Address, d: int, cosine: bool, a_factor: float, b_factor: float) -> float:
    if not cosine and d <= QUICK_GAP_DIMS:
        square = squared_gap(a, b, d)
        if TINY < square < math.inf:
            return math.sqrt(square)
    return distance(a, b, d, cosine, a_factor, b_factor)


@helper
def _recomputed(a: Address, b: Address, d: int, cosine: bool) -> float:
    if cosine:
        return _entry(a, b, d, True, unit_factor(a, d), unit_factor(b, d))
    return _entry(a, b, d, False, 1.0, 1.0)


@compiled(_ARGUMENTS)
def _fill_by_rows(
    X_test: Array, X_train: Array, cosine: bool, out: Array, top: int, bottom: int, left: int, right: int
) -> bool:
    n, d = X_train.shape
    finite = True
    for first in range(left, right, 64):
        for i in range(top, bottom):
            a, row = at(X_test, i * d), at(out, i * n)
            factor = unit_factor(a, d) if cosine else 1.0
            ahead = unit_factor(at(X_train, first * d), d) if cosine else 1.0
            for j in range(first, min(first + 64, right)):
                own = ahead
                if cosine and j + 1 < right:
                    ahead = unit_factor(at(X_train, (j + 1) * d), d)
                row[j] = found = _entry(a, at(X_train, j * d), d, cosine, factor, own)
                finite &= found == found
    return finite


@helper
def _cancels_often(X_test: Array, X_train: Array, centre: Address, share: float) -> bool:
    """Would recomputing the entries that cancel cost more than direct differences for all?"""
    m, (n, d) = len(X_test), X_train.shape
    cancelling = 0
    for sample in range(_SAMPLES):
        a, b = at(X_test, sample * 7919 % m * d), at(X_train, sample * 2654435761 % n * d)
        cancelling += squared_gap(a, b, d) <= share * (squared_gap(a, centre, d) + squared_gap(b, centre, d))
    return cancelling * (1000 + 6 * d) > _SAMPLES * d * DIFFERENCES_COST


@helper
def _has_tiny_values(rows: Address, count: int) -> bool:
    """If not, no difference underflows when squared, and a sum of zero is a true zero."""
    found = False
    for position in range(count):
        size = abs(rows[position])
        found |= (size != 0) & (size < np.float32(2.0**-36))
    return found


@compiled(_ARGUMENTS)
def _fill_by_tiles(
    X_test: Array, X_train: Array, cosine: bool, out: Array, top: int, bottom: int, left: int, right: int
) -> bool:
    (n, d), real, size = X_train.shape, out.dtype, out.itemsize
    width, m = PANEL_BYTES // size, bottom - top
    # Long rows go in slabs of dimensions, so that a strip still meets several panels that are in the cache.
    slab = d if d <= 2 * _SLAB else max(_SLAB, d // (_MOST_SLABS * RUN) * RUN)
    block = width * min(max(1, BLOCK_BYTES // (slab * PANEL_BYTES)), (right - left + width - 1) // width)
    padded = (m + ROWS - 1) // ROWS * ROWS
    memory = workspace((
        size * d * padded, size * padded, size * d * block, size * block,
        8 * d, staging_bytes(d), 8 * width, size * padded * block if slab < d else ROWS * PANEL_BYTES,
    ))  # fmt: skip
    strips, test_squares = piece(memory, 0, real), piece(memory, 1, real)
    panels, train_squares = piece(memory, 2, real), piece(memory, 3, real)
    centre, staged = piece(memory, 4, np.float64), piece(memory, 5, real)
    squares, unfinished = piece(memory, 6, np.float64), piece(memory, 7, real)

    # Decided from the whole inputs, so that every task decides alike.
    share = trusted_share(d, size == 4)
    expanded = not cosine and d > _DIRECT_UP_TO_DIMS and len(X_test) * n > 100 * _SAMPLES
    if expanded:
        find_centre(at(X_test, 0), len(X_test), d, False, centre)
        for c in range(d):
            staged[c] = centre[c]
        expanded = not _cancels_often(X_test, X_train, staged, share)
    if not expanded:
        share = 0.0
        for c in range(d):
            centre[c] = 0.0
    direct = not (cosine or expanded)
    gain = -1.0 if cosine else -2.0 if expanded else 1.0

    for first in range(0, m, ROWS):
        rows, strip = at(X_test, (top + first) * d), at(strips, first * d)
        if not pack(rows, m - first, d, cosine, centre, gain, staged, strip, ROWS, squares):
            return False
        for r in range(ROWS):
            test_squares[first + r] = squares[r] / (gain * gain)
    tiny_tests = direct and _has_tiny_values(at(X_test, top * d), m * d)

    for start in range(left, right, block):
        count = min(block, right - start)
        for p in range(0, count, width):
            rows, panel = at(X_train, (start + p) * d), at(panels, p * d)
            if not pack(rows, count - p, d, cosine, centre, 1.0, staged, panel, width, squares):
                return False
            for j in range(width):
                train_squares[p + j] = squares[j]
        underflows = expanded or tiny_tests or (direct and _has_tiny_values(at(X_train, start * d), count * d))
        floor = TINY if underflows else -2.0

        for c in range(0, d, slab):
            depth = min(slab, d - c)
            for first in range(0, m, ROWS):
                for p in range(0, count, width):
                    strip, panel = at(strips, first * d + c * ROWS), at(panels, p * d + c * width)
                    spill = at(unfinished, first * block + p * ROWS if slab < d else 0)
                    if direct:
                        add_differences(strip, panel, depth, spill, c > 0)
                    else:
                        add_products(strip, panel, depth, spill, c > 0)
                    if c + depth < d:
                        continue
                    columns = min(width, count - p)
                    for r in range(min(ROWS, m - first)):
                        i = top + first + r
                        row, own = at(out, i * n + start + p), test_squares[first + r]
                        sums, others = at(spill, r * width), at(train_squares, p)
                        doubts = finish_row(sums, own, others, cosine, expanded, share, floor, row, columns)
                        doubts &= (1 << columns) - 1
                        while doubts:
                            j = lowest_bit(doubts)
                            doubts &= doubts - 1
                            row[j] = _recomputed(at(X_test, i * d), at(X_train, (start + p + j) * d), d, cosine)
    keep_alive(memory)
    return True
