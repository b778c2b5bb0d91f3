"""A thread pool for compiled functions that release the GIL.

numba's own `parallel=True` is not used: its workqueue layer aborts on concurrent calls, and GNU
OpenMP kills a forked child. Here the caller works through the tasks too, so a call never waits for
helpers that are busy with another caller.
"""

import os
import threading
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import cache, partial
from queue import SimpleQueue
from typing import Any, TypeVar

from knnbench.interrupts import import_whole

Task = TypeVar("Task")
Result = TypeVar("Result")

# Multiply-adds of a plain loop that take about as long as waking a thread does.
_WORTH_A_THREAD = 1_000_000
# Those of the job that this thread is working on.
_errors: ContextVar[Sequence[BaseException]] = ContextVar("errors", default=())


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count() -> int:
    """As many as NUMBA_NUM_THREADS or else OMP_NUM_THREADS asks for; otherwise what a container's quota allows."""
    cores = usable_cores()
    for name in ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS"):
        # OpenMP takes a list, for nested loops; the first is the outermost's.
        if (asked := os.environ.get(name, "").partition(",")[0].strip()).isdecimal():
            return max(1, min(cores, int(asked)))
    return min(cores, _within_quota(cores))


@cache
def _within_quota(cores: int) -> int:
    """joblib's answer also depends on the affinity, so it is kept for each count of usable cores."""
    return import_whole("joblib").cpu_count()


def benchmark_threads() -> int:
    """One for each physical core: a second thread on a core slows several peers, and steadies none."""
    from joblib import cpu_count

    return min(thread_count(), cpu_count(only_physical_cores=True))


def even_slices(count: int, parts: int, multiple: int = 1) -> list[slice]:
    """At most `parts` non-empty slices of nearly equal length, each starting at a `multiple`."""
    units = -(-count // multiple)
    parts = min(parts, units)
    edges = [min(units * part // parts * multiple, count) for part in range(parts + 1)]
    return [slice(edges[part], edges[part + 1]) for part in range(parts)]


def run_on_rows(work: Callable[[slice], object], n_rows: int, cost_per_row: int) -> None:
    parts = max(1, min(thread_count(), n_rows * cost_per_row // _WORTH_A_THREAD))
    run_all(work, even_slices(n_rows, parts), parts)


def run_all(work: Callable[[Task], Result], tasks: Sequence[Task], threads: int) -> list[Result]:
    """`work` of every task, in order, on up to `threads` threads."""
    if threads == 1 or len(tasks) == 1:
        return [work(task) for task in tasks]
    results: list[Any] = [None] * len(tasks)
    # A late helper still holds `drain` after we return, so that must not hold `work` and its arrays.
    waiting = [(position, partial(work, task)) for position, task in enumerate(tasks)][::-1]
    errors: list[BaseException] = []

    def drain() -> None:
        token = _errors.set(errors)
        try:
            while not errors and waiting:
                try:
                    position, call = waiting.pop()
                except IndexError:  # another thread took the last
                    return
                results[position] = call()
        except BaseException as error:
            errors.append(error)
        finally:
            _errors.reset(token)

    busy = _pool.offer(drain, min(threads, len(tasks)) - 1)
    try:
        drain()
        for lock in busy:
            with lock:  # held only while a helper is inside drain
                pass
    except BaseException as error:  # Ctrl-C while waiting
        errors.append(error)
        raise
    if errors:
        raise errors[0]
    return results


def stop_if_abandoned() -> None:
    """For a long task to call between its steps, so that Ctrl-C or another task's error does not wait for it."""
    if _errors.get():
        raise RuntimeError("abandoned")  # never seen: the caller raises the first error


class _Pool:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.jobs: SimpleQueue[tuple[Callable[[], None], threading.Lock]] = SimpleQueue()
        self.helpers: list[threading.Thread] = []

    def offer(self, job: Callable[[], None], count: int) -> list[threading.Lock]:
        while len(self.helpers) < count:
            self.helpers.append(helper := threading.Thread(target=self._serve, name="knnbench", daemon=True))
            helper.start()
        locks = [threading.Lock() for _ in range(count)]
        for lock in locks:
            self.jobs.put((job, lock))
        return locks

    def _serve(self) -> None:
        while True:
            job, lock = self.jobs.get()
            with lock:
                job()
            del job  # or it would keep the caller's arrays alive


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.reset)
