"""What two sides' examinations say of a case, before it is timed."""

from concurrent.futures import ThreadPoolExecutor

from knnbench.analysis.verdict import takes_more_memory
from knnbench.compare.cases import hard_variants
from knnbench.compare.examiner import SLOW_CALL, Examiner, is_gross
from knnbench.compare.outcome import GONE, NEW, Outcome
from knnbench.oracle.judge import Judgement
from knnbench.oracle.status import Status
from knnbench.plan.case import Case

_RECALL_MARGIN = 0.05
MEMORY_REPEATS = 3


def screen(case: Case, base: Examiner, head: Examiner) -> Outcome:
    """The outcome stays undecided if both sides are right, so that their times can be compared."""
    if case.kernel in head.lacks:
        return Outcome(case, GONE, head.lacks[case.kernel])
    after = head.finding(case).judgement
    if case.kernel in base.lacks:
        is_right = after.status is not Status.SKIPPED and not after.status.is_failure
        return Outcome(case, NEW) if is_right else Outcome(case, after.status, after.reason)
    before = base.finding(case).judgement
    if Status.SKIPPED in (before.status, after.status):
        return Outcome(case, "skipped", (before if before.status is Status.SKIPPED else after).reason)
    if after.status.is_failure or after.status.severity > before.status.severity:
        return Outcome(case, after.status, f"{after.reason}; BASE: {before.status}")
    if before.status is Status.FAILED and base.side.interpreter is not head.side.interpreter:
        return Outcome(case, "skipped", f"BASE: {before.reason}")  # its environment may just lack a package
    if before.status.is_failure:
        return Outcome(case, "fixed", f"BASE: {before.reason}")
    if after.status is Status.APPROXIMATE and (before.recall or 0) - (after.recall or 0) > _RECALL_MARGIN:
        return Outcome(case, "lower recall", f"recall fell from {before.recall:.0%} to {after.recall:.0%}")
    return Outcome(case)


def is_far_slower(case: Case, base: Examiner, head: Examiner) -> bool:
    before, after = base.finding(case).seconds, head.finding(case).seconds
    return after > before and is_gross(before, after)


def check_hard_inputs(outcome: Outcome, base: Examiner, head: Examiner, both: ThreadPoolExecutor) -> None:
    kernel = base.trials.plan.kernels[outcome.case.kernel]
    for variant in hard_variants(outcome.case, kernel):
        before, after = (found.judgement for found in both.map(Examiner.finding, (base, head), [variant] * 2))
        if _has_turned_bad(before, after, kernel.exact):
            outcome.verdict = after.status
            return outcome.explain(f"{after.reason} on {variant.data} data; BASE: {before.status}")


def _has_turned_bad(before: Judgement, after: Judgement, exact: bool) -> bool:
    if Status.SKIPPED in (before.status, after.status):
        return False
    if exact:
        return after.status.is_failure or after.status.severity > before.status.severity
    return after.status.is_failure and not before.status.is_failure


def measure_memory(outcome: Outcome, base: Examiner, head: Examiner, both: ThreadPoolExecutor, count: int = 1) -> None:
    """At least `count` times on each side, and again if the sides seem to differ."""
    case = outcome.case
    slowest = max(side.finding(case).seconds for side in (base, head))
    count = 1 if slowest > 10 * SLOW_CALL else count
    # Tracing makes a Python loop many times slower, so a slow call is only watched from outside.
    traced = slowest < 3 * SLOW_CALL
    outcome.base_peaks, outcome.head_peaks = both.map(lambda side: side.peaks(case, count, traced), (base, head))
    if not outcome.base_peaks or not outcome.head_peaks:
        outcome.explain("its memory could not be measured")
    elif count == 1 and slowest < 10 * SLOW_CALL and takes_more_memory(outcome.base_peaks, outcome.head_peaks):
        measure_memory(outcome, base, head, both, MEMORY_REPEATS)
