"""What all plots share: a style for each kernel, a grid of panels, legends, log axes, and saving."""

import io
import math
import re
import textwrap
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedLocator, FuncFormatter, NullLocator
from matplotlib.transforms import Bbox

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
DOUBTFUL = "disturbed or useless"
MARKERS = "osD^vP*X<>phdH8"
_STYLE: Any = {
    "text.parse_math": False,  # a $ in a name is a $
    "text.usetex": False,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "font.size": 9.5,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e4e4e4",
    "svg.hashsalt": "knnbench",
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
}
MOST_PANELS = 8
_NO_DATE: dict[str, Any] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
_CHARACTERS_PER_INCH = 13


class _Figure(Figure):
    """Keeps its style wherever it is drawn, and shows itself in a notebook whether or not pyplot is set up."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with _styled():
            super().savefig(*arguments, **options)

    def render(self, kind: str, **options: Any) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format=kind, dpi=120, metadata=_NO_DATE.get(kind), **options)
        self.keep_layout()
        return buffer.getvalue()

    def keep_layout(self) -> None:
        """With any layout engine, even "none", each later format would be drawn twice."""
        with _styled():
            self.set_layout_engine(None)

    def _repr_png_(self) -> bytes:
        return self.render("png")


@contextmanager
def _styled() -> Iterator[None]:
    with mpl.rc_context(_STYLE), warnings.catch_warnings(action="ignore", category=UserWarning):
        yield


class Panel(NamedTuple):
    name: str
    title: str
    svg: bytes


@dataclass
class Plot:
    name: str
    title: str
    figure: _Figure
    left_out: str = ""  # a sentence, if it does not show all that it could
    keys: dict[str, tuple[str, Any]] = field(default_factory=dict)  # the legend: by name, a label and a handle

    def save(self, folder: Path, kinds: Sequence[str] = ("png", "svg")) -> None:
        for kind in kinds:
            write_atomically(folder / f"{self.name}.{kind}", self.figure.render(kind))

    def panels(self) -> list[Panel]:
        """Each panel as a picture that stands alone, with the plot's title and a legend of its own."""
        # Text stays text, which is smaller, and can be edited on a slide.
        with _styled(), mpl.rc_context({"svg.fonttype": "none"}):
            if layout := self.figure.get_layout_engine():
                layout.execute(self.figure)
                self.figure.keep_layout()
            return [self._alone(place, axes) for place, axes in enumerate(self.figure.axes, 1)]

    def _alone(self, place: int, axes: Axes) -> Panel:
        """The figure is drawn again, cut down to one panel."""
        figure, box = self.figure, axes.get_tightbbox()
        assert box
        others = [artist for artist in figure.get_children() if artist not in (axes, figure.patch)]
        width = max(box.width / figure.dpi, 3.4)  # in inches
        around = box.padded(3).transformed(figure.transFigure.inverted())
        middle = (around.x0 + around.x1) / 2
        heading = _wrapped(self.title, width)
        added: list[Any] = [figure.text(middle, around.y1, heading, weight="bold", ha="center", va="bottom")]
        # A key that no panel's artist is labelled with, such as that of a band, goes into every legend.
        drawn = {own: {artist.get_label() for artist in own.get_children()} for own in figure.axes}
        anywhere = set().union(*drawn.values())
        if keys := [key for name, key in self.keys.items() if name in drawn[axes] or name not in anywhere]:
            below = middle, around.y0
            added.append(_legend(figure, keys, width, loc="upper center", bbox_to_anchor=below, borderaxespad=0))
        whole = Bbox.union([box, *(artist.get_window_extent() for artist in added)])
        try:
            for artist in others:
                artist.set_visible(False)
            svg = figure.render("svg", bbox_inches=whole.transformed(figure.dpi_scale_trans.inverted()).padded(0.08))
        finally:
            for artist in others:
                artist.set_visible(True)
            for artist in added:
                artist.remove()
        title = ": ".join(filter(None, [self.title, ", ".join(axes.get_title().splitlines())]))
        return Panel(f"{self.name}_{place}", title, svg)


