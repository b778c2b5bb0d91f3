"""A search from end to end: the cheapest screen first, and a way on for the queries that stall it.

A screen stalls on rows that lie closer together than its bound can tell. Identical rows do, and only the
first k of each kind matter. So do the rows of a cluster that is tight for its distance from the centre;
its queries are searched again by themselves, around a centre of their own and among nearby rows only.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from knnbench.kernels.contract import FLOAT32, FLOAT64, Array, Neighbours, is_small_and_ready, result_dtype
from knnbench.kernels.metrics import Metric
from knnbench.kernels.simd import tuning
from knnbench.kernels.simd.codegen.host import PAIR_PRODUCT
from knnbench.kernels.simd.forms import FORMS
from knnbench.kernels.simd.forms.form import Form
from knnbench.kernels.simd.search.clusters import clusters
from knnbench.kernels.simd.search.copies import without_surplus_copies
from knnbench.kernels.simd.search.rows import RowReader
from knnbench.kernels.simd.search.scan import Level, scan, scan_small
from knnbench.kernels.threads import run_all, thread_count

_FITS_FLOAT32 = "?bBhHef"


def fit(X_train: Array, metric: Metric) -> Callable[[Array, int], Neighbours]:
    # Blocks are packed as they are used, so there is nothing to keep but the rows.
    return partial(_search, X_train, FORMS[metric])


def _search(X_train: Array, form: Form, X_test: Array, k: int) -> Neighbours:
    m, d = X_test.shape
    cost = (m + tuning.PAIR_COST) * len(X_train) * (d + tuning.PAIR_COST)
    if (
        cost < tuning.SMALL_SEARCH_COST
        and m * k < tuning.SMALL_SEARCH_NEIGHBOURS
        and is_small_and_ready(X_test, X_train)
    ):
        return scan_small(X_test, X_train, form, k)
    result = np.empty((m, k), result_dtype(X_test, X_train)), np.empty((m, k), np.int64)
    dtype = FLOAT32 if X_test.dtype.char in _FITS_FLOAT32 and X_train.dtype.char in _FITS_FLOAT32 else FLOAT64
    test, train = RowReader(X_test, dtype), RowReader(X_train, dtype)
    levels = [Level.FINE, Level.PATIENT]
    if PAIR_PRODUCT and d in tuning.COARSE_DIMS and m >= tuning.COARSE_QUERIES:
        levels.insert(0, Level.COARSE)

    for level in levels:
        if not (stalls := scan(test, train, form, level, result)):
            break
        test, leaders = test.subset(stalls[0]), stalls[1]
        if level is levels[0]:
            train = without_surplus_copies(train, k)
        unanswered = np.ones(test.count, bool)
        for batch in clusters(test, leaders, train, k, (form.searched_as or form).metric):
            tasks = [(test.subset(queries), train.subset(rows)) for queries, rows in batch]
            # Threads would only queue for the GIL over tasks that are mostly setting up.
            pairs = sum((queries.count + tuning.GATHERING_COST_IN_ROWS) * rows.count for queries, rows in tasks)
            work = pairs * (d + tuning.PAIR_COST)
            threads = thread_count() if work > tuning.CLUSTER_COST * len(tasks) else 1
            run_all(lambda task: scan(*task, form, Level.PATIENT, result), tasks, threads)
            for queries, _ in batch:
                unanswered[queries] = False
        if not unanswered.any():
            break
        test = test.subset(np.flatnonzero(unanswered))
    return result
