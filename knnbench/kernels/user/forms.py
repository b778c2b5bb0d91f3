"""Each form of the user's code, brought to one of three: see `Form`."""

import copy
import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from knnbench.kernels.user.errors import BadResultError, UsageError
from knnbench.kernels.user.signatures import Form, Signature, is_k

Params = Mapping[str, Any]
# As scikit-learn, faiss and scipy call it.
SEARCH_METHODS = ("kneighbors", "search", "query")
TRAINING_METHODS = ("train", "fit")
_FILLING_METHODS = ("add", "build")  # by which an index takes its rows, after any training


@dataclass(frozen=True)
class Adapted:
    form: Form
    call: Callable[..., Any]  # takes just the arguments of its form
    signatures: list[Signature]  # of all that `params` may go to
    guessed_k: str | None = None  # an argument that was taken for k by its position, not its name


def adapt(owner: Any, name: str, params: Params) -> Adapted:
    """The attribute `name` of `owner`, or with no name, `owner` itself."""
    target = getattr(owner, name) if name else owner
    if isinstance(target, partial) and inspect.ismethod(target.func) and not target.args:
        params, target = {**target.keywords, **params}, target.func
    if search := search_method(target):
        return _method(target, search, params)
    if isinstance(owner, type) and inspect.isfunction(inspect.getattr_static(owner, name, None)):
        return _method(owner, name, params)
    if inspect.ismethod(target) and not isinstance(target.__self__, type):
        return _method(target.__self__, target.__name__, params)
    return _function(target, Signature(target, params))


def search_method(target: Any) -> str | None:
    """The name of the method by which an estimator or an index searches. `target` is a class or an instance."""
    if inspect.ismodule(target) or inspect.isroutine(target):
        return None
    return next((name for name in SEARCH_METHODS if callable(getattr(target, name, None))), None)


def _function(function: Callable[..., Any], signature: Signature) -> Adapted:
    form = signature.form()
    call = partial(function, **signature.keywords) if signature.keywords else function
    if form is not Form.PREPARE and signature.takes_training_rows_first():
        call = partial(_swapped, call)
    if form is Form.SEARCH:
        guessed = None if signature.k_after(2) else signature.required[2]
        return Adapted(form, _taking_k(call, signature, 2), [signature], guessed)
    if form is Form.MATRIX:
        signature.require_no_more_than(2)
        return Adapted(form, call, [signature])
    signature.require_no_more_than(1)
    return Adapted(form, lambda X_train: _searcher(call(X_train)), [signature])


def _swapped(call: Callable[..., Any], X_test: Any, X_train: Any, *others: Any, **keywords: Any) -> Any:
    return call(X_train, X_test, *others, **keywords)


def _taking_k(call: Callable[..., Any], signature: Signature, matrices: int) -> Callable[..., Any]:
    """The call with k as its last argument, wherever the function has it."""
    k = signature.k_after(matrices) or next(iter(signature.positional[matrices:]), None)
    signature.require_no_more_than(matrices, [k.name] if k else [])
    if k is None or (k in signature.positional and signature.names.index(k.name) == matrices):
        return call
    return lambda *arguments: call(*arguments[:-1], **{k.name: arguments[-1]})


def _searcher(prepared: Any) -> Callable[..., Any]:
    if name := search_method(prepared):
        return getattr(prepared, name)
    if not callable(prepared):
        found = type(prepared).__name__
        raise BadResultError(f"takes one array, so it should return a search(X_test, k); it returned {found}")
    return prepared


def _method(owner: Any, name: str, params: Params) -> Adapted:
    model = _Model(owner, params)
    signature = _method_signature(owner, name, params)
    signatures = [*model.signatures, signature]

    def call(instance: Any, *arguments: Any, **keywords: Any) -> Any:
        return getattr(instance, name)(*arguments, **keywords, **signature.keywords)

    takes_both_sets = signature.matrices() == 2 and (name not in SEARCH_METHODS or signature.k_after(2))
    if takes_both_sets or signature.is_named_to_prepare():
        adapted = _function(getattr(model.untrained(), name), signature)
        return Adapted(adapted.form, adapted.call, signatures, adapted.guessed_k)
    if signature.k_after(1) or (name in SEARCH_METHODS and (len(signature.positional) > 1 or signature.is_variadic)):
        return Adapted(Form.PREPARE, lambda X: _taking_k(partial(call, model.trained(X)), signature, 1), signatures)
    signature.require_no_more_than(1)
    if name not in SEARCH_METHODS:
        return Adapted(Form.MATRIX, lambda X_test, X_train: call(model.trained(X_train), X_test), signatures)

    def search_with_own_k(instance: Any, X_test: Any, k: int) -> Any:
        vars(instance).update(dict.fromkeys(filter(is_k, vars(instance)), k))
        return call(instance, X_test)

    return Adapted(Form.PREPARE, lambda X_train: partial(search_with_own_k, model.trained(X_train)), signatures)


