"""Keeps what a worker compiles from the user's file apart from what the user's own program compiles.

numba's cache records a module's name, and imports that on loading. So a file that was cached as `jitted` breaks
a program that knows it as `project.jitted`. Workers name this locator in NUMBA_CACHE_LOCATOR_CLASSES.
"""

import os
from pathlib import Path
from typing import Any

from numba.core.caching import InTreeCacheLocator


class ByModuleName(InTreeCacheLocator):
    def __init__(self, function: Any, file: str) -> None:
        super().__init__(function, file)
        self._folder = f"knnbench.{function.__module__}"

    def get_cache_path(self) -> str:
        return os.path.join(super().get_cache_path(), self._folder)

    @classmethod
    def from_function(cls, function: Any, file: str) -> Any:
        """None leaves an installed library, which has only one name, its usual cache."""
        is_library = "site-packages" in Path(file).parts or str(function.__module__).startswith("knnbench.")
        return None if is_library else super().from_function(function, file)
