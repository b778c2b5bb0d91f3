"""Running kernels from another revision than the code that measures them."""

import os
import site
import sys
from collections.abc import Mapping
from importlib import import_module, invalidate_caches
from importlib.machinery import BuiltinImporter, FrozenImporter, ModuleSpec, PathFinder
from importlib.util import spec_from_file_location
from types import ModuleType
from typing import Any, TypedDict


def import_afresh() -> ModuleType:
    """This package as `sys.path` now gives it. What is imported already works on, but can import no more."""
    for name in [name for name in sys.modules if name.partition(".")[0] == "knnbench"]:
        del sys.modules[name]
    invalidate_caches()
    return import_module("knnbench")


def has_kernel(library: ModuleType, name: str) -> bool:
    """Asked through the public function, which any revision has."""
    try:
        library.search([[0.0]], [[0.0]], 0, kernel=name)  # k = 0 is refused before anything is compiled
    except ValueError as error:
        if "unknown kernel" in str(error):
            return False
    return True


def import_kernel(name: str) -> None:
    """From the revision now in place, so that a broken module shows as that and not as a failed call."""
    table = import_module("knnbench.kernels.table")
    table.find(name).code  # noqa: B018


class Placement(TypedDict):
    """Where a worker's imports are to come from."""

    cwd: str
    own: list[str]  # the folders that hold the revision
    path: list[str]
    sites: list[str]  # folders whose .pth files count
    hidden: list[str]  # modules that the environment has and the revision has not
    borrowed: dict[str, str]  # files for modules that the revision does not track


class _Hider:
    def __init__(self, names: list[str]) -> None:
        self.names = names

    def find_spec(self, name: str, *_: Any) -> None:
        if name in self.names:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)


class LastFinder:
    """Asked once all others have failed, so it sees even the imports whose failure is caught."""

    def __init__(self, borrowed: Mapping[str, str]) -> None:
        self.borrowed = borrowed
        self.missed: set[str] = set()

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if name in self.borrowed:
            return spec_from_file_location(name, self.borrowed[name])
        self.missed.add(name)
        return None


def enter(placement: Placement) -> LastFinder:
    """Make a copy of a revision stand in for the working tree, in this process and in those that it starts."""
    os.chdir(placement["cwd"])
    sys.path[:] = placement["path"]
    for folder in placement["sites"]:
        site.addsitedir(folder)
    os.environ["PYTHONPATH"] = os.pathsep.join(sys.path)
    # The finder of an editable install leads to the working tree, so it must come after the path.
    standard: list[Any] = [BuiltinImporter, FrozenImporter, PathFinder]
    others = [finder for finder in sys.meta_path if finder not in standard]
    last = LastFinder(placement["borrowed"])
    sys.meta_path[:] = [_Hider(placement["hidden"]), *standard, *others, last]
    return last
