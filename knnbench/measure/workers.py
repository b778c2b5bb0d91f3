"""A fresh worker for each kernel of a round."""

import os
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from os.path import expanduser
from tempfile import TemporaryDirectory

from knnbench.plan.planner import Plan
from knnbench.store.environment import PACKAGE
from knnbench.store.run import Result
from knnbench.worker.handle import CaseError, Worker

# By kernel and thread count.
Workers = dict[tuple[str, int | None], Worker]


@contextmanager
def somewhere_to_cache() -> Iterator[dict[str, str]]:
    """Variables for the workers. Where numba has no folder of its own, each round would compile afresh."""
    if os.environ.get("NUMBA_CACHE_DIR") or any(os.access(path, os.W_OK) for path in (PACKAGE, expanduser("~"))):
        yield {}
        return
    with TemporaryDirectory(prefix="knnbench-") as folder:
        yield {"NUMBA_CACHE_DIR": folder}


@contextmanager
def fresh_workers(plan: Plan, results: list[Result], variables: Mapping[str, str] = {}) -> Iterator[Workers]:
    keys = dict.fromkeys((result.case.kernel, result.case.threads) for result in results)

    def start(worker: Worker) -> None:
        with suppress(CaseError):  # its first case will meet this again, and report it
            worker.start()

    with ThreadPoolExecutor(4) as starters, ExitStack() as stack:
        workers = {key: stack.enter_context(Worker(plan.kernels[key[0]], key[1], variables)) for key in keys}
        # Imports run side by side, and all are over before anything is timed.
        list(starters.map(start, workers.values()))
        yield workers
