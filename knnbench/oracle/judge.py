"""Holding a kernel's result to the oracle."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from knnbench.kernels.contract import Array
from knnbench.oracle.distances import distances as true_distances
from knnbench.oracle.distances import lengths as row_lengths
from knnbench.oracle.distances import paired_distances, reference, sum_of_lengths
from knnbench.oracle.status import Status

TOLERANCE = {"float32": 1e-5, "float64": 1e-11}
LEAST_USEFUL_RECALL = 0.9
# Distances are useless once more than this share of them has a relative error above this.
_MOST_FAR_OUT, _FAR_OUT = 0.1, 0.1

# A large case is checked in full on a sample of its test rows, as large as these limits allow.
_MOST_DIFFERENCES, _MOST_ENTRIES, _FEWEST_ROWS = 10_000_000, 100_000, 3
# Each remaining test row is checked against this many training rows.
_COLUMNS = 4


class Judgement(NamedTuple):
    status: Status
    reason: str = ""
    max_error: float | None = None
    recall: float | None = None  # for search: the share of returned rows that belong among the k nearest
    useless: bool = False  # inexact, and so far out that it answers nothing


def worst(*judgements: Judgement) -> Judgement:
    """The most severe, with the largest error and the lowest recall of them all."""
    errors = [judgement.max_error for judgement in judgements if judgement.max_error is not None]
    recalls = [judgement.recall for judgement in judgements if judgement.recall is not None]
    return max(judgements, key=lambda judgement: judgement.status.severity)._replace(
        max_error=max(errors, default=None),
        recall=min(recalls, default=None),
        useless=any(judgement.useless for judgement in judgements),
    )


def excerpt(result: Any, rows: Array, columns: Array) -> tuple[Array, Array]:
    """What `Truth.judge` needs: a search's whole result, or these rows and these columns of a matrix."""
    return result if isinstance(result, tuple) else (result[rows], result[:, columns])


def _ends_and_others(size: int, count: int) -> Array:
    """A sample that has the first and the last, as those are where loops and tiles go wrong."""
    if count >= size:
        return np.arange(size)
    return np.r_[0, 1 + np.random.default_rng(0).choice(size - 2, count - 2, False), size - 1]


