"""Estimates with 95% intervals. The unit of evidence is the process: repeats within one share its luck."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from statistics import fmean, median
from typing import NamedTuple

Rounds = Mapping[int, float]  # seconds per call, by the number of the round


class Estimate(NamedTuple):
    """The ends are NaN where there was only one process."""

    value: float
    low: float
    high: float


UNKNOWN = Estimate(math.nan, math.nan, math.nan)


@cache
def t_quantile(freedom: int, tail: float = 0.025) -> float:
    from scipy.special import stdtrit

    return float(-stdtrit(freedom, tail))


def geometric_mean(logs: Sequence[float], tail: float = 0.025) -> Estimate:
    """Of values given as logarithms, with Student's interval."""
    count, mean = len(logs), fmean(logs)
    if count < 2:
        return Estimate(math.exp(mean), math.nan, math.nan)
    half = t_quantile(count - 1, tail) * math.sqrt(sum((x - mean) ** 2 for x in logs) / (count - 1) / count)
    return Estimate(math.exp(mean), math.exp(mean - half), math.exp(min(mean + half, 700)))


def trimmed_mean(logs: Sequence[float], tail: float = 0.025) -> Estimate:
    """Without the highest and the lowest fifth, and with Yuen's interval. Of fewer than five, the median.

    Now and then a process runs several times slower than the rest, as when two spinning threads land on
    one core. That must not count against its kernel.
    """
    cut = len(logs) // 5
    if not cut:
        # Trimming so few would leave no interval. Student's is wide enough here to hold the median.
        return geometric_mean(logs, tail)._replace(value=math.exp(median(logs)))
    kept = sorted(logs)[cut:-cut]
    winsorized = [kept[0]] * cut + kept + [kept[-1]] * cut
    mean, centre = fmean(kept), fmean(winsorized)
    spread = sum((x - centre) ** 2 for x in winsorized) / (len(kept) * (len(kept) - 1))
    half = t_quantile(len(kept) - 1, tail) * math.sqrt(spread)
    return Estimate(math.exp(mean), math.exp(mean - half), math.exp(min(mean + half, 700)))


def seconds(rounds: Rounds) -> Estimate:
    return trimmed_mean([math.log(time) for time in rounds.values()])


def ratio(slow: Rounds, fast: Rounds) -> Estimate:
    """How many times longer `slow` takes, from the rounds that both ran in, where a drift of the machine cancels."""
    if shared := slow.keys() & fast.keys():
        return trimmed_mean([math.log(slow[number] / fast[number]) for number in shared])
    return UNKNOWN._replace(value=seconds(slow).value / seconds(fast).value)
