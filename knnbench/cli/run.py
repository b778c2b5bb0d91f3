import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from knnbench.cli import options as o


@o.takes_workload()
def run(
    out: o.Out = None,
    details: o.Details = False,
    resume: Annotated[Path | None, typer.Option(metavar="DIR", help="Finish an interrupted run.")] = None,
    **workload: Any,
) -> int:
    """Check, time and plot kernels over a sweep of shapes."""
    from knnbench import suite
    from knnbench.store.folder import RunFolder

    results = suite.run(out=out, resume=resume, **workload)
    print(results.text(details))
    if (page := results.path / "report.html").exists():
        print(f"\nReport: {page}", file=sys.stderr)
    if (folder := RunFolder(results.path)).unfinished:
        print("Interrupted.", folder.how_to_finish, file=sys.stderr)
        return 130
    return 0 if results.ok else 1
