"""The CPU tile's r and h in the rounding bound."""

import math

from knnbench.kernels import bound
from knnbench.kernels.bound import LENGTH, RUN
from knnbench.kernels.jit import helper

_screen_error, _trusted_share = helper(bound.screen_error), helper(bound.trusted_share)


@helper
def _roundings(d: int) -> float:
    """The product is summed in runs, and then over the runs."""
    return min(d, RUN) + d / RUN


@helper
def screen_error(d: int, coarse: bool) -> float:
    if coarse:  # rows are rounded to integers, whose sum is exact and cannot overflow
        return _screen_error(math.sqrt(d) / (2 * LENGTH), 8.0)
    return _screen_error(0.0, 2 * (_roundings(d) + 1))  # the sum starts from B, which at most doubles h


@helper
def trusted_share(d: int, single: bool) -> float:
    """Terms are taken as being of even size, which halves h: a partial sum is on average half of the whole."""
    return _trusted_share(_roundings(d) / 2, single)
