"""Pairwise distances: by the expansion or by direct differences, and then exactly for the entries left in doubt."""

from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from knnbench.kernels.bound import RUN
from knnbench.kernels.contract import row_blocks
from knnbench.kernels.device import block_values
from knnbench.kernels.gpu import exact, tiles
from knnbench.kernels.gpu.exact import Rows
from knnbench.kernels.gpu.pack import Frame, pack
from knnbench.kernels.gpu.product import Precision
from knnbench.kernels.metrics import Metric

# Reading the training rows this many times costs about what packing them does.
FEW_QUERIES = 4
# Up to here, differences take no longer than writing the result.
_DIRECT_DIMS = 24
# An exact distance reads both rows from memory, and costs about this many entries of a tile of differences.
_EXACT_COST = 32
# Past the first, most entries would be in doubt. Past the second, cosine could be out by more than its tolerance.
_USEFUL_SHARE, _COSINE_SHARE = 0.8, 0.52


class _Result(NamedTuple):
    distances: Tensor
    doubts: Tensor  # how many in each tile
    test_factors: Tensor | None
    train_factors: Tensor | None


class _Scale(NamedTuple):
    unit: Tensor  # of length, in the packed rows
    trusted_share: float


class _Filled(NamedTuple):
    doubts: Tensor
    total: int
    tile: tuple[int, int]


def pairwise(X_test: Tensor, X_train: Tensor, metric: Metric, out: Tensor | None = None) -> Tensor:
    return distances(Rows.of(X_test, metric), Rows.of(X_train, metric), out)


def distances(test: Rows, train: Rows, out: Tensor | None = None) -> Tensor:
    m, (n, d) = len(test.matrix), train.matrix.shape
    out = test.matrix.new_empty((m, n)) if out is None else out
    if m <= FEW_QUERIES:
        return out.copy_(exact.distances(test, train, torch.arange(m * n, device=out.device).view(m, n)))

    precision = Precision(d, split=True) if out.dtype == torch.float32 else Precision(d, torch.float64)
    expands = d > _DIRECT_DIMS and precision.trusted_share() < (_COSINE_SHARE if train.cosine else _USEFUL_SHARE)
    filled = _expand(test, train, precision, out) if expands else None
    if not filled or filled.total * _EXACT_COST > m * n:
        filled = _subtract(test, train, out)
    if filled.total:
        _settle_doubts(test, train, filled, out)
    return out


def _expand(test: Rows, train: Rows, precision: Precision, out: Tensor) -> _Filled:
    frame, tile = Frame.plain(train) if train.cosine else Frame.around(train), (128, 128 if precision.split else 64)
    packed = pack(test, frame, precision, tile[0]), pack(train, frame, precision, tile[1])
    inputs = *packed, _Scale(frame.unit, precision.trusted_share())
    return _fill(tiles.expand, inputs, precision.run, tile, test, train, out)


def _subtract(test: Rows, train: Rows, out: Tensor) -> _Filled:
    d = test.matrix.shape[1]
    summed = tl.float32 if out.dtype == torch.float32 and d <= RUN else tl.float64
    inputs = test.as_measured().T.contiguous(), train.as_measured().T.contiguous(), d
    return _fill(tiles.subtract, inputs, summed, (32, 128), test, train, out)


def _fill(
    kernel: triton.JITFunction,
    inputs: tuple[object, ...],
    constant: object,
    tile: tuple[int, int],
    test: Rows,
    train: Rows,
    out: Tensor,
) -> _Filled:
    m, n = out.shape
    doubts = out.new_empty(triton.cdiv(m, tile[0]) * triton.cdiv(n, tile[1]), dtype=torch.int32)
    result = _Result(out, doubts, test.factors, train.factors)
    kernel[(len(doubts),)](*inputs, result, m, n, constant, *tile, num_warps=8 if tile[0] > 64 else 4)
    return _Filled(doubts, 0 if train.cosine else int(doubts.sum()), tile)


def _settle_doubts(test: Rows, train: Rows, filled: _Filled, out: Tensor) -> None:
    listed, most = filled.doubts.nonzero()[:, 0], block_values(out.device)
    for block in row_blocks(len(listed), 1 if filled.total <= most else filled.tile[0] * filled.tile[1], most):
        counts = filled.doubts[listed[block]]
        ends = counts.cumsum(0)
        pairs = ends.new_empty(int(ends[-1]))
        tiles.list_doubts[(len(ends),)](out, listed[block], ends - counts, pairs, *out.shape, *filled.tile, num_warps=1)
        out.view(-1)[pairs] = exact.distances(test, train, pairs).to(out.dtype)
