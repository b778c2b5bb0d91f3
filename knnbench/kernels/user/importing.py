"""Importing the user's code as Python would: under its real name, and inside its package.

Pools and caches find a function again by its module's name, so a made-up name is the last resort.
"""

import ast
import hashlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module, invalidate_caches
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from knnbench.errors import InputError
from knnbench.kernels.user.errors import MissingError


def import_location(location: str) -> ModuleType:
    """A file, or a module by its dotted name."""
    try:
        if location.endswith(".py"):
            return _import_file(Path(location).expanduser().resolve())
        _make_importable(Path.cwd())
        return import_module(location)
    except MissingError:
        raise
    except (Exception, SystemExit) as error:
        advice = ""
        if isinstance(error, ModuleNotFoundError):
            if not location.endswith(".py") and f"{location}.".startswith(f"{error.name}."):
                raise MissingError(f"there is no module {location}") from None
            advice = "; install it where knnbench is installed"
        elif isinstance(error, SystemExit):
            advice = '; put what runs as a script under `if __name__ == "__main__":`'
        raise InputError(f"cannot import {location}: {type(error).__name__}: {error}{advice}") from error


@cache
def _import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise MissingError(f"there is no file {path}")
    levels = _levels_of_relative_imports(path)
    root = _root_of_package(path, levels)
    for folder in (root, path.parent, Path.cwd()):
        _make_importable(folder)
    if root == path.parent:
        return _import_below(root, path)
    try:
        return _import_below(root, path)
    except Exception:
        if levels:
            raise
    # `python file.py` runs it too, whatever the rest of its package lacks.
    return _import_below(path.parent, path)


def _levels_of_relative_imports(path: Path) -> int:
    nodes = ast.walk(ast.parse(path.read_bytes(), path.name))
    return max((node.level for node in nodes if isinstance(node, ast.ImportFrom)), default=0)


def _root_of_package(path: Path, levels: int) -> Path:
    """The folder that holds its outermost package. A relative import shows a package that has no __init__.py."""
    folders = path.parents[min(levels, len(path.parents) - 1) :]
    return next((folder for folder in folders if not (folder / "__init__.py").is_file()), folders[-1])


def _import_below(root: Path, path: Path) -> ModuleType:
    top, *rest = path.relative_to(root).with_suffix("").parts
    own = root / top if rest else path
    with _searched_first(root):
        if not _name_is_free(top, own, root):
            top = _import_under_alias(own)
        return import_module(".".join([top, *rest]).removesuffix(".__init__"))


def _name_is_free(name: str, own: Path, root: Path) -> bool:
    """The user's file may well be called numba.py or test.py, and must not hide those from itself or from us."""
    if "." in name:
        return False
    if name in sys.modules:
        return _is_at(getattr(sys.modules[name], "__spec__", None), own)
    if own.is_dir():
        return _is_at(find_spec(name), own)  # it may hide an installed copy of itself
    searched, sys.path[:] = sys.path[:], [entry for entry in sys.path if Path(entry).resolve() != root]
    try:
        other = find_spec(name)
    finally:
        sys.path[:] = searched
    return (other is None or not other.origin or _is_at(other, own)) and _is_at(find_spec(name), own)


def _is_at(spec: ModuleSpec | None, own: Path) -> bool:
    places = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
    return any(Path(place).resolve() == own for place in places if place)


def _import_under_alias(own: Path) -> str:
    alias = f"{own.stem.replace('.', '_')}_{hashlib.sha256(bytes(own)).hexdigest()[:8]}"
    if alias in sys.modules:
        return alias
    spec = spec_from_file_location(alias, own / "__init__.py" if own.is_dir() else own)
    assert spec and spec.loader and spec.origin
    sys.modules[alias] = module = module_from_spec(spec)
    try:
        if Path(spec.origin).exists():  # a package needs no __init__.py
            spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[alias]
        raise
    return alias


@contextmanager
def _searched_first(folder: Path) -> Iterator[None]:
    """Only for the import, so that the folder's files hide nothing from the rest of the program."""
    sys.path.insert(0, str(folder))
    invalidate_caches()
    try:
        yield
    finally:
        with suppress(ValueError):
            sys.path.remove(str(folder))


def _make_importable(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
