"""Each usual mistake gets its name, and nothing else gets one."""

from itertools import product

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from knnbench.data.synthetic import RECIPES, generate
from knnbench.kernels.table import find
from knnbench.oracle.mistakes import MISTAKES
from knnbench.plan.case import Case
from knnbench.worker.diagnosing import named_bug

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def expanded(a, b, cross=-2, axis_a=1, axis_b=1):
    return np.reshape((a * a).sum(axis_a), (-1, 1)) + (b * b).sum(axis_b) + cross * a @ b.T


def without(part, fill=0):
    def function(a, b):
        out = cdist(a, b)
        out[part] = fill
        return out

    return function


def from_the_second_row(a, b):
    out = np.empty((len(a), len(b)))
    out[1:] = cdist(a[1:], b)
    return out


def nearest(scores, k):
    return np.argsort(scores, axis=1)[:, :k]


def with_values(scores, indices):
    return np.take_along_axis(scores, indices, axis=1), indices


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


BUGS = [
    ("the result is all zeros", lambda a, b: np.zeros((len(a), len(b)))),
    ("the result is all zeros", lambda a, b, k: np.zeros((len(a), k), int)),
    ("rows are left unfilled", without(-1)),
    ("rows are left unfilled", without(np.s_[::2])),
    ("rows are left unfilled", without(4)),
    ("rows are left unfilled", without(4, np.nan)),
    ("rows are left unfilled", from_the_second_row),
    ("a sum lacks its axis", lambda a, b: np.array([np.linalg.norm(b - x) for x in a])),
    ("a sum has the wrong axis", lambda a, b: np.array([np.linalg.norm(b - x, axis=0) for x in a])),
    ("rows are left unfilled", lambda a, b, k: nearest(cdist(a, b), k) * (np.arange(len(a)) > 0)[:, None]),
    ("columns are left unfilled", without(np.s_[:, 3:])),
    ("the cross term has the wrong sign", lambda a, b: np.sqrt(expanded(a, b, 2))),
    ("the cross term has the wrong sign", lambda a, b, k: nearest(expanded(a, b, 2), k)),
    ("the cross term lacks its 2", lambda a, b: np.sqrt(expanded(a, b, -1))),
    ("the cross term has the wrong sign and lacks its 2", lambda a, b: np.sqrt(expanded(a, b, 1))),
    ("a sum lacks its axis", lambda a, b: np.array([[np.sqrt(((b - x) ** 2).sum())] * len(b) for x in a])),
    ("a sum lacks its axis", lambda a, b: np.sqrt(expanded(a, b, axis_a=None))),
    ("a sum lacks its axis", lambda a, b: np.sqrt(expanded(a, b, axis_b=None))),
    ("a sum lacks its axis", lambda a, b: np.sqrt(expanded(a, b, axis_a=None, axis_b=None))),
    ("the differences are summed before they are squared", lambda a, b: np.sqrt((a[:, None] - b).sum(2) ** 2)),
    ("the distances are squared", lambda a, b: expanded(a, b)),
    ("the distances are squared", lambda a, b, k: with_values(expanded(a, b), nearest(cdist(a, b), k))),
    ("the result is transposed", lambda a, b: cdist(b, a)),
    ("the result is transposed", lambda a, b, k: nearest(cdist(b, a), k)),
    ("the result is transposed + the distances are squared", lambda a, b: expanded(b, a)),
    ("the distances are squared + the cross term lacks its 2", lambda a, b: expanded(a, b, -1)),
    ("these are cosine distances", lambda a, b: cdist(a, b, "cosine")),
    ("these are cosine distances", lambda a, b, k: nearest(-unit(a) @ unit(b).T, k)),
    ("these are Manhattan distances", lambda a, b: np.sqrt((a[:, None] - b) ** 2).sum(2)),
    ("these are negated dot products", lambda a, b: -a @ b.T),
    ("these are Chebyshev distances", lambda a, b: cdist(a, b, "chebyshev")),
    ("these are cosine similarities, not distances", lambda a, b: unit(a) @ unit(b).T),
    ("these are dot products, a similarity and not a distance", lambda a, b: a @ b.T),
    ("these are similarities, not distances", lambda a, b: 1 / (1 + cdist(a, b))),
    ("it returns the farthest rows, not the nearest", lambda a, b, k: np.argsort(cdist(a, b), axis=1)[:, -k:]),
    ("it returns the farthest rows, not the nearest", lambda a, b, k: with_values(d := cdist(a, b), nearest(-d, k))),
    ("it skips the nearest row", lambda a, b, k: nearest(cdist(a, b), k + 1)[:, 1:]),
    ("the distances are cut to whole numbers", lambda a, b: cdist(a, b).astype(int)),
]
ELSEWHERE = [
    ("NaN from a negative square", lambda a, b: np.sqrt(expanded(a, b)), "euclidean", "near_duplicates"),
    ("NaN from a row of zeros", lambda a, b: 1 - unit(a) @ unit(b).T, "cosine", "zero_rows"),
    ("these are Euclidean distances", cdist, "cosine", "gaussian"),
    ("these are squared Euclidean distances", lambda a, b: expanded(a, b), "cosine", "gaussian"),
    ("these are cosine similarities, not distances", lambda a, b: unit(a) @ unit(b).T, "cosine", "gaussian"),
]
CORRECT = [
    cdist,
    lambda a, b: np.linalg.norm(a[:, None] - b, axis=2),
    lambda a, b: np.sqrt(np.maximum(expanded(a, b), 0)),
    lambda a, b: np.sqrt(np.abs(expanded(a.astype("f4"), b.astype("f4")))),
    lambda a, b, k: np.argpartition(expanded(a, b), k, axis=1)[:, :k],
    lambda a, b, k: with_values(d := cdist(a, b), nearest(d, k)),
]


