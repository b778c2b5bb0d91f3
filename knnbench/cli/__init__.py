"""The `knnbench` command. Each subcommand imports what it needs when it runs, so that --help is quick."""

import signal
import sys
from contextlib import suppress
from typing import NoReturn

import typer

from knnbench.cli import check, choose_k, compare, kernels, report, run

app = typer.Typer(
    help="Check, time and plot the distance kernels behind k-nearest-neighbours.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(run.run)
app.command()(check.check)
app.command()(compare.compare)
app.command()(report.report)
app.command("choose-k")(choose_k.choose_k)
app.command("list")(kernels.list_kernels)


def main() -> NoReturn:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # save and clean up, as on Ctrl-C
    for stream in (sys.stdout, sys.stderr):
        # Windows would write a redirect in its own code page.
        stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="replace")  # type: ignore[union-attr]
    try:
        status = app(sys.argv[1:] or ["--help"], "knnbench", standalone_mode=False)
        sys.stdout.flush()  # which a full disk fails too
        sys.exit(status)
    except typer.TyperException as error:
        _refuse(error.format_message())
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        _refuse(". ".join([cause, *getattr(error, "__notes__", ())]))
    except (ValueError, MemoryError) as error:
        _refuse(str(error) or "out of memory")
    except (KeyboardInterrupt, typer.Abort):
        sys.exit(130)


def _refuse(message: str) -> NoReturn:
    with suppress(OSError):
        sys.stdout.close()  # or it would fail again at exit
    print("knnbench:", *message.split(), file=sys.stderr)
    sys.exit(2)
