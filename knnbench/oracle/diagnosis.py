"""Naming the bug behind a wrong result. A mistake is claimed only if making it reproduces that result."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from knnbench.kernels.contract import Array
from knnbench.oracle.evidence import Evidence, agree

_FEWEST_VALUES = 6  # fewer could fit a formula by chance


class Mistake(NamedTuple):
    name: str
    fits: Callable[[Evidence], bool]
    advice: str

    def __str__(self) -> str:
        return f"{self.name}: {self.advice}"


def _is_right(e: Evidence) -> bool:
    return e.is_given_by(e.true)


def _gives(*formulas: Callable[[Evidence], Array]) -> Callable[[Evidence], bool]:
    return lambda e: any(e.is_given_by(formula(e)) for formula in formulas)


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
            return _is_right(Evidence(e.X_test[~left], e.X_train, e.metric, values, e.indices[~left]))
        assert e.values is not None
        masks = [np.ones(size, bool) for size in e.values.shape]
        masks[axis] = ~((e.values == 0) | ~np.isfinite(e.values)).all(axis=1 - axis)
        return 0 < int(masks[axis].sum()) < len(masks[axis]) and _is_right(e.only(*masks))

    return fits


def _nan_only_where(possible: Callable[[Evidence], Array], metric: str) -> Callable[[Evidence], bool]:
    def fits(e: Evidence) -> bool:
        if e.metric != metric or e.values is None:
            return False
        got, true, allowed = e.values[e.rows], e.true, possible(e)
        if e.indices is not None:
            true, allowed = (np.take_along_axis(whole, e.indices[e.rows], axis=1) for whole in (true, allowed))
        right = agree(got, true) | (np.abs(got.astype(float) ** 2 - true**2) <= np.max(_rounding(e), axis=1)[:, None])
        return bool(np.isnan(got).any() and np.where(np.isnan(got), allowed, right).all())

    return fits


def _rounding(e: Evidence) -> Array:
    """The most that the expanded square can lose in float32, in which a function may compute whatever it is given."""
    return 2 * (e.b.shape[1] + 4) * np.finfo(np.float32).eps * (e.aa + e.bb)


def _sums_over(squares: Callable[[Array, Array], Array]) -> Callable[[Evidence], bool]:
    """Each test row gave these, with their root or without, and not a distance for each training row."""

    def fits(e: Evidence) -> bool:
        if e.indices is not None or e.values is None or e.values.shape[:1] != (len(e.X_test),):
            return False
        got, sums = e.values[e.rows], np.array([squares(e.b, row) for row in e.a])
        return got.size == sums.size and any(agree(got.ravel(), form.ravel()).all() for form in (sums, np.sqrt(sums)))

    return fits


def _whole(X: Array) -> Array:
    """np.sum(X**2), with no axis."""
    return np.square(X, dtype=np.float64).sum()


def _each_difference(e: Evidence, reduce: Callable[[Array], Array]) -> Array:
    return np.array([reduce(e.b - row) for row in e.a])


def _other_metric(metric: str, called: str) -> Mistake:
    advice = f"if that is meant, add --metric {metric}"
    return Mistake(f"these are {called}", lambda e: e.metric != metric and e.is_given_by(e.under(metric)), advice)


TRANSPOSED = Mistake(
    "the result is transposed", _is_right, "it must have a row for each test row, not for each training row"
)
NO_ROOT = Mistake(
    "the distances are squared", _is_right, "the root is missing; if squares are meant, add --metric sqeuclidean"
)
_UNFILLED = (
    Mistake("rows are left unfilled", _unfilled(0), "check the bounds of the loop or the slices over X_test"),
    Mistake("columns are left unfilled", _unfilled(1), "check the bounds of the loop or the slices over X_train"),
)
_NO_AXIS = "a sum lacks its axis", "it adds up all rows at once; give it axis=1"
_MISSHAPEN = (
    Mistake(_NO_AXIS[0], _sums_over(lambda b, row: ((b - row) ** 2).sum()), _NO_AXIS[1]),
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
        _nan_only_where(lambda e: e.true**2 <= _rounding(e), "euclidean"),
        "clamp at 0 before the root, as in np.sqrt(np.maximum(squares, 0))",
    ),
    Mistake(
        "NaN from a row of zeros",
        _nan_only_where(lambda e: e.aa * e.bb == 0, "cosine"),
        "do not divide by a length of 0; such a row is at distance 1 from everything",
    ),
    *_UNFILLED,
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
    Mistake(
        _NO_AXIS[0],
        _gives_squares(
            lambda e: (e.aa + e.bb - 2 * e.ab).sum(axis=1, keepdims=True),
            lambda e: _whole(e.X_test) + e.bb - 2 * e.ab,
            lambda e: e.aa + _whole(e.b) - 2 * e.ab,
            lambda e: _whole(e.X_test) + _whole(e.b) - 2 * e.ab,
            lambda e: np.array([((e.X_test - row) ** 2).sum() for row in e.b]),
        ),
        _NO_AXIS[1],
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
        _gives(lambda e: _each_difference(e, lambda rows: np.abs(rows).max(axis=1))),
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


def _is_similarity(e: Evidence, similarity: Array) -> bool:
    """A search may have taken either end."""
    return e.is_given_by(similarity) or e.is_given_by(similarity, order=-similarity)


def _is_truncated(e: Evidence) -> bool:
    assert e.values is not None
    got = e.values[e.rows]
    return bool(((got == np.floor(e.true * (1 - 1e-5))) | (got == np.floor(e.true * (1 + 1e-5)))).all())


@np.errstate(all="ignore")
def diagnose(evidence: Evidence) -> list[Mistake]:
    """The mistakes that together reproduce the result: none, if no known ones do."""
    result = evidence.values if evidence.indices is None else evidence.indices
    if result is None or result.size < _FEWEST_VALUES or _squares_leave_the_range(evidence):
        return []
    if evidence.is_well_shaped and (_is_right(evidence) or _rounding_explains(evidence)):
        # The sample shows no mistake, but it may have missed the rows that do.
        return [mistake for mistake in _UNFILLED if mistake.fits(evidence)]
    readings = [(made, e) for made, e in _readings(evidence) if e.is_well_shaped]
    if misshapen := [mistake for mistake in _MISSHAPEN if not readings and mistake.fits(evidence)]:
        return misshapen
    plain = (made for made, e in readings if _is_right(e))
    compound = ([*made, mistake] for made, e in readings for mistake in MISTAKES if mistake.fits(e))
    return next(chain(plain, compound), [])


def _rounding_explains(e: Evidence) -> bool:
    """Far from the origin, the expanded formula gives noise, and noise may look like a mistake."""
    if e.metric not in ("euclidean", "sqeuclidean"):
        return False
    true, allowed = e.under("sqeuclidean"), _rounding(e).max(axis=1, keepdims=True)
    errors = []
    if e.indices is not None:
        best = np.sort(true, axis=1)[:, : e.indices.shape[1]]
        true = np.take_along_axis(true, e.indices[e.rows], axis=1)
        errors.append(np.sort(true, axis=1) - best)
    if e.values is not None:
        errors.append(e.values[e.rows].astype(float) ** (2 if e.metric == "euclidean" else 1) - true)
    return all((np.abs(error) <= allowed).all() for error in errors)


def _readings(evidence: Evidence) -> Iterator[tuple[list[Mistake], Evidence]]:
    """The result as it is, and with each of the mistakes undone that may come on top of any other."""
    turned: list[tuple[list[Mistake], Evidence]] = [([], evidence), ([TRANSPOSED], evidence.transposed())]
    yield from turned
    if evidence.metric == "euclidean" and evidence.values is not None:
        yield from (([*made, NO_ROOT], e.rooted()) for made, e in turned)


def _squares_leave_the_range(evidence: Evidence) -> bool:
    """Then a correct formula gives zeros, infinities and NaN too."""
    limits = np.finfo(np.float32)
    largest = np.concatenate([np.abs(X).max(axis=1) for X in (evidence.X_test, evidence.X_train)]).astype(float)
    squares = largest[largest > 0] ** 2
    return not squares.size or squares.min() < limits.tiny or 4 * squares.max() * evidence.b.shape[1] > limits.max
