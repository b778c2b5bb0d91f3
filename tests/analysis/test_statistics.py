"""Seeded, simulated timings with a known truth."""

from itertools import product

import numpy as np
import pytest
from support import simulated_run

from knnbench.analysis import intervals, verdict
from knnbench.analysis.scaling import fit_exponent, laws
from knnbench.analysis.summary import Summary
from knnbench.analysis.winners import crossovers, leads, mean_speedups, winner_changes, winners
from knnbench.oracle.status import Status
from knnbench.report import findings, tables


def noisy(rng, seconds, noise, rounds=5):
    return dict(enumerate(seconds * np.exp(rng.normal(0, noise, rounds))))


@pytest.mark.parametrize("drift", [0, 0.1])
@pytest.mark.parametrize(("slow_rounds", "fast_rounds"), [(3, 3), (5, 5), (3, 5), (2, 5), (5, 4)])
def test_intervals_cover_at_their_rate(slow_rounds, fast_rounds, drift):
    rng, covered = np.random.default_rng(0), []
    for _ in range(2000):
        machine = np.exp(drift * np.arange(5))
        slow, fast = (
            {number: time * machine[number] for number, time in noisy(rng, seconds, 0.03, rounds).items()}
            for seconds, rounds in ((3, slow_rounds), (1, fast_rounds))
        )
        _, low, high = intervals.ratio(slow, fast)
        covered.append(low < 3 < high)
    assert 0.93 <= np.mean(covered) < 0.975


def test_a_speedup_comes_from_the_rounds_that_were_clean_for_both():
    run = simulated_run({"a": lambda *_: 1, "b": lambda *_: 1}, [(1, 1, 1)])
    run.results[0].samples, run.results[0].disturbed_rounds = [[4.0], [400.0], [4.4], [4.8]], [1]
    run.results[1].samples, run.results[1].disturbed_rounds = [[1.0], [1.0], [1.1], [70.0], [1.3]], [3]
    assert Summary(run).rows[1].speedup == pytest.approx((4, 4, 4))


def test_rounds_on_a_slowed_core_are_left_out_while_three_remain():
    (result,) = simulated_run({"a": lambda *_: 1}, [(1, 1, 1)]).results
    result.samples, result.paces = [[1.5], [1.0], [0.5], [1.1], [1.2]], [30e-6, 20e-6, 29e-6, 21e-6, 20e-6]
    assert result.round_seconds == {1: 1.0, 3: 1.1, 4: 1.2}
    result.paces[3] = 30e-6
    assert list(result.round_seconds) == [1, 2, 4]


def test_one_stalled_process_does_not_count():
    assert intervals.seconds(dict(enumerate([1, 1, 90, 1, 1]))).value == 1
    assert intervals.seconds(dict(enumerate([1, 1.5, 1]))).value == 1


def test_one_process_gives_no_interval():
    assert np.isnan(intervals.seconds({0: 1.0}).high)


@pytest.mark.parametrize(("exponent", "overhead"), [(0, 0), (0.5, 0), (1, 0), (2, 0), (1, 10), (2, 50)])
@pytest.mark.parametrize("noise", [0.02, 0.08])
def test_exponents_are_recovered_and_covered(exponent, overhead, noise):
    rng, sizes = np.random.default_rng(1), [1, 4, 16, 64, 256]
    fits = [
        fit_exponent(sizes, [noisy(rng, overhead + x**exponent, noise) for x in sizes]).estimate for _ in range(150)
    ]
    assert np.mean([fit.value for fit in fits]) == pytest.approx(exponent, abs=0.02)
    assert np.mean([low <= exponent <= high for _, low, high in fits]) > 0.88
    assert np.median([high - low for _, low, high in fits]) < 4 * noise


def test_the_cost_model_predicts_an_unmeasured_shape():
    def cost(m, n, d):
        return 2e-5 + 1e-6 * m + 3e-9 * m * n + 1e-10 * m * n * d

    (law,) = laws(Summary(simulated_run({"a": cost}, list(product([1, 30, 900], [10, 3000], [2, 500])))))
    assert law.time.predict((1800, 6000, 64)) == pytest.approx(cost(1800, 6000, 64), rel=0.05)
    assert not law.poor_fits


