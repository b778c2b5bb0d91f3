"""The two loops again, compiled, with the test rows shared out among the cores."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from knnbench.kernels.contract import Array
from knnbench.kernels.jit import Compiled, Static, compiled, inlined
from knnbench.kernels.metrics import Metric
from knnbench.kernels.threads import run_on_rows

# The compiler uses vector instructions for a sum only if it may reorder the terms.
_REORDER = {"reassoc", "contract"}


@dataclass(frozen=True, eq=False, repr=False)
class Formula(Static):
    term: Any
    finish: Any
    bounded: bool
    highest: float


@cache
def loops(metric: Metric) -> Compiled:
    term, finish = inlined(metric.term, fastmath=_REORDER), inlined(metric.finish)
    formula = Formula(metric.name, term, finish, metric.highest < math.inf, metric.highest)

    @compiled("{rows}, {rows}, {real}[:, ::1]", fastmath=_REORDER)
    def fill(X_test: Array, X_train: Array, out: Array) -> None:
        for i in range(X_test.shape[0]):
            for j in range(X_train.shape[0]):
                total = out.dtype.type(0)
                for c in range(X_test.shape[1]):
                    total += formula.term(X_test[i, c], X_train[j, c])
                distance = formula.finish(total)
                out[i, j] = min(max(distance, 0), formula.highest) if formula.bounded else distance

    return fill


def pairwise(X_test: Array, X_train: Array, metric: Metric) -> Array:
    X_test, X_train = metric.rows(X_test), metric.rows(X_train)
    out = np.empty((len(X_test), len(X_train)), X_test.dtype)
    fill = loops(metric)[out.dtype]
    run_on_rows(lambda rows: fill(X_test[rows], X_train, out[rows]), len(X_test), X_train.size)
    return out
