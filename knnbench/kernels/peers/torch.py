import warnings
from collections.abc import Callable

import torch
from torch import Tensor

from knnbench.kernels.contract import Array, Neighbours, row_blocks
from knnbench.kernels.top_k import chunk_values

Search = Callable[[Tensor, int], tuple[Tensor, Tensor]]

# Nothing here writes to its inputs.
warnings.filterwarnings("ignore", "The given NumPy array is not writable", module=__name__)


def pairwise(X_test: Array, X_train: Array, metric: str) -> Array:
    return matrix(torch.from_numpy(X_test), torch.from_numpy(X_train), metric).numpy()


def fit(X_train: Array, metric: str) -> Callable[[Array, int], Neighbours]:
    nearest = by_addmm(torch.from_numpy(X_train), metric, chunk_values(*X_train.shape))  # on a CPU it beats by_cdist

    def search(X_test: Array, k: int) -> Neighbours:
        distances, indices = nearest(torch.from_numpy(X_test), k)
        return distances.numpy(), indices.numpy()

    return search


def matrix(test: Tensor, train: Tensor, metric: str) -> Tensor:
    if metric == "cosine":
        return torch.addmm(test.new_ones(1), _unit(test), _unit(train).T, alpha=-1)
    # By default it copies both inputs to make one product of it, which a single row does not repay.
    direct = len(test) == 1 and not test.is_cuda
    return torch.cdist(test, train, compute_mode="donot_use_mm_for_euclid_dist") if direct else torch.cdist(test, train)


def by_cdist(train: Tensor, metric: str, chunk: int) -> Search:
    return lambda test, k: _top_k(lambda rows: matrix(rows, train, metric), test, len(train), k, chunk)


def by_addmm(train: Tensor, metric: str, chunk: int) -> Search:
    """A query's own length and the root cannot change the order, so they are left until after the top-k."""
    cosine = metric == "cosine"
    train, start, alpha = (_unit(train), train.new_ones(1), -1) if cosine else (train, _squared_lengths(train), -2)

    def search(test: Tensor, k: int) -> tuple[Tensor, Tensor]:
        test = _unit(test) if cosine else test
        found, indices = _top_k(lambda rows: torch.addmm(start, rows, train.T, alpha=alpha), test, len(train), k, chunk)
        return found if cosine else found.add_(_squared_lengths(test)[:, None]).clamp_(min=0).sqrt_(), indices

    return search


def _top_k(scores: Callable[[Tensor], Tensor], test: Tensor, n: int, k: int, chunk: int) -> tuple[Tensor, Tensor]:
    found = [scores(test[rows]).topk(k, largest=False) for rows in row_blocks(len(test), n, chunk)]
    distances, indices = found[0] if len(found) == 1 else map(torch.cat, zip(*found, strict=True))
    return distances, indices


def _unit(rows: Tensor) -> Tensor:
    return torch.nn.functional.normalize(rows, eps=torch.finfo(rows.dtype).tiny)


def _squared_lengths(rows: Tensor) -> Tensor:
    return torch.linalg.vector_norm(rows, dim=1).square_()
