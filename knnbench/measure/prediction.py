"""Predicting a case's time from parts of it, so that what cannot fit is skipped before it is run."""

import math
from typing import NamedTuple

from knnbench.measure.cost import WORK_ONLY, CostModel
from knnbench.measure.trial import SHORTEST_COMPILE, Trials
from knnbench.oracle.status import Status
from knnbench.plan.case import Case, Shape
from knnbench.worker.handle import CaseError, Worker

# Seconds per call. A quicker call needs no prediction, and a slower probe is the last.
_NOTICEABLE, _TOO_LONG = 0.002, 1.0
_LEAST_EFFORT = 1e-6  # seconds; a short call then gets its fewest blocks


class Prediction(NamedTuple):
    seconds: float  # per call
    disturbed: bool
    preparing: float = 0.0  # seconds, for a query

    def __str__(self) -> str:
        words = f"predicted to take {float(f'{self.seconds:.2g}'):,.12g} s a call"
        if self.preparing > self.seconds:
            words += f" and {float(f'{self.preparing:.2g}'):,.12g} s to prepare"
        return f"{words} beside other work" if self.disturbed else words


class Predictor:
    def __init__(self, trials: Trials) -> None:
        self.trials, plan = trials, trials.plan
        # A longer probe predicts better. All together they may take about a tenth of the budget.
        self._longest_probe = min(max(plan.budget / len(plan.cases) / 30, _NOTICEABLE), 0.2)
        self._seen: dict[Case, dict[Shape, float]] = {}  # seconds per call, by the case without its sizes

    def require_within(self, worker: Worker, case: Case, limit: float) -> None:
        """That one call takes no more than `limit` seconds. Only a case that might is probed."""
        if case.slowest_plausible_seconds > limit and (prediction := self.predict(worker, case)).seconds > limit:
            raise CaseError(Status.SKIPPED, f"{prediction}, and the limit is {limit:g} s")

    def predict(self, worker: Worker, case: Case) -> Prediction:
        """From ever larger parts of the case, until one is the whole or takes long enough."""
        probes = case.halvings()
        if self._at_most(case) < _NOTICEABLE or self._is_known(case):
            return Prediction(self._at_most(case), False)
        # Parts that are known to be quick tell nothing new.
        quick = sum(self._at_most(probe) < self._longest_probe for probe in probes)
        shapes = []
        times: list[float] = []
        for probe in probes[max(0, quick - 1) :]:
            found = None
            with self.trials.excusing_a_part(worker, probe, case):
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
        with self.trials.holding(worker, probe) as preparing:
            found = self.trials.sample(worker, probe, expected, 0, rough=True)
            # The first call may have compiled something, or started threads.
            if (first := min(found.samples)) > 2 * expected:
                found = self.trials.sample(worker, probe, first, _LEAST_EFFORT, rough=True)
                self.trials.excuse_compiling(first, min(found.samples))
        if preparing > SHORTEST_COMPILE:
            with self.trials.holding(worker, probe) as again:
                self.trials.excuse_compiling(preparing, again)
                preparing = min(preparing, again)
        if not found.disturbed and self.trials.plan.kernels[probe.kernel].role != "user":
            self._seen.setdefault(probe.unsized, {})[probe.shape] = min(found.samples)
        return Prediction(min(found.samples), found.disturbed, preparing)

    def _is_known(self, case: Case) -> bool:
        """A plain rung does the same work for every pair of rows, so one long enough probe at this width tells all."""
        kernel, seen = self.trials.plan.kernels[case.kernel], self._seen.get(case.unsized, {})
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
            for shape, seconds in self._seen.get(case.unsized, {}).items()
        )
        return min(bounds, default=math.inf)
