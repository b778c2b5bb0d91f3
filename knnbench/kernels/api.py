"""The public functions: check the inputs once, then hand them to a kernel."""

import threading
from functools import partial
from typing import Any, SupportsIndex, cast

import numpy as np
from numpy.typing import ArrayLike

from knnbench.errors import InputError
from knnbench.kernels.contract import (
    Array,
    Neighbours,
    Resident,
    as_k,
    as_native,
    as_one_row,
    as_queries,
    as_training_set,
    check_out,
    is_small_and_ready,
    require_finite,
    require_finite_inputs,
    result_dtype,
)
from knnbench.kernels.frames import column_names, in_column_order
from knnbench.kernels.memory import ALWAYS_FITS, require_memory
from knnbench.kernels.metrics import Metric, find_metric
from knnbench.kernels.table import KernelLike, Searcher, find
from knnbench.kernels.user.results import distances_at, in_order


def pairwise(
    X_test: ArrayLike,
    X_train: ArrayLike,
    *,
    metric: str = "euclidean",
    kernel: KernelLike = "auto",
    out: Array | None = None,
) -> Array:
    """The m×n distances from each row of `X_test` (m×d) to each row of `X_train` (n×d)."""
    chosen, measure = find(kernel), find_metric(metric)
    is_offered = metric in chosen.metrics and "pairwise" in chosen.ops
    if chosen.checks_values and is_offered and out is None and is_small_and_ready(X_test, X_train):
        return chosen.code.pairwise(X_test, X_train, measure)
    train = as_training_set(chosen.recognize(X_train))
    test = as_queries(chosen.recognize(in_column_order(X_test, column_names(X_train))), train)
    dtype = result_dtype(test, train)
    chosen.require("pairwise", metric, dtype.name)
    m, n = len(test), len(train)
    if not isinstance(test, Resident):
        if out is not None:
            check_out(out, test, train, dtype)
        elif m * n * 8 > ALWAYS_FITS:
            require_memory(m * n * dtype.itemsize, f"a {m}×{n} result", "search() finds neighbours without it")
    if chosen.on_gpu:
        return chosen.device.pairwise(chosen.code, test, train, measure, dtype, out)
    test, train = as_native(test, dtype), as_native(train, dtype)

    if chosen.checks_values and m and (out is None or out.flags.carray):
        return chosen.code.pairwise(test, train, measure, out)
    require_finite_inputs(test, train)
    distances = chosen.code.pairwise(test, train, measure) if m else np.empty((0, n), dtype)
    if out is None:
        return np.asarray(distances, dtype)
    out[...] = distances
    return out


def search(
    X_test: ArrayLike, X_train: ArrayLike, k: SupportsIndex, *, metric: str = "euclidean", kernel: KernelLike = "auto"
) -> Neighbours:
    """The `k` training rows nearest to each test row, as (distances, indices), nearest first."""
    chosen, measure = find(kernel), find_metric(metric)
    if chosen.checks_values and metric in chosen.metrics and is_small_and_ready(X_test, X_train):
        return chosen.code.fit(X_train, measure)(X_test, as_k(k, X_train.shape[0]))  # type: ignore[union-attr]
    return _TrainingSet(X_train, metric, chosen).search(X_test, k)


def euclidean_distance(X_test: ArrayLike, X_train: ArrayLike) -> Array:
    """The m×n Euclidean distances, exact to the dtype's tolerance."""
    return pairwise(X_test, X_train)


def cosine_distance(X_test: ArrayLike, X_train: ArrayLike) -> Array:
    """The m×n cosine distances, in [0, 2]. A zero row is at distance 1 from everything."""
    return pairwise(X_test, X_train, metric="cosine")


