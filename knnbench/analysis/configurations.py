"""Runs of the peers on one machine under different environment variables, such as OPENBLAS_CORETYPE.

A peer must not lose because its BLAS misreads the CPU, so a report over such runs gives each its better time.
"""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from knnbench.analysis import intervals
from knnbench.analysis.history import MACHINE
from knnbench.analysis.summary import Row, Summary, grouped
from knnbench.analysis.winners import might_be_fastest, ranking
from knnbench.plan.case import Case
from knnbench.store.run import Result, Run


def with_configurations(runs: list[Run]) -> list[list[Run]]:
    """Runs of the `peers` preset on one machine form a group, led by the fullest. Any other run stands alone."""

    def group(run: Run) -> object:
        return repr([run.environment.get(name) for name in MACHINE]) if run.preset == "peers" else id(run)

    return [sorted(some, key=lambda run: -len(run.results)) for some in grouped(runs, group).values()]


def configuration(run: Run) -> str:
    variables = run.environment.get("variables") or {}
    return ", ".join(f"{name}={value}" for name, value in variables.items()) or "no variables set"


def with_each_peer_at_its_best(run: Run, others: Sequence[Run]) -> Run:
    """`run`, with each peer's result replaced by a faster one from `others`, whose reason says where it is from."""
    if not others:
        return run
    peers = {name for name, kernel in run.kernels.items() if kernel["role"] == "peer"}
    best = {result.case: result for result in run.results}
    for other in others:
        for result in other.results:
            if result.case.kernel in peers and result.case in best and _is_better(result, best[result.case]):
                reason = "; ".join(filter(None, [result.reason, f"timed with {configuration(other)}"]))
                best[result.case] = replace(result, reason=reason)
    return replace(run, results=list(best.values()))


def _is_better(result: Result, other: Result) -> bool:
    if not result.ranked or not other.ranked:
        return result.ranked and not other.is_failure
    return intervals.seconds(result.round_seconds).value < intervals.seconds(other.round_seconds).value


def closest_rankings(summaries: list[Summary], ours: str) -> dict[Case, tuple[Summary, list[Row]]]:
    """Each problem's ranking from the one run in which `ours` does worst, as times compare only within a run."""

    def lead(problem: Case, candidate: tuple[Summary, list[Row]]) -> float:
        summary, rows = candidate
        if might_be_fastest(summary.problems.get(problem, [])):
            return 0  # a problem that is in doubt in one run gets no ranking from another
        ratios = (row.over(own).value for own in rows if own.case.kernel == ours for row in rows if row is not own)
        return min(ratios, default=float("inf"))

    found = {}
    for problem in summaries[0].problems:
        candidates = [(summary, ranking(summary.problems.get(problem, []))) for summary in summaries]
        found[problem] = min(candidates, key=partial(lead, problem))
    return found
