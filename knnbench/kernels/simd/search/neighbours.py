"""A search from end to end: the cheapest screen first, and a way on for the queries that stall it.

A screen stalls on rows that lie closer together than its bound can tell. Identical rows do, and only the
first k of each kind matter. So do the rows of a cluster that is tight for its distance from the centre;
its queries are searched again by themselves, around a centre of their own and among nearby rows only.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from knnbench.kernels.contract import FLOAT32, FLOAT64, Array, Neighbours, is_small_and_ready, result_dtype
from knnbench.kernels.simd.codegen.host import PAIR_PRODUCT, ROWS
from knnbench.kernels.simd.core.split import CLUSTER_COST
from knnbench.kernels.simd.search.clusters import clusters
from knnbench.kernels.simd.search.copies import without_surplus_copies
from knnbench.kernels.simd.search.rows import RowReader
from knnbench.kernels.simd.search.scan import Level, scan, scan_small
from knnbench.kernels.threads import run_all, thread_count

# With fewer, rounding to 16 bits costs more than it saves; with more dimensions, it rules out too little.
_COARSE_DIMS, _COARSE_FROM_QUERIES = range(12, 6144), 2 * ROWS
_SMALL_JOB, _SMALL_RESULT = 2_000_000, 1200
_FITS_FLOAT32 = "?bBhHef"


def fit(X_train: Array, metric: str) -> Callable[[Array, int], Neighbours]:
    # Blocks are packed as they are used, so there is nothing to keep but the rows.
    return partial(_search, X_train, metric)


def _search(X_train: Array, metric: str, X_test: Array, k: int) -> Neighbours:
    m, d = X_test.shape
    if (m + 8) * len(X_train) * (d + 8) < _SMALL_JOB and m * k < _SMALL_RESULT and is_small_and_ready(X_test, X_train):
        return scan_small(X_test, X_train, metric == "cosine", k)
    result = np.empty((m, k), result_dtype(X_test, X_train)), np.empty((m, k), np.int64)
    dtype = FLOAT32 if X_test.dtype.char in _FITS_FLOAT32 and X_train.dtype.char in _FITS_FLOAT32 else FLOAT64
    test, train, cosine = RowReader(X_test, dtype), RowReader(X_train, dtype), metric == "cosine"
    coarse = PAIR_PRODUCT and d in _COARSE_DIMS and m >= _COARSE_FROM_QUERIES
    levels = [Level.COARSE] * bool(coarse) + [Level.FINE, Level.PATIENT]

    for level in levels:
        if not (stalls := scan(test, train, cosine, level, result)):
            break
        test, leaders = test.subset(stalls[0]), stalls[1]
        if level is levels[0]:
            train = without_surplus_copies(train, k)
        unanswered = np.ones(test.count, bool)
        for batch in clusters(test, leaders, train, k, metric):
            tasks = [(test.subset(queries), train.subset(rows)) for queries, rows in batch]
            # Threads would only queue for the GIL over tasks that are mostly setting up.
            work = sum((queries.count + 40) * rows.count * (d + 8) for queries, rows in tasks)
            threads = thread_count() if work > CLUSTER_COST * len(tasks) else 1
            run_all(lambda task: scan(*task, cosine, Level.PATIENT, result), tasks, threads)
            for queries, _ in batch:
                unanswered[queries] = False
        if not unanswered.any():
            break
        test = test.subset(np.flatnonzero(unanswered))
    return result
