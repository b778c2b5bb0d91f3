"""A scikit-learn classifier over any kernel."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from knnbench.errors import InputError
from knnbench.kernels.api import Index
from knnbench.kernels.contract import Array, Neighbours, as_k, as_native, refuse_name, require_finite, result_dtype
from knnbench.kernels.frames import column_names, in_column_order
from knnbench.kernels.metrics import find_metric
from knnbench.kernels.table import KernelLike
from knnbench.knn import voting

_WEIGHTS = ("uniform", "distance")
# The kernels' own check finds NaN, and names the row.
_VALIDATION: dict[str, Any] = {"ensure_all_finite": False}


class KNNClassifier(ClassifierMixin, BaseEstimator):
    """Classify by a vote among the nearest training rows. A tied vote goes to the smallest label.

    With `weights="distance"`, a neighbour votes with weight 1/(distance + 1e-6). `metric` and `kernel`
    are as in `knnbench.search`. Like scikit-learn's, it keeps `X` without a copy where it can.
    """

    def __init__(
        self, n_neighbors: int = 5, *, weights: str = "uniform", metric: str = "euclidean", kernel: KernelLike = "auto"
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.metric = metric
        self.kernel = kernel

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self._is_weighted()
        # Whether there are that many rows is for each query to check, as `kneighbors` may ask for fewer.
        as_k(self.n_neighbors, None, "n_neighbors")
        rows, labels = validate_data(self, X, y, **_VALIDATION)
        check_classification_targets(labels)
        require_finite(rows, "X")
        self._index = Index(as_native(rows, result_dtype(rows)), self.metric, self.kernel)
        self.classes_, self._class_of_row = np.unique(labels, return_inverse=True)
        self.n_samples_fit_ = len(rows)
        # scikit-learn checks the columns' names only if they are text.
        self._columns = None if hasattr(self, "feature_names_in_") else column_names(X)
        return self

    def kneighbors(
        self, X: ArrayLike | None = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Neighbours | Array:
        """(distances, indices), nearest first. Without `X`, those of each training row but for itself."""
        found = self._neighbours(X, n_neighbors)
        return found if return_distance else found[1]

    def predict(self, X: ArrayLike) -> Array:
        ballots = self._ballots(X)
        return self.classes_[voting.winners(*ballots)]

    def predict_proba(self, X: ArrayLike) -> Array:
        """Each class's share of the vote, in the order of `classes_`."""
        totals = voting.totals(*self._ballots(X))
        return totals / totals.sum(axis=1, keepdims=True)

    def _is_weighted(self) -> bool:
        if self.weights not in _WEIGHTS:
            refuse_name("weights", self.weights, _WEIGHTS)
        if self.weights == "distance" and find_metric(self.metric).lowest < 0:
            raise InputError(f'weights="distance" needs distances of 0 or more, which metric {self.metric} lacks')
        return self.weights == "distance"

    def _ballots(self, X: ArrayLike) -> tuple[Array, Array | None, int]:
        distances, indices = self._neighbours(X, None)
        weights = voting.distance_weights(distances) if self._is_weighted() else None
        return self._class_of_row[indices], weights, len(self.classes_)

    def _neighbours(self, X: ArrayLike | None, n_neighbors: int | None) -> Neighbours:
        check_is_fitted(self, "classes_")
        n = self.n_samples_fit_
        k = as_k(self.n_neighbors if n_neighbors is None else n_neighbors, n - (X is None), "n_neighbors")
        if X is not None:
            X = in_column_order(X, getattr(self, "_columns", None))  # which a pickle of 0.2.0 lacks
            return self._index.search(validate_data(self, X, reset=False, ensure_min_samples=0, **_VALIDATION), k)
        return self._index.graph(k)
