"""How a kernel's time grows: an exponent for each axis, and a cost model for shapes that were not measured."""

import math
from dataclasses import dataclass, replace

import numpy as np

from knnbench.analysis.intervals import Estimate, Rounds, t_quantile
from knnbench.analysis.summary import SIZE_AXES, Row, Summary, grouped, kind_of
from knnbench.kernels.contract import Array
from knnbench.measure.cost import TERMS, CostModel
from knnbench.plan.case import Case, Shape

POOR_FIT = 0.2  # a typical relative miss above this
_WIDEST_INTERVAL = 1.0  # a wider one cannot tell linear from quadratic
_EXPONENTS = np.arange(0.2, 4, 0.002)
# Smaller peaks are the allocator's noise more than the kernel's.
_SMALLEST_PEAK = 1 << 16


@dataclass(frozen=True)
class Exponent:
    estimate: Estimate
    error: float  # the typical relative miss of the fitted curve

    @property
    def is_determined(self) -> bool:
        """Not if the interval is wide, or if the fit ran into the end of the range that it searches."""
        value, low, high = self.estimate
        return not high - low > _WIDEST_INTERVAL and value not in (_EXPONENTS[0], _EXPONENTS[-1])


@dataclass(frozen=True)
class Law:
    case: Case  # its sizes are those never varied, and 0 for the rest
    exponents: dict[str, Exponent]
    time: CostModel
    memory: CostModel | None
    largest: Shape

    @property
    def poor_fits(self) -> list[str]:
        poor = [axis for axis, exponent in self.exponents.items() if exponent.error > POOR_FIT]
        return [*poor, "cost model"] if self.time.error > POOR_FIT else poor

    @property
    def fit_in_words(self) -> str:
        unknown = [axis for axis, exponent in self.exponents.items() if not exponent.is_determined]
        doubts = {"not determined": unknown, "poor": [part for part in self.poor_fits if part not in unknown]}
        return "; ".join(f"{word} for {', '.join(parts)}" for word, parts in doubts.items() if parts) or "good"

    def predict_bytes(self, shape: Shape) -> float | None:
        """Never less than the result itself, whatever a fit to small peaks says."""
        m, n, _ = shape
        size = np.dtype(self.case.dtype).itemsize
        result = m * self.case.k * (size + 8) if self.case.k else m * n * size
        return max(self.memory.predict(shape), result) if self.memory else None

    def cannot_predict(self, shape: Shape) -> str | None:
        for axis, fixed, wanted in zip(SIZE_AXES, self.case.shape, shape, strict=True):
            if fixed and fixed != wanted:
                return f"{axis} was not swept"
        return None


def fit_exponent(sizes: list[int], points: list[Rounds]) -> Exponent:
    """p in t = c + a·xᵖ. The overhead c is fitted only where the times bend more than noise explains.

    The interval is the jackknife's: the spread of p as each round in turn is left out.
    """
    logs, x = np.log(_matched(points)), np.array(sizes, float)
    rounds = logs.shape[1]
    means = logs.mean(axis=1)
    fit, (value, error) = _power, _power(x, means)
    if len(x) > 2 and np.ptp(means) > math.log(2):
        # The noise of a mean, once each size's level and each round's drift are taken out.
        noise = (logs - means[:, None] - logs.mean(axis=0) + means.mean()).std() / math.sqrt(max(1, rounds - 1))
        bent_value, bent_error = _power_with_overhead(x, means)
        if error**2 - bent_error**2 > max(0.005, 1.2 * noise) ** 2:
            fit, value, error = _power_with_overhead, bent_value, bent_error
    if rounds < 2:
        return Exponent(Estimate(value, math.nan, math.nan), error)
    left_out = [fit(x, np.delete(logs, number, axis=1).mean(axis=1))[0] for number in range(rounds)]
    half = t_quantile(rounds - 1) * float(np.std(left_out)) * math.sqrt(rounds - 1) + 0.001
    return Exponent(Estimate(value, value - half, value + half), error)


def _matched(points: list[Rounds]) -> list[list[float]]:
    """Equally many times for each point: of the rounds that all share, so that a drift falls on all alike."""
    shared = sorted(set.intersection(*map(set, points)))
    if len(shared) >= min(2, *map(len, points)):
        return [[point[number] for number in shared] for point in points]
    return [list(point.values())[: min(map(len, points))] for point in points]


def _power(x: Array, logs: Array) -> tuple[float, float]:
    centred = np.log(x) - np.log(x).mean()
    slope = float(centred @ logs / (centred @ centred))
    return slope, float((logs - slope * centred).std())


def _power_with_overhead(x: Array, logs: Array) -> tuple[float, float]:
    # For each candidate p, least squares on relative errors gives c and a directly.
    fixed = np.exp(logs.min() - logs)
    growing = (x / x.max()) ** _EXPONENTS[:, None] * fixed
    ff, fg, gg = fixed @ fixed, growing @ fixed, (growing**2).sum(axis=1)
    overhead = np.maximum((gg * fixed.sum() - fg * growing.sum(axis=1)) / (ff * gg - fg**2), 0)
    price = np.maximum((growing.sum(axis=1) - overhead * fg) / gg, 0)
    errors = np.sqrt(((overhead[:, None] * fixed + price[:, None] * growing - 1) ** 2).mean(axis=1))
    return float(_EXPONENTS[errors.argmin()]), float(errors.min())


def laws(summary: Summary) -> list[Law]:
    exponents: dict[tuple[Case, str], dict[str, Exponent]] = {}
    for axis in SIZE_AXES:
        for series in summary.series(axis):
            for kernel, rows in series.ranked.items():
                if len(rows) > 1:
                    fitted = fit_exponent(series.sizes(rows), [row.result.round_seconds for row in rows])
                    exponents.setdefault((kind_of(series.fixed), kernel), {})[axis] = fitted
    groups = grouped(summary.ranked, lambda row: (kind_of(row.case), row.case.kernel))
    return [_law(rows, exponents[key]) for key, rows in groups.items() if key in exponents]


def _law(rows: list[Row], exponents: dict[str, Exponent]) -> Law:
    rows = max(grouped(rows, lambda row: row.case.k).values(), key=len)
    sizes = np.array([row.case.shape for row in rows])
    m, n, d = (int(column[0]) if np.ptp(column) == 0 else 0 for column in sizes.T)
    # Terms that differ only in an axis that never varied cannot be told apart; the last of them stands.
    varied = {
        tuple(p for p, fixed in zip(powers, (m, n, d), strict=True) if not fixed): t for t, powers in TERMS.items()
    }
    terms = list(varied.values())
    time = CostModel.fit([row.case.shape for row in rows], [row.seconds.value for row in rows], terms)
    peaks = {row.case.shape: max(peak, _SMALLEST_PEAK) for row in rows if (peak := row.result.peak_bytes) is not None}
    memory = CostModel.fit(list(peaks), list(peaks.values()), terms) if len(peaks) > 2 else None
    largest = tuple(sizes.max(axis=0).tolist())
    return Law(replace(rows[0].case, n_test=m, n_train=n, dims=d), exponents, time, memory, largest)
