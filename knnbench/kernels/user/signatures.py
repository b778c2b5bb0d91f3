"""Telling a function's form from its signature."""

import inspect
import re
from collections.abc import Callable, Collection, Mapping
from enum import StrEnum
from inspect import Parameter
from typing import Any

from knnbench.kernels.user.errors import UsageError

_K = re.compile(r"(top_?|n_?)?k(_?nn)?|((n|k|num)_?)?(neighbou?rs|nearest|nn)", re.IGNORECASE)
_ROWS = re.compile(r"[xyab]{1,2}\d?|.*(train|data|points|vectors|base|corpus|other|ref).*", re.IGNORECASE)
_LABELS = re.compile(r"y(_?tr(ain)?)?|.*(label|target|classes).*", re.IGNORECASE)
_TRAIN, _TEST = re.compile("train|base|corpus|^xb$", re.IGNORECASE), re.compile("test|quer|^x?q$", re.IGNORECASE)
_PREPARES = re.compile("fit|build|prepare|make|create")
_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)


class Form(StrEnum):
    MATRIX = "matrix"  # f(X_test, X_train) gives the m×n distances
    SEARCH = "search"  # f(X_test, X_train, k) gives the neighbours
    PREPARE = "prepare"  # f(X_train) gives a search(X_test, k)


class Signature:
    """What a callable still needs, once it has the user's `params`."""

    def __init__(self, function: Callable[..., Any], params: Mapping[str, Any], skip_self: bool = False) -> None:
        self.name = getattr(function, "__qualname__", "the function").rpartition("<locals>.")[2]
        try:
            parameters = list(inspect.signature(function).parameters.values())[skip_self:]
        except (TypeError, ValueError):  # compiled code may have none
            parameters = [Parameter("a", Parameter.VAR_POSITIONAL), Parameter("b", Parameter.VAR_KEYWORD)]
        named = [p for p in parameters if p.kind in (*_POSITIONAL, Parameter.KEYWORD_ONLY)]
        self.is_variadic = any(p.kind is Parameter.VAR_POSITIONAL for p in parameters)
        takes_any = any(p.kind is Parameter.VAR_KEYWORD for p in parameters)
        self.names = [p.name for p in named]
        self.keywords = {name: value for name, value in params.items() if takes_any or name in self.names}
        self.open = [p for p in named if p.name not in self.keywords]
        self.positional = [p for p in self.open if p.kind in _POSITIONAL]
        self.required = [p.name for p in self.positional if p.default is Parameter.empty]

    def form(self) -> Form:
        if not self.required and self.is_variadic:
            return Form.MATRIX
        if not self.positional:
            raise UsageError(f"{self.name} takes no arrays; it should be f(X_test, X_train), or another known form")
        if self.matrices() == 1:
            return Form.PREPARE
        # A third argument is k by whatever name, unless it has a default.
        return Form.SEARCH if self.k_after(2) or len(self.required) > 2 else Form.MATRIX

    def matrices(self) -> int:
        """Whether it takes one matrix or two. The second may be optional, as in scikit-learn's f(X, Y=None)."""
        if len(self.positional) < 2:
            return 2 if self.is_variadic else 1
        second = self.positional[1]
        if second.name in self.required:
            return 1 if is_k(second.name) else 2
        return 2 if second.default is None and _ROWS.fullmatch(second.name) and not self.is_named_to_prepare() else 1

    def is_named_to_prepare(self) -> bool:
        return bool(_PREPARES.match(self.name.rpartition(".")[2]))

    def takes_training_rows_first(self) -> bool:
        """As in f(X_train, X_test). Names that are this clear override the order.

        In a search one clear name is enough, as in f(points, queries, k). A matrix has no such natural direction.
        """
        if len(self.positional) < 2:
            return False
        first, second = (parameter.name for parameter in self.positional[:2])
        signs = _TRAIN.search(first), _TEST.search(second)
        if self.form() is Form.SEARCH and not (_TEST.search(first) or _TRAIN.search(second)):
            return any(signs)
        return all(signs)

    def k_after(self, matrices: int) -> Parameter | None:
        return next((p for p in self.open[matrices:] if is_k(p.name)), None)

    def takes_rows_first(self) -> bool:
        return bool(self.required and _ROWS.fullmatch(self.required[0]))

    def takes_labels_second(self) -> bool:
        return len(self.required) > 1 and bool(_LABELS.fullmatch(self.required[1]))

    def require_no_more_than(self, positional: int, keywords: Collection[str] = ()) -> None:
        """Refuse the function if it needs more than so many positional arguments and these keywords."""
        missing = [p.name for p in self.open[positional:] if p.default is Parameter.empty and p.name not in keywords]
        if missing:
            options = " ".join(f"--param {name}={3 if is_k(name) else 'VALUE'}" for name in missing)
            raise UsageError(f"{self.name} needs {' and '.join(missing)}: add {options}")


def is_k(name: str) -> bool:
    return bool(_K.fullmatch(name))
