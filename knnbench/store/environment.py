"""What a run was measured on. No host name, user name or path goes in."""

import os
import platform
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from itertools import starmap
from pathlib import Path
from typing import Any

import psutil

from knnbench.kernels.threads import usable_cores

PACKAGE = Path(__file__).parents[1]
_LIBRARIES = "knnbench numpy numba scipy scikit-learn faiss-cpu scikit-learn-intelex pykdtree numkong torch triton"
_VARIABLES = (
    *("OPENBLAS_CORETYPE", "OPENBLAS_THREAD_TIMEOUT", "OMP_WAIT_POLICY"),
    *("NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES", "TRITON_INTERPRET"),
)


def describe(users_files: Sequence[Path] = ()) -> dict[str, Any]:
    from llvmlite.binding import get_host_cpu_name

    libraries = {}
    for name in _LIBRARIES.split():
        with suppress(PackageNotFoundError):
            libraries[name] = version(name)
    return {
        "cpu": f"{_cpu_brand()} ({get_host_cpu_name()})",
        "cores": usable_cores(),
        "memory_gb": round(psutil.virtual_memory().total / 1e9),
        "system": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
        "libraries": libraries,
        "variables": {name: os.environ[name] for name in _VARIABLES if name in os.environ},
        "blas": [],
        **_commits(users_files),
    }


def _cpu_brand() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def _commits(users_files: Sequence[Path]) -> dict[str, Any]:
    """The commit of the repository that holds the user's file; or else the current folder's; or else knnbench's."""
    # Installed into someone else's repository, the package has no commit.
    own = _commit(PACKAGE, ["."]) if _git(PACKAGE, "ls-files", "__init__.py") else None
    folders = [*((file.parent, [file.name]) for file in users_files), (Path(), [])]
    found = next(filter(None, starmap(_commit, folders)), own) or {"commit": None}
    return found | {"knnbench_commit": own["commit"]} if own and own["commit"] != found["commit"] else found


def _commit(folder: Path, measured: list[str]) -> dict[str, Any] | None:
    """Of new files, only those in `measured` count as changes: a run's own results are new too."""
    if not (described := _git(folder, "log", "-1", "--no-show-signature", "--format=%H %cI")):
        return None
    commit, date = described.split()
    edited = _git(folder, "status", "--porcelain", "--untracked-files=no")
    new = measured and _git(folder, "status", "--porcelain", "--", *measured)
    return {"commit": commit, "commit_date": date, "uncommitted_changes": bool(edited or new)}


def _git(folder: Path, *arguments: str) -> str:
    """Empty if git is absent, or refuses."""
    with suppress(OSError):
        return os.fsdecode(
            subprocess.run(["git", "--no-optional-locks", *arguments], cwd=folder, capture_output=True).stdout
        )
    return ""


def blas_libraries(pools: list[dict[str, Any]]) -> list[str]:
    """Each BLAS among threadpoolctl's findings, with the package that ships it and the kernel that it chose."""
    described = []
    for pool in pools:
        if pool["user_api"] == "blas":
            folder = Path(pool["filepath"]).parent.name
            owner = f" in {folder.removesuffix('.libs')}" if folder.endswith(".libs") else ""
            kernel = f", kernel {pool['architecture']}" if pool.get("architecture") else ""
            described.append(f"{pool['internal_api']} {pool['version']}{owner}{kernel}")
    return described
