"""Which functions of a file or a class are distance functions: those that act like one, or are named like one."""

import re
from collections.abc import Callable
from contextlib import chdir
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from knnbench.kernels.metrics import EUCLIDEAN
from knnbench.kernels.user.code import UserCode
from knnbench.kernels.user.errors import BadResultError, UsageError
from knnbench.kernels.user.forms import TRAINING_METHODS, search_method
from knnbench.kernels.user.loading import Loaded, is_collection, locate, members
from knnbench.kernels.user.signatures import Form

_DISTANCE = re.compile(r"dist(?!rib)|euclid|l2(?!_?norm)|cosine|manhattan|pairwise|neighbo|search", re.IGNORECASE)
_SEARCH = re.compile(r"knn|nearest|closest|top_?k", re.IGNORECASE)  # classifiers have such names too
# These are never called to see what they do.
_OTHER_WORK = re.compile(
    r"(main|test|save|write|dump|load|read|download|delete|remove|clean|plot|show|print|predict|score|time|bench)"
    r"(_|$|[A-Z])"
)
# The sizes of the trial call. All differ, so that a result's shape tells what it is.
_M, _N, _D, _K = 3, 7, 5, 2


def candidates(code: UserCode) -> list[str] | None:
    """The members that may be distance functions, or None if `code` is a single function."""
    _, owner, name = locate(code)
    if not is_collection(target := getattr(owner, name) if name else owner):
        return None
    return [member for member in members(target) if _may_be_called(member.rpartition(".")[2])]


def _may_be_called(name: str) -> bool:
    return name not in TRAINING_METHODS and not _OTHER_WORK.match(name)


def is_distance_function(code: UserCode) -> bool:
    """One that is broken counts if its name says so: it is to be reported, not passed over."""
    _, owner, name = locate(code)
    is_named = bool(_DISTANCE.search(name) or search_method(getattr(owner, name)))
    try:
        loaded = Loaded(code)
    except UsageError:
        return is_named
    is_named |= loaded.form is Form.SEARCH and not loaded.adapted.guessed_k and bool(_SEARCH.search(name))
    is_index = bool(search_method(loaded.function))
    rng = np.random.default_rng(0)
    X_test, X_train = rng.random((_M, _D)), rng.random((_N, _D))
    with TemporaryDirectory() as folder, chdir(folder):  # whatever it writes is not left in the user's folder
        try:
            if loaded.form is Form.MATRIX:
                loaded.pairwise(X_test, X_train, EUCLIDEAN)
            else:
                loaded.fit(X_train, EUCLIDEAN)(X_test, _K)
        except UsageError:
            return True
        except BadResultError as error:
            if getattr(error.returned, "shape", None) == (_N, _M):
                return True
        except (Exception, SystemExit):
            pass
        else:
            return True
        if loaded.form is Form.PREPARE:
            return is_index
        return is_named and not _is_for_one_row(loaded, X_test[0], X_train)


def _is_for_one_row(loaded: Loaded, row: Any, X_train: Any) -> bool:
    """A helper, such as the distance of two vectors."""
    call = loaded.adapted.call
    if loaded.form is Form.SEARCH:
        return _shape_of(lambda: call(row, X_train, _K)) == (_K,)
    return _shape_of(lambda: call(row, X_train[0])) == () or _shape_of(lambda: call(row, X_train)) == (_N,)


def _shape_of(call: Callable[[], Any]) -> tuple[int, ...] | None:
    try:
        returned = call()
        return None if returned is None else np.shape(returned)
    except Exception:
        return None