class _TrainingSet:
    """Checked rows, and what the kernel makes of them when they are first searched."""

    def __init__(self, X_train: ArrayLike, metric: str, kernel: KernelLike) -> None:
        self.kernel = find(kernel)
        self.metric = find_metric(metric).name
        self.train = as_training_set(self.kernel.recognize(X_train))
        self._columns = column_names(X_train)
        self._searchers: dict[np.dtype[Any] | None, Searcher] = {}
        self._preparing = threading.Lock()

    def _searcher(self, dtype: np.dtype[Any]) -> Searcher:
        key = None if self.kernel.checks_values else dtype  # such a kernel takes queries of any dtype
        if key not in self._searchers:
            with self._preparing:
                if key not in self._searchers:
                    self._searchers[key] = self._prepare(dtype)
        return self._searchers[key]

    def _prepare(self, dtype: np.dtype[Any]) -> Searcher:
        kernel, train, metric = self.kernel, self.train, find_metric(self.metric)
        kernel.require("search", self.metric, dtype.name)
        if kernel.on_gpu:
            return kernel.device.fit(kernel.code, train, metric, dtype)
        if not kernel.checks_values:
            require_finite(train, "X_train")
            train = as_native(train, dtype)
        return self._fit(train, metric)

    def _fit(self, train: Array, metric: Metric) -> Searcher:
        return self.kernel.fit(train, metric)

    def search(self, X_test: ArrayLike, k: SupportsIndex) -> Neighbours:
        test = as_queries(self.kernel.recognize(in_column_order(X_test, self._columns)), self.train)
        k = as_k(k, len(self.train))
        m, dtype = len(test), result_dtype(test, self.train)
        if not m and not self.kernel.on_gpu:
            require_finite(self.train, "X_train")
            return np.empty((0, k), dtype), np.empty((0, k), np.int64)
        if m * k * 16 > ALWAYS_FITS and not isinstance(test, Resident):
            require_memory(m * k * (dtype.itemsize + 8), f"a {m}×{k} result", "use fewer rows or a smaller k")
        if self.kernel.checks_values or self.kernel.on_gpu:
            return self._searcher(dtype)(test, k)
        require_finite(test, "X_test")
        distances, indices = self._searcher(dtype)(as_native(test, dtype), k)
        if self.kernel.role == "user":
            measure = partial(distances_at, test, self.train, find_metric(self.metric))
            distances, indices = in_order((distances, indices), len(self.train), measure)
        return np.asarray(distances, dtype), np.asarray(indices, np.int64)


class Index(_TrainingSet):
    """Training rows, prepared for repeated searches: as a tree if they are narrow, or as 8-bit codes if wide.

    The answers are those of `search`. It keeps `X_train` without a copy, so do not change that afterwards.
    It may be searched from several threads at once.
    """

    def __init__(self, X_train: ArrayLike, metric: str = "euclidean", kernel: KernelLike = "auto") -> None:
        super().__init__(X_train, metric, kernel)
        self._searcher(result_dtype(self.train))

    def _fit(self, train: Array, metric: Metric) -> Searcher:
        if self.kernel.checks_values:  # or NaN might be met only by a search
            require_finite(train, "X_train")
        return self.kernel.index(train, metric)

    def search(self, X_test: ArrayLike, k: SupportsIndex) -> Neighbours:
        """(distances, indices), each m×k, nearest first. For one query as a plain vector, each is a vector of k."""
        X_test = in_column_order(X_test, self._columns)
        if (row := as_one_row(X_test)) is None:
            return super().search(X_test, k)
        distances, indices = super().search(row, k)
        return distances[0], indices[0]

    def graph(self, k: SupportsIndex) -> Neighbours:
        """Each training row's k nearest other rows. A row is never its own neighbour, though its copies may be."""
        n, k, rows = len(self.train), as_k(k, None), self.train
        if k >= n:
            raise InputError(f"k = {k} is more than the {n - 1} other training rows")
        found = distances, indices = super().search(rows.tensor if isinstance(rows, Resident) else rows, k + 1)
        own = cast(Any, indices).new_tensor(np.arange(n)) if isinstance(rows, Resident) else np.arange(n)
        # Most rows come first in their own list. The others are moved there.
        displaced = indices[:, 0] != own
        others = indices[displaced] != own[displaced, None]
        others[others.all(1), -1] = False  # the row itself was crowded out, so the last goes instead
        for part in found:
            part[displaced, 1:] = part[displaced][others].reshape(-1, k)
        return distances[:, 1:].flatten().reshape(n, k), indices[:, 1:].flatten().reshape(n, k)

    def __repr__(self) -> str:
        n, d = self.train.shape
        return f"<Index of {n}×{d} {self.train.dtype}, metric={self.metric!r}, kernel={self.kernel.name!r}>"

    def __getstate__(self) -> dict[str, Any]:
        # What was prepared suits this CPU's vectors, and is quickly made again by the first search.
        return {"kernel": self.kernel, "metric": self.metric, "train": self.train, "_columns": self._columns}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = {"_columns": None} | state | {"_searchers": {}, "_preparing": threading.Lock()}
