import warnings
from collections.abc import Callable

import torch
from torch import Tensor

from knnbench.kernels.contract import Array, Neighbours, row_blocks
from knnbench.kernels.metrics import COSINE, DOT, EUCLIDEAN, MANHATTAN, SQEUCLIDEAN, Metric
from knnbench.kernels.top_k import chunk_values

Search = Callable[[Tensor, int], tuple[Tensor, Tensor]]

# Nothing here writes to its inputs.
warnings.filterwarnings("ignore", "The given NumPy array is not writable", module=__name__)


def pairwise(X_test: Array, X_train: Array, metric: Metric) -> Array:
    return matrix(torch.from_numpy(X_test), torch.from_numpy(X_train), metric).numpy()


def fit(X_train: Array, metric: Metric) -> Callable[[Array, int], Neighbours]:
    nearest = by_addmm(torch.from_numpy(X_train), metric, chunk_values(*X_train.shape))  # on a CPU it beats by_cdist

    def search(X_test: Array, k: int) -> Neighbours:
        distances, indices = nearest(torch.from_numpy(X_test), k)
        return distances.numpy(), indices.numpy()

    return search


def matrix(test: Tensor, train: Tensor, metric: Metric) -> Tensor:
    return _MATRICES[metric](test, train)


def _euclidean(test: Tensor, train: Tensor) -> Tensor:
    # By default it copies both inputs to make one product of it, which a single row does not repay.
    direct = len(test) == 1 and not test.is_cuda
    return torch.cdist(test, train, compute_mode="donot_use_mm_for_euclid_dist") if direct else torch.cdist(test, train)


def _sqeuclidean(test: Tensor, train: Tensor) -> Tensor:
    return _with_query_lengths(torch.addmm(_squared_lengths(train), test * -2, train.T), test)


_MATRICES: dict[Metric, Callable[[Tensor, Tensor], Tensor]] = {
    EUCLIDEAN: _euclidean,
    SQEUCLIDEAN: _sqeuclidean,
    # A bias as long as a row is fused into the product.
    COSINE: lambda test, train: torch.addmm(test.new_ones(len(train)), _unit(test), _unit(train).T, alpha=-1),
    DOT: lambda test, train: -test @ train.T,
    MANHATTAN: lambda test, train: torch.cdist(test, train, p=1),
}


def by_cdist(train: Tensor, metric: Metric, chunk: int) -> Search:
    return lambda test, k: _top_k(lambda rows: matrix(rows, train, metric), test, len(train), k, chunk)


def by_addmm(train: Tensor, metric: Metric, chunk: int) -> Search:
    """What cannot change the order, such as a query's own length or the root, is left until after the top-k."""
    if metric not in (EUCLIDEAN, SQEUCLIDEAN, COSINE):
        return by_cdist(train, metric, chunk)
    n, prepared = len(train), _unit(train) if metric is COSINE else _squared_lengths(train)

    def cosine(test: Tensor, k: int) -> tuple[Tensor, Tensor]:
        found, indices = _top_k(lambda rows: rows @ prepared.T, _unit(test).neg_(), n, k, chunk)
        return found.add_(1), indices

    def euclidean(test: Tensor, k: int) -> tuple[Tensor, Tensor]:
        # With alpha left at 1, the bias is fused into the product.
        found, indices = _top_k(lambda rows: torch.addmm(prepared, rows, train.T), test * -2, n, k, chunk)
        squares = _with_query_lengths(found, test)
        return squares.sqrt_() if metric is EUCLIDEAN else squares, indices

    return cosine if metric is COSINE else euclidean


def _with_query_lengths(partial_squares: Tensor, test: Tensor) -> Tensor:
    return partial_squares.add_(_squared_lengths(test)[:, None]).clamp_(min=0)


def _top_k(scores: Callable[[Tensor], Tensor], test: Tensor, n: int, k: int, chunk: int) -> tuple[Tensor, Tensor]:
    found = [scores(test[rows]).topk(k, largest=False) for rows in row_blocks(len(test), n, chunk)]
    distances, indices = found[0] if len(found) == 1 else map(torch.cat, zip(*found, strict=True))
    return distances, indices


def _unit(rows: Tensor) -> Tensor:
    return torch.nn.functional.normalize(rows, eps=torch.finfo(rows.dtype).tiny)


def _squared_lengths(rows: Tensor) -> Tensor:
    return torch.linalg.vector_norm(rows, dim=1).square_()
