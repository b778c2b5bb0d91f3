"""Exact k-nearest-neighbour distances, and a benchmark suite for the ways of computing them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from knnbench.kernels.api import cosine_distance, euclidean_distance, pairwise, search

if TYPE_CHECKING:
    from knnbench.suite import load, run

__all__ = ["cosine_distance", "euclidean_distance", "load", "pairwise", "run", "search"]

# These bring heavy libraries with them, so they are imported on first use.
_LAZY = {"load": "suite", "run": "suite"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'knnbench' has no attribute {name!r}")
    return getattr(import_module(f"knnbench.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
