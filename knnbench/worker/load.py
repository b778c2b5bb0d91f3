"""How much of the machine other work uses. psutil reports that on every system, but only in ticks of 10 ms."""

import math
import os
import time
from contextlib import suppress
from typing import NamedTuple

import psutil

# Seconds. In a shorter window, one tick is too large a share.
WINDOW = 0.15
_TICK = 0.01
# In cores: less than this is the system's own housekeeping.
_NEGLIGIBLE = 0.1
_HELD = 0.25  # a core counts as held from this share on


class Reading(NamedTuple):
    """Running totals, in seconds."""

    clock: float
    idle: float  # of the cores that this process may use
    total: float  # likewise
    own: float  # CPU time of this process and all that it started
    cores: int


def read() -> Reading:
    usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
    if usable is None or len(usable) == os.cpu_count():
        times, cores = [psutil.cpu_times()], os.cpu_count() or 1  # the sum is rounded to a tick only once
    else:
        times, cores = [own for core, own in enumerate(psutil.cpu_times(percpu=True)) if core in usable], len(usable)
    idle = sum(core.idle + getattr(core, "iowait", 0) for core in times)
    return Reading(time.monotonic(), idle, sum(map(sum, times)), _own_seconds(), cores)


def has_children() -> bool:
    if not hasattr(os, "waitid"):
        return bool(psutil.Process().children())
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)  # far quicker than listing all processes
    except ChildProcessError:
        return False
    return True


def _own_seconds() -> float:
    ended = os.times()
    seconds = time.process_time() + ended.children_user + ended.children_system
    for child in psutil.Process().children(recursive=True) if has_children() else ():
        with suppress(psutil.Error):
            seconds += sum(child.cpu_times()[:4])
    return seconds


def used_by_others(before: Reading, after: Reading) -> float:
    """In cores, on average between two readings."""
    elapsed = after.clock - before.clock
    # Idle time is counted exactly and busy time by sampling, but some sandboxes count neither.
    available = min(elapsed * after.cores, after.total - before.total + _TICK * after.cores)
    return (available - (after.idle - before.idle) - (after.own - before.own)) / elapsed


def is_free_of_others(before: Reading, after: Reading) -> bool:
    return used_by_others(before, after) < _NEGLIGIBLE + _TICK / (after.clock - before.clock)


def held_cores(seconds: float) -> int:
    """The cores that other work holds throughout `seconds`. It returns as soon as it sees them all free."""
    deadline, fewest = time.monotonic() + seconds, math.inf
    while True:
        before = read()
        time.sleep(WINDOW)
        # This process sleeps, so what its other threads and its children use is other work too.
        fewest = min(fewest, used_by_others(before, read()._replace(own=before.own)))
        if fewest < _HELD or time.monotonic() > deadline:
            return max(0, math.floor(fewest + 1 - _HELD))
