"""How far ‖a‖² + ‖b‖² − 2a·b can be from the truth, on the CPU and on the GPU alike.

Take rows a and b, centred and scaled in exact arithmetic, and let D = ‖a − b‖², A = ‖a‖², B = ‖b‖², and
u be the unit roundoff of the sums. Note that 2‖a‖‖b‖ ≤ A + B. A tile works out A + B − 2a·b, with these errors:

- Packing rounds each coordinate by a relative u, which moves D by at most 2u(‖a‖ + ‖b‖)² ≤ 4u(A + B).
- A and B are summed by halves, or in float64: 6u(A + B).
- If each row is scaled to the length LENGTH and cut to 16 bits, which moves it by at most a share r of its
  length, 2a·b moves by (2r + r²)(A + B).
- If a term of the product passes through h roundings as it is summed: hu(A + B).
- The few operations that follow, on numbers of at most 2(A + B), add under 10u(A + B).

So the error is at most ε(A + B), and each kind of tile brings its own r and h. As the error splits into a
share for each row, one far-away row widens only its own margin. Underflow adds an absolute error far below
TINY. A huge row, one with A ≥ HUGE, might overflow, so it is packed as zeros and the product says nothing about it.

In 8 bits the worst r is too large to be of use, so each row's own is measured. If rounding moves a by e and b by f,
2a·b moves by at most 2‖e‖‖b‖ + 2‖a‖‖f‖ + 2‖e‖‖f‖. For any t > 0, 2‖e‖‖b‖ ≤ ‖e‖²/t + tB, and likewise for the rest.
So a row that moved by a share r has an ε of its own, larger by t + r²/t + r². That is least when t is near r.
"""

RUN = 64  # terms that are summed by themselves, so that h does not grow as d does
LENGTH = 32000.0
BYTE_ROUNDING = 0.007  # t: the r of a typical row in 8 bits
TINY = 2.0**-90
HUGE = 2.0**110

# Between these, a float64 sum of squares has lost nothing. Outside, it is taken on rows times UP or DOWN.
SAFE_LOW, SAFE_HIGH = 2.0**-900, 2.0**1000
UP, DOWN = 2.0**600, 2.0**-600

_U32, _U64 = 2.0**-24, 2.0**-53
PAIRWISE_TOLERANCE = {"float32": 1e-5, "float64": 1e-11}
# A square may be out by twice what its root may, less a little for the root's own rounding.
_SQUARE_TOLERANCE32, _SQUARE_TOLERANCE64 = (1.9 * tolerance for tolerance in PAIRWISE_TOLERANCE.values())


def screen_error(r: float, h: float) -> float:
    """ε for search, in float32. Its 12 spare u cover the float64 ranking's own rounding, and second-order terms."""
    return 2 * r + r * r + (h + 32) * _U32


def trusted_share(h: float, single: bool) -> float:
    """An expanded square above this share of A + B is within the tolerance of `pairwise`."""
    return (h + 12) * (_U32 / _SQUARE_TOLERANCE32 if single else _U64 / _SQUARE_TOLERANCE64)


def direct_margin(d: int) -> int:
    """How many floats apart two sums of direct differences can be, and still be in the wrong order.

    No term is negative, so each sum is within d + 3 roundings of the truth, and a rounding moves it by at most one
    float, also where it underflows or overflows. The rest covers second-order terms and the float64 ranking.
    """
    return 3 * d + 8
