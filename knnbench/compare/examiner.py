"""What needs only one side: whether it imports, whether its results are right, and how much memory it takes."""

import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import PurePath

from knnbench.compare.build import BuildError
from knnbench.compare.provenance import Imports, Provenance
from knnbench.compare.side import Side, SideWorker
from knnbench.measure.memory import RETURN_FREED_MEMORY, peak_bytes
from knnbench.measure.trial import Trials
from knnbench.oracle.judge import Judgement
from knnbench.oracle.status import Status
from knnbench.plan.case import Case
from knnbench.plan.planner import Plan
from knnbench.worker.handle import CaseError

# A call of this many seconds is not repeated to make a measurement safer.
SLOW_CALL = 0.1


@dataclass(frozen=True)
class Finding:
    judgement: Judgement
    seconds: float = 0.0  # of one call, at most


class Examiner:
    """Each answer is kept, so `history` examines its first commit only once."""

    def __init__(self, side: Side, plan: Plan, command: str | None) -> None:
        self.side, self.trials, self.command = side, Trials(plan), command
        self.error: str | None = None  # as in "does not import: ..."
        self.lacks: dict[str, str] = {}
        self.loaded: set[PurePath] = set()
        self._findings: dict[Case, Finding] = {}
        self._peaks: dict[tuple[Case, bool], list[int]] = {}
        self._kernels = [plan.kernels[name] for name in dict.fromkeys(case.kernel for case in plan.cases)]
        self._worker = SideWorker(side, self._kernels, plan.cases[0].threads, RETURN_FREED_MEMORY)

    def prepare(self) -> None:
        """Build and import the side and call each case, again and again until only its own code has run."""
        try:
            self._build()
            provenance = Provenance(self.side) if self.side.repository else None
            while not self._runs_own_code(provenance):
                self._worker.close()
                self._findings.clear()
        except BuildError as error:
            self.error = f"does not build: {error}"
        except CaseError as error:
            self.error = f"does not import: {self.side.tidy(error.reason)}"

    def _build(self) -> None:
        side, layout = self.side, self.side.layout
        if self.command:
            return side.run_build_command(self.command)
        places = [side.file_of(kernel) or side.here for kernel in self._kernels]
        side.install(filter(layout.compiles, filter(None, map(layout.project_of, places))))

    def _runs_own_code(self, provenance: Provenance | None) -> bool:
        worker = self._worker
        worker.error, worker.lacks = None, {}
        worker.start()
        if self._put_right(provenance, worker.error or " ".join(worker.lacks.values())):
            return False
        if worker.error:
            raise CaseError(Status.FAILED, worker.error)
        self.lacks = {name: self.side.tidy(reason) for name, reason in worker.lacks.items()}
        # A function may import only when it is called.
        findings = [self.finding(case) for case in self.trials.plan.cases if case.kernel not in self.lacks]
        failures = [found.judgement.reason for found in findings if found.judgement.status is Status.FAILED]
        return not self._put_right(provenance, " ".join(failures))

    def _put_right(self, provenance: Provenance | None, failure: str) -> bool:
        if not provenance:
            return False
        imports = Imports(*self._worker.ask("imports"))
        self.loaded = provenance.own_files(imports)
        return provenance.put_right(imports, failure)

    def finding(self, case: Case) -> Finding:
        case = replace(case, threads=self.trials.plan.cases[0].threads)
        if case not in self._findings:
            try:
                self._findings[case] = self._examine(case)
            except CaseError as error:
                self._findings[case] = Finding(Judgement(error.status, self.side.tidy(error.reason)))
        return self._findings[case]

    def _examine(self, case: Case) -> Finding:
        trials, worker = self.trials, self._worker
        trials.require_possible(case)
        trials.require_within(worker, case, trials.plan.budget)
        with worker.holding(case, trials.inputs(case)):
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
            with suppress(CaseError), self._worker.holding(case, self.trials.inputs(case)):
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
