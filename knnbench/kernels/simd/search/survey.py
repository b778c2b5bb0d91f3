"""A look at a few rows before a large search, to choose how it starts. Any choice gives the same answer."""

import math
from typing import NamedTuple

import numpy as np

from knnbench.kernels.bound import BYTE_ROUNDING
from knnbench.kernels.contract import FLOAT64, Array
from knnbench.kernels.simd import tuning
from knnbench.kernels.simd.codegen.host import QUAD_PRODUCT, ROWS
from knnbench.kernels.simd.core.quantize import LARGEST_BYTE
from knnbench.kernels.simd.forms.form import MetricForm
from knnbench.kernels.simd.search.rows import RowReader
from knnbench.kernels.simd.search.scan import scan_small


class Survey(NamedTuple):
    suits_bytes: bool = False  # a screen in 8 bits would leave few rows to rank
    leaders: Array | None = None  # some training rows, if they show a few clusters that lie far apart
    radius: float = 0.0  # that few of those clusters exceed


@np.errstate(all="ignore")
def survey(test: RowReader, train: RowReader, form: MetricForm, k: int) -> Survey:
    m, n, d = test.count, train.count, train.width
    cost = m * n * (d // 2 + tuning.PAIR_COST)
    if not form.has_byte_screen or cost < tuning.SURVEY_COST or m < tuning.SURVEY_QUERIES or n < tuning.SURVEY_ROWS:
        return Survey()
    queries, sample = test.read(_evenly(ROWS, m)), _evenly(min(tuning.SAMPLE_ROWS, n // tuning.SAMPLE_SHARE), n)
    most_clusters = min(
        cost / tuning.SEPARATE_SEARCH_COST, (m - tuning.SURVEY_QUERIES + 1) / tuning.QUERIES_PER_CLUSTER
    )
    # If no more clusters than that are there, most queries have this many sampled rows in their own.
    own_rows = max(8, int(len(sample) / most_clusters / 2))
    can_split = 8 * own_rows < len(sample)
    if (found := scan_small(queries, train.read_as_stored(sample), form, own_rows if can_split else 8)) is None:
        return Survey()

    # The squared differences of any two rows. Their sum is about A + B in the rounding bound.
    terms = (
        form.metric.rows(queries.astype(FLOAT64)) - form.metric.rows(train.read(sample[:ROWS]).astype(FLOAT64))
    ) ** 2
    squares = (2 * found[0] if form.unit_rows else found[0] ** 2) / _median(terms.sum(axis=1))
    if can_split and _lie_in_clusters(squares):
        radius = float(_median(found[0][:, -1])) * (4 if form.unit_rows else 2)  # a cosine distance is a square
        return Survey(leaders=sample[:: own_rows // 4], radius=radius)
    if not QUAD_PRODUCT or d not in tuning.COARSE_DIMS:
        return Survey()
    return Survey(suits_bytes=_bytes_repay(n, d, k, _width_of_bounds(terms) * _growth(squares)))


def _evenly(count: int, of: int) -> Array:
    return np.arange(count) * of // count


def _median(values: Array) -> np.float64:
    return np.sort(values)[len(values) // 2]  # numpy's own takes ten times as long on so few


def _lie_in_clusters(squares: Array) -> bool:
    """`squares` are each query's squared distances to its nearest rows, as shares of the typical one."""
    farthest, nearer = _median(squares[:, -1]), _median(squares[:, squares.shape[1] // 4 - 1])
    # Rows that merely spread in few dimensions have near neighbours too, but those thin out gradually.
    return bool(0 < farthest < min(tuning.CLUSTER_SQUARE, tuning.CLUSTER_GROWTH * nearer))


def _width_of_bounds(terms: Array) -> np.float64:
    """2ε in 8 bits. A row's step is its largest value over 127, and rounding loses a twelfth of the step's square."""
    rounding = _median(terms.max(axis=1) / terms.sum(axis=1)) * terms.shape[1] / (12 * LARGEST_BYTE**2)
    return 2 * (BYTE_ROUNDING + rounding / BYTE_ROUNDING)


def _growth(squares: Array) -> np.float64:
    """How fast the log of the count of rows grows with their squares, near a query's neighbours."""
    usual = math.log(8 / 2) / _median(squares[:, 7] - squares[:, 1]) * tuning.STEEPENING
    # A cluster may have as few as three sampled rows, and hold as few as a third of the queries.
    return max(usual, 1 / (2 * np.sort(squares[:, 2] - squares[:, 0])[ROWS // 3]))


def _bytes_repay(n: int, d: int, k: int, log_crowd: float) -> bool:
    """`log_crowd` is the log of the rows for each neighbour that a query's shortlist is likely to hold."""
    if not log_crowd < math.log(tuning.BYTE_CROWD * 0.6):
        return False
    listed, ranked = math.expm1(log_crowd), math.expm1(log_crowd / 2)
    hits = listed * tuning.HIT_COST * math.log(n / k) / 2
    return k * (hits + ranked * (tuning.RANK_COST + tuning.RANK_COST_PER_DIM * d)) < n * d / 4
