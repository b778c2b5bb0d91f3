"""Benchmarks that are not knnbench's own: their times by name, by parameter and by commit."""

import math
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import median
from typing import Any

from matplotlib.axes import Axes

from knnbench.analysis.history import by_machine, commit_name, machine_name
from knnbench.analysis.summary import grouped
from knnbench.report import text
from knnbench.report.canvas import COLOURS, MARKERS, MOST_PANELS, Plot, log_axis, panels
from knnbench.report.history import label_commits
from knnbench.report.page import templates
from knnbench.report.sheets import write_csv
from knnbench.store.files import write_atomically
from knnbench.store.suites import Suite, Timing

_COMMITS_IN_THE_TERMINAL = 5
_MOST_LINES, _MOST_BARS = 10, 30

# A timing at each commit that has it, by the commit's place.
Line = dict[int, Timing]


def _params(params: dict[str, str]) -> str:
    return ", ".join(value if name == "id" else f"{name}={value}" for name, value in params.items())


def _cell(timing: Timing | None) -> str:
    if timing is None:
        return ""
    return text.duration(median(timing.samples)) if timing.samples else "failed" if timing.failed else "skipped"


@dataclass
class _Machine:
    suites: list[Suite]  # oldest commit first

    @property
    def name(self) -> str:
        environment = self.suites[0].environment
        software = environment.get("asv_environment") or f"Python {environment['python']}"
        return f"{machine_name(self.suites[0])}, {software}"

    @cached_property
    def lines(self) -> dict[tuple[str, str], Line]:
        """By benchmark and parameters. A benchmark whose code was changed is another one from then on."""
        timings = [(place, timing) for place, suite in enumerate(self.suites) for timing in suite.timings]
        versions = list(dict.fromkeys((timing.benchmark, timing.version) for _, timing in timings))
        counts, names = Counter[str](), {}
        for benchmark, version in versions:
            counts[benchmark] += 1
            names[benchmark, version] = benchmark + (f" (version {counts[benchmark]})" if counts[benchmark] > 1 else "")
        lines: dict[tuple[str, str], Line] = {}
        for place, timing in timings:
            lines.setdefault((names[timing.benchmark, timing.version], _params(timing.params)), {})[place] = timing
        return dict(sorted(lines.items(), key=lambda item: item[0][0]))

    def table(self, commits: int) -> text.Table:
        places = range(len(self.suites))[-commits:]
        rows = [[*key, *(_cell(line.get(place)) for place in places)] for key, line in self.lines.items()]
        header = ["benchmark", "parameters", *(commit_name(self.suites[place]) for place in places)]
        rows = [row for row in rows if any(row[2:])]
        labels = 2 if any(row[1] for row in rows) else 1
        header, *rows = (row[:labels] + row[2:] for row in (header, *rows))
        latest = f": the last {len(places)} of {len(self.suites)} runs" if len(places) < len(self.suites) else ""
        return text.Table(f"Median times on {self.name}{latest}", header, rows, labels, text.WIDTH)

    def plots(self, suffix: str) -> list[Plot]:
        timed = {
            key: own
            for key, line in self.lines.items()
            if (own := {place: median(timing.samples) for place, timing in line.items() if timing.samples})
        }
        latest = {key: line[len(self.suites) - 1] for key, line in timed.items() if len(self.suites) - 1 in line}
        histories = {key: line for key, line in timed.items() if len(line) > 1}
        return [
            *([self._latest_plot(f"benchmarks{suffix}", latest)] if latest else []),
            *([self._history_plot(f"benchmarks_history{suffix}", histories)] if histories else []),
        ]

    def _latest_plot(self, name: str, latest: dict[tuple[str, str], float]) -> Plot:
        shown = dict(list(latest.items())[:_MOST_BARS])
        title = f"Times at {commit_name(self.suites[-1])} on {self.name}"
        left_out = _drawn(len(shown), len(latest))
        with panels(name, title, 1, 0.6 + 0.24 * len(shown), left_out=left_out) as (plot, (axes,)):
            axes.plot(list(shown.values()), range(len(shown)), "o", color=COLOURS[4])
            labels = [text.printable(f"{benchmark[-36:]} {params[:36]}".strip()) for benchmark, params in shown]
            axes.set_yticks(range(len(shown)), labels)
            axes.set_ylim(len(shown) - 0.5, -0.5)
            axes.grid(axis="y")
            _time_axis(axes, "x", list(shown.values()))
        return plot

    def _history_plot(self, name: str, lines: dict[tuple[str, str], dict[int, float]]) -> Plot:
        by_benchmark = [keys[:_MOST_LINES] for keys in grouped(lines, lambda key: key[0]).values()][:MOST_PANELS]
        left_out = _drawn(sum(map(len, by_benchmark)), len(lines))
        title = f"Time against commit on {self.name}"
        with panels(name, title, len(by_benchmark), 4, left_out=left_out) as (plot, grid):
            for axes, keys in zip(grid, by_benchmark, strict=True):
                drawn = [
                    axes.plot(list(lines[key]), list(lines[key].values()), color=colour, marker=marker, markersize=4)[0]
                    for key, colour, marker in zip(keys, COLOURS, MARKERS, strict=False)
                ]
                if keys[0][1]:
                    labels = [text.printable(key[1][:36]) for key in keys]
                    below: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.25)}
                    axes.legend(drawn, labels, ncols=2, fontsize=7.5, frameon=False, **below)
                label_commits(axes, [commit_name(suite) for suite in self.suites])
                _time_axis(axes, "y", [seconds for key in keys for seconds in lines[key].values()])
                axes.set_title(text.printable(keys[0][0]))
        return plot


def _time_axis(axes: Axes, which: str, times: list[float]) -> None:
    """With room enough that a percent of noise does not fill it."""
    margin = max(1.15, math.sqrt(2 * min(times) / max(times)))
    getattr(axes, f"set_{which}lim")(min(times) / margin, max(times) * margin)
    log_axis(axes, which, text.duration)


def _drawn(drawn: int, wanted: int) -> str:
    return f"Drawn: {drawn} of {wanted:,}; the tables have all" if drawn < wanted else ""


class SuiteResults:
    def __init__(self, suites: list[Suite]) -> None:
        self.machines = list(map(_Machine, by_machine(suites)))
        untimed = {name for suite in suites for name in suite.untimed}
        self.note = f"Left out, as they measure no time: {text.count(len(untimed), 'benchmark')}." if untimed else ""

    def __str__(self) -> str:
        tables = [str(machine.table(_COMMITS_IN_THE_TERMINAL)) for machine in self.machines]
        return "\n\n".join(filter(None, [*tables, self.note]))

    def write(self, folder: Path, page: str) -> None:
        write_csv(folder / "benchmarks.csv", self._records())
        sections = []
        for number, machine in enumerate(self.machines, 1):
            plots = machine.plots(f"_{number}" if number > 1 else "")
            for plot in plots:
                plot.save(folder)
            sections.append((machine.table(len(machine.suites)), plots))
        write_atomically(
            folder / page, templates().get_template("suites.html").render(sections=sections, note=self.note)
        )

    def _records(self) -> list[dict[str, Any]]:
        return [
            {
                "benchmark": benchmark,
                "params": params,
                "commit": machine.suites[place].environment["commit"],
                "date": machine.suites[place].environment["commit_date"] or machine.suites[place].started,
                "machine": machine.name,
                "status": "ok" if timing.samples else _cell(timing),
                "seconds": median(timing.samples) if timing.samples else None,
            }
            for machine in self.machines
            for (benchmark, params), line in machine.lines.items()
            for place, timing in line.items()
        ]
