"""What `simd` needs to know of a metric."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from knnbench.kernels.contract import Array
from knnbench.kernels.jit import Static, inlined
from knnbench.kernels.metrics import Metric
from knnbench.kernels.simd.codegen.vectors import Address, Value
from knnbench.kernels.simd.core.pack import Frame
from knnbench.kernels.simd.core.quantize import by_length
from knnbench.kernels.simd.core.tile import Step, add_pair_products

Compiled = Any  # a function that compiled code calls


@inlined
def _no_factor(row: Address, d: int) -> float:
    return 1.0


@inlined
def _no_grid(queries: Address, m: int, d: int, frame: Frame) -> float:
    return 0.0


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MetricForm(Static):
    """Pairwise and search are compiled once for each form that is used, with its fields as constants."""

    metric: Metric
    unit_rows: bool = False  # rows are scaled to length 1 as they are packed

    # One pair of rows

    # (a, b, d, a's factor, b's factor) → the distance in float64, on any finite rows; otherwise NaN.
    distance: Compiled
    # (a, b, d, a's factor) → the same to within the tolerance of pairwise, where that is quicker.
    quick_distance: Compiled
    # (row, d) → what `distance` needs of each row, so that it is worked out once.
    factor: Compiled = _no_factor
    # (a, b, d, a's factor, limit) → whether a sum in the precision of `a` shows the distance to be above it.
    is_farther: Compiled
    # `distance` again, for vectors of pairs: its step on rows that were multiplied by their factors, and what
    # it makes of the sum. They must round just as it does.
    exact_step: Step
    exact_finish: Callable[[Value], Value]

    # The tile of pairwise

    step: Step
    test_gain: float = 1.0  # what the test rows are multiplied by as they are packed
    finish: Callable[[Value], Value]  # from the tile's sums to distances
    expands: bool = False  # the sum is ‖a − b‖², which a tile of products gives sooner
    underflows: bool = False  # terms can underflow by more than the tolerance allows

    # The screen of search. The tile's sum, with a term for each of the two rows, bounds a "screened value",
    # which for one query rises with the distance.

    screen_step: Step
    # The same in 16-bit integers, and how rows become those (`core.quantize`).
    coarse_step: Step = add_pair_products
    quantize: Compiled = by_length
    grid: Compiled = _no_grid  # (queries, m, d, their frame) → its step, if all rows share a grid
    has_byte_screen: bool = False  # in 8 bits too, which needs a bound of the form ε(A + B)
    query_gain: float
    # Whether to move the queries as the training rows are moved. If not, they are only scaled to length 1.
    moves_queries: bool = True
    largest_exponent: int = 900  # of the power of two that rows are scaled by
    # A huge row's term in the lower bound, for any query that is not itself near to being huge.
    huge_row_term: float
    # (the packed row's squared length, ε, d) → the row's terms in the lower and the upper bound.
    row_terms: Compiled
    # (the same, and then the query and the training rows' frame) → the query's terms.
    query_terms: Compiled
    # (a distance, the query, d, the training rows' frame) → its screened value.
    screened: Compiled

    # A metric that orders rows as another does is searched as that one, and converts the distances at the end.
    searched_as: "MetricForm | None" = None
    from_searched: Callable[[Array], Array] = lambda distances: distances

    @np.errstate(over="ignore")
    def as_result(self, distances: Array, dtype: np.dtype[Any]) -> Array:
        """From the distances that a search found. One that is too large for `dtype` becomes infinite."""
        return self.from_searched(distances).astype(dtype, copy=False)
