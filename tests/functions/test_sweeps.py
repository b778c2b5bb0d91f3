"""Parameters, prepared sets and approximate searches: from the plan to the report."""

import re
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from support import ROOT, simulated_run

import knnbench
from knnbench.kernels.metrics import METRICS
from knnbench.kernels.table import KERNELS
from knnbench.measure.prediction import Predictor
from knnbench.measure.resolve import resolved
from knnbench.measure.trial import Trials
from knnbench.oracle.judge import Truth
from knnbench.oracle.recall import judge_recall
from knnbench.oracle.status import Status
from knnbench.plan.case import Case
from knnbench.plan.options import Options
from knnbench.plan.planner import make_plan
from knnbench.report.results import Results
from knnbench.worker.handle import CaseError, Worker

SHAPE = {"n_test": 8, "n_train": 60, "dims": 4}


def plan_of(kernel, **options):
    return make_plan(resolved(Options(kernel, **SHAPE | options)))


def local_functions():
    """A worker cannot import this module, but it can be sent a local function whole."""

    def chunked(a, b, chunk=8):
        return np.concatenate([cdist(a[start : start + chunk], b) for start in range(0, len(a), chunk)])

    def among_the_first(X_train, share=1.0):
        rows = X_train[: max(10, int(share * len(X_train)))]
        return lambda X_test, k: np.argsort(cdist(X_test, rows), axis=1)[:, :k]

    return chunked, among_the_first


def test_kernels_get_names_that_tell_them_apart():
    chunked, _ = local_functions()
    in_a_loop = [lambda a, b, size=size: chunked(a, b, size) for size in (1, 2)]
    plan = plan_of([partial(chunked, chunk=4), *in_a_loop, "product=no_loop"], baseline=in_a_loop[1])
    names = ["chunked(chunk=4)", "chunked(a, b, size) (size=1)", "chunked(a, b, size) (size=2)", "product"]
    assert (list(plan.kernels), plan.baseline) == (names, names[2])


def test_each_form_has_its_operations():
    chunked, prepares = local_functions()
    ops = [
        list(dict.fromkeys(case.op for case in plan_of(kernel).cases))
        for kernel in (chunked, lambda a, b, k: None, prepares)
    ]
    assert ops == [["pairwise", "search"], ["search"], ["search", "query"]]


@pytest.mark.parametrize(
    "name", [name for name, kernel in KERNELS.items() if kernel.role == "peer" or name == "no_loop"]
)
def test_a_prepared_set_gives_the_true_neighbours(name):
    kernel = KERNELS[name]
    if kernel.unavailable() or kernel.on_gpu:
        pytest.skip("not installed")
    for metric in (metric for metric in METRICS if not kernel.lacks("query", metric, "float32")):
        case = Case("query", metric, name, "float32", 9, 70, 12, k=5)
        assert Truth.of(*case.inputs(), metric).judge_result(case.prepare()()).status is Status.OK, metric


def test_recall_allows_ties_and_counts_a_row_once():
    X_test, X_train, farthest = np.zeros((1, 1)), np.array([[0.0], [1], [-1], [1], [5]]), np.ones((1, 1))

    def recall(*indices):
        return judge_recall(X_test, X_train, "euclidean", np.array([indices]), farthest).recall

    assert [recall(0, 1), recall(3, 0), recall(0, 4), recall(1, 1), recall(0, -1)] == [1, 1, 0.5, 0.5, 0.5]
    assert judge_recall(X_test, X_train, "euclidean", np.array([[0, 5]]), farthest).status is Status.WRONG


def test_an_approximate_sweep_from_python(in_tmp, hurried, blank_plots):
    X = np.random.default_rng(0).random((400, 4), "f4")
    _, prepares = local_functions()
    options = {"data": X[40:], "queries": X[:40], "param": {"share": [0.5, 1]}, "approximate": True}
    results = knnbench.run({"mine": prepares}, **options)
    frame = knnbench.load(results.path).to_frame()
    assert results.ok and list(zip(frame.op, frame.kernel, frame.params, frame.status, strict=True)) == [
        ("query", "auto", "", "ok"),
        ("query", "mine", "share=0.5", "approximate"),
        ("query", "mine", "share=1", "approximate"),
    ]
    in_first_half = (np.argsort(cdist(X[:40], X[40:]), axis=1)[:, :10] < 180).mean()
    assert list(frame.recall) == [1, in_first_half, 1] and (frame.build_seconds > 0).all()
    assert {"recall.png", "time_share.png"} <= {path.name for path in results.path.iterdir()}


def test_an_index_is_sized_up_though_it_refuses_few_rows_and_compiles_at_first():
    def build(X_train, compiled=[]):  # noqa: B006
        if len(X_train) < 100:
            raise ValueError("too few rows to train on")
        if len(X_train) > 200 and not compiled:
            compiled.append(time.sleep(1.1))
        return lambda X_test, k: np.tile(np.arange(k), (len(X_test), 1))

    plan = plan_of(build, op="query", n_test=64, n_train=[99, 4000])
    trials, (few, many) = Trials(plan), plan.cases
    with Worker(plan.kernels["build"], 1) as worker:
        worker.start()
        trials.warm_up(worker, many)
        assert Predictor(trials).predict(worker, many).preparing < 1.1
        with pytest.raises(CaseError, match="too few rows"):
            Predictor(trials).predict(worker, few)


