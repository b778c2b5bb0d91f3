"""Timing two revisions against each other.

Each pair is two fresh processes, one per side. They take turns on a case in short blocks, in the order
A B B A, so that drift and a busy neighbour fall on both. A pair gives one ratio for each case that is
still undecided, and pairs are added until none is left or the time is up.
"""

import math
import random
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from knnbench.analysis import verdict
from knnbench.analysis.intervals import UNKNOWN, Estimate
from knnbench.compare.cases import hard_variants
from knnbench.compare.repository import Repository
from knnbench.compare.side import Side, SideWorker
from knnbench.errors import InputError
from knnbench.measure.preflight import require_a_possible_case
from knnbench.measure.sweep import Progress
from knnbench.measure.trial import Trials
from knnbench.oracle.judge import Judgement
from knnbench.plan.case import Case
from knnbench.plan.planner import Plan
from knnbench.worker.handle import CaseError

_BLOCK = 0.002
# Seconds on a case in a pair: little at first, and more once it has proved borderline.
_FIRST_EFFORT, _LATER_EFFORT = 0.1, 0.25
_REGRESSIONS = ("slower", "inexact", "wrong", "failed")


@dataclass
class Outcome:
    case: Case
    verdict: str = "undecided"
    reason: str = ""
    ratio: Estimate = UNKNOWN  # HEAD's time over BASE's
    log_ratios: list[float] = field(default_factory=list)
    base_seconds: list[float] = field(default_factory=list)


@dataclass
class Comparison:
    base: str
    head: str
    outcomes: list[Outcome]
    head_error: str | None = None  # why HEAD does not import

    @property
    def regressions(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.verdict in _REGRESSIONS]

    @property
    def undecided(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.verdict == "undecided"]

    @property
    def exit_status(self) -> int:
        unknown = any(outcome.verdict in ("undecided", "skipped") for outcome in self.outcomes)
        return 1 if self.regressions else 125 if unknown else 0


def compare(base: str, head: str | None, plan: Plan, progress: Progress) -> Comparison:
    require_a_possible_case(plan)
    repository = Repository()
    revisions = {"BASE": base, "HEAD": head}
    commits = {name: revision and repository.commit(revision) for name, revision in revisions.items()}
    with tempfile.TemporaryDirectory(prefix="knnbench-") as folder:
        sides = []
        for name, commit in commits.items():
            label = f"{revisions[name]} ({commit[:8]})" if commit else "the working tree"
            sides.append(side := Side(name, label, repository.root, Path(folder).resolve() / name.lower()))
            repository.export(commit, side.copy)
        return _Pairs(plan, sides, progress).run()


