"""Cutting an m×n job into tasks."""

from functools import lru_cache

from knnbench.kernels.simd.codegen.host import ROWS
from knnbench.kernels.threads import even_slices, thread_count

# Costs are in the time that a tile takes for one multiply-add.
_WORTH_A_THREAD = 8_000_000
_PER_TASK = 1_500_000
_PACKING_IN_ROWS = 24  # packing a training row costs as much as this many test rows do against it
_PER_PAIR = 8
CLUSTER_COST = 12_000_000  # of setting up a search of its own for a cluster of queries

# What all threads together may hold for their test rows.
_QUERY_BYTES = 24 << 20
# More test rows than this repay a task no better, and push its workspace out of the cache.
_MOST_QUERIES = 2400

Grid = tuple[int, list[slice], list[slice]]


def split(m: int, n: int, d: int, query_cost: int, query_bytes: int, most_train_parts: int) -> Grid:
    """The threads to use, and slices of the test and of the training rows; each pair of slices is a task.

    Every task packs its own training rows and pays `query_cost` for each of its test rows, so cutting
    either side repeats work on the other. The cheapest grid wins.
    """
    if _cost(m, n, d, query_cost) < 2 * _WORTH_A_THREAD and m * query_bytes < _QUERY_BYTES and m <= _MOST_QUERIES:
        return 1, [slice(0, m)], [slice(0, n)]
    return _cheapest(m, n, d, query_cost, query_bytes, most_train_parts, thread_count())


def _cost(m: int, n: int, d: int, query_cost: int) -> int:
    return (m + _PACKING_IN_ROWS) * n * (d + _PER_PAIR) + m * query_cost + _PER_TASK


@lru_cache(maxsize=64)
def _cheapest(m: int, n: int, d: int, query_cost: int, query_bytes: int, most_train_parts: int, cores: int) -> Grid:
    threads = max(1, min(cores, _cost(m, n, d, query_cost) // _WORTH_A_THREAD))
    strips = -(-m // ROWS)
    fewest = -(-strips // max(1, min(_QUERY_BYTES // threads // query_bytes, _MOST_QUERIES) // ROWS))

    def finish_time(grid: tuple[int, int]) -> float:
        test_parts, train_parts = grid
        task = _cost(-(-strips // test_parts) * ROWS, -(-n // train_parts), d, query_cost)
        # Cores are not equally quick, so expect to wait for a part of the last task.
        return (-(-test_parts * train_parts // threads) + 0.02 * (threads > 1)) * task

    grids = [
        (test_parts, min(-(-waves * threads // test_parts), most_train_parts))
        for test_parts in range(fewest, min(strips, fewest + 4 * threads) + 1)
        for waves in (1, 2, 4)
    ]
    test_parts, train_parts = min(grids, key=finish_time)
    return threads, even_slices(m, test_parts, ROWS), even_slices(n, train_parts, 32)
