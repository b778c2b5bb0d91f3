import sys
from typing import Annotated

import typer

from knnbench.cli import options as o
from knnbench.cli.compare import Build, Json, Threshold, as_share

_OWN_OPTIONS = "commits", "threshold", "build", "samples", "fresh", "out", "json"


def history(
    commits: Annotated[str, typer.Argument(metavar="A..B", help="A range of git commits. B defaults to HEAD.")],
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
    samples: Annotated[
        int, typer.Option(min=1, metavar="COUNT", help="Commits to time before looking closer where they differ.")
    ] = 12,
    fresh: Annotated[bool, typer.Option("--fresh", help="Do not reuse what an earlier run measured.")] = False,
    out: o.Out = None,
    json: Json = False,
) -> int:
    """Speed and memory at each commit of a range, and where they changed."""
    given = {name: value for name, value in locals().items() if name not in _OWN_OPTIONS}
    from knnbench.compare.history import Request, history
    from knnbench.compare.outcome import CANNOT_TELL, PASSED
    from knnbench.plan.options import Options
    from knnbench.report.progress import progress_bar
    from knnbench.report.timeline import as_json, as_text, plot, require_no_other_history
    from knnbench.store.files import write_atomically
    from knnbench.store.folder import new_folder, require_usable

    require_usable(out)
    request = Request(commits, as_share(threshold), samples, build, fresh)
    try:
        with progress_bar() as progress:
            timeline = history(request, Options(**given), progress)
    except KeyboardInterrupt:
        print("Interrupted. The same command, without --fresh, goes on from here.", file=sys.stderr)
        raise
    print((as_json if json else as_text)(timeline))
    with new_folder(out, "history_") as folder:
        require_no_other_history(folder / "history.json", timeline)
        write_atomically(folder / "history.json", as_json(timeline))
        plot(timeline).save(folder)
    print(f"Plot: {folder / 'history.png'}", file=sys.stderr)
    return PASSED if timeline.is_complete and timeline.is_timed else CANNOT_TELL
