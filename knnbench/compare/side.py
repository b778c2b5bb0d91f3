"""One side of a comparison: a copy of a revision, built if need be, and workers that import from it."""

import json
import os
import sys
import threading
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePath

import knnbench
from knnbench.compare import cache
from knnbench.compare.build import Build, BuildError, compiler_settings
from knnbench.compare.interpreter import Interpreter, is_installed
from knnbench.compare.layout import Layout, files_under
from knnbench.compare.repository import Repository
from knnbench.kernels.table import KERNELS, Kernel
from knnbench.kernels.user.code import UserCode
from knnbench.worker.handle import CaseError, Worker
from knnbench.worker.revision import Placement

# Both sides get these, and so neither's idle threads spin while the other is timed.
_QUIET_WHEN_IDLE = {"OPENBLAS_THREAD_TIMEOUT": "4", "OMP_WAIT_POLICY": "passive", "KMP_BLOCKTIME": "0"}
# The measuring code is this knnbench. What it needs and the side's environment lacks is lent from ours, until
# `enter` replaces the path.
_BOOT = """
import importlib.util, json, sys
package, sys.path[:], parent = json.loads(sys.argv[1])
spec = importlib.util.spec_from_file_location("knnbench", package)
spec.loader.exec_module(sys.modules.setdefault("knnbench", importlib.util.module_from_spec(spec)))
from knnbench.worker import revision_session, server
server.serve(parent, revision_session.RevisionSession)
"""


def named_file(code: str | UserCode) -> Path | None:
    return Path(code.location).expanduser().resolve() if isinstance(code, UserCode) and code.is_file else None


class Side:
    """Without a repository, which only a comparison of environments allows, the files are used where they are."""

    def __init__(
        self, label: str, repository: Repository | None, commit: str | None, interpreter: Interpreter, folder: Path
    ) -> None:
        self.label, self.repository, self.commit = label, repository, commit
        self.interpreter, self.folder = interpreter, folder
        self.tree = repository.root if repository else Path.cwd().resolve()
        self.copy = folder / "tree" if repository else self.tree
        if repository:
            repository.export(commit, self.copy)
        self.layout = Layout(self.copy, files_under(self.copy) if repository else [])
        self.here = Path.cwd().resolve().relative_to(self.tree)
        self.roots: list[PurePath] = [self.here, PurePath(), PurePath("src"), self.here / "src"]
        self.hidden: list[str] = []
        self.borrowed: dict[str, str] = {}
        self.build: Build | None = None
        self.abandoned = threading.Event()  # once set, it starts no more processes
        self._failure: BuildError | None = None
        self.command: str | None = None
        self.installed_projects: list[PurePath] = []
        self.must_hold_kernels = True  # unless environments are compared, in which a library's function will do

    @property
    def own_folders(self) -> list[Path]:
        return [self.copy, self.build.site] if self.build else [self.copy]

    def in_working_tree(self, path: Path) -> bool:
        own = any(map(path.is_relative_to, self.own_folders))
        return path.is_relative_to(self.tree) and not own and not is_installed(path)

    def run_build_command(self, command: str) -> None:
        self._raise_if_failed()
        if not self.command:
            self.command = command
            self._build(command)

    def install(self, projects: Iterable[PurePath]) -> bool:
        """Returns whether any of them was new. A build command stands for all projects."""
        self._raise_if_failed()
        new = sorted(set(projects) - set(self.installed_projects))
        if not new or self.command:
            return False
        self.installed_projects += new
        self._build(self.installed_projects)
        return True

    def try_to_install(self, project: PurePath | None) -> bool:
        """For a project that may not need it, so that a failure is not held against the side."""
        try:
            return self.install([project] if project else [])
        except BuildError:
            self._failure = None
            return False

    def _build(self, recipe: str | list[PurePath]) -> None:
        repository = self.repository
        assert repository
        folder = self.folder / f"build{len(self.installed_projects)}"
        if commit := self.commit or repository.unedited_commit():
            environment = self.interpreter.executable, self.interpreter.versions, compiler_settings()
            folder = cache.entry("builds", repository.root, commit, recipe, environment)

        def export(copy: Path) -> None:
            repository.export(self.commit, copy)
            repository.attach_history(self.commit, copy)

        build = Build(folder, self.interpreter, self.abandoned)
        try:
            build.make(export, recipe)
        except BuildError as error:
            self._failure = error
            raise
        self.build, self.copy = build, build.copy

    def _raise_if_failed(self) -> None:
        if self._failure:
            raise self._failure

    def placement(self) -> Placement:
        (here := self.copy / self.here).mkdir(parents=True, exist_ok=True)
        sites = [self.build.site] if self.build else []
        inherited = [self._moved(Path(entry)) for entry in self.interpreter.path]
        # What the user's path takes from the working tree comes first, or an installed copy could win.
        moved = [path for path in inherited if self.repository and path.is_relative_to(self.copy)]
        first = [*(self.copy / root for root in self.roots), *moved]
        return Placement(
            cwd=str(here),
            own=list(map(str, self.own_folders)) if self.repository else [],
            path=list(map(str, dict.fromkeys([*first, *sites, *inherited]))),
            sites=list(map(str, sites)),
            hidden=self.hidden,
            borrowed=self.borrowed,
        )

    def _moved(self, path: Path) -> Path:
        return self.copy / path.resolve().relative_to(self.tree) if self.in_working_tree(path.resolve()) else path

    def file_of(self, code: str | UserCode) -> PurePath | None:
        """Within the repository, for a function that is named by its file."""
        file = named_file(code)
        return file.relative_to(self.tree) if file and file.is_relative_to(self.tree) else None

    def own_version(self, code: str | UserCode) -> str | UserCode:
        if isinstance(code, str) or not code.is_file:
            return code
        return code.moved_to(self.copy / file if (file := self.file_of(code)) else str(named_file(code)))


