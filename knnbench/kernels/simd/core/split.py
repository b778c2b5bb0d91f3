"""Cutting an m×n job into tasks."""

from functools import lru_cache

from knnbench.kernels.simd import tuning
from knnbench.kernels.simd.codegen.host import ROWS
from knnbench.kernels.threads import even_slices, thread_count

Grid = tuple[int, list[slice], list[slice]]


def split(m: int, n: int, d: int, query_cost: int, query_bytes: int, most_train_parts: int) -> Grid:
    """The threads to use, and slices of the test and of the training rows; each pair of slices is a task.

    Every task packs its own training rows and pays `query_cost` for each of its test rows, so cutting
    either side repeats work on the other. The cheapest grid wins.
    """
    fits_a_task = m * query_bytes < tuning.TEST_ROW_BYTES and m <= tuning.MOST_TEST_ROWS
    if fits_a_task and _cost(m, n, d, query_cost) < 2 * tuning.THREAD_COST:
        return 1, [slice(0, m)], [slice(0, n)]
    return _cheapest(m, n, d, query_cost, query_bytes, most_train_parts, thread_count())


def _cost(m: int, n: int, d: int, query_cost: int) -> int:
    return (m + tuning.PACKING_COST_IN_ROWS) * n * (d + tuning.PAIR_COST) + m * query_cost + tuning.TASK_COST


@lru_cache(maxsize=64)
def _cheapest(m: int, n: int, d: int, query_cost: int, query_bytes: int, most_train_parts: int, cores: int) -> Grid:
    threads = max(1, min(cores, _cost(m, n, d, query_cost) // tuning.THREAD_COST))
    strips = -(-m // ROWS)
    fewest = -(-strips // max(1, min(tuning.TEST_ROW_BYTES // threads // query_bytes, tuning.MOST_TEST_ROWS) // ROWS))

    def finish_time(grid: tuple[int, int]) -> float:
        test_parts, train_parts = grid
        task = _cost(-(-strips // test_parts) * ROWS, -(-n // train_parts), d, query_cost)
        waves = -(-test_parts * train_parts // threads)
        return (waves + tuning.LAST_TASK_WAIT if threads > 1 else waves) * task

    grids = [
        (test_parts, min(-(-waves * threads // test_parts), most_train_parts))
        for test_parts in range(fewest, min(strips, fewest + 4 * threads) + 1)
        for waves in (1, 2, 4)
    ]
    test_parts, train_parts = min(grids, key=finish_time)
    return threads, even_slices(m, test_parts, ROWS), even_slices(n, train_parts, 32)
