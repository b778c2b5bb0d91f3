"""What a search is likely to cost by the tree and by `simd`.

Costs are nanoseconds of one core with 64-byte vectors, though only their ratios matter. Near the point where two
paths cost the same, a wrong choice loses little, so rough figures serve on any CPU.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from knnbench.kernels.contract import FLOAT64, Array
from knnbench.kernels.simd.codegen.host import VECTOR_BYTES
from knnbench.kernels.simd.tuning import COARSE_DIMS
from knnbench.kernels.threads import thread_count
from knnbench.kernels.tree.tuning import LEAF

MEMORY_SHARE = 0.25  # of what is free, that a tree or codes may take

MOST_TREE_DIMS = 16
FEWEST_TREE_PAIRS = 150_000  # a search of fewer is over before a tree could repay
FEWEST_TREE_ROWS = 512  # a tree over fewer has too few leaves to skip
UNTRIED_QUERIES = 8  # so few take less time by any tree than `simd` takes to pack the rows

FEWEST_CODED_ROWS, FEWEST_CODED_DIMS, FEWEST_CODED_VALUES = 512, 12, 1 << 16
MOST_CODED_QUERIES = 64  # more repay `simd`'s packing
CODED_ROWS_PER_NEIGHBOUR = 32  # with fewer, most of the time goes to ranking

# `simd` is bound by the width of the vectors. The tree mostly waits, and loses less where they are narrow.
_NARROWNESS = math.sqrt(64 / VECTOR_BYTES)
_FEWEST_STEPS = 4
_CACHE_BYTES = 16 << 20  # past this, a leaf comes from main memory
_SAMPLED_QUERIES, _FEWEST_SAMPLED_ROWS, _MOST_SAMPLED_ROWS = 12, 768, 12_000
_COST_PER_SAMPLED_ROW = 200
_SAMPLING_SHARE, _MOST_SAMPLING_SHARE = 0.02, 0.1  # of `simd`'s time


class Job(NamedTuple):
    m: int
    n: int
    d: int
    k: int
    itemsize: int
    is_manhattan: bool


def _simd_cost(job: Job) -> float:
    m, n, d, k = job[:4]
    packing = n * min(2.2 * m, 5 + 0.3 * d)
    per_pair = (0.04 + (0.012 if job.is_manhattan and d not in COARSE_DIMS else 0.0045) * d) * _NARROWNESS
    return packing + m * (40 + 12 * k + 0.22 * math.sqrt(n) * (12 + k) + n * per_pair)


def _leaves_the_cache(job: Job) -> bool:
    return job.n * job.d * job.itemsize > _CACHE_BYTES


def _build_cost(job: Job) -> float:
    per_level = 0.45 + 0.022 * job.d * (job.itemsize + 2)
    if _leaves_the_cache(job):
        per_level *= 1.4
    # The first splits are not shared among the threads.
    return 15_000 + job.n * math.log2(job.n) * per_level * (1.2 + 0.1 * thread_count())


@lru_cache(maxsize=64)
def affordable_steps(job: Job, is_built: bool) -> float:
    """The nodes and leaves that a query may visit before the tree is slower than `simd`."""
    step = 20 + 0.06 * job.d * job.itemsize * (1 + job.itemsize / 4)
    if _leaves_the_cache(job):
        step *= 1 + 4.5 * min(1, job.n / (200 * job.m))  # dense queries find the leaves in the cache
    spare = _simd_cost(job) - (0 if is_built else _build_cost(job))
    return (spare / job.m - 70 - 7 * job.k) / step


def _likely_steps(job: Job, dims: float, share: float) -> float:
    """If the rows near a query spread in `dims` dimensions, and only this `share` of all rows is anywhere near."""
    # A fit to uniform, Gaussian and clustered rows. The count grows as a power until it meets the number of leaves.
    unbounded, leaves = 0.55 * (2.1 if job.is_manhattan else 1.8) ** dims * (job.k + 1) ** 0.55, job.n * share / LEAF
    return 2 + job.k / 4 + (unbounded**-0.8 + leaves**-0.8) ** -1.25


@np.errstate(all="ignore")
def _spread_near_queries(X_test: Array, X_train: Array, sampled_rows: int) -> tuple[float, float]:
    """The `dims` and `share` of `_likely_steps`, from a sample."""
    queries, rows = (
        np.array(X[:: -(-len(X) // count)].T, FLOAT64, order="C")
        for X, count in ((X_test, _SAMPLED_QUERIES), (X_train, sampled_rows))
    )
    squares = np.zeros((queries.shape[1], rows.shape[1]))
    for own, others in zip(queries, rows, strict=True):
        gaps = own[:, None] - others
        squares += np.square(gaps, out=gaps)
    squares.sort(axis=1)
    second, sixteenth = squares[:, 1:2], squares[:, 15:16]
    # In D dimensions, the log of the ratio of these two squares is about 5/D. Copies make it infinite, or NaN.
    growth = np.fmin(np.log(sixteenth / second), 5.0).mean()
    return min(5.5 / growth, len(rows)), max((squares <= 7 * second).mean(), 1 / sampled_rows)


def repays_a_tree(job: Job, X_test: Array, X_train: Array) -> bool:
    """This compiles nothing, so a search that it sends to `simd` does not wait for the tree's code."""
    if (most := affordable_steps(job, False)) < _FEWEST_STEPS:
        return False
    if _likely_steps(job, job.d, 1.0) < most:
        return True
    affordable = _simd_cost(job) / _COST_PER_SAMPLED_ROW
    if min(job.n, affordable * _MOST_SAMPLING_SHARE) < _FEWEST_SAMPLED_ROWS:
        return False
    rows = min(max(int(affordable * _SAMPLING_SHARE), _FEWEST_SAMPLED_ROWS), _MOST_SAMPLED_ROWS)
    return _likely_steps(job, *_spread_near_queries(X_test, X_train, rows)) < most
