"""The pytest-benchmark suite: one table for each problem, in which the strategies compete."""

from dataclasses import asdict

import pytest

from knnbench.oracle.judge import Truth
from knnbench.plan.tracked import tracked_cases
from knnbench.worker.stopwatch import background_seconds, settle_allocator, wait_until_idle


@pytest.mark.benchmark(max_time=0.2, min_rounds=5, disable_gc=True)
@pytest.mark.parametrize(
    "case", tracked_cases(), ids=lambda c: f"{c.kernel}-{c.op}-{c.metric}-{c.n_test}x{c.n_train}x{c.dims}"
)
def test_kernel(benchmark, case):
    settle_allocator()
    inputs, before = case.inputs(), background_seconds()
    call = case.prepare(inputs)
    call()  # compiles
    benchmark.group = str(case.problem)

    result = benchmark(call)

    wait_until_idle(before)
    assert Truth.of(*inputs, case.metric).judge_result(result).status in ("ok", "inexact")
    benchmark.extra_info["case"] = asdict(case)  # last, as a failed test's times are saved too
