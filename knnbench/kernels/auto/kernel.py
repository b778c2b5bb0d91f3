"""Choosing the path of each search."""

from functools import partial

from knnbench.kernels.auto import costs
from knnbench.kernels.codes import search as codes
from knnbench.kernels.contract import Array, Neighbours
from knnbench.kernels.memory import ALWAYS_FITS, free_bytes
from knnbench.kernels.metrics import MANHATTAN, Metric
from knnbench.kernels.simd import kernel as simd
from knnbench.kernels.simd.codegen.host import PAIR_PRODUCT
from knnbench.kernels.table import KERNELS, Searcher
from knnbench.kernels.tree.kernel import TreeSearch
from knnbench.kernels.tree.partition import MOST_ROWS

pairwise = simd.pairwise
_TREE_METRICS = KERNELS["tree"].metrics


def fit(X_train: Array, metric: Metric) -> Searcher:
    """For one search, which pays for whatever it builds."""
    if _suits_a_tree(X_train, metric):
        return partial(_by_new_tree, X_train, metric)
    return simd.fit(X_train, metric)


def index(X_train: Array, metric: Metric) -> Searcher:
    """For many searches."""
    n, d = X_train.shape
    if _suits_a_tree(X_train, metric):
        tree = TreeSearch(X_train, metric)
        if _has_room(tree, X_train[:0]):
            tree.built(tree.dtype_for(X_train))
            return partial(_by_kept_tree, tree, metric)
    repays = n >= costs.FEWEST_CODED_ROWS and d >= costs.FEWEST_CODED_DIMS and n * d >= costs.FEWEST_CODED_VALUES
    if PAIR_PRODUCT and metric in codes.METRICS and repays and _fits_easily(n * (d + 8)):
        return partial(_by_codes, codes.CodeSearch(X_train, metric), simd.fit(X_train, metric), n)
    return fit(X_train, metric)


def _suits_a_tree(X_train: Array, metric: Metric) -> bool:
    n, d = X_train.shape
    return d <= costs.MOST_TREE_DIMS and costs.FEWEST_TREE_ROWS <= n <= MOST_ROWS and metric.name in _TREE_METRICS


def _fits_easily(size: int) -> bool:
    return size <= ALWAYS_FITS or size <= costs.MEMORY_SHARE * free_bytes()


def _has_room(tree: TreeSearch, X_test: Array) -> bool:
    return len(X_test) <= MOST_ROWS and _fits_easily(tree.bytes_needed(X_test))


def _job(tree: TreeSearch, metric: Metric, X_test: Array, k: int) -> costs.Job:
    n, d = tree.X_train.shape
    return costs.Job(len(X_test), n, d, k, tree.dtype_for(X_test).itemsize, metric is MANHATTAN)


def _by_new_tree(X_train: Array, metric: Metric, X_test: Array, k: int) -> Neighbours:
    if len(X_test) * len(X_train) >= costs.FEWEST_TREE_PAIRS:
        tree = TreeSearch(X_train, metric)
        if costs.repays_a_tree(_job(tree, metric, X_test, k), X_test, X_train):
            return _by_kept_tree(tree, metric, X_test, k)
    return simd.fit(X_train, metric)(X_test, k)


def _by_kept_tree(tree: TreeSearch, metric: Metric, X_test: Array, k: int) -> Neighbours:
    if len(X_test) <= costs.UNTRIED_QUERIES and tree.is_built(tree.dtype_for(X_test)):
        return tree(X_test, k)
    most_steps = costs.affordable_steps(_job(tree, metric, X_test, k), True)
    if _has_room(tree, X_test) and tree.is_quick(X_test, k, most_steps):
        return tree(X_test, k)
    return simd.fit(tree.X_train, metric)(X_test, k)


def _by_codes(by_codes: codes.CodeSearch, by_simd: Searcher, n: int, X_test: Array, k: int) -> Neighbours:
    suits = len(X_test) <= costs.MOST_CODED_QUERIES and k * costs.CODED_ROWS_PER_NEIGHBOUR <= n
    return (suits and by_codes(X_test, k)) or by_simd(X_test, k)
