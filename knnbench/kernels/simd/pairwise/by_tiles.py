"""Pairwise distances by tiles: each entry is written once, finished, and those in doubt are computed again exactly."""

from functools import cache
from typing import NamedTuple

import numpy as np

from knnbench.kernels.bound import TINY
from knnbench.kernels.contract import Array
from knnbench.kernels.jit import Compiled, compiled, helper
from knnbench.kernels.metrics import Metric
from knnbench.kernels.simd import tuning
from knnbench.kernels.simd.codegen.host import PANEL_BYTES, ROWS
from knnbench.kernels.simd.codegen.vectors import Address, at, lowest_bit, prefetch
from knnbench.kernels.simd.codegen.workspace import Piece, allocate, keep_alive
from knnbench.kernels.simd.core.centre import find_centre
from knnbench.kernels.simd.core.exact import squared_gap
from knnbench.kernels.simd.core.pack import Frame, Staging, pack, staging_for
from knnbench.kernels.simd.core.rounding import slab_dims, trusted_share
from knnbench.kernels.simd.forms import FORMS
from knnbench.kernels.simd.forms.form import MetricForm
from knnbench.kernels.simd.pairwise.steps import Doubt, finish_row, has_tiny_values, sum_tile


class _Workspace(NamedTuple):
    strips: Address  # all of the task's test rows, packed
    test_squares: Address
    panels: Address  # a block of its training rows
    train_squares: Address
    sums: Address  # of one tile; or of each tile of the block, where rows are summed in slabs
    centre: Address
    staging: Staging


@cache
def fill_by_tiles(metric: Metric) -> Compiled:
    form = FORMS[metric]

    @compiled("{rows}, {rows}, {real}[:, ::1], int64, int64, int64, int64")
    def fill(X_test: Array, X_train: Array, out: Array, top: int, bottom: int, left: int, right: int) -> bool:
        """Fill out[top:bottom, left:right]. False if an input is not finite."""
        (n, d), real, m = X_train.shape, out.dtype, bottom - top
        width, slab, padded = PANEL_BYTES // out.itemsize, slab_dims(d), (m + ROWS - 1) // ROWS * ROWS
        block = width * min(max(1, tuning.BLOCK_BYTES // (slab * PANEL_BYTES)), (right - left + width - 1) // width)
        w, memory = allocate(
            _Workspace(
                strips=Piece(real, d * padded),
                test_squares=Piece(real, padded),
                panels=Piece(real, d * block),
                train_squares=Piece(real, block),
                sums=Piece(real, padded * block if slab < d else ROWS * width),
                centre=Piece(np.float64, d),
                staging=staging_for(real, d),
            )
        )
        share = trusted_share(d, out.itemsize == 4)
        expanded = form.expands and _expansion_repays(X_test, X_train, share, w.centre, w.staging.rows)
        if not expanded:
            share = 0.0
            for c in range(d):
                w.centre[c] = 0.0
        test_frame = Frame(form.unit_rows, w.centre, -2.0 if expanded else form.test_gain)
        train_frame = Frame(form.unit_rows, w.centre, 1.0)

        for first in range(0, m, ROWS):
            rows, strip = at(X_test, (top + first) * d), at(w.strips, first * d)
            if not pack(rows, m - first, d, test_frame, w.staging, strip, ROWS):
                return False
            for r in range(ROWS):
                w.test_squares[first + r] = w.staging.squares[r] / test_frame.gain**2
        tests_underflow = expanded or (form.underflows and has_tiny_values(at(X_test, top * d), m * d))

        for start in range(left, right, block):
            count = min(block, right - start)
            for p in range(0, count, width):
                rows, panel = at(X_train, (start + p) * d), at(w.panels, p * d)
                if not pack(rows, count - p, d, train_frame, w.staging, panel, width):
                    return False
                for j in range(width):
                    w.train_squares[p + j] = w.staging.squares[j]
            underflows = tests_underflow or (form.underflows and has_tiny_values(at(X_train, start * d), count * d))
            doubt = Doubt(expanded, share, TINY if underflows else -1.0)

            for c in range(0, d, slab):
                depth = min(slab, d - c)
                for first in range(0, m, ROWS):
                    for p in range(0, count, width):
                        strip, panel = at(w.strips, first * d + c * ROWS), at(w.panels, p * d + c * width)
                        sums = at(w.sums, first * block + p * ROWS if slab < d else 0)
                        if c + depth == d and out.size > tuning.CACHED_RESULT:
                            for i in range(top + first, min(top + first + ROWS, bottom)):
                                prefetch(at(out, i * n + start + p + width), width)  # the next tile's entries
                        sum_tile(form, expanded, strip, panel, depth, sums, c > 0)
                        if c + depth < d:
                            continue
                        columns, others = min(width, count - p), at(w.train_squares, p)
                        for r in range(min(ROWS, m - first)):
                            i = top + first + r
                            row, own = at(out, i * n + start + p), w.test_squares[first + r]
                            doubts = finish_row(form, doubt, at(sums, r * width), own, others, row, columns)
                            doubts &= (1 << columns) - 1
                            while doubts:
                                j = lowest_bit(doubts)
                                doubts &= doubts - 1
                                row[j] = _recomputed(form, at(X_test, i * d), at(X_train, (start + p + j) * d), d)
        keep_alive(memory)
        return True

    return fill


@helper
def _recomputed(form: MetricForm, a: Address, b: Address, d: int) -> float:
    return form.quick_distance(a, b, d, form.factor(a, d))


@helper
def _expansion_repays(X_test: Array, X_train: Array, share: float, centre: Address, rounded_centre: Address) -> bool:
    """Would recomputing the entries that cancel around `centre`, which this fills, cost less than direct differences?

    It is decided from the whole inputs, so that every task decides alike.
    """
    m, (n, d), samples = len(X_test), X_train.shape, tuning.CANCELLING_SAMPLES
    if d <= tuning.DIRECT_DIMS or m * n <= tuning.PAIRS_PER_SAMPLE * samples:
        return False
    find_centre(at(X_test, 0), m, d, False, centre)
    for c in range(d):
        rounded_centre[c] = centre[c]
    cancelling = 0
    for sample in range(samples):
        a, b = at(X_test, sample * 7919 % m * d), at(X_train, sample * 2654435761 % n * d)  # primes, to scatter them
        lengths = squared_gap(a, rounded_centre, d) + squared_gap(b, rounded_centre, d)
        cancelling += squared_gap(a, b, d) <= share * lengths
    recomputing = tuning.RECOMPUTE_COST + tuning.RECOMPUTE_COST_PER_DIM * d
    return cancelling * recomputing <= samples * d * tuning.DIFFERENCE_COST
