"""A search from end to end: the cheapest screen first, and a way on for the queries that stall it.

A survey first says whether a screen in 8 bits will do, or whether the rows fall into clusters to be searched apart.

A screen stalls on rows that lie closer together than its bound can tell:

- Identical rows. Only the first k of each kind matter, and identical queries need only one search.
- A cluster that is tight for its distance from the centre. Its queries are searched again by themselves,
  around a centre of their own and among nearby rows only.
- Rows that tie at a query's k-th distance. A few are ranked; if they are many, every distance is computed.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from knnbench.errors import InputError
from knnbench.kernels.contract import FLOAT32, FLOAT64, Array, Neighbours, is_small_and_ready, result_dtype
from knnbench.kernels.metrics import Metric
from knnbench.kernels.simd import tuning
from knnbench.kernels.simd.codegen.host import PAIR_PRODUCT
from knnbench.kernels.simd.forms import FORMS
from knnbench.kernels.simd.forms.form import MetricForm
from knnbench.kernels.simd.search.clusters import Limits, clusters
from knnbench.kernels.simd.search.copies import first_copies, without_surplus_copies
from knnbench.kernels.simd.search.rows import RowReader
from knnbench.kernels.simd.search.scan import Stalled, scan, scan_small
from knnbench.kernels.simd.search.screen import TIED, Level
from knnbench.kernels.simd.search.survey import survey
from knnbench.kernels.threads import run_all, thread_count

_FITS_FLOAT32 = "?bBhHef"


def fit(X_train: Array, metric: Metric) -> Callable[[Array, int], Neighbours]:
    # Blocks are packed as they are used, so there is nothing to keep but the rows.
    return partial(_search, X_train, FORMS[metric])


def _search(X_train: Array, form: MetricForm, X_test: Array, k: int) -> Neighbours:
    m, d = X_test.shape
    cost = (m + tuning.PAIR_COST) * len(X_train) * (d + tuning.PAIR_COST)
    is_small = cost < tuning.SMALL_SEARCH_COST and m * k < tuning.SMALL_SEARCH_NEIGHBOURS
    if is_small and is_small_and_ready(X_test, X_train) and (found := scan_small(X_test, X_train, form, k)):
        return form.as_result(found[0], X_test.dtype), found[1]
    result = np.empty((m, k), result_dtype(X_test, X_train)), np.empty((m, k), np.int64)
    dtype = FLOAT32 if X_test.dtype.char in _FITS_FLOAT32 and X_train.dtype.char in _FITS_FLOAT32 else FLOAT64
    test, train = RowReader(X_test, dtype), RowReader(X_train, dtype)
    levels = [Level.FINE, Level.PATIENT]
    if PAIR_PRODUCT and d in tuning.COARSE_DIMS and m >= tuning.COARSE_QUERIES:
        levels.insert(0, Level.COARSE)
    left = _after_shortcuts(test, train, form, result)
    if left.count and (stalled := scan(left, train, form, levels[0], result)):
        originals = first_copies(test.subset(stalled.queries))
        distinct = stalled.take(originals == np.arange(len(originals)))
        _Detour(test, without_surplus_copies(train, k), form, result).answer(distinct, levels[1:])
        for part in result:
            part[stalled.queries] = part[stalled.queries[originals]]
    return result


def _after_shortcuts(test: RowReader, train: RowReader, form: MetricForm, result: Neighbours) -> RowReader:
    """Take the way that the survey suggests, if any. Returns the queries that are left."""
    suits_bytes, sample, radius = survey(test, train, form.searched_as or form, result[0].shape[1])
    if suits_bytes:
        stalled = scan(test, train, form, Level.BYTES, result)
        return test.subset(stalled.queries if stalled else np.empty(0, np.int64))
    if sample is not None:
        nearest = np.empty((test.count, 1)), np.empty((test.count, 1), np.int64)
        scan(test, train.subset(sample), form, Level.SMALL, nearest)
        everyone = Stalled(np.arange(test.count), nearest[1][:, 0])
        limits = Limits(radius, tuning.SEPARATE_SEARCH_SHARE)
        with suppress(InputError):  # a row that is not finite: the usual pass will name it by its right number
            return test.subset(_Detour(test, train, form, result).by_clusters(everyone, limits))
    return test


class _Detour(NamedTuple):
    """The ways on for stalled queries. Each writes to `result` what it answers."""

    test: RowReader
    train: RowReader
    form: MetricForm
    result: Neighbours

    def answer(self, stalled: Stalled, levels: list[Level]) -> None:
        """`levels` are the screens that are still to be tried."""
        is_tied = stalled.leaders == TIED
        self._scan(stalled.queries[is_tied], self.train, Level.EXHAUSTIVE)
        left = self.by_clusters(stalled.take(~is_tied), Limits())
        if again := self._scan(left, self.train, levels[0]):
            self.answer(again, levels[1:] or levels)  # after the last, only tied queries are left

    def _scan(self, queries: Array, train: RowReader, level: Level, jobs: int = 1) -> Stalled | None:
        return scan(self.test.subset(queries), train, self.form, level, self.result, jobs) if len(queries) else None

    def _among(self, jobs: int, cluster: tuple[Array, Array]) -> None:
        queries, train = cluster[0], self.train.subset(cluster[1])
        if tied := self._scan(queries, train, Level.PATIENT, jobs):
            self._scan(tied.queries, train, Level.EXHAUSTIVE, jobs)

    def by_clusters(self, stalled: Stalled, limits: Limits) -> Array:
        """Returns the queries that are in no cluster."""
        test, left = self.test.subset(stalled.queries), np.ones(len(stalled.queries), bool)
        metric, k = (self.form.searched_as or self.form).metric, self.result[0].shape[1]
        for batch in clusters(test, stalled.leaders, self.train, k, metric, limits):
            tasks = [(stalled.queries[members], rows) for members, rows in batch]
            # Threads would only queue for the GIL over tasks that are mostly setting up.
            pairs = sum((len(queries) + tuning.GATHERING_COST_IN_ROWS) * len(rows) for queries, rows in tasks)
            is_large = pairs * (test.width + tuning.PAIR_COST) > tuning.THREADED_CLUSTER_COST * len(tasks)
            jobs = min(len(tasks), thread_count()) if is_large else 1
            run_all(partial(self._among, jobs), tasks, jobs)
            for members, _ in batch:
                left[members] = False
        return stalled.queries[left]