class SideWorker(Worker):
    """Holds all the kernels, as one process per side is quicker to start than one per kernel."""

    def __init__(
        self, side: Side, kernels: list[Kernel], threads: int | None, environment: Mapping[str, str] = {}
    ) -> None:
        numba_cache = {"NUMBA_CACHE_DIR": str(side.folder / "numba")}
        super().__init__(
            kernels[0] if kernels else KERNELS["auto"], threads, _QUIET_WHEN_IDLE | numba_cache | dict(environment)
        )
        self.side, self.kernels = side, kernels
        self.lacks: dict[str, str] = {}
        self.error: str | None = None  # why the revision does not import

    def _command(self) -> list[str]:
        if self.side.abandoned.is_set():
            raise KeyboardInterrupt
        interpreter = self.side.interpreter
        settings = knnbench.__file__, [*interpreter.path, *map(str, sys.path)], os.getpid()
        return [interpreter.executable, "-P", "-u", "-c", _BOOT, json.dumps(settings)]

    def _load(self) -> None:
        self.ask("enter", self.side.placement())
        if self.kernels:
            self._load_kernels()

    def take(self, kernels: list[Kernel]) -> None:
        """Import these, in the process that is running if that can be done."""
        # Code that was surveyed there has imported the measuring knnbench, where the side has one of its own.
        if self.side.layout.root_of("knnbench", is_package=True):
            self.close()
        self.kernels = kernels
        if self._process:
            self._load_kernels()
        else:
            self.start()

    def _load_kernels(self) -> None:
        sources = {kernel.name: self.side.own_version(kernel.key) for kernel in self.kernels}
        self.lacks, self.error = {}, None
        try:
            self.lacks = self.ask("load_revision", sources, self.side.must_hold_kernels)
        except CaseError as error:
            if not self._process:
                raise
            self.error = error.reason  # the worker lives on, to tell which imports it missed
