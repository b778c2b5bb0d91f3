"""Ruling training rows out on tensor cores.

The rows are dealt into groups. For each query and group, the kernel keeps the two lowest bounds on the
squared distance, as keys: a float32's bits, with the row's place in its group for the last few. Positive
floats are ordered as their bits are, and a negative bound rules nothing out, whatever its order.

The best rows of a query's k best groups are then measured exactly, and the farthest of them sets its limit.
A group offers no row if its best bound is beyond the limit, one if only its second is, and otherwise all.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from knnbench.kernels.bound import TINY
from knnbench.kernels.gpu import exact
from knnbench.kernels.gpu.exact import Rows
from knnbench.kernels.gpu.pack import MODERATE, Frame, pack
from knnbench.kernels.gpu.product import Precision, expansion, program_tile

_QUERIES = 128
_GROUP_SIZES = (128, 64, 32, 16)
# With few dimensions neighbours are too close for float16 to tell apart, and the product is cheap anyway.
_SPLIT_DIMS = 32
# Past this, the bound is too wide to rule anything out.
_MOST_DIMS = 1 << 16
# What rounding may add to the gap between two unit rows.
_UNIT_ROW_ERROR = 1e-15


def group_size(n: int, d: int, k: int) -> int | None:
    """Two of the k nearest share a group about k²·size/2n times, and each time that whole group is measured."""
    size = next((size for size in _GROUP_SIZES if k * size**2 <= 4 * n), _GROUP_SIZES[-1])
    return size if k * size <= n and d <= _MOST_DIMS else None


class Screen:
    def __init__(self, train: Rows, size: int) -> None:
        n, d = train.matrix.shape
        self.train, self.size, self.groups = train, size, triton.cdiv(n, size)
        self.frame, self.precision = Frame.around(train), Precision(d, split=d <= _SPLIT_DIMS)
        self.packed = pack(train, self.frame, self.precision, size, dealt=True)

    def most_rows(self, k: int) -> int:
        """A query that leaves more is better served by a whole row of distances."""
        return 16 * (k + self.size)

    def candidates(self, test: Rows, k: int) -> tuple[Tensor, Tensor]:
        """Which queries the bound certifies, and in order the pairs that hold all their neighbours."""
        m, n, groups = len(test.matrix), len(self.train.matrix), self.groups
        best, second, in_range = self._keys(test)
        firsts = torch.arange(0, m * n, n, device=best.device)
        keys, chosen = best.topk(k, largest=False, sorted=False)
        farthest = exact.distances(test, self.train, firsts[:, None] + self._row(keys, chosen)).amax(1)
        square = self._square(farthest)
        limits = square.view(torch.int32) | (self.size - 1)

        queries, offering = (best <= limits[:, None]).nonzero(as_tuple=True)
        whole = second[queries, offering] <= limits[queries]
        counts = torch.where(whole, (n - 1 - offering) // groups + 1, 1)
        totals = torch.zeros_like(firsts).index_add_(0, queries, counts)
        # The chosen rows are within their own limit, unless this GPU rounds worse than the bound allows.
        certified = in_range & (square < MODERATE) & (keys.amax(1) <= limits) & (totals <= self.most_rows(k))

        counts *= certified[queries]
        starts = firsts[queries] + torch.where(whole, offering, self._row(best[queries, offering], offering))
        # A group's rows lie `groups` apart.
        pairs = (starts - (counts.cumsum(0) - counts) * groups).repeat_interleave(counts)
        pairs += torch.arange(0, len(pairs) * groups, groups, device=pairs.device)
        return certified, pairs.sort().values

    def _keys(self, test: Rows) -> tuple[Tensor, Tensor, Tensor]:
        m, precision = len(test.matrix), self.precision
        packed = pack(test, self.frame, precision, _QUERIES)
        best, second = (test.matrix.new_empty((m, self.groups), dtype=torch.int32) for _ in range(2))
        _lowest_bounds[(triton.cdiv(m, _QUERIES) * self.groups,)](
            packed,
            self.packed,
            1 - precision.screen_error(),
            (best, second),
            m,
            self.groups,
            precision.run,
            _QUERIES,
            self.size,
            num_warps=8,
        )
        return best, second, packed.squares[:m] < MODERATE

    def _row(self, keys: Tensor, groups: Tensor) -> Tensor:
        return groups.add(keys & (self.size - 1), alpha=self.groups)

    def _square(self, distances: Tensor) -> Tensor:
        """Exact distances as the kernel's squares, rounded up."""
        gaps = (2 * distances).sqrt() + _UNIT_ROW_ERROR if self.train.cosine else distances
        return ((gaps / self.frame.unit).square() * (1 + 2.0**-22) + TINY).float()


@triton.jit(do_not_specialize=["m", "groups"])
def _lowest_bounds(
    test: tl.tuple,
    train: tl.tuple,
    sure_share: tl.tensor,
    lowest_two: tl.tuple,
    m: tl.tensor,
    groups: tl.tensor,
    RUN: tl.constexpr,
    QUERIES: tl.constexpr,
    SIZE: tl.constexpr,
) -> None:
    queries, rows = program_tile(m, QUERIES, SIZE)
    lengths, cross = expansion(test, train, queries, rows, RUN)
    keys = ((lengths * sure_share + cross).to(tl.int32, bitcast=True) & -SIZE) | tl.arange(0, SIZE)[None, :]
    lowest = tl.min(keys, 1)
    places = queries * groups + tl.program_id(0) // tl.cdiv(m, QUERIES)
    tl.store(lowest_two[0] + places, lowest, queries < m)
    tl.store(lowest_two[1] + places, tl.min(tl.where(keys == lowest[:, None], 2**31 - 1, keys), 1), queries < m)
