"""PyTorch on the GPU. Its default is to multiply float32 in full, without TF32."""

import time
from collections.abc import Callable
from functools import partial

from torch import Tensor

from knnbench.kernels import device
from knnbench.kernels.metrics import EUCLIDEAN, Metric
from knnbench.kernels.peers.torch import Search, by_addmm, by_cdist, matrix

_fastest: dict[object, Callable[..., Search]] = {}


def pairwise(X_test: Tensor, X_train: Tensor, metric: Metric, out: Tensor | None = None) -> Tensor:
    distances = matrix(X_test, X_train, metric)
    return distances if out is None else out.copy_(distances)


def fit(X_train: Tensor, metric: Metric) -> Search:
    chunk = 8 * device.block_values(X_train.device)

    def search(X_test: Tensor, k: int) -> tuple[Tensor, Tensor]:
        def run(way: Callable[..., Search]) -> tuple[Tensor, Tensor]:
            return way(X_train, metric, chunk)(X_test, k)

        # The first call on a shape, which is never timed, finds the faster way.
        if (key := (X_test.shape, X_train.shape, X_test.dtype, metric, k)) not in _fastest:
            ways = [by_addmm, by_cdist] if metric is EUCLIDEAN else [by_addmm]
            _fastest[key] = min(ways, key=lambda way: min(_seconds(partial(run, way)) for _ in range(3)))
        return run(_fastest[key])

    return search


def _seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    device.finished(call)
    return time.perf_counter() - start
