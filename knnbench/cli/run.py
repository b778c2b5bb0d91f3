import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from knnbench.cli import options as o


def run(
    kernel: o.Kernel = None,
    op: o.Op = None,
    metric: o.Metric = None,
    dtype: o.Dtype = None,
    n_test: o.NTest = None,
    n_train: o.NTrain = None,
    dims: o.Dims = None,
    k: o.K = None,
    threads: o.Threads = None,
    preset: o.Preset = None,
    data: o.Data = None,
    queries: o.Queries = None,
    label: o.Label = None,
    header: o.Header = None,
    baseline: o.Baseline = None,
    budget: o.Budget = None,
    timeout: o.Timeout = 10.0,
    measure: o.Measure = None,
    out: o.Out = None,
    resume: Annotated[Path | None, typer.Option(metavar="DIR", help="Finish an interrupted run.")] = None,
) -> int:
    """Check, time and plot kernels over a sweep of shapes."""
    given = dict(locals())
    from knnbench import suite

    results = suite.run(**given)
    print(results)
    print(f"\nReport: {results.path / 'report.html'}", file=sys.stderr)
    if not results.summary.run.complete:
        print(f"Interrupted. To finish: knnbench run --resume {shlex.quote(str(results.path))}", file=sys.stderr)
        return 130
    return 0 if results.ok else 1
