"""The two loops again, compiled, with the test rows shared out among the cores."""

import numpy as np

from knnbench.kernels.contract import Array
from knnbench.kernels.jit import compiled
from knnbench.kernels.threads import run_on_rows
from knnbench.kernels.unit import unit_rows


# Leave to reorder the sum is what lets the compiler use vector instructions.
@compiled("{rows}, {rows}, boolean, {real}[:, ::1]", fastmath={"reassoc", "contract"})
def fill(X_test: Array, X_train: Array, cosine: bool, out: Array) -> None:
    for i in range(X_test.shape[0]):
        for j in range(X_train.shape[0]):
            total = out.dtype.type(0)
            if cosine:
                for c in range(X_test.shape[1]):
                    total += X_test[i, c] * X_train[j, c]
                out[i, j] = min(max(1 - total, 0), 2)
            else:
                for c in range(X_test.shape[1]):
                    total += (X_test[i, c] - X_train[j, c]) ** 2
                out[i, j] = np.sqrt(total)


def pairwise(X_test: Array, X_train: Array, metric: str) -> Array:
    cosine = metric == "cosine"
    if cosine:
        X_test, X_train = unit_rows(X_test), unit_rows(X_train)
    out = np.empty((len(X_test), len(X_train)), X_test.dtype)
    kernel = fill[out.dtype]
    run_on_rows(lambda rows: kernel(X_test[rows], X_train, cosine, out[rows]), len(X_test), X_train.size)
    return out
