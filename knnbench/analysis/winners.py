"""Who is fastest where, and the sizes at which that changes."""

import math
from itertools import combinations, pairwise
from statistics import geometric_mean
from typing import NamedTuple

from knnbench.analysis.intervals import ratio
from knnbench.analysis.summary import AXES, Row, Summary, grouped
from knnbench.plan.case import Case

# Beyond this ratio, an interval that includes 1 shows noise and not a tie.
_CLOSE = 1.25
# Each time on the card is held against the peer's of the same kind.
_ON_CARD = {"gpu_resident": "torch_gpu_resident", "gpu": "torch_gpu"}


class Crossover(NamedTuple):
    fixed: Case
    axis: str
    size: float
    rising: str
    falling: str


class Lead(NamedTuple):
    """How far an exact kernel is ahead of the fastest brute-force peer of its kind, on one problem."""

    ours: Row
    peer: Row

    @property
    def ratio(self) -> float:
        return self.peer.seconds.value / self.ours.seconds.value


def _is_clearly_slower(row: Row, other: Row) -> bool:
    found = ratio(row.result.samples, other.result.samples)
    return (found.value if math.isnan(found.low) else found.low) > 1


def winners(summary: Summary) -> dict[Case, list[str]]:
    """For each problem on which several were timed, the fastest kernel and then any that tie with it."""
    found = {}
    for problem, rows in grouped(summary.timed, lambda row: row.case.problem).items():
        first, *rest = sorted(rows, key=lambda row: row.seconds.value)
        close = [row for row in rest if row.seconds.value < _CLOSE * first.seconds.value]
        if rest:
            found[problem] = [first.case.kernel, *(r.case.kernel for r in close if not _is_clearly_slower(r, first))]
    return found


def crossovers(summary: Summary) -> list[Crossover]:
    """Where one kernel goes from clearly slower than another to clearly faster, interpolated on log scales."""
    found = []
    for series in (series for axis in AXES for series in summary.series(axis)):
        for (one, ours), (other, theirs) in combinations(series.by_kernel.items(), 2):
            rivals = dict(zip(series.sizes(theirs), theirs, strict=True))
            clear = [
                (math.log(size), math.log(row.seconds.value / rival.seconds.value))
                for size, row in zip(series.sizes(ours), ours, strict=True)
                if (rival := rivals.get(size)) and (_is_clearly_slower(row, rival) or _is_clearly_slower(rival, row))
            ]
            for (x0, y0), (x1, y1) in pairwise(clear):
                if y0 * y1 < 0:
                    rising, falling = (one, other) if y0 > 0 else (other, one)
                    size = math.exp(x0 + (x1 - x0) * y0 / (y0 - y1))
                    found.append(Crossover(series.fixed, series.axis, size, rising, falling))
    return found


def leads(*summaries: Summary) -> list[Lead]:
    """A lead for each problem. Over several runs it is the smallest, which gives each peer its best showing."""
    found = []
    for summary in summaries:
        peers = {name for name, kernel in summary.run.kernels.items() if kernel["role"] == "peer"}
        on_cpu = peers - {"kdtree", *_ON_CARD.values()} | {"no_loop"}
        contests = {"auto" if "auto" in summary.kernels else "simd": on_cpu} | {a: {b} for a, b in _ON_CARD.items()}
        for rows in grouped(summary.timed, lambda row: row.case.problem).values():
            by_kernel = {row.case.kernel: row for row in rows}
            for ours, theirs in contests.items():
                if ours in by_kernel and (rivals := [row for row in rows if row.case.kernel in theirs]):
                    found.append(Lead(by_kernel[ours], min(rivals, key=lambda row: row.seconds.value)))
    by_problem = grouped(found, lambda lead: lead.ours.case)
    return [min(candidates, key=lambda lead: lead.ratio) for candidates in by_problem.values()]


def mean_speedups(summary: Summary, op: str) -> dict[str, float]:
    """Each kernel's geometric mean over the problems of `op` on which it has a speedup."""
    known = [row for row in summary.timed if row.case.op == op and not math.isnan(row.speedup.value)]
    by_kernel = grouped(known, lambda row: row.case.kernel)
    return {kernel: geometric_mean(row.speedup.value for row in rows) for kernel, rows in by_kernel.items()}
