"""The regression verdict, from the log ratios of process pairs.

A case is tested after a growing number of pairs, until it is decided. Each test spends a share of the error
rate, and the shares sum to 1 however long this goes on. So each end of a case's interval is wrong, at any test at
all, with a chance of at most ERROR_RATE. One false `slower` fails a whole comparison, so for the lower end the
cases divide that rate among them.
"""

from collections.abc import Sequence
from typing import NamedTuple

from knnbench.analysis.intervals import Estimate, geometric_mean, trimmed_mean

ERROR_RATE = 0.05
THRESHOLD = 0.015  # less than this can come from where code or data happens to lie in memory
EARLY_TEST, FIRST_TEST = 3, 5
_EARLY_SHARE = 0.1  # which is enough to settle a gross change
_CLEARLY_NARROWER = 0.7  # as a share of the width
MEMORY_SHARE, MEMORY_BYTES = 0.1, 1_000_000


class Verdict(NamedTuple):
    word: str
    ratio: Estimate


def looks_until(pairs: int) -> tuple[float, int]:
    """The first test that is due at `pairs` or later: its share of the error rate, and its count of pairs."""
    if pairs <= EARLY_TEST:
        return _EARLY_SHARE, EARLY_TEST
    number, due = 1, FIRST_TEST
    while due < pairs:
        number, due = number + 1, due + max(2, due // 2)
    return (1 - _EARLY_SHARE) / (number * (number + 1)), due


def is_test_due(pairs: int) -> bool:
    return looks_until(pairs)[1] == pairs


def decide(log_ratios: Sequence[float], n_cases: int, threshold: float = THRESHOLD) -> Verdict:
    """Call it only when a test is due, and once more if time runs out between two."""
    tail = ERROR_RATE * looks_until(len(log_ratios))[0]
    ratio = mean_ratio(log_ratios, tail, tail / n_cases)
    return Verdict(word_for(ratio, threshold), ratio)


def mean_ratio(log_ratios: Sequence[float], above: float = 0.025, below: float = 0.025) -> Estimate:
    """With the chances that the truth lies above its interval, and below it."""
    # Trimming sets a freak pair aside, but where there is none it only widens the interval.
    plain, trimmed = geometric_mean(log_ratios, above), trimmed_mean(log_ratios, above)
    if trimmed.high / trimmed.value < (plain.high / plain.value) ** _CLEARLY_NARROWER:
        return trimmed._replace(low=trimmed_mean(log_ratios, below).low)
    return plain._replace(low=geometric_mean(log_ratios, below).low)


def word_for(ratio: Estimate, threshold: float) -> str:
    if ratio.low > 1 + threshold:
        return "slower"
    if ratio.high < 1 - threshold:
        return "faster"
    # A ratio that seems to be beyond the threshold gets more pairs before it is passed.
    is_settled = ratio.value < 1 + threshold or ratio.high - ratio.low < threshold
    return "unchanged" if ratio.high < 1 + 2 * threshold and is_settled else "undecided"


def takes_more_memory(before: Sequence[float], after: Sequence[float]) -> bool:
    """Threads and native allocators make a peak vary, so the rise must show in every measurement."""
    return bool(before and after) and min(after) - max(before) > max(MEMORY_SHARE * max(before), MEMORY_BYTES)
