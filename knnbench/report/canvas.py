"""What all plots share: a look for each kernel, a grid of panels, log axes, and saving."""

import io
import math
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, FuncFormatter, NullLocator

from knnbench.kernels.table import VARIANTS
from knnbench.report import text
from knnbench.store.files import write_atomically

# Okabe and Ito's colours, then Paul Tol's muted and vibrant ones: all are made for colour-blind readers.
# Markers and dashes tell kernels apart in print.
COLOURS = (
    *("#000000", "#E69F00", "#56B4E9", "#009E73", "#0072B2", "#D55E00", "#882255", "#999999", "#CC79A7"),
    *("#999933", "#332288", "#44AA99", "#DDCC77", "#AA4499", "#117733", "#CC6677", "#88CCEE"),
    *("#EE3377", "#0077BB", "#EE7733", "#009988"),
)
MOST_PANELS = 8
MARKERS = "osD^vP*X<>phdH8"
_STYLE: Any = {
    "text.parse_math": False,  # a $ in a name is a $
    "text.usetex": False,
    "font.size": 9.5,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e4e4e4",
    "svg.hashsalt": "knnbench",
}


class _Figure(Figure):
    """Shows itself in a notebook, whether or not pyplot was set up there."""

    def render(self, kind: str) -> bytes:
        buffer = io.BytesIO()
        with mpl.rc_context(_STYLE), warnings.catch_warnings(action="ignore", category=UserWarning):
            self.savefig(buffer, format=kind, dpi=120, metadata={"Date": None} if kind == "svg" else None)
        self.set_layout_engine("none")  # the second format need not lay it out again
        return buffer.getvalue()

    def _repr_png_(self) -> bytes:
        return self.render("png")


@dataclass
class Plot:
    name: str
    title: str
    figure: _Figure

    @cached_property
    def svg(self) -> bytes:
        return self.figure.render("svg")

    def save(self, folder: Path) -> None:
        write_atomically(folder / f"{self.name}.png", self.figure.render("png"))
        write_atomically(folder / f"{self.name}.svg", self.svg)


def looks(kernels: Iterable[str]) -> dict[str, dict[str, Any]]:
    """A kernel of the table has the same colour and marker in every run."""
    order = list(dict.fromkeys([*sorted(VARIANTS, key=lambda name: VARIANTS[name].on_card), *kernels]))
    return {
        name: {
            "color": COLOURS[position % len(COLOURS)],
            "marker": MARKERS[position % len(MARKERS)],
            "markersize": 4.5,
            "linestyle": "--" if name in VARIANTS and VARIANTS[name].role == "peer" else "-",
            "linewidth": 1.5,
        }
        for position, name in enumerate(order)
    }


@contextmanager
def panels(
    name: str, title: str, count: int, height: float = 3.1, across: int = 2
) -> Iterator[tuple[Plot, list[Axes]]]:
    columns = min(count, across)
    rows = math.ceil(count / columns)
    with mpl.rc_context(_STYLE):
        figure = _Figure(figsize=(9.6 if columns > 1 else 7.2, height * rows + 1), layout="constrained")
        figure.suptitle(text.printable(title), fontsize=12, fontweight="bold", wrap=True)
        yield (Plot(name, title, figure), [figure.add_subplot(rows, columns, place + 1) for place in range(count)])


def legend(plot: Plot, handles: dict[str, Any], of_kernels: bool = True) -> None:
    labels = list(map(text.printable, text.short_names(handles) if of_kernels else handles))
    columns = max(1, min(len(labels), int(plot.figure.get_figwidth() * 13) // (max(map(len, labels)) + 6)))
    columns = math.ceil(len(labels) / math.ceil(len(labels) / columns))  # rows of even length
    plot.figure.legend(list(handles.values()), labels, loc="outside lower center", ncols=columns, frameon=False)


def log_axis(axes: Axes, which: str, label: Callable[[float], str], ticks: Iterable[float] | None = None) -> None:
    """Call it after plotting. Ticks are the given values, or round ones; never so many that they touch."""
    getattr(axes, f"set_{which}scale")("log")
    axis = getattr(axes, f"{which}axis")
    low, high = getattr(axes, f"get_{which}lim")()
    if ticks is None:
        steps = (
            (1,) if high / low > 100 else (1, 2, 5) if high / low > 5 else (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8, 9)
        )
        powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        ticks = [tick for power in powers for step in steps if low <= (tick := step * 10.0**power) <= high]
    kept: list[float] = []
    for tick in sorted(set(ticks)):
        room = (len(_trimmed(label(tick))) + 1) / 50 if which == "x" else 1 / 12
        if not kept or tick / kept[-1] > (high / low) ** room:
            kept.append(tick)
    axis.set_major_locator(FixedLocator(kept or [math.sqrt(low * high)]))
    axis.set_major_formatter(FuncFormatter(lambda value, _: _trimmed(label(value))))
    axis.set_minor_locator(NullLocator())
    axis.grid(True)


def _trimmed(label: str) -> str:
    """1.00 ms reads better as 1 ms."""
    return re.sub(r"(\.\d*?[1-9])0+\b|\.0+\b", r"\1", label)
