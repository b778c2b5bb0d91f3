"""A report claims no pass, winner or ratio that the measurements do not show."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import simulated_run

from knnbench.analysis.summary import Summary
from knnbench.analysis.tuning import best_values
from knnbench.analysis.winners import leads, means_by_op, winners
from knnbench.measure.prediction import Prediction
from knnbench.oracle.status import Skip, Status
from knnbench.report import findings, lookup, serving, tables
from knnbench.report.headline import headline
from knnbench.report.results import Results
from knnbench.store.run import Result

EVERY_ROUND = list(range(5))


def searches(seconds, recalls={}, shapes=((10, 100, 8),)):  # noqa: B006
    """A name's brackets hold its parameters, and a kernel with a recall is approximate."""
    costs = {name: lambda *_, time=time: time for name, time in seconds.items()}
    run = simulated_run(costs, shapes, noise=0.001, op="search")
    for result in run.results:
        result.case = replace(result.case, params=result.case.kernel.partition("[")[2].removesuffix("]"))
        if result.case.kernel in recalls:
            result.status, result.recall = Status.APPROXIMATE, recalls[result.case.kernel]
    return run


def test_another_tools_timings_are_never_said_to_match_the_oracle():
    run = searches({"no_loop": 1, "simd": 1})
    run.environment["tool"] = "asv"
    assert findings.agreement(Summary(run)) == []
    run.results[1] = Result(run.results[1].case, Status.FAILED, "its benchmark failed")
    assert findings.agreement(Summary(run)) == ["The benchmark of simd failed on 1 case."]


@pytest.mark.parametrize(
    ("reason", "has_lead", "has_winner"),
    [
        (Prediction(2000, False), True, True),
        (Prediction(0.2, True), False, True),  # it would have been the fastest peer
        (Prediction(0.016, False), False, False),  # too short a call for the prediction to rule it out
        (Prediction(1e-5, False), False, False),
        ("no time was left to try it", False, False),
    ],
    ids=str,
)
def test_no_lead_or_winner_is_named_across_a_kernel_that_the_budget_left_out(reason, has_lead, has_winner):
    run = searches({"no_loop": 1, "auto": 0.01, "sklearn": 1})
    run.results[2] = Result(run.results[2].case, Status.SKIPPED, f"over the budget: {reason}", skip=Skip.OVER_BUDGET)
    summary = Summary(run)
    assert (bool(leads(summary)), bool(winners(summary))) == (has_lead, has_winner)
    assert ("left out might win" in " ".join(findings.doubts(summary))) != has_winner
    assert lookup.problems([summary]).rows[0].doubtful != has_winner


def test_a_run_that_timed_nothing_is_not_ok():
    run = searches({"no_loop": 1})
    assert Results(run, Path()).ok
    run.results[0] = Result.pending(run.results[0].case)
    assert not Results(run, Path()).ok


def test_a_useless_baseline_gives_no_speedup():
    run = searches({"no_loop": 1, "simd": 0.1})
    run.results[0].status, run.results[0].useless = Status.INEXACT, True
    assert np.isnan(Summary(run).rows[1].speedup.value) and not means_by_op(Summary(run))


def test_no_value_is_the_best_if_a_disturbed_one_might_be():
    run = searches({"f[c=1]": 3e-3, "f[c=2]": 2e-3, "f[c=3]": 1e-3})
    assert [best.fastest.case.params for best in best_values(Summary(run))] == ["c=3"]
    run.results[2].disturbed_rounds = EVERY_ROUND
    assert not best_values(Summary(run))


def test_an_approximate_search_is_not_held_against_the_second_best_exact_one():
    run = searches({"auto": 1e-3, "no_loop": 1e-2, "f": 2e-3}, {"f": 0.95})
    run.results[0].disturbed_rounds = EVERY_ROUND
    assert serving.approximate_findings(Summary(run))[0].endswith("too few searches have a clean time to tell.")


def test_a_wide_interval_is_no_tie():
    for run in (searches({"f[c=1]": 1e-3, "f[c=2]": 1}), searches({"auto": 1e-3, "f": 1}, {"f": 0.95})):
        run.results[1].samples = [[2.2e-3], [4.2e-3]]
        summary = Summary(run)
        assert summary.rows[1].over(summary.rows[0]).low < 1
        assert not any(best.tied for best in best_values(summary))
        assert "same speed" not in "".join(serving.approximate_findings(summary))


def test_an_exact_kernel_wins_nothing_against_approximate_ones():
    shapes = [(m, 100, 8) for m in range(1, 7)]
    assert not winners(Summary(searches({"auto": 1, "f": 0.1}, {"f": 0.95}, shapes)))


def test_an_approximate_time_stands_with_its_recall_and_is_not_in_doubt():
    summary = Summary(searches({"auto": 1, "f": 0.1}, {"f": 0.9999}))
    listed = lookup.cases(summary).rows[1]
    for cell in (headline(summary, [summary]).rows[1].cells[-1], listed.cells[1].text):
        assert cell == "100 ms at 99.9% recall"
    assert not listed.doubtful and tables.recall_table(summary).rows[0][-1] == "99.9%"


def test_no_share_is_taken_of_a_disturbed_product():
    run = searches({"no_loop": 16e-6})  # 1 GFLOP/s
    for disturbed, share in ((False, "25.0%"), (True, "")):
        run.products = [{"dtype": "float32", "threads": 2, "gflops": 4.0, "disturbed": disturbed}]
        assert tables.efficiency_table(Summary(run)).rows[1][-1] == share


def test_a_measure_that_gave_nothing_is_named():
    run = searches({"no_loop": 1})
    run.measures, run.products = ["explain", "product"], [{"dtype": "float32", "threads": 2, "gflops": 4.0}]
    assert findings.omissions(Summary(run)) == ["--measure explain gave no result."]


def test_a_search_that_rounding_spoilt_is_not_called_exact():
    run = searches({"auto": 1, "no_loop": 1, "f": 1}, {"f": 0.95})
    run.results[1].status, run.results[1].recall, run.results[1].useless = Status.INEXACT, 0.4, True
    (table,) = serving.query_tables(Summary(run))
    assert [row[1] for row in table.rows] == ["exact", "40.0%", "95.0%"] and table.rows[1][2].endswith("useless")
