"""Timing a call inside one process."""

import gc
import math
import os
import time
from collections.abc import Callable, Iterable
from itertools import repeat
from typing import NamedTuple

import numpy as np

from knnbench.worker import disturbance

_FEWEST_BLOCKS = 4
_LONGEST_BLOCK = 0.005  # seconds; a short block more often fits between two disturbances
_SIZING_BLOCKS = 2
_LEAST_LOST = 0.0005

# Times that many calls. Returns the seconds per call, and whether other work disturbed them.
Timer = Callable[[int], tuple[float, bool]]


class Sampled(NamedTuple):
    samples: list[float]  # seconds per call in each block
    disturbed: bool  # no block was clean, so the samples are disturbed ones
    lost: float  # seconds spent on disturbed blocks
    pace: float  # the `pace()` of the core before or after, whichever was slower


def time_block(call: Callable[[], object], loops: int) -> float:
    """Seconds per call."""
    return time_calls(repeat(call, loops)) / loops


def time_calls(calls: Iterable[Callable[[], object]]) -> float:
    gc.disable()
    try:
        start = time.perf_counter()
        for call in calls:
            call()
        return time.perf_counter() - start
    finally:
        gc.enable()


def pace() -> float:
    """The seconds that a fixed loop takes. A core whose other hardware thread is busy runs a third slower, and on
    a virtual machine nothing reports that."""
    return min(time_block(_fixed_loop, 1) for _ in range(3))


def _fixed_loop() -> None:
    total = 0
    for number in range(1000):
        total ^= number


def sample(timer: Timer, effort: float, patience: float) -> Sampled:
    """Clean blocks that take about `effort` seconds together, or one call if that takes longer.

    Disturbed blocks are taken again, until they have cost `patience` seconds.
    """
    block = min(effort / _FEWEST_BLOCKS, _LONGEST_BLOCK)
    clean: list[float] = []
    sizing: list[float] = []  # short calls keep getting quicker for a while, so these blocks are not kept
    disturbed: list[float] = []
    loops, spent, lost, pace_before = 1, 0.0, 0.0, pace()

    def is_enough() -> bool:
        # Of short calls, three blocks, so that a median outvotes a hiccup that the system did not report.
        fewest = 3 if effort and clean and min(clean) < _LONGEST_BLOCK else 1
        return len(clean) >= fewest and spent + loops * clean[-1] / 2 >= effort

    while not is_enough():
        seconds, was_disturbed = timer(loops)
        if was_disturbed:
            disturbed.append(seconds)
            # Watching has a cost too, which would dwarf a block of one short call.
            lost += max(loops * seconds, _LEAST_LOST)
            if lost > patience:
                break
            continue
        spent += loops * seconds
        if seconds < block and len(sizing) < _SIZING_BLOCKS and not clean:
            sizing.append(seconds)
            loops = math.ceil(block / seconds)
        else:
            clean.append(seconds)
    samples = clean or sizing[-1:] or disturbed[-_FEWEST_BLOCKS:]
    return Sampled(samples, not clean, lost, max(pace_before, pace()))


def move_to_core(number: int) -> None:
    """Go to one of the usable cores, and stay free to leave it. Cores differ in speed from moment to moment."""
    if hasattr(os, "sched_setaffinity"):
        usable = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, [usable[number % len(usable)]])
        os.sched_setaffinity(0, usable)


def padding_to(offset: int) -> object:
    """Untouched memory that starts at `offset` within a huge page; the next large array is mapped against it.

    Each process gets its own offset by chance, and that moved a kernel with a 50 MB temporary by 13%.
    """
    size = 33 << 20
    address = np.empty(size, np.uint8).ctypes.data
    return np.empty(size + (address - offset) % (2 << 20), np.uint8)


def settle_allocator() -> None:
    """glibc keeps freed blocks up to the largest size that it has seen freed, to at most 32 MB.

    Without this, a kernel would be up to twice as fast after a large case as before it.
    """
    np.empty(31 << 20, np.uint8)


def background_seconds() -> float:
    """The CPU time of this process's other threads."""
    return time.process_time() - time.thread_time()


def wait_until_idle(since: float) -> None:
    """A library's threads spin for a while after a call, and would slow whatever is timed next."""
    deadline = time.monotonic() + 0.5
    if disturbance.reports_threads():
        while disturbance.other_threads_can_run() and time.monotonic() < deadline:
            time.sleep(0.0005)
        return
    while (now := background_seconds()) - since > 2e-4 and time.monotonic() < deadline:
        since = now
        time.sleep(0.005)  # longer than a scheduler tick, at which a running thread's time is counted
