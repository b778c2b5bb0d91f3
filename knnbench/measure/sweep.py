"""Checking and timing a plan's cases within its budget.

First each case's time is predicted, and the dearest are skipped until the rest fit. Then come the rounds.
In each, every kernel gets a fresh process, and the kernels take turns on each problem in a new order. A
drift in the machine's speed so falls on all alike, and the spread between rounds gives the intervals.
"""

import os
import random
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import groupby
from os.path import expanduser
from tempfile import TemporaryDirectory

from knnbench.measure.trial import Trials, as_prediction
from knnbench.oracle.status import Skip, Status
from knnbench.plan.planner import Plan
from knnbench.store.environment import PACKAGE, blas_libraries
from knnbench.store.run import Result, Run
from knnbench.worker.handle import CaseError, Worker

ROUNDS, FEWEST_ROUNDS = 5, 3
# A call this long needs no call before it to warm the caches, and fewer rounds.
_SLOW = 1.0
_FIRST_IN_LINE = 3
_OVERRUN = 1.3  # a whole case leaves the caches that its probes stayed in
_LEAST_EFFORT, _MOST_EFFORT = 0.004, 0.1  # seconds of timing for a case in a round

Workers = dict[tuple[str, int | None], Worker]
# Called after each step with the stage's name, and the share of it that is done.
Progress = Callable[[str, float], None]


@contextmanager
def _somewhere_to_cache() -> Iterator[dict[str, str]]:
    """Variables for the workers. Where numba has no folder of its own, each round would compile afresh."""
    if os.environ.get("NUMBA_CACHE_DIR") or any(os.access(path, os.W_OK) for path in (PACKAGE, expanduser("~"))):
        yield {}
        return
    with TemporaryDirectory(prefix="knnbench-") as folder:
        yield {"NUMBA_CACHE_DIR": folder}


@contextmanager
def fresh_workers(plan: Plan, results: list[Result], variables: Mapping[str, str] = {}) -> Iterator[Workers]:
    keys = dict.fromkeys((result.case.kernel, result.case.threads) for result in results)

    def start(worker: Worker) -> None:
        with suppress(CaseError):  # its first case will meet this again, and report it
            worker.start()

    with ThreadPoolExecutor(4) as starters, ExitStack() as stack:
        workers = {key: stack.enter_context(Worker(plan.kernels[key[0]], key[1], variables)) for key in keys}
        # Imports run side by side, and all are over before anything is timed.
        list(starters.map(start, workers.values()))
        yield workers