@dataclass(frozen=True)
class Truth:
    """The oracle's distances for some whole rows and some whole columns, so that no row or column goes unchecked."""

    X_test: Array
    X_train: Array
    metric: str
    rows: Array
    distances: Array  # of those rows
    columns: Array  # none, if the rows are all there are
    column_distances: Array
    test_lengths: Array
    train_lengths: Array

    @classmethod
    def of(cls, X_test: Array, X_train: Array, metric: str) -> "Truth":
        m, (n, d) = len(X_test), X_train.shape
        rows = _ends_and_others(m, max(_FEWEST_ROWS, min(_MOST_DIFFERENCES // (n * d), _MOST_ENTRIES // n)))
        columns = _ends_and_others(n, _COLUMNS) if len(rows) < m else np.arange(0)
        by_row = true_distances(X_test[rows], X_train, metric)
        by_column = true_distances(X_train[columns], X_test, metric).T
        lengths = row_lengths(X_test)[:, None], row_lengths(X_train)
        return cls(X_test, X_train, metric, rows, by_row, columns, by_column, *lengths)

    @property
    def dims(self) -> int:
        return self.X_train.shape[1]

    @property
    def dtype(self) -> str:
        return self.X_test.dtype.name

    def judge_result(self, result: Any) -> Judgement:
        """A whole result of `pairwise` or `search`."""
        return self.judge(excerpt(result, self.rows, self.columns), is_search=isinstance(result, tuple))

    def judge(self, parts: tuple[Array, Array], is_search: bool) -> Judgement:
        """`parts` is the result's `excerpt`."""
        # A function that answers float64 inputs in float32 has that much rounding, and no more.
        roundoff = 2.0**-24 if "float32" in (self.dtype, parts[0].dtype.name) else 2.0**-53
        if not is_search:
            return self._judge_matrix(*parts, roundoff)
        found = self._judge_sampled_searches(*parts, roundoff)
        return worst(found, self._judge_every_search(*parts, roundoff)) if len(self.columns) else found

    def _judge_matrix(self, by_row: Array, by_column: Array, roundoff: float) -> Judgement:
        lengths = self.test_lengths[self.rows], self.train_lengths
        found = self._compare(by_row, self.distances, lengths, self.dtype, roundoff, "distances")
        if not len(self.columns):
            return found
        lengths = self.test_lengths, self.train_lengths[self.columns]
        return worst(found, self._compare(by_column, self.column_distances, lengths, self.dtype, roundoff, "distances"))

    def _judge_sampled_searches(self, distances: Array, indices: Array, roundoff: float) -> Judgement:
        got, indices, own = distances[self.rows], indices[self.rows], self.test_lengths[self.rows]
        true = np.take_along_axis(self.distances, indices, axis=1)
        values = self._compare(got, true, (own, self.train_lengths[indices]), self.dtype, roundoff, "distances")
        nearest, best = (part[:, : indices.shape[1]] for part in self._ranking)
        longest = np.maximum(self.train_lengths[indices], self.train_lengths[nearest]).max(axis=1, keepdims=True)
        choice = self._compare(true, best, (own, longest), "float64", roundoff, "neighbours")
        recall = float(((true <= best[:, -1:]) | self._within(true, best[:, -1:], (own, longest), "float64")).mean())
        found = worst(values, choice)
        useless = found.status is Status.INEXACT and recall < LEAST_USEFUL_RECALL
        return found._replace(recall=recall, useless=found.useless or useless)

    def _judge_every_search(self, distances: Array, indices: Array, roundoff: float) -> Judgement:
        """Each row's last neighbour is at the distance given, and none of the sampled training rows is nearer."""
        last = indices[:, -1]
        true = paired_distances(self.X_test, self.X_train[last], self.metric)[:, None]
        longest = np.maximum(self.train_lengths[last], self.train_lengths[self.columns].max())
        lengths = self.test_lengths, longest[:, None]
        returned = np.stack([(indices == column).any(axis=1) for column in self.columns], axis=1)
        passed_over = np.where(returned, np.inf, self.column_distances).min(axis=1, keepdims=True)
        return worst(
            self._compare(distances[:, -1:], true, lengths, self.dtype, roundoff, "distances"),
            self._compare(true, np.minimum(true, passed_over), lengths, "float64", roundoff, "neighbours"),
        )

    @cached_property
    def _ranking(self) -> tuple[Array, Array]:
        order = np.argsort(self.distances, axis=1)
        return order, np.take_along_axis(self.distances, order, axis=1)

    @np.errstate(all="ignore")
    def _within(self, got: Array, true: Array, lengths: tuple[Array, Array], dtype: str) -> Array:
        definition, limits = reference(self.metric), np.finfo(dtype)
        # A distance too large for the dtype is infinite.
        got, true = (np.clip(values, float(limits.min), float(limits.max)) for values in (got, true))
        unit = definition.error_unit(true, *lengths)
        allowed = definition.tolerances * TOLERANCE[dtype] * unit + float(limits.smallest_subnormal)
        return np.abs(got - true) <= np.where(unit > 0, allowed, 0)

    @np.errstate(all="ignore")
    def _compare(
        self, got: Array, true: Array, lengths: tuple[Array, Array], dtype: str, roundoff: float, what: str
    ) -> Judgement:
        """`lengths` are those of the test rows and of the training rows that the entries belong to."""
        got = got.astype(np.float64)
        definition, within = reference(self.metric), self._within(got, true, lengths, dtype)
        unit = definition.error_unit(true, *lengths)
        # Where the true distance is zero there is no relative error, so the rows' lengths stand in.
        errors = np.abs(got - true) / np.where(unit > 0, unit, sum_of_lengths(*lengths))
        errors = np.where(within, np.fmin(errors, definition.tolerances * TOLERANCE[dtype]) * (got != true), errors)
        rounding = np.abs(definition.rounding(got, true, *lengths))
        largest = float(np.nan_to_num(errors, nan=np.inf).max())
        if within.all():
            return Judgement(Status.OK, "", largest)
        if (within | (rounding <= 2 * (self.dims + 4) * roundoff)).all():
            reason = f"{what} off by up to {largest:.1e}, which rounding explains"
            return Judgement(Status.INEXACT, reason, largest, useless=bool((errors > _FAR_OUT).mean() > _MOST_FAR_OUT))
        place = np.nan_to_num(errors, nan=np.inf).argmax()
        example = f"{got.flat[place]:.7g} for {true.flat[place]:.7g}"
        extent = f"up to {largest:.1e}" if largest < 1e300 else "any amount"
        return Judgement(Status.WRONG, f"{what} off by {extent}, such as {example}", largest)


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
