"""Which commits `history` measures and names: on made-up times, and once for real."""

import json
import math

import numpy as np
import pytest
from repositories import SMALL, sleeping
from support import command

from knnbench.compare.outcome import Outcome
from knnbench.compare.repository import Commit
from knnbench.compare.timeline import FEWEST_PAIRS, Timeline
from knnbench.plan.case import Case
from knnbench.report.timeline import as_json, as_text, plot

CASE = Case("pairwise", "euclidean", "dist.py:l2", "float32", 8, 50, 4, threads=1)


def walked(count, ratio=lambda place: 1, peak=lambda place: 10**6, fault=lambda place: "undecided", seed=0):
    rng = np.random.default_rng(seed)
    timeline = Timeline([Commit(f"{place:08}", f"Step $_{place}") for place in range(count + 1)], [CASE], 0.015, 12)
    while place := timeline.next_place():
        (outcome,) = timeline.outcomes.setdefault(place, [Outcome(CASE, fault(place))])
        if outcome.verdict == "undecided":
            outcome.log_ratios += rng.normal(math.log(ratio(place)), 0.012, FEWEST_PAIRS).tolist()
            outcome.base_seconds, outcome.base_peaks, outcome.head_peaks = [1e-3], [peak(0)], [peak(place)]
    return timeline


def found(timeline):
    return [(finding.measure, finding.kind, finding.before, finding.after) for finding in timeline.findings()]


def test_noise_is_rarely_a_step():
    assert sum(bool(walked(40, seed=seed).findings()) for seed in range(40)) <= 1


@pytest.mark.parametrize("count", [40, 5000])
def test_a_step_is_named_without_timing_every_commit(count):
    timelines = [walked(count, lambda place: 1.05 if place >= 26 else 1, seed=seed) for seed in range(10)]
    assert [found(timeline) for timeline in timelines].count([("time", "step", 25, 26)]) >= 9
    assert np.median([len(timeline.outcomes) for timeline in timelines]) < 30


def test_small_steps_add_up():
    timeline = walked(10, lambda place: 1.01**place)
    (drift,) = timeline.findings()
    assert (drift.kind, drift.before, drift.after) == ("drift", 0, 10)
    assert drift.ratio.low < 1.01**10 < drift.ratio.high


def test_memory_and_results_are_followed_too_and_broken_commits_are_passed_over(tmp_path):
    faults = dict.fromkeys((49, 50, 51), "skipped") | dict.fromkeys(range(93, 101), "wrong")
    timeline = walked(
        100,
        ratio=lambda place: 0.5 if place >= 50 else 1,
        peak=lambda place: 10**6 * (40 if place >= 14 else 1),
        fault=lambda place: faults.get(place, "undecided"),
    )
    assert found(timeline) == [("memory", "step", 13, 14), ("time", "step", 48, 52), ("result", "wrong", 92, 93)]
    assert "one of the 4 commits 00000048..00000052" in " ".join(as_text(timeline).split())
    assert json.loads(as_json(timeline))["changes"][0]["commit"] == "00000014"
    plot(timeline).save(tmp_path)


def test_a_repository_with_a_broken_commit_and_a_resumed_run(commit, in_tmp):
    first = commit({"dist.py": sleeping(0.002)})
    broken, slow = commit({"dist.py": "def l2(:"}), commit({"dist.py": sleeping(0.02)}, "Wait longer")
    arguments = "history", f"{first}..", "--kernel", "dist.py:l2", *SMALL, "--json", "--out", "out"
    stopped = command(*arguments, "--budget", 0.01)
    assert stopped.returncode == 125
    done = command(*arguments)
    earlier, later = (json.loads(run.stdout) for run in (stopped, done))
    assert [(own["commit"], own["cases"][0]["verdict"]) for own in later["commits"]] == [
        (broken, "skipped"),
        (slow, "slower"),
    ]
    assert later["commits"][1]["cases"][0]["head_peak_bytes"] == earlier["commits"][0]["cases"][0]["head_peak_bytes"]
    assert "Measured earlier: 1" in later["notes"][-1] and later["changes"][0]["subject"] == "Wait longer"
    assert done.returncode == 0 and (in_tmp / "out/history.png").exists()


def test_bad_ranges(commit):
    commit({"other.py": ""})
    commit({"dist.py": sleeping(0)})
    for typed, message in [("HEAD..HEAD~", "older end"), ("HEAD~...HEAD", "takes a range"), ("HEAD~", "first commit")]:
        done = command("history", typed, "--kernel", "dist.py:l2")
        assert (done.returncode, message in done.stderr) == (2, True), done.stderr
