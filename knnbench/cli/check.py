import json
from typing import Annotated, Any

import typer

from knnbench.cli import options as o


@o.takes_workload(without=("threads", "preset", "baseline", "budget", "measure"))
def check(
    details: Annotated[bool, typer.Option("--details", help="Also print the status on each input.")] = False,
    as_json: o.Json = False,
    **workload: Any,
) -> int:
    """Tell whether kernels are right, and name the bug if not."""
    from knnbench import suite

    report = suite.check(**workload)
    print(json.dumps(report.to_json()) if as_json else report.as_text(details))
    return 0 if report.ok else 1
