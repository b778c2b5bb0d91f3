"""What needs only one side: whether it imports, whether its results are right, and how much memory it takes."""

import pickle
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

from knnbench.compare.build import BuildError
from knnbench.compare.provenance import Imports, Provenance
from knnbench.compare.side import Side, SideWorker
from knnbench.errors import shareable
from knnbench.kernels.table import Kernel
from knnbench.kernels.user.code import UserCode
from knnbench.measure.memory import RETURN_FREED_MEMORY, peak_bytes
from knnbench.measure.prediction import Predictor
from knnbench.measure.trial import Trials
from knnbench.oracle.judge import Judgement
from knnbench.oracle.status import Status
from knnbench.plan.case import Case
from knnbench.plan.planner import Plan
from knnbench.worker.handle import STARTING_LIMIT, CaseError

# A call of this many seconds is not repeated to make a measurement safer.
SLOW_CALL = 0.1


@dataclass(frozen=True)
class Finding:
    judgement: Judgement
    seconds: float = 0.0  # of one call, at most


class Examiner:
    """Each answer is kept, so `history` examines its first commit only once."""

    trials: Trials

    def __init__(self, side: Side, threads: int, command: str | None) -> None:
        self.side, self.command = side, command
        self.error: str | None = None  # as in "does not import: ..."
        self.lacks: dict[str, str] = {}
        self.loaded: set[PurePath] = set()
        self._findings: dict[Case, Finding] = {}
        self._peaks: dict[tuple[Case, bool], list[int]] = {}
        self._surveyed: set[str] = set()
        self._provenance = Provenance(side) if side.repository else None
        self._worker = SideWorker(side, [], threads, RETURN_FREED_MEMORY)

    def about(self, code: UserCode, request: str, limit: float = STARTING_LIMIT) -> Any:
        """A request of the survey that comes before there is a plan."""
        try:
            self._build([code])
            while True:
                answer, failure = None, None
                try:
                    answer = self._worker.ask(request, pickle.dumps(self.side.own_version(code)), limit=limit)
                except CaseError as error:
                    failure = CaseError(error.status, error.reason)  # without the copy's folder
                is_checked = code.location in self._surveyed and not failure
                if is_checked or not self._put_right(failure.reason if failure else ""):
                    break
        except BuildError as error:
            raise CaseError(Status.FAILED, f"does not build: {error}") from None
        if failure:
            raise failure
        self._surveyed.add(code.location)
        return answer

    def prepare(self, plan: Plan) -> None:
        """Build and import the side and call each case, again and again until only its own code has run."""
        self.trials = Trials(plan)
        kernels = [plan.kernels[name] for name in dict.fromkeys(case.kernel for case in plan.cases)]
        try:
            self._build([kernel.key for kernel in kernels])
            while not self._runs_own_code(kernels):
                self._findings.clear()
        except BuildError as error:
            self.error = f"does not build: {error}"
        except CaseError as error:
            self.error = f"does not import: {error.reason}"

    def _build(self, codes: list[str | UserCode]) -> None:
        """As far as the files show the need."""
        side, layout = self.side, self.side.layout
        if self.command:
            return side.run_build_command(self.command)
        projects = [layout.project_of(side.file_of(code) or side.here) for code in codes]
        if side.install(filter(layout.compiles, filter(None, projects))):
            self._worker.close()

    def _runs_own_code(self, kernels: list[Kernel]) -> bool:
        worker = self._worker
        worker.take(kernels)
        failure = worker.error or " ".join(worker.lacks.values())
        if (failure or not self._surveyed) and self._put_right(failure):
            return False
        if worker.error:
            raise CaseError(Status.FAILED, worker.error)
        self.lacks = {name: shareable(reason) for name, reason in worker.lacks.items()}
        # A function may import only when it is called.
        findings = [self.finding(case) for case in self.trials.plan.cases if case.kernel not in self.lacks]
        failures = [found.judgement.reason for found in findings if found.judgement.status is Status.FAILED]
        if self._put_right(" ".join(failures)):
            return False
        if self.side.must_hold_kernels and not self.loaded:
            self.lacks = {kernel.name: "it runs none of this repository's code" for kernel in kernels} | self.lacks
        return True

    def _put_right(self, failure: str) -> bool:
        """Returns whether the side had to be changed."""
        if not self._provenance:
            return False
        imports = Imports(*self._worker.ask("imports"))
        self.loaded = self._provenance.own_files(imports)
        if changed := self._provenance.put_right(imports, failure):
            self._worker.close()
        return changed

    def finding(self, case: Case) -> Finding:
        case = replace(case, threads=self.trials.plan.cases[0].threads)
        if case not in self._findings:
            try:
                self._findings[case] = self._examine(case)
            except CaseError as error:
                self._findings[case] = Finding(Judgement(error.status, error.reason))
        return self._findings[case]

    def _examine(self, case: Case) -> Finding:
        trials, worker = self.trials, self._worker
        trials.require_possible(case)
        Predictor(trials).require_within(worker, case, trials.plan.budget)
        with trials.holding(worker, case):
            judgement, seconds, _ = trials.check(worker, case, case.slowest_plausible_seconds)
            if case in trials.plan.cases and not judgement.status.is_failure:
                # The first call may have compiled something, and may be the only one that is right.
                started = time.perf_counter()
                later = trials.check_again(worker, case, seconds)
                seconds = time.perf_counter() - started
                judgement = later if later.status.is_failure else judgement
        return Finding(judgement, seconds)

    def peaks(self, case: Case, count: int, traced: bool) -> list[int]:
        """At least that many measurements of a call's peak memory in bytes, or fewer if it fails."""
        peaks, seconds = self._peaks.setdefault((case, traced), []), self.finding(case).seconds
        if len(peaks) < count:
            with suppress(CaseError), self.trials.holding(self._worker, case):
                if seconds < 10 * SLOW_CALL:  # what a first call loads is not the call's
                    self.trials.ask(self._worker, case, seconds, "time_block", 1)
                while len(peaks) < count:
                    peaks.append(peak_bytes(self.trials, self._worker, case, seconds, traced))
        return peaks

    def close(self) -> None:
        """Its answers so far stay, and a new question starts a new process."""
        self._worker.close()


def is_gross(base_seconds: float, head_seconds: float) -> bool:
    """So far apart that few calls will prove it, and so slow that few should be made."""
    return max(base_seconds, head_seconds) > max(SLOW_CALL, 10 * min(base_seconds, head_seconds))
