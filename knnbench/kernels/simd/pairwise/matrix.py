"""Pairwise distances from end to end: choosing between rows and tiles, and sharing the matrix among the threads."""

import numpy as np

from knnbench.kernels.contract import Array, require_finite_inputs
from knnbench.kernels.metrics import Metric
from knnbench.kernels.simd import tuning
from knnbench.kernels.simd.core.rounding import MOST_TILE_DIMS
from knnbench.kernels.simd.core.split import Costs, split
from knnbench.kernels.simd.pairwise.by_rows import fill_by_rows
from knnbench.kernels.simd.pairwise.by_tiles import fill_by_tiles
from knnbench.kernels.simd.tuning import (
    PACKING_COST_IN_PAIRS,
    PACKING_COST_IN_ROWS,
    SMALL_MATRIX_COST,
    TILE_SET_UP_IN_PAIRS,
    WRITING_COST,
)
from knnbench.kernels.threads import even_slices, run_all


def pairwise(X_test: Array, X_train: Array, metric: Metric, out: Array | None = None) -> Array:
    (m, d), n, dtype = X_test.shape, len(X_train), X_test.dtype
    if out is None:
        out = np.empty((m, n), dtype)
    by_rows = m * n <= PACKING_COST_IN_PAIRS * (m + n) + TILE_SET_UP_IN_PAIRS or d > MOST_TILE_DIMS
    fill = (fill_by_rows if by_rows else fill_by_tiles)(metric)[dtype]
    if (m + PACKING_COST_IN_ROWS) * (n + PACKING_COST_IN_ROWS) * (d + WRITING_COST) < SMALL_MATRIX_COST:
        finite = fill(X_test, X_train, out, 0, m, 0, n)
    else:
        threads, tasks = _tasks(m, n, d, dtype.itemsize)
        finite = all(run_all(lambda task: fill(X_test, X_train, out, *task), tasks, threads))
    if not finite:
        require_finite_inputs(X_test, X_train)
    return out


def _tasks(m: int, n: int, d: int, itemsize: int) -> tuple[int, list[tuple[int, int, int, int]]]:
    """The threads to use, and the top, bottom, left and right of each task."""
    # A row that is summed in slabs also holds its unfinished sums.
    unfinished_bytes = tuning.BLOCK_BYTES // tuning.SLAB_DIMS if d > 2 * tuning.SLAB_DIMS else 0
    costs = Costs(pair=(d + WRITING_COST) * itemsize // 4, test_row=tuning.TEST_ROW_COST_PER_DIM * d)
    threads, tests, trains = split(m, n, costs, (d + 1) * itemsize + unfinished_bytes, most_train_parts=n)
    if (brief := -(-n // costs.brief_rows(tests[0].stop))) > len(trains):  # Ctrl-C is noticed only between tasks
        trains = even_slices(n, brief, 32)
    return threads, [(test.start, test.stop, train.start, train.stop) for test in tests for train in trains]
