"""Exact k-nearest-neighbour distances, and a benchmark suite for the ways of computing them."""

from typing import TYPE_CHECKING, Any

from knnbench.interrupts import import_whole

if TYPE_CHECKING:
    from knnbench.kernels.api import Index, cosine_distance, euclidean_distance, pairwise, search
    from knnbench.knn.choose_k import kfold_choose_k
    from knnbench.knn.classifier import KNNClassifier
    from knnbench.knn.voting import predict_weighted
    from knnbench.report.choice import choose_k
    from knnbench.suite import check, explain, load, run

__all__ = [
    "Index",
    "KNNClassifier",
    "check",
    "choose_k",
    "cosine_distance",
    "euclidean_distance",
    "explain",
    "kfold_choose_k",
    "load",
    "pairwise",
    "predict_weighted",
    "run",
    "search",
]

# Each is imported on first use, so that the command starts quickly.
_LAZY = {
    **dict.fromkeys(("Index", "cosine_distance", "euclidean_distance", "pairwise", "search"), "kernels.api"),
    "KNNClassifier": "knn.classifier",
    "kfold_choose_k": "knn.choose_k",
    "predict_weighted": "knn.voting",
    "choose_k": "report.choice",
    "explain": "suite",
    "check": "suite",
    "load": "suite",
    "run": "suite",
}


def _load(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'knnbench' has no attribute {name!r}")
    globals()[name] = found = getattr(import_whole(f"knnbench.{_LAZY[name]}"), name)
    return found


if not TYPE_CHECKING:  # or a type checker would take any misspelt name
    __getattr__ = _load


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
