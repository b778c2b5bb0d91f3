"""A search from end to end: the screen, whole rows of distances for the queries that it leaves, and the ranking."""

from collections.abc import Callable
from functools import lru_cache, partial

import torch
from torch import Tensor

from knnbench.kernels.bound import PAIRWISE_TOLERANCE
from knnbench.kernels.contract import row_blocks
from knnbench.kernels.device import block_values
from knnbench.kernels.gpu import exact, matrix
from knnbench.kernels.gpu.exact import Rows
from knnbench.kernels.gpu.screen import Screen, group_size
from knnbench.kernels.metrics import Metric


def fit(X_train: Tensor, metric: Metric) -> Callable[[Tensor, int], tuple[Tensor, Tensor]]:
    train, (n, d), most = Rows.of(X_train, metric), X_train.shape, block_values(X_train.device)
    screen_for = lru_cache(1)(partial(Screen, train))

    def search(X_test: Tensor, k: int) -> tuple[Tensor, Tensor]:
        test, m = Rows.of(X_test, metric), len(X_test)
        distances, indices = X_test.new_empty((m, k)), X_test.new_empty((m, k), dtype=torch.int64)
        numbers = torch.arange(m, device=X_test.device)
        answered = torch.zeros_like(numbers, dtype=torch.bool)

        if m > matrix.FEW_QUERIES and (size := group_size(n, d, k)):
            screen = screen_for(size)
            for block in row_blocks(m, max(screen.groups, screen.most_rows(k)), most):
                some = test.take(block)
                answered[block], pairs = screen.candidates(some, k)
                if len(pairs):
                    queries = answered[block].nonzero()[:, 0]
                    distances[block][queries], indices[block][queries] = _rank(some, train, queries, pairs, k)

        left = numbers[~answered]
        for block in row_blocks(len(left), n, most):
            chosen, some = left[block], test.take(left[block])
            pairs = _nearly_nearest(some, train, k)
            distances[chosen], indices[chosen] = _rank(some, train, numbers[: len(chosen)], pairs, k)
        return distances, indices

    return search


def _nearly_nearest(test: Rows, train: Rows, k: int) -> Tensor:
    """In order, the pairs that the tolerance of pairwise cannot tell from the k nearest."""
    found = matrix.distances(test, train)
    kth, limits = found.topk(k, largest=False, sorted=False).values.amax(1, keepdim=True), torch.finfo(found.dtype)
    slack = 3 * PAIRWISE_TOLERANCE[limits.dtype] * (1 if train.cosine else kth) + limits.tiny
    return (found <= kth + slack).view(-1).nonzero()[:, 0]


def _rank(test: Rows, train: Rows, queries: Tensor, pairs: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """The first k of each query's pairs. They come in order and the sorts are stable, so ties go to the lower index."""
    n = len(train.matrix)
    distances, by_distance = exact.distances(test, train, pairs).sort(stable=True)
    ranked = pairs[by_distance]
    by_query = (ranked // n).int().argsort(stable=True)
    first_k = by_query[torch.searchsorted(pairs, queries * n)[:, None] + torch.arange(k, device=pairs.device)]
    return distances[first_k].to(test.matrix.dtype), ranked[first_k] % n
