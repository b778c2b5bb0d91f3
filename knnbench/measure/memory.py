"""The peak memory of a call."""

import threading
import time
from contextlib import suppress

import psutil

from knnbench.measure.sweep import Progress
from knnbench.measure.trial import Trials
from knnbench.plan.case import Case
from knnbench.store.run import Run
from knnbench.worker.handle import CaseError, Worker

BUDGET_SHARE = 0.15
# For the worker. glibc then returns freed memory at once, so that an earlier call's cannot hide this one's.
RETURN_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": "65536", "MALLOC_TRIM_THRESHOLD_": "0"}
# Tracing a Python loop's allocations makes it this many times slower.
_TRACING_SLOWDOWN = 10
_LEAST_WATCHED = 0.01  # seconds


def measure_peaks(trials: Trials, run: Run, progress: Progress) -> None:
    """Of every timed case. Once time is short, slow cases are only watched from outside."""
    deadline = time.monotonic() + BUDGET_SHARE * trials.plan.budget
    todo = [(min(r.round_seconds.values()), r) for r in run.results if r.timed and r.peak_bytes is None]
    workers: dict[tuple[str, int | None], Worker] = {}
    try:
        for done, (seconds, result) in enumerate(sorted(todo, key=lambda pair: pair[0])):
            progress("Measuring memory", done / len(todo))
            case = result.case
            traced = seconds < _LEAST_WATCHED or time.monotonic() + _TRACING_SLOWDOWN * seconds < deadline
            new = Worker(trials.plan.kernels[case.kernel], case.threads, RETURN_FREED_MEMORY)
            worker = workers.setdefault((case.kernel, case.threads), new)
            with suppress(CaseError), worker.holding(case, trials.inputs(case)):
                trials.ask(worker, case, seconds, "time_block", 1)  # so that imports and compiling do not count
                result.peak_bytes = peak_bytes(trials, worker, case, seconds, traced)
    finally:
        for worker in workers.values():
            worker.close()


def peak_bytes(trials: Trials, worker: Worker, case: Case, seconds: float, traced: bool = True) -> int:
    """Of the case that the worker holds, a call of which takes about `seconds`.

    Python's tracing sees every numpy array; watching from outside also sees what native code allocates.
    """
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
        inside = trials.ask(worker, case, _TRACING_SLOWDOWN * seconds, "peak", traced, _LEAST_WATCHED)
    finally:
        finished.set()
        watcher.join()
    return max(inside, highest - before)
