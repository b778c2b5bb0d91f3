from typing import Annotated

import typer

from knnbench.cli import options as o


def compare(
    base: Annotated[str, typer.Argument(metavar="BASE", help="The git revision to compare against.")],
    head: Annotated[
        str | None, typer.Argument(metavar="[HEAD]", help="Default: the working tree, with its edits.")
    ] = None,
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
    ignore: o.Ignore = None,
    drop_missing: o.DropMissing = False,
    budget: o.Budget = None,
    timeout: o.Timeout = 10.0,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print a table for a pull request.")] = False,
) -> int:
    """Did this git revision get slower?

    Exits 1 if so, and 125 if it cannot tell.
    """
    given = {name: value for name, value in locals().items() if name not in ("base", "head", "markdown")}
    from knnbench.compare import paired
    from knnbench.compare.cases import comparison_plan
    from knnbench.plan.options import Options
    from knnbench.report.comparison import as_markdown, as_text
    from knnbench.report.progress import progress_bar

    plan = comparison_plan(Options(**given))
    with progress_bar() as progress:
        comparison = paired.compare(base, head, plan, progress)
    print((as_markdown if markdown else as_text)(comparison))
    return comparison.exit_status
