"""How far a tile's result can be from the truth.

Take rows a and b, centred and scaled in exact arithmetic, and let D = ‖a − b‖², A = ‖a‖², B = ‖b‖², and
u be the tile's unit roundoff. Note that 2‖a‖‖b‖ ≤ A + B. The tile works out A + B − 2a·b, with these errors:

- Packing rounds each coordinate by a relative u, which moves D by at most 2u(‖a‖ + ‖b‖)² ≤ 4u(A + B).
- A and B are summed by halves within a vector and in float64 across vectors: 6u(A + B).
- The product is summed in runs of RUN dimensions, and then over the runs, so a term passes through at most
  h = min(d, RUN) + d/RUN + 1 roundings: hu(A + B). Search starts its sum from B, which at most doubles that.
- The few operations that follow, on numbers of at most 2(A + B), add under 10u(A + B).
- The 16-bit screen scales each row to the length LENGTH and rounds to integers, which moves it by at most
  r = √d / (2·LENGTH) of its length, and 2a·b by (2r + r²)(A + B). Its sum is exact and cannot overflow.

So the error is at most ε(A + B), with the ε below. As that splits into a share for each row, one far-away
row widens only its own margin. Underflow adds an absolute error far below TINY. A row with A ≥ WILD might
overflow, so it is packed as zeros with A = ∞, and always goes to the exact pass.
"""

import math

from knnbench.kernels.jit import helper

RUN = 128
LENGTH = 32000.0
TINY = 2.0**-90
WILD = 2.0**110

_U32, _U64 = 2.0**-24, 2.0**-53
PAIRWISE_TOLERANCE = {"float32": 1e-5, "float64": 1e-11}
# A square may be out by twice what its root may, less a little for the root's own rounding.
_SQUARE_TOLERANCE32, _SQUARE_TOLERANCE64 = (1.9 * tolerance for tolerance in PAIRWISE_TOLERANCE.values())


@helper
def screen_error(d: int, coarse: bool) -> float:
    """ε for search. Its 12 spare u cover the float64 ranking's own rounding, and second-order terms."""
    if coarse:
        r = math.sqrt(d) / (2 * LENGTH)
        return 2 * r + r * r + 40 * _U32
    return (2 * (min(d, RUN) + d / RUN + 1) + 32) * _U32


@helper
def trusted_share(d: int, single: bool) -> float:
    """An expanded square above this share of A + B is within the tolerance.

    The run's terms are taken as being of even size, which halves their worst case: a partial sum
    is on average half of the whole.
    """
    roundings = (min(d, RUN) + d / RUN) / 2 + 12
    return roundings * (_U32 / _SQUARE_TOLERANCE32 if single else _U64 / _SQUARE_TOLERANCE64)
