"""The usual mistakes in a distance function, each with a test of whether it gives a result, and with its fix."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from knnbench.kernels.contract import Array
from knnbench.oracle.evidence import Evidence, agree


class Mistake(NamedTuple):
    name: str
    fits: Callable[[Evidence], bool]
    advice: str

    def __str__(self) -> str:
        return f"{self.name}: {self.advice}"


def _gives_squares(*formulas: Callable[[Evidence], Array]) -> Callable[[Evidence], bool]:
    """A slip in the Euclidean formula, with or without a clamp before its root."""

    def fits(e: Evidence) -> bool:
        if e.metric not in ("euclidean", "sqeuclidean"):
            return False
        finish = np.sqrt if e.metric == "euclidean" else np.asarray
        slips = (formula(e) for formula in formulas)
        return any(e.is_given_by(finish(form)) for slip in slips for form in (slip, np.maximum(slip, 0)))

    return fits


def _all_zeros(e: Evidence) -> bool:
    return not any(part.any() for part in (e.values, e.indices) if part is not None)


def _unfilled(axis: int) -> Callable[[Evidence], bool]:
    """Whole rows (0) or columns (1) still hold what the array was made with, and the others are right."""

    def fits(e: Evidence) -> bool:
        if e.indices is not None:
            left = (e.indices == 0).all(axis=1)
            if axis or e.indices.shape[1] < 2 or left.all() or not left.any():
                return False
            values = None if e.values is None else e.values[~left]
            return Evidence(e.X_test[~left], e.X_train, e.metric, values, e.indices[~left]).is_right()
        assert e.values is not None
        masks = [np.ones(size, bool) for size in e.values.shape]
        masks[axis] = ~((e.values == 0) | ~np.isfinite(e.values)).all(axis=1 - axis)
        return 0 < int(masks[axis].sum()) < len(masks[axis]) and e.only(*masks).is_right()

    return fits


def _nan_only_where(possible: Callable[[Evidence], Array], metric: str) -> Callable[[Evidence], bool]:
    def fits(e: Evidence) -> bool:
        if e.metric != metric or e.values is None:
            return False
        got, true, allowed = e.values[e.rows], e.true, possible(e)
        if e.indices is not None:
            true, allowed = (np.take_along_axis(whole, e.indices[e.rows], axis=1) for whole in (true, allowed))
        right = agree(got, true) | (np.abs(got.astype(float) ** 2 - true**2) <= e.rounding.max(axis=1, keepdims=True))
        return bool(np.isnan(got).any() and np.where(np.isnan(got), allowed, right).all())

    return fits


def _sums_over(squares: Callable[[Array, Array], Array]) -> Callable[[Evidence], bool]:
    """Each test row gave `squares(X_train, row)`, or its root, in place of a distance for each training row."""

    def fits(e: Evidence) -> bool:
        if e.indices is not None or e.values is None or e.values.shape[:1] != (len(e.X_test),):
            return False
        got, sums = e.values[e.rows], np.array([squares(e.b, row) for row in e.a])
        return got.size == sums.size and any(agree(got.ravel(), form.ravel()).all() for form in (sums, np.sqrt(sums)))

    return fits


def _sum_of_all_squares(X: Array) -> Array:
    return np.square(X, dtype=np.float64).sum()


def _no_axis(fits: Callable[[Evidence], bool]) -> Mistake:
    return Mistake("a sum lacks its axis", fits, "it adds up all rows at once; give it axis=1")


def _other_metric(metric: str, called: str) -> Mistake:
    advice = f"if that is meant, add --metric {metric}"
    return Mistake(f"these are {called}", lambda e: e.metric != metric and e.is_given_by(e.under(metric)), advice)


def _is_similarity(e: Evidence, similarity: Array) -> bool:
    """A search may have taken either end."""
    return e.is_given_by(similarity) or e.is_given_by(similarity, order=-similarity)


def _is_truncated(e: Evidence) -> bool:
    assert e.values is not None
    got = e.values[e.rows]
    return bool(((got == np.floor(e.true * (1 - 1e-5))) | (got == np.floor(e.true * (1 + 1e-5)))).all())


# Each of these two may come on top of any other mistake. It fits if the result is right once it is undone.
TRANSPOSED = Mistake(
    "the result is transposed", Evidence.is_right, "it must have a row for each test row, not for each training row"
)
NO_ROOT = Mistake(
    "the distances are squared",
    Evidence.is_right,
    "the root is missing; if squares are meant, add --metric sqeuclidean",
)
UNFILLED = (
    Mistake("rows are left unfilled", _unfilled(0), "check the bounds of the loop or the slices over X_test"),
    Mistake("columns are left unfilled", _unfilled(1), "check the bounds of the loop or the slices over X_train"),
)
# These give a result of the wrong shape.
MISSHAPEN = (
    _no_axis(_sums_over(lambda b, row: ((b - row) ** 2).sum())),
    Mistake(
        "a sum has the wrong axis",
        _sums_over(lambda b, row: ((b - row) ** 2).sum(axis=0)),
        "it adds up the training rows, not the dimensions; give it axis=1",
    ),
)
# The first that fits is named.
MISTAKES = (
    Mistake("the result is all zeros", _all_zeros, "the function is unfinished, or never fills its array"),
    Mistake(
        "NaN from a negative square",
        _nan_only_where(lambda e: e.true**2 <= e.rounding, "euclidean"),
        "clamp at 0 before the root, as in np.sqrt(np.maximum(squares, 0))",
    ),
    Mistake(
        "NaN from a row of zeros",
        _nan_only_where(lambda e: e.aa * e.bb == 0, "cosine"),
        "do not divide by a length of 0; such a row is at distance 1 from everything",
    ),
    *UNFILLED,
    Mistake(
        "the cross term has the wrong sign",
        _gives_squares(lambda e: e.aa + e.bb + 2 * e.ab),
        "subtract it, as ‖a − b‖² = ‖a‖² + ‖b‖² − 2a·b",
    ),
    Mistake(
        "the cross term lacks its 2",
        _gives_squares(lambda e: e.aa + e.bb - e.ab),
        "double it, as ‖a − b‖² = ‖a‖² + ‖b‖² − 2a·b",
    ),
    Mistake(
        "the cross term has the wrong sign and lacks its 2",
        _gives_squares(lambda e: e.aa + e.bb + e.ab),
        "‖a − b‖² = ‖a‖² + ‖b‖² − 2a·b",
    ),
    _no_axis(
        _gives_squares(
            lambda e: (e.aa + e.bb - 2 * e.ab).sum(axis=1, keepdims=True),
            lambda e: _sum_of_all_squares(e.X_test) + e.bb - 2 * e.ab,
            lambda e: e.aa + _sum_of_all_squares(e.b) - 2 * e.ab,
            lambda e: _sum_of_all_squares(e.X_test) + _sum_of_all_squares(e.b) - 2 * e.ab,
            lambda e: np.array([((e.X_test - row) ** 2).sum() for row in e.b]),
        ),
    ),
    Mistake(
        "the differences are summed before they are squared",
        _gives_squares(lambda e: (e.a.sum(axis=1)[:, None] - e.b.sum(axis=1)) ** 2),
        "square first, as in np.sum((a - b) ** 2)",
    ),
    _other_metric("euclidean", "Euclidean distances"),
    _other_metric("cosine", "cosine distances"),
    _other_metric("manhattan", "Manhattan distances"),
    _other_metric("dot", "negated dot products"),
    _other_metric("sqeuclidean", "squared Euclidean distances"),
    Mistake(
        "these are Chebyshev distances",
        lambda e: e.is_given_by(np.array([np.abs(e.b - row).max(axis=1) for row in e.a])),
        "knnbench has no such metric",
    ),
    Mistake(
        "it returns the farthest rows, not the nearest",
        lambda e: e.indices is not None and e.is_given_by(e.true, order=-e.true),
        "take the k smallest distances; torch.topk needs largest=False",
    ),
    Mistake(
        "it skips the nearest row",
        lambda e: e.indices is not None and e.is_given_by(e.true, skipping=1),
        "take [:k], not [1 : k + 1]; the test rows are not among the training rows",
    ),
    Mistake(
        "these are cosine similarities, not distances",
        lambda e: _is_similarity(e, 1 - e.under("cosine")),
        "return 1 − similarity, and use --metric cosine",
    ),
    Mistake(
        "these are dot products, a similarity and not a distance",
        lambda e: _is_similarity(e, e.ab),
        "return −a·b, and use --metric dot",
    ),
    Mistake(
        "these are similarities, not distances",
        lambda e: _is_similarity(e, -e.true) or _is_similarity(e, 1 / (1 + e.true)),
        "return the distance itself, so that the nearest row has the smallest value",
    ),
    Mistake(
        "the distances are cut to whole numbers",
        lambda e: e.indices is None and _is_truncated(e),
        "make the result's array with a float dtype",
    ),
)