def test_an_axis_that_was_not_swept_predicts_nothing():
    (law,) = laws(Summary(simulated_run({"a": lambda m, n, d: m}, [(m, 9, 9) for m in (1, 10, 100)])))
    assert list(law.exponents) == ["n_test"]
    assert (law.cannot_predict((5, 9, 9)), law.cannot_predict((5, 9, 10))) == (None, "dims was not swept")


def test_predicted_memory_holds_at_least_the_result():
    run = simulated_run({"a": lambda m, n, d: m}, [(m, 9, 9) for m in (1, 10, 100)])
    for result in run.results:
        result.peak_bytes = 100
    assert laws(Summary(run))[0].predict_bytes((10**6, 9, 9)) == 36e6


def test_a_poor_fit_says_so():
    times = {1: 1, 10: 50, 100: 5, 1000: 400}
    (law,) = laws(Summary(simulated_run({"a": lambda m, n, d: times[m]}, [(m, 9, 9) for m in times])))
    assert law.poor_fits == ["n_test", "cost model"]


def test_winners_ties_and_crossovers():
    costs = {"flat": lambda m, n, d: 100, "linear": lambda m, n, d: m}
    summary = Summary(simulated_run(costs, [(m, 9, 9) for m in (10, 100, 1000)]))
    assert [sorted(names) for names in winners(summary).values()] == [["linear"], ["flat", "linear"], ["flat"]]
    (found,) = crossovers(summary)
    assert (found.rising, found.falling, found.size) == ("flat", "linear", pytest.approx(100, rel=0.05))


def test_a_winner_changes_only_when_it_is_clearly_beaten():
    costs = {"flat": lambda m, n, d: 100, "linear": lambda m, n, d: m}
    (found,) = winner_changes(Summary(simulated_run(costs, [(m, 9, 9) for m in (10, 100, 1000)])))
    assert found[1:] == ("n_test", (100, 1000), "linear", "flat")


def test_no_kernel_wins_unopposed_or_ties_by_noise():
    run = simulated_run({"quick": lambda *_: 1e-3, "slow": lambda *_: 2e-2}, [(1, 1, 1), (2, 2, 2)])
    run.results[1].samples, run.results[2].status = [[1.5e-2], [2.9e-2]], Status.SKIPPED
    assert list(winners(Summary(run)).values()) == [["quick"]]
    assert "1 of its 3 times" in findings.doubts(Summary(run))[-1]
    assert not findings.doubts(Summary(simulated_run({"quick": lambda *_: 1e-3}, [(1, 1, 1)])))


def test_a_useless_result_never_wins():
    run = simulated_run({"right": lambda *_: 1, "zeros": lambda *_: 1e-3}, [(1, 1, 1)])
    run.results[1].status, run.results[1].useless = Status.INEXACT, True
    assert list(winners(Summary(run)).values()) == [["right"]]
    assert list(mean_speedups(Summary(run), "pairwise").speedups) == ["right"]


@pytest.mark.parametrize(
    ("samples", "disturbed_rounds"), [([[0.016]] * 3, [0, 1, 2]), ([[0.016], [0.013], [35e-6], [37e-6], [47e-6]], [])]
)
def test_a_disturbed_time_decides_nothing(samples, disturbed_rounds):
    costs = {"slow": lambda m, n, d: 1e-2 * m, "middle": lambda m, n, d: 1e-4 * m, "fast": lambda m, n, d: 35e-6 * m}
    run = simulated_run(costs, [(m, 1, 1) for m in (1, 10, 100)])
    run.results[2].samples, run.results[2].disturbed_rounds = samples, disturbed_rounds
    summary = Summary(run)
    assert [record["disturbed"] for record in summary.records()] == [False] * 2 + [True] + [False] * 6
    assert list(winners(summary).values()) == [["fast"]] * 2
    assert mean_speedups(summary, "pairwise").speedups["fast"] == pytest.approx(1e-2 / 35e-6, rel=0.02)
    assert laws(summary)[2].exponents["n_test"].estimate.value == pytest.approx(1, abs=0.02)
    assert "1 of the 9 times are disturbed (fast 1)" in findings.doubts(summary)[0]
    assert str(tables.speedup_tables(summary)[0]).count(" ?") == 1


