"""Exact k-nearest-neighbour distances, and a benchmark suite for the ways of computing them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from knnbench.kernels.api import cosine_distance, euclidean_distance, pairwise, search

if TYPE_CHECKING:
    from knnbench.knn.choose_k import kfold_choose_k
    from knnbench.knn.classifier import KNNClassifier
    from knnbench.knn.voting import predict_weighted
    from knnbench.suite import load, run

__all__ = [
    "KNNClassifier",
    "cosine_distance",
    "euclidean_distance",
    "kfold_choose_k",
    "load",
    "pairwise",
    "predict_weighted",
    "run",
    "search",
]

# These bring heavy libraries with them, so they are imported on first use.
_LAZY = {
    "KNNClassifier": "knn.classifier",
    "kfold_choose_k": "knn.choose_k",
    "predict_weighted": "knn.voting",
    "load": "suite",
    "run": "suite",
}


def _load(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'knnbench' has no attribute {name!r}")
    return getattr(import_module(f"knnbench.{_LAZY[name]}"), name)


if not TYPE_CHECKING:  # or a type checker would take any misspelt name
    __getattr__ = _load


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
