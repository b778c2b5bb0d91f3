"""A tree's search from end to end: ordering the queries, and sharing them out among the threads."""

import math
import mmap
from typing import Any

import numpy as np

from knnbench.errors import InputError
from knnbench.kernels.contract import FLOAT64, Array, Neighbours, as_native, require_finite, result_dtype, row_blocks
from knnbench.kernels.memory import require_memory
from knnbench.kernels.metrics import Metric
from knnbench.kernels.simd.forms import FORMS
from knnbench.kernels.threads import even_slices, run_all, thread_count
from knnbench.kernels.tree import tuning
from knnbench.kernels.tree.build import Tree, build, tree_bytes
from knnbench.kernels.tree.partition import MOST_ROWS, in_tree_order
from knnbench.kernels.tree.walk import NOT_FINITE, walk

_FIRST_NUMBERS = np.arange(tuning.QUERIES_PER_THREAD, dtype=np.int32)


class TreeSearch:
    def __init__(self, X_train: Array, metric: Metric) -> None:
        self.X_train, self.form = X_train, FORMS[metric]
        self._walk = walk(self.form.searched_as or self.form)
        self._by_dtype: dict[np.dtype[Any], tuple[Array, Tree]] = {}

    def dtype_for(self, X_test: Array) -> np.dtype[Any]:
        """Of the tree that serves these queries. Distances that are converted afterwards must not be rounded first."""
        return FLOAT64 if self.form.searched_as else result_dtype(X_test, self.X_train)

    def is_built(self, dtype: np.dtype[Any]) -> bool:
        return dtype in self._by_dtype

    def bytes_needed(self, X_test: Array) -> int:
        """To order these queries, and to build their tree if there is none yet."""
        dtype = self.dtype_for(X_test)
        return tree_bytes(X_test, dtype) + (0 if self.is_built(dtype) else tree_bytes(self.X_train, dtype))

    def built(self, dtype: np.dtype[Any]) -> tuple[Array, Tree]:
        """The rows in `dtype`, and their tree. Threads that arrive together may each build one, and one is kept."""
        if dtype not in self._by_dtype:
            n, d = self.X_train.shape
            if n > MOST_ROWS:
                raise InputError(f"kernel tree takes at most {MOST_ROWS} training rows; kernel simd takes any number")
            require_memory(tree_bytes(self.X_train, dtype), f"a tree of {n}×{d}", "kernel simd makes no copy")
            train = as_native(self.X_train, dtype)
            self._by_dtype[dtype] = train, build(train)
        return self._by_dtype[dtype]

    def is_quick(self, X_test: Array, k: int, most_steps: float) -> bool:
        """Whether a sample of the queries takes no more than `most_steps` each."""
        sample = X_test[:: max(len(X_test) // tuning.TRIAL_QUERIES, tuning.TRIAL_SHARE)]
        dtype, count = self.dtype_for(X_test), len(sample)
        train, tree = self.built(dtype)
        allowed, result = math.ceil(most_steps * count), (np.empty((count, k), dtype), np.empty((count, k), np.int64))
        _, steps = self._walk[dtype](
            as_native(sample, dtype), _FIRST_NUMBERS[:count], train, tuple(tree), allowed, *result
        )
        return steps < allowed

    def __call__(self, X_test: Array, k: int) -> Neighbours:
        (m, d), dtype = X_test.shape, self.dtype_for(X_test)
        (train, tree), answer = self.built(dtype), self._walk[dtype]
        test, distances, indices = as_native(X_test, dtype), np.empty((m, k), dtype), np.empty((m, k), np.int64)

        def advance(queries: Array) -> Array:
            """Answer some of these queries, and return the rest."""
            done, _ = answer(test, queries, train, tuple(tree), tuning.TASK_STEPS // (d + 8) + 1, distances, indices)
            if done == NOT_FINITE:
                require_finite(X_test, "X_test")
            return queries[done:]

        threads, tasks = (1, [_FIRST_NUMBERS[:m]]) if m <= len(_FIRST_NUMBERS) else _share_out(test, train)
        if indices.nbytes > tuning.TOUCHED_BYTES:
            _touch_pages([distances, indices], threads)
        while tasks:
            tasks = [rest for rest in run_all(advance, tasks, threads) if len(rest)]
        if not self.form.searched_as:
            return distances, indices
        return self.form.as_result(distances, result_dtype(X_test, self.X_train)), indices


def _share_out(test: Array, train: Array) -> tuple[int, list[Array]]:
    """The threads to use, and the numbers of each task's queries."""
    if (m := len(test)) > MOST_ROWS:
        raise InputError(f"kernel tree takes at most {MOST_ROWS} test rows at a time")
    if train.nbytes > tuning.CACHED_BYTES and m * tuning.MOST_ROWS_PER_QUERY > len(train):
        order = in_tree_order(test, "X_test", 2 * tuning.LEAF).numbers
    else:
        order = np.arange(m, dtype=np.int32)
    threads = min(thread_count(), m // tuning.QUERIES_PER_THREAD)
    tasks = threads * min(max(m // (threads * tuning.QUERIES_PER_TASK), 1), tuning.TASKS_PER_THREAD)
    return threads, [order[part] for part in even_slices(len(order), tasks)]


def _touch_pages(arrays: list[Array], threads: int) -> None:
    """Ordered queries write all over the result, so the first task would wait for the system to map all of it."""
    pages = [array.reshape(-1).view(np.uint8)[:: mmap.PAGESIZE] for array in arrays]
    blocks = [some[rows] for some in pages for rows in row_blocks(len(some), mmap.PAGESIZE, tuning.TOUCHED_BYTES)]
    run_all(lambda block: np.copyto(block, 0), blocks, threads)


fit = TreeSearch


def index(X_train: Array, metric: Metric) -> TreeSearch:
    search = TreeSearch(X_train, metric)
    search.built(search.dtype_for(X_train))
    return search
