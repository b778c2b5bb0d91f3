"""Rows as tensor cores take them: centred, scaled to one length, cut to float16 and padded to whole tiles."""

from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from knnbench.kernels import bound
from knnbench.kernels.gpu.exact import Rows, block_shape, is_zero, program_rows, read
from knnbench.kernels.gpu.product import Precision

# A huge row is packed as zeros with the square HUGE/4. That is still a lower bound on its squared distance
# from any row whose own square is below MODERATE, as the two are at least 3/4·√HUGE apart.
MODERATE = bound.HUGE / 16
_HUGE, _HUGE_SQUARE, _LENGTH = tl.constexpr(bound.HUGE), tl.constexpr(bound.HUGE / 4), tl.constexpr(bound.LENGTH)
_TRIPLES = 16


class Frame(NamedTuple):
    """A centre and a unit of length. Any choice gives the same answer; a good one gives it sooner."""

    centre: Tensor
    unit: Tensor

    @classmethod
    def plain(cls, train: Rows) -> "Frame":
        centre = train.matrix.new_zeros(train.matrix.shape[1], dtype=torch.float64)
        return cls(centre, centre.new_ones(1))

    @classmethod
    def around(cls, train: Rows) -> "Frame":
        """Centred on a mean of medians of three, which an outlier cannot drag away."""
        n, device = len(train.matrix), train.matrix.device
        sample = train.take(torch.arange(0, 3 * _TRIPLES * n, n, device=device) // (3 * _TRIPLES))
        rows = sample.as_measured().double()
        centre = rows.view(3, _TRIPLES, -1).sort(0).values[1].div(_TRIPLES).sum(0)
        size = (rows - centre).abs().amax(1).median().view(1)
        reach = 2.0 ** (100 if train.matrix.dtype == torch.float32 else 900)
        return cls(centre, size.clamp(1 / reach, reach).where(size > 0, 1))


class Packed(NamedTuple):
    """A row is (high + low)·step. Padding has an infinite square."""

    high: Tensor
    low: Tensor | None
    steps: Tensor
    squares: Tensor
    width: int  # of a packed row


def pack(rows: Rows, frame: Frame, precision: Precision, tile: int, dealt: bool = False) -> Packed:
    """With `dealt`, consecutive rows go to different tiles, so that neighbours in sorted data are parted."""
    (count, d), new = rows.matrix.shape, rows.matrix.new_empty
    tiles = triton.cdiv(count, tile)
    high = new((tiles * tile, precision.width), dtype=precision.stored)
    steps, squares = new((2, len(high)), dtype=precision.summed)
    packed = Packed(high, torch.empty_like(high) if precision.split else None, steps, squares, precision.width)
    block = block_shape(precision.width)
    _pack[(triton.cdiv(len(high), block[0]),)](rows, frame, packed, count, len(high), d, tile if dealt else 1, *block)
    return packed


@triton.jit(do_not_specialize=["count", "padded"])
def _pack(
    source: tl.tuple,
    frame: tl.tuple,
    packed: tl.tuple,
    count: tl.tensor,
    padded: tl.tensor,
    d: tl.tensor,
    DEALT: tl.constexpr,
    ROWS: tl.constexpr,
    DIMS: tl.constexpr,
) -> None:
    places = program_rows(ROWS)
    rows = places % DEALT * (padded // DEALT) + places // DEALT
    real, rows = rows < count, tl.minimum(rows, count - 1)
    scale = 1 / tl.load(frame.unit)

    sums = tl.zeros((ROWS, DIMS), tl.float64)
    for start in range(0, d, DIMS):
        block = _centred(source.matrix, source.factors, frame.centre, rows, start + tl.arange(0, DIMS), d) * scale
        sums += block * block
    square = tl.sum(sums, 1)
    step = tl.maximum(tl.sqrt(square), 2.0**-100) / _LENGTH
    if source.factors is not None:
        # As a unit row along an axis of its own, a zero row is at distance 1 from everything.
        square += tl.where(is_zero(source.factors, rows), scale * scale, 0.0)
    kept = real & (square < _HUGE)
    tl.store(packed.steps + places, tl.where(kept, step, 0.0), places < padded)
    tl.store(
        packed.squares + places, tl.where(kept, square, tl.where(real, _HUGE_SQUARE, float("inf"))), places < padded
    )

    stretch = 1 / step
    for start in range(0, packed.width, DIMS):
        columns = start + tl.arange(0, DIMS)
        block = _centred(source.matrix, source.factors, frame.centre, rows, columns, d) * scale * stretch[:, None]
        block = tl.where(kept[:, None], block, 0.0).to(packed.squares.dtype.element_ty)
        offsets = places[:, None] * packed.width + columns[None, :]
        inside = (places < padded)[:, None] & (columns < packed.width)[None, :]
        first = block.to(packed.high.dtype.element_ty)
        tl.store(packed.high + offsets, first, inside)
        if packed.low is not None:
            tl.store(packed.low + offsets, (block - first.to(tl.float32)).to(tl.float16), inside)


@triton.jit
def _centred(
    values: tl.tensor, factors: tl.tensor, centre: tl.tensor, rows: tl.tensor, columns: tl.tensor, d: tl.tensor
) -> tl.tensor:
    return read(values, factors, rows, columns, d) - tl.load(centre + columns, columns < d, 0.0)[None, :]
