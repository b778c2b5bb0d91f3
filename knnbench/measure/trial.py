"""What can be done with one case in one worker: warm it up, check it, predict its time."""

import sys
from typing import Any

import numpy as np

from knnbench.data.synthetic import Inputs
from knnbench.kernels.memory import ALWAYS_FITS, format_bytes, free_bytes
from knnbench.knn import voting
from knnbench.measure.cost import WORK_ONLY, CostModel
from knnbench.oracle.judge import Judgement, Truth
from knnbench.oracle.status import Status
from knnbench.plan.case import Case
from knnbench.plan.planner import Plan
from knnbench.worker.handle import STARTING_LIMIT, CaseError, Worker

_NOTICEABLE, _TOO_LONG = 0.002, 1.0
_SMALLEST_PROBE_PAIRS = 1000
_MOST_HANGS_IN_A_ROW = 4
_JUDGING_BYTES = 250  # for each training row: the oracle's distances, and the arrays that compare them


class Trials:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.waited = 0.0  # on compilers and hangs, which is no case's fault and not the budget's loss
        self._inputs: dict[tuple[object, ...], Inputs] = {}
        self._truths: dict[tuple[object, ...], Truth] = {}
        # A longer probe predicts better. All together they may take about a tenth of the budget.
        self._longest_probe = min(max(plan.budget / len(plan.cases) / 30, 0.01), 0.2)
        self._hangs: dict[str, int] = {}
        self._untried = set(plan.cases)

    def inputs(self, case: Case) -> Inputs:
        key = case.data, case.dtype, case.shape
        if key not in self._inputs:
            if sum(test.nbytes + train.nbytes for test, train in self._inputs.values()) > 1 << 28:
                self._inputs.clear()
            self._inputs[key] = self.plan.inputs(case)
        return self._inputs[key]

    def truth(self, case: Case) -> Truth:
        key = case.data, case.dtype, case.shape, case.metric
        if key not in self._truths:
            self._truths[key] = Truth.of(*self.inputs(case), case.metric)
        return self._truths[key]

    def require_possible(self, case: Case) -> None:
        kernel = self.plan.kernels[case.kernel]
        if reason := kernel.lacks(case.op, case.metric, case.dtype):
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
        if case.slowest_plausible_seconds > limit and (seconds := self.predict(worker, case)) > limit:
            raise CaseError(Status.SKIPPED, f"{as_prediction(seconds)}, and the limit is {limit:g} s")

    def ask(self, worker: Worker, case: Case, expected: float, request: str, *arguments: object) -> Any:
        """A request that runs the kernel, and should take about `expected` seconds."""
        # Only the user's function is suspect. Ours may stop to compile a path for this shape.
        patience = self.plan.timeout if self.plan.kernels[case.kernel].role == "user" else STARTING_LIMIT
        limit = patience + 10 * expected
        try:
            answer = worker.ask(request, *arguments, limit=limit)
        except CaseError as error:
            if error.hung:
                self._hangs[case.kernel] = self._hangs.get(case.kernel, 0) + 1
                self.waited += limit
            raise
        if case in self._untried:
            self._untried.remove(case)
            self._hangs[case.kernel] = 0
        return answer

    def warm_up(self, worker: Worker, case: Case) -> None:
        if (key := (case.op, case.metric, case.dtype)) not in worker.warmed:
            small = _probes(case)[0]
            with worker.holding(small, self.inputs(small)):
                self.ask(worker, small, 0, "time_block", 1)
            worker.warmed.add(key)

    def predict(self, worker: Worker, case: Case) -> float:
        """Seconds per call: from ever larger parts of the case, until one is the whole or takes long enough."""
        shapes = []
        times: list[float] = []
        for probe in _probes(case):
            with worker.holding(probe, self.inputs(probe)):
                expected = 4 * times[-1] if times else 0.0
                seconds = self.ask(worker, probe, expected, "time_block", 1)
                # The first call may have compiled something.
                if seconds > max(_NOTICEABLE, 2 * expected):
                    first, seconds = seconds, self.ask(worker, probe, seconds, "time_block", 1)
                    self.waited += max(0.0, first - seconds)
                    seconds = min(first, seconds)
            shapes.append(probe.shape)
            times.append(seconds)
            if probe == case:
                return seconds
            # A time that does not grow with the size is an overhead or a stall, and must not be scaled up.
            if len(times) > 1 and seconds > self._longest_probe and (seconds > 2 * times[-2] or seconds > _TOO_LONG):
                break
        return float(CostModel.fit(shapes[-3:], times[-3:], WORK_ONLY).predict(case.shape))

    def check(
        self, worker: Worker, case: Case, expected: float, vote: bool = False
    ) -> tuple[Judgement, float, float | None]:
        """Call the case that the worker holds. Returns the judgement, the seconds and the vote's accuracy."""
        truth, labels = self.truth(case), self.plan.labels(case) if vote else None
        seconds, distances, indices, everyone = self.ask(worker, case, expected, "observe", truth.rows, bool(labels))
        judgement = truth.judge(distances, indices)
        if judgement.max_error is not None:
            judgement = judgement._replace(max_error=min(judgement.max_error, sys.float_info.max))
        return judgement, seconds, voting.accuracy(everyone, *labels) if labels and case.k else None


def as_prediction(seconds: float) -> str:
    return f"predicted to take {float(f'{seconds:.2g}'):,.12g} s a call"


def _probes(case: Case) -> list[Case]:
    """The case, with m and n halved again and again; smallest first."""
    probes = [case]
    while (last := probes[-1]).n_test * last.n_train > _SMALLEST_PROBE_PAIRS:
        probes.append(case.shrunk(-(-last.n_test // 2), -(-last.n_train // 2)))
    return probes[::-1]
