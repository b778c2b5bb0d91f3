"""The requests that a worker serves: each method is one.

A worker may swap this package for another revision of it, so all that it needs is imported up front.
"""

import inspect
import os
import pickle
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
from threadpoolctl import threadpool_info

from knnbench.data.synthetic import Inputs
from knnbench.kernels.contract import Array
from knnbench.kernels.table import Kernel, find
from knnbench.kernels.user import BadResultError
from knnbench.kernels.user.results import in_order
from knnbench.oracle.judge import excerpt, fault_in
from knnbench.oracle.recall import distances_to
from knnbench.plan.case import Case, aligned, placed
from knnbench.worker import sources, stopwatch
from knnbench.worker.diagnosing import named_bug
from knnbench.worker.disturbance import Watch
from knnbench.worker.slowed_cores import sample_at_full_pace

# As a share of each value: enough for a new value in float32, and too little to change the work.
_FRESH_ROWS_DIFFER = 1e-3
_MOST_VIEWS = 20_000  # that are made in search of one with a given id


class Session:
    library: ModuleType | None = None
    call: Callable[[], Any]
    kernels: dict[str, Kernel]
    _random = np.random.default_rng()
    _timed_ids: frozenset[int] = frozenset()  # of the test rows in the last block

    def load(self, name: str, source: str | bytes) -> tuple[float, str]:
        """Import the kernel. Returns the seconds that took, and its source code."""
        start = time.perf_counter()
        self.kernels = {name: find(pickle.loads(source) if isinstance(source, bytes) else source)}
        code = self.kernels[name].code
        seconds = time.perf_counter() - start
        try:
            return seconds, inspect.getsource(getattr(code, "function", code))
        except (OSError, TypeError):
            return seconds, ""

    def begin(self, case: dict[str, Any], inputs: Inputs | None, keep_inputs: bool) -> float:
        """Without `inputs`, the case has those that the last one kept. Returns the seconds that preparing took."""
        self.case, self.keep_inputs = Case(**case), keep_inputs
        self.kernel = self.kernels[self.case.kernel]
        if inputs:
            self.originals, self.inputs = inputs, placed((aligned(inputs[0]), aligned(inputs[1])), self.kernel)
        start = time.perf_counter()
        self.bound = self.case.bind(self.inputs[1], self.kernel, self.library)
        preparing = time.perf_counter() - start
        self.call = partial(self.bound, self.inputs[0])
        self.watch, self.background = Watch(), stopwatch.background_seconds()
        return preparing

    def end(self) -> None:
        del self.call, self.bound
        if not self.keep_inputs:
            del self.inputs, self.originals
        if self.kernel.on_gpu:
            self.kernel.device.release_memory()  # the next worker needs it
        stopwatch.wait_until_idle(self.background)

    def observe(
        self, rows: Array, columns: Array, reordered: bool, approximate: bool = False
    ) -> tuple[float, tuple[Array, Array]]:
        """One call: its seconds, and the excerpt of its result that the judge needs.

        With the test rows `reordered`, a function that hands out an earlier result is wrong.
        """
        X_test = self.inputs[0]
        if reordered:
            X_test = _with_a_used_id(aligned(np.roll(X_test, 1, axis=0)), self._timed_ids)
        start = time.perf_counter()
        result = self.bound(X_test)
        seconds = time.perf_counter() - start
        result = self._on_host(result)
        self._require_inputs_unchanged()
        if approximate:  # only its indices are judged, and they may well have gaps
            indices = np.roll(result[1], -reordered, axis=0).astype(np.int64)  # an unsigned -1 is a gap too
            indices[indices == self.case.n_train] = -1  # as scipy marks one
            return seconds, (indices[:, :0], indices)
        if self.kernel.role == "user" and self.case.k:
            measure = partial(distances_to, X_test, self.inputs[1], metric=self.case.metric)
            result = in_order(result, self.case.n_train, measure)
        if fault := fault_in(result, self.case.n_test, self.case.n_train, self.case.k):
            raise BadResultError(fault)
        if not reordered:
            return seconds, excerpt(result, rows, columns)
        back = np.roll(np.arange(len(X_test)), -1)
        if isinstance(result, tuple):
            return seconds, (result[0][back], result[1][back])
        return seconds, (result[back[rows]], result[:, columns][back])

    def source_files(self) -> list[str]:
        (kernel,) = self.kernels.values()
        return sources.source_files(kernel.code.module.__name__)

    def diagnose(self, case: dict[str, Any], inputs: Inputs) -> str:
        return named_bug(self.kernels[case["kernel"]], Case(**case), inputs)

    def sample(self, effort: float, patience: float, best_pace: float | None) -> tuple[Any, ...]:
        """The fields of `stopwatch.Sampled`. With the best pace seen so far, slowed cores are avoided."""
        sample = partial(stopwatch.sample, self.watched_block, effort, patience)
        return tuple(sample() if best_pace is None else sample_at_full_pace(sample, best_pace))

    def watched_block(self, loops: int) -> tuple[float, bool]:
        """Seconds per call, and whether other work disturbed the block."""
        seconds, disturbed = self.watch(partial(stopwatch.time_calls, self.calls(loops)))
        return seconds / loops, disturbed

    def time_block(self, loops: int) -> float:
        return stopwatch.time_calls(self.calls(loops)) / loops

    def calls(self, count: int) -> list[Callable[[], Any]]:
        """A user's function may remember its results, so each of its calls gets test rows that it has not seen."""
        if self.kernel.role != "user":
            return [self.call] * count
        X_test = self.inputs[0]
        factors = 1 + _FRESH_ROWS_DIFFER * self._random.random((count, 1, X_test.shape[1]))
        with np.errstate(over="ignore"):
            fresh = [aligned(X_test * factor) for factor in factors.astype(X_test.dtype)]
        self._timed_ids = frozenset(map(id, fresh))
        return [partial(self.bound, rows) for rows in fresh]

    def peak(self, traced: bool, seconds: float) -> int:
        """The most bytes that a call is known here to need. It repeats for `seconds`, so that the parent can watch."""
        deadline, (call,) = time.monotonic() + seconds, self.calls(1)
        if traced:
            tracemalloc.start()
        try:
            result = call()
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        # Tracing misses what native code allocates, but the result at least is there to see.
        size = sum(getattr(part, "nbytes", 0) for part in (result if isinstance(result, tuple) else [result]))
        del result
        while time.monotonic() < deadline:
            self.call()
        return max(peak, 0 if self.kernel.resident else size)

    def probe(self, name: str, *arguments: Any) -> Any:
        """A function of `signals`. Probes never run in another revision, and so may be imported late."""
        from knnbench.worker import signals

        return getattr(signals, name)(self, *arguments)

    def process_id(self) -> int:
        return os.getpid()

    def hardware(self) -> tuple[list[dict[str, Any]], str | None]:
        """The thread pools of the libraries now loaded, and the GPU if the last kernel used one."""
        return threadpool_info(), self.kernel.device.name() if self.kernel.on_gpu else None

    def _on_host(self, arrays: Any) -> Any:
        return self.kernel.device.download(arrays) if self.kernel.resident else arrays

    def _require_inputs_unchanged(self) -> None:
        if not all(map(np.array_equal, self._on_host(self.inputs), self.originals)):
            raise BadResultError("changed its input")


def _with_a_used_id(rows: Array, used: frozenset[int]) -> Array:
    """Python gives a freed array's id to a later one, so a cache by id(X_test) can spare the timed calls their work.

    Such a cache gives these rows a stale result too, and so is judged wrong. One that keeps its arrays is not.
    """
    views = [rows]
    while used and id(views[-1]) not in used and len(views) < _MOST_VIEWS:
        views.append(rows.view())
    return views[-1]
