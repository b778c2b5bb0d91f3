"""The user's own distance function as a kernel."""

import sys
from collections.abc import Callable
from difflib import get_close_matches
from functools import cache, reduce, wraps
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from inspect import isclass
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from knnbench.errors import InputError
from knnbench.kernels.contract import Array


class BadResultError(InputError):
    """A kernel returned something that is no distance matrix."""


class MissingError(InputError):
    """The named file, module or function does not exist, as opposed to being broken."""


def short_name(spec: str) -> str:
    """The name that results show: no folders, so that they give no home path away."""
    location, _, attribute = spec.rpartition(":")
    return f"{Path(location).name}:{attribute}"


def load(source: str | Callable[..., Any]) -> SimpleNamespace:
    module, function = _resolve(source) if isinstance(source, str) else (None, source)

    def pairwise(X_test: Array, X_train: Array, metric: str) -> Array:
        returned = function(X_test, X_train)
        distances = np.asarray(returned)
        if distances.dtype.kind not in "fiu":
            raise BadResultError(f"returned {type(returned).__name__}, not an array of real numbers")
        if distances.shape != (shape := (len(X_test), len(X_train))):
            raise BadResultError(f"returned shape {distances.shape}, not {shape}")
        return distances

    return SimpleNamespace(pairwise=pairwise, function=function, module=module)


def _resolve(spec: str) -> tuple[ModuleType, Callable[[Array, Array], Any]]:
    location, _, attribute = spec.rpartition(":")
    try:
        module = _import_file(Path(location).resolve()) if location.endswith(".py") else _import(location)
    except MissingError:
        raise
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{location}.".startswith(f"{error.name}."):
            raise MissingError(f"there is no module {location}") from None
        raise InputError(f"cannot import {location}: {type(error).__name__}: {error}{_advice(error)}") from error
    *owners, name = attribute.split(".")
    try:
        owner = reduce(getattr, owners, module)
        function = getattr(owner, name)
    except AttributeError:
        by_last_part = {found.rpartition(".")[2]: found for found in _own_functions(module)}
        close = [by_last_part[match] for match in get_close_matches(name, by_last_part, n=1)]
        raise MissingError(
            f"{location} has no {attribute!r}" + "".join(f"; try {location}:{c}" for c in close)
        ) from None
    if isinstance(function, type):
        methods = [name for name in _own_functions(module) if name.startswith(f"{attribute}.")]
        raise InputError(f"{name} is a class; name its method: {', '.join(methods) or 'it has none'}")
    if not callable(function):
        raise InputError(f"{spec} is not a function")
    if not isinstance(owner, type):
        return module, function

    @wraps(function)
    def call_method(X_test: Array, X_train: Array) -> Any:
        model = owner()
        model.X_train = X_train
        return getattr(model, name)(X_test)

    return module, call_method


def _advice(error: BaseException) -> str:
    if not isinstance(error, ModuleNotFoundError):
        return ""
    # CS231n's starter code imports `past`, whose package goes by another name.
    return f"; install {'the package `future`' if error.name == 'past' else 'it'} where knnbench is installed"


def _own_functions(module: ModuleType) -> list[str]:
    own = {name: item for name, item in vars(module).items() if getattr(item, "__module__", "") == module.__name__}
    methods = [f"{name}.{method}" for name, item in own.items() if isclass(item) for method in vars(item)]
    return [name for name in [*(name for name in own if not isclass(own[name])), *methods] if "._" not in name]


def _import(name: str) -> ModuleType:
    _make_importable(Path.cwd())
    return import_module(name)


@cache
def _import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise MissingError(f"there is no file {path}")
    _make_importable(path.parent)
    # A prefix, because the user's file may well be called numba.py or test.py.
    spec = spec_from_file_location(f"knnbench_user_{path.stem}", path)
    assert spec and spec.loader
    sys.modules[spec.name] = module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _make_importable(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
