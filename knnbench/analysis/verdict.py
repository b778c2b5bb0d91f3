"""The regression verdict, from the log ratios of process pairs.

A case is looked at after a growing number of pairs, until it is decided. Look j spends 1/(j(j+1)) of the
error rate, which sums to 1 however long this goes on, and the cases share that equally. So the chance that
any interval at any look misses its true ratio is at most ERROR_RATE.
"""

from collections.abc import Sequence
from typing import NamedTuple

from knnbench.analysis.intervals import Estimate, geometric_mean, trimmed_mean

ERROR_RATE = 0.05
CHANGE = 0.015  # less than this can come from where code or data happens to lie in memory
NEGLIGIBLE = 0.05
FIRST_LOOK = 5


class Verdict(NamedTuple):
    word: str
    ratio: Estimate


def looks_until(pairs: int) -> tuple[int, int]:
    """The first look that is due at `pairs` or later: its number from 1, and its count of pairs."""
    number, due = 1, FIRST_LOOK
    while due < pairs:
        number, due = number + 1, due + max(2, due // 2)
    return number, due


def is_look(pairs: int) -> bool:
    return looks_until(pairs)[1] == pairs


def decide(log_ratios: Sequence[float], n_cases: int) -> Verdict:
    """Call it only when a look is due, and once more if time runs out between two."""
    look = looks_until(len(log_ratios))[0]
    # Trimming sets a freak pair aside, but at the first look it would leave too few.
    mean = geometric_mean if look == 1 else trimmed_mean
    ratio = mean(log_ratios, tail=ERROR_RATE / 2 / n_cases / (look * (look + 1)))
    if ratio.low > 1 + CHANGE:
        return Verdict("slower", ratio)
    if ratio.high < 1 - CHANGE:
        return Verdict("faster", ratio)
    return Verdict("unchanged" if ratio.high < 1 + NEGLIGIBLE else "undecided", ratio)
