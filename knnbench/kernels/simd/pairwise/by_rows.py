"""Pairwise distances one pair at a time, for a matrix so thin that packing its rows would not repay."""

from functools import cache

from knnbench.kernels.contract import Array
from knnbench.kernels.jit import Compiled, compiled
from knnbench.kernels.metrics import Metric
from knnbench.kernels.simd.codegen.vectors import at
from knnbench.kernels.simd.forms import FORMS
from knnbench.kernels.simd.tuning import ROW_BATCH


@cache
def fill_by_rows(metric: Metric) -> Compiled:
    form = FORMS[metric]

    @compiled("{rows}, {rows}, {real}[:, ::1], int64, int64, int64, int64")
    def fill(X_test: Array, X_train: Array, out: Array, top: int, bottom: int, left: int, right: int) -> bool:
        """Fill out[top:bottom, left:right]. False if an input is not finite."""
        n, d = X_train.shape
        finite = True
        for first in range(left, right, ROW_BATCH):
            for i in range(top, bottom):
                a, row = at(X_test, i * d), at(out, i * n)
                factor = form.factor(a, d)
                for j in range(first, min(first + ROW_BATCH, right)):
                    row[j] = found = form.quick_distance(a, at(X_train, j * d), d, factor)
                    finite &= found == found
        return finite

    return fill
