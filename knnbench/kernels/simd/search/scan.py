"""One pass of a search over the training rows, shared out among the threads."""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from knnbench.kernels.contract import Array, Neighbours, require_finite_inputs
from knnbench.kernels.simd import tuning
from knnbench.kernels.simd.core.split import Costs, Grid, split
from knnbench.kernels.simd.forms.form import Form
from knnbench.kernels.simd.search.ranking import NOBODY, rank_all
from knnbench.kernels.simd.search.rows import RowReader
from knnbench.kernels.simd.search.screen import screen
from knnbench.kernels.simd.search.task import query_bytes
from knnbench.kernels.threads import run_all, thread_count


class Level(Enum):
    COARSE = auto()  # 16-bit; drops the queries for which it rules out too little
    FINE = auto()  # float32; likewise
    PATIENT = auto()  # float32; answers every query, however long that takes


class _Found(NamedTuple):
    distances: Array
    indices: Array
    stalled_at: Array


def scan(test: RowReader, train: RowReader, form: Form, level: Level, result: Neighbours) -> tuple[Array, Array] | None:
    """Write each query's neighbours to `result`.

    If some stalled the screen instead, returns their positions in `test` and the training rows at which they did.
    """
    n, k = train.count, result[0].shape[1]
    threads, test_parts, train_parts = _split(test, train, k, level)
    # Each block packs the queries again and ranks their k, so however many threads share the memory, it has a floor.
    share = max(tuning.CONVERTED_BYTES // threads, tuning.LEAST_THREAD_BYTES)
    block_rows = n if train.in_place else max(share // train.row_bytes, tuning.LEAST_BLOCK_ROWS + 4 * k)
    stalls = []

    def search(task: tuple[slice, slice]) -> _Found:
        queries = test.read(task[0])
        found = _nothing_found(len(queries), k)
        for block in train.blocks(task[1], block_rows):
            if not _search_block(queries, train.read_as_stored(block), block.start, form, level, found):
                require_finite_inputs(test.matrix, train.matrix)
        return found

    def keep(part: slice, found: _Found) -> None:
        if len(stalled := (found.stalled_at >= 0).nonzero()[0]):
            stalls.append((part.start + stalled, train.numbers(found.stalled_at[stalled])))
            found.indices[stalled] = 0
        places = test.numbers(part)
        with np.errstate(over="ignore"):
            result[0][places], result[1][places] = form.from_searched(found.distances), train.numbers(found.indices)

    if (count := len(train_parts)) == 1:
        run_all(lambda part: keep(part, search((part, train_parts[0]))), test_parts, threads)
    else:
        partial = run_all(search, [(queries, rows) for queries in test_parts for rows in train_parts], threads)
        for position, part in enumerate(test_parts):
            keep(part, _merged(partial[position * count : (position + 1) * count]))
    if not stalls:
        return None
    queries, leaders = zip(*stalls, strict=True)
    return np.concatenate(queries), np.concatenate(leaders)


def _split(test: RowReader, train: RowReader, k: int, level: Level) -> Grid:
    m, n, d = test.count, train.count, train.width
    costs = Costs(
        pair=d // 2 if level is Level.COARSE else d,
        test_row=k * (tuning.NEIGHBOUR_COST + tuning.NEIGHBOUR_COST_PER_DIM * d),
        train_row=0 if train.in_place else tuning.CONVERTING_COST_PER_DIM * d,
    )
    held_bytes = query_bytes(d, k) + (0 if test.is_ready else d * test.dtype.itemsize)
    most_parts = min(tuning.PARTIAL_RESULT_BYTES * thread_count() // (16 * m * k), n // (k + tuning.ROW_BATCH))
    return split(m, n, costs, held_bytes, max(1, most_parts))


@np.errstate(over="ignore")
def scan_small(X_test: Array, X_train: Array, form: Form, k: int) -> Neighbours:
    """For inputs that are ready to read, and so small that planning would take longer than the search."""
    found = _nothing_found(len(X_test), k)
    if not _search_block(X_test, X_train, 0, form, Level.PATIENT, found):
        require_finite_inputs(X_test, X_train)
    return form.from_searched(found.distances).astype(X_test.dtype, copy=False), found.indices


def _nothing_found(m: int, k: int) -> _Found:
    found = _Found(np.empty((m, k)), np.empty((m, k), np.int64), np.empty(m, np.int64))
    found.distances.fill(np.inf)
    found.indices.fill(NOBODY)
    found.stalled_at.fill(-1)
    return found


def _search_block(queries: Array, block: Array, first: int, form: Form, level: Level, found: _Found) -> bool:
    form = form.searched_as or form
    if len(queries) <= tuning.UNSCREENED_QUERIES or 2 * found.distances.shape[1] > len(block):
        return rank_all(form)[queries.dtype, block.dtype](queries, block, first, found.distances, found.indices)
    return screen(form)[queries.dtype, block.dtype](
        queries, block, first, level is Level.COARSE, level is Level.PATIENT, *found
    )


def _merged(parts: list[_Found]) -> _Found:
    """The best over parts of the training rows. They come in order, so a stable sort keeps the lower index."""
    distances = np.concatenate([part.distances for part in parts], axis=1)
    indices = np.concatenate([part.indices for part in parts], axis=1)
    nearest = distances.argsort(axis=1, kind="stable")[:, : parts[0].distances.shape[1]]
    nearest += np.arange(0, distances.size, distances.shape[1])[:, None]
    stalled_at = parts[0].stalled_at
    for part in parts[1:]:
        np.copyto(stalled_at, part.stalled_at, where=stalled_at < 0)
    return _Found(distances.take(nearest), indices.take(nearest), stalled_at)
