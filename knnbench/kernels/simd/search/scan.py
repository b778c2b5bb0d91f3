"""One pass of a search over the training rows, shared out among the threads."""

from typing import NamedTuple

import numpy as np

from knnbench.kernels.contract import Array, Neighbours, require_finite_inputs
from knnbench.kernels.simd import tuning
from knnbench.kernels.simd.core.split import Costs, split
from knnbench.kernels.simd.forms.form import MetricForm
from knnbench.kernels.simd.search.exhaustive import compare_all
from knnbench.kernels.simd.search.ranking import NOBODY, rank_all
from knnbench.kernels.simd.search.rows import RowReader
from knnbench.kernels.simd.search.screen import TIED, Level, screen
from knnbench.kernels.simd.search.task import query_bytes
from knnbench.kernels.threads import run_all, stop_if_abandoned


class Stalled(NamedTuple):
    """The queries that a pass left unanswered."""

    queries: Array  # their rows in the test matrix
    leaders: Array  # the training row at which each stalled, or TIED

    def take(self, chosen: Array) -> "Stalled":
        return Stalled(self.queries[chosen], self.leaders[chosen])


class _Found(NamedTuple):
    distances: Array
    indices: Array
    stalled_at: Array


def scan(
    test: RowReader, train: RowReader, form: MetricForm, level: Level, result: Neighbours, jobs: int = 1
) -> Stalled | None:
    """Write to `result` the neighbours of each query that does not stall. `jobs` such passes run side by side."""
    m, n, d, k = test.count, train.count, train.width, result[0].shape[1]
    costs = _costs(train, m, k, level)
    held_bytes = query_bytes(d, k, level.bits) + (0 if test.is_ready else d * test.dtype.itemsize)
    if level is Level.EXHAUSTIVE:
        held_bytes += 4 * d  # it holds them in float64
    threads, test_parts, train_parts = split(m, n, costs, held_bytes, max(1, n // (k + tuning.ROW_BATCH)), jobs)
    stalls = []

    def search(task: tuple[slice, slice]) -> _Found:
        queries = test.read(task[0])
        found = _nothing_found(len(queries), k)
        for block in train.blocks(task[1], _block_rows(train, len(queries), k, costs, threads)):
            stop_if_abandoned()
            if not _search_block(queries, train.read_as_stored(block), block.start, form, level, found):
                require_finite_inputs(test.matrix, train.matrix)
        return found

    @np.errstate(over="ignore")
    def keep(part: slice, found: _Found) -> None:
        if len(stalled := (found.stalled_at >= 0).nonzero()[0]):
            leaders = found.stalled_at[stalled]
            leaders[leaders != TIED] = train.numbers(leaders[leaders != TIED])
            stalls.append(Stalled(test.numbers(part.start + stalled), leaders))
            found.indices[stalled] = 0
        places = test.numbers(part)
        result[0][places], result[1][places] = form.from_searched(found.distances), train.numbers(found.indices)

    if (count := len(train_parts)) == 1:
        run_all(lambda part: keep(part, search((part, train_parts[0]))), test_parts, threads)
    else:
        partial = run_all(search, [(queries, rows) for queries in test_parts for rows in train_parts], threads)
        for position, part in enumerate(test_parts):
            keep(part, _merged(partial[position * count : (position + 1) * count]))
    return Stalled(*map(np.concatenate, zip(*stalls, strict=True))) if stalls else None


def _costs(train: RowReader, m: int, k: int, level: Level) -> Costs:
    d = train.width
    return Costs(
        pair=d * level.bits // 32 if level <= Level.FINE else tuning.TIED_COST_PER_DIM * d,
        test_row=k * (tuning.NEIGHBOUR_COST + tuning.NEIGHBOUR_COST_PER_DIM * d),
        train_row=0 if train.in_place else tuning.CONVERTING_COST_PER_DIM * d,
        part_bytes=16 * m * k,
    )


def _block_rows(train: RowReader, m: int, k: int, costs: Costs, threads: int) -> int:
    """Compiled code notices no Ctrl-C, so a block is brief. It has a floor, as each packs the queries again."""
    rows = costs.brief_rows(m)
    if not train.in_place:
        rows = min(rows, max(tuning.CONVERTED_BYTES // threads, tuning.LEAST_THREAD_BYTES) // train.row_bytes)
    return max(rows, tuning.LEAST_BLOCK_ROWS + 4 * k)


def scan_small(queries: Array, rows: Array, form: MetricForm, k: int) -> Neighbours | None:
    """For rows that are ready to read, and so few that planning would take longer than the search.

    The distances are in float64, and as searched. None if an input is not finite.
    """
    found = _nothing_found(len(queries), k)
    return found[:2] if _search_block(queries, rows, 0, form, Level.SMALL, found) else None


def _nothing_found(m: int, k: int) -> _Found:
    found = _Found(np.empty((m, k)), np.empty((m, k), np.int64), np.empty(m, np.int64))
    found.distances.fill(np.inf)
    found.indices.fill(NOBODY)
    found.stalled_at.fill(-1)
    return found


def _search_block(queries: Array, block: Array, first: int, form: MetricForm, level: Level, found: _Found) -> bool:
    form, dtypes = form.searched_as or form, (queries.dtype, block.dtype)
    if len(queries) <= tuning.UNSCREENED_QUERIES or 2 * found.distances.shape[1] > len(block):
        return rank_all(form)[dtypes](queries, block, first, found.distances, found.indices)
    if level is Level.EXHAUSTIVE:
        return compare_all(form)[dtypes](queries, block, first, found.distances, found.indices)
    return screen(form)[dtypes](queries, block, first, int(level), *found)


def _merged(parts: list[_Found]) -> _Found:
    """The best over parts of the training rows. They come in order, so a stable sort keeps the lower index."""
    distances = np.concatenate([part.distances for part in parts], axis=1)
    indices = np.concatenate([part.indices for part in parts], axis=1)
    nearest = distances.argsort(axis=1, kind="stable")[:, : parts[0].distances.shape[1]]
    nearest += np.arange(0, distances.size, distances.shape[1])[:, None]
    stalled_at = parts[0].stalled_at
    for part in parts[1:]:
        np.copyto(stalled_at, part.stalled_at, where=(stalled_at < 0) | (stalled_at == TIED) & (part.stalled_at >= 0))
    return _Found(distances.take(nearest), indices.take(nearest), stalled_at)
