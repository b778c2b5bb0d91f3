"""The requests that a worker serves: each method is one.

A worker may swap this package for another revision of it, so all that it needs is imported up front.
"""

import inspect
import pickle
import time
import tracemalloc
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
from threadpoolctl import threadpool_info

from knnbench.data.synthetic import Inputs
from knnbench.kernels.contract import Array
from knnbench.kernels.table import Kernel, find
from knnbench.kernels.user import BadResultError
from knnbench.oracle.judge import fault_in
from knnbench.plan.case import Case, aligned, placed
from knnbench.worker import stopwatch


class Session:
    library: ModuleType | None = None
    call: Callable[[], Any]
    kernels: dict[str, Kernel]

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

    def begin(self, case: dict[str, Any], inputs: Inputs) -> None:
        self.case, self.originals = Case(**case), inputs
        self.kernel = self.kernels[self.case.kernel]
        self.inputs = placed((aligned(inputs[0]), aligned(inputs[1])), self.kernel)
        self.call = self.case.prepare(self.inputs, self.kernel, self.library)
        self.background = stopwatch.background_seconds()

    def end(self) -> None:
        del self.call, self.inputs, self.originals
        if self.kernel.on_card:
            self.kernel.card.release_memory()  # the next worker needs it
        stopwatch.wait_until_idle(self.background)

    def observe(self, rows: Array, all_indices: bool) -> tuple[float, Array, Array | None, Array | None]:
        """One call: its seconds, the distances and indices at `rows`, and every index if wanted."""
        start = time.perf_counter()
        result = self.call()
        seconds = time.perf_counter() - start
        result = self._on_host(result)
        self._require_inputs_unchanged()
        if fault := fault_in(result, self.case.n_test, self.case.n_train, self.case.k):
            raise BadResultError(fault)
        if self.case.k is None:
            return seconds, result[rows], None, None
        distances, indices = result
        return seconds, distances[rows], indices[rows], indices if all_indices else None

    def sample(self, effort: float, expected: float) -> list[float]:
        samples = stopwatch.sample(self.call, effort, expected)
        self._require_inputs_unchanged()
        return samples

    def time_block(self, loops: int) -> float:
        return stopwatch.time_block(self.call, loops)

    def traced_peak(self, seconds: float) -> int:
        """The most bytes that Python saw allocated in a call. It repeats, so that the parent can watch too."""
        deadline = time.monotonic() + seconds
        tracemalloc.start()
        try:
            self.call()
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        while time.monotonic() < deadline:
            self.call()
        return peak

    def hardware(self) -> tuple[list[dict[str, Any]], str | None]:
        """The thread pools of the libraries now loaded, and the card if the last kernel used one."""
        return threadpool_info(), self.kernel.card.name() if self.kernel.on_card else None

    def _on_host(self, arrays: Any) -> Any:
        return self.kernel.card.download(arrays) if self.kernel.resident else arrays

    def _require_inputs_unchanged(self) -> None:
        if not all(map(np.array_equal, self._on_host(self.inputs), self.originals)):
            raise BadResultError("changed its input")
