import sys
from json import dumps
from typing import Annotated

import typer

from knnbench.cli import options as o


def explain(
    kernel: o.Kernel = None,
    param: o.Param = None,
    arrays: o.Arrays = None,
    op: o.Op = None,
    metric: o.Metric = None,
    dtype: o.Dtype = None,
    n_test: o.NTest = None,
    n_train: o.NTrain = None,
    dims: o.Dims = None,
    k: o.K = None,
    threads: o.Threads = None,
    data: o.Data = None,
    queries: o.Queries = None,
    label: o.Label = None,
    header: o.Header = None,
    ignore: o.Ignore = None,
    drop_missing: o.DropMissing = False,
    timeout: o.Timeout = 10.0,
    out: o.Out = None,
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> int:
    """Say why each kernel takes the time it does, on one shape."""
    given = {name: value for name, value in locals().items() if name not in ("out", "json")}
    from knnbench import suite
    from knnbench.store.folder import new_folder, require_usable

    if plots := bool(out or not json):
        require_usable(out)
    explanation = suite.explain(**given)
    print(dumps(explanation.to_json()) if json else explanation)
    if plots and explanation.evidence:
        with new_folder(out, "explain_") as folder:
            explanation.write(folder)
        print(f"\nPlot: {folder / 'roofline.png'}", file=sys.stderr)
    return 0 if explanation.ok else 1
