import json
from typing import Annotated

import typer

from knnbench.cli import options as o


def check(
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
    data: o.Data = None,
    queries: o.Queries = None,
    label: o.Label = None,
    header: o.Header = None,
    ignore: o.Ignore = None,
    drop_missing: o.DropMissing = False,
    timeout: o.Timeout = 10.0,
    details: Annotated[bool, typer.Option("--details", help="Also print the status on each input.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> int:
    """Tell whether kernels are right, and name the bug if not."""
    given = {name: value for name, value in locals().items() if name not in ("details", "as_json")}
    from knnbench import suite

    report = suite.check(**given)
    print(json.dumps(report.to_json()) if as_json else report.as_text(details))
    return 0 if report.ok else 1
