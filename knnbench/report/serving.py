"""Tables, findings and the plot for `--op query` and `--approximate`."""

import math
from typing import Any

from matplotlib.ticker import PercentFormatter

from knnbench.analysis.serving import Tradeoff, is_clean, queries_per_second, repayment, tradeoffs
from knnbench.analysis.summary import Row, Summary, grouped, largest
from knnbench.analysis.tuning import swept_names, values_of
from knnbench.oracle.status import Status
from knnbench.report import text
from knnbench.report.canvas import MOST_PANELS, Plot, legend, log_axis, looks, panels

_RECALLS = (0.9, 0.99)


def query_tables(summary: Summary, most: int | None = None) -> list[text.Table]:
    """One for each of the largest problems that have a prepared set or an approximate search."""
    by_problem = grouped(summary.timed, lambda row: row.case.problem)
    approximate = {row.case.problem for row in summary.timed if row.result.status is Status.APPROXIMATE}
    header = ["kernel", "recall", "time", "queries/s", "accuracy", "preparing", "repaid after"]
    tables = []
    for case in largest((case for case in by_problem if case.op == "query" or case in approximate), most):
        rows = by_problem[case]
        names = text.short_names(row.case.kernel for row in rows)
        cells = [[name, *_cells(row, rows, case in approximate)] for name, row in zip(names, rows, strict=True)]
        tables.append(text.Table(text.problem(case), header, cells))
    return tables


def _cells(row: Row, rivals: list[Row], has_recall: bool) -> list[str]:
    result = row.result
    recall = text.percent(result.recall) if result.status is Status.APPROXIMATE else "exact" if has_recall else ""
    time = f"{text.duration(row.seconds.value)} {'disturbed' if result.disturbed else text.margin(row.seconds)}".strip()
    build = "" if result.build_seconds is None else text.duration(result.build_seconds)
    speed = text.number(queries_per_second(row))
    return [recall, time, speed, text.percent(result.accuracy), build, _repaid(row, rivals)]


def _repaid(row: Row, rivals: list[Row]) -> str:
    if not is_clean(row) or not (found := repayment(row, rivals)):
        return ""
    queries = max(1, float(f"{found.queries:.2g}"))
    said = "never" if math.isinf(queries) else f"{queries:,.0f} {'query' if queries == 1 else 'queries'}"
    return f"{said} vs {text.short_names([found.rival.case.kernel])[0]}"


def approximate_findings(summary: Summary, most: int | None = None) -> list[str]:
    """Whether an approximate search is worth it, on each of the largest problems."""
    return [f"{text.problem(found.approximate[0].case)}: {_worth(found)}" for found in tradeoffs(summary, most)]


def _worth(tradeoff: Tradeoff) -> str:
    if not (exact := tradeoff.to_beat):
        return "no exact search was timed to compare with."
    rival = f"exact search by {exact.case.kernel}"
    reached = {id(row): row for recall in _RECALLS if (row := tradeoff.fastest_with(recall))}
    if not reached:
        return f"no approximate search was timed with a recall of {_RECALLS[0]:.0%} or more; use {rival}."
    claims = [
        f"{row.case.kernel} finds {text.percent(row.result.recall)} at "
        f"{text.times(exact.seconds.value / row.seconds.value)} the speed"
        for row in reached.values()
    ]
    is_faster = any(row.seconds.value < exact.seconds.value for row in reached.values())
    verdict = "" if is_faster else " At this size, an approximate index gains nothing."
    return f"against {rival}, {', and '.join(claims)}.{verdict}"


def recall_plot(summary: Summary) -> Plot | None:
    found = tradeoffs(summary, MOST_PANELS)
    if not found:
        return None
    names, look = swept_names(summary), looks(row.case.label for row in summary.rows)
    handles: dict[str, Any] = {}
    with panels("recall", "Recall against queries per second", len(found), height=3.8) as (plot, grid):
        for axes, tradeoff in zip(grid, found, strict=True):
            clean = filter(is_clean, tradeoff.approximate)
            for label, rows in grouped(clean, lambda row: row.case.label).items():
                points = [(row.result.recall or 0.0, queries_per_second(row)) for row in rows]
                # Fastest first, so a point is on the frontier if it finds more than all before it.
                frontier = [p for place, p in enumerate(points) if all(p[0] > q[0] for q in points[:place])]
                (handles[label],) = axes.plot(*zip(*frontier, strict=True), **look[label])
                axes.plot(
                    *zip(*points, strict=True), linestyle="", color=look[label]["color"], marker=look[label]["marker"]
                )
                for row, point in zip(rows, points, strict=True):
                    values = ", ".join(value for name, value in values_of(row.case).items() if name in names)
                    axes.annotate(text.printable(values), point, (5, 3), textcoords="offset points", fontsize=8)
            for row in (row for row in tradeoff.exact if row.result.ranked):
                colour = look[row.case.label]["color"]
                line = axes.axhline(queries_per_second(row), color=colour, linestyle="--")
                handles[f"{text.short_names([row.case.kernel])[0]} (exact)"] = line
            axes.xaxis.set_major_formatter(PercentFormatter(1))
            axes.set_xticks([tick for tick in axes.get_xticks() if axes.get_xlim()[0] <= tick <= 1 + 1e-9])
            axes.set_yscale("log")
            axes.margins(y=0.08)
            log_axis(axes, "y", text.number)
            case = tradeoff.approximate[0].case
            axes.set_title(text.printable(text.problem(case)))
            axes.set_xlabel("recall" + (f", with {', '.join(names)} beside each point" if names else ""))
            axes.set_ylabel("queries per second")
        if handles:
            legend(plot, handles)
    return plot
