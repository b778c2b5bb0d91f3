"""Choosing k by cross-validation, with one search for each fold."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from knnbench.errors import InputError
from knnbench.kernels.api import search
from knnbench.kernels.contract import Array, as_k, as_matrix, require_finite, row_blocks
from knnbench.kernels.table import KernelLike
from knnbench.knn import voting

DEFAULT_KS = (1, 3, 5, 7, 9, 11, 15, 21, 31, 51)
_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Scores:
    by_fold: dict[int, Array]  # each k's accuracy in each fold

    @property
    def means(self) -> dict[int, float]:
        return {k: float(folds.mean()) for k, folds in self.by_fold.items()}

    @property
    def best_k(self) -> int:
        """The first of the best. Equal means can differ in their last bit."""
        means = self.means
        top = max(means.values())
        return next(k for k, mean in means.items() if mean > top - 1e-14)


def kfold_choose_k(
    X: ArrayLike,
    y: ArrayLike,
    k_values: Iterable[int],
    n_folds: int = 5,
    metric: str = "euclidean",
    *,
    stratify: bool = True,
    kernel: KernelLike = "auto",
) -> tuple[int, dict[int, float]]:
    """The best k, the first on a tie, and each k's mean accuracy under a majority vote.

    The folds are those of scikit-learn's `cross_val_score`: stratified and not shuffled. With
    `stratify=False` they are contiguous blocks of n // n_folds rows, the last taking the remainder.
    """
    rows, classes = rows_and_classes(X, y)
    scores = cross_validate(rows, classes, k_values, make_folds(classes, n_folds, stratify), metric, kernel=kernel)
    return scores.best_k, scores.means


def rows_and_classes(X: ArrayLike, y: ArrayLike) -> tuple[Array, Array]:
    rows, classes = as_matrix(X, "X"), encode(y)[1]
    if len(classes) != len(rows):
        raise InputError(f"X has {len(rows)} rows, but y has {len(classes)} labels")
    require_finite(rows, "X")
    return rows, classes


def encode(y: ArrayLike) -> tuple[Array, Array]:
    """The labels in order, and each row's place among them."""
    labels = np.asarray(y)
    if labels.ndim != 1 and labels.shape[1:] != (1,):
        raise InputError(f"y must hold one label for each row; its shape is {labels.shape}")
    try:
        names, classes = np.unique(labels.ravel(), return_inverse=True)
        if (names != names).any():
            raise TypeError
    except TypeError:
        raise InputError("y has a missing label (NaN or None), or mixes text and numbers") from None
    return names, classes


def make_folds(classes: Array, n_folds: int, stratify: bool) -> Array:
    """The number of the fold in which each row is a test row."""
    n = len(classes)
    if not isinstance(n_folds, int | np.integer) or not 2 <= n_folds <= n:
        raise InputError(f"the number of folds must be between 2 and the {n} rows, not {n_folds!r}")
    if not stratify:
        return np.minimum(np.arange(n) // (n // n_folds), n_folds - 1)
    if (largest := np.bincount(classes).max()) < n_folds:
        raise InputError(f"{n_folds} stratified folds need a class with as many rows, but the largest has {largest}")
    from sklearn.model_selection import StratifiedKFold

    folds = np.empty(n, np.int64)
    for number, (_, test) in enumerate(StratifiedKFold(n_folds).split(classes, classes)):
        folds[test] = number
    return folds


def smallest_training_fold(folds: Array) -> int:
    return len(folds) - int(np.bincount(folds).max())


def cross_validate(
    rows: Array,
    classes: Array,
    k_values: Iterable[int] | None,
    folds: Array,
    metric: str,
    standardize: bool = False,
    kernel: KernelLike = "auto",
) -> Scores:
    if k_values is None:
        k_values = [k for k in DEFAULT_KS if k <= smallest_training_fold(folds)]
    if not isinstance(k_values, Iterable):
        raise InputError(f"k_values must be a list of whole numbers, not {k_values!r}")
    by_fold: dict[int, list[float]] = {as_k(k, None): [] for k in k_values}
    if not by_fold:
        raise InputError("k_values is empty")
    if max(by_fold) > (smallest := smallest_training_fold(folds)):
        raise InputError(f"k = {max(by_fold)} is more than the {smallest} rows of the smallest training fold")
    n_classes = int(classes.max()) + 1
    for number in range(folds.max() + 1):
        held_out = folds == number
        test, train = rows[held_out], rows[~held_out]
        if standardize:
            test, train = standardized(test, train)
        # The k nearest are the first k of any longer list.
        ballots = classes[~held_out][search(test, train, max(by_fold), metric=metric, kernel=kernel)[1]]
        for k, accuracies in by_fold.items():
            accuracies.append((voting.winners(ballots[:, :k], None, n_classes) == classes[held_out]).mean())
    return Scores({k: np.array(accuracies) for k, accuracies in by_fold.items()})


def standardized(test: Array, train: Array) -> tuple[Array, Array]:
    """Scaled by the training rows alone, so that nothing leaks from the test rows."""
    from sklearn.preprocessing import StandardScaler

    scaler = StandardScaler().fit(train)
    return scaler.transform(test), scaler.transform(train)


def dominant_column(rows: Array, metric: str) -> tuple[int, float] | None:
    """The column that makes nearly all of the distance between two rows, if one does, and its mean share."""
    blocks = list(row_blocks(*rows.shape))
    # The angle between rows, unlike their difference, depends on where the origin is.
    centre = 0 if metric in ("cosine", "dot") else rows.mean(axis=0, dtype=np.float64)
    power = 1 if metric == "manhattan" else 2
    with np.errstate(all="ignore"):
        parts = sum((np.abs(rows[block].astype(np.float64) - centre) ** power).sum(axis=0) for block in blocks)
        shares = parts / np.sum(parts)
    column = int(np.argmax(shares))
    return (column, float(shares[column])) if rows.shape[1] > 1 and shares[column] >= _NEARLY_ALL else None
