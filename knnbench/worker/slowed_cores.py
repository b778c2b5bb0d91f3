"""Avoiding a core whose other hardware thread is busy, which only the pace of a fixed loop shows."""

import os
import time
from collections.abc import Callable

import psutil

from knnbench.worker import stopwatch
from knnbench.worker.stopwatch import Sampled

SLOWED = 1.35  # times the best pace
_ATTEMPTS = 3
_LONGEST_REPEATED = 0.02  # seconds
_MOST_CORES_TRIED = 3
_THREADED = 0.15  # a kernel uses other cores if its other threads ran for this share of the time


def sample_at_full_pace(sample: Callable[[], Sampled], best_pace: float) -> Sampled:
    """Of a few attempts, the one on the quickest cores. Their own times have no say."""
    attempts: list[Sampled] = []
    while len(attempts) < _ATTEMPTS:
        _leave_a_slowed_core(SLOWED * best_pace)
        start, background = time.perf_counter(), stopwatch.background_seconds()
        found = sample()
        seconds = time.perf_counter() - start
        if stopwatch.background_seconds() - background > _THREADED * seconds:
            found = found._replace(pace=max(found.pace, _slowest_other_pace()))
        attempts.append(found)
        if found.pace < SLOWED * best_pace or found.disturbed or seconds > _LONGEST_REPEATED:
            break
    chosen = min(attempts, key=lambda attempt: (attempt.disturbed, attempt.pace))
    return chosen._replace(lost=sum(attempt.lost for attempt in attempts))


def _cores_from_here() -> list[int]:
    """Places among the usable cores, this one first. None, where a process cannot choose its core."""
    if not hasattr(os, "sched_setaffinity"):
        return []
    usable, current = sorted(os.sched_getaffinity(0)), psutil.Process().cpu_num()
    here = usable.index(current) if current in usable else 0
    return [here + step for step in range(len(usable))]


def _leave_a_slowed_core(slowed_pace: float) -> None:
    if stopwatch.pace() < slowed_pace:
        return
    for core in _cores_from_here()[1 : 1 + _MOST_CORES_TRIED]:
        stopwatch.move_to_core(core)
        if stopwatch.pace() < slowed_pace:
            return


def _slowest_other_pace() -> float:
    """Only on a small machine, where the kernel's threads were on all the other cores."""
    cores, paces = _cores_from_here(), [0.0]
    if 1 < len(cores) <= 1 + _MOST_CORES_TRIED:
        for core in [*cores[1:], cores[0]]:
            stopwatch.move_to_core(core)
            paces.append(stopwatch.pace())
    return max(paces)
