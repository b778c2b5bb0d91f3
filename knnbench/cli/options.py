"""Options, which mean the same in every command that takes them."""

from collections.abc import Callable, Collection
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer


def _option(name: str, metavar: str, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help, show_default=False)


METRIC_NAMES = "euclidean, cosine, sqeuclidean, manhattan or dot."
# Takes commas, and may be given more than once.
Many = list[str] | None
Kernel = Annotated[
    Many, _option("--kernel", "NAMES", "From `knnbench list`, or your own: [LABEL=]file.py[:function or :Class.method]")
]
Param = Annotated[Many, _option("--param", "NAME=VALUES", "A keyword of your function. Several values make a sweep.")]
Arrays = Annotated[str | None, _option("--arrays", "KIND", "What your function takes: numpy (the default) or torch.")]
Approximate = Annotated[bool, typer.Option("--approximate", help="Your search may miss neighbours: report its recall.")]
Op = Annotated[Many, _option("--op", "NAMES", "pairwise, search, or query: search in a set prepared beforehand.")]
Metric = Annotated[Many, _option("--metric", "NAMES", METRIC_NAMES)]
Dtype = Annotated[Many, _option("--dtype", "NAMES", "float32, float64 or both.")]
NTest = Annotated[Many, _option("--n-test", "SIZES", "Test rows, m. Lists of sizes form a Cartesian product.")]
NTrain = Annotated[Many, _option("--n-train", "SIZES", "Training rows, n.")]
Dims = Annotated[Many, _option("--dims", "SIZES", "Dimensions, d.")]
K = Annotated[Many, _option("--k", "SIZES", "Neighbours.")]
Threads = Annotated[Many, _option("--threads", "COUNTS", "Threads for every kernel. Default: the free physical cores.")]
Preset = Annotated[
    str | None, _option("--preset", "NAME", "quick (the default), full, peers, points, serving, gpu or cs231n.")
]
Data = Annotated[Many, _option("--data", "FILE", "Your vectors, or a set's name such as digits or clusters.")]
Queries = Annotated[str | None, _option("--queries", "FILE", "Test rows for --data. Default: hold some out.")]
Label = Annotated[
    str | None, _option("--label", "COLUMN", "The classes: a name, a number from 0, or none. Default: a guess.")
]
Ignore = Annotated[
    Many, _option("--ignore", "COLUMNS", "Columns to leave out, by name or number. `none` keeps ID columns.")
]
DropMissing = Annotated[bool, typer.Option("--drop-missing", help="Leave out rows with a missing value.")]
Header = Annotated[
    bool | None,
    typer.Option(
        "--header/--no-header", help="Whether row one holds names. Default: if it has text.", show_default=False
    ),
]
Baseline = Annotated[str | None, _option("--baseline", "NAME", "The kernel that speedups are measured against.")]
Budget = Annotated[float | None, _option("--budget", "SECONDS", "Total time for measuring.")]
Timeout = Annotated[float, _option("--timeout", "SECONDS", "When your function counts as hung. Default: 10.")]
Measure = Annotated[Many, _option("--measure", "NAMES", "Also explain, memory, compile or product; or none.")]
Out = Annotated[Path | None, _option("--out", "DIR", "A folder for the results. Default: a new one in results/.")]
Details = Annotated[bool, typer.Option("--details", help="Print the full tables.")]
Debug = Annotated[bool, typer.Option("--debug", help="Show tracebacks, and what workers print.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]

Command = Callable[..., int | None]
# The fields of `plan.options.Options`, each with its annotation and its default.
_WORKLOAD: dict[str, tuple[Any, Any]] = {
    "kernel": (Kernel, None),
    "param": (Param, None),
    "arrays": (Arrays, None),
    "approximate": (Approximate, False),
    "op": (Op, None),
    "metric": (Metric, None),
    "dtype": (Dtype, None),
    "n_test": (NTest, None),
    "n_train": (NTrain, None),
    "dims": (Dims, None),
    "k": (K, None),
    "threads": (Threads, None),
    "preset": (Preset, None),
    "data": (Data, None),
    "queries": (Queries, None),
    "label": (Label, None),
    "header": (Header, None),
    "ignore": (Ignore, None),
    "drop_missing": (DropMissing, False),
    "baseline": (Baseline, None),
    "budget": (Budget, None),
    "timeout": (Timeout, 10.0),
    "measure": (Measure, None),
}


def takes_workload(without: Collection[str] = ()) -> Callable[[Command], Command]:
    """A command's `**workload` gets the options that say what to measure. typer reads them from the signature."""

    def decorate(command: Command) -> Command:
        shared = [
            Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
            for name, (annotation, default) in _WORKLOAD.items()
            if name not in without
        ]
        *own, _ = (
            parameter.replace(kind=Parameter.KEYWORD_ONLY) for parameter in signature(command).parameters.values()
        )
        command.__signature__ = Signature([*shared, *own])  # type: ignore[attr-defined]
        return command

    return decorate
