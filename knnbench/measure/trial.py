"""What can be done with one case in one worker: warm it up, check it, time it."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from knnbench.data.synthetic import Inputs
from knnbench.kernels import api
from knnbench.kernels.contract import Array
from knnbench.kernels.memory import ALWAYS_FITS, format_bytes, free_bytes
from knnbench.knn import voting
from knnbench.oracle.judge import Judgement, Truth
from knnbench.oracle.recall import distances_to, judge_recall
from knnbench.oracle.status import Skip, Status
from knnbench.plan.case import Case
from knnbench.plan.planner import Plan
from knnbench.worker.diagnosing import cut_down
from knnbench.worker.handle import STARTING_LIMIT, CaseError, Worker
from knnbench.worker.stopwatch import Sampled

SHORTEST_COMPILE = 0.3  # seconds; loading compiled code is quicker, and is part of the budget
_QUICK_REFUSAL = 1.0  # seconds
_PATIENCE = 3.0  # seconds that one measurement waits for other work to pause
_SLOWEST_PREPARING = 0.01  # seconds for each training row, beyond which building an index counts as hung
_MOST_CACHED_BYTES = 1 << 29
_MOST_HANGS_IN_A_ROW = 4
_JUDGING_BYTES = 250  # for each training row: the oracle's distances, and the arrays that compare them


class Checked(NamedTuple):
    judgement: Judgement
    seconds: float
    indices: Array | None


class Trials:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.waited = 0.0  # seconds lost to compiling, hangs and other work, which the budget does not count
        self.retaking_left = plan.budget  # the seconds that disturbed blocks may still cost
        self._inputs: dict[tuple[object, ...], Inputs] = {}
        self._truths: dict[tuple[object, ...], Truth] = {}
        self._farthest: dict[tuple[object, ...], Array] = {}
        self._best_pace: float | None = None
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
            raise CaseError(Status.SKIPPED, reason, skip=Skip.UNSUPPORTED)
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

    def ask(self, worker: Worker, case: Case, expected: float, request: str, *arguments: object) -> Any:
        """A request that runs the kernel, and should take about `expected` seconds."""
        with self._counting_hangs(case, limit := self._time_limit(case) + 10 * expected):
            answer = worker.ask(request, *arguments, limit=limit)
        if case in self._untried:
            self._untried.remove(case)
            self._hangs[case.kernel] = 0
        return answer

    @contextmanager
    def holding(self, worker: Worker, case: Case) -> Iterator[float]:
        """`Worker.holding`, with the case's inputs. Preparing a query runs the kernel, so it too may hang."""
        limit = self._time_limit(case) + _SLOWEST_PREPARING * case.n_train if case.op == "query" else STARTING_LIMIT
        with ExitStack() as stack:
            with self._counting_hangs(case, limit):
                preparing = stack.enter_context(worker.holding(case, self.inputs(case), limit))
            yield preparing if case.op == "query" else 0.0

    def _time_limit(self, case: Case) -> float:
        """`--timeout` is for the user's function. Our own kernels may stop to compile a path for this shape."""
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
            small = case.halvings()[0]
            with self.excusing_a_part(worker, small, case), self.holding(worker, small):
                self.ask(worker, small, 0, "time_block", 1)
            worker.warmed.add(key)

    @contextmanager
    def excusing_a_part(self, worker: Worker, part: Case, case: Case) -> Iterator[None]:
        """The user's code may refuse a small part and take the whole, as an index that needs rows to train on does.

        If it fails on the whole too, the reason then has the sizes that the user asked for.
        """
        started = time.monotonic()
        try:
            yield
        except CaseError as error:
            if part == case or worker.kernel.role != "user" or not worker.is_running or not error.status.is_failure:
                raise
            if time.monotonic() - started > _QUICK_REFUSAL:  # so the whole might take hours to fail
                reason = f"on a trial at {'×'.join(map(str, part.shape))}: {error.reason}"
                raise CaseError(error.status, reason, worker=error.worker) from None

    def sample(self, worker: Worker, case: Case, expected: float, effort: float, rough: bool = False) -> Sampled:
        """Time the case that the worker holds, for `effort` seconds or one clean call.

        A `rough` time is not repeated on a slowed core.
        """
        patience = min(max(_PATIENCE, 2 * expected), self.retaking_left / 2)
        request = effort, patience, None if rough else self._best_pace
        found = Sampled(*self.ask(worker, case, expected + effort + patience / 10, "sample", *request))
        self._best_pace = min(found.pace, self._best_pace or found.pace)
        self.retaking_left = max(0.0, self.retaking_left - found.lost)
        self.waited += found.lost
        return found

    def excuse_compiling(self, first_call: float, later_call: float) -> None:
        if first_call > 2 * later_call + SHORTEST_COMPILE:
            self.waited += first_call - later_call

    def check(self, worker: Worker, case: Case, expected: float, reordered: bool = False) -> Checked:
        """Call the case that the worker holds, and judge its result."""
        if case.k and self.plan.kernels[case.kernel].approximate:
            seconds, (_, indices) = self.ask(worker, case, expected, "observe", None, None, reordered, True)
            judgement = judge_recall(*self.inputs(case), case.metric, indices, self._farthest_neighbours(case, case.k))
            # A missing neighbour, marked -1, votes as the nearest one does.
            return Checked(judgement, seconds, np.where(indices < 0, indices[:, :1], indices))
        truth = self.truth(case)
        seconds, parts = self.ask(worker, case, expected, "observe", truth.rows, truth.columns, reordered)
        judgement = truth.judge(parts, is_search=case.k is not None)
        if judgement.max_error is not None:
            judgement = judgement._replace(max_error=min(judgement.max_error, sys.float_info.max))
        return Checked(judgement, seconds, parts[1] if case.k else None)

    def _farthest_neighbours(self, case: Case, k: int) -> Array:
        """Each test row's distance to its k-th neighbour. Our exact search finds it, as the oracle is too slow."""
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
