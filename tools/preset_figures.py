"""A preset's lead over the fastest peer, in one process and in a fraction of the time that `knnbench run` takes.

python tools/preset_figures.py PRESET [OP] [DTYPES] [METRIC]

It times the same cases, but checks no result and gives no intervals, so it needs a quiet machine.
FAISS_CORETYPE, if set, is the OPENBLAS_CORETYPE of faiss's own OpenBLAS alone.
"""

import math
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import replace
from itertools import groupby
from statistics import geometric_mean

from knnbench.data.synthetic import Inputs
from knnbench.kernels.table import KERNELS
from knnbench.plan.case import Case
from knnbench.plan.options import Options
from knnbench.plan.planner import make_plan
from knnbench.report.text import duration
from knnbench.worker import stopwatch

# The usual winners go first, so that the others can be dropped early.
ORDER = ("auto", "sklearnex", "no_loop", "pykdtree", "faiss", "torch", "sklearn", "kdtree", "numkong", "scipy")


def least_seconds(call: Callable[[], object], effort: float = 0.02) -> float:
    """Of as many calls as take `effort` seconds. Afterwards, no thread of the library is left spinning."""
    before, times = stopwatch.background_seconds(), []
    while not times or sum(times) < effort:
        times.append(stopwatch.time_block(call, 1))
    stopwatch.wait_until_idle(before)
    return min(times)


def is_hopeless(case: Case, inputs: Inputs, best: float) -> bool:
    """Whether a part of the test rows shows that it takes several times as long as `best`."""
    if case.n_test < 200 or best == math.inf:
        return False
    few, more = (case.n_test // share for share in (64, 16))
    if (first := stopwatch.time_block(case.prepare((inputs[0][:few], inputs[1])), 1)) > 3 * best:
        return True
    second = stopwatch.time_block(case.prepare((inputs[0][:more], inputs[1])), 1)
    return (second - first) / (more - few) * case.n_test > 5 * best


def contest(cases: list[Case], inputs: Inputs) -> tuple[float, str, float]:
    """Our seconds, the fastest peer, and its seconds. Those within 1.5× of it are timed in four rounds."""
    calls, seconds = {}, {}

    def best() -> float:
        return min((time for name, time in seconds.items() if name != "auto"), default=math.inf)

    for case in sorted(cases, key=lambda case: ORDER.index(case.kernel)):
        if not KERNELS[case.kernel].lacks(case.op, case.metric, case.dtype, case.dims):
            replace(case, k=case.k and 1).prepare((inputs[0][:4], inputs[1][:50]))()  # imports and compiles
            if case.kernel in ("auto", "sklearnex", "no_loop", "faiss") or not is_hopeless(case, inputs, best()):
                calls[case.kernel] = case.prepare(inputs)
                seconds[case.kernel] = least_seconds(calls[case.kernel])
    for _ in range(3):
        for name, call in calls.items():
            if name == "auto" or seconds[name] < 1.5 * best():
                seconds[name] = min(seconds[name], least_seconds(call))
    ours = seconds.pop("auto")
    return ours, min(seconds, key=seconds.get), best()


def main(preset: str, op: str | None = None, dtype: str | None = None, metric: str | None = None) -> None:
    plan = make_plan(Options(preset=preset, op=op, dtype=dtype, metric=metric))
    for kernel in sorted(plan.kernels.values(), key=lambda kernel: kernel.name == "faiss"):
        if kernel.name == "faiss" and "FAISS_CORETYPE" in os.environ:
            os.environ["OPENBLAS_CORETYPE"] = os.environ["FAISS_CORETYPE"]  # read as each copy of it is loaded
        kernel.code  # noqa: B018
    ratios: dict[Hashable, list[float]] = defaultdict(list)
    for _, same_inputs in groupby(plan.cases, lambda case: (case.shape, case.data, case.dtype)):
        cases = list(same_inputs)
        inputs = cases[0].inputs()
        for problem, rivals in groupby(cases, lambda case: case.problem):
            ours, peer, theirs = contest(list(rivals), inputs)
            print(problem, duration(ours), peer, duration(theirs), f"{theirs / ours:.3f}", sep=" | ", flush=True)
            ratios[problem.op].append(theirs / ours)
    for name, found in ratios.items():
        print(f"{name}: {geometric_mean(found):.2f}× on {len(found)} problems, and {min(found):.2f}× at worst")


if __name__ == "__main__":
    stopwatch.settle_allocator()
    main(*sys.argv[1:])
