"""Calling the user's code once more after a wrong result, to name its bug."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from knnbench.data.synthetic import Inputs
from knnbench.kernels.metrics import find_metric
from knnbench.kernels.table import Kernel
from knnbench.kernels.user import BadResultError
from knnbench.oracle.diagnosis import diagnose
from knnbench.oracle.evidence import Evidence
from knnbench.plan.case import Case

# A large case is cut to these, which bounds the time and memory of trying each formula.
_MOST_TRAINING_VALUES, _MOST_DISTANCES = 1 << 21, 1 << 23


def cut_down(inputs: Inputs, k: int | None) -> Inputs:
    X_train = inputs[1][: max(_MOST_TRAINING_VALUES // inputs[1].shape[1], 2 * (k or 1))]
    return inputs[0][: max(_MOST_DISTANCES // len(X_train), 2)], X_train


def named_bug(kernel: Kernel, case: Case, inputs: Inputs) -> str:
    """With its advice; empty if no known mistake fits."""
    X_test, X_train = inputs
    metric, searches = find_metric(case.metric), hasattr(kernel.code, "fit")
    returned: Any
    try:
        with _empty_as_zeros():
            if searches:
                returned = kernel.code.fit(X_train.copy(), metric)(X_test.copy(), case.k)
            else:
                returned = kernel.code.pairwise(X_test.copy(), X_train.copy(), metric)
    except BadResultError as error:
        returned = error.returned
    if returned is None:
        return ""
    evidence = Evidence(X_test, X_train, case.metric, *(returned if searches else [returned]))
    return ". Also, ".join(map(str, diagnose(evidence)))


@contextmanager
def _empty_as_zeros() -> Iterator[None]:
    """What is left unfilled of an np.empty holds anything at all, which no formula could reproduce."""
    usual = {name: vars(np)[name] for name in ("empty", "empty_like")}
    vars(np).update(empty=np.zeros, empty_like=np.zeros_like)
    try:
        yield
    finally:
        vars(np).update(usual)
