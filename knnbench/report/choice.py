"""The choice of k as the user sees it: `knnbench.choose_k`, its table and its plots."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from knnbench.data.dataset import Dataset
from knnbench.kernels.api import search
from knnbench.kernels.contract import Array, row_blocks
from knnbench.kernels.table import KernelLike
from knnbench.knn import voting
from knnbench.knn.choose_k import Scores, cross_validate, make_folds, rows_and_classes, standardized
from knnbench.report import text
from knnbench.report.canvas import COLOURS, MARKERS, Plot, legend, log_axis, panels
from knnbench.report.text import Table

if TYPE_CHECKING:
    import pandas as pd

_GRID = 220
_MOST_POINTS = 2000


@dataclass(frozen=True, repr=False)
class KChoice(Scores):
    """Each k's accuracy in each fold, with its table and plot."""

    title: str
    commonest_share: float  # the accuracy of always guessing the commonest class

    def records(self) -> list[dict[str, float]]:
        return [
            {"k": k, "accuracy": folds.mean(), **{f"fold_{number + 1}": fold for number, fold in enumerate(folds)}}
            for k, folds in self.by_fold.items()
        ]

    def to_frame(self) -> "pd.DataFrame":
        """One row per k, with the columns of choose_k.csv."""
        import pandas as pd

        return pd.DataFrame(self.records())

    def plot(self) -> Figure:
        return accuracy_plot(self, self.title).figure

    def __repr__(self) -> str:
        best = self.best_k
        lines = [
            [
                str(k),
                *(f"{share:.2%}" for share in (folds.mean(), folds.std(), folds.min(), folds.max())),
                "best" if k == best else "",
            ]
            for k, folds in self.by_fold.items()
        ]
        table = Table(self.title, ["k", "accuracy", "std. dev.", "worst fold", "best fold", ""], lines)
        guessing = f"Always guessing the commonest class gives {self.commonest_share:.2%}"
        if self.means[best] <= self.commonest_share + 1e-12:
            guessing += ", and no k does better"
        return f"{table}\n\n{guessing}\nBest k: {best} (accuracy {self.means[best]:.2%})"


def choose_k(
    X: ArrayLike,
    y: ArrayLike,
    k_values: Iterable[int] | None = None,
    n_folds: int = 5,
    metric: str = "euclidean",
    *,
    stratify: bool = True,
    standardize: bool = False,
    kernel: KernelLike = "auto",
) -> KChoice:
    """Cross-validate k as `kfold_choose_k` does, and keep each fold's accuracy."""
    rows, classes = rows_and_classes(X, y)
    scores = cross_validate(
        rows, classes, k_values, make_folds(classes, n_folds, stratify), metric, standardize, kernel
    )
    title = f"{n_folds} {'stratified' if stratify else 'contiguous'} folds, {metric}"
    if standardize:
        title += ", standardized"
    return KChoice(scores.by_fold, title, float(np.bincount(classes).max() / len(classes)))


def accuracy_plot(scores: Scores, title: str) -> Plot:
    ks, best, colour = sorted(scores.by_fold), scores.best_k, COLOURS[4]
    folds = np.array([scores.by_fold[k] for k in ks])
    with panels("accuracy_k", title, 1, 3.6) as (plot, (axes,)):
        spread = axes.fill_between(ks, folds.min(axis=1), folds.max(axis=1), color=colour, alpha=0.15, linewidth=0)
        axes.plot(ks, folds, ".", color=colour, alpha=0.4)
        (mean,) = axes.plot(ks, folds.mean(axis=1), "o-", color=colour)
        (star,) = axes.plot(best, scores.means[best], "*", color=COLOURS[5], markersize=16)
        log_axis(axes, "x", lambda k: f"{k:.0f}", ks)
        axes.yaxis.set_major_formatter(lambda share, _: f"{share:.1%}")
        axes.set(xlabel=text.AXIS_NAMES["k"], ylabel="accuracy")
        legend(plot, {"mean": mean, "range over the folds": spread, f"best: k = {best}": star})
    return plot


def regions_plot(
    dataset: Dataset, names: Array, classes: Array, scores: Scores, metric: str, standardize: bool
) -> Plot:
    """For two features: the class that each point of the plane would get, at a small, the best and a large k."""
    rows, best = np.asarray(dataset.rows, np.float64), scores.best_k
    pads = np.where(np.ptp(rows, axis=0) > 0, 0.06 * np.ptp(rows, axis=0), 1)
    xs, ys = np.linspace(rows.min(axis=0) - pads, rows.max(axis=0) + pads, _GRID).T
    plane = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)
    plane, train = standardized(plane, rows) if standardize else (plane, rows)
    large = max(scores.by_fold) if max(scores.by_fold) > best else min(len(rows), 3 * best)
    ks = sorted({min(scores.by_fold), best, large})
    colours = [COLOURS[1 + number % (len(COLOURS) - 1)] for number in range(len(names))]
    shown = np.random.default_rng(0).permutation(len(rows))[:_MOST_POINTS]
    with panels("regions", f"Decision regions of {dataset.name}", len(ks), 3.0, across=3) as (plot, grid):
        for axes, k in zip(grid, ks, strict=True):
            parts = (plane[part] for part in row_blocks(len(plane), k))
            votes = [
                voting.winners(classes[search(part, train, k, metric=metric)[1]], None, len(names)) for part in parts
            ]
            axes.imshow(
                np.concatenate(votes).reshape(_GRID, _GRID),
                ListedColormap(colours),
                alpha=0.3,
                aspect="auto",
                extent=(xs[0], xs[-1], ys[0], ys[-1]),
                interpolation="nearest",
                origin="lower",
                vmin=-0.5,
                vmax=len(names) - 0.5,
            )
            handles: dict[str, Line2D] = {}
            for number, name in enumerate(names):
                style: dict[str, Any] = {
                    "color": colours[number],
                    "markersize": 4,
                    "markeredgecolor": "black",
                    "markeredgewidth": 0.3,
                }
                points = rows[shown[classes[shown] == number]]
                (handles[str(name)],) = axes.plot(*points.T, MARKERS[number % len(MARKERS)], **style)
            across, up = map(text.printable, dataset.feature_names or ["0", "1"])
            axes.set(title=f"k = {k} (best)" if k == best else f"k = {k}", xlabel=across, ylabel=up)
        if len(handles) < len(COLOURS):
            legend(plot, handles, of_kernels=False)
    return plot
