"""What is known of a range of commits, and what is best measured next."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

from knnbench.analysis import steps, verdict
from knnbench.analysis.intervals import Estimate
from knnbench.compare.outcome import GONE, Outcome
from knnbench.compare.repository import Commit
from knnbench.plan.case import Case

FEWEST_PAIRS, _MOST_PAIRS = 5, 25
UNTIMED = ("skipped", "failed", GONE)


class Finding(NamedTuple):
    case: Case
    measure: str  # time, memory or result
    kind: str  # step or drift; for a result, what it became
    before: int
    after: int
    ratio: Estimate | None = None


@dataclass
class Timeline:
    """A commit's place is its index in `commits`, which starts with the base."""

    commits: list[Commit]
    cases: list[Case]
    threshold: float
    samples: int
    # In the order of the cases. A verdict here names a fault, and is `undecided` where there is none.
    outcomes: dict[int, list[Outcome]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    busy_note: str | None = None

    @property
    def is_complete(self) -> bool:
        return self.next_place() is None

    @property
    def is_timed(self) -> bool:
        return any(outcome.log_ratios for outcomes in self.outcomes.values() for outcome in outcomes)

    def of_case(self, number: int) -> dict[int, Outcome]:
        """With each ratio, and the verdict against the base."""
        return {place: self._judged(self.outcomes[place][number]) for place in sorted(self.outcomes)}

    def _judged(self, outcome: Outcome) -> Outcome:
        if not outcome.log_ratios:
            return outcome
        ratio = verdict.mean_ratio(outcome.log_ratios)
        word = "disturbed" if outcome.may_hide_a_change else verdict.word_for(ratio, self.threshold)
        if verdict.takes_more_memory(outcome.base_peaks, outcome.head_peaks) and word != "slower":
            word = "more memory"
        return replace(outcome, ratio=ratio, verdict=word if outcome.verdict == "undecided" else outcome.verdict)

    def _series(self, number: int) -> Iterator[tuple[str, steps.Series]]:
        own = {place: outcomes[number] for place, outcomes in self.outcomes.items()}
        logs = {place: o.log_ratios for place, o in own.items() if o.log_ratios and not o.may_hide_a_change}
        yield "time", steps.time_series(logs, self.threshold, len(self.cases))
        peaks = {place: outcome.head_peaks for place, outcome in own.items() if outcome.head_peaks}
        if base := next((outcome.base_peaks for outcome in own.values() if outcome.base_peaks), None):
            yield "memory", steps.memory_series({0: base} | peaks)

    def _result_changes(self, number: int) -> Iterator[Finding]:
        faults = {0: "undecided"} | {
            place: outcomes[number].verdict
            for place, outcomes in sorted(self.outcomes.items())
            if outcomes[number].verdict not in ("skipped", GONE)
        }
        for before, after in pairwise(faults):
            if faults[before] != faults[after]:
                became = "right" if faults[after] == "undecided" else faults[after]
                yield Finding(self.cases[number], "result", became, before, after)

    def findings(self) -> list[Finding]:
        found: list[Finding] = []
        for number, case in enumerate(self.cases):
            found += self._result_changes(number)
            found += [Finding(case, name, *change) for name, own in self._series(number) for change in own.changes()]
        return sorted(found, key=lambda finding: finding.after)

    def next_place(self) -> int | None:
        """A commit to measure, or to measure some more: the samples, then around the largest difference."""
        for place in steps.spread_evenly(len(self.commits) - 1, self.samples):
            if place not in self.outcomes:
                return place
        wanted = [wish for number in range(len(self.cases)) for wish in self._wishes(number)]
        return max(wanted)[1] if wanted else None

    def _wishes(self, number: int) -> Iterator[tuple[float, int]]:
        """Places, each with how much it matters."""
        pairs = {place: len(outcomes[number].log_ratios) for place, outcomes in self.outcomes.items()}
        can_grow = {
            place
            for place, count in pairs.items()
            if 0 < count < _MOST_PAIRS and self.outcomes[place][number].verdict not in UNTIMED
        }
        for place in can_grow:
            if pairs[place] < FEWEST_PAIRS or self.outcomes[place][number].may_hide_a_change:
                yield float("inf"), place
        for change in self._result_changes(number):
            if between := steps.untried_between(change.before, change.after, self.outcomes):
                yield float("inf"), between
        # If the last commits do not run, a change may hide just before them.
        newest = max((place for place, count in pairs.items() if count), default=0)
        following = min((place for place in pairs if place > newest), default=newest)
        if between := steps.untried_between(newest, following, self.outcomes):
            yield 0.0, between
        for _, series in self._series(number):
            for before, after, difference in series.gaps():
                between = steps.untried_between(before, after, self.outcomes)
                if between and difference.is_likely:
                    yield difference.size, between
                elif difference.is_likely and steps.needs_confirming(difference, self.threshold):
                    for place in sorted({before, after} & can_grow, key=pairs.__getitem__)[:1]:
                        yield difference.size, place
