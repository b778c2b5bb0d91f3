"""The inside of a worker process: reading requests, answering them, and ending with the parent.

Requests and replies are pickles of plain values and arrays. None of our classes crosses the pipe, as the worker
may hold another revision of this package.
"""

import faulthandler
import os
import pickle
import threading
import time

import psutil

from knnbench.kernels.user import BadResultError
from knnbench.measure import stopwatch
from knnbench.measure.session import Session


def _exit_with_parent(parent: int) -> None:
    try:
        watched = psutil.Process(parent)
        while watched.is_running() and watched.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    finally:
        os._exit(1)


def serve(parent: int) -> None:
    # The pipes move out of the way, so that a kernel may print or read.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=_exit_with_parent, args=(parent,), daemon=True).start()
    stopwatch.settle_allocator()
    session = Session()
    while True:
        try:
            name, arguments, limit = pickle.load(requests)
        except EOFError:
            os._exit(0)
        # This needs no GIL, so it ends even a hang in compiled code whose parent was killed.
        faulthandler.dump_traceback_later(limit + 5, exit=True)
        try:
            reply = "ok", getattr(session, name)(*arguments)
        except BadResultError as error:
            reply = "wrong", str(error)
        except Exception as error:
            too_large = type(error).__name__ == "TooLargeError"
            plain = too_large or (name.startswith("load") and isinstance(error, ValueError))
            reply = ("skipped" if too_large else "failed", str(error) if plain else f"{type(error).__name__}: {error}")
        faulthandler.cancel_dump_traceback_later()
        del arguments
        pickle.dump(reply, replies, protocol=5)
        replies.flush()
