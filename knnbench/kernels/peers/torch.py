import warnings
from collections.abc import Callable

import torch

from knnbench.kernels.contract import Array, Neighbours, row_blocks
from knnbench.kernels.top_k import CHUNK_VALUES

# Nothing here writes to its inputs.
warnings.filterwarnings("ignore", "The given NumPy array is not writable", module=__name__)


def pairwise(X_test: Array, X_train: Array, metric: str) -> Array:
    test, train = _tensor(X_test, metric), _tensor(X_train, metric)
    if metric == "cosine":
        return torch.addmm(test.new_ones(1), test, train.T, alpha=-1).numpy()
    return torch.cdist(test, train).numpy()


def fit(X_train: Array, metric: str) -> Callable[[Array, int], Neighbours]:
    train = _tensor(X_train, metric)
    cosine = metric == "cosine"
    start = train.new_ones(1) if cosine else _squared_lengths(train)

    def search(X_test: Array, k: int) -> Neighbours:
        # addmm + topk beats cdist + topk: a query's own length and the root cannot change the order.
        test = _tensor(X_test, metric)
        found = [
            torch.addmm(start, test[rows], train.T, alpha=-1 if cosine else -2).topk(k, largest=False)
            for rows in row_blocks(len(test), len(train), CHUNK_VALUES)
        ]
        distances, indices = (torch.cat(parts) for parts in zip(*found, strict=True))
        if not cosine:
            distances.add_(_squared_lengths(test)[:, None]).clamp_(min=0).sqrt_()
        return distances.numpy(), indices.numpy()

    return search


def _tensor(X: Array, metric: str) -> torch.Tensor:
    rows = torch.from_numpy(X)
    return torch.nn.functional.normalize(rows, eps=torch.finfo(rows.dtype).tiny) if metric == "cosine" else rows


def _squared_lengths(rows: torch.Tensor) -> torch.Tensor:
    return torch.linalg.vector_norm(rows, dim=1).square_()
