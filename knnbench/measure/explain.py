"""Measuring the signals that say why each kernel takes its time, on one problem.

A kernel is checked and timed first, with no probe attached. Then it is timed on other shapes, and traced.
"""

import linecache
import math
import os
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec

from knnbench.errors import InputError
from knnbench.kernels.table import find
from knnbench.measure.memory import peak_bytes
from knnbench.measure.prediction import Predictor
from knnbench.measure.preflight import require_a_possible_case
from knnbench.measure.resolve import resolved
from knnbench.measure.sweep import Progress
from knnbench.measure.trial import Trials
from knnbench.measure.workers import fresh_workers
from knnbench.oracle.status import Status
from knnbench.plan.case import Case
from knnbench.plan.options import Options
from knnbench.plan.planner import Plan, make_plan
from knnbench.plan.presets import LADDER, Preset, Workload
from knnbench.store.run import Result, Run
from knnbench.store.signals import Machine, Probed, Probes, Signals, SourceLine
from knnbench.worker.handle import CaseError, Worker
from knnbench.worker.usage import SERIAL

# Large enough that a matrix product runs near its peak, and small enough that two loops take under a second.
_SHAPE = 100, 2000, 256
_PRESET = Preset([Workload(*_SHAPE)], LADDER, budget=10, base=Workload(*_SHAPE))
_OTHER_SHAPE_EFFORT = 0.008  # seconds of timing on each shape other than the problem's
_MOST_TRACED_LINES = 30_000
_TRACING_SLOWDOWN = 30
# So small that no arithmetic shows in their times. The second has more turns of any loop.
_TINY, _SMALL = (2, 3, 2), (8, 32, 4)


class _Limits(NamedTuple):
    """In seconds."""

    longest_call: float  # a slower kernel is explained on a part of the problem
    effort: float  # of timing
    patience: float  # for other work to pause


_THOROUGH, _BRIEF = _Limits(1.0, 0.1, 1.0), _Limits(0.06, 0.05, 0.4)


def explain_plan(options: Options) -> Plan:
    for name in ("preset", "baseline", "budget", "measure"):
        if getattr(options, name) is not None:
            raise InputError(f"explain takes no {name}")
    options = resolved(options)
    op = options.op or ("pairwise" if all("pairwise" in kernel.ops for kernel in options.kernel or ()) else "search")
    plan = make_plan(replace(options, metric=options.metric or "euclidean", op=op), _PRESET)
    if (problems := len({case.problem for case in plan.cases})) > 1:
        raise InputError(f"explain takes one problem, and these options make {problems}; give each one value")
    require_a_possible_case(plan)
    return plan


def explain_run(trials: Trials, run: Run, progress: Progress) -> None:
    """`--measure explain`: the run's kernels other than the peers, on its problem that is most like explain's own."""

    def distance_from_default(case: Case) -> tuple[bool, bool, float]:
        distance = sum(abs(math.log(size / wanted)) for size, wanted in zip(case.shape, _SHAPE, strict=True))
        return case.op != "pairwise", case.metric != "euclidean", distance

    timed = [result.case for result in run.results if result.timed]
    names = {case.kernel for case in timed}
    kernels = [kernel for kernel in trials.plan.kernels.values() if kernel.name in names]
    if timed and not run.probes:
        problem = min(timed, key=distance_from_default)
        wanted = [kernel for kernel in kernels if kernel.role != "peer"] or kernels
        cases = [replace(problem, kernel=kernel.name, params=kernel.params) for kernel in wanted]
        plan = replace(trials.plan, cases=cases, budget=_BRIEF.patience)
        with suppress(CaseError):
            run.probes = probe(plan, progress, cores=problem.threads or 1, limits=_BRIEF)


def probe(plan: Plan, progress: Progress, cores: int, limits: _Limits = _THOROUGH) -> Probes:
    """`cores` is more than the plan's threads if other work holds some."""
    problem, trials = plan.cases[0].problem, Trials(plan)
    progress("Explaining", 0)
    with Worker(find("no_loop"), problem.threads) as worker:
        roofs = worker.ask("probe", "machine", problem.shape, problem.dtype, problem.threads or 1, limits.patience / 2)
    kernels = []
    with fresh_workers(plan, list(map(Result.pending, plan.cases))) as workers:
        for done, case in enumerate(plan.cases):
            progress("Explaining", done / len(plan.cases))
            try:
                kernels.append(_KernelProbe(trials, workers[case.kernel, case.threads], limits).probe(case, cores))
            except CaseError as error:
                kernels.append(Probed(case, error.status, error.reason))
    return Probes(problem, msgspec.convert(roofs | {"cores": cores}, Machine), kernels)


