"""Building a revision in a folder of its own. Nothing is installed into the user's environment."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

from filelock import FileLock

from knnbench.compare.interpreter import Interpreter
from knnbench.compare.layout import Layout, files_under, stem
from knnbench.errors import is_debugging
from knnbench.worker.handle import kill_group

_COMPILER_VARIABLES = ("CC", "CXX", "FC", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "RUSTFLAGS", "CMAKE_ARGS")
_LEAD_OUT_OF_THE_COPY = (
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_WORK_TREE",
    "PYTHONPATH",
    "PIP_TARGET",
    "PIP_PREFIX",
    "PIP_USER",
)
_CAUSES = (
    r"\S+:\d+(:\d+)?: (fatal )?error\b.*",  # a compiler's
    r"\S+\.pyx:\d+:\d+: .*",
    r"error\[E\d+\].*",
    r"(?<!\S)\w*(Error|Exception): .*",
    r"(?i)error: (?!subprocess-exited|metadata-generation).*",
)


def compiler_settings() -> list[str | None]:
    """What a compiler reads besides the sources. A kept build is only reused while these stay the same."""
    return [os.environ.get(name) for name in _COMPILER_VARIABLES]


class BuildError(Exception):
    """With the line of the build's output that says most."""


@dataclass(frozen=True)
class Build:
    """A copy of a revision, and a virtual environment that sees the user's packages and takes what is installed."""

    folder: Path
    interpreter: Interpreter
    abandoned: threading.Event  # for a build on another thread than the one that is interrupted

    @property
    def copy(self) -> Path:
        return self.folder / "tree"

    @property
    def site(self) -> Path:
        python = "python" + ".".join(self.interpreter.version.split(".")[:2])
        return self.folder / "env" / ("Lib" if os.name == "nt" else f"lib/{python}") / "site-packages"

    @property
    def _scripts(self) -> Path:
        return self.folder / "env" / ("Scripts" if os.name == "nt" else "bin")

    @property
    def _pip(self) -> list[str]:
        python = self._scripts / ("python.exe" if os.name == "nt" else "python")
        return [sys.executable, "-P", "-m", "pip", "--python", str(python)]  # ours, as the environment may have none

    def make(self, export: Callable[[Path], None], recipe: str | Sequence[PurePath]) -> None:
        """Run a shell command, or install projects with pip; unless that was done here before."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / "lock"):
            if (done := self.folder / "done").exists():
                return
            for leftover in (self.copy, self.folder / "env"):
                shutil.rmtree(leftover, ignore_errors=True)
            export(self.copy)
            sources = Layout(self.copy, files_under(self.copy))
            self._run([self.interpreter.executable, "-P", "-m", "venv", "--without-pip", str(self.folder / "env")])
            packages = self.site / "users_packages.pth"
            packages.write_text("\n".join(path for path in self.interpreter.path if path.endswith("-packages")))
            (pip := self._scripts / "pip").write_text(f'#!/bin/sh\nexec {shlex.join(self._pip)} "$@"\n')
            pip.chmod(0o755)
            if isinstance(recipe, str):
                self._run(recipe)
            else:
                for project in recipe:
                    self._install(project)
            packages.unlink()
            self._merge_into_sources(sources)
            done.touch()

    def _install(self, project: PurePath) -> None:
        install = [*self._pip, "install", "--no-deps", "--ignore-installed", str(self.copy / project)]
        # With the environment's own tools, a build needs no network and is made for the numpy that will be running.
        direct = [*install, "--no-build-isolation"]
        try:
            self._run([*direct, "--check-build-dependencies"])
        except BuildError as error:
            if re.match(_CAUSES[0], str(error)):
                raise
            # Many projects still ask for wheel, which setuptools now holds.
            self._run(direct if re.search(r"missing: 'wheel[^']*'\.$", str(error)) else install)

    def _merge_into_sources(self, sources: Layout) -> None:
        """Put what was built beside the sources, as an in-place build would, so that either copy imports whole."""
        for installed in self.site.glob("[!.]*"):
            if root := sources.root_of(name := stem(installed), installed.is_dir()):
                if installed.is_file():
                    shutil.copy2(installed, self.copy / root)
                elif installed.name == name:
                    shutil.copytree(installed, self.copy / root / name, dirs_exist_ok=True)

    def _run(self, command: str | list[str]) -> None:
        path = [str(self._scripts), os.path.dirname(self.interpreter.executable), os.environ.get("PATH", os.defpath)]
        inherited = {name: value for name, value in os.environ.items() if name not in _LEAD_OUT_OF_THE_COPY}
        with tempfile.TemporaryFile() as log:
            process = subprocess.Popen(
                command,
                shell=isinstance(command, str),
                cwd=self.copy,
                env=inherited | {"PATH": os.pathsep.join(path), "VIRTUAL_ENV": str(self.folder / "env")},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            try:
                while process.poll() is None:
                    if self.abandoned.wait(0.02):
                        raise KeyboardInterrupt
            except KeyboardInterrupt:
                kill_group(process)
                process.wait()
                raise
            log.seek(0)
            output = os.fsdecode(log.read())
        if is_debugging():
            print(output, end="", file=sys.stderr)
        if process.returncode:
            found = next(filter(None, (re.search(cause, output) for cause in _CAUSES)), None)
            last_line = output.strip().rpartition("\n")[2] or f"exit status {process.returncode}"
            raise BuildError((found[0] if found else last_line).replace(f"{self.copy}{os.sep}", "").strip()[:300])
