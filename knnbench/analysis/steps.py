"""Where along a range of commits a measure changes. Commits go by their place in the range, and its base is 0."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median
from typing import Literal, NamedTuple

from knnbench.analysis.intervals import Estimate
from knnbench.analysis.verdict import ERROR_RATE, mean_ratio, takes_more_memory, word_for

# A difference that is not yet certain is worth more pairs from this many thresholds on.
_WORTH_CONFIRMING = 1.5


class Difference(NamedTuple):
    ratio: Estimate  # the later commit's measure over the earlier one's
    is_likely: bool
    is_certain: bool

    @property
    def size(self) -> float:
        return abs(math.log(self.ratio.value))


class Change(NamedTuple):
    kind: Literal["step", "drift"]
    before: int
    after: int
    ratio: Estimate


@dataclass(frozen=True)
class Series:
    """One measure of one case, at the commits that have it."""

    places: list[int]
    difference: Callable[[int, int], Difference]

    def gaps(self) -> Iterator[tuple[int, int, Difference]]:
        return ((before, after, self.difference(before, after)) for before, after in pairwise(self.places))

    def changes(self) -> list[Change]:
        """The steps from one measured commit to the next, and what adds up unseen between those steps."""
        found: list[Change] = []
        start = 0
        for before, after, difference in self.gaps():
            if difference.is_certain:
                found += [*self._drift(start, before), Change("step", before, after, difference.ratio)]
                start = after
        return found + self._drift(start, self.places[-1])

    def _drift(self, first: int, last: int) -> list[Change]:
        difference = self.difference(first, last)
        return [Change("drift", first, last, difference.ratio)] if first != last and difference.is_certain else []


def time_series(log_ratios: Mapping[int, Sequence[float]], threshold: float, n_cases: int) -> Series:
    """From each commit's pairs against the base. All differences of all cases share the error rate."""
    tail = ERROR_RATE / 2 / n_cases / max(len(log_ratios), 1)
    ratios = {0: Estimate(1, 1, 1)} | {place: mean_ratio(logs, tail, tail) for place, logs in log_ratios.items()}

    def difference(before: int, after: int) -> Difference:
        value = ratios[after].value / ratios[before].value
        reach = math.exp(
            min(math.hypot(*(math.log(ratios[at].high / ratios[at].value) for at in (before, after))), 700)
        )
        ratio = Estimate(value, value / reach, value * reach)
        return Difference(ratio, abs(value - 1) > threshold, word_for(ratio, threshold) in ("slower", "faster"))

    return Series(sorted(ratios), difference)


def memory_series(peaks: Mapping[int, Sequence[int]]) -> Series:
    def difference(before: int, after: int) -> Difference:
        old, new = ([max(peak, 1) for peak in peaks[place]] for place in (before, after))
        differs = takes_more_memory(old, new) or takes_more_memory(new, old)
        ratio = Estimate(median(new) / median(old), min(new) / max(old), max(new) / min(old))
        return Difference(ratio, differs, differs)

    return Series(sorted(peaks), difference)


def spread_evenly(count: int, samples: int) -> list[int]:
    """That many of the places from 1 to `count`; the last comes first, as it tells most."""
    samples = min(samples, count)
    return [count, *(round(count * step / samples) for step in range(1, samples))]


def untried_between(before: int, after: int, tried: Collection[int]) -> int | None:
    """The middle of the longest untried stretch between two places."""
    ends = [before, *sorted(place for place in tried if before < place < after), after]
    low, high = max(pairwise(ends), key=lambda stretch: stretch[1] - stretch[0])
    return (low + high) // 2 if high - low > 1 else None


def needs_confirming(difference: Difference, threshold: float) -> bool:
    return not difference.is_certain and difference.size > math.log1p(_WORTH_CONFIRMING * threshold)
