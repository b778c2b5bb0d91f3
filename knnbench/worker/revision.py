"""Running kernels from another revision than the code that measures them."""

import os
import sys
from importlib import import_module, invalidate_caches
from pathlib import Path
from types import ModuleType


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


class Checkout:
    """Makes a copy of a revision stand in for the working tree in this process."""

    def __init__(self, tree: str, copy: str) -> None:
        self.tree, self.copy = Path(tree), Path(copy)
        self._seen = {id(module): module for module in sys.modules.values()}
        here = self.copy / Path.cwd().resolve().relative_to(self.tree)
        here.mkdir(parents=True, exist_ok=True)
        moved = [self._moved(Path(entry).resolve()) for entry in sys.path]
        sys.path[:] = map(str, [here, self.copy, self.copy / "src", here / "src", *moved])
        os.chdir(here)

    def _in_tree(self, path: Path) -> bool:
        # The environment may well be in the tree, as .venv.
        environments = (Path(prefix).resolve() for prefix in (sys.prefix, sys.base_prefix))
        installed = "site-packages" in path.parts or any(
            prefix.is_relative_to(self.tree) and path.is_relative_to(prefix / "lib") for prefix in environments
        )
        return path.is_relative_to(self.tree) and not path.is_relative_to(self.copy) and not installed

    def _moved(self, path: Path) -> Path:
        return self.copy / path.relative_to(self.tree) if self._in_tree(path) else path

    def holds(self, module: ModuleType) -> bool:
        return Path(getattr(module, "__file__", None) or "/").resolve().is_relative_to(self.copy)

    def stray_import(self) -> str | None:
        """A module that came from the working tree after all, as an editable install can arrange."""
        for name, module in list(sys.modules.items()):
            file = getattr(module, "__dict__", {}).get("__file__")
            is_new = isinstance(file, str) and os.path.isabs(file) and id(module) not in self._seen
            if is_new and self._in_tree(Path(str(file))):
                return name
            self._seen[id(module)] = module
        return None