class _Pairs:
    def __init__(self, plan: Plan, sides: list[Side], progress: Progress) -> None:
        self.plan, self.sides, self.progress = plan, sides, progress
        self.trials, self.shuffler = Trials(plan), random.Random()
        self.comparison = Comparison(sides[0].label, sides[1].label, list(map(Outcome, plan.cases)))
        self.deadline = time.monotonic() + plan.budget

    def run(self) -> Comparison:
        comparison, pairs = self.comparison, 0
        while comparison.undecided and not comparison.head_error and (not pairs or time.monotonic() < self.deadline):
            with self._pair(first=not pairs) as workers:
                for outcome in comparison.undecided if not comparison.head_error else ():
                    self.progress(f"Pair {pairs + 1}", 1 - len(comparison.undecided) / len(comparison.outcomes))
                    if not pairs or time.monotonic() < self.deadline:
                        self._measure(outcome, workers)
            pairs += 1
        for outcome in comparison.undecided:
            if outcome.log_ratios:
                self._decide(outcome)
        return comparison

    @contextmanager
    def _pair(self, first: bool) -> Iterator[list[SideWorker]]:
        cases = [outcome.case for outcome in self.comparison.undecided]
        kernels = [self.plan.kernels[name] for name in dict.fromkeys(case.kernel for case in cases)]
        with ThreadPoolExecutor(2) as self.both, ExitStack() as stack:
            workers = [stack.enter_context(SideWorker(side, kernels, cases[0].threads)) for side in self.sides]
            base_error, head_error = (self.both.submit(worker.start) for worker in workers)
            for worker, error in zip(workers, (base_error.exception(), head_error.exception()), strict=True):
                if error and not isinstance(error, CaseError):
                    raise error
                if error and worker.side.name == "BASE":
                    raise InputError(f"BASE, {worker.side.label}, does not import: {self._tidy(str(error))}")
                if error:
                    self.comparison.head_error = self._tidy(str(error))
            if first and not self.comparison.head_error:
                self._note_missing(*workers)
            yield workers

    def _tidy(self, reason: str) -> str:
        for side in self.sides:
            reason = reason.replace(f"{side.copy}/", "")
        return reason

    def _note_missing(self, base: SideWorker, head: SideWorker) -> None:
        for outcome in self.comparison.outcomes:
            kernel = self.plan.kernels[outcome.case.kernel]
            if kernel.name in base.lacks and kernel.name in head.lacks:
                advice = "" if kernel.role == "user" else "; name your own function, as in --kernel dist.py:l2"
                raise InputError(f"neither revision has the kernel {kernel.name}{advice}")
            if kernel.name in base.lacks + head.lacks:
                outcome.verdict = "only in HEAD" if kernel.name in base.lacks else "only in BASE"

    def _measure(self, outcome: Outcome, workers: list[SideWorker]) -> None:
        case = outcome.case
        try:
            self.trials.require_possible(case)
            if not outcome.log_ratios:
                self.trials.require_within(workers[0], case, self.plan.budget)
                if not self._both_right(outcome, workers):
                    return
            with workers[0].holding(case, self.trials.inputs(case)), workers[1].holding(case, self.trials.inputs(case)):
                self._time(outcome, workers)
        except CaseError as error:
            outcome.verdict, outcome.reason = error.status, self._tidy(error.reason)
            if error.worker is workers[0]:  # which says nothing against HEAD
                outcome.verdict, outcome.reason = "skipped", f"BASE: {outcome.reason}"
            return
        if verdict.is_look(len(outcome.log_ratios)):
            self._decide(outcome)

    def _both_right(self, outcome: Outcome, workers: list[SideWorker]) -> bool:
        case = outcome.case
        for variant in [case, *(hard_variants(case) if self.plan.kernels[case.kernel].exact else [])]:
            self.trials.truth(variant)
            # Side by side, as this is where each side compiles.
            before, after = self.both.map(self._judge, workers, [variant] * 2)
            if "skipped" in (before.status, after.status):
                raise CaseError("skipped", before.reason or after.reason)
            worse = after.status.severity > before.status.severity
            where = "" if variant is case else f" on {variant.data} data"
            if worse or after.status in ("wrong", "failed"):
                raise CaseError(after.status, f"{after.reason}{where}; BASE: {before.status}")
            if before.status in ("wrong", "failed") and variant is case:
                outcome.verdict, outcome.reason = "fixed", self._tidy(f"BASE: {before.reason}")
                return False
        return True

    def _judge(self, worker: SideWorker, case: Case) -> Judgement:
        try:
            with worker.holding(case, self.trials.inputs(case)):
                return self.trials.check(worker, case, case.slowest_plausible_seconds)[0]
        except CaseError as error:
            return Judgement(error.status, error.reason)

    def _time(self, outcome: Outcome, workers: list[SideWorker]) -> None:
        case, core = outcome.case, len(outcome.log_ratios)
        expected = outcome.base_seconds[0] if outcome.base_seconds else case.slowest_plausible_seconds

        def block(side: int, loops: int, offset: int = 0) -> float:
            return self.trials.ask(workers[side], case, loops * expected, "time_block_at", loops, core, offset)

        # This loads compiled code, and warms the caches.
        list(self.both.map(lambda worker: self.trials.ask(worker, case, expected, "time_block", 1), workers))
        one_call = min(block(0, 1), block(1, 1))
        loops = math.ceil(_BLOCK / one_call)
        effort = _FIRST_EFFORT if len(outcome.log_ratios) < verdict.FIRST_LOOK else _LATER_EFFORT
        turns: list[tuple[float, ...]] = []
        a = self.shuffler.randrange(2)
        # A B, then B A: each turn is two blocks next to each other in time, and on the same core.
        for _ in range(2 * max(1, round(effort / (4 * loops * one_call)))):
            offset = self.shuffler.randrange(1 << 21)
            first, second = block(a, loops, offset), block(1 - a, loops, offset)
            turns.append((second, first) if a else (first, second))
            a = 1 - a
        logs = [math.log(head / base) for base, head in turns]
        # Going first has a cost of its own, so each order gets its own median.
        outcome.log_ratios.append((median(logs[::2]) + median(logs[1::2])) / 2)
        outcome.base_seconds.append(median(base for base, _ in turns))

    def _decide(self, outcome: Outcome) -> None:
        outcome.verdict, outcome.ratio = verdict.decide(outcome.log_ratios, len(self.comparison.outcomes))
