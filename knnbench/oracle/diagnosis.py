"""Naming the bug behind a wrong result. A mistake is claimed only if making it reproduces that result."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from knnbench.oracle.evidence import Evidence
from knnbench.oracle.mistakes import MISSHAPEN, MISTAKES, NO_ROOT, TRANSPOSED, UNFILLED, Mistake

_FEWEST_VALUES = 6  # fewer could fit a formula by chance


@np.errstate(all="ignore")
def diagnose(evidence: Evidence) -> list[Mistake]:
    """The mistakes that together reproduce the result: none, if no known ones do."""
    result = evidence.values if evidence.indices is None else evidence.indices
    if result is None or result.size < _FEWEST_VALUES or _squares_leave_the_range(evidence):
        return []
    if evidence.is_well_shaped and (evidence.is_right() or _rounding_explains(evidence)):
        # The sample shows no mistake, but it may have missed the rows that do.
        return [mistake for mistake in UNFILLED if mistake.fits(evidence)]
    readings = [(made, e) for made, e in _undone(evidence) if e.is_well_shaped]
    if misshapen := [mistake for mistake in MISSHAPEN if not readings and mistake.fits(evidence)]:
        return misshapen
    plain = (made for made, e in readings if e.is_right())
    compound = ([*made, mistake] for made, e in readings for mistake in MISTAKES if mistake.fits(e))
    return next(chain(plain, compound), [])


def _rounding_explains(e: Evidence) -> bool:
    """Far from the origin, the expanded formula gives noise, and noise may look like a mistake."""
    if e.metric not in ("euclidean", "sqeuclidean"):
        return False
    true, allowed = e.under("sqeuclidean"), e.rounding.max(axis=1, keepdims=True)
    errors = []
    if e.indices is not None:
        best = np.sort(true, axis=1)[:, : e.indices.shape[1]]
        true = np.take_along_axis(true, e.indices[e.rows], axis=1)
        errors.append(np.sort(true, axis=1) - best)
    if e.values is not None:
        errors.append(e.values[e.rows].astype(float) ** (2 if e.metric == "euclidean" else 1) - true)
    return all((np.abs(error) <= allowed).all() for error in errors)


def _undone(evidence: Evidence) -> Iterator[tuple[list[Mistake], Evidence]]:
    """The result as it is, then transposed back, then with its root taken; each with the mistakes so undone."""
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
