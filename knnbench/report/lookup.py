"""The page's two long tables, which can be filtered and sorted: one row per problem, and one per case."""

import math
from collections.abc import Callable
from typing import NamedTuple

from knnbench.analysis.configurations import closest_rankings, configuration
from knnbench.analysis.intervals import Estimate
from knnbench.analysis.summary import Row, Summary
from knnbench.analysis.winners import our_kernel
from knnbench.kernels.memory import format_bytes
from knnbench.plan.case import Case
from knnbench.report import tables, text


class Cell(NamedTuple):
    text: str
    below: str = ""  # in smaller type
    key: str = ""  # the number that it sorts by


class Line(NamedTuple):
    cells: list[Cell]
    facets: dict[str, str]  # what the filters see
    doubtful: bool = False


class Listing(NamedTuple):
    header: list[str]
    labels: set[str]  # the headings of the columns that hold words
    rows: list[Line]


def problems(summaries: list[Summary]) -> Listing:
    """Of the first summary's problems. Any others are runs under other configurations."""
    main = summaries[0]
    labels = text.labels(main.kernels)
    several_threads = len({case.threads for case in main.problems}) > 1
    lines = []
    for problem, (summary, ranked) in closest_rankings(summaries, our_kernel(main)).items():
        places = [Cell(labels[row.case.kernel], text.duration(row.seconds.value)) for row in ranked[:2]]
        doubtful = not ranked and any(
            row.result.timed for row in summary.problems[problem] if not row.result.approximate
        )
        places += [Cell("unknown", "times in doubt")] if doubtful else []
        margin = _margin(*ranked[:2]) if len(ranked) > 1 else Cell("")
        about = text.problem_kind(problem, several_threads)
        about += "" if summary is main else f"; with {configuration(summary.run)}"
        name = Cell(text.shape(problem), about, str(math.prod(problem.shape)))
        lines.append(Line([name, *[*places, Cell(""), Cell("")][:2], margin], _facets(problem), doubtful))
    header = ["problem", "winner", "runner-up", "margin"]
    return Listing(header, set(header[:3]), lines if len(main.kernels) > 1 else [])


def _margin(winner: Row, runner_up: Row) -> Cell:
    ratio = runner_up.over(winner)
    cell = _estimate(ratio, text.times)
    return cell._replace(text=f"{cell.text}, not clear") if ratio.low <= 1 else cell


def cases(summary: Summary) -> Listing:
    labels = text.labels(summary.kernels)

    def size(value: int | None) -> Cell:
        return Cell(str(value or ""))

    def number(value: float | None, shown: Callable[[float], str]) -> Cell:
        return Cell("") if value is None else Cell(shown(value), key=f"{value:.4g}")

    def status(row: Row) -> Cell:
        return Cell(tables.status(row) + (f": {row.result.reason}" if row.result.reason else ""))

    def time(row: Row) -> Cell:
        cell = _estimate(row.seconds, text.duration)
        notes = tables.at_recall(row) + (" (disturbed)" if row.result.disturbed else "")
        return cell._replace(text=cell.text + notes)

    # A kernel's time comes right after its name, so that a phone shows both.
    columns: dict[str, Callable[[Row], Cell]] = {
        "kernel": lambda row: Cell(labels[row.case.kernel]),
        "time": time,
        "m": lambda row: size(row.case.n_test),
        "n": lambda row: size(row.case.n_train),
        "d": lambda row: size(row.case.dims),
        "k": lambda row: size(row.case.k),
        "operation": lambda row: Cell(row.case.op),
        "metric": lambda row: Cell(row.case.metric),
        "dtype": lambda row: Cell(row.case.dtype),
        "data": lambda row: Cell(row.case.data),
        "threads": lambda row: size(row.case.threads),
        "speedup": lambda row: _estimate(row.speedup, text.speedup),
        "memory": lambda row: number(row.result.peak_bytes, format_bytes),
        "error": lambda row: number(row.result.max_error, "{:.0e}".format),
        "status": status,
    }
    cells = {name: list(map(cell_of, summary.rows)) for name, cell_of in columns.items()}
    cells = {name: column for name, column in cells.items() if any(cell.text for cell in column)}
    lines = [
        Line(
            list(own),
            _facets(row.case) | {"kernel": labels[row.case.kernel], "status": tables.status(row)},
            row.result.is_failure or (row.result.timed and not row.reliable),
        )
        for row, *own in zip(summary.rows, *cells.values(), strict=True)
    ]
    return Listing(list(cells), {"kernel", "operation", "metric", "dtype", "data", "status"}, lines)


def filters(listing: Listing) -> dict[str, list[str]]:
    """The values of each facet that has several, in the order of their sizes."""
    found = {name: list(dict.fromkeys(row.facets[name] for row in listing.rows)) for name in listing.rows[0].facets}
    for name in ("m", "n", "d", "k", "threads"):
        found[name].sort(key=lambda value: int(value) if value.isdecimal() else 0)
    return {name: values for name, values in found.items() if len(values) > 1}


def _facets(case: Case) -> dict[str, str]:
    sizes = zip(("m", "n", "d", "k", "threads"), (*case.shape, case.k, case.threads), strict=True)
    words = {"operation": case.op, "metric": case.metric, "dtype": case.dtype, "data": case.data}
    return words | {name: str(size or "none") for name, size in sizes}


def _estimate(estimate: Estimate, shown: Callable[[float], str]) -> Cell:
    if math.isnan(estimate.value):
        return Cell("")
    return Cell(shown(estimate.value), text.interval(estimate, shown), f"{estimate.value:.4g}")
