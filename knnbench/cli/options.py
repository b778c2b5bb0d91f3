"""Options, which mean the same in every command that takes them."""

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