def kernel_styles(kernels: Iterable[str]) -> dict[str, dict[str, Any]]:
    """A kernel of knnbench has the same colour and marker in every run. The user's get those most unlike the rest."""
    kernels = list(dict.fromkeys(kernels))
    table = sorted(VARIANTS, key=lambda name: VARIANTS[name].on_gpu)
    colours = {name: COLOURS[table.index(name) % len(COLOURS)] for name in kernels if name in table}
    markers = {name: MARKERS[table.index(name) % len(MARKERS)] for name in colours}
    for name in (name for name in kernels if name not in table):
        colours[name] = _most_unlike(list(colours.values()))
        markers[name] = min(MARKERS, key=list(markers.values()).count)
    return {
        name: {
            "label": name,
            "color": colours[name],
            "marker": markers[name],
            "markersize": 4.5,
            "linestyle": "--" if name in VARIANTS and VARIANTS[name].role == "peer" else "-",
            "linewidth": 1.5,
        }
        for name in kernels
    }


def _most_unlike(taken: list[str]) -> str:
    def merit(colour: str) -> tuple[int, float]:
        distances = (math.dist(to_rgb(colour), to_rgb(other)) for other in taken if other != colour)
        return -taken.count(colour), min(distances, default=0)

    return max(COLOURS, key=merit)


def draw_doubtful(
    axes: Axes, xs: Sequence[float], ys: Sequence[float], line_style: dict[str, Any], handles: dict[str, Any]
) -> None:
    """Hollow, and at the edge if beyond it, as a doubtful time has no say in the limits. So set those first."""
    style: dict[str, Any] = line_style | {"linestyle": "", "markerfacecolor": "none", "markersize": 7}
    (points,) = axes.plot(xs, np.clip(ys, *axes.get_ylim()), clip_on=False, scaley=False, **style)
    axes.plot([], [], label=DOUBTFUL)  # so that this panel's own legend has the key
    handles.setdefault(line_style["label"], points)
    handles[DOUBTFUL] = Line2D([], [], color="#666666", marker="o", markerfacecolor="none", linestyle="")


def limit_to(axes: Axes, heights: Any) -> None:
    """An interval from two rounds can span decades, and must not squash the lines."""
    room = max(1.3, (max(heights) / min(heights)) ** 0.06)
    axes.set_ylim(min(heights) / room, max(heights) * room)


def not_drawn(drawn: int, wanted: int) -> str:
    """The `left_out` of a plot that has room for only some of its panels."""
    return f"Drawn: {drawn} of {wanted:,} panels. For others, give report --op or --metric" if drawn < wanted else ""


@contextmanager
def panels(
    name: str, title: str, count: int, height: float = 3.1, across: int = 2, left_out: str = ""
) -> Iterator[tuple[Plot, list[Axes]]]:
    columns = min(count, across)
    rows, width = math.ceil(count / columns), 9.6 if columns > 1 else 7.2
    with _styled():
        figure = _Figure(figsize=(width, height * rows + 1), layout="constrained")
        heading = [_wrapped(line, width * 0.8) for line in (title, left_out) if line]
        figure.suptitle("\n".join(heading), fontsize=12, fontweight="bold")
        grid = [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
        yield Plot(name, text.printable(title), figure, left_out), grid
        for label in (label for axes in grid for label in (axes.title, axes.xaxis.label, axes.yaxis.label)):
            label.set_text("\n".join(_wrapped(line, width / columns) for line in label.get_text().split("\n")))


def _wrapped(line: str, inches: float) -> str:
    """matplotlib's own wrapping would read a name with two $ as a formula."""
    return textwrap.fill(text.printable(line), int(inches * _CHARACTERS_PER_INCH))


def legend(plot: Plot, handles: dict[str, Any], of_kernels: bool = True) -> None:
    labels = map(text.printable, text.short_names(handles) if of_kernels else handles)
    plot.keys = dict(zip(handles, zip(labels, handles.values(), strict=True), strict=True))
    _legend(plot.figure, list(plot.keys.values()), plot.figure.get_figwidth(), loc="outside lower center")


def _legend(figure: Figure, keys: list[tuple[str, Any]], inches: float, **place: Any) -> Any:
    labels, handles = zip(*keys, strict=True)

    def fits(columns: int) -> bool:
        lengths = np.array_split([len(label) for label in labels], columns)  # as matplotlib fills them
        return sum(column.max() + 6 for column in lengths) <= inches * _CHARACTERS_PER_INCH

    even_rows = (math.ceil(len(labels) / rows) for rows in range(1, len(labels)))
    columns = next(filter(fits, even_rows), 1)
    # Before 3.10, matplotlib drops a key that it is given with a leading underscore.
    drawn = figure.legend(handles, ["key"] * len(labels), ncols=columns, frameon=False, columnspacing=1.2, **place)
    for shown, label in zip(drawn.get_texts(), labels, strict=True):
        shown.set_text(label)
    return drawn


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
