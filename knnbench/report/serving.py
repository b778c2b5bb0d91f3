"""Tables, findings and the plot for `--op query` and `--approximate`."""

import math
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from knnbench.analysis.serving import Tradeoff, queries_per_second, repayment, tradeoffs
from knnbench.analysis.summary import Row, Summary, grouped, largest, reliable
from knnbench.analysis.tuning import swept_names, values_of
from knnbench.analysis.winners import are_tied
from knnbench.oracle.status import Status
from knnbench.report import text
from knnbench.report.canvas import (
    MOST_PANELS,
    Plot,
    draw_doubtful,
    kernel_styles,
    legend,
    limit_to,
    log_axis,
    not_drawn,
    panels,
)

_RECALLS = (0.9, 0.99)


def query_tables(summary: Summary, most: int | None = None) -> list[text.Table]:
    """One for each of the largest problems that have a prepared set or an approximate search."""
    by_problem = grouped(summary.timed, lambda row: row.case.problem)
    approximate = {row.case.problem for row in summary.timed if row.result.approximate}
    header = ["kernel", "recall", "time", "queries/s", "accuracy", "preparing", "repaid after"]
    alone = "" if summary.kernels[1:] else ". A second kernel, such as auto, would show when preparing is repaid"
    tables = []
    for case in largest((case for case in by_problem if case.op == "query" or case in approximate), most):
        rows = by_problem[case]
        names = text.short_names(row.case.kernel for row in rows)
        cells = [[name, *_cells(row, rows, case in approximate)] for name, row in zip(names, rows, strict=True)]
        tables.append(text.Table(text.problem(case) + alone, header, cells))
    return tables


def _cells(row: Row, rivals: list[Row], has_recall: bool) -> list[str]:
    result = row.result
    recall = text.recall(result.recall) if result.status is not Status.OK else "exact" if has_recall else ""
    doubt = "disturbed" if result.disturbed else "useless" if result.useless else ""
    time = f"{text.duration(row.seconds.value)} {doubt or text.margin(row.seconds)}".strip()
    build = "" if result.build_seconds is None else text.duration(result.build_seconds)
    speed = text.number(queries_per_second(row))
    return [recall, time, speed, text.percent(result.accuracy), build, _repaid(row, rivals)]


def _repaid(row: Row, rivals: list[Row]) -> str:
    if not row.reliable or not (found := repayment(row, rivals)):
        return ""
    (rival,) = text.short_names([found.rival.case.kernel])
    if found.is_tie:
        return f"ties with {rival}"
    if math.isinf(found.queries):
        return f"never vs {rival}"
    return f"1 query vs {rival}" if found.queries <= 1 else f"{text.rough(found.queries)} queries vs {rival}"


def approximate_findings(summary: Summary, most: int | None = None) -> list[str]:
    """Whether an approximate search is worth it, on each of the largest problems."""
    return [f"{text.problem(found.approximate[0].case)}: {_worth(found)}" for found in tradeoffs(summary, most)]


def _worth(tradeoff: Tradeoff) -> str:
    exact, least = tradeoff.to_beat, _RECALLS[0]
    candidates = [row for row in tradeoff.approximate if (row.result.recall or 0) >= least]
    if not candidates:
        return f"no approximate search that was timed reaches a recall of {least:.0%}."
    reached = {id(row): row for recall in _RECALLS if (row := tradeoff.fastest_with(recall))}
    if not exact or not reached:
        return "too few searches have a clean time to tell."
    claims = [_claim(row, exact) for row in reached.values()]
    gains_nothing = all(row.reliable and exact.over(row).value <= 1 for row in candidates)
    verdict = " At this size, an approximate index gains nothing." if gains_nothing else ""
    return f"against exact search by {exact.case.kernel}, {', and '.join(claims)}.{verdict}"


def _claim(row: Row, exact: Row) -> str:
    ratio = exact.over(row)
    if are_tied(row, exact):
        speed = "at about the same speed"
    else:
        speed = f"at {text.times(ratio.value)} the speed" if ratio.value > 1 else f"and is {text.speedup(ratio.value)}"
    return f"{row.case.kernel} finds {text.recall(row.result.recall)} {speed}"


def recall_plot(summary: Summary) -> Plot | None:
    if not (found := tradeoffs(summary, MOST_PANELS)):
        return None
    names, styles = swept_names(summary), kernel_styles(row.case.label for row in summary.rows)
    handles: dict[str, Any] = {}
    left_out = not_drawn(len(found), len(tradeoffs(summary, None)))
    with panels("recall", "Recall against queries per second", len(found), 3.8, left_out=left_out) as (plot, grid):
        for axes, tradeoff in zip(grid, found, strict=True):
            every = [*tradeoff.approximate, *tradeoff.exact]
            limit_to(axes, list(map(queries_per_second, reliable(every) or every)))
            log_axis(axes, "y", text.number)
            for label, rows in grouped(tradeoff.approximate, lambda row: row.case.label).items():
                _draw_frontier(axes, rows, names, styles[label], handles)
            for row in reliable(tradeoff.exact):
                key = f"{row.case.kernel} (exact)"
                colour = styles[row.case.label]["color"]
                handles[key] = axes.axhline(queries_per_second(row), color=colour, linestyle="--", label=key)
            axes.xaxis.set_major_formatter(PercentFormatter(1))
            axes.set_xticks([tick for tick in axes.get_xticks() if max(0, axes.get_xlim()[0]) <= tick <= 1 + 1e-9])
            axes.set_title(text.printable(text.problem(every[0].case)))
            axes.set_xlabel("recall" + (f", with {', '.join(names)} beside each point" if names else ""))
            axes.set_ylabel("queries per second")
        legend(plot, handles)
    return plot


def _draw_frontier(
    axes: Axes, rows: list[Row], names: list[str], line_style: dict[str, Any], handles: dict[str, Any]
) -> None:
    """`rows` come fastest first, so the line joins those that find more than all before them."""

    def points(some: list[Row]) -> tuple[list[float], list[float]]:
        return [row.result.recall or 0.0 for row in some], list(map(queries_per_second, some))

    if clean := reliable(rows):
        recalls = points(clean)[0]
        frontier = [row for place, row in enumerate(clean) if recalls[place] > max(recalls[:place], default=-1)]
        (handles[line_style["label"]],) = axes.plot(*points(frontier), **line_style)
        axes.scatter(*points(clean), 20, line_style["color"], marker=line_style["marker"])
    if doubtful := [row for row in rows if not row.reliable]:
        draw_doubtful(axes, *points(doubtful), line_style, handles)
    for row, recall, speed in zip(rows, *points(rows), strict=True):
        values = ", ".join(value for name, value in values_of(row.case).items() if name in names)
        axes.annotate(text.printable(values), (recall, speed), (5, 3), textcoords="offset points", fontsize=8)