def _method_signature(owner: Any, name: str, params: Params) -> Signature:
    is_unbound = isinstance(owner, type) and not isinstance(
        inspect.getattr_static(owner, name), staticmethod | classmethod
    )
    return Signature(getattr(owner, name), params, skip_self=is_unbound)


def _filling_method(owner: Any, params: Params) -> str | None:
    """An index class's `add` or `build`. None for an instance, whose shallow copies would all add to its rows."""
    if not isinstance(owner, type) or not search_method(owner):
        return None
    names = (name for name in _FILLING_METHODS if callable(getattr(owner, name, None)))
    return next((name for name in names if _method_signature(owner, name, params).takes_rows_first()), None)


def _holds_rows(instance: Any, X_train: Any) -> bool:
    """Whether `train` kept the rows, so that `add` would double them. A course's does, and faiss's does not."""
    return any(value is X_train for value in getattr(instance, "__dict__", {}).values())


class _Model:
    """Makes trained instances of a class, or trained copies of an instance, which itself stays as it is."""

    def __init__(self, owner: Any, params: Params) -> None:
        self.owner = owner
        is_estimator = not isinstance(owner, type) and hasattr(owner, "set_params")
        is_made = isinstance(owner, type) or is_estimator
        self.constructor = Signature(type(owner) if is_estimator else owner, params) if is_made else None
        self.training = next((name for name in TRAINING_METHODS if callable(getattr(owner, name, None))), None)
        self.trainer = _method_signature(owner, self.training, params) if self.training else None
        self.filling = _filling_method(owner, params)
        self.filler = _method_signature(owner, self.filling, params) if self.filling else None
        self.signatures = [signature for signature in (self.constructor, self.trainer, self.filler) if signature]
        # How many of X_train and its labels each step takes.
        self.to_construct = self.to_train = 0
        if self.constructor and isinstance(owner, type):
            if self.constructor.takes_rows_first():
                self.to_construct = 1 + self.constructor.takes_labels_second()
            self.constructor.require_no_more_than(self.to_construct)
        if self.trainer:
            self.to_train = min(len(self.trainer.required), 2) or int(self.trainer.is_variadic)
            self.trainer.require_no_more_than(self.to_train)
        # After a constructor or a `fit` that takes the rows, filling would add them a second time.
        if self.to_construct or (self.training and (self.training, self.filling) != ("train", "add")):
            self.filler = None
        if self.filler:
            self.filler.require_no_more_than(1)

    def untrained(self, *data: Any) -> Any:
        keywords = self.constructor.keywords if self.constructor else {}
        if isinstance(self.owner, type):
            if len(data) < self.to_construct:
                raise UsageError(f"{self.owner.__name__} is made from X_train, so its method takes only X_test")
            return self.owner(*data[: self.to_construct], **keywords)
        instance = copy.copy(self.owner)
        return instance.set_params(**keywords) if keywords else instance

    def trained(self, X_train: Any) -> Any:
        # Distances do not depend on the labels, so one class will do.
        is_tensor = hasattr(X_train, "new_zeros")
        data = X_train, X_train.new_zeros(len(X_train)).long() if is_tensor else np.zeros(len(X_train), np.int64)
        instance = self.untrained(*data)
        if self.training and self.trainer:
            getattr(instance, self.training)(*data[: self.to_train], **self.trainer.keywords)
        if self.filling and self.filler and not _holds_rows(instance, X_train):
            getattr(instance, self.filling)(X_train, **self.filler.keywords)
        # A class with no `train`, or an unfinished one, still finds its rows where the course puts them.
        if not (self.to_train or self.to_construct or self.filler) or getattr(instance, "X_train", None) is None:
            with suppress(AttributeError):
                instance.X_train = X_train
        return instance
