"""Sweeps over a keyword of the user's code: its curves, and the best value for each problem."""

import re
from dataclasses import dataclass

from knnbench.analysis.summary import Row, Summary, grouped
from knnbench.analysis.winners import are_tied, ranking
from knnbench.plan.case import Case


@dataclass(frozen=True)
class Best:
    fastest: Row
    tied: list[Row]  # those that the measurement cannot tell from it
    slowest: Row


def values_of(case: Case) -> dict[str, str]:
    pairs = (pair.partition("=") for pair in re.split(r", (?=\w+=)", case.params) if pair)
    return {name: value for name, _, value in pairs}


def swept_rows(summary: Summary) -> list[Row]:
    return [row for row in summary.timed if row.case.label != row.case.kernel]


def swept_names(summary: Summary) -> list[str]:
    pairs = dict.fromkeys(pair for row in swept_rows(summary) for pair in values_of(row.case).items())
    return [name for name, own in grouped(pairs, lambda pair: pair[0]).items() if len(own) > 1]


def curves(rows: list[Row], name: str) -> dict[str, list[Row]]:
    """One problem's rows along the keyword `name`: a curve for each function and each value of its other keywords."""

    def title(row: Row) -> str:
        others = ", ".join(f"{key}={value}" for key, value in values_of(row.case).items() if key != name)
        return f"{row.case.label}[{others}]" if others else row.case.label

    return grouped((row for row in rows if name in values_of(row.case)), title)


def best_values(summary: Summary) -> list[Best]:
    """For each function and problem, unless a value that was disturbed or left out might be the best.

    An approximate search has none: its fastest value finds the least.
    """
    found = []
    swept = (row for row in summary.rows if row.case.label != row.case.kernel)
    for rivals in grouped(swept, lambda row: (row.case.label, row.case.problem)).values():
        if len(ranked := ranking(rivals)) > 1:
            fastest, *others = ranked
            found.append(Best(fastest, [row for row in others if are_tied(row, fastest)], others[-1]))
    return found
