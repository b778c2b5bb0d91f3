import sys
from typing import Annotated, Any

import typer

from knnbench.cli import options as o
from knnbench.cli.compare import Build, Threshold, as_share


@o.takes_workload(without=("baseline", "measure"))
def history(
    commits: Annotated[str, typer.Argument(metavar="A..B", help="A range of git commits. B defaults to HEAD.")],
    threshold: Threshold = 1.5,
    build: Build = None,
    samples: Annotated[
        int, typer.Option(min=1, metavar="COUNT", help="Commits to time first. More follow where those differ.")
    ] = 12,
    fresh: Annotated[bool, typer.Option("--fresh", help="Do not reuse what an earlier run measured.")] = False,
    out: o.Out = None,
    json: o.Json = False,
    **workload: Any,
) -> int:
    """Speed and memory at each commit of a range, and where they changed."""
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
            timeline = history(request, Options(**workload), progress)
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
