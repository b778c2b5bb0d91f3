"""A sweep over `--param`, as a table and as plots."""

import math
from collections.abc import Iterable
from typing import Any

from matplotlib.axes import Axes

from knnbench.analysis.summary import AXES, Row, Summary, grouped, largest, reliable
from knnbench.analysis.tuning import best_values, curves, swept_names, swept_rows, values_of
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


def best_value_tables(summary: Summary) -> list[text.Table]:
    names = swept_names(summary)

    def values(row: Row) -> str:
        return ", ".join(value for name, value in values_of(row.case).items() if name in names)

    tables = []
    for label, found in grouped(best_values(summary), lambda best: best.fastest.case.label).items():
        swept = ", ".join(name for name in values_of(found[0].fastest.case) if name in names)
        rows = [
            [
                text.problem(best.fastest.case),
                values(best.fastest),
                text.duration(best.fastest.seconds.value),
                "; ".join(map(values, best.tied)),
                f"{values(best.slowest)}: {text.times(best.slowest.over(best.fastest).value)}",
            ]
            for best in found
        ]
        tables.append(text.Table(f"The best {swept} for {label}", ["problem", "best", "time", "tied", "slowest"], rows))
    return tables


def param_plots(summary: Summary) -> list[Plot]:
    return [_time_against(summary, name) for name in swept_names(summary)]


def _time_against(summary: Summary, name: str) -> Plot:
    by_problem = grouped((row for row in swept_rows(summary) if name in values_of(row.case)), lambda r: r.case.problem)
    problems = largest(by_problem, MOST_PANELS)
    drawn = {case: curves(by_problem[case], name) for case in problems}
    swept = {row.case.kernel for rows in by_problem.values() for row in rows}
    others = [kernel for kernel in summary.kernels if kernel not in swept]
    styles = kernel_styles([*(title for own in drawn.values() for title in own), *others])
    places = _places(values_of(row.case)[name] for rows in by_problem.values() for row in rows)
    handles: dict[str, Any] = {}

    def place(row: Row) -> float:
        return places[values_of(row.case)[name]]

    heading, left_out = f"Time per call, by {name}", not_drawn(len(problems), len(by_problem))
    file = f"time_param_{name}" if name.lower() in AXES else f"time_{name}"
    with panels(file, heading, len(problems), left_out=left_out) as (plot, grid):
        for axes, case in zip(grid, problems, strict=True):
            for title, rows in drawn[case].items():
                if points := sorted((place(row), *row.seconds) for row in reliable(rows)):
                    at, seconds, lows, highs = zip(*points, strict=True)
                    (handles[title],) = axes.plot(at, seconds, **styles[title])
                    axes.fill_between(at, lows, highs, color=styles[title]["color"], alpha=0.18, linewidth=0)
            level = [row for row in summary.problems[case] if row.case.kernel in others and row.result.ranked]
            for row in level:
                style: dict[str, Any] = styles[row.case.kernel] | {"marker": "", "linestyle": ":"}
                handles[row.case.kernel] = axes.axhline(row.seconds.value, **style)
            _value_axis(axes, places)
            trusted = [*reliable(by_problem[case]), *level] or by_problem[case]
            limit_to(axes, [row.seconds.value for row in trusted])
            log_axis(axes, "y", text.duration)
            for title, rows in drawn[case].items():
                if doubtful := [row for row in rows if not row.reliable]:
                    times = [row.seconds.value for row in doubtful]
                    draw_doubtful(axes, list(map(place, doubtful)), times, styles[title], handles)
            axes.set_title(text.problem_kind(case))
            axes.set_xlabel(text.printable(f"{name}, at {text.shape(case)}"))
        legend(plot, handles)
    return plot


def _places(values: Iterable[str]) -> dict[str, float]:
    """On a log axis. Positive numbers stand at their value; anything else is spaced evenly."""
    texts = list(dict.fromkeys(values))
    try:
        numbers = {value: float(value) for value in texts}
    except ValueError:
        numbers = {}
    if numbers and all(0 < number < math.inf for number in numbers.values()):
        return numbers
    return {value: 2.0**place for place, value in enumerate(texts)}


def _value_axis(axes: Axes, places: dict[str, float]) -> None:
    labels = {place: text.printable(value) for value, place in places.items()}
    axes.set_xscale("log")
    axes.set_xlim(min(labels) / 1.2, max(labels) * 1.2)
    log_axis(axes, "x", lambda place: labels.get(place, ""), labels)
