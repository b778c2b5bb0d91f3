"""The fastest kernel over each pair of axes."""

from dataclasses import replace
from itertools import combinations
from typing import Any

from matplotlib.axes import Axes
from matplotlib.patches import Patch, Rectangle

from knnbench.analysis.summary import SIZE_AXES, Summary, grouped, without_sizes
from knnbench.analysis.winners import winners
from knnbench.plan.case import Case
from knnbench.report import text
from knnbench.report.canvas import Plot, legend, looks, panels

_MOST_PANELS = 12
_MOST_TICKS = 6


def winner_map(summary: Summary) -> Plot | None:
    fastest = winners(summary)
    planes = [
        (x, y, *plane)
        for problems in grouped(fastest, without_sizes).values()
        for x, y in combinations(SIZE_AXES, 2)
        if (plane := _fullest_plane(problems, x, y))
    ][:_MOST_PANELS]
    if not planes or len(summary.kernels) < 2:
        return None
    look = looks(summary.kernels)
    title = "The fastest kernel. A split cell is a tie; a blank one was not measured"
    with panels("winners", title, len(planes), 2.5, across=3) as (plot, grid):
        for axes, (x, y, fixed, cases) in zip(grid, planes, strict=True):
            columns, rows = (_mark(axes, which, axis, cases) for which, axis in (("x", x), ("y", y)))
            for case in cases:
                left, bottom, share = (columns[getattr(case, x)], rows[getattr(case, y)], 0.9 / len(fastest[case]))
                for place, kernel in enumerate(fastest[case]):
                    corner = left - 0.45 + place * share, bottom - 0.45
                    axes.add_patch(Rectangle(corner, share, 0.9, color=look[kernel]["color"], linewidth=0))
            axes.set_title(f"{text.setting(fixed)}\n{text.printable(text.shape(fixed))}", fontsize=9)
        shown = {kernel for *_, cases in planes for case in cases for kernel in fastest[case]}
        legend(plot, {kernel: Patch(color=look[kernel]["color"]) for kernel in summary.kernels if kernel in shown})
    return plot


def _fullest_plane(problems: list[Case], x: str, y: str) -> tuple[Case, list[Case]] | None:
    free: dict[str, Any] = {x: 0, y: 0}
    planes = [
        (fixed, cases)
        for fixed, cases in grouped(problems, lambda case: replace(case, **free)).items()
        if all(len({getattr(case, axis) for case in cases}) > 1 for axis in free)
    ]
    return max(planes, key=lambda plane: len(plane[1]), default=None)


def _mark(axes: Axes, which: str, axis: str, cases: list[Case]) -> dict[int, int]:
    """Lay the measured sizes out evenly along an axis. Returns each one's place."""
    places = {size: place for place, size in enumerate(sorted({getattr(case, axis) for case in cases}))}
    labelled = list(places)[:: -(-len(places) // _MOST_TICKS)]
    axes.set(**{f"{which}lim": (-0.5, len(places) - 0.5), f"{which}label": text.AXIS_NAMES[axis]})
    getattr(axes, f"set_{which}ticks")([places[size] for size in labelled], map(str, labelled), fontsize=8)
    return places
