"""Telling a disturbed block from a clean one. No test here depends on the machine being quiet."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager

import joblib
import pytest
from support import python

from knnbench.kernels import threads
from knnbench.measure import cores
from knnbench.plan.options import Options
from knnbench.plan.planner import make_plan
from knnbench.worker import disturbance, load, slowed_cores, stopwatch

needs_linux = pytest.mark.skipif(not os.path.exists("/proc/self/schedstat"), reason="needs Linux's scheduler")
SPIN = """
import os, time
from knnbench.worker import disturbance, load
os.sched_setaffinity(0, [{core}])
def spin():
    until = time.monotonic() + 2 * load.WINDOW
    while time.monotonic() < until: pass
    return 0.0
"""


@contextmanager
def neighbour_on(core):
    program = f"import os; os.sched_setaffinity(0, [{core}]); print(flush=True)\nwhile True: pass"
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            yield
        finally:
            process.kill()


@needs_linux
def test_a_neighbour_on_the_same_core_is_seen_with_and_without_the_reported_waits():
    core = min(os.sched_getaffinity(0))
    steps = "print(disturbance.Watch()(spin)[1]); disturbance._TASKS = '/none'; print(disturbance.Watch()(spin)[1])"
    with neighbour_on(core):
        printed = python(f"{SPIN.format(core=core)}\n{steps}; print(load.held_cores(0.2))")
    assert printed.split() == ["True", "True", "1"]


@pytest.fixture
def watch_with(monkeypatch):
    """Watches a block of 10 ms, on a machine whose readings are made up."""

    def watch(waited, turns=1, still_waiting=False, others=1.0, window=0.2):
        readings = iter([{1: (5.0, 7)}] * 2 + [{1: (5.0 + waited, 7 + turns)}])
        clock = iter([0.0, 0.01])
        monkeypatch.setattr(disturbance, "_waits", lambda: next(readings))
        monkeypatch.setattr(disturbance, "_threads", lambda: [-1])
        monkeypatch.setattr(disturbance, "_is_waiting", lambda thread: still_waiting)
        monkeypatch.setattr(load, "has_children", lambda: False)
        monkeypatch.setattr(load, "used_by_others", lambda *_: others)
        monkeypatch.setattr(load, "read", lambda: load.Reading(time.monotonic(), 0, 0, 0, 2))
        with monkeypatch.context() as clocks:
            clocks.setattr(time, "monotonic", lambda: 0.0)
            watching = disturbance.Watch()
            clocks.setattr(time, "monotonic", lambda: window)
            clocks.setattr(time, "perf_counter", lambda: next(clock))
            return watching(lambda: 1.0)[1]

    return watch


@pytest.mark.parametrize(
    ("machine", "disturbed"),
    [
        ({"waited": 0.0}, False),
        ({"waited": 0.003}, True),
        ({"waited": 0.001, "turns": 20}, False),  # only waking up, many times
        ({"waited": 0.0, "still_waiting": True}, True),  # a helper that never got a core
        ({"waited": 0.005, "others": 0.0}, False),  # behind its own threads: its true time
        ({"waited": 0.005, "others": 0.0, "window": 0.02}, True),  # too soon to know that
    ],
)
def test_what_counts_as_disturbed(watch_with, machine, disturbed):
    assert watch_with(**machine) is disturbed


@pytest.mark.parametrize(("used", "held"), [([1.0, 0.9, 0.0], 0), ([1.0] * 99, 1), ([2.9, 2.1] * 99, 2)])
def test_only_cores_that_are_held_throughout_count(monkeypatch, used, held):
    windows = iter(used)
    monkeypatch.setattr(load, "WINDOW", 0.02)
    monkeypatch.setattr(load, "used_by_others", lambda *_: next(windows))
    assert load.held_cores(0.5) == held


@pytest.mark.parametrize(("chosen", "usable", "expected"), [(None, 4, 3), (None, 64, 4), (1, 4, 4)])
def test_a_run_keeps_to_the_free_cores_unless_told_otherwise(monkeypatch, chosen, usable, expected):
    monkeypatch.setattr(load, "held_cores", lambda seconds: 1)
    monkeypatch.setattr(cores, "usable_cores", lambda: usable)
    monkeypatch.setattr(cores.psutil, "cpu_count", lambda logical: usable)
    plan, held = cores.on_free_cores(Options(threads=chosen), cores.with_threads(make_plan(Options("simd")), 4))
    assert {case.threads for case in plan.cases} == {expected}
    assert held == ({"held": 1, "threads": 3} if expected == 3 else None)


@pytest.mark.parametrize(
    ("variables", "library", "suite"),
    [({}, 12, 8), ({"OMP_NUM_THREADS": "3,1"}, 3, 3), ({"OMP_NUM_THREADS": "3", "NUMBA_NUM_THREADS": "14"}, 14, 8)],
)
def test_threads_keep_to_the_quota_and_the_variables(monkeypatch, variables, library, suite):
    monkeypatch.setattr(os, "environ", variables)
    monkeypatch.setattr(threads, "usable_cores", lambda: 16)
    monkeypatch.setattr(threads, "_within_quota", threads._within_quota.__wrapped__)
    monkeypatch.setattr(joblib, "cpu_count", lambda only_physical_cores=False: 8 if only_physical_cores else 12)
    assert (threads.thread_count(), threads.benchmark_threads()) == (library, suite)


@pytest.mark.parametrize(("paces", "kept"), [([1.0], 0), ([1.8, 1.1], 1), ([1.8, 1.6, 1.7], 1)])
def test_an_attempt_on_a_slowed_core_is_repeated_and_chosen_by_pace_alone(monkeypatch, paces, kept):
    attempts = [stopwatch.Sampled([1.0 + number], False, 0.0, pace) for number, pace in enumerate(paces)]
    monkeypatch.setattr(slowed_cores, "_LONGEST_REPEATED", 1e6)
    assert slowed_cores.sample_at_full_pace(iter(attempts).__next__, best_pace=1.0) == attempts[kept]
