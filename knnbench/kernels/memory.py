"""Refusing an allocation that cannot fit, before the system starts to swap or kill."""

from contextlib import suppress
from pathlib import Path

from knnbench.errors import InputError

# Asking the system takes longer than a small call does.
ALWAYS_FITS = 1 << 26
_UNITS = [(1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB")]
# Where a container sees its own limit: the folder, the limit's file, and memory.stat's names for what cannot
# be dropped. For cgroup v2, then v1.
_CGROUPS = [
    (Path("/sys/fs/cgroup"), "memory.max", ("anon", "shmem")),
    (Path("/sys/fs/cgroup/memory"), "memory.limit_in_bytes", ("total_rss", "total_shmem")),
]


class TooLargeError(InputError, MemoryError):
    """The job needs more memory than is free."""


def free_bytes() -> int:
    """The least that the machine, a container and `ulimit -v` leave to this process."""
    import psutil

    rooms = [psutil.virtual_memory().available]
    for folder, limit_file, held in _CGROUPS:
        with suppress(OSError, ValueError):  # no container, or a limit of "max"
            limit = int((folder / limit_file).read_text())
            stats = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
            rooms.append(limit - sum(int(stats.get(name, 0)) for name in held))
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            rooms.append(limit - process.memory_info().vms)
    return max(0, min(rooms))


def format_bytes(count: float) -> str:
    rounded = float(f"{count:.3g}")
    size, unit = next((pair for pair in _UNITS if rounded >= pair[0]), _UNITS[-1])
    return f"{rounded / size:,.12g} {unit}"


def require_memory(count: int, what: str, advice: str) -> None:
    if count > ALWAYS_FITS and count > (free := free_bytes()):
        raise TooLargeError(f"{what} needs {format_bytes(count)}, but {format_bytes(free)} is free; {advice}")
