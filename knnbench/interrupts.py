"""Keeping Ctrl-C out of work that would leave the process broken if it stopped halfway."""

import signal
import threading
from collections.abc import Callable
from importlib import import_module
from queue import SimpleQueue
from types import ModuleType
from typing import Any, TypeVar

Result = TypeVar("Result")


def import_whole(name: str) -> ModuleType:
    """Ctrl-C takes effect once the import is done: numpy and numba, half imported, cannot be imported again."""
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or not _is_interruptible():
        return import_module(name)
    received: list[tuple[Any, ...]] = []
    signal.signal(signal.SIGINT, lambda *arguments: received.append(arguments))
    try:
        return import_module(name)
    finally:
        signal.signal(signal.SIGINT, handler)
        if received:
            handler(*received[0])


def run_whole(work: Callable[[], Result]) -> Result:
    """For work that takes too long to make Ctrl-C wait. That ends only the wait, and the work goes on in its thread."""
    if not _is_interruptible():
        return work()
    outcome: SimpleQueue[tuple[Any, BaseException | None]] = SimpleQueue()

    def report() -> None:
        try:
            outcome.put((work(), None))
        except BaseException as error:
            outcome.put((None, error))

    threading.Thread(target=report, name="knnbench", daemon=True).start()
    result, error = outcome.get()
    if error:
        raise error
    return result


def _is_interruptible() -> bool:
    return threading.current_thread() is threading.main_thread()
