"""The progress bar."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from knnbench.measure import sweep


@contextmanager
def progress_bar() -> Iterator[sweep.Progress]:
    """On stderr. It is redrawn between timings, never by a thread that would compete with them."""
    # A notebook's kernel sets FORCE_COLOR, which rich would take for a terminal that can move its cursor.
    console = Console(stderr=True, force_jupyter=False, force_terminal=sys.stderr.isatty())
    columns = (
        TextColumn("{task.description}"),
        BarColumn(),
        TextColumn("{task.percentage:3.0f}%"),
        TimeElapsedColumn(),
    )
    with Progress(
        *columns, console=console, transient=True, auto_refresh=False, disable=not console.is_terminal
    ) as bar:
        task, shown = bar.add_task("", total=100), ("", 0)

        def show(stage: str, share: float) -> None:
            nonlocal shown
            now = stage, int(100 * share)
            if console.is_terminal and now != shown:
                bar.update(task, description=stage, completed=now[1], refresh=True)
            elif (stage, now[1] // 20) != (shown[0], shown[1] // 20):
                console.out(f"{stage}: {now[1]}%", highlight=False)
            shown = now

        yield show
