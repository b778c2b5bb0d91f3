"""The inside of a worker process: reading requests, answering them, and ending with the parent.

Requests and replies are pickles of plain values and arrays. None of our classes crosses the pipe, as the worker
may hold another revision of this package.
"""

import faulthandler
import os
import threading
import time
from traceback import print_exc, walk_tb
from types import FrameType

import psutil

from knnbench.kernels.user import BadResultError, UsageError
from knnbench.worker import pipe, stopwatch
from knnbench.worker.session import Session


def _exit_with_parent(parent: int) -> None:
    try:
        watched = psutil.Process(parent)
        while watched.is_running() and watched.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    finally:
        os._exit(1)


def _status_and_reason(error: Exception, loading: bool) -> tuple[str, str]:
    if isinstance(error, BadResultError):
        return "wrong", str(error)
    if type(error).__name__ == "TooLargeError":  # by name, as it may be another revision's
        return "skipped", str(error)
    if isinstance(error, UsageError) or (loading and isinstance(error, ValueError)):
        return "failed", str(error)
    # The last line of the first module that is not ours, which is the user's own.
    frames = [frame for frame in walk_tb(error.__traceback__) if not _module_of(frame[0]).startswith("knnbench.")]
    theirs = [frame for frame in frames if _module_of(frame[0]) == _module_of(frames[0][0])]
    place = "".join(f" ({os.path.basename(frame.f_code.co_filename)}, line {line})" for frame, line in theirs[-1:])
    return "failed", f"{type(error).__name__}{place}: {error}"


def _module_of(frame: FrameType) -> str:
    return frame.f_globals.get("__name__", "")


def serve(parent: int, kind: type[Session] = Session) -> None:
    # The pipes move out of the way, so that a kernel may print or read.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=_exit_with_parent, args=(parent,), daemon=True).start()
    stopwatch.settle_allocator()
    session = kind()
    while True:
        try:
            name, arguments, limit = pipe.receive(requests)
        except EOFError:
            os._exit(0)
        # This needs no GIL, so it ends even a hang in compiled code whose parent was killed.
        faulthandler.dump_traceback_later(limit + 5, exit=True)
        try:
            reply = "ok", getattr(session, name)(*arguments)
        except Exception as error:
            print_exc()  # for --debug; otherwise stderr is discarded
            reply = _status_and_reason(error, loading=name.startswith("load"))
        faulthandler.cancel_dump_traceback_later()
        del arguments
        pipe.send(replies, reply)
