import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from knnbench.cli import options as o


def report(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A run's folder or its run.json.")],
    baseline: o.Baseline = None,
    predict: Annotated[
        str | None, typer.Option(metavar="MxNxD", help="Predict time and memory at a shape.")
    ] = None,
    out: o.Out = None,
) -> None:
    """Tables and plots from stored results."""
    from knnbench import suite
    from knnbench.measure.folder import new_folder
    from knnbench.report.tables import prediction_tables

    results = suite.load(path, baseline=baseline)
    if predict is not None:
        shape = _shape(predict)
        if not results.laws:
            raise ValueError("nothing can be predicted: this run has no sweep along m, n or d")
        print(*prediction_tables(results.laws, shape), sep="\n\n")
        if out is None:
            return
    folder = new_folder(out, "report_")
    results.write(folder)
    if predict is None:
        print(results)
    print(f"\nReport: {folder / 'report.html'}", file=sys.stderr)


def _shape(typed: str) -> tuple[int, int, int]:
    if not (match := re.fullmatch("[x×]".join([r"\s*([1-9]\d{0,17})\s*"] * 3), typed.lower())):
        raise ValueError(f"--predict takes a shape such as 10000x60000x784, not {typed!r}")
    m, n, d = map(int, match.groups())
    return m, n, d
