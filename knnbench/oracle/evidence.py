"""A wrong result beside its inputs, and the question that every diagnosis asks: would this formula have given it?"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from knnbench.kernels.contract import Array
from knnbench.oracle.distances import distances as true_distances

_MOST_ROWS = 16  # of the test rows, on which formulas are tried


@dataclass(frozen=True)
class Evidence:
    """In formulas, `a` is a sample of the test rows and `b` the training rows; `ab`, `aa` and `bb` are products."""

    X_test: Array
    X_train: Array
    metric: str
    values: Array | None  # the m×n distances; for a search the m×k, if it gave any
    indices: Array | None = None

    @cached_property
    def rows(self) -> Array:
        """The test rows of the sample: evenly spread, and some whose result holds a NaN."""
        spread = np.linspace(0, len(self.X_test) - 1, _MOST_ROWS).astype(int)
        with_nan = spread[:0] if self.values is None else np.unique(np.isnan(self.values).nonzero()[0])
        return np.union1d(spread, with_nan[:_MOST_ROWS])

    @cached_property
    def a(self) -> Array:
        return self.X_test[self.rows].astype(np.float64)

    @cached_property
    def b(self) -> Array:
        return self.X_train.astype(np.float64)

    @cached_property
    def ab(self) -> Array:
        return self.a @ self.b.T

    @cached_property
    def aa(self) -> Array:
        return (self.a**2).sum(axis=1)[:, None]

    @cached_property
    def bb(self) -> Array:
        return (self.b**2).sum(axis=1)

    @cached_property
    def true(self) -> Array:
        return self.under(self.metric)

    @cached_property
    def rounding(self) -> Array:
        """The most that each expanded square can lose in float32, which a function may use whatever its inputs."""
        return 2 * (self.b.shape[1] + 4) * np.finfo(np.float32).eps * (self.aa + self.bb)

    def under(self, metric: str) -> Array:
        return true_distances(self.a, self.b, metric)

    @property
    def is_well_shaped(self) -> bool:
        if self.indices is None:
            return self.values is not None and self.values.shape == (len(self.X_test), len(self.X_train))
        shapes = {part.shape for part in (self.values, self.indices) if part is not None}
        in_range = self.indices.size and 0 <= self.indices.min() <= self.indices.max() < len(self.X_train)
        return len(shapes) == 1 and self.indices.ndim == 2 and len(self.indices) == len(self.X_test) and bool(in_range)

    def transposed(self) -> "Evidence":
        """A search has no transpose; the same mistake there is to take its arguments the other way round."""
        if self.indices is not None:
            return replace(self, X_test=self.X_train, X_train=self.X_test)
        return replace(self, values=None if self.values is None else self.values.T)

    def rooted(self) -> "Evidence":
        return replace(self, values=None if self.values is None else np.sqrt(np.maximum(self.values, 0)))

    def only(self, rows: Array, columns: Array) -> "Evidence":
        """A part of a distance matrix, by two masks."""
        assert self.values is not None
        return Evidence(self.X_test[rows], self.X_train[columns], self.metric, self.values[np.ix_(rows, columns)])

    def is_right(self) -> bool:
        return self.is_given_by(self.true)

    def is_given_by(self, matrix: Array, order: Array | None = None, skipping: int = 0) -> bool:
        """Whether `matrix`, for `self.rows`, is the result. A search takes the least by `order`, after `skipping`."""
        matrix = np.broadcast_to(matrix, self.ab.shape)
        if self.indices is None:
            return self.values is not None and bool(agree(self.values[self.rows], matrix).all())
        indices, order = self.indices[self.rows], matrix if order is None else order
        best = np.sort(order, axis=1)[:, skipping : skipping + indices.shape[1]]
        chosen = np.sort(np.take_along_axis(order, indices, axis=1), axis=1)
        if best.shape != chosen.shape or not agree(chosen, best).all():
            return False
        if self.values is None:
            # Where all are tied, any choice fits.
            return not agree(order.min(axis=1), order.max(axis=1)).any()
        return bool(agree(self.values[self.rows], np.take_along_axis(matrix, indices, axis=1)).all())


def agree(got: Array, expected: Array) -> Array:
    """To within what float32 loses in the expanded formula, which is a share of the squares."""
    got, expected = (np.asarray(x, np.float64) * np.abs(x) for x in (got, expected))
    typical = np.median(np.abs(np.nan_to_num(expected)))
    return np.isclose(got, expected, rtol=1e-4, atol=1e-5 * typical, equal_nan=True)
