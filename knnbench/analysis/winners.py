"""Who is fastest where, and the sizes at which that changes."""

import math
from itertools import combinations, pairwise
from statistics import geometric_mean
from typing import NamedTuple

from knnbench.analysis.summary import AXES, Row, Summary, grouped
from knnbench.plan.case import Case
from knnbench.store.run import Result

# Beyond this ratio, an interval that includes 1 shows noise and not a tie.
_CLOSE = 1.25
# Other work has not been seen to add more to a time than this factor and these seconds.
_WORST_SLOWDOWN, _WORST_STALL = 10, 0.05
# A short call's prediction scales up the overheads of its probes. It may be out by these seconds, up to this factor.
_PREDICTION_SLACK, _WORST_PREDICTION = 0.005, 4
# Each time on the GPU is held against the peer's of the same kind.
_ON_GPU = {"gpu_resident": "torch_gpu_resident", "gpu": "torch_gpu"}


class Crossover(NamedTuple):
    fixed: Case
    axis: str
    size: float
    rising: str
    falling: str


class Change(NamedTuple):
    """Between two sizes of a sweep, another kernel becomes the fastest."""

    fixed: Case
    axis: str
    sizes: tuple[int, int]
    before: str
    after: str


class Lead(NamedTuple):
    """How far one kernel is ahead of another, on one problem."""

    ours: Row
    peer: Row

    @property
    def ratio(self) -> float:
        return self.peer.over(self.ours).value


class Means(NamedTuple):
    speedups: dict[str, float]  # by kernel, all over the same problems
    problems: list[Case]
    left_out: list[str]  # kernels with speedups, but on none of those problems


def _is_clearly_slower(row: Row, other: Row) -> bool:
    found = row.over(other)
    return (found.value if math.isnan(found.low) else found.low) > 1


def are_tied(one: Row, other: Row) -> bool:
    """Their times are close, and the measurement cannot tell which is faster."""
    faster, slower = sorted((one, other), key=lambda row: row.seconds.value)
    return slower.seconds.value < _CLOSE * faster.seconds.value and not _is_clearly_slower(slower, faster)


def might_be_fastest(rivals: list[Row]) -> list[Row]:
    """Those with no time that counts, because it was disturbed or the budget left it out, and that might yet win."""
    best = min((row.seconds.value for row in rivals if row.result.ranked), default=math.inf)

    def might(result: Result) -> bool:
        if result.disturbed and not result.approximate:
            return min(result.round_seconds.values()) < _WORST_SLOWDOWN * best + _WORST_STALL
        near = min(_CLOSE * best + _PREDICTION_SLACK, _WORST_PREDICTION * best)
        return result.untimed_seconds is not None and result.untimed_seconds < near

    return [row for row in rivals if might(row.result)]


def ranking(rivals: list[Row]) -> list[Row]:
    """Fastest first. It is empty if a kernel that has no time that counts might be the fastest."""
    ranked = (row for row in rivals if row.result.ranked)
    return [] if might_be_fastest(rivals) else sorted(ranked, key=lambda row: row.seconds.value)


def winners(summary: Summary) -> dict[Case, list[str]]:
    """For each problem on which several exact kernels were timed, the fastest and then any that tie with it."""
    found = {}
    for problem, rows in summary.problems.items():
        if sum(row.result.timed and not row.result.approximate for row in rows) > 1 and (ranked := ranking(rows)):
            first, *rest = ranked
            found[problem] = [first.case.kernel, *(row.case.kernel for row in rest if are_tied(row, first))]
    return found


def winner_changes(summary: Summary) -> list[Change]:
    """A tie is no change: the leader stays until it is clearly beaten."""
    fastest, found = winners(summary), []
    for series in (series for axis in AXES for series in summary.series(axis)):
        problems = {row.case.problem for rows in series.by_kernel.values() for row in rows} & fastest.keys()
        leaders: list[str] = []
        last_size = 0
        for size, names in sorted((getattr(problem, series.axis), fastest[problem]) for problem in problems):
            still = [name for name in leaders if name in names]
            if leaders and not still:
                found.append(Change(series.fixed, series.axis, (last_size, size), leaders[0], names[0]))
            leaders, last_size = still or names, size
    return found


def crossovers(summary: Summary) -> list[Crossover]:
    """Where one kernel goes from clearly slower than another to clearly faster, interpolated on log scales."""
    found = []
    for series in (series for axis in AXES for series in summary.series(axis)):
        for (one, ours), (other, theirs) in combinations(series.ranked.items(), 2):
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


def our_kernel(summary: Summary) -> str:
    """The one that stands for knnbench on the CPU."""
    return "auto" if "auto" in summary.kernels else "simd"


def leads(*summaries: Summary) -> list[Lead]:
    """A lead for each problem. Over several runs it is the smallest, so that each peer is at its best.

    A problem that is in doubt in one run has none, as another run may lack the fastest peer.
    """
    found, in_doubt = [], set()
    for summary in summaries:
        peers = {name for name, kernel in summary.run.kernels.items() if kernel["role"] == "peer"}
        on_cpu = peers - {*_ON_GPU.values()} | {"no_loop"}
        contests = {our_kernel(summary): on_cpu} | {a: {b} for a, b in _ON_GPU.items()}
        for rows in summary.problems.values():
            by_kernel = {row.case.kernel: row for row in rows if row.result.ranked}
            for ours, theirs in contests.items():
                rivals = [row for row in rows if row.case.kernel in theirs]
                if ours in by_kernel and (ranked := ranking(rivals)):
                    found.append(Lead(by_kernel[ours], ranked[0]))
                elif might_be_fastest(rivals) or any(row.result.disturbed for row in rows):
                    in_doubt |= {row.case for row in rows if row.case.kernel == ours}
    by_problem = grouped(found, lambda lead: lead.ours.case)
    return [
        min(candidates, key=lambda lead: lead.ratio) for case, candidates in by_problem.items() if case not in in_doubt
    ]


def headline_leads(summaries: list[Summary]) -> list[Lead]:
    """The leads, if the runs are of a preset that is about them."""
    return leads(*summaries) if summaries[0].run.preset in ("peers", "gpu") else []


def means_by_op(summary: Summary) -> dict[str, Means]:
    """For each operation that has any speedup."""
    ops = dict.fromkeys(row.case.op for row in summary.rows)
    return {op: means for op in ops if (means := mean_speedups(summary, op)).speedups}


def mean_speedups(summary: Summary, op: str) -> Means:
    """Geometric means over the problems of `op` on which every kernel has a speedup.

    If there is no such problem, the kernels with the fewest speedups are left out until there is.
    """
    known = [row for row in summary.ranked if row.case.op == op and not math.isnan(row.speedup.value)]
    speedups = {
        kernel: {row.case.problem: row.speedup.value for row in rows}
        for kernel, rows in grouped(known, lambda row: row.case.kernel).items()
    }
    shared: list[Case] = []
    kept = []
    for kernel in sorted(speedups, key=lambda kernel: -len(speedups[kernel])):
        if narrower := [problem for problem in shared or speedups[kernel] if problem in speedups[kernel]]:
            shared = narrower
            kept.append(kernel)
    means = {name: geometric_mean(speedups[name][problem] for problem in shared) for name in speedups if name in kept}
    return Means(means, shared, [kernel for kernel in speedups if kernel not in kept])
