"""The kernels of pairwise. Each fills a tile of the result, with NaN for the entries that it cannot vouch for."""

import triton
import triton.language as tl

from knnbench.kernels import bound
from knnbench.kernels.gpu import pack
from knnbench.kernels.gpu.exact import cosine_of_gap, is_zero
from knnbench.kernels.gpu.product import expansion, program_tile, tile_at

_RUN, _TINY, _MODERATE = tl.constexpr(bound.RUN), tl.constexpr(bound.TINY), tl.constexpr(pack.MODERATE)
_SAFE_LOW = tl.constexpr(bound.SAFE_LOW)


@triton.jit(do_not_specialize=["m"])
def expand(
    test: tl.tuple,
    train: tl.tuple,
    scale: tl.tuple,
    result: tl.tuple,
    m: tl.tensor,
    n: tl.tensor,
    RUN: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    queries, rows = program_tile(m, ROWS, COLUMNS)
    lengths, cross = expansion(test, train, queries, rows, RUN)
    square = lengths + cross
    trusted = (square > scale.trusted_share * lengths + _TINY) & (lengths < _MODERATE)
    _finish(square, tl.load(scale.unit).to(square.dtype), trusted, result, queries, rows, m, n)


@triton.jit(do_not_specialize=["m"])
def subtract(
    test: tl.tensor,
    train: tl.tensor,
    d: tl.tensor,
    result: tl.tuple,
    m: tl.tensor,
    n: tl.tensor,
    SUMMED: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """`test` and `train` are transposed, so that a dimension's values lie together."""
    queries, rows = program_tile(m, ROWS, COLUMNS)
    a, b = test + queries[:, None], train + rows[None, :]
    total = tl.zeros((ROWS, COLUMNS), SUMMED)
    for start in range(0, d, _RUN):
        run = tl.zeros((ROWS, COLUMNS), test.dtype.element_ty)
        for _ in range(start, tl.minimum(start + _RUN, d)):
            gap = tl.load(a, queries[:, None] < m, 0.0) - tl.load(b, rows[None, :] < n, 0.0)
            run += gap * gap
            a, b = a + m, b + n
        total += run.to(SUMMED)
    square = total.to(test.dtype.element_ty)
    trusted = (square > (_SAFE_LOW if square.dtype == tl.float64 else _TINY)) & (square < float("inf"))
    _finish(square, 1.0, trusted, result, queries, rows, m, n)


@triton.jit
def _finish(
    square: tl.tensor,
    unit: tl.tensor,
    trusted: tl.tensor,
    result: tl.tuple,
    queries: tl.tensor,
    rows: tl.tensor,
    m: tl.tensor,
    n: tl.tensor,
) -> None:
    inside = (queries < m)[:, None] & (rows < n)[None, :]
    if result.test_factors is None:
        distance = tl.where(trusted, tl.sqrt(square) * unit, float("nan"))
        tl.store(result.doubts + tl.program_id(0), tl.sum((inside & ~trusted).to(tl.int32)))
    else:  # cosine's tolerance is absolute, so nothing is in doubt
        zero_query = is_zero(result.test_factors, tl.minimum(queries, m - 1))
        zero_row = is_zero(result.train_factors, tl.minimum(rows, n - 1))
        distance = cosine_of_gap(square, zero_query[:, None] | zero_row[None, :])
    tl.store(result.distances + queries[:, None] * n + rows[None, :], distance, inside)


@triton.jit(do_not_specialize=["m", "n"])
def list_doubts(
    distances: tl.tensor,
    tiles: tl.tensor,
    starts: tl.tensor,
    pairs: tl.tensor,
    m: tl.tensor,
    n: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Write each listed tile's doubtful pairs, from its start on."""
    queries, rows = tile_at(tl.load(tiles + tl.program_id(0)), m, ROWS, COLUMNS)
    place = pairs + tl.load(starts + tl.program_id(0))
    first = tl.min(queries)
    for query in range(first, tl.minimum(first + ROWS, m)):
        distance = tl.load(distances + query * n + rows, rows < n, 0.0)
        doubtful = (distance != distance).to(tl.int32)
        tl.store(place + tl.cumsum(doubtful) - 1, query * n + rows, doubtful > 0)
        place += tl.sum(doubtful)
