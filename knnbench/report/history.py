"""Time against commit."""

from statistics import geometric_mean
from typing import Any

from matplotlib.axes import Axes

from knnbench.analysis.history import by_machine, commit_name, machine_name
from knnbench.analysis.intervals import seconds
from knnbench.analysis.summary import grouped, kind_of
from knnbench.plan.case import Case
from knnbench.report import text
from knnbench.report.canvas import MOST_PANELS, Plot, kernel_styles, legend, log_axis, not_drawn, panels
from knnbench.store.run import Run

_MOST_LABELS = 12


def history_plots(runs: list[Run]) -> list[Plot]:
    """One plot for each machine that has several runs."""
    plots: list[Plot] = []
    for history in by_machine(runs):
        if len(history) > 1 and (plot := _plot(history, f"history_{len(plots) + 1}" if plots else "history")):
            plots.append(plot)
    return plots


def label_commits(axes: Axes, names: list[str]) -> None:
    places = range(0, len(names), -(-len(names) // _MOST_LABELS))
    axes.set_xticks(places, [text.printable(names[place]) for place in places], rotation=45, ha="right")


def _line(times: list[dict[Case, float]], cases: list[Case]) -> dict[int, float]:
    """The geometric mean at each commit that has the kernel, over the cases that all of those have."""
    present = {place: found for place, found in enumerate(times) if any(case in found for case in cases)}
    common = [case for case in cases if all(case in found for found in present.values())]
    return {place: geometric_mean(found[case] for case in common) for place, found in present.items() if common}


def _lines(times: list[dict[Case, float]], cases: list[Case]) -> dict[str, dict[int, float]]:
    """By kernel, for those that were timed at several commits."""
    lines = {kernel: _line(times, own) for kernel, own in grouped(cases, lambda case: case.kernel).items()}
    return {kernel: line for kernel, line in lines.items() if len(line) > 1}


def _plot(history: list[Run], name: str) -> Plot | None:
    times = [
        {result.case: seconds(result.round_seconds).value for result in run.results if result.ranked} for run in history
    ]
    cases = list(dict.fromkeys(case for found in times for case in found))
    every_kind = {kind: _lines(times, some) for kind, some in grouped(cases, kind_of).items()}
    lines = {kind: by_kernel for kind, by_kernel in every_kind.items() if by_kernel}
    if not lines:
        return None
    styles = kernel_styles(case.kernel for case in cases)
    handles: dict[str, Any] = {}
    title = f"Time against commit: {machine_name(history[0])}"
    count = min(len(lines), MOST_PANELS)
    with panels(name, title, count, 3.5, left_out=not_drawn(count, len(lines))) as (plot, grid):
        for axes, (key, by_kernel) in zip(grid, lines.items(), strict=False):
            for kernel, line in by_kernel.items():
                (handles[kernel],) = axes.plot(list(line), list(line.values()), **styles[kernel])
            label_commits(axes, list(map(commit_name, history)))
            log_axis(axes, "y", text.duration)
            axes.set(title=text.printable(f"{text.problem_kind(key)}, {key.data}"), ylabel="mean over its shapes")
        legend(plot, handles)
    return plot
