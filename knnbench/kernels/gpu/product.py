"""A tile of −2a·b on tensor cores, and its r and h in the rounding bound.

A tensor core multiplies float16 exactly, but does not round its sums as float32 does. The bound takes the
worst that it may do: add eight terms at a time, and truncate each, and their sum, to 24 bits of the largest.
"""

from typing import NamedTuple

import torch
import triton
import triton.language as tl

from knnbench.kernels import bound

_ROUNDINGS_PER_TERM = 2 * (1 + 1 / 8)
_HALF_ROUNDOFF = 2.0**-11


class Precision(NamedTuple):
    d: int
    stored: torch.dtype = torch.float16
    split: bool = False  # into two float16, the second holding what the first rounded off

    @property
    def summed(self) -> torch.dtype:
        return torch.float32 if self.stored == torch.float16 else self.stored

    @property
    def run(self) -> int:
        """The dimensions that are multiplied at a time."""
        return 16 if self.d <= 16 or self.stored == torch.float64 else 32 if self.split else 64

    @property
    def width(self) -> int:
        return triton.cdiv(self.d, self.run) * self.run

    def screen_error(self) -> float:
        if self.split:
            return bound.screen_error(0, self._split_roundings)
        return bound.screen_error(1.001 * _HALF_ROUNDOFF, _ROUNDINGS_PER_TERM * self.width)

    def trusted_share(self) -> float:
        if self.split:
            return bound.trusted_share(self._split_roundings, single=True)
        return bound.trusted_share(2 * self.width + 12, single=False)

    @property
    def _split_roundings(self) -> float:
        """At worst, those within a run and one for each run. The split loses 4 each in a, in b and in low·low."""
        return _ROUNDINGS_PER_TERM * self.run + self.width / self.run + 12


@triton.jit
def program_tile(m: tl.tensor, ROWS: tl.constexpr, COLUMNS: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    """Programs that run together share their training rows, which are so read from memory once."""
    return tile_at(tl.program_id(0), m, ROWS, COLUMNS)


@triton.jit
def tile_at(number: tl.tensor, m: tl.tensor, ROWS: tl.constexpr, COLUMNS: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    down = tl.cdiv(m, ROWS)
    queries = (number % down).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    return queries, (number // down).to(tl.int64) * COLUMNS + tl.arange(0, COLUMNS)


@triton.jit
def expansion(
    test: tl.tuple,
    train: tl.tuple,
    queries: tl.tensor,
    rows: tl.tensor,
    RUN: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:
    """A + B and −2a·b, for a tile of packed rows."""
    width = test.width
    in_test = queries[:, None] * width + tl.arange(0, RUN)[None, :]
    in_train = rows[None, :] * width + tl.arange(0, RUN)[:, None]
    total = tl.zeros((queries.shape[0], rows.shape[0]), test.steps.dtype.element_ty)
    for start in range(0, width, RUN):
        a, b = tl.load(test.high + start + in_test), tl.load(train.high + start + in_train)
        if test.low is None:
            total = tl.dot(a, b, total, out_dtype=total.dtype)
        else:
            # Small terms first, and the runs are added outside the tensor core, where sums are rounded.
            small = tl.dot(a, tl.load(train.low + start + in_train))
            small = tl.dot(tl.load(test.low + start + in_test), b, small)
            total += tl.dot(a, b, small)
    cross = total * tl.load(train.steps + rows)[None, :] * (-2 * tl.load(test.steps + queries))[:, None]
    return tl.load(test.squares + queries)[:, None] + tl.load(train.squares + rows)[None, :], cross
