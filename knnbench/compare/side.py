"""One side of a comparison: a revision's copy, and workers that can import nothing but it."""

import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from knnbench.errors import InputError
from knnbench.kernels.table import Kernel
from knnbench.worker.handle import Worker

# Both sides get these, and so neither's idle threads spin while the other is timed.
_QUIET_WHEN_IDLE = {"OPENBLAS_THREAD_TIMEOUT": "4", "OMP_WAIT_POLICY": "passive", "KMP_BLOCKTIME": "0"}
_BOOT = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
    "from knnbench.worker import revision_session, server; "
    "server.serve(int(sys.argv[2]), revision_session.RevisionSession)"
)


@dataclass(frozen=True)
class Side:
    name: str  # BASE or HEAD
    label: str
    tree: Path
    copy: Path


class SideWorker(Worker):
    """Holds all the kernels, as one process per side is quicker to start than one per kernel."""

    def __init__(self, side: Side, kernels: list[Kernel], threads: int | None) -> None:
        cache = {"NUMBA_CACHE_DIR": str(side.copy.with_suffix(".cache"))}
        super().__init__(kernels[0], threads, _QUIET_WHEN_IDLE | cache)
        self.side, self.kernels = side, kernels
        self.lacks: list[str] = []

    def _command(self) -> list[str]:
        return [sys.executable, "-P", "-u", "-c", _BOOT, json.dumps(list(map(str, sys.path))), str(os.getpid())]

    def _load(self) -> None:
        sources = {kernel.name: self._source(kernel) for kernel in self.kernels}
        self.lacks = self.ask("load_revision", str(self.side.tree), str(self.side.copy), sources)

    def _source(self, kernel: Kernel) -> str:
        if kernel.role != "user":
            return kernel.name
        location, _, attribute = str(kernel.source).rpartition(":")
        if not location.endswith(".py"):
            return str(kernel.source)
        if not (path := Path(location).resolve()).is_relative_to(self.side.tree):
            raise InputError(f"{location} is outside this repository, so it has no revisions")
        return f"{self.side.copy / path.relative_to(self.side.tree)}:{attribute}"
