"""Checking and timing a plan's cases within its budget.

First each case's time is predicted, and the slowest are skipped until the rest fit. Then come the rounds.
In each, every kernel gets a fresh process, and the kernels take turns on each problem in a new order. A
drift in the machine's speed so falls on all alike, and the spread between rounds gives the intervals.
"""

import random
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from itertools import groupby

from knnbench.measure.prediction import Prediction, Predictor
from knnbench.measure.trial import Trials
from knnbench.measure.workers import Workers, fresh_workers, somewhere_to_cache
from knnbench.oracle.judge import worst
from knnbench.oracle.status import Skip, Status
from knnbench.plan.case import Case
from knnbench.plan.planner import Plan
from knnbench.store.environment import blas_libraries
from knnbench.store.run import Result, Run
from knnbench.worker.handle import CaseError, Worker

ROUNDS, FEWEST_ROUNDS = 5, 3
_SPARE_ROUNDS = 2  # to make up for those that other work disturbed
# Seconds. A call this long needs no call before it to warm the caches.
_SLOW = 1.0
_SLOW_SHARE = 1 / 1500  # of the budget; a longer call gets the fewest rounds
_FASTEST_FIRST = 3  # kernels of each problem that are admitted before the rest
# What counts as cheap, in even shares of the time. Few rungs come near theirs, so all those fit. Slow peers are many,
# and would leave no time for the fast ones on large problems.
_CHEAP, _CHEAP_PEER = 3, 0.3
_PLANNED_SHARE = 0.9  # of the time left; the rest absorbs what the predictions miss
_BASELINE_SHARE = 1 / 20  # of the budget, for one case
_OVERRUN = 1.2  # a whole case runs over its prediction, as its smaller probes fitted the caches
_LEAST_EFFORT, _MOST_EFFORT = 0.003, 0.1  # seconds of timing for a case in a round
_OVERHEAD = 0.003  # seconds of messages and waiting for a case in a round

# Called after each step with the stage's name, and the share of it that is done.
Progress = Callable[[str, float], None]


def _is_unsettled(result: Result) -> bool:
    """Another round may turn a doubtful time into one that counts."""
    return result.disturbed or (bool(result.disturbed_rounds) and result.clean_rounds < 2)


