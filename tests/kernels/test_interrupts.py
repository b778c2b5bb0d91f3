"""Ctrl-C, sent at a chosen step and not at a chosen time."""

import signal
import threading
import time

import numpy as np
import pytest
from support import python

import knnbench
from knnbench.kernels import threads
from knnbench.kernels.simd import tuning
from knnbench.kernels.simd.search import scan

DURING_IMPORTS = """
import signal, sys, threading
import knnbench

waiting = ["numpy.linalg", "numba.core.typing.templates", "numba.np.arrayobj", "numba.cpython.setobj"]
def interrupt(event, arguments):
    if event == "import" and arguments[0] in waiting:
        waiting.remove(arguments[0])
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
sys.addaudithook(interrupt)

for attempt in range(5):
    try:
        print(attempt > 1, knnbench.search([[0.0]], [[3.0], [2.0]], 1)[0].item())
        break
    except KeyboardInterrupt:
        pass
"""


def test_the_call_after_an_interrupted_first_one_works():
    assert python(DURING_IMPORTS) == "True 2.0\n"


@pytest.mark.parametrize("count", ["1", "2"])
def test_a_long_search_stops_within_a_block(count, monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", count)
    monkeypatch.setattr(tuning, "BRIEF_COST", 0)
    X = np.random.default_rng(0).standard_normal((100_000, 16), "f4")
    blocks, search_block, sent = [], scan._search_block, threading.Event()
    deadline = time.monotonic() + 60

    def interrupted(*arguments):
        blocks.append(1)
        if threading.current_thread() is threading.main_thread():
            sent.set()
            signal.raise_signal(signal.SIGINT)
        # A helper goes on only once the job has been given up.
        while sent.wait(60) and not threads._errors.get() and time.monotonic() < deadline:
            time.sleep(0.001)
        return search_block(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(scan, "_search_block", interrupted)
        knnbench.search(X[:500], X, 3, kernel="simd")
    assert len(blocks) <= 2
    assert knnbench.search(X[:500], X, 1, kernel="simd")[1].ravel().tolist() == list(range(500))