@pytest.mark.parametrize(
    ("quick", "reason"),
    [(60, r"^returned shape \(300,\), not \(40, 300\)"), (0, r"^on a trial at 10×75×4: returned shape \(75,\)")],
)
def test_a_wrong_shape_is_quoted_at_the_size_that_was_asked_for(monkeypatch, quick, reason):
    monkeypatch.setattr("knnbench.measure.trial._QUICK_REFUSAL", quick)
    plan = make_plan(Options(lambda a, b: b[:, 0], op="pairwise", n_test=40, n_train=300, dims=4))
    trials, (case,) = Trials(plan), plan.cases
    with Worker(plan.kernels[case.kernel], 1) as worker, pytest.raises(CaseError, match=reason):
        trials.warm_up(worker, case)
        Predictor(trials).predict(worker, case)


def test_the_example_index_is_wrong_unless_it_may_be_approximate():
    pytest.importorskip("faiss")
    options = {"kernel": f"{ROOT}/examples/hnsw.py", "param": "M=2,efSearch=1", "n_train": 500, "timeout": 120}
    assert not knnbench.check(**options, op="query").ok
    assert 0 < knnbench.check(**options, approximate=True).to_frame().recall[0] < 1


def made_up(costs, op, shapes=((100, 1000, 8),), **columns):
    """A name's brackets hold its parameters. Each of `columns` gives a field of the results, by kernel."""
    run = simulated_run(costs, shapes, noise=0.001, op="search")
    for result in run.results:
        name = result.case.kernel
        result.case = replace(result.case, op=op, params=name.partition("[")[2].removesuffix("]"))
        for field, values in columns.items():
            setattr(result, field, values.get(name, getattr(result, field)))
    return Results(run, Path())


def line_of(results, start):
    return next(" ".join(line.split()) for line in str(results).splitlines() if line.startswith(start))


def test_the_best_value_is_given_for_each_shape():
    costs = {f"f[chunk={c}]": lambda m, n, d, c=c: 1e-3 * (c / n * 1000 + n / c / 1000) for c in (1, 4, 16)}
    results = made_up(costs, "search", [(10, 1000, 8), (10, 16000, 8)])
    assert re.findall(r"×(\d+)×8 +(\d+) +2.00 ms", str(results)) == [("1000", "1"), ("16000", "16")]
    (curve,) = results.plot("time_chunk").axes[0].lines
    assert list(curve.get_xdata()) == [1, 4, 16]


def test_preparing_is_repaid_after_so_many_queries():
    costs = {"no_loop": lambda *_: 0.011, "kdtree": lambda *_: 0.001, "faiss": lambda *_: 0.02}
    results = made_up(costs, "query", build_seconds={"no_loop": 0.0, "kdtree": 0.5, "faiss": 0.1})
    assert line_of(results, "kdtree").endswith("500 ms 5,000 queries vs no_loop")
    assert line_of(results, "faiss").endswith("never vs no_loop")


@pytest.mark.parametrize(("exact", "words"), [(0.01, "at 5.00× the speed."), (0.001, "is 2.00× slower. At this size")])
def test_it_says_whether_an_approximate_index_pays(exact, words):
    costs = {"auto": lambda *_: exact, "f[ef=1]": lambda *_: 0.0001, "f[ef=9]": lambda *_: 0.002}
    approximate = dict.fromkeys(["f[ef=1]", "f[ef=9]"], Status.APPROXIMATE)
    results = made_up(costs, "query", status=approximate, recall={"f[ef=1]": 0.3, "f[ef=9]": 0.95})
    said = " ".join(str(results).split())
    assert "against exact search by auto, f[ef=9] finds 95.0%" in said and words in said
    assert [row.case.kernel for row in results.summary.ranked] == ["auto"]
    frontier, to_beat = results.plot("recall").axes[0].lines
    assert list(frontier.get_xdata()) == [0.3, 0.95] and to_beat.get_ydata()[0] == pytest.approx(100 / exact, rel=0.01)


def test_a_disturbed_time_decides_nothing():
    costs = {"auto": lambda *_: 0.001, "f[ef=1]": lambda *_: 0.002, "f[ef=9]": lambda *_: 0.5}
    approximate, recall = dict.fromkeys(["f[ef=1]", "f[ef=9]"], Status.APPROXIMATE), {"f[ef=1]": 0.9, "f[ef=9]": 0.9999}
    results = made_up(costs, "query", status=approximate, recall=recall, disturbed_rounds={"f[ef=9]": [*range(5)]})
    assert "gains nothing" not in " ".join(str(results).split()) and " 99.9% 500 ms disturbed" in line_of(
        results, "f[ef=9]"
    )
    assert results.plot("time_ef").axes[0].get_ylim()[1] < 0.01
    assert "disturbed or useless" in [key.get_text() for key in results.plot("recall").legends[0].texts]


def test_a_run_with_no_clean_time_still_has_its_plot():
    results = made_up(
        {"f": lambda m, n, d: n * 1e-6}, "search", [(9, 100, 8), (9, 400, 8)], disturbed_rounds={"f": [*range(5)]}
    )
    (axes,) = (figure := results.plot("time_n_train")).axes
    assert 50 < axes.get_xlim()[0] < 100 and 400e-6 < axes.get_ylim()[1] < 800e-6
    assert [key.get_text() for key in figure.legends[0].texts] == ["f", "disturbed or useless"]
