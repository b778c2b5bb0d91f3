"""The user's code with the interface of a kernel's module."""

import inspect
import sys
from collections.abc import Callable
from difflib import get_close_matches
from functools import partial, reduce
from types import ModuleType
from typing import Any, NoReturn

from knnbench.errors import InputError
from knnbench.kernels.contract import Array
from knnbench.kernels.metrics import Metric
from knnbench.kernels.user.code import UserCode
from knnbench.kernels.user.errors import BadResultError, MissingError, UsageError
from knnbench.kernels.user.forms import adapt, search_method
from knnbench.kernels.user.importing import import_location
from knnbench.kernels.user.names import name_of
from knnbench.kernels.user.results import as_distances, as_neighbours
from knnbench.kernels.user.signatures import Form


class Loaded:
    """Has a `fit` only if the code searches by itself."""

    def __init__(self, code: UserCode) -> None:
        self.code = code
        self.module, owner, name = locate(code)
        self.function = getattr(owner, name) if name else owner  # the user's own
        if is_collection(self.function):
            names = [code.member(member).attribute for member in members(self.function)]
            raise InputError(f"name one function of {name_of(code)}: {', '.join(names) or 'it has none'}")
        if not callable(self.function) and not search_method(self.function):
            raise InputError(f"{name_of(code)} is not a function")
        self.adapted = adapt(owner, name, code.params)
        self.form = self.adapted.form
        self._wrap = _from_numpy(code.arrays)
        if self.form is not Form.MATRIX:
            self.fit = self._fit

    def pairwise(self, X_test: Array, X_train: Array, metric: Metric) -> Array:
        if self.form is not Form.MATRIX:
            raise UsageError(f"{name_of(self.code)} finds neighbours, and gives no distance matrix")
        try:
            returned = self.adapted.call(self._wrap(X_test), self._wrap(X_train))
        except Exception as error:
            self._raise_with_advice(error, X_train)
        return as_distances(returned, len(X_test), len(X_train))

    def _fit(self, X_train: Array, metric: Metric) -> Callable[[Array, int], Any]:
        try:
            found = self._prepare(self._wrap(X_train))
        except Exception as error:
            self._raise_with_advice(error, X_train)

        def search(X_test: Array, k: int) -> Any:
            try:
                return as_neighbours(found(self._wrap(X_test), k), len(X_test), k)
            except Exception as error:
                self._raise_with_advice(error, X_train)

        return search

    def _prepare(self, X_train: Any) -> Callable[[Any, int], Any]:
        call = self.adapted.call
        return call(X_train) if self.form is Form.PREPARE else lambda X_test, k: call(X_test, X_train, k)

    def _raise_with_advice(self, error: Exception, X_train: Array) -> NoReturn:
        """If another option would have made the call work, say so."""
        if isinstance(error, BadResultError) and (name := self.adapted.guessed_k):
            advice = f"{name} was taken for k; if it is not, add --param {name}=VALUE"
            raise BadResultError(f"{error}: {advice}", error.returned) from None
        if isinstance(error, InputError) or "torch" not in sys.modules:
            raise error
        other, advice = ("torch", "tensors: add") if self.code.arrays == "numpy" else ("numpy", "arrays: leave out")
        if self._runs_on(X_train[:8], other) and not self._runs_on(X_train[:8], self.code.arrays):
            raise UsageError(f"it takes {advice} --arrays torch") from error
        raise error

    def _runs_on(self, rows: Array, arrays: str) -> bool:
        X_test, X_train = (_from_numpy(arrays)(rows.copy()) for _ in range(2))
        try:
            self.adapted.call(X_test, X_train) if self.form is Form.MATRIX else self._prepare(X_train)(X_test, 1)
        except Exception:
            return False
        return True


def _from_numpy(arrays: str) -> Callable[[Array], Any]:
    if arrays == "numpy":
        return lambda array: array
    try:
        import torch
    except ImportError:
        raise UsageError("--arrays torch needs torch, which is not installed") from None
    return torch.from_numpy


def locate(code: UserCode) -> tuple[ModuleType | None, Any, str]:
    """The module if there is one, the object that holds the code, and the code's name in that."""
    module = import_location(code.location) if code.location else None
    *path, name = code.attribute.split(".")
    try:
        owner = reduce(getattr, path, module or code.live)
        if name:
            getattr(owner, name)
    except AttributeError:
        raise MissingError(f"{code.location} has no {code.attribute!r}{_suggestion(code, module)}") from None
    return module, owner, name


def is_collection(target: Any) -> bool:
    """A module or a class, of which each function may be a kernel. An estimator's class is one kernel."""
    return inspect.ismodule(target) or (isinstance(target, type) and not search_method(target))


def members(collection: Any) -> list[str]:
    """The public functions that it defines itself, in order, with those of its classes by dotted names."""
    if isinstance(collection, type):
        own = [base for base in collection.__mro__ if base.__module__ == collection.__module__]
        names = dict.fromkeys(name for base in own[::-1] for name in vars(base))
        methods = [name for name in names if _is_public(name) and inspect.isroutine(getattr(collection, name))]
        # cloudpickle sends a notebook's class with its methods sorted by name.
        return sorted(methods, key=lambda name: _first_line(getattr(collection, name)))
    found: list[str] = []
    for name, item in vars(collection).items():
        is_own = isinstance(item, partial) or getattr(item, "__module__", None) == collection.__name__
        if _is_public(name) and callable(item) and is_own:
            found += [f"{name}.{method}" for method in members(item)] if is_collection(item) else [name]
    return found


def _first_line(function: Any) -> int:
    return getattr(getattr(inspect.unwrap(function), "__code__", None), "co_firstlineno", 0)


def _is_public(name: str) -> bool:
    return name == "__call__" or not name.startswith("_")


def _suggestion(code: UserCode, module: ModuleType | None) -> str:
    by_last_part = {name.rpartition(".")[2]: name for name in (members(module) if module else [])}
    close = get_close_matches(code.attribute.rpartition(".")[2], by_last_part, n=1)
    return f"; try {code.location}:{by_last_part[close[0]]}" if close else ""
