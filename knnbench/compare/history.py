"""`history` from start to end.

Every commit is timed in pairs against the first. So small steps add up, and a machine that is slower in one
sitting than in another slows both sides alike.
"""

import math
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from knnbench.compare import screening
from knnbench.compare.cases import comparison_plan, thread_option
from knnbench.compare.examiner import Examiner
from knnbench.compare.interpreter import Interpreter
from knnbench.compare.journal import Journal, journal_file
from knnbench.compare.outcome import Outcome
from knnbench.compare.paired import add_pair, fewer_threads_note, free_threads
from knnbench.compare.provenance import ProvenanceError
from knnbench.compare.repository import Commit, Repository
from knnbench.compare.side import Side
from knnbench.compare.timeline import FEWEST_PAIRS, UNTIMED, Timeline
from knnbench.errors import InputError
from knnbench.kernels.user.code import UserCode
from knnbench.measure.sweep import Progress
from knnbench.plan.options import Options
from knnbench.worker.handle import STARTING_LIMIT, CaseError

BUDGET = 600.0
_MOST_COPIES = 4  # of commits, kept at hand in case they need more pairs


@dataclass(frozen=True)
class Request:
    commits: str  # A..B
    threshold: float
    samples: int
    build: str | None = None
    fresh: bool = False


def commits_of(typed: str, repository: Repository) -> list[Commit]:
    first, _, last = typed.partition("..")
    if not first or last.startswith("."):
        raise InputError(f"history takes a range of commits, as in v1.0..main; got {typed!r}")
    base = repository.commit(first)
    if not (later := repository.commits_between(base.hash, repository.commit(last or "HEAD").hash)):
        raise InputError(f"there is no commit in {typed}; the older end comes first")
    return [base, *later]


def history(request: Request, options: Options, progress: Progress) -> Timeline:
    repository, started = Repository(), time.monotonic()
    commits = commits_of(request.commits, repository)
    # Windows may still hold a worker's files, and that must not cost the verdict.
    scratch = tempfile.TemporaryDirectory(prefix="knnbench-", ignore_cleanup_errors=True)
    with scratch as folder, ThreadPoolExecutor(2) as both:
        walk = _Walk(request, options, repository, commits, Path(folder).resolve(), both)
        with closing(walk.base):
            timeline = walk.begin()
            while (place := timeline.next_place()) is not None:
                done = len(timeline.outcomes)
                progress("Timing commits", done / max(min(request.samples, len(commits) - 1), done + 1))
                walk.measure(place)
                if time.monotonic() > started + walk.plan.budget:
                    break
    return timeline


class _Walk:
    def __init__(
        self,
        request: Request,
        options: Options,
        repository: Repository,
        commits: list[Commit],
        folder: Path,
        both: ThreadPoolExecutor,
    ) -> None:
        self.request, self.options, self.repository, self.commits = request, options, repository, commits
        self.folder, self.both, self.interpreter = folder, both, Interpreter.current()
        self.prepared: dict[int, Examiner] = {}
        self.base = self._examiner(0)

    def _examiner(self, place: int) -> Examiner:
        commit = self.commits[place].hash
        side = Side(commit[:8], self.repository, commit, self.interpreter, self.folder / commit[:12])
        return Examiner(side, thread_option(self.options), self.request.build)

    def about(self, code: UserCode, request: str, limit: float = STARTING_LIMIT) -> Any:
        """The plan is made for the code of the first commit."""
        try:
            return self.base.about(code, request, limit)
        except CaseError as error:
            raise CaseError(error.status, f"at the first commit, {self.base.side.label}: {error}") from None

    def begin(self) -> Timeline:
        base = self.base
        self.plan = comparison_plan(self.options, self, BUDGET)
        base.prepare(self.plan)
        if base.error:
            raise InputError(f"the first commit, {base.side.label}, {base.error}")
        for case in self.plan.cases:
            judgement = None if case.kernel in base.lacks else base.finding(case).judgement
            if not judgement or judgement.status.is_failure:
                reason = judgement.reason if judgement else base.lacks[case.kernel]
                raise InputError(f"{case.kernel} must work at the first commit, {base.side.label}: {reason}")
        self.timeline = Timeline(self.commits, self.plan.cases, self.request.threshold, self.request.samples)
        self.timeline.notes += self.plan.describe_data()
        self._resume()
        return self.timeline

    def _resume(self) -> None:
        timeline = self.timeline
        self.file = journal_file(self.base.side, self.plan, self.request.build)
        self.journal = Journal() if self.request.fresh else Journal.read(self.file)
        # All commits are timed with as many threads, or the switch would look like a step.
        threads = self.plan.cases[0].threads
        if not self.journal.outcomes:
            self.journal.threads = threads if self.options.threads else free_threads(threads)
        elif self.options.threads and self.journal.threads != threads:
            self.journal = Journal(threads)
        if self.journal.threads != threads:
            timeline.busy_note = fewer_threads_note(self.journal.threads)
        kept = self.journal.outcomes
        timeline.outcomes = {at: kept[commit.hash] for at, commit in enumerate(timeline.commits) if commit.hash in kept}
        if timeline.outcomes:
            timeline.notes.append(f"Measured earlier: {len(timeline.outcomes)} of these. --fresh measures them anew.")

    def measure(self, place: int) -> None:
        head = self.prepared.pop(place, None) or self._prepare(place)
        try:
            if head.error:
                self.timeline.outcomes[place] = [Outcome(case, "skipped", head.error) for case in self.plan.cases]
            elif place in self.timeline.outcomes:
                timed = [outcome for outcome in self.timeline.outcomes[place] if outcome.log_ratios]
            else:
                timed = self._screen(place, head)
        finally:
            head.close()
        # A commit that did not build is left out of the journal, as that may be down to the network.
        if not head.error:
            self._add_pairs(timed, head)
            self.journal.outcomes[self.timeline.commits[place].hash] = self.timeline.outcomes[place]
            self.journal.save(self.file)
        self.prepared[place] = head
        if len(self.prepared) > _MOST_COPIES:
            shutil.rmtree(self.prepared.pop(next(iter(self.prepared))).side.folder, ignore_errors=True)

    def _add_pairs(self, timed: list[Outcome], head: Examiner) -> None:
        for _ in range(FEWEST_PAIRS):
            if not (timed := [outcome for outcome in timed if outcome.verdict not in UNTIMED]):
                return
            counts = [len(outcome.log_ratios) for outcome in timed]
            add_pair(timed, self.base, head, math.inf)
            for outcome, count in zip(timed, counts, strict=True):
                if len(outcome.log_ratios) == count and outcome.verdict not in UNTIMED:
                    outcome.verdict = "failed"  # or it would be asked for more pairs for ever

    def _prepare(self, place: int) -> Examiner:
        head = self._examiner(place)
        head.side.roots = list(self.base.side.roots)  # which saves finding them again
        try:
            head.prepare(self.plan)
        except ProvenanceError as error:
            head.error = str(error)
        return head

    def _screen(self, place: int, head: Examiner) -> list[Outcome]:
        """Returns the outcomes that can be timed: also those that are inexact, or wrong only on hard inputs."""
        outcomes = [screening.screen(case, self.base, head) for case in self.plan.cases]
        timed = [outcome for outcome in outcomes if outcome.verdict not in (*UNTIMED, "wrong")]
        for outcome in timed:
            screening.check_hard_inputs(outcome, self.base, head, self.both)
            screening.measure_memory(outcome, self.base, head, self.both, screening.MEMORY_REPEATS)
            outcome.case = replace(outcome.case, threads=self.journal.threads)
        self.timeline.outcomes[place] = outcomes
        return timed
