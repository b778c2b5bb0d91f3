"""The Python environment that a side runs in."""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import Distribution, distributions
from pathlib import Path
from typing import Self

from knnbench.errors import InputError

_OLDEST = (3, 11)
_DESCRIBE = "import json, platform, sys; print(json.dumps([platform.python_version(), sys.path[1:]]))"


def normalized(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


@dataclass(frozen=True)
class Interpreter:
    executable: str
    version: str
    path: tuple[str, ...]

    @classmethod
    def current(cls) -> Self:
        return cls(sys.executable, platform.python_version(), tuple(os.path.abspath(entry) for entry in sys.path))

    @classmethod
    def at(cls, typed: str) -> Self:
        """From an interpreter's path or name, or an environment's folder."""
        place = os.path.expanduser(typed)
        candidates = [place, *(os.path.join(place, folder, "python") for folder in ("bin", "Scripts", ""))]
        if not (found := next(filter(None, map(shutil.which, candidates)), None)):
            raise InputError(f"--base-python: there is no Python at {typed}")
        executable = os.path.abspath(found)  # not resolved: a virtual environment's is a link to another's
        try:
            described = subprocess.run([executable, "-c", _DESCRIBE], input=b"", capture_output=True, timeout=60)
            version, path = json.loads(described.stdout.splitlines()[-1])
        except (OSError, subprocess.TimeoutExpired, ValueError, IndexError, TypeError):
            raise InputError(f"--base-python: {typed} does not run as a Python") from None
        if tuple(map(int, version.split(".")[:2])) < _OLDEST:
            raise InputError(f"--base-python: {typed} is Python {version}, and knnbench needs 3.11 or later")
        interpreter = cls(executable, version, tuple(map(os.path.abspath, path)))
        if "numpy" not in interpreter.installed:
            raise InputError(f"--base-python: {typed} has no numpy; install it there")
        return interpreter

    @cached_property
    def installed(self) -> dict[str, Distribution]:
        """Where a name is on the path twice, the one that an import would find."""
        found = reversed(list(distributions(path=list(self.path))))
        return {normalized(name): own for own in found if (name := own.metadata.get("Name"))}  # type: ignore[attr-defined]

    @cached_property
    def versions(self) -> dict[str, str]:
        return {"python": self.version} | {name: own.version for name, own in sorted(self.installed.items())}

    @cached_property
    def top_level_names(self) -> set[str]:
        """The packages and modules that some installed distribution answers for."""
        listings = (own.read_text("RECORD") or own.read_text("top_level.txt") or "" for own in self.installed.values())
        return {name for listing in listings for name in re.findall(r"^\w+", listing, re.MULTILINE)}


def is_installed(path: Path) -> bool:
    """Part of an environment, which may well lie inside the working tree, as .venv."""
    return any(part in ("site-packages", "dist-packages") for part in path.parts) or any(
        path.is_relative_to(Path(prefix, "lib")) and Path(prefix, "bin/python").exists() for prefix in path.parents
    )
