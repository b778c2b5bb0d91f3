"""Searching a prepared set: when the preparing is repaid, and what an approximate search gains for its misses."""

import math
from dataclasses import dataclass

from knnbench.analysis.summary import Row, Summary, largest
from knnbench.analysis.winners import are_tied, ranking


@dataclass(frozen=True)
class Repayment:
    queries: float  # infinite, if the rival also answers faster
    rival: Row
    is_tie: bool  # the measurement cannot tell their speeds apart


@dataclass(frozen=True)
class Tradeoff:
    """One problem's approximate searches, and the exact ones that they must beat; each fastest first."""

    approximate: list[Row]
    exact: list[Row]
    untimed: list[Row]

    def fastest_with(self, recall: float) -> Row | None:
        return next((row for row in self.approximate if row.reliable and (row.result.recall or 0) >= recall), None)

    @property
    def to_beat(self) -> Row | None:
        """None if the fastest exact search may be one that was disturbed, or left out."""
        return next(iter(ranking(self.exact + self.untimed)), None)


def queries_per_second(row: Row) -> float:
    return row.case.n_test / row.seconds.value


def repayment(row: Row, rivals: list[Row]) -> Repayment | None:
    """The queries after which `row` is ahead of each exact rival that is ready sooner. None if there is no such."""

    def against(rival: Row) -> Repayment:
        saved = (rival.seconds.value - row.seconds.value) / row.case.n_test
        queries = math.ceil((_build(row) - _build(rival)) / saved) if saved > 0 else math.inf
        return Repayment(queries, rival, are_tied(row, rival))

    sooner = (rival for rival in rivals if _build(rival) < _build(row) and rival.result.ranked)
    by_speed = sorted(sooner, key=lambda rival: rival.seconds.value)
    return max(map(against, by_speed), key=lambda found: found.queries, default=None)


def tradeoffs(summary: Summary, most: int | None) -> list[Tradeoff]:
    """Of the largest problems that have an approximate search."""
    problems = largest(dict.fromkeys(row.case.problem for row in summary.timed if not _is_exact(row)), most)
    found = []
    for rows in map(summary.problems.__getitem__, problems):
        timed = sorted((row for row in rows if row.result.timed), key=lambda row: row.seconds.value)
        # The user's code is approximate in such a run, so it is no exact search, timed or not.
        untimed = [
            row for row in rows if not row.result.timed and summary.run.kernels[row.case.kernel]["role"] != "user"
        ]
        found.append(Tradeoff([row for row in timed if not _is_exact(row)], list(filter(_is_exact, timed)), untimed))
    return found


def _build(row: Row) -> float:
    return row.result.build_seconds or 0.0


def _is_exact(row: Row) -> bool:
    return not row.result.approximate
