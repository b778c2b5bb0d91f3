"""The files that a user's function is made of."""

import sys
import sysconfig
from importlib.machinery import all_suffixes
from pathlib import Path

_INSTALL_FOLDERS = {"site-packages", "dist-packages"}


def source_files(own_module: str) -> list[str]:
    """Of every loaded module that is the user's and not installed, with the rest of its package.

    The function's own package counts even if it is installed, though only its Python files.
    """
    standard, own = Path(sysconfig.get_path("stdlib")), own_module.partition(".")[0]
    found: set[Path] = set()
    for name, module in list(sys.modules.items()):
        attributes = getattr(module, "__dict__", {})  # asking a lazy module itself would import more
        if "." in name or name == "knnbench":
            continue
        for place in map(Path, filter(None, attributes.get("__path__") or [attributes.get("__file__")])):
            installed = place.is_relative_to(standard) or not _INSTALL_FOLDERS.isdisjoint(place.parts)
            if name == own or not installed:
                suffixes = (".py",) if installed else tuple(set(all_suffixes()) - {".pyc"})
                files = place.rglob("*") if place.is_dir() else [place]
                found.update(file for file in files if file.name.endswith(suffixes) and file.is_file())
    return list(map(str, found))
