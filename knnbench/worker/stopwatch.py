"""Timing a call inside one process."""

import gc
import math
import os
import time
from collections.abc import Callable
from itertools import repeat

import numpy as np

_BLOCKS = 4


def time_block(call: Callable[[], object], loops: int) -> float:
    """Seconds per call."""
    gc.disable()
    try:
        start = time.perf_counter()
        for _ in repeat(None, loops):
            call()
        return (time.perf_counter() - start) / loops
    finally:
        gc.enable()


def sample(call: Callable[[], object], effort: float, expected: float) -> list[float]:
    """Seconds per call in each of a few blocks, which take about `effort` seconds together."""
    block = effort / _BLOCKS
    seconds = time_block(call, 1)
    if seconds > block:
        # One call that is far slower than expected may be a hiccup. It is kept, but a median can outvote it.
        count = max(round(effort / seconds), 3 if seconds > 1.3 * expected else 1)
        return [seconds] + [time_block(call, 1) for _ in range(count - 1)]
    # Short calls keep getting quicker for a while, so the block that sizes the others is not kept.
    seconds = time_block(call, math.ceil(block / seconds))
    return [time_block(call, math.ceil(block / seconds)) for _ in range(_BLOCKS - 1)]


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
    while (now := background_seconds()) - since > 2e-4 and time.monotonic() < deadline:
        since = now
        time.sleep(0.005)  # longer than a scheduler tick, at which a running thread's time is counted
