import re
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from knnbench.cli import options as o
from knnbench.errors import InputError


def report(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Results of knnbench, asv or pytest-benchmark.")
    ],
    kernel: Annotated[o.Many, typer.Option(metavar="NAMES", help="Show only these kernels.")] = None,
    op: o.Op = None,
    metric: o.Metric = None,
    baseline: o.Baseline = None,
    predict: Annotated[str | None, typer.Option(metavar="MxNxD", help="Predict time and memory at a shape.")] = None,
    out: o.Out = None,
    details: o.Details = False,
) -> None:
    """Tables and plots from stored results."""
    from knnbench.analysis.configurations import with_configurations
    from knnbench.analysis.history import by_machine, commit_name, machine_name
    from knnbench.report import tables, text
    from knnbench.report.results import Results
    from knnbench.report.selection import Selection, choose
    from knnbench.report.suites import SuiteResults
    from knnbench.store.folder import new_folder, require_usable
    from knnbench.store.readers import read_all
    from knnbench.store.run import Run
    from knnbench.store.suites import Suite

    shape = None if predict is None else _shape(predict)
    if writes := bool(out or not shape):
        require_usable(out)
    found = [part for path in paths for part in read_all(path)]
    runs, suites = (
        [part for part in found if isinstance(part, Run)],
        [part for part in found if isinstance(part, Suite)],
    )
    is_narrowed = bool(kernel or op or metric or shape)
    if not runs and (is_narrowed or baseline):
        raise InputError("these are not knnbench's own benchmarks, so they have no kernel, op, metric or shape")
    newest = [history[-1] for history in by_machine(runs)]
    selection = choose(newest, kernel, op, metric) if runs else Selection()
    latest = [
        Results(run, Path(), baseline, runs if not place else (), others, selection)
        for place, (run, *others) in enumerate(with_configurations([r for r in newest if selection.of_run(r).results]))
    ]
    if shape and not any(results.laws for results in latest):
        raise InputError("nothing can be predicted: there is no sweep along m, n or d")
    for place, results in enumerate(latest):
        if len(runs) > 1:
            run = results.summary.run
            print(text.paragraph(f"== The latest run on {machine_name(run)}: {commit_name(run)}"), end="\n\n")
        print(
            *(tables.prediction_tables(results.laws, shape) if shape else [results.text(details)]),
            sep="\n\n",
            end="\n\n",
        )
        if writes:
            with new_folder(out / f"machine_{place + 1}" if out and place else out, "report_") as own:
                results.write(own, for_papers=True)
            out = out if place else own
            print(f"Report: {own / 'report.html'}", file=sys.stderr)
    if suites and not is_narrowed:
        others, page = SuiteResults(suites), "benchmarks.html" if runs else "report.html"
        print(others, end="\n\n")
        with nullcontext(out) if runs and out else new_folder(out, "report_") as own:
            others.write(own, page)
        print(f"Report: {own / page}", file=sys.stderr)


def _shape(typed: str) -> tuple[int, int, int]:
    if not (match := re.fullmatch("[x×]".join([r"\s*([1-9]\d{0,17})\s*"] * 3), typed.lower())):
        raise InputError(f"--predict takes a shape such as 10000x60000x784, not {typed!r}")
    m, n, d = map(int, match.groups())
    return m, n, d
