"""The fastest kernel over each pair of axes that was swept as a grid."""

from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.patches import Patch, Rectangle

from knnbench.analysis.summary import SIZE_AXES, Summary, grouped
from knnbench.analysis.winners import winners
from knnbench.plan.case import Case
from knnbench.report import text
from knnbench.report.canvas import Plot, kernel_styles, legend, panels

_MOST_PANELS = 24
_MOST_TICKS = 6
# Sweeps along one axis at a time cross, but fill too few cells to show where a region ends.
_LEAST_FILLED = 0.8


class _Grid(NamedTuple):
    x: str
    y: str
    fixed: Case  # with 0 on both axes
    cases: list[Case]


def winner_map(summary: Summary) -> Plot | None:
    fastest = winners(summary)
    grids = _spread(_grids(list(fastest)))
    if not grids:
        return None
    undrawn = len(fastest) - len({case for grid in grids for case in grid.cases})
    left_out = f"Not drawn: {undrawn:,} of {len(fastest):,} problems, which the report lists" if undrawn else ""
    styles = kernel_styles(summary.kernels)
    title = "The fastest kernel. A split cell is a tie; a blank one has no clean time"
    with panels("winners", title, len(grids), 2.5, across=3, left_out=left_out) as (plot, all_axes):
        for axes, (x, y, fixed, cases) in zip(all_axes, grids, strict=True):
            columns, rows = (_mark(axes, which, axis, cases) for which, axis in (("x", x), ("y", y)))
            for case in cases:
                left, bottom, share = (columns[getattr(case, x)], rows[getattr(case, y)], 0.9 / len(fastest[case]))
                for place, kernel in enumerate(fastest[case]):
                    corner = left - 0.45 + place * share, bottom - 0.45
                    axes.add_patch(Rectangle(corner, share, 0.9, color=styles[kernel]["color"], lw=0, label=kernel))
            axes.set_title(f"{text.problem_kind(fixed)}\n{text.shape(fixed)}", fontsize=9)
        shown = {kernel for grid in grids for case in grid.cases for kernel in fastest[case]}
        legend(plot, {kernel: Patch(color=styles[kernel]["color"]) for kernel in summary.kernels if kernel in shown})
    return plot


def _grids(problems: list[Case]) -> list[_Grid]:
    """The largest first. Each has a problem that no earlier one has."""
    found = []
    for x, y in combinations(SIZE_AXES, 2):
        free: dict[str, Any] = {x: 0, y: 0}
        for fixed, cases in grouped(problems, lambda case: replace(case, **free)).items():  # noqa: B023
            across, up = (len({getattr(case, axis) for case in cases}) for axis in free)
            if min(across, up) > 1 and len(cases) >= _LEAST_FILLED * across * up:
                found.append(_Grid(x, y, fixed, cases))
    kept: list[_Grid] = []
    drawn: set[Case] = set()
    for grid in sorted(found, key=lambda grid: -len(grid.cases)):
        if not drawn.issuperset(grid.cases):
            kept.append(grid)
            drawn.update(grid.cases)
    return kept


def _spread(grids: list[_Grid]) -> list[_Grid]:
    """If there are too many, each operation keeps an equal number."""
    by_op = grouped(grids, lambda grid: grid.fixed.op)
    return [grid for own in by_op.values() for grid in own[: _MOST_PANELS // len(by_op)]]


def _mark(axes: Axes, which: str, axis: str, cases: list[Case]) -> dict[int, int]:
    """Lay the measured sizes out evenly along an axis. Returns each one's place."""
    places = {size: place for place, size in enumerate(sorted({getattr(case, axis) for case in cases}))}
    labelled = list(places)[:: -(-len(places) // _MOST_TICKS)]
    axes.set(**{f"{which}lim": (-0.5, len(places) - 0.5), f"{which}label": text.AXIS_NAMES[axis]})
    getattr(axes, f"set_{which}ticks")([places[size] for size in labelled], map(str, labelled), fontsize=8)
    return places
