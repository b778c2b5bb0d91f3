"""The further requests of a worker that holds one side of a comparison."""

import os
import random
import sys
from contextlib import suppress
from types import ModuleType
from typing import Any

import numpy as np
import psutil

from knnbench.kernels.table import Kernel, find
from knnbench.kernels.user import MissingError
from knnbench.worker import stopwatch
from knnbench.worker.revision import Placement, enter, has_kernel, import_afresh, import_kernel
from knnbench.worker.survey_session import SurveySession


def _heap_clutter(seed: int) -> object:
    """Blocks that push a call's temporaries to other addresses.

    Left alone, they land in the same place in every call, and that luck makes a process up to 3% faster or slower.
    """
    sizes = random.Random(seed)
    return [np.empty(int(2 ** sizes.uniform(11, 19)), np.uint8) for _ in range(24)]


class RevisionSession(SurveySession):
    def enter(self, placement: Placement) -> None:
        self.own_folders, self.finder = placement["own"], enter(placement)

    def load_revision(self, sources: dict[str, Any], must_be_own: bool) -> dict[str, str]:
        """Import kernels from the revision. Returns those that it lacks, each with the reason."""
        self.kernels, self.must_be_own = {name: find(source) for name, source in sources.items()}, must_be_own
        # Moving data to and from a GPU is part of measuring, so that code is ours and not the revision's.
        _imported = [kernel.device for kernel in self.kernels.values() if kernel.on_gpu]
        if any(os.path.isfile(os.path.join(folder, "knnbench", "__init__.py")) for folder in self.own_folders):
            self.library = import_afresh()
        return {name: reason for name, kernel in self.kernels.items() if (reason := self._why_lacking(kernel))}

    def _why_lacking(self, kernel: Kernel) -> str | None:
        if kernel.role == "user":
            try:
                kernel.code  # noqa: B018
            except MissingError as error:
                return str(error)
            return None
        if not self.library:
            return "name your own function, as in --kernel dist.py:l2" if self.must_be_own else None
        if not has_kernel(self.library, str(kernel.key)):
            return "it is not in the table of kernels"
        import_kernel(str(kernel.key))
        return None

    def imports(self) -> tuple[dict[str, str], list[str], list[str]]:
        """The file of each module now loaded, the imports that found nothing, and the files mapped into memory."""
        files = {
            name: os.path.abspath(file)
            for name, module in list(sys.modules.items())
            if isinstance(module, ModuleType) and (self.library or name.partition(".")[0] != "knnbench")
            # Not by getattr, which a lazy module would take as a reason to load.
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
        _held = _heap_clutter(offset), stopwatch.padding_to(offset)
        return self.watched_block(loops)
