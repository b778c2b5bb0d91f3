import sys
from pathlib import Path
from typing import Annotated

import typer

from knnbench.cli import options as o


def run(
    kernel: o.Kernel = None,
    param: o.Param = None,
    arrays: o.Arrays = None,
    approximate: o.Approximate = False,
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
    ignore: o.Ignore = None,
    drop_missing: o.DropMissing = False,
    baseline: o.Baseline = None,
    budget: o.Budget = None,
    timeout: o.Timeout = 10.0,
    measure: o.Measure = None,
    out: o.Out = None,
    details: o.Details = False,
    resume: Annotated[Path | None, typer.Option(metavar="DIR", help="Finish an interrupted run.")] = None,
) -> int:
    """Check, time and plot kernels over a sweep of shapes."""
    given = dict(locals())
    del given["details"]
    from knnbench import suite
    from knnbench.store.folder import RunFolder

    results = suite.run(**given)
    print(results.text(details))
    if (page := results.path / "report.html").exists():
        print(f"\nReport: {page}", file=sys.stderr)
    if (folder := RunFolder(results.path)).unfinished:
        print("Interrupted.", folder.how_to_finish, file=sys.stderr)
        return 130
    return 0 if results.ok else 1
