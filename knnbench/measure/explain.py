"""Measuring the signals that say why each kernel takes its time, on one problem.

A kernel is checked and timed first, with no probe attached. Then it is timed on other shapes, and traced.
"""

import linecache
import math
import os
from contextlib import suppress
from dataclasses import replace
from typing import Any

import msgspec

from knnbench.errors import InputError
from knnbench.kernels.table import find
from knnbench.measure.memory import peak_bytes
from knnbench.measure.preflight import require_a_possible_case
from knnbench.measure.resolve import resolved
from knnbench.measure.sweep import Progress
from knnbench.measure.trial import Trials
from knnbench.measure.workers import fresh_workers
from knnbench.plan.case import Case
from knnbench.plan.options import Options
from knnbench.plan.planner import Plan, make_plan
from knnbench.plan.presets import LADDER, Preset, Workload
from knnbench.store.run import Result
from knnbench.store.signals import Machine, Probed, Probes, Signals, SourceLine
from knnbench.worker.handle import CaseError, Worker

# Large enough that a matrix product runs near its peak, and small enough that two loops take under a second.
_SHAPE = Workload(100, 2000, 256)
_PRESET = Preset([_SHAPE], LADDER, budget=10, base=_SHAPE)
_LONGEST_CALL = 1.5  # seconds; a slower kernel is explained on a part of the problem
_EFFORT, _SIDE_EFFORT = 0.1, 0.01  # seconds of timing on the problem, and on each other shape
_PATIENCE = 1.0  # seconds to wait for other work to pause
_MOST_TRACED_LINES = 30_000
_TRACING_SLOWDOWN = 30
# So small that no arithmetic shows in their times. The second has more turns of any loop.
_TINY, _SMALL = (2, 3, 2), (8, 32, 4)


def explain_plan(options: Options) -> Plan:
    options = resolved(options)
    op = options.op or ("pairwise" if all("pairwise" in kernel.ops for kernel in options.kernel or ()) else "search")
    plan = make_plan(replace(options, metric=options.metric or "euclidean", op=op), _PRESET)
    if (problems := len({case.problem for case in plan.cases})) > 1:
        raise InputError(f"explain takes one problem, and these options make {problems}; give each one value")
    require_a_possible_case(plan)
    return plan


def probe(plan: Plan, progress: Progress) -> Probes:
    problem, trials = plan.cases[0].problem, Trials(plan)
    progress("Measuring the machine", 0)
    machine, kernels = _machine(problem), []
    with fresh_workers(plan, list(map(Result.pending, plan.cases))) as workers:
        for done, case in enumerate(plan.cases):
            progress("Probing", done / len(plan.cases))
            try:
                kernels.append(_KernelProbe(trials, workers[case.kernel, case.threads]).probe(case))
            except CaseError as error:
                kernels.append(Probed(case, error.status, error.reason))
    return Probes(problem, machine, kernels)


def _machine(problem: Case) -> Machine:
    threads = problem.threads or 1
    with Worker(find("no_loop"), threads) as worker:
        found = worker.ask("probe", "machine", problem.shape, problem.dtype, threads)
    return msgspec.convert(found | {"cores": threads}, Machine)