def test_means_are_over_the_same_problems():
    # On its own problems the slower kernel would have the higher mean.
    costs = {"base": lambda m, n, d: m**2, "faster": lambda m, n, d: m / 3, "slower": lambda m, n, d: m / 2}
    run = simulated_run(costs, [(m, 1, 1) for m in (1, 10, 1000)], noise=0)
    run.results[2].status = run.results[7].status = Status.SKIPPED
    means = mean_speedups(Summary(run), "pairwise")
    assert (means.speedups, len(means.problems)) == (pytest.approx({"base": 1, "faster": 30, "slower": 20}), 1)


def test_a_skip_never_changes_the_baseline():
    run = simulated_run(dict.fromkeys(["two_loop", "one_loop", "simd"], lambda m, n, d: 1), [(1, 1, 1), (2, 1, 1)])
    run.results[3].status = Status.SKIPPED
    assert Summary(run).baseline == "two_loop"
    assert [np.isnan(row.speedup.value) for row in Summary(run).rows] == [False] * 3 + [True] * 3
    run.results[0].status = Status.WRONG
    assert Summary(run).baseline == "one_loop"


def test_an_exponent_that_the_times_leave_open_is_not_determined():
    times = {1: 1, 4: 1, 16: 1, 64: 30}  # any steep enough power fits the one point that rises
    (law,) = laws(Summary(simulated_run({"a": lambda m, n, d: times[m]}, [(m, 9, 9) for m in times], noise=0.03)))
    assert "not determined" in law.fit_in_words
    assert tables.scaling_tables([law])[0].rows[0][1] == "not determined"


def test_memory_that_was_not_measured_names_no_hungriest_kernel():
    run = simulated_run({"lean": lambda *_: 1, "greedy": lambda *_: 1}, [(1, 1, 1)])
    run.results[0].peak_bytes = 400_000
    assert "not measured for greedy on 1 case" in findings.memory(Summary(run))[0]
    run.results[1].peak_bytes = 10**9
    assert "greedy needs the most" in findings.memory(Summary(run))[0]


def test_a_lead_is_over_the_best_peer_of_any_run():
    def run(**seconds):
        return Summary(simulated_run({name: lambda *_, s=s: s for name, s in seconds.items()}, [(1, 1, 1)], noise=0))

    (lead,) = leads(run(auto=1, kdtree=4, scipy=5), run(auto=1, scipy=5, no_loop=3))
    assert (lead.peer.case.kernel, lead.ratio) == ("no_loop", pytest.approx(3))
    assert leads(run(auto=1, kdtree=0.1, scipy=5))[0].ratio == pytest.approx(0.1)


def verdicts(rng, ratios, noise, most_pairs=60):
    found = []
    for ratio in ratios:
        logs = rng.normal(np.log(ratio), noise, most_pairs)
        words = (
            verdict.decide(logs[:pairs], len(ratios)).word
            for pairs in range(1, most_pairs + 1)
            if verdict.is_test_due(pairs)
        )
        found.append(next((word for word in words if word != "undecided"), "undecided"))
    return found


@pytest.mark.parametrize("noise", [0.003, 0.02, 0.1])
def test_the_error_rate_holds_over_cases_and_repeated_tests(noise):
    # The hardest truth: every case right at the threshold.
    rng = np.random.default_rng(2)
    alarms = ["slower" in verdicts(rng, [1 + verdict.THRESHOLD] * 8, noise) for _ in range(400)]
    assert np.mean(alarms) <= verdict.ERROR_RATE + 0.01


@pytest.mark.parametrize(
    ("ratio", "noise", "word"),
    [
        (1, 0.02, "unchanged"),
        (1.05, 0.02, "slower"),
        (1.1, 0.05, "slower"),
        (0.8, 0.01, "faster"),
        (1, 0.3, "undecided"),
    ],
)
def test_verdicts(ratio, noise, word):
    assert verdicts(np.random.default_rng(3), [ratio] * 8, noise).count(word) >= 7


def test_one_pair_decides_nothing():
    assert verdict.decide([1.0], 1).word == "undecided"
