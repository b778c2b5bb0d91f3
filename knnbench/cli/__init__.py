"""The `knnbench` command. Each subcommand imports what it needs when it runs, so that --help is quick."""

import os
import signal
import sys
import traceback
from contextlib import suppress
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, NoReturn

import typer

from knnbench.cli import check, choose_k, compare, explain, history, kernels, options, report, run
from knnbench.compare.repository import is_bisecting
from knnbench.errors import DEBUG_VARIABLE, InputError, is_debugging, printable

BAD_INPUT, INTERNAL_ERROR, ABORT_BISECT, INTERRUPTED = 2, 70, 128, 130
# Older typer raises click's exceptions and newer typer its own, so their base has no one name.
_UsageError: Any = next(kind for kind in typer.BadParameter.__mro__ if Exception in kind.__bases__)


app = typer.Typer(
    help="Check, time and plot the distance kernels behind k-nearest-neighbours.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback(invoke_without_command=True)
def _before_any_command(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    if version:
        from importlib import metadata

        print("knnbench", metadata.version("knnbench"))
        raise typer.Exit


def _add(name: str, function: options.Command) -> None:
    """Add a subcommand, with the --debug that all of them take. typer reads its options from the signature."""

    @wraps(function)
    def command(debug: bool, **given: Any) -> int | None:
        if debug:
            os.environ[DEBUG_VARIABLE] = "1"
        return function(**given)

    debug = Parameter("debug", Parameter.KEYWORD_ONLY, default=False, annotation=options.Debug)
    command.__signature__ = Signature([*signature(function).parameters.values(), debug])  # type: ignore[attr-defined]
    app.command(name)(command)


_add("run", run.run)
_add("check", check.check)
_add("explain", explain.explain)
_add("compare", compare.compare)
_add("history", history.history)
_add("report", report.report)
_add("choose-k", choose_k.choose_k)
_add("list", kernels.list_kernels)


def main() -> NoReturn:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # save and clean up, as on Ctrl-C
    for stream in (sys.stdout, sys.stderr):
        # Windows would write a redirect in its own code page.
        stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="replace")  # type: ignore[union-attr]
    try:
        status = app(sys.argv[1:] or ["--help"], "knnbench", standalone_mode=False)
        sys.stdout.flush()  # which a full disk fails too
        sys.exit(status)
    except _UsageError as error:
        _stop(error.format_message())
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        _stop(". ".join([cause, *getattr(error, "__notes__", ())]))
    except (InputError, MemoryError) as error:
        _stop(str(error) or "out of memory")
    except (KeyboardInterrupt, typer.Abort):
        sys.exit(INTERRUPTED)
    except Exception as error:
        _stop(f"internal error: {type(error).__name__}: {error}. --debug shows where", INTERNAL_ERROR)


def _stop(message: str, status: int = BAD_INPUT) -> NoReturn:
    with suppress(OSError):
        sys.stdout.close()  # or it would fail again at exit
    if is_debugging():
        traceback.print_exc()
    print("knnbench:", *map(printable, message.split()), file=sys.stderr)
    # `git bisect run` would take any lower status for a bad commit, and go on to blame an innocent one.
    sys.exit(ABORT_BISECT if sys.argv[1:2] == ["compare"] and is_bisecting() else status)
