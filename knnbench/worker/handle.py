"""A worker process as its parent sees it: requests with a time limit, and nothing left running."""

import json
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict
from typing import Any, Self

import cloudpickle
import psutil

from knnbench.data.synthetic import Inputs
from knnbench.errors import is_debugging, shareable
from knnbench.kernels.table import Kernel
from knnbench.oracle.status import Skip, Status
from knnbench.plan.case import Case
from knnbench.worker import pipe

# Imports, and compiling our own kernels, may take this long on a slow machine.
STARTING_LIMIT = 180.0
_LARGEST_KEPT = 80 << 20

_THREAD_VARIABLES = (
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
# Idle OpenBLAS threads spin for 2^24 cycles, not 2^28: still awake from call to call, but soon out of the way.
_SPIN = {"OPENBLAS_THREAD_TIMEOUT": "24"}
# Where numba looks for a cache: its usual places, after ours for the user's own files.
_CACHE_LOCATORS = (
    "knnbench.kernels.user.numba_cache.ByModuleName,"
    "InTreeCacheLocator,UserWideCacheLocator,IPythonCacheLocator,ZipCacheLocator"
)
_BOOT = (
    "import json, pkgutil, sys; sys.path[:] = json.loads(sys.argv[1]); "
    "from knnbench.worker.server import serve; serve(int(sys.argv[2]), pkgutil.resolve_name(sys.argv[3]))"
)
# Kills a worker's process group once our end of a pipe closes, as it does however this process ends. The
# worker cannot do that itself while a kernel holds the GIL.
_GUARD = ["/bin/sh", "-c", 'read -r _; kill -s KILL -- "-$0"']


class CaseError(Exception):
    """A request that gave no result, with the status that its case gets for that."""

    def __init__(
        self, status: str, reason: str, hung: bool = False, worker: "Worker | None" = None, skip: Skip = Skip.IMPOSSIBLE
    ) -> None:
        super().__init__(" ".join(reason.split())[:300])  # with its paths, for a message that is not stored
        self.status, self.reason, self.hung, self.worker = Status(status), shareable(reason[:3000])[:300], hung, worker
        self.skip = skip


class Worker:
    """Starts on first use, and again after a crash or a hang."""

    session = "knnbench.worker.session:Session"  # the class whose methods are its requests

    def __init__(self, kernel: Kernel, threads: int | None, environment: Mapping[str, str] = {}) -> None:
        self.kernel = kernel
        pinned = dict.fromkeys(_THREAD_VARIABLES, str(threads)) if threads else {}
        self._environment = _SPIN | dict(os.environ) | pinned | dict(environment)
        if kernel.role == "user" and not self._environment.get("NUMBA_CACHE_DIR"):
            self._environment.setdefault("NUMBA_CACHE_LOCATOR_CLASSES", _CACHE_LOCATORS)
        self._process: subprocess.Popen[bytes] | None = None
        self._guard: subprocess.Popen[bytes] | None = None
        self._kept: Inputs | None = None  # what the process still holds from its last case
        self.import_seconds, self.source_code = 0.0, ""
        self.warmed: set[tuple[str, str, str]] = set()  # the (op, metric, dtype) that this process has run

    @property
    def pid(self) -> int:
        """Of the process that runs the kernel, which is not the one that we started if that is a launcher."""
        return self.ask("process_id")

    @property
    def is_running(self) -> bool:
        return self._process is not None

    def start(self) -> None:
        if self._process:
            return
        self._process = process = subprocess.Popen(
            self._command(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if is_debugging() else subprocess.DEVNULL,
            env=self._environment,
            start_new_session=True,  # Ctrl-C is the parent's to handle
        )
        pipe.widen(process.stdin)
        if os.path.exists(_GUARD[0]):
            self._guard = subprocess.Popen(
                [*_GUARD, str(process.pid)], stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True
            )
        try:
            self._load()
        except CaseError:
            self.close()
            raise

    def _command(self) -> list[str]:
        arguments = json.dumps(list(map(str, sys.path))), str(os.getpid()), self.session
        return [sys.executable, "-P", "-u", "-c", _BOOT, *arguments]

    def _load(self) -> None:
        source = self.kernel.key
        sent = source if isinstance(source, str) else cloudpickle.dumps(source)
        self.import_seconds, self.source_code = self.ask("load", self.kernel.name, sent)

    def ask(self, request: str, *arguments: Any, limit: float = STARTING_LIMIT) -> Any:
        self.start()
        process = self._process
        assert process and process.stdin and process.stdout
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            kill_group(process)

        alarm = threading.Timer(limit, expire)
        alarm.daemon = True
        alarm.start()
        try:
            pipe.send(process.stdin, (request, arguments, limit))
            status, value = pipe.receive(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            with suppress(subprocess.TimeoutExpired):
                process.wait(2)
            code = process.returncode
            self.close()
            if expired.is_set() and code in (-9, 1, None):
                raise CaseError(Status.FAILED, f"hung: no answer in {limit:.0f} s", hung=True, worker=self) from None
            cause = signal.strsignal(-code) if code and code < 0 else f"exit status {code}"
            raise CaseError(Status.FAILED, f"crashed: {cause}", worker=self) from None
        finally:
            alarm.cancel()
        if status != "ok":
            raise CaseError(status, value, worker=self)
        return value

    @contextmanager
    def holding(self, case: Case, inputs: Inputs, limit: float = STARTING_LIMIT) -> Iterator[float]:
        """The worker has the case ready within this block, and is idle after it. Gives the seconds to prepare it."""
        self.start()
        # Cases that follow one another often share their inputs, and sending those can take longer than timing.
        keep = case.input_bytes <= _LARGEST_KEPT and not self.kernel.on_gpu
        kept, self._kept = self._kept, None
        preparing = self.ask("begin", asdict(case), None if inputs is kept else inputs, keep, limit=limit)
        try:
            yield preparing
        except CaseError:
            if self._process:
                self.ask("end")
            raise
        self.ask("end")
        self._kept = inputs if keep else None

    def close(self) -> None:
        processes = self._process, self._guard
        self._process, self._guard, self._kept, self.warmed = None, None, None, set()
        for process in filter(None, processes):
            kill_group(process)
            with suppress(OSError), process:  # closes the pipes and waits
                pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def kill_group(process: subprocess.Popen[bytes]) -> None:
    """With whatever it started."""
    if hasattr(os, "killpg"):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        return
    # On Windows a venv's python.exe is a launcher, whose child is the worker and holds its files until it is gone.
    descendants = []
    if process.poll() is None:
        with suppress(psutil.Error):
            descendants = psutil.Process(process.pid).children(recursive=True)
    for doomed in (*descendants, process):
        with suppress(psutil.Error, OSError):
            doomed.kill()
    psutil.wait_procs(descendants, timeout=2)
