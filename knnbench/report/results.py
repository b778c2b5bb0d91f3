"""A run with everything that can be made from it: what `knnbench.run` and `knnbench.load` return."""

from collections.abc import Sequence
from functools import cached_property, partial
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from knnbench.analysis.configurations import with_each_peer_at_its_best
from knnbench.analysis.scaling import Law, laws
from knnbench.analysis.summary import Summary
from knnbench.errors import InputError
from knnbench.kernels.contract import refuse_name
from knnbench.report import page, sheets, terminal
from knnbench.report.canvas import Plot
from knnbench.report.history import history_plots
from knnbench.report.markdown import run_markdown
from knnbench.report.plots import run_plots
from knnbench.report.selection import Selection, choose
from knnbench.store.files import write_atomically
from knnbench.store.run import Run

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class Results:
    def __init__(
        self,
        run: Run,
        path: Path,
        baseline: str | None = None,
        history: Sequence[Run] = (),
        configurations: Sequence[Run] = (),
        selection: Selection | None = None,
    ) -> None:
        """`configurations` are runs of the same peers under other environment variables."""
        self.path, self._selected = path, partial(Results, run, path, baseline, history, configurations)
        selection = selection or Selection()
        self.summary = selection.of(Summary(with_each_peer_at_its_best(run, configurations), baseline))
        parts = [selection.of(Summary(each)) for each in (run, *configurations)] if configurations else []
        self._runs = parts or [self.summary]
        self._history = list(map(selection.of_run, history))

    @property
    def ok(self) -> bool:
        """Something was timed, no kernel was wrong, and none failed."""
        return bool(self.summary.timed) and not any(row.result.is_failure for row in self.summary.rows)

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

    def plot(self, name: str | None = None, *, kernels: Any = None, op: Any = None, metric: Any = None) -> "Figure":
        """A plot by its file's name, such as "time_dims"; by default, the speedups. The rest select what it shows."""
        if (kernels, op, metric) != (None, None, None):
            return self._selected(selection=choose([self.summary.run], kernels, op, metric)).plot(name)
        figures = {plot.name: plot.figure for plot in self.plots}
        if not figures:
            raise InputError("nothing was timed, so there is nothing to plot")
        if name is not None and name not in figures:
            refuse_name("plot", name, figures)
        return figures[name or next(iter(figures))]

    def write(self, folder: Path, for_papers: bool = False) -> None:
        """With `for_papers`, also each plot as PDF and the tables as Markdown."""
        sheets.write_csv(folder / "results.csv", self.summary.records())
        if self.laws:
            sheets.write_csv(folder / "scaling.csv", sheets.scaling_records(self.laws))
        if for_papers:
            write_atomically(folder / "results.md", run_markdown(self.summary, self._runs))
        for plot in self.plots:
            plot.save(folder, ("png", "svg", "pdf") if for_papers else ("png", "svg"))
        write_atomically(folder / "report.html", self.html())

    def html(self) -> str:
        """The report, as report.html has it."""
        source = page.render(self.summary, self._runs, self.laws, self.plots)
        return source.encode(errors="replace").decode()  # a lone surrogate becomes "?"

    def text(self, details: bool = False) -> str:
        """What `knnbench run` prints."""
        return terminal.run_text(self.summary, self._runs, details)

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        # A frame keeps the page's style and script out of the notebook's.
        source = escape(self.html())
        return f'<iframe sandbox="allow-scripts allow-downloads" width="100%" height="640" srcdoc="{source}"></iframe>'
