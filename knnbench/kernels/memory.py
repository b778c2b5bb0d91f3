"""Refusing an allocation that cannot fit, before the system starts to swap or kill."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from knnbench.errors import InputError

# Asking the system takes longer than a small call does.
ALWAYS_FITS = 1 << 26
_UNITS = [(1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB")]
_OWN_CGROUPS = Path("/proc/self/cgroup")
# By the controller's name there, which is empty for cgroup v2: the mount, the limit's file, and memory.stat's names
# for what cannot be dropped.
_CGROUPS = {
    "": (Path("/sys/fs/cgroup"), "memory.max", ("anon", "shmem")),
    "memory": (Path("/sys/fs/cgroup/memory"), "memory.limit_in_bytes", ("total_rss", "total_shmem")),
}


class TooLargeError(InputError, MemoryError):
    """The job needs more memory than is free."""


def free_bytes() -> int:
    """The least that the machine, its cgroups and `ulimit -v` leave to this process."""
    import psutil

    rooms = [psutil.virtual_memory().available, *_cgroup_rooms()]
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            rooms.append(limit - process.memory_info().vms)
    return max(0, min(rooms))


def _cgroup_rooms() -> Iterator[int]:
    """A container's limit is at the mount's root. Slurm's and systemd's are on the process's own group, or above it."""
    own_paths = {}
    with suppress(OSError, ValueError):
        for line in _OWN_CGROUPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            own_paths.update(dict.fromkeys(controllers.split(","), path))
    for controller, (mount, limit_file, held) in _CGROUPS.items():
        own = Path(own_paths.get(controller, "").lstrip("/"))
        for group in (own, *own.parents):
            with suppress(OSError, ValueError):  # a group that is not visible here, or a limit of "max"
                limit = int((mount / group / limit_file).read_text())
                stats = dict(line.split() for line in (mount / group / "memory.stat").read_text().splitlines())
                yield limit - sum(int(stats.get(name, 0)) for name in held)


def format_bytes(count: float) -> str:
    rounded = float(f"{count:.3g}")
    size, unit = next((pair for pair in _UNITS if rounded >= pair[0]), _UNITS[-1])
    return f"{rounded / size:,.12g} {unit}"


def require_memory(count: int, what: str, advice: str) -> None:
    if count > ALWAYS_FITS and count > (free := free_bytes()):
        raise TooLargeError(f"{what} needs {format_bytes(count)}, but {format_bytes(free)} is free; {advice}")


def aligned_empty(shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """An array that starts on a cache line."""
    size = math.prod(shape) * dtype.itemsize
    raw = np.empty(size + 64, np.uint8)
    return np.ndarray(shape, dtype, raw, -raw.ctypes.data % 64)
