"""The CPU tile's r and h in the rounding bound, and the lengths of row up to which its sums hold the tolerance."""

import math

from knnbench.kernels import bound
from knnbench.kernels.bound import LENGTH, RUN
from knnbench.kernels.jit import helper
from knnbench.kernels.simd.tuning import SLAB_DIMS

# Pairwise sums a row in at most this many slabs. Up to this many dimensions, a term then passes through
# at most 160 roundings, and the tolerance of float32 is 167.
_MOST_SLABS, MOST_TILE_DIMS = 64, 1 << 17

_screen_error, _trusted_share = helper(bound.screen_error), helper(bound.trusted_share)


@helper
def _roundings(d: int) -> int:
    """The most that a term passes through in a tile: those of its own run, and one for each later run."""
    return min(d, RUN) + (d - 1) // RUN


@helper
def screen_error(d: int, bits: int) -> float:
    """Of a tile in this many bits. The sums of integers are exact. In 8 bits, each row adds an error of its own."""
    if bits < 32:
        return _screen_error(math.sqrt(d) / (2 * LENGTH) if bits == 16 else 0.0, 8.0)
    return _screen_error(0.0, 2.0 * (_roundings(d) + 1))  # the sum starts from B, which at most doubles h


@helper
def slab_dims(d: int) -> int:
    """Pairwise sums long rows in slabs of dimensions, so that a strip meets several panels that are in the cache."""
    return d if d <= 2 * SLAB_DIMS else max(SLAB_DIMS, -(-d // (_MOST_SLABS * RUN)) * RUN)


@helper
def pairwise_roundings(d: int) -> int:
    """The worst case, which is real: one dominant column comes first, and every later term rounds it the same way."""
    slab = slab_dims(d)
    return _roundings(slab) + (d - 1) // slab


@helper
def trusted_share(d: int, single: bool) -> float:
    return _trusted_share(pairwise_roundings(d), single)