def names(function, metric="euclidean", data="gaussian", shape=(29, 203, 19), dtype="float32"):
    case = Case("search", metric, "", dtype, *shape, k=min(5, shape[1] - 1), data=data)
    found = named_bug(find(function), case, generate(data, *shape, dtype))
    return " + ".join(part.partition(":")[0] for part in found.split(". Also, "))


@pytest.mark.parametrize(("name", "function"), BUGS)
@pytest.mark.parametrize("shape", [(29, 203, 19), (40, 40, 300)])
def test_a_mistake_is_named(name, function, shape):
    assert names(function, shape=shape) == names(function, shape=shape, dtype="float64") == name


@pytest.mark.parametrize(("name", "function", "metric", "data"), ELSEWHERE)
def test_a_mistake_of_another_metric_or_input_is_named(name, function, metric, data):
    assert names(function, metric, data) == name


def test_every_mistake_of_the_table_is_tried_here():
    assert {mistake.name for mistake in MISTAKES} <= {name for name, *_ in BUGS + ELSEWHERE}


@pytest.mark.parametrize("function", CORRECT)
def test_no_correct_function_is_accused(function):
    for data, dtype, shape in product(RECIPES, ["float32", "float64"], [(29, 203, 19), (9, 9, 1)]):
        assert names(function, data=data, dtype=dtype, shape=shape) == "", (data, dtype, shape)


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: 2 * cdist(a, b),
        lambda a, b: cdist(a, b) + 0.01,
        lambda a, b: np.sqrt(expanded(a, b, -1.1)),
        lambda a, b: cdist(a[:, 1:], b[:, 1:]),
        lambda a, b: without(0)(a, b) * 2,
        lambda a, b: np.where(cdist(a, b) > 7, np.nan, cdist(a, b)),
        lambda a, b, k: np.tile(np.arange(k), (len(a), 1)),
    ],
)
def test_an_unknown_bug_gets_no_name(function):
    assert names(function) == ""
