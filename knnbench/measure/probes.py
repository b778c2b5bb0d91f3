"""The dearer measurements: peak memory, the first call, and the speed of a bare matrix product."""

import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from statistics import median

import psutil

from knnbench.kernels.contract import Array
from knnbench.kernels.table import find
from knnbench.kernels.threads import thread_count
from knnbench.measure.sweep import Progress
from knnbench.measure.trial import Trials
from knnbench.plan.case import Case
from knnbench.plan.planner import Plan
from knnbench.store.run import FirstCall, Product, Result, Run
from knnbench.worker.handle import CaseError, Worker

# glibc then returns freed memory at once, so that an earlier call's cannot hide this one's.
_RETURN_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": "65536", "MALLOC_TRIM_THRESHOLD_": "0"}
_PRODUCT_SHAPE = (1500, 3000, 1000)
# Tracing a Python loop's allocations makes it this many times slower.
_TRACING_SLOWDOWN = 10


def reserved_seconds(plan: Plan) -> float:
    """The part of the budget that the sweep leaves for the extras."""
    return 0.15 * plan.budget if "memory" in plan.extras else 0.0


def measure_extras(plan: Plan, run: Run, progress: Progress) -> None:
    timed = [result for result in run.results if result.timed]
    trials = Trials(plan)
    if "product" in plan.extras and not run.products:
        progress("Timing a bare matrix product", 0)
        settings = dict.fromkeys((result.case.dtype, result.case.threads) for result in timed)
        with suppress(CaseError):
            run.products = [_product_speed(*setting) for setting in settings]
    if "compile" in plan.extras and not run.first_calls:
        _measure_first_calls(trials, timed, run, progress)
    if "memory" in plan.extras:
        _measure_memory(trials, [result for result in timed if result.peak_bytes is None], progress)


def bare_product(X_test: Array, X_train: Array) -> Array:
    return X_test @ X_train.T


def _product_speed(dtype: str, threads: int | None) -> Product:
    kernel = find(f"{__name__}:bare_product")
    case = Case("pairwise", "euclidean", kernel.name, dtype, *_PRODUCT_SHAPE)
    with Worker(kernel, threads) as worker, worker.holding(case, case.inputs()):
        seconds = min(worker.ask("time_block", 1) for _ in range(8))
    return {"dtype": dtype, "threads": threads or thread_count(), "gflops": case.gflops(seconds)}


def _measure_first_calls(trials: Trials, timed: list[Result], run: Run, progress: Progress) -> None:
    # One problem for each kernel and operation: its median by size, which takes the usual path.
    found: list[FirstCall] = []
    pairs = list(dict.fromkeys((result.case.kernel, result.case.op) for result in timed))
    for done, (kernel, op) in enumerate(pairs):
        progress("Timing first calls", done / len(pairs))
        own = [result for result in timed if (result.case.kernel, result.case.op) == (kernel, op)]
        own = [result for result in own if result.case.dtype == own[0].case.dtype]
        own.sort(key=lambda result: result.case.n_test * result.case.n_train * result.case.dims)
        result = own[len(own) // 2]
        with tempfile.TemporaryDirectory() as cache, suppress(CaseError):
            cold, cached = (_first_call(trials, result, cache) for _ in range(2))
            found.append({"kernel": kernel, "op": op, "dtype": result.case.dtype, "cold": cold, "cached": cached})
    run.first_calls = found


def _first_call(trials: Trials, result: Result, cache: str) -> float:
    """What the import and the first call take beyond a later call."""
    case = result.case
    with Worker(trials.plan.kernels[case.kernel], case.threads, {"NUMBA_CACHE_DIR": cache}) as worker:
        with worker.holding(case, trials.inputs(case)):
            first, later = worker.ask("time_block", 1), worker.ask("time_block", 1)
        return worker.import_seconds + max(0.0, first - later)


def _measure_memory(trials: Trials, timed: list[Result], progress: Progress) -> None:
    deadline = time.monotonic() + reserved_seconds(trials.plan)
    workers: dict[tuple[str, int | None], Worker] = {}
    try:
        for done, result in enumerate(sorted(timed, key=lambda result: median(result.samples[0]))):
            progress("Measuring memory", done / len(timed))
            case, seconds = result.case, median(result.samples[0])
            if time.monotonic() + _TRACING_SLOWDOWN * seconds > deadline:
                break
            new = Worker(trials.plan.kernels[case.kernel], case.threads, _RETURN_FREED_MEMORY)
            worker = workers.setdefault((case.kernel, case.threads), new)
            with suppress(CaseError), worker.holding(case, trials.inputs(case)):
                limit = _TRACING_SLOWDOWN * seconds
                trials.ask(worker, case, limit, "time_block", 1)
                result.peak_bytes = _peak(worker, partial(trials.ask, worker, case, limit, "traced_peak", 0.01))
    finally:
        for worker in workers.values():
            worker.close()


def _peak(worker: Worker, traced_peak: Callable[[], int]) -> int:
    """Python's tracing sees every numpy array; watching from outside also sees what native code allocates."""
    process, finished = psutil.Process(worker.pid), threading.Event()
    before = highest = process.memory_info().rss

    def watch() -> None:
        nonlocal highest
        with suppress(psutil.Error):
            while not finished.wait(0.0002):
                highest = max(highest, process.memory_info().rss)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        traced = traced_peak()
    finally:
        finished.set()
        watcher.join()
    return max(traced, highest - before)
