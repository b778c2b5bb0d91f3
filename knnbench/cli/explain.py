import sys
from json import dumps
from typing import Any

from knnbench.cli import options as o


@o.takes_workload(without=("approximate", "preset", "baseline", "budget", "measure"))
def explain(
    out: o.Out = None,
    json: o.Json = False,
    **workload: Any,
) -> int:
    """Say why each kernel takes the time it does, on one shape."""
    from knnbench import suite
    from knnbench.store.folder import new_folder, require_usable

    if plots := bool(out or not json):
        require_usable(out)
    explanation = suite.explain(**workload)
    print(dumps(explanation.to_json()) if json else explanation)
    if plots and explanation.evidence:
        with new_folder(out, "explain_") as folder:
            explanation.write(folder)
        print(f"\nPlot: {folder / 'roofline.png'}", file=sys.stderr)
    return 0 if explanation.ok else 1
