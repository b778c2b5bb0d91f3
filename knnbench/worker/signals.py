"""The probes that a worker runs for `explain` and `--measure`, most of them on the case that it holds.

Those that trace a call slow it, so none is attached while a call is timed.
"""

import gc
import sys
import sysconfig
import threading
import time
import tracemalloc
from collections import defaultdict
from collections.abc import Callable
from types import CodeType, FrameType, FunctionType
from typing import TYPE_CHECKING, Any

from knnbench.worker.roofs import product_speed, roofs
from knnbench.worker.usage import usage

if TYPE_CHECKING:
    from knnbench.worker.session import Session

_LONGEST_INSPECTION = 0.1  # seconds
_LIBRARY_FOLDERS = (sysconfig.get_path("stdlib"), "site-packages", "dist-packages", "<frozen")
# Smaller allocations are Python's own objects, and not arrays.
_SMALLEST_ARRAY = 512
# A helper that takes this share of the call is where the slowest line is looked for.
_HELPER_SHARE = 0.6


def machine(session: "Session", *arguments: Any) -> dict[str, Any]:
    return roofs(*arguments)


def product(session: "Session", *arguments: Any) -> dict[str, Any]:
    return product_speed(*arguments)


def timing(session: "Session", effort: float, patience: float) -> dict[str, Any]:
    return usage(session.watched_block, effort, patience)


def _trace(call: Callable[[], object], tracer: Callable[[FrameType, str, Any], Any]) -> None:
    previous = sys.gettrace()
    threading.settrace(tracer)
    sys.settrace(tracer)
    try:
        call()
    finally:
        sys.settrace(previous)
        threading.settrace(previous)


def _is_harness(namespace: dict[str, Any], users: bool) -> bool:
    """Code of ours that only hands the arrays to the kernel."""
    module = namespace.get("__name__") or ""
    of_a_kernel = module.startswith("knnbench.kernels.") and module != "knnbench.kernels.threads"
    return module.startswith("knnbench.") and (users or not of_a_kernel)


def count_lines(session: "Session") -> int:
    """The lines of Python that a call runs, those of libraries included."""
    lines, (call,), users = 0, session.calls(1), session.kernel.role == "user"

    def on_line(frame: FrameType, event: str, argument: Any) -> Any:
        nonlocal lines
        lines += event == "line"
        return on_line

    _trace(call, lambda frame, *_: None if _is_harness(frame.f_globals, users) else on_line)
    return lines


def trace_allocations(session: "Session") -> tuple[int, int]:
    """The most bytes held at once, and the bytes allocated in all. The second is summed from line to line,
    so it misses what a single line allocates and frees again and again."""
    (call,) = session.calls(1)
    held = peak = total = 0

    def on_event(*_: object) -> Any:
        nonlocal held, peak, total
        now, highest = tracemalloc.get_traced_memory()
        tracemalloc.reset_peak()
        if highest - held >= _SMALLEST_ARRAY:
            total += highest - held
        held, peak = now, max(peak, highest)
        return on_event

    tracemalloc.start()
    try:
        _trace(call, on_event)
        on_event()
    finally:
        tracemalloc.stop()
    return peak, total


def slowest_line(session: "Session", repeats: int) -> tuple[str, int, float] | None:
    """The file, the line's number and its share of the time, in the kernel's own source."""
    from line_profiler import LineProfiler

    (first, *calls), users = session.calls(1 + repeats), session.kernel.role == "user"
    ran: set[CodeType] = set()

    def on_call(frame: FrameType, *_: object) -> None:
        ours = (frame.f_globals.get("__name__") or "").startswith("knnbench.")
        in_library = any(folder in frame.f_code.co_filename for folder in _LIBRARY_FOLDERS)
        if not _is_harness(frame.f_globals, users) and (ours or not in_library):
            ran.add(frame.f_code)

    _trace(first, on_call)
    profiler = LineProfiler()
    for function in gc.get_objects():
        if type(function) is FunctionType and function.__code__ in ran:
            profiler.add_function(function)
    with profiler:
        for call in calls:
            call()
    timings = profiler.get_stats().timings
    totals = {function: sum(ticks for *_, ticks in lines) for function, lines in timings.items()}
    if not (whole := max(totals.values(), default=0)):
        return None
    # A line's time includes what it calls, so the innermost function with most of the time says most.
    heavy = (function for function in totals if totals[function] >= _HELPER_SHARE * whole)
    innermost = min(heavy, key=totals.__getitem__)
    number, _, ticks = max(timings[innermost], key=lambda line: line[2])
    return innermost[0], number, ticks / whole


def inspect_numba(session: "Session") -> tuple[bool | None, int]:
    """Whether the numba function that takes most of the call is vectorized, and the arrays that numba allocates."""
    if "numba" not in sys.modules:
        return None, 0
    from numba.core.registry import CPUDispatcher
    from numba.core.runtime import _nrt_python as runtime

    from knnbench.worker.vectorization import is_vectorized

    seconds: dict[Any, float] = defaultdict(float)
    plain_call = CPUDispatcher.__call__

    def timed_call(dispatcher: Any, *arguments: Any, **keywords: Any) -> Any:
        start = time.perf_counter()
        try:
            return plain_call(dispatcher, *arguments, **keywords)
        finally:
            seconds[dispatcher] += time.perf_counter() - start

    CPUDispatcher.__call__ = timed_call
    runtime.memsys_enable_stats()
    try:
        # One stall, such as a thread that is slow to wake, can dwarf a short call's compiled part.
        deadline = time.monotonic() + _LONGEST_INSPECTION
        while True:
            (call,) = session.calls(1)
            seconds.clear()
            before, start = runtime.memsys_get_stats_alloc(), time.perf_counter()
            call()
            whole, allocations = time.perf_counter() - start, runtime.memsys_get_stats_alloc() - before
            if not seconds or max(seconds.values()) > whole / 3 or time.monotonic() > deadline:
                break
    finally:
        runtime.memsys_disable_stats()
        del CPUDispatcher.__call__
    busiest = max(seconds, key=seconds.__getitem__, default=None)
    return (is_vectorized(busiest) if seconds[busiest] > whole / 3 else None), allocations
