"""Nothing wrong or unreal gets a time."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

import knnbench
from knnbench.data.synthetic import generate
from knnbench.kernels.table import find
from knnbench.measure.runner import Runner
from knnbench.oracle.distances import distances
from knnbench.oracle.judge import Truth
from knnbench.plan.case import Case
from knnbench.plan.options import Options
from knnbench.worker.session import Session

pytestmark = pytest.mark.usefixtures("hurried")

FILE = Path(__file__).with_name("misleading.py")


def measured(*functions, **options):
    kernels = [f"{FILE}:{name}" for name in functions]
    with Runner.new(Options(kernels, op="pairwise", **options), Path("run")) as runner:
        runner.measure(lambda *_: None)
    return runner.run.results


def test_a_function_that_remembers_is_timed_on_its_work_or_is_wrong(in_tmp):
    by_identity, by_value, *wrong = measured(
        "remembers", "remembers_values", "remembers_shapes", "wrong_after_first_call", n_test=5, n_train=20
    )
    # Their work includes a sleep, which no machine can shorten.
    assert min(min(map(min, result.samples)) for result in (by_identity, by_value)) >= 0.002
    assert [(result.status, result.samples) for result in wrong] == [("wrong", [])] * 2


def test_a_cache_by_ids_that_python_uses_again_gives_the_later_check_a_stale_result():
    stale = {}

    def by_id(X_test, X_train):
        return stale.setdefault(id(X_test), distances(X_test, X_train, "euclidean"))

    case = Case("pairwise", "euclidean", "by_id", "float64", 40, 50, 16)
    session, truth = Session(), Truth.of(*case.inputs(), case.metric)
    session.kernels = {"by_id": find(by_id)}
    session.begin(asdict(case), case.inputs(), False)
    for loops in (1, 1, 3, 200):
        stale.clear()
        session.time_block(loops)
        assert truth.judge(session.observe(truth.rows, truth.columns, True)[1], False).status == "wrong"


def test_check_finds_a_seam_between_chunks_and_a_fault_on_the_second_call():
    for name in ("seam", "wrong_after_first_call"):
        assert not knnbench.check(f"{FILE}:{name}", op="pairwise", dtype="float32").ok


def test_memory_is_at_least_the_result(in_tmp):
    (result,) = measured("outside_python", n_test=10, n_train=100, dims=2, measure="memory")
    assert result.peak_bytes >= 10 * 100 * 8


@pytest.fixture(scope="module")
def large():
    X_test, X_train = generate("gaussian", 700, 1000, 3, "float32")
    truth = Truth.of(X_test, X_train, "euclidean")
    row, column = (min(set(range(700)) - set(sampled)) for sampled in (truth.rows, truth.columns))
    return truth, distances(X_test, X_train, "euclidean"), row, column


def test_a_sampled_check_touches_every_row_and_column(large):
    truth, true, row, column = large
    assert truth.judge_result(true).status == "ok"
    for place in (np.s_[row], np.s_[:, column]):
        got = true.copy()
        got[place] = 0
        assert truth.judge_result(got).status == "wrong"


def test_a_sampled_check_touches_every_search(large):
    truth, true, row, _ = large

    def status(ranks, distances_of_row=None):
        indices = true.argsort(axis=1)[:, :3]
        indices[row] = true[row].argsort()[ranks]
        found = np.take_along_axis(true, indices, axis=1)
        found[row] = found[row] if distances_of_row is None else distances_of_row
        return truth.judge_result((found, indices)).status

    assert [status([0, 1, 2]), status([0, 1, 2], 0), status([0, 1, 999])] == ["ok", "wrong", "wrong"]


def test_zeros_that_rounding_might_explain_are_useless():
    X_test, X_train = (rows + np.float32(1e5) for rows in generate("gaussian", 5, 50, 8, "float32"))
    truth = Truth.of(X_test, X_train, "euclidean")
    zeros, close = (truth.judge_result(truth.distances.astype("f4") * factor) for factor in (0, 1.001))
    assert [(found.status, found.useless) for found in (zeros, close)] == [("inexact", True), ("inexact", False)]
