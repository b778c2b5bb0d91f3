"""Holding a kernel's result to the oracle."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from knnbench.kernels.contract import Array
from knnbench.oracle.distances import distances as true_distances
from knnbench.oracle.distances import lengths as row_lengths
from knnbench.oracle.status import Status

TOLERANCE = {"float32": 1e-5, "float64": 1e-11}
LEAST_USEFUL_RECALL = 0.9

# A large case is checked on as many test rows as stay within these.
_MOST_DIFFERENCES, _MOST_ENTRIES, _FEWEST_ROWS = 30_000_000, 250_000, 3


class Judgement(NamedTuple):
    status: Status
    reason: str = ""
    max_error: float | None = None
    recall: float | None = None  # for search: the share of returned rows that belong among the k nearest


@dataclass(frozen=True)
class Truth:
    """The oracle's distances for some of the test rows."""

    rows: Array
    distances: Array
    test_lengths: Array
    train_lengths: Array
    dims: int
    metric: str
    dtype: str

    @classmethod
    def of(cls, X_test: Array, X_train: Array, metric: str) -> "Truth":
        m, (n, d) = len(X_test), X_train.shape
        count = max(_FEWEST_ROWS, min(_MOST_DIFFERENCES // (n * d), _MOST_ENTRIES // n))
        # The first and last rows are where loops and tiles go wrong.
        rows = (
            np.arange(m)
            if count >= m
            else np.r_[0, 1 + np.random.default_rng(0).choice(m - 2, count - 2, False), m - 1]
        )
        found = true_distances(X_test[rows], X_train, metric)
        return cls(rows, found, row_lengths(X_test[rows])[:, None], row_lengths(X_train), d, metric, X_test.dtype.name)

    def judge_result(self, result: Any) -> Judgement:
        """A whole result of `pairwise` or `search`."""
        return self.judge(*(part[self.rows] for part in (result if isinstance(result, tuple) else [result])))

    def judge(self, distances: Array, indices: Array | None = None) -> Judgement:
        """`distances` and `indices` are the result's rows at `self.rows`."""
        # A function that answers float64 inputs in float32 has that much rounding, and no more.
        roundoff = 2.0**-24 if "float32" in (self.dtype, distances.dtype.name) else 2.0**-53
        got = distances.astype(np.float64)
        if indices is None:
            return self._compare(got, self.distances, self.train_lengths, self.dtype, roundoff, "distances")

        true = np.take_along_axis(self.distances, indices, axis=1)
        values = self._compare(got, true, self.train_lengths[indices], self.dtype, roundoff, "distances")
        nearest = np.argsort(self.distances, axis=1)[:, : indices.shape[1]]
        best = np.take_along_axis(self.distances, nearest, axis=1)
        longest = np.maximum(self.train_lengths[indices], self.train_lengths[nearest]).max(axis=1, keepdims=True)
        choice = self._compare(true, best, longest, "float64", roundoff, "neighbours")
        recall = float(((true <= best[:, -1:]) | self._within(true, best[:, -1:], "float64")).mean())
        worse = max(values, choice, key=lambda judgement: judgement.status.severity)
        return Judgement(worse.status, worse.reason, max(values.max_error or 0, choice.max_error or 0), recall)

    @np.errstate(all="ignore")
    def _within(self, got: Array, true: Array, dtype: str) -> Array:
        if self.metric == "cosine":
            return np.abs(got - true) <= TOLERANCE[dtype]
        limits = np.finfo(dtype)
        allowed = np.where(true > 0, TOLERANCE[dtype] * true + float(limits.smallest_subnormal), 0)
        both_too_large = np.minimum(got, true) >= float(limits.max) * (1 - TOLERANCE[dtype])
        return np.where(np.isinf(got) | np.isinf(true), both_too_large, np.abs(got - true) <= allowed)

    @np.errstate(all="ignore")
    def _compare(self, got: Array, true: Array, lengths: Array, dtype: str, roundoff: float, what: str) -> Judgement:
        within = self._within(got, true, dtype)
        if self.metric == "cosine":
            errors = rounding = np.abs(got - true)
        else:
            scale = np.minimum(self.test_lengths + lengths, np.finfo(np.float64).max)
            # Where the true distance is zero there is no relative error, so the rows' lengths stand in.
            errors = np.abs(got - true) / np.where(true > 0, true, scale)
            errors = np.where(within, np.fmin(errors, TOLERANCE[dtype]) * (got != true), errors)
            rounding = np.where(got < 0, np.inf, np.abs((got / scale) ** 2 - (true / scale) ** 2))
        worst = float(np.nan_to_num(errors, nan=np.inf).max())
        if within.all():
            return Judgement(Status.OK, "", worst)
        if (within | (rounding <= 2 * (self.dims + 4) * roundoff)).all():
            return Judgement(Status.INEXACT, f"{what} off by up to {worst:.1e}, which rounding explains", worst)
        if self.metric == "euclidean" and got.any() and np.allclose(got, true**2, rtol=1e-3, atol=0):
            return Judgement(Status.WRONG, f"{what} are squared: the root is missing", worst)
        place = np.nan_to_num(errors, nan=np.inf).argmax()
        example = f"{got.flat[place]:.7g} for {true.flat[place]:.7g}"
        extent = f"up to {worst:.1e}" if worst < 1e300 else "any amount"
        return Judgement(Status.WRONG, f"{what} off by {extent}, such as {example}", worst)


def fault_in(result: Any, m: int, n: int, k: int | None) -> str | None:
    """What is wrong with a whole result, as far as that shows without the oracle."""
    distances, indices = (result, None) if k is None else result
    shape = (m, n if k is None else k)
    if distances.shape != shape or (indices is not None and indices.shape != shape):
        return f"returned shape {distances.shape}, not {shape}"
    if np.isnan(distances.min()):
        return "returned NaN"
    if indices is not None:
        ordered = np.sort(indices, axis=1)
        if ordered.min() < 0 or ordered.max() >= n:
            return "returned an index outside the training rows"
        if (ordered[:, 1:] == ordered[:, :-1]).any():
            return "returned the same neighbour twice"
    return None