class Sweep:
    """`start_workers` and `clock` can be replaced, so that the scheduling is tested on made-up times."""

    def __init__(
        self,
        plan: Plan,
        run: Run,
        progress: Progress,
        reserved: float = 0.0,
        start_workers: Callable[..., AbstractContextManager[Workers]] = fresh_workers,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.plan, self.run, self.progress, self.trials = plan, run, progress, Trials(plan)
        self.start_workers, self.clock = start_workers, clock
        self.deadline = clock() + plan.budget - reserved
        self.expected: dict[Case, Prediction] = {}
        self.spent: dict[Case, float] = {}  # seconds that its last round took
        self.rounds, self.effort = ROUNDS, _LEAST_EFFORT

    def measure(self) -> None:
        with somewhere_to_cache() as variables:
            self._measure(variables)

    def _measure(self, variables: dict[str, str]) -> None:
        todo = [r for r in self.run.results if r.is_pending or (r.timed and r.clean_rounds < ROUNDS)]
        started = self.clock()
        with self.start_workers(self.plan, todo, variables) as workers:
            starting = self.clock() - started
            todo = self._admit(self._predict(todo, workers), starting)
            self._round(0, todo, workers)
            self._note_libraries(workers)
        for number in range(1, self.rounds + _SPARE_ROUNDS):
            if due := self._due(todo, number, starting):
                with self.start_workers(self.plan, due, variables) as workers:
                    self._round(number, due, workers)

    def _left(self) -> float:
        return self.deadline + self.trials.waited - self.clock()

    def _rounds_for(self, result: Result) -> int:
        expected = self.expected[result.case]
        is_slow = expected.seconds + expected.preparing > min(_SLOW, _SLOW_SHARE * self.plan.budget)
        return min(FEWEST_ROUNDS, self.rounds) if is_slow else self.rounds

    def _due(self, todo: list[Result], number: int, starting: float) -> list[Result]:
        """The cases of a round. If time runs short the quickest stay, as the contests among them are closest."""
        waiting = [result for result in todo if result.timed and len(result.samples) == number]
        # Two rounds are the fewest that give an interval, so only later ones give way to the deadline.
        may_retake = self.trials.retaking_left > self.plan.budget / 10
        kept = {result.case for result in waiting if number < 2 or (may_retake and _is_unsettled(result))}
        spare = self._left() - starting
        for result in sorted(waiting, key=lambda result: self.spent.get(result.case, 0)):
            spent, rounds = self.spent.get(result.case, 0), self._rounds_for(result) - len(result.round_seconds)
            if rounds > 0 and spent < spare and number < self.rounds:
                kept.add(result.case)
                spare -= spent * rounds
        return [result for result in waiting if result.case in kept]

    def _attempt(self, result: Result, step: Callable[[Result, Worker], None], workers: Workers) -> None:
        worker = workers[result.case.kernel, result.case.threads]
        try:
            step(result, worker)
        except CaseError as error:
            # Being skipped late takes nothing from what was measured already; a failure does.
            if error.status is not Status.SKIPPED or not result.timed:
                result.status, result.reason, result.skip = error.status, error.reason, error.skip
                result.discard_rounds()
        if result.status is Status.WRONG:
            result.reason = self.trials.named_bug(worker, result.case) or result.reason

    def _predict(self, todo: list[Result], workers: Workers) -> list[Result]:
        predictor = Predictor(self.trials)

        def predict(result: Result, worker: Worker) -> None:
            case = result.case
            self.trials.require_possible(case)
            if self._left() < self.plan.budget / 4:
                raise CaseError(Status.SKIPPED, "over the budget: no time was left to try it", skip=Skip.OVER_BUDGET)
            self.expected[case] = predictor.predict(worker, case)

        for done, result in enumerate(todo):
            self.progress("Compiling and sizing up", done / len(todo))
            self._attempt(result, predict, workers)
        return [result for result in todo if result.case in self.expected]

    def _cost(self, result: Result) -> float:
        """The seconds that its remaining rounds will take."""
        seconds, rounds = self.expected[result.case].seconds, self._rounds_for(result) - len(result.samples)
        timing = seconds if seconds > _SLOW else seconds + max(seconds, _LEAST_EFFORT, min(3 * seconds, 0.01))
        judging = 0 if result.samples else 2 * seconds
        each = _OVERRUN * timing + _OVERHEAD + result.case.input_bytes / 2e9 + self.expected[result.case].preparing
        return rounds * each + judging if rounds > 0 else 0.0

    def _admit(self, todo: list[Result], starting: float) -> list[Result]:
        """Keep the cheapest cases that fit, and spend what is then spare on longer timings."""
        if 2 * starting * ROUNDS > self._left():
            self.rounds = min(FEWEST_ROUNDS, ROUNDS)
        # A fresh process costs about as much again in loading compiled code as in starting.
        spare = max(_PLANNED_SHARE * self._left() - 2 * starting * (self.rounds - 1), self._left() / 2)
        for result in self._by_priority(todo, spare):
            if (cost := self._cost(result)) <= spare:
                spare -= cost
            elif not result.timed:
                in_all = f", and {cost:,.0f} s in all" if cost > 1 else ""
                result.skip, result.reason = Skip.OVER_BUDGET, f"over the budget: {self.expected[result.case]}{in_all}"
        kept = [result for result in todo if result.timed or result.is_pending]
        self.effort = min(_LEAST_EFFORT + 0.5 * spare / max(1, len(kept) * self.rounds), _MOST_EFFORT)
        return kept

    def _by_priority(self, todo: list[Result], spare: float) -> list[Result]:
        """First what costs next to nothing; then each problem's fastest kernels, so that no shape goes unmeasured,
        and the baseline where it is affordable, as every speedup needs it; then the rest."""
        places: dict[Case, int] = {}
        for _, rivals in groupby(todo, lambda result: result.case.problem):
            places |= {result.case: place for place, result in enumerate(sorted(rivals, key=self._cost), 1)}
        baseline = self.plan.baseline or next(iter(self.plan.kernels))

        def priority(result: Result) -> tuple[int, float]:
            cost = self._cost(result)
            if result.case.kernel == baseline and cost < _BASELINE_SHARE * spare:
                return 1, cost
            shares = _CHEAP_PEER if self.plan.kernels[result.case.kernel].role == "peer" else _CHEAP
            return (0 if cost < shares * spare / len(todo) else min(places[result.case], _FASTEST_FIRST + 1)), cost

        return sorted(todo, key=priority)

    def _round(self, number: int, todo: list[Result], workers: Workers) -> None:
        shuffler, done = random.Random(number), 0
        for _, rivals in groupby(todo, lambda result: result.case.problem):
            due = [result for result in rivals if len(result.samples) == number]
            for result in shuffler.sample(due, len(due)):
                self.progress("Checking and timing", min(1, (number + done / len(todo)) / self.rounds))
                done += 1
                if number >= 2 and self._left() < 0 and not _is_unsettled(result):
                    continue
                self._attempt(result, self._time, workers)

    def _time(self, result: Result, worker: Worker) -> None:
        case, trials, expected = result.case, self.trials, self.expected[result.case].seconds
        if not result.samples and expected > self._left():
            reason = f"over the budget: {self.expected[case]}, and earlier cases ran over"
            raise CaseError(Status.SKIPPED, reason, skip=Skip.OVER_BUDGET)
        # Our own kernels keep no state, so one round's checks do for all. A user's function is checked in each.
        judged = not result.samples or (worker.kernel.role == "user" and expected < _SLOW)
        trials.warm_up(worker, case)
        left = self._left()  # what a process does once is not this case's cost
        with trials.holding(worker, case) as preparing:
            if judged:
                before = trials.check(worker, case, expected)
                if before.judgement.status.is_failure:
                    return result.record(before.judgement)
            # On a GPU, a first call at full size may compile or tune.
            elif expected < _SLOW or worker.kernel.on_gpu:
                trials.ask(worker, case, expected, "time_block", 1)
            found = trials.sample(worker, case, before.seconds if judged else expected, self.effort)
            if judged:
                trials.excuse_compiling(before.seconds, min(found.samples))
                judgement = worst(before.judgement, trials.check_again(worker, case, min(found.samples)))
                if not result.samples:
                    result.accuracy = trials.accuracy(case, before.indices)
                if not result.samples or judgement.status.severity > result.status.severity:
                    result.record(judgement)
        self.spent[case] = left - self._left()
        if not result.is_failure:
            result.add_round(found.samples, found.disturbed, found.pace)
            if case.op == "query":
                # A build is one call that is never taken again, and compiling or other work can only lengthen it.
                result.build_seconds = min(preparing, result.build_seconds or preparing)
        if not found.disturbed:
            self.expected[case] = Prediction(min(found.samples), False, preparing)

    def _note_libraries(self, workers: Workers) -> None:
        found = set(self.run.environment["blas"])
        for worker in workers.values():
            described = self.run.kernels[worker.kernel.name]
            described["source"] = described["source"] or worker.source_code
            if worker.warmed:
                with suppress(CaseError):
                    pools, gpu = worker.ask("hardware")
                    found.update(blas_libraries(pools))
                    self.run.environment |= {"gpu": gpu} if gpu else {}
        self.run.environment["blas"] = sorted(found)
