"""What a comparison finds."""

from dataclasses import dataclass, field, replace

from knnbench.analysis.intervals import UNKNOWN, Estimate
from knnbench.plan.case import Case

PASSED, REGRESSED, CANNOT_TELL = 0, 1, 125
GONE, NEW = "only in BASE", "only in HEAD"
_REGRESSIONS = ("slower", "more memory", "lower recall", "inexact", "approximate", "wrong", "failed")


@dataclass
class Outcome:
    case: Case
    verdict: str = "undecided"
    reason: str = ""
    ratio: Estimate = UNKNOWN  # HEAD's time over BASE's
    log_ratios: list[float] = field(default_factory=list)  # one for each pair of processes
    base_seconds: list[float] = field(default_factory=list)
    disturbed_pairs: int = 0  # those in which other work left no turn alone
    base_peaks: list[int] = field(default_factory=list)  # bytes, in each measurement
    head_peaks: list[int] = field(default_factory=list)

    @property
    def may_hide_a_change(self) -> bool:
        """Threads that wait for a core can stall both sides alike, for far longer than their work takes."""
        return self.case.threads != 1 and 2 * self.disturbed_pairs > len(self.log_ratios)

    def start_over(self, threads: int | None) -> None:
        self.case = replace(self.case, threads=threads)
        self.ratio, self.log_ratios, self.base_seconds, self.disturbed_pairs = UNKNOWN, [], [], 0

    def explain(self, reason: str) -> None:
        self.reason = "; ".join(filter(None, [self.reason, reason]))


@dataclass
class Comparison:
    base: str
    head: str
    outcomes: list[Outcome]
    threshold: float
    bisecting: bool = False
    head_error: str | None = None  # as in "does not import: ..."
    busy_note: str | None = None
    notes: list[str] = field(default_factory=list)
    # Of the packages that differ: in BASE's environment, and in HEAD's.
    versions: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)

    def having(self, *verdicts: str) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.verdict in verdicts]

    @property
    def exit_status(self) -> int:
        # A commit that cannot be run fails a gate, but is not the one that a bisect is looking for.
        unrunnable = CANNOT_TELL if self.bisecting else REGRESSED
        if self.head_error:
            return unrunnable
        if self.having(*_REGRESSIONS):
            return REGRESSED
        if self.having(GONE):
            return unrunnable
        return CANNOT_TELL if self.having("undecided", "skipped") else PASSED
