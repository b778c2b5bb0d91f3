"""How fast bare numpy operations run here: the ceilings that a kernel is held against."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from knnbench.kernels.memory import free_bytes
from knnbench.worker import stopwatch
from knnbench.worker.disturbance import Watch
from knnbench.worker.usage import usage

_BEYOND_CACHES = 1 << 28  # bytes
_ROW = 512  # values in a row of the arrays that are read
_MOST_MULTIPLY_ADDS = 5e8  # in one product, for each thread
_EFFORT = 0.02  # seconds, for each figure


def roofs(shape: tuple[int, int, int], dtype: str, threads: int, patience: float) -> dict[str, Any]:
    """A roof for one thread and one for all, and the seconds that a numpy call takes at the least."""
    memory = np.ones(min(_BEYOND_CACHES, free_bytes() // 4) // np.dtype(dtype).itemsize, dtype)
    small_call = _usage(partial(np.add, memory[:1], memory[:1]), _EFFORT / 5, _EFFORT)["seconds"]
    found = []
    for count in dict.fromkeys((1, threads)):
        with threadpool_limits(count):
            found.append(_roof(memory, shape, count, patience))
    return {"one_thread": found[0], "all_threads": found[-1], "small_call_seconds": small_call}


def product_speed(shape: tuple[int, int, int], dtype: str, effort: float, patience: float) -> dict[str, Any]:
    """Of one matrix product, on this process's threads."""
    m, n, d = shape
    found = _usage(partial(np.matmul, np.ones((m, d), dtype), np.ones((n, d), dtype).T), effort, patience)
    return {"gflops": 2e-9 * m * n * d / found["seconds"], "disturbed": found["disturbed"]}


def _usage(call: Callable[[], object], effort: float, patience: float) -> dict[str, Any]:
    watch = Watch()

    def timer(loops: int) -> tuple[float, bool]:
        return watch(partial(stopwatch.time_block, call, loops))

    call()
    return usage(timer, effort, patience, min)  # a ceiling is the best that was seen


def _roof(memory: np.ndarray, shape: tuple[int, int, int], threads: int, patience: float) -> dict[str, Any]:
    """Every operand is a view of `memory`."""
    disturbed = False

    def billions_per_second(amount: int, call: Callable[[], object]) -> float:
        nonlocal disturbed
        found = _usage(call, _EFFORT, patience / 4 if disturbed else patience)
        disturbed |= found["disturbed"]
        return 1e-9 * amount / found["seconds"]

    def matrix(values: np.ndarray, rows: int, columns: int) -> np.ndarray:
        return values[: rows * columns].reshape(rows, columns)

    def product(m: int, n: int, d: int) -> float:
        d = min(d, len(memory) // 2)
        n = min(n, len(memory) // 2 // d)
        m = min(m, len(memory) // 2 // max(n, d), max(64, math.ceil(_MOST_MULTIPLY_ADDS * threads / n / d)))
        left, right = matrix(memory, m, d), matrix(memory[len(memory) // 2 :], n, d)
        return billions_per_second(2 * m * n * d, lambda: left @ right.T)

    def read(values: int) -> float:
        rows = matrix(memory, max(1, min(values, len(memory)) // _ROW), _ROW)
        return billions_per_second(rows.nbytes, partial(np.matmul, rows, memory[:_ROW]))

    speeds = {
        "gflops": product(384 * threads, 1024, 512),
        "memory_gb_s": read(len(memory)),
        "training_gb_s": read(shape[1] * shape[2]),
        "problem_gflops": product(*shape),
    }
    return speeds | {"disturbed": disturbed}
