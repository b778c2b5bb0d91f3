"""Whether other work disturbed a block of calls. The block's own time is never the evidence.

A block is suspect if one of this process's threads had to wait for a core. A kernel can cause that itself, by
starting more threads or processes than there are cores, and that is then its true time. So a suspect block counts
as disturbed unless the rest of the machine is seen to have been idle.
"""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

from knnbench.worker import load

_TASKS = "/proc/self/task"
_TOLERATED_SHARE = 0.05  # of the block's time
# Seconds. Waking an idle core counts as waiting too, but a turn behind other work lasts milliseconds.
_WAKE_UP = 100e-6

# By thread: its seconds spent waiting for a core, and how often it got one.
Waits = dict[int, tuple[float, int]]


class Watch:
    """For blocks that follow one another closely, while this process runs nothing else."""

    def __init__(self) -> None:
        self._since = load.read()
        self._reports_waits = reports_threads()

    def __call__(self, block: Callable[[], float]) -> tuple[float, bool]:
        """What the block returns, and whether it was disturbed."""
        if time.monotonic() - self._since.clock > 2 * load.WINDOW:
            self._since = load.read()
        value, suspect = (_watch_waits if self._reports_waits else _watch_switches)(block)
        # The waits of other processes do not show here.
        return value, (suspect or load.has_children()) and not self._machine_was_free()

    def _machine_was_free(self) -> bool:
        if time.monotonic() - self._since.clock < load.WINDOW:
            return False  # too soon to tell; the window grows as the block is taken again
        return load.is_free_of_others(self._since, load.read())


def seconds_waited() -> float:
    """By the threads that this process now has, for a core. It is 0 where the system does not report it."""
    return sum(waited for waited, _ in _waits().values())


def reports_threads() -> bool:
    """Linux does, unless a sandbox stands in for it."""
    return any(turns for _, turns in _waits().values())


def other_threads_can_run() -> bool:
    return any(map(_can_run, _other_threads()))


def _watch_waits(block: Callable[[], float]) -> tuple[float, bool]:
    before, start = _waits(), time.perf_counter()
    value = block()
    tolerated = _TOLERATED_SHARE * (time.perf_counter() - start)
    # A wait is reported only when it ends, so a thread that never got a core has reported none.
    still_waiting = any(map(_is_waiting, _other_threads()))
    for thread, (waited, turns) in _waits().items():
        waited_before, turns_before = before.get(thread, (0.0, 0))
        if waited - waited_before - min((turns - turns_before) * _WAKE_UP, 4 * tolerated) > tolerated:
            return value, True
    return value, still_waiting


def _watch_switches(block: Callable[[], float]) -> tuple[float, bool]:
    """Where waits are not reported. Windows counts no forced switches, so there only a long block is suspect."""
    process = psutil.Process()
    before, start = process.num_ctx_switches().involuntary, time.perf_counter()
    value = block()
    is_long = time.perf_counter() - start > load.WINDOW
    return value, is_long or process.num_ctx_switches().involuntary > before


def _threads() -> list[int]:
    return list(map(int, os.listdir(_TASKS))) if os.path.isdir(_TASKS) else []


def _other_threads() -> list[int]:
    return [thread for thread in _threads() if thread != threading.get_native_id()]


def _can_run(thread: int) -> bool:
    with suppress(OSError):  # it has ended
        return _read(thread, "stat").rpartition(b") ")[2].startswith(b"R")
    return False


def _read(thread: int, name: str) -> bytes:
    with open(f"{_TASKS}/{thread}/{name}", "rb", buffering=0) as file:
        return file.read(1024)


def _waits() -> Waits:
    found = {}
    for thread in _threads():
        with suppress(OSError):  # it has ended
            _, nanoseconds, turns = map(int, _read(thread, "schedstat").split())
            found[thread] = nanoseconds * 1e-9, turns
    return found


def _is_waiting(thread: int) -> bool:
    """It could run, and yet its CPU time stands still for longer than waking takes."""
    clock = ~thread << 3 | 6  # Linux's id of that thread's CPU clock, as pthread_getcpuclockid makes it
    with suppress(OSError):
        used, deadline = time.clock_gettime_ns(clock), time.perf_counter() + 3 * _WAKE_UP
        while _can_run(thread) and time.clock_gettime_ns(clock) == used:
            if time.perf_counter() > deadline:
                return True
    return False
