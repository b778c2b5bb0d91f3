"""What can be done with one case in one worker: warm it up, check it, predict its time."""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np

from knnbench.data.synthetic import Inputs
from knnbench.kernels import api
from knnbench.kernels.contract import Array
from knnbench.kernels.memory import ALWAYS_FITS, format_bytes, free_bytes
from knnbench.knn import voting
from knnbench.measure.cost import WORK_ONLY, CostModel
from knnbench.oracle.judge import Judgement, Truth
from knnbench.oracle.recall import distances_to, judge_recall
from knnbench.oracle.status import Status
from knnbench.plan.case import Case, Shape
from knnbench.plan.planner import Plan
from knnbench.worker.diagnosing import cut_down
from knnbench.worker.handle import STARTING_LIMIT, CaseError, Worker
from knnbench.worker.stopwatch import Sampled

# Seconds per call.
_NOTICEABLE, _TOO_LONG = 0.002, 1.0
_SHORTEST_COMPILE = 0.3  # seconds; loading compiled code is quicker, and is part of the budget
_LEAST_EFFORT = 1e-6  # seconds; a short call then gets its fewest blocks
_PATIENCE = 3.0  # seconds that one measurement waits for other work to pause
_SLOWEST_PREPARING = 0.01  # seconds for each training row, beyond which building an index counts as hung
_MOST_CACHED_BYTES = 1 << 29
_SMALLEST_PROBE_PAIRS = 1000
_MOST_HANGS_IN_A_ROW = 4
_JUDGING_BYTES = 250  # for each training row: the oracle's distances, and the arrays that compare them


class Prediction(NamedTuple):
    seconds: float  # per call
    disturbed: bool
    preparing: float = 0.0  # seconds, for a query

    def __str__(self) -> str:
        words = f"predicted to take {float(f'{self.seconds:.2g}'):,.12g} s a call"
        if self.preparing > self.seconds:
            words += f" and {float(f'{self.preparing:.2g}'):,.12g} s to prepare"
        return f"{words} beside other work" if self.disturbed else words


class Checked(NamedTuple):
    judgement: Judgement
    seconds: float
    indices: Array | None