class Sweep:
    def __init__(self, plan: Plan, run: Run, progress: Progress, reserved: float = 0.0) -> None:
        self.run, self.progress, self.trials = run, progress, Trials(plan)
        self.deadline = time.monotonic() + plan.budget - reserved
        self.expected: dict[int, float] = {}  # seconds per call, by id of result
        self.spent: dict[int, float] = {}  # seconds that its last round took, likewise
        self.rounds, self.effort = ROUNDS, _LEAST_EFFORT

    def measure(self) -> None:
        with _somewhere_to_cache() as variables:
            self._measure(variables)

    def _measure(self, variables: dict[str, str]) -> None:
        plan = self.trials.plan
        todo = [
            r for r in self.run.results if r.is_skipped_for(Skip.NOT_REACHED) or (r.timed and len(r.samples) < ROUNDS)
        ]
        started = time.monotonic()
        with fresh_workers(plan, todo, variables) as workers:
            starting = time.monotonic() - started
            self.trials.waited += starting
            todo = self._admit(self._predict(todo, workers), starting)
            self._round(0, todo, workers)
            self._note_libraries(workers)
        for number in range(1, self.rounds):
            due = [r for r in todo if r.timed and len(r.samples) == number < self._rounds_for(r)]
            # Two rounds are the fewest that give an interval, so only later ones give way to the deadline.
            if due := due if number == 1 else self._affordable(due, number):
                with fresh_workers(plan, due, variables) as workers:
                    self._round(number, due, workers)

    def _left(self) -> float:
        return self.deadline + self.trials.waited - time.monotonic()

    def _rounds_for(self, result: Result) -> int:
        return FEWEST_ROUNDS if self.expected[id(result)] > _SLOW else self.rounds

    def _affordable(self, due: list[Result], number: int) -> list[Result]:
        """If time runs short, the quick cases keep all their rounds, as they are the ones that are close."""
        spare, kept = self._left(), set()
        for result in sorted(due, key=lambda result: self.spent.get(id(result), 0)):
            if (spent := self.spent.get(id(result), 0)) < spare:
                kept.add(id(result))
                spare -= spent * (self._rounds_for(result) - number)
        return [result for result in due if id(result) in kept]

    def _attempt(self, result: Result, step: Callable[..., None], *arguments: object) -> bool:
        try:
            step(*arguments)
        except CaseError as error:
            # Being skipped late takes nothing from what was measured already; a failure does.
            if error.status is not Status.SKIPPED or not result.timed:
                result.status, result.reason, result.samples = error.status, error.reason, []
                result.skip = error.skip
            return False
        return True

    def _predict(self, todo: list[Result], workers: Workers) -> list[Result]:
        def predict(result: Result) -> None:
            case = result.case
            self.trials.require_possible(case)
            if self._left() < self.trials.plan.budget / 4:
                raise CaseError(Status.SKIPPED, "over the budget: no time was left to try it", skip=Skip.OVER_BUDGET)
            self.expected[id(result)] = self.trials.predict(workers[case.kernel, case.threads], case)

        kept = []
        for done, result in enumerate(todo):
            self.progress("Compiling and sizing up", done / len(todo))
            if self._attempt(result, predict, result):
                kept.append(result)
        return kept

    def _admit(self, todo: list[Result], starting: float) -> list[Result]:
        """Keep the cheapest cases that fit, and spend what is then spare on longer timings."""
        if 2 * starting * ROUNDS > self._left():
            self.rounds = FEWEST_ROUNDS

        def cost(result: Result) -> float:
            seconds, rounds = self.expected[id(result)], self._rounds_for(result) - len(result.samples)
            calls = 1.4 * seconds if seconds > _SLOW else seconds + max(seconds, _LEAST_EFFORT)
            return max(0, rounds) * (_OVERRUN * calls + 0.003 + result.case.input_bytes / 1e9)

        spare = max(self._left() - 1.5 * starting * (self.rounds - 1), self._left() / 2)
        # A problem's few fastest kernels come before any problem's slow ones, so that no shape goes unmeasured.
        ranked = [sorted(rivals, key=cost) for _, rivals in groupby(todo, lambda result: result.case.problem)]
        fastest = [result for rivals in ranked for result in rivals[:_FIRST_IN_LINE]]
        others = [result for rivals in ranked for result in rivals[_FIRST_IN_LINE:]]
        for result in sorted(fastest, key=cost) + sorted(others, key=cost):
            if cost(result) <= spare:
                spare -= cost(result)
            elif not result.timed:
                result.skip = Skip.OVER_BUDGET
                result.reason = f"over the budget: {as_prediction(self.expected[id(result)])}"
                result.reason += f", and {cost(result):,.0f} s in all" * (cost(result) > 1)
        kept = [result for result in todo if result.timed or result.is_skipped_for(Skip.NOT_REACHED)]
        self.effort = min(_LEAST_EFFORT + 0.5 * spare / max(1, len(kept) * self.rounds), _MOST_EFFORT)
        return kept

    def _round(self, number: int, todo: list[Result], workers: Workers) -> None:
        shuffler, done = random.Random(number), 0
        for _, rivals in groupby(todo, lambda result: result.case.problem):
            due = [result for result in rivals if len(result.samples) == number]
            if number >= 2 and self._left() < 0:
                return
            for result in shuffler.sample(due, len(due)):
                self.progress("Checking and timing", (number + done / len(todo)) / self.rounds)
                started = time.monotonic()
                self._attempt(result, self._time, result, workers[result.case.kernel, result.case.threads])
                self.spent[id(result)] = time.monotonic() - started
                done += 1

    def _time(self, result: Result, worker: Worker) -> None:
        case, trials, expected = result.case, self.trials, self.expected[id(result)]
        if not result.samples and expected > self._left():
            raise CaseError(
                Status.SKIPPED, "over the budget: earlier cases took longer than predicted", skip=Skip.OVER_BUDGET
            )
        trials.warm_up(worker, case)
        with worker.holding(case, trials.inputs(case)):
            judgement, seconds, accuracy = trials.check(worker, case, expected, vote=not result.samples)
            if judgement.status is Status.WRONG:
                samples = []
            # On a card, a first call at full size may compile or tune.
            elif result.samples and min(result.samples[0]) > _SLOW and not worker.kernel.on_card:
                samples = [seconds]
            else:
                samples = trials.ask(worker, case, seconds + self.effort, "sample", self.effort, expected)
        if judgement.status is not Status.OK or not result.samples:
            result.status, result.reason, result.max_error, result.recall = judgement
        if not result.samples:
            result.accuracy = accuracy
        result.samples = [*result.samples, samples] if samples else []
        if samples:
            self.expected[id(result)] = min(samples)

    def _note_libraries(self, workers: Workers) -> None:
        found = set(self.run.environment["blas"])
        for worker in workers.values():
            described = self.run.kernels[worker.kernel.name]
            described["source"] = described["source"] or worker.source_code
            if worker.warmed:
                with suppress(CaseError):
                    pools, card = worker.ask("hardware")
                    found.update(blas_libraries(pools))
                    self.run.environment |= {"gpu": card} if card else {}
        self.run.environment["blas"] = sorted(found)
