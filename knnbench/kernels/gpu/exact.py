"""The distance between two rows in float64, on any finite input. It depends on the two rows alone.

A pair is one number: its test row times n, plus its training row.
"""

from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from knnbench.kernels import bound
from knnbench.kernels.metrics import Metric

_SAFE_LOW, _SAFE_HIGH = tl.constexpr(bound.SAFE_LOW), tl.constexpr(bound.SAFE_HIGH)
_UP, _DOWN = tl.constexpr(bound.UP), tl.constexpr(bound.DOWN)
_BLOCK_VALUES = 1024


class Rows(NamedTuple):
    matrix: Tensor
    # For cosine, two for each row, as their product may overflow. They make it a unit row; a zero row's is 0.
    factors: Tensor | None

    @classmethod
    def of(cls, values: Tensor, metric: Metric) -> "Rows":
        if not metric.unit_rows:
            return cls(values, None)
        count, d = values.shape
        factors, (rows, dims) = values.new_empty((count, 2), dtype=torch.float64), block_shape(d)
        _unit_factors[(triton.cdiv(count, rows),)](values, factors, count, d, rows, dims)
        return cls(values, factors)

    @property
    def cosine(self) -> bool:
        return self.factors is not None

    def take(self, chosen: Tensor | slice) -> "Rows":
        return Rows(self.matrix[chosen], None if self.factors is None else self.factors[chosen])

    def as_measured(self) -> Tensor:
        """Unit rows for cosine, and otherwise the rows themselves."""
        if self.factors is None:
            return self.matrix
        return (self.matrix * self.factors[:, :1]).mul_(self.factors[:, 1:]).to(self.matrix.dtype)


def block_shape(d: int) -> tuple[int, int]:
    """The rows and dimensions that a program reads at a time."""
    dims = min(max(triton.next_power_of_2(d), 4), 64)
    return _BLOCK_VALUES // dims, dims


def distances(test: Rows, train: Rows, pairs: Tensor) -> Tensor:
    n, d = train.matrix.shape
    found, (rows, dims) = torch.empty_like(pairs, dtype=torch.float64), block_shape(d)
    count = pairs.numel()
    # Fused, a·f − b·f would not be zero for equal rows.
    _distances[(triton.cdiv(count, rows),)](test, train, pairs, found, count, n, d, rows, dims, enable_fp_fusion=False)
    return found


@triton.jit
def program_rows(ROWS: tl.constexpr) -> tl.tensor:
    return tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)


@triton.jit
def read(values: tl.tensor, factors: tl.tensor, rows: tl.tensor, columns: tl.tensor, d: tl.tensor) -> tl.tensor:
    """A block in float64, with zeros past the last column."""
    block = tl.load(values + rows[:, None] * d + columns[None, :], (columns < d)[None, :], 0.0).to(tl.float64)
    if factors is not None:
        block = block * tl.load(factors + 2 * rows)[:, None] * tl.load(factors + 2 * rows + 1)[:, None]
    return block


@triton.jit
def is_zero(factors: tl.tensor, rows: tl.tensor) -> tl.tensor:
    return tl.load(factors + 2 * rows + 1) == 0


@triton.jit
def _squared_gap(
    test: tl.tensor,
    test_factors: tl.tensor,
    queries: tl.tensor,
    train: tl.tensor,
    train_factors: tl.tensor,
    rows: tl.tensor,
    d: tl.tensor,
    DIMS: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:
    """‖(a − b)·lift‖², and the lift that keeps it in range. Without `train`, b is zero."""
    # Neither float32 values nor unit rows can leave float64's range in a way that matters.
    WIDE: tl.constexpr = test.dtype.element_ty == tl.float64 and test_factors is None
    b = tl.zeros((queries.shape[0], DIMS), tl.float64)
    plain, raised, lowered = b, b, b
    for start in range(0, d, DIMS):
        columns = start + tl.arange(0, DIMS)
        a = read(test, test_factors, queries, columns, d)
        if train is not None:
            b = read(train, train_factors, rows, columns, d)
        gap = a - b
        plain += gap * gap
        if WIDE:
            large, small = gap * _UP, a * _DOWN - b * _DOWN
            raised += large * large
            lowered += small * small
    square, lift = tl.sum(plain, 1), tl.full(queries.shape, 1.0, tl.float64)
    if WIDE:
        low, high = square < _SAFE_LOW, square > _SAFE_HIGH
        square = tl.where(low, tl.sum(raised, 1), tl.where(high, tl.sum(lowered, 1), square))
        lift = tl.where(low, lift * _UP, tl.where(high, lift * _DOWN, lift))
    return square, lift


@triton.jit(do_not_specialize=["count"])
def _unit_factors(
    values: tl.tensor, factors: tl.tensor, count: tl.tensor, d: tl.tensor, ROWS: tl.constexpr, DIMS: tl.constexpr
) -> None:
    rows = program_rows(ROWS)
    square, lift = _squared_gap(values, None, tl.minimum(rows, count - 1), None, None, None, d, DIMS)
    tl.store(factors + 2 * rows, lift, rows < count)
    tl.store(factors + 2 * rows + 1, tl.where(square > 0, 1 / tl.sqrt(square), 0.0), rows < count)


@triton.jit(do_not_specialize=["count", "n"])
def _distances(
    test: tl.tuple,
    train: tl.tuple,
    pairs: tl.tensor,
    found: tl.tensor,
    count: tl.tensor,
    n: tl.tensor,
    d: tl.tensor,
    ROWS: tl.constexpr,
    DIMS: tl.constexpr,
) -> None:
    places = program_rows(ROWS)
    pair = tl.load(pairs + places, places < count, 0)
    queries, rows = pair // n, pair % n
    square, lift = _squared_gap(test.matrix, test.factors, queries, train.matrix, train.factors, rows, d, DIMS)
    if test.factors is None:
        distance = tl.sqrt(square) / lift
    else:
        distance = cosine_of_gap(square, is_zero(test.factors, queries) | is_zero(train.factors, rows))
    tl.store(found + places, distance, places < count)


@triton.jit
def cosine_of_gap(square: tl.tensor, has_zero_row: tl.tensor) -> tl.tensor:
    """Half the squared gap of two unit rows is 1 − cos, without its cancellation at small angles."""
    return tl.where(has_zero_row, 1.0, tl.minimum(tl.maximum(square * 0.5, 0.0), 2.0))
