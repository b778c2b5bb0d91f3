import math
from fractions import Fraction

import numpy as np
import pytest

from knnbench.data.synthetic import RECIPES, generate
from knnbench.kernels.metrics import METRICS
from knnbench.oracle import distances as oracle
from knnbench.oracle.judge import Truth, fault_in

A, B = generate("gaussian", 6, 50, 400, "float32")
TRUE = oracle.distances(A, B, "euclidean")
TRUTH = Truth.of(A, B, "euclidean")


@pytest.mark.parametrize("metric", METRICS)
def test_no_metric_passes_for_another(metric):
    truth = Truth.of(A, B, metric)
    passing = [other for other in METRICS if truth.judge_result(oracle.distances(A, B, other)).status != "wrong"]
    assert passing == [metric]


def test_an_unknown_metric_has_no_truth():
    with pytest.raises(ValueError, match="unknown metric 'chebyshev'"):
        oracle.distances(A, B, "chebyshev")


@pytest.mark.parametrize("data", RECIPES)
def test_the_oracle_against_exact_arithmetic(data):
    X_test, X_train = generate(data, 3, 8, 4, "float64")
    euclidean, cosine = (oracle.distances(X_test, X_train, metric) for metric in ("euclidean", "cosine"))
    for i, j in np.ndindex(3, 8):
        assert euclidean[i, j] == pytest.approx(math.dist(X_test[i], X_train[j]), rel=1e-14, abs=0)
        a, b = (np.array(list(map(Fraction, row))) for row in (X_test[i], X_train[j]))
        similarity = a @ b and math.sqrt((a @ b) ** 2 / (a @ a) / (b @ b)) * (1 if a @ b > 0 else -1)
        assert cosine[i, j] == pytest.approx(1 - similarity, abs=1e-14)


@pytest.mark.parametrize(
    ("factor", "status"),
    [
        (1, "ok"),
        (1 + 9e-6, "ok"),
        (1 + 2e-5, "inexact"),
        (1.001, "wrong"),
        (-1, "wrong"),
        (np.inf, "wrong"),
        (np.nan, "wrong"),
    ],
)
def test_one_bad_entry_decides(factor, status):
    got = TRUE.copy()
    got[5, 49] *= factor
    assert TRUTH.judge_result(got).status == status


def test_equal_rows_must_give_zero():
    truth = Truth.of(A[:1], A[:1], "euclidean")
    assert [truth.judge_result(np.array([[value]])).status for value in (0.0, 1e-3, 1.0)] == ["ok", "inexact", "wrong"]


def test_search_is_judged_by_the_rows_returned():
    order = TRUE.argsort(axis=1)

    def judge(columns, distances=None):
        indices = order[:, columns]
        return TRUTH.judge_result((np.take_along_axis(TRUE, order[:, distances or columns], axis=1), indices))

    assert judge([0, 1])[::3] == ("ok", 1.0)
    assert judge([0, 30])[::3] == ("wrong", 0.5)
    assert judge([0, 30], distances=[0, 1]).status == "wrong"
    assert judge([1, 0]).status == "wrong"


def test_ties_may_come_in_any_order():
    truth = Truth.of(np.zeros((1, 1)), np.array([[1.0], [-1], [1]]), "euclidean")
    assert truth.judge_result((np.ones((1, 2)), np.array([[2, 1]])))[::3] == ("ok", 1.0)


def test_a_large_case_is_sampled_with_its_first_and_last_rows():
    rows = Truth.of(*generate("gaussian", 5000, 1000, 2, "float32"), "cosine").rows
    assert {0, 4999} < set(rows) and len(set(rows)) == len(rows) < 500


def test_faults_that_need_no_oracle():
    assert "shape" in fault_in(TRUE.T, 6, 50, None)
    assert "NaN" in fault_in(np.where(TRUE.max() == TRUE, np.nan, TRUE), 6, 50, None)
    assert "twice" in fault_in((np.ones((1, 2)), np.array([[3, 3]])), 1, 50, 2)
    assert "outside" in fault_in((np.ones((1, 2)), np.array([[-1, 3]])), 1, 50, 2)
