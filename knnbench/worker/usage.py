"""What the system charged this process for, while a call was timed."""

import os
import time
from collections.abc import Callable
from statistics import median
from typing import Any

import numpy as np

from knnbench.worker import load, stopwatch
from knnbench.worker.disturbance import seconds_waited

SERIAL = 1.25  # a call that keeps fewer cores busy runs on one thread, nearly all the time
Average = Callable[[list[float]], float]


def _totals() -> np.ndarray:
    """Seconds passed, run (by child processes too), waited for a core and run in the OS, and page faults."""
    try:
        import resource
    except ImportError:  # Windows
        system, faults = os.times().system, 0
    else:
        charged = resource.getrusage(resource.RUSAGE_SELF)
        system, faults = charged.ru_stime, charged.ru_minflt + charged.ru_majflt
    return np.array([time.perf_counter(), load.read().own, seconds_waited(), system, faults])


def usage(timer: stopwatch.Timer, effort: float, patience: float, typical: Average = median) -> dict[str, Any]:
    """The counters are read around all blocks, and so add nothing to their times."""
    calls = 0

    def counting(loops: int) -> tuple[float, bool]:
        nonlocal calls
        calls += loops
        return timer(loops)

    before = _totals()
    samples, disturbed, _, _ = stopwatch.sample(counting, effort, patience)
    passed, run, waited, system, faults = map(float, (_totals() - before).clip(0))
    run = max(run, 1e-9)
    seconds, cores = typical(samples), (run + waited) / passed
    if disturbed:
        # One thread's waiting can be taken out of its time. For several, the quickest block is nearest the truth.
        seconds = min(*samples, max(passed - waited, run) / calls) if cores < SERIAL else min(samples)
    return {
        "seconds": seconds,
        "disturbed": disturbed,
        "cores": cores,
        "system_share": min(1.0, system / run),
        "page_faults": faults / calls,
    }
