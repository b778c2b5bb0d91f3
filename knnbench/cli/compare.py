from typing import Annotated

import typer

from knnbench.cli import options as o
from knnbench.errors import InputError

_OWN_OPTIONS = "base", "head", "threshold", "build", "base_python", "markdown", "json"
Threshold = Annotated[
    float, typer.Option(metavar="PERCENT", help="The least slowdown that counts; twice this is never `unchanged`.")
]
Build = Annotated[
    str | None, typer.Option(metavar="CMD", help="A shell command that builds a revision. Default: pip, if needed.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def as_share(threshold: float) -> float:
    if not 0 < threshold < 100:
        raise InputError(f"--threshold takes a percentage, above 0 and below 100; got {threshold:g}")
    return threshold / 100


def compare(
    base: Annotated[str | None, typer.Argument(metavar="BASE", help="The git revision to compare against.")] = None,
    head: Annotated[
        str | None, typer.Argument(metavar="[HEAD]", help="Default: the working tree, with its edits.")
    ] = None,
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
    budget: o.Budget = None,
    timeout: o.Timeout = 10.0,
    threshold: Threshold = 1.5,
    build: Build = None,
    base_python: Annotated[
        str | None, typer.Option(metavar="PATH", help="Another environment's Python, for BASE to run in.")
    ] = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print a table for a pull request.")] = False,
    json: Json = False,
) -> int:
    """Did this git revision get slower?

    Exits 1 if so, and 125 if it cannot tell.
    """
    given = {name: value for name, value in locals().items() if name not in _OWN_OPTIONS}
    from knnbench.compare import comparison
    from knnbench.plan.options import Options
    from knnbench.report.comparison import as_json, as_markdown, as_text
    from knnbench.report.progress import progress_bar

    if base is None and not base_python:
        raise InputError("name the revision to compare against, as in `knnbench compare main`; or give --base-python")
    if markdown and json:
        raise InputError("give either --markdown or --json")
    request = comparison.Request(base, head, as_share(threshold), build, base_python)
    with progress_bar() as progress:
        found = comparison.compare(request, Options(**given), progress)
    print((as_json if json else as_markdown if markdown else as_text)(found))
    return found.exit_status
