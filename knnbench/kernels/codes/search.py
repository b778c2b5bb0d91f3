"""A search by the codes, from end to end."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from knnbench.kernels.codes import tuning
from knnbench.kernels.codes.encode import ROUNDED_UP, encode
from knnbench.kernels.codes.scan import scan
from knnbench.kernels.codes.tuning import GROUP, PANEL, PREFETCHED_VALUES
from knnbench.kernels.contract import FLOAT64, Array, Neighbours, as_native, result_dtype
from knnbench.kernels.jit import Compiled, compiled
from knnbench.kernels.metrics import COSINE, DOT, EUCLIDEAN, SQEUCLIDEAN, Metric
from knnbench.kernels.simd.codegen.vectors import Address, at, prefetch
from knnbench.kernels.simd.codegen.workspace import Piece, allocate, keep_alive
from knnbench.kernels.simd.core.selection import kth_least
from knnbench.kernels.simd.forms import FORMS
from knnbench.kernels.simd.forms.form import MetricForm
from knnbench.kernels.simd.search.ranking import NOBODY, Block, Ranked, Sorting, rank, sorting_for
from knnbench.kernels.simd.search.rows import RowReader
from knnbench.kernels.threads import even_slices, run_all, thread_count

METRICS = (EUCLIDEAN, SQEUCLIDEAN, COSINE, DOT)


class Lists(NamedTuple):
    """By part of the training rows, and by query."""

    rows: Array
    lowers: Array
    counts: Array


class _Workspace(NamedTuple):
    rows: Address
    lowers: Address
    scratch: Address
    chosen: Address
    sorting: Sorting


@cache
def _ranker(form: MetricForm) -> Compiled:
    @compiled(
        "{rows}, {stored}, float64, int64[:, :, ::1], float32[:, :, ::1], int64[:, ::1], float64[:, ::1], int64[:, ::1]"
    )
    def rank_lists(
        queries: Array,
        train: Array,
        scale: float,
        rows: Array,
        lowers: Array,
        counts: Array,
        distances: Array,
        indices: Array,
    ) -> None:
        """Rank the k rows with the least lower bounds, and then those that their distances still allow."""
        (parts, m, room), k, block = rows.shape, distances.shape[1], Block(at(train, 0), train.shape[1], 0)
        whole, reals, d = Piece(np.int64, parts * room), Piece(np.float32, parts * room), block.d
        w, memory = allocate(_Workspace(whole, reals, reals, whole, sorting_for(parts * room, k)))
        for i in range(m):
            total = 0
            for part in range(parts):
                for place in range(counts[part, i]):
                    w.rows[total], w.lowers[total] = rows[part, i, place], lowers[part, i, place]
                    total += 1
            best = Ranked(at(distances, i * k), at(indices, i * k))
            for place in range(k):
                best.distances[place], best.indices[place] = math.inf, NOBODY
            limit = kth_least(w.lowers, total, k, w.scratch)
            for _ in range(2):
                count = 0
                for place in range(total):
                    w.chosen[count], is_chosen = w.rows[place], w.lowers[place] <= limit
                    w.lowers[place] = math.nan if is_chosen else w.lowers[place]  # so that it is chosen once
                    count += is_chosen
                for place in range(count):
                    prefetch(at(train, w.chosen[place] * d), min(d, PREFETCHED_VALUES))
                rank(form, at(queries, i * d), block, w.chosen, count, best, k, w.sorting)
                kth = math.sqrt(2 * best.distances[k - 1]) if form.unit_rows else best.distances[k - 1]
                limit = kth * scale * ROUNDED_UP if form.moves_queries else math.inf
        keep_alive(memory)

    return rank_lists


class CodeSearch:
    def __init__(self, X_train: Array, metric: Metric) -> None:
        self.X_train, self.form = X_train, FORMS[metric]
        self._rows = RowReader(X_train, result_dtype(X_train))
        self._in_place = self._rows.read_as_stored(slice(None)) if self._rows.in_place else None
        searched = self.form.searched_as or self.form
        self.codes, self._scan, self._rank = encode(self._rows, searched), scan(searched), _ranker(searched)

    def __call__(self, X_test: Array, k: int) -> Neighbours | None:
        """None if the codes rule out too little."""
        work = self.X_train.size * -(-len(X_test) // GROUP)
        threads = 1 if work < 2 * tuning.THREAD_WORK else min(thread_count(), work // tuning.THREAD_WORK)
        if threads == 1 or len(X_test) < threads * GROUP or self.X_train.size > tuning.CACHED_BYTES:
            return self._search(X_test, k, threads)
        # Each thread can afford to read all the codes, so they share out the queries, and with them the ranking.
        parts = run_all(
            lambda part: self._search(X_test[part], k, 1), even_slices(len(X_test), threads, GROUP), threads
        )
        found = [part for part in parts if part]
        if len(found) < len(parts):
            return None
        return np.concatenate([part[0] for part in found]), np.concatenate([part[1] for part in found])

    def _search(self, X_test: Array, k: int, threads: int) -> Neighbours | None:
        if not (lists := self.list_rows(X_test, k, threads)):
            return None
        train, scale, dtype = self._in_place, self.codes.scale, result_dtype(X_test, self.X_train)
        test = as_native(X_test, dtype)
        distances, indices = np.empty((len(test), k)), np.empty((len(test), k), np.int64)
        if train is not None:
            self._rank[dtype, train.dtype](test, train, scale, *lists, distances, indices)
        else:
            for i in range(len(test)):
                query, (numbers, own_lists) = slice(i, i + 1), _renumbered(lists, i)
                near = self._rows.read(numbers)
                self._rank[dtype, near.dtype](test[query], near, scale, *own_lists, distances[query], indices[query])
                indices[i] = numbers[indices[i]]
        return self.form.as_result(distances, dtype), indices

    def list_rows(self, X_test: Array, k: int, threads: int) -> Lists | None:
        (m, d), n = X_test.shape, len(self.X_train)
        waves = -(-n * d * -(-m // GROUP) // (threads * tuning.MOST_TASK_WORK))
        parts = [slice(0, n)] if threads * waves == 1 else even_slices(n, threads * waves, PANEL)
        room = 2 * (min(n // tuning.LISTED_SHARE, tuning.MOST_LISTED) // len(parts) + 2 * (k + PANEL))
        shape, queries, scan_rows = (len(parts), m, room), as_native(X_test, FLOAT64), self._scan[FLOAT64]
        rows, lowers, counts = np.empty(shape, np.int64), np.empty(shape, np.float32), np.empty(shape[:2], np.int64)

        def scan_part(p: int) -> bool:
            return scan_rows(
                queries, k, parts[p].start, parts[p].stop, tuple(self.codes), rows[p], lowers[p], counts[p]
            )

        return Lists(rows, lowers, counts) if all(run_all(scan_part, range(len(parts)), threads)) else None


def _renumbered(lists: Lists, i: int) -> tuple[Array, Lists]:
    """One query's rows in ascending order, and its lists as one that points into a copy of just those."""
    rows, lowers = (
        np.concatenate([part[i, :count] for part, count in zip(values, lists.counts[:, i], strict=True)])
        for values in (lists.rows, lists.lowers)
    )
    return rows, Lists(np.arange(len(rows))[None, None], lowers[None, None], np.array([[len(rows)]]))
