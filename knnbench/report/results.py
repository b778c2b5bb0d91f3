"""A run with everything that can be made from it: what `knnbench.run` and `knnbench.load` return."""

import html
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from knnbench.analysis.scaling import Law, laws
from knnbench.analysis.summary import Summary
from knnbench.errors import InputError
from knnbench.kernels.contract import refuse_name
from knnbench.report import page, sheets, terminal
from knnbench.report.canvas import Plot
from knnbench.report.history import history_plots
from knnbench.report.plots import run_plots
from knnbench.store.files import write_atomically
from knnbench.store.run import Run

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class Results:
    def __init__(self, run: Run, path: Path, baseline: str | None = None, history: Sequence[Run] = ()) -> None:
        self.summary, self.path, self._history = Summary(run, baseline), path, list(history)

    @property
    def ok(self) -> bool:
        """No kernel was wrong, and none failed."""
        return not any(result.is_failure for result in self.summary.run.results)

    @cached_property
    def laws(self) -> list[Law]:
        return laws(self.summary)

    @cached_property
    def plots(self) -> list[Plot]:
        return run_plots(self.summary) + history_plots(self._history)

    def to_frame(self) -> "pd.DataFrame":
        """One row per case, with the columns of results.csv."""
        import pandas as pd

        return pd.DataFrame(self.summary.records())

    def plot(self, name: str | None = None) -> "Figure":
        """A plot by its file's name, such as "time_dims"; by default, the speedups."""
        figures = {plot.name: plot.figure for plot in self.plots}
        if not figures:
            raise InputError("nothing was timed, so there is nothing to plot")
        if name is not None and name not in figures:
            refuse_name("plot", name, figures)
        return figures[name or next(iter(figures))]

    def write(self, folder: Path) -> None:
        sheets.write_csv(folder / "results.csv", self.summary.records())
        if self.laws:
            sheets.write_csv(folder / "scaling.csv", sheets.scaling_records(self.laws))
        for plot in self.plots:
            plot.save(folder)
        write_atomically(folder / "report.html", self._page())

    def _page(self) -> str:
        return page.render(self.summary, self.laws, self.plots)

    def text(self, details: bool = False) -> str:
        """What `knnbench run` prints."""
        return terminal.run_text(self.summary, details)

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        # A frame keeps the page's style and script out of the notebook's.
        source = html.escape(self._page())
        return f'<iframe sandbox="allow-scripts" width="100%" height="640" srcdoc="{source}"></iframe>'
