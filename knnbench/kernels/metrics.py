"""The metrics. Each is a sum over the dimensions of one `term`, and a last step that makes a distance of the sum.

The plain rungs compute just that, so they gain a metric with its record. Kernels that have code of their
own for each metric look it up by the record, and their rows in the kernel table name the ones that they have.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from knnbench.kernels.contract import Array, refuse_name


@dataclass(frozen=True, eq=False, repr=False)
class Metric:
    name: str
    # Both take arrays or single numbers, and numba can compile them.
    term: Callable[[Any, Any], Any]
    finish: Callable[[Any], Any]
    unit_rows: bool = False  # the terms are those of the rows scaled to length 1
    lowest: float = 0.0
    highest: float = math.inf

    def rows(self, X: Array) -> Array:
        """The rows whose terms are summed."""
        return unit_rows(X) if self.unit_rows else X

    def clip(self, distances: Array) -> Array:
        """Undo, in place, any rounding that left a bounded metric's range."""
        return distances.clip(self.lowest, self.highest, out=distances) if self.highest < math.inf else distances

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return find_metric, (self.name,)


def unit_rows(X: Array) -> Array:
    """Each row over its length. A zero row stays zero, which puts it at distance 1 from everything."""
    lengths = np.sqrt(np.einsum("ij,ij->i", X, X))
    lengths[lengths == 0] = 1
    return X / lengths[:, None]


def squared_difference(a: Any, b: Any) -> Any:
    difference = a - b
    difference *= difference
    return difference


def product(a: Any, b: Any) -> Any:
    return a * b


EUCLIDEAN = Metric("euclidean", squared_difference, lambda total: np.sqrt(total))
COSINE = Metric("cosine", product, lambda total: 1 - total, unit_rows=True, highest=2.0)
SQEUCLIDEAN = Metric("sqeuclidean", squared_difference, lambda total: total)
MANHATTAN = Metric("manhattan", lambda a, b: abs(a - b), lambda total: total)
# Negated, so that the smallest is still the nearest.
DOT = Metric("dot", product, lambda total: -total, lowest=-math.inf)

METRICS = {metric.name: metric for metric in (EUCLIDEAN, COSINE, SQEUCLIDEAN, MANHATTAN, DOT)}
# What runs when the user names none.
DEFAULT_METRICS = ("euclidean", "cosine")


def find_metric(name: str) -> Metric:
    try:
        return METRICS[name]
    except (KeyError, TypeError):
        refuse_name("metric", name, METRICS)