class Trials:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.waited = 0.0  # on compilers, hangs and other work, which is no case's fault and not the budget's loss
        self.retaking_left = plan.budget  # the seconds that disturbed blocks may still cost
        self._inputs: dict[tuple[object, ...], Inputs] = {}
        self._truths: dict[tuple[object, ...], Truth] = {}
        self._farthest: dict[tuple[object, ...], Array] = {}
        # A longer probe predicts better. All together they may take about a tenth of the budget.
        self._longest_probe = min(max(plan.budget / len(plan.cases) / 30, _NOTICEABLE), 0.2)
        self._seen: dict[Case, dict[Shape, float]] = {}  # seconds per call, by the case without its sizes
        self._hangs: dict[str, int] = {}
        self._untried = set(plan.cases)

    def inputs(self, case: Case) -> Inputs:
        key = case.data, case.dtype, case.shape
        if key not in self._inputs:
            if sum(test.nbytes + train.nbytes for test, train in self._inputs.values()) > _MOST_CACHED_BYTES:
                self._inputs.clear()
                self._truths.clear()
            self._inputs[key] = self.plan.inputs(case)
        return self._inputs[key]

    def truth(self, case: Case) -> Truth:
        key = case.data, case.dtype, case.shape, case.metric
        if key not in self._truths:
            self._truths[key] = Truth.of(*self.inputs(case), case.metric)
        return self._truths[key]

    def require_possible(self, case: Case) -> None:
        kernel = self.plan.kernels[case.kernel]
        if reason := kernel.lacks(case.op, case.metric, case.dtype, case.dims):
            raise CaseError(Status.SKIPPED, reason)
        if self._hangs.get(case.kernel, 0) >= _MOST_HANGS_IN_A_ROW:
            raise CaseError(Status.SKIPPED, f"not tried: it hung on {_MOST_HANGS_IN_A_ROW} cases in a row")
        m, n, d = case.shape
        rows = m if case.k is None else min(m, max(1, kernel.chunk_values(n, d) // n))
        values = kernel.scratch(rows, n, d) + (m * n if case.k is None else 3 * m * case.k)
        # The inputs stand here, and twice in the worker, which checks that they do not change.
        needed = values * np.dtype(case.dtype).itemsize + 4 * case.input_bytes + _JUDGING_BYTES * n
        if needed > ALWAYS_FITS and needed > (free := 0.8 * free_bytes()):
            raise CaseError(
                Status.SKIPPED, f"needs about {format_bytes(needed)} of memory; {format_bytes(free)} is spare"
            )

    def require_within(self, worker: Worker, case: Case, limit: float) -> None:
        """That one call takes no more than `limit` seconds. Only a case that might is probed."""
        if case.slowest_plausible_seconds > limit and (prediction := self.predict(worker, case)).seconds > limit:
            raise CaseError(Status.SKIPPED, f"{prediction}, and the limit is {limit:g} s")

    def ask(self, worker: Worker, case: Case, expected: float, request: str, *arguments: object) -> Any:
        """A request that runs the kernel, and should take about `expected` seconds."""
        with self._counting_hangs(case, limit := self._patience(case) + 10 * expected):
            answer = worker.ask(request, *arguments, limit=limit)
        if case in self._untried:
            self._untried.remove(case)
            self._hangs[case.kernel] = 0
        return answer

    @contextmanager
    def holding(self, worker: Worker, case: Case) -> Iterator[float]:
        """As the worker's, with the case's inputs. Preparing a query runs the kernel, so it too may hang."""
        limit = self._patience(case) + _SLOWEST_PREPARING * case.n_train if case.op == "query" else STARTING_LIMIT
        with ExitStack() as stack:
            with self._counting_hangs(case, limit):
                preparing = stack.enter_context(worker.holding(case, self.inputs(case), limit))
            yield preparing if case.op == "query" else 0.0

    def _patience(self, case: Case) -> float:
        """Only the user's function is suspect. Ours may stop to compile a path for this shape."""
        return self.plan.timeout if self.plan.kernels[case.kernel].role == "user" else STARTING_LIMIT

    @contextmanager
    def _counting_hangs(self, case: Case, limit: float) -> Iterator[None]:
        try:
            yield
        except CaseError as error:
            if error.hung:
                self._hangs[case.kernel] = self._hangs.get(case.kernel, 0) + 1
                self.waited += limit
            raise

    def warm_up(self, worker: Worker, case: Case) -> None:
        if (key := (case.op, case.metric, case.dtype)) not in worker.warmed:
            small = _probes(case)[0]
            with self._excusing_a_part(worker, small, case), self.holding(worker, small):
                self.ask(worker, small, 0, "time_block", 1)
            worker.warmed.add(key)

    @contextmanager
    def _excusing_a_part(self, worker: Worker, part: Case, case: Case) -> Iterator[None]:
        """The user's code may refuse a small part and take the whole, as an index that needs rows to train on does."""
        started = time.monotonic()
        try:
            yield
        except CaseError as error:
            raised = error.status is Status.FAILED and worker.is_running and time.monotonic() - started < _TOO_LONG
            if not raised or part == case or worker.kernel.role != "user":
                raise

    def sample(self, worker: Worker, case: Case, expected: float, effort: float) -> Sampled:
        """Time the case that the worker holds. With no effort, that is one clean call."""
        patience = min(max(_PATIENCE, 2 * expected), self.retaking_left / 2)
        found = Sampled(*self.ask(worker, case, expected + effort + patience / 10, "sample", effort, patience))
        self.retaking_left = max(0.0, self.retaking_left - found.lost)
        self.waited += found.lost
        return found

    def predict(self, worker: Worker, case: Case) -> Prediction:
        """From ever larger parts of the case, until one is the whole or takes long enough."""
        probes = _probes(case)
        if self._at_most(case) < _NOTICEABLE or self._is_known(case):
            return Prediction(self._at_most(case), False)
        # Parts that are known to be quick tell nothing new.
        quick = sum(self._at_most(probe) < self._longest_probe for probe in probes)
        shapes = []
        times: list[float] = []
        for probe in probes[max(0, quick - 1) :]:
            found = None
            with self._excusing_a_part(worker, probe, case):
                found = self._probe(worker, probe, 4 * times[-1] if times else 0.0)
            if not found:
                continue
            seconds, disturbed, preparing = found
            shapes.append(probe.shape)
            times.append(seconds)
            if probe == case:
                return Prediction(seconds, disturbed, preparing)
            if len(times) > 1 and preparing > _TOO_LONG:
                break
            # A time that does not grow with the size is an overhead or a stall, and must not be scaled up.
            if len(times) > 1 and seconds > self._longest_probe and (seconds > 2 * times[-2] or seconds > _TOO_LONG):
                break
        seconds = float(CostModel.fit(shapes[-3:], times[-3:], WORK_ONLY).predict(case.shape))
        return Prediction(min(seconds, self._at_most(case)), disturbed, preparing * case.n_train / probe.n_train)

    def _probe(self, worker: Worker, probe: Case, expected: float) -> Prediction:
        with self.holding(worker, probe) as preparing:
            found = self.sample(worker, probe, expected, 0)
            # The first call may have compiled something, or started threads.
            if (first := min(found.samples)) > 2 * expected:
                found = self.sample(worker, probe, first, _LEAST_EFFORT)
                self.excuse_compiling(first, min(found.samples))
        if preparing > _SHORTEST_COMPILE:
            with self.holding(worker, probe) as again:
                self.excuse_compiling(preparing, again)
                preparing = min(preparing, again)
        if not found.disturbed and self.plan.kernels[probe.kernel].role != "user":
            self._seen.setdefault(_without_sizes(probe), {})[probe.shape] = min(found.samples)
        return Prediction(min(found.samples), found.disturbed, preparing)

    def excuse_compiling(self, first_call: float, later_call: float) -> None:
        if first_call > 2 * later_call + _SHORTEST_COMPILE:
            self.waited += first_call - later_call

    def _is_known(self, case: Case) -> bool:
        """A plain rung does the same work for every pair of rows, so one long enough probe at this width tells all."""
        kernel, seen = self.plan.kernels[case.kernel], self._seen.get(_without_sizes(case), {})
        if kernel.role != "rung" or kernel.exact or case.op == "query":
            return False
        return any(
            m <= case.n_test and n <= case.n_train and d == case.dims and seconds > self._longest_probe
            for (m, n, d), seconds in seen.items()
        )

    def _at_most(self, case: Case) -> float:
        """A bound from the shapes probed so far, as our kernels and the peers grow about linearly with each size."""
        bounds = (
            seconds * math.prod(max(1, wanted / size) for wanted, size in zip(case.shape, shape, strict=True))
            for shape, seconds in self._seen.get(_without_sizes(case), {}).items()
        )
        return min(bounds, default=math.inf)

    def check(self, worker: Worker, case: Case, expected: float, reordered: bool = False) -> Checked:
        """Call the case that the worker holds, and judge its result."""
        if case.k and self.plan.kernels[case.kernel].approximate:
            seconds, (_, indices) = self.ask(worker, case, expected, "observe", None, None, reordered, True)
            judgement = judge_recall(*self.inputs(case), case.metric, indices, self._farthest_neighbours(case, case.k))
            # A gap votes as the nearest that was found.
            return Checked(judgement, seconds, np.where(indices < 0, indices[:, :1], indices))
        truth = self.truth(case)
        seconds, parts = self.ask(worker, case, expected, "observe", truth.rows, truth.columns, reordered)
        judgement = truth.judge(parts, is_search=case.k is not None)
        if judgement.max_error is not None:
            judgement = judgement._replace(max_error=min(judgement.max_error, sys.float_info.max))
        return Checked(judgement, seconds, parts[1] if case.k else None)

    def _farthest_neighbours(self, case: Case, k: int) -> Array:
        """Each test row's distance to its k-th. Recall needs more rows than the oracle has time to search."""
        key = case.data, case.dtype, case.shape, case.metric, k
        if key not in self._farthest:
            started, inputs = time.monotonic(), self.inputs(case)
            indices = api.search(*inputs, k, metric=case.metric)[1]
            self._farthest[key] = distances_to(*inputs, indices[:, -1:], case.metric)
            self.waited += time.monotonic() - started
        return self._farthest[key]

    def named_bug(self, worker: Worker, case: Case) -> str:
        """Why the user's code was wrong on this case, if a known mistake explains it. The worker must be idle."""
        if self.plan.kernels[case.kernel].role == "user":
            with suppress(CaseError):
                inputs = cut_down(self.inputs(case), case.k)
                return self.ask(worker, case, case.slowest_plausible_seconds, "diagnose", asdict(case), inputs)
        return ""

    def check_again(self, worker: Worker, case: Case, expected: float) -> Judgement:
        """After earlier calls, which may have left state behind."""
        judgement = self.check(worker, case, expected, self.plan.kernels[case.kernel].role == "user").judgement
        if judgement.status.is_failure:
            return judgement._replace(reason=f"right at first, but not on a later call: {judgement.reason}")
        return judgement

    def accuracy(self, case: Case, indices: Array | None) -> float | None:
        """Of a majority vote among the neighbours, where the data has labels."""
        labels = self.plan.labels(case)
        return voting.accuracy(indices, *labels) if labels and indices is not None else None


def _without_sizes(case: Case) -> Case:
    return replace(case, n_test=0, n_train=0, dims=0)


def _probes(case: Case) -> list[Case]:
    """The case, with m and n halved again and again; smallest first."""
    probes = [case]
    while (last := probes[-1]).n_test * last.n_train > _SMALLEST_PROBE_PAIRS:
        probes.append(case.shrunk(-(-last.n_test // 2), -(-last.n_train // 2)))
    return probes[::-1]
