"""What a run was measured on. No host name, user name or path goes in."""

import os
import platform
import subprocess
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import psutil

from knnbench.kernels.threads import usable_cores

PACKAGE = Path(__file__).parents[1]
_LIBRARIES = "knnbench numpy numba scipy scikit-learn faiss-cpu scikit-learn-intelex torch triton"
_VARIABLES = (
    *("OPENBLAS_CORETYPE", "OPENBLAS_THREAD_TIMEOUT", "OMP_WAIT_POLICY"),
    *("NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES", "TRITON_INTERPRET"),
)


def describe() -> dict[str, Any]:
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
        **_commit(),
    }


def _cpu_brand() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def _commit() -> dict[str, Any]:
    def git(*arguments: str) -> str:
        return subprocess.run(["git", *arguments], cwd=PACKAGE, capture_output=True, text=True, check=True).stdout

    try:
        # Installed into someone else's repository, the package has no commit.
        git("ls-files", "--error-unmatch", "__init__.py")
        commit, date = git("log", "-1", "--format=%H %cI").split()
        return {"commit": commit, "commit_date": date, "uncommitted_changes": bool(git("status", "--porcelain", "."))}
    except (OSError, subprocess.CalledProcessError):
        return {"commit": None}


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
