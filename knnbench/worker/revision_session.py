"""The further requests of a worker that holds one side of a comparison."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import psutil

from knnbench.kernels.table import Kernel, find
from knnbench.kernels.user import MissingError
from knnbench.worker import stopwatch
from knnbench.worker.revision import Placement, enter, has_kernel, import_afresh, import_kernel
from knnbench.worker.session import Session


class RevisionSession(Session):
    def load_revision(self, placement: Placement, sources: dict[str, Any], must_be_own: bool) -> dict[str, str]:
        """Import kernels from a copy of a revision. Returns those that it lacks, each with the reason."""
        self.kernels = {name: find(source) for name, source in sources.items()}
        # Moving data to and from a GPU is part of measuring, so that code is ours and not the revision's.
        _imported = [kernel.card for kernel in self.kernels.values() if kernel.on_card]
        self.measuring_code = {module for name, module in sys.modules.items() if name.partition(".")[0] == "knnbench"}
        self.own, self.must_be_own, self.finder = placement["own"], must_be_own, enter(placement)
        if any(os.path.isfile(os.path.join(folder, "knnbench", "__init__.py")) for folder in self.own):
            self.library = import_afresh()
        return {name: reason for name, kernel in self.kernels.items() if (reason := self._why_lacking(kernel))}

    def _why_lacking(self, kernel: Kernel) -> str | None:
        if kernel.role == "user":
            try:
                is_own = self._holds(kernel.code.module)
            except MissingError as error:
                return str(error)
            return None if is_own or not self.must_be_own else "it is installed, and no part of this repository"
        if not self.library:
            return "name your own function, as in --kernel dist.py:l2" if self.must_be_own else None
        if not has_kernel(self.library, kernel.name):
            return "it is not in the table of kernels"
        import_kernel(kernel.name)
        return None

    def _holds(self, module: ModuleType) -> bool:
        return any(map(Path(getattr(module, "__file__", None) or "/").is_relative_to, self.own))

    def imports(self) -> tuple[dict[str, str], list[str], list[str]]:
        """The file of each module now loaded, the imports that found nothing, and the files mapped into memory."""
        files = {
            name: os.path.abspath(file)
            for name, module in list(sys.modules.items())
            # Not by getattr, which a lazy module would take as a reason to load.
            if isinstance(module, ModuleType) and module not in self.measuring_code
            if isinstance(file := object.__getattribute__(module, "__dict__").get("__file__"), str)
            if os.path.isabs(file)
        }
        mapped = []
        with suppress(AttributeError, psutil.Error):  # macOS does not tell
            mapped = [region.path for region in psutil.Process().memory_maps()]
        return files, sorted(self.finder.missed), mapped

    def watched_block_at(self, loops: int, core: int, offset: int) -> tuple[float, bool]:
        """On a given core and memory layout, so that two processes can be timed on equal terms."""
        stopwatch.move_to_core(core)
        _held = stopwatch.padding_to(offset)
        return self.watched_block(loops)