class _KernelProbe:
    def __init__(self, trials: Trials, worker: Worker, limits: _Limits) -> None:
        self.trials, self.worker, self.limits = trials, worker, limits

    def probe(self, whole: Case, cores: int) -> Probed:
        trials, worker, limits = self.trials, self.worker, self.limits
        trials.require_possible(whole)
        if worker.kernel.on_gpu:
            raise CaseError(Status.SKIPPED, "the probes see only the CPU")
        trials.retaking_left = limits.patience / 2  # a rough prediction will do
        expected = Predictor(trials).predict(worker, whole).seconds
        case, expected = _part(whole, limits.longest_call / expected), min(expected, limits.longest_call)
        with trials.holding(worker, case):
            judgement, seconds, _ = trials.check(worker, case, expected)
            if not judgement.status.is_failure:
                usage = self._ask(case, seconds + limits.patience, "timing", limits.effort, limits.patience)
                seconds = usage["seconds"]
                lines = self._ask(case, seconds, "count_lines")
                if worker.kernel.role == "user":
                    judgement = trials.check_again(worker, case, seconds)
        if judgement.status.is_failure:
            return Probed(whole, judgement.status, judgement.reason)
        is_serial = cores == case.threads or self._cores_kept_busy(case, seconds, cores) < SERIAL
        signals = Signals(
            timed=case,
            lines=lines,
            leaves_cores_idle=cores > 1 and is_serial and usage["cores"] < SERIAL,
            **usage,
            **self._overheads(case, seconds, lines),
            batching_gain=self._batching_gain(case, seconds, usage["cores"]),
            **self._traces(case, seconds, lines, usage["page_faults"]),
        )
        return Probed(whole, judgement.status, judgement.reason, signals)

    def _cores_kept_busy(self, case: Case, seconds: float, cores: int) -> float:
        """With a thread for every core. A thread that waits for one counts, so other work does not hide it."""
        with Worker(self.worker.kernel, cores) as worker, self.trials.holding(worker, case):
            expected, effort = seconds + self.limits.patience, self.limits.effort
            self.trials.ask(worker, case, expected, "time_block", 1)
            return self.trials.ask(worker, case, expected, "probe", "timing", effort, effort)["cores"]

    def _ask(self, case: Case, seconds: float, name: str, *arguments: object) -> Any:
        return self.trials.ask(self.worker, case, _TRACING_SLOWDOWN * seconds, "probe", name, *arguments)

    def _if_possible(self, case: Case, seconds: float, name: str, *arguments: object) -> Any:
        """A probe that cannot cope with a kernel does not make the kernel a failure."""
        with suppress(CaseError), self.trials.holding(self.worker, case):
            return self._ask(case, seconds, name, *arguments)
        return None

    def _on_another_shape(self, case: Case, at_most: float) -> tuple[float, float, int]:
        """Seconds, cores kept busy and lines."""
        with self.trials.holding(self.worker, case):
            # A new shape may take a path that has yet to be compiled.
            self.trials.ask(self.worker, case, at_most, "time_block", 1)
            usage = self._ask(case, at_most, "timing", _OTHER_SHAPE_EFFORT, self.limits.patience / 5)
            if usage["disturbed"] and usage["cores"] >= SERIAL:
                raise CaseError(Status.SKIPPED, "its threads waited for cores, so its time may be far out")
            return usage["seconds"], usage["cores"], self._ask(case, at_most, "count_lines")

    def _overheads(self, case: Case, seconds: float, lines: int) -> dict[str, Any]:
        tiny, small = (
            replace(case, n_test=m, n_train=n, dims=d, k=case.k and 1, data="gaussian") for m, n, d in (_TINY, _SMALL)
        )
        try:
            fixed, _, fixed_lines = self._on_another_shape(tiny, seconds)
            longer, _, more_lines = self._on_another_shape(small, seconds)
        except CaseError:  # it was disturbed, or is written for one size only
            return {"fixed_seconds": None, "line_seconds": None, "loop_lines": 0}
        each = max(0.0, longer - fixed) / (more_lines - fixed_lines) if more_lines > fixed_lines else 0.0
        return {"fixed_seconds": fixed, "line_seconds": each, "loop_lines": max(0, lines - fixed_lines)}

    def _batching_gain(self, case: Case, seconds: float, cores: float) -> float | None:
        if case.n_test >= 4 * (rows := case.threads or 1):
            with suppress(CaseError):
                alone, cores_alone, _ = self._on_another_shape(case.shrunk(rows, case.n_train), seconds)
                return (alone * max(1, cores_alone) / rows) / (seconds * max(1, cores) / case.n_test)
        return None

    def _traces(self, timed: Case, seconds: float, lines: int, page_faults: float) -> dict[str, Any]:
        case = _part(timed, _MOST_TRACED_LINES / max(1, lines))
        scale = math.prod(timed.shape) / math.prod(case.shape)
        self.trials.warm_up(self.worker, case)  # a crash on another shape leaves a new process
        with self.trials.holding(self.worker, case):
            peak, allocated = self._ask(case, seconds, "trace_allocations")
            # Tracing misses what native code, such as torch's, allocates.
            if page_faults >= 50 and allocated < 2 * case.result_bytes:
                peak = max(peak, peak_bytes(self.trials, self.worker, case, seconds, traced=False))
        vectorized, allocations = self._if_possible(case, seconds, "inspect_numba") or (None, 0)
        repeats = math.ceil(_OTHER_SHAPE_EFFORT / (seconds / scale + 1e-4))
        line = self._if_possible(case, seconds, "slowest_line", repeats)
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