class _KernelProbe:
    def __init__(self, trials: Trials, worker: Worker) -> None:
        self.trials, self.worker = trials, worker

    def probe(self, whole: Case) -> Probed:
        trials, worker = self.trials, self.worker
        trials.require_possible(whole)
        expected = trials.predict(worker, whole).seconds
        case, expected = _part(whole, _LONGEST_CALL / expected), min(expected, _LONGEST_CALL)
        with worker.holding(case, trials.inputs(case)):
            judgement, seconds, _ = trials.check(worker, case, expected)
            if judgement.status.is_failure:
                return Probed(whole, judgement.status, judgement.reason)
            usage = self._ask(case, seconds + _PATIENCE, "timing", _EFFORT, _PATIENCE)
            seconds = usage["seconds"]
            lines = self._ask(case, seconds, "count_lines")
        signals = Signals(
            timed=case,
            lines=lines,
            **usage,
            **self._overheads(case, seconds, lines),
            batching_gain=self._batching_gain(case, seconds),
            **self._traces(case, seconds, lines, usage["page_faults"]),
        )
        return Probed(whole, judgement.status, judgement.reason, signals)

    def _ask(self, case: Case, seconds: float, name: str, *arguments: object) -> Any:
        return self.trials.ask(self.worker, case, _TRACING_SLOWDOWN * seconds, "probe", name, *arguments)

    def _seconds_and_lines(self, case: Case, at_most: float) -> tuple[float, int]:
        with self.worker.holding(case, self.trials.inputs(case)):
            # A new shape may take a path that has yet to be compiled.
            self.trials.ask(self.worker, case, at_most, "time_block", 1)
            seconds = self._ask(case, at_most, "timing", _SIDE_EFFORT, 10 * _SIDE_EFFORT)["seconds"]
            return seconds, self._ask(case, at_most, "count_lines")

    def _overheads(self, case: Case, seconds: float, lines: int) -> dict[str, Any]:
        tiny, small = (
            replace(case, n_test=m, n_train=n, dims=d, k=case.k and 1, data="gaussian") for m, n, d in (_TINY, _SMALL)
        )
        try:
            fixed, fixed_lines = self._seconds_and_lines(tiny, seconds)
            longer, more_lines = self._seconds_and_lines(small, seconds)
        except CaseError:  # a function may be written for one size only
            return {"fixed_seconds": None, "line_seconds": None, "loop_lines": 0}
        each = max(0.0, longer - fixed) / (more_lines - fixed_lines) if more_lines > fixed_lines else 0.0
        return {"fixed_seconds": fixed, "line_seconds": each, "loop_lines": max(0, lines - fixed_lines)}

    def _batching_gain(self, case: Case, seconds: float) -> float | None:
        if case.n_test >= 4 * (rows := case.threads or 1):
            with suppress(CaseError):
                alone, _ = self._seconds_and_lines(case.shrunk(rows, case.n_train), seconds)
                return (alone / rows) / (seconds / case.n_test)
        return None

    def _traces(self, timed: Case, seconds: float, lines: int, page_faults: float) -> dict[str, Any]:
        case = _part(timed, _MOST_TRACED_LINES / max(1, lines))
        scale = math.prod(timed.shape) / math.prod(case.shape)
        with self.worker.holding(case, self.trials.inputs(case)):
            peak, allocated = self._ask(case, seconds, "trace_allocations")
            # Tracing misses what native code, such as torch's, allocates.
            if page_faults >= 50 and allocated < 2 * case.result_bytes:
                peak = max(peak, peak_bytes(self.trials, self.worker, case, seconds, traced=False))
            vectorized, allocations = self._ask(case, seconds, "inspect_numba")
            repeats = math.ceil(_SIDE_EFFORT / (seconds / scale + 1e-4))
            line = self._ask(case, seconds, "slowest_line", repeats)
        return {
            "traced": case,
            "peak_temporary_bytes": max(0, peak - case.result_bytes),
            "temporary_bytes": round(scale * max(0, max(peak, allocated) - case.result_bytes)),
            "numba_allocations": round(scale * allocations),
            "slowest_line": line and _source_line(*line),
            "vectorized": vectorized,
        }


def _part(case: Case, share: float) -> Case:
    """That share of the work. Test rows go first, so that the training set meets the caches as it does in the whole."""
    if share >= 1:
        return case
    n_test = max(min(case.n_test, 4), int(case.n_test * share))
    return case.shrunk(n_test, min(case.n_train, math.ceil(case.n_train * share * case.n_test / n_test)))


def _source_line(path: str, number: int, share: float) -> SourceLine:
    """Read here and not in the worker, as only this process has a notebook's source."""
    linecache.checkcache(path)
    return SourceLine(os.path.basename(path), number, linecache.getline(path, number).strip()[:200], share)
