"""Cutting an m×n job into tasks."""

from functools import lru_cache
from typing import NamedTuple

from knnbench.kernels.simd import tuning
from knnbench.kernels.simd.codegen.host import ROWS
from knnbench.kernels.threads import even_slices, thread_count


class Costs(NamedTuple):
    """In the units of `tuning`."""

    pair: int  # of a test row against a training row
    test_row: int  # that every task pays for each of its test rows
    train_row: int = 0  # likewise, beyond packing it
    part_bytes: int = 0  # of the partial results that each part of the training rows leaves to be merged

    def of_task(self, m: int, n: int) -> int:
        tiles = (m + tuning.PACKING_COST_IN_ROWS) * n * (self.pair + tuning.PAIR_COST)
        return tiles + m * self.test_row + n * self.train_row + tuning.TASK_COST

    def brief_rows(self, m: int) -> int:
        """How many training rows make a call of compiled code that ends soon."""
        return max(1, tuning.BRIEF_COST // ((m + tuning.PACKING_COST_IN_ROWS) * (self.pair + tuning.PAIR_COST)))


class Grid(NamedTuple):
    """Each pair of a slice of the test rows and a slice of the training rows is a task."""

    threads: int
    tests: list[slice]
    trains: list[slice]


def split(m: int, n: int, costs: Costs, test_row_bytes: int, most_train_parts: int, jobs: int = 1) -> Grid:
    """Every task packs its own rows, so cutting either side repeats work on the other. The cheapest grid wins.

    The threads are shared among `jobs` that run side by side.
    """
    fits_a_task = m * test_row_bytes < tuning.TEST_ROW_BYTES and m <= tuning.MOST_TEST_ROWS
    if fits_a_task and costs.of_task(m, n) < 2 * tuning.THREAD_COST:
        return Grid(1, [slice(0, m)], [slice(0, n)])
    return _cheapest(m, n, costs, test_row_bytes, most_train_parts, max(1, thread_count() // jobs))


@lru_cache(maxsize=64)
def _cheapest(m: int, n: int, costs: Costs, test_row_bytes: int, most_train_parts: int, cores: int) -> Grid:
    threads = max(1, min(cores, costs.of_task(m, n) // tuning.THREAD_COST))
    if costs.part_bytes:
        most_train_parts = max(1, min(most_train_parts, threads * tuning.PARTIAL_RESULT_BYTES // costs.part_bytes))
    strips = -(-m // ROWS)
    share = max(tuning.TEST_ROW_BYTES // threads, tuning.LEAST_THREAD_BYTES)
    fewest = -(-strips // max(1, min(share // test_row_bytes, tuning.MOST_TEST_ROWS) // ROWS))

    def finish_time(grid: tuple[int, int]) -> float:
        test_parts, train_parts = grid
        task = costs.of_task(-(-strips // test_parts) * ROWS, -(-n // train_parts))
        waves = -(-test_parts * train_parts // threads)
        return (waves + tuning.LAST_TASK_WAIT if threads > 1 else waves) * task

    grids = [
        (test_parts, min(-(-waves * threads // test_parts), most_train_parts))
        for test_parts in range(fewest, min(strips, fewest + 4 * threads) + 1)
        for waves in (1, 2, 4)
    ]
    test_parts, train_parts = min(grids, key=finish_time)
    return Grid(threads, even_slices(m, test_parts, ROWS), even_slices(n, train_parts, 32))
