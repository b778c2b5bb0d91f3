from typing import Annotated, Any

import typer

from knnbench.cli import options as o
from knnbench.errors import InputError

Threshold = Annotated[
    float, typer.Option(metavar="PERCENT", help="The least slowdown that counts; twice this is never `unchanged`.")
]
Build = Annotated[
    str | None, typer.Option(metavar="CMD", help="A shell command that builds a revision. Default: pip, if needed.")
]


def as_share(threshold: float) -> float:
    if not 0 < threshold < 100:
        raise InputError(f"--threshold takes a percentage, above 0 and below 100; got {threshold:g}")
    return threshold / 100


@o.takes_workload(without=("baseline", "measure"))
def compare(
    base: Annotated[str | None, typer.Argument(metavar="BASE", help="The git revision to compare against.")] = None,
    head: Annotated[
        str | None, typer.Argument(metavar="HEAD", help="Default: the working tree, with its edits.")
    ] = None,
    threshold: Threshold = 1.5,
    build: Build = None,
    base_python: Annotated[
        str | None, typer.Option(metavar="PATH", help="Another environment's Python, for BASE to run in.")
    ] = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print a table for a pull request.")] = False,
    json: o.Json = False,
    **workload: Any,
) -> int:
    """Did this git revision get slower?

    Exits 1 if so, and 125 if it cannot tell.
    """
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
        found = comparison.compare(request, Options(**workload), progress)
    print((as_json if json else as_markdown if markdown else as_text)(found))
    return found.exit_status
