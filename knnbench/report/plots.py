"""The plots of a run."""

import math
import textwrap
from collections.abc import Callable
from typing import Any, NamedTuple

from knnbench.analysis.intervals import UNKNOWN, Estimate
from knnbench.analysis.summary import AXES, Row, Series, Summary, grouped
from knnbench.analysis.winners import means_by_op
from knnbench.kernels.memory import format_bytes
from knnbench.oracle.judge import TOLERANCE
from knnbench.report import text
from knnbench.report.canvas import (
    DOUBTFUL,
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
from knnbench.report.explanation import Explanation
from knnbench.report.serving import recall_plot
from knnbench.report.tuning import param_plots
from knnbench.report.winner_map import winner_map

_NO_ERROR = 1e-17  # where an error of zero stands on a log axis


class _Quantity(NamedTuple):
    name: str
    title: str
    of: Callable[[Row], Estimate]
    label: Callable[[float], str]


def _peak(row: Row) -> Estimate:
    return UNKNOWN._replace(value=row.result.peak_bytes or math.nan)


def _speedup_title(summary: Summary) -> str:
    return f"Speedup over {text.short_names(dict.fromkeys([summary.baseline, *summary.kernels]))[0]}"


def run_plots(summary: Summary) -> list[Plot]:
    quantities = [
        _Quantity("speedup", _speedup_title(summary), lambda row: row.speedup, text.times),
        _Quantity("time", "Time per call", lambda row: row.seconds, text.duration),
        _Quantity("memory", "Peak memory of a call", _peak, format_bytes),
    ]
    sweeps = [found for axis in AXES if (found := summary.series(axis))]
    plots = [recall_plot(summary), *param_plots(summary), _overview(summary)]
    plots += [_sweep(summary, quantity, series) for quantity in quantities for series in sweeps]
    explanation = Explanation.of(summary)
    plots += [winner_map(summary), _errors(summary), explanation.roofline() if explanation else None]
    return [plot for plot in plots if plot]


def _overview(summary: Summary) -> Plot | None:
    means = means_by_op(summary)
    # Approximate searches are not ranked, and may leave the baseline by itself.
    if not means or (len(summary.kernels) > 1 and all({*m.speedups} == {summary.baseline} for m in means.values())):
        return None
    styles, title = kernel_styles(summary.kernels), _speedup_title(summary)
    labels = text.labels(summary.kernels)
    height = 0.8 + 0.3 * max(len(found.speedups) for found in means.values())
    missing = dict.fromkeys(labels[kernel] for found in means.values() for kernel in found.left_out)
    left_out = f"Not drawn, for lack of a clean time on the shared problems: {', '.join(missing)}" if missing else ""
    with panels("speedup", title, len(means), height, left_out=left_out) as (plot, grid):
        for axes, (op, (by_kernel, problems, _)) in zip(grid, means.items(), strict=True):
            rows = grouped((r for r in summary.ranked if r.case.problem in problems), lambda r: r.case.kernel)
            several = len(problems) > 1
            kernels = sorted(by_kernel, key=by_kernel.__getitem__, reverse=True)
            for place, kernel in enumerate(kernels):
                colour, values = styles[kernel]["color"], [row.speedup.value for row in rows[kernel]]
                if several:
                    axes.plot(values, [place] * len(values), "|", color=colour, alpha=0.5, markersize=9)
                else:
                    axes.plot(rows[kernel][0].speedup[1:], [place] * 2, color=colour, alpha=0.4, linewidth=5)
                axes.plot(by_kernel[kernel], place, "o", color=colour, markersize=9, markeredgecolor="white")
                axes.text(
                    1.02, place, text.speedup(by_kernel[kernel]), transform=axes.get_yaxis_transform(), va="center"
                )
            axes.set_yticks(range(len(kernels)), [textwrap.fill(text.printable(labels[k]), 28) for k in kernels])
            axes.set_ylim(len(kernels) - 0.5, -0.5)
            axes.axvline(1, color="#888888", linewidth=0.8, zorder=0)
            log_axis(axes, "x", text.times)
            axes.set_title(op)
            axes.set_xlabel(
                f"mean (dot) of {len(problems)} shared problems (ticks)" if several else "with its 95% interval"
            )
    return plot


def _sweep(summary: Summary, quantity: _Quantity, sweeps: list[Series]) -> Plot | None:
    def known(rows: list[Row], trusted: bool = True) -> list[Row]:
        shown = (row for row in rows if quantity.of(row).value > 0)
        return [row for row in shown if trusted == (row.reliable or quantity.name == "memory")]

    def having(trusted: bool) -> list[Series]:
        return [series for series in sweeps if any(known(rows, trusted) for rows in series.by_kernel.values())]

    # On a machine that was busy throughout, the doubtful times are all that there is to show.
    sweeps = having(trusted=True) or having(trusted=False)
    if not sweeps:
        return None
    axis, styles, wanted = sweeps[0].axis, kernel_styles(summary.kernels), len(sweeps)
    by_op = grouped(sweeps, lambda series: series.fixed.op)
    if wanted > MOST_PANELS:  # each operation keeps its share
        sweeps = [series for own in by_op.values() for series in own[: MOST_PANELS // len(by_op)]]
    handles: dict[str, Any] = {}
    title = f"{quantity.title}, by {text.AXIS_NAMES[axis]}"
    several_threads = len({series.fixed.threads for series in sweeps}) > 1
    with panels(f"{quantity.name}_{axis}", title, len(sweeps), left_out=not_drawn(len(sweeps), wanted)) as (plot, grid):
        for axes, series in zip(grid, sweeps, strict=True):
            every_size = [size for rows in series.by_kernel.values() for size in series.sizes(known(rows, False))]
            for kernel, rows in series.by_kernel.items():
                if rows := known(rows):
                    sizes, (values, lows, highs) = (series.sizes(rows), zip(*map(quantity.of, rows), strict=True))
                    (handles[kernel],) = axes.plot(sizes, values, **styles[kernel])
                    axes.fill_between(sizes, lows, highs, color=styles[kernel]["color"], alpha=0.18, linewidth=0)
                    every_size += sizes
            axes.update_datalim([(size, 1) for size in every_size], updatey=False)
            axes.autoscale(axis="x")
            log_axis(axes, "x", lambda size: f"{size:,.0f}", every_size)
            every_row = [row for rows in series.by_kernel.values() for row in rows]
            limit_to(axes, [quantity.of(row).value for row in known(every_row) or known(every_row, trusted=False)])
            log_axis(axes, "y", quantity.label)
            for kernel, rows in series.by_kernel.items():
                if rows := known(rows, trusted=False):
                    heights = [quantity.of(row).value for row in rows]
                    draw_doubtful(axes, series.sizes(rows), heights, styles[kernel], handles)
            axes.set_title(text.problem_kind(series.fixed, several_threads))
            axes.set_xlabel(text.printable(f"{text.AXIS_NAMES[axis]}, at {text.shape(series.fixed)}"))
        legend(plot, {name: handles[name] for name in (*summary.kernels, DOUBTFUL) if name in handles})
    return plot


def _errors(summary: Summary) -> Plot | None:
    """Error against time, on the largest problem of each kind that the most kernels ran."""
    checked = grouped(
        (row for row in summary.timed if row.result.max_error is not None and not row.result.disturbed),
        lambda row: row.case.problem,
    )
    offset_shapes = {case.shape for case in checked if case.data == "offset"}
    kinds = grouped(checked, lambda case: (case.metric != "euclidean", case.dtype, case.op, case.data))
    chosen = [
        max(cases, key=lambda case: (case.shape in offset_shapes, len(checked[case]), math.prod(case.shape)))
        for (*_, data), cases in sorted(kinds.items())
        if not offset_shapes or data in ("gaussian", "offset")
    ]
    wanted = len(chosen)
    chosen = [case for case in chosen if case.metric == chosen[0].metric][:MOST_PANELS]
    if not chosen:
        return None
    styles = kernel_styles(summary.kernels)
    handles: dict[str, Any] = {}
    # One scale for all panels, or a difference in the last bit would look like a gulf.
    errors = [row.result.max_error or _NO_ERROR for case in chosen for row in checked[case]]
    errors += [TOLERANCE[case.dtype] for case in chosen]
    left_out = not_drawn(len(chosen), wanted)
    with panels("error", "Largest error against time", len(chosen), left_out=left_out) as (plot, grid):
        for axes, case in zip(grid, chosen, strict=True):
            for row in checked[case]:
                style: dict[str, Any] = styles[row.case.kernel] | {"linestyle": "", "markersize": 8}
                (handles[row.case.kernel],) = axes.plot(row.seconds.value, row.result.max_error or _NO_ERROR, **style)
            tolerance = axes.axhline(TOLERANCE[case.dtype], color="#888888", linestyle=":")
            axes.set_ylim(min(errors) / 10, min(max(errors), 1e30) * 10)
            log_axis(axes, "x", text.duration)
            log_axis(
                axes, "y", lambda error: "0" if math.isclose(error, _NO_ERROR) else f"{error:.1e}".replace(".0e", "e")
            )
            axes.set_title(text.problem_kind(case))
            axes.set_xlabel(text.printable(f"time per call, at {text.shape(case)}"))
        legend(
            plot,
            {kernel: handles[kernel] for kernel in summary.kernels if kernel in handles} | {"tolerance": tolerance},
        )
    return plot
