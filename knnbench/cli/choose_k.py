import math
import sys
import warnings
from dataclasses import replace
from functools import partial
from typing import Annotated

import typer

from knnbench.cli import options as o
from knnbench.errors import InputError


def choose_k(
    data: Annotated[str, typer.Argument(metavar="DATA", help="A labelled file, or digits, iris or wine.")],
    k: o.K = None,
    label: o.Label = None,
    header: o.Header = None,
    ignore: o.Ignore = None,
    drop_missing: o.DropMissing = False,
    metric: Annotated[str, typer.Option(metavar="NAME", help=o.METRIC_NAMES)] = "euclidean",
    folds: Annotated[int, typer.Option(metavar="COUNT", help="How many folds.")] = 5,
    stratify: Annotated[bool, typer.Option(help="Give each fold the classes' shares, or take blocks of rows.")] = True,
    standardize: Annotated[
        bool, typer.Option("--standardize", help="Scale features within each training fold.")
    ] = False,
    out: o.Out = None,
) -> None:
    """Cross-validate k on a labelled table."""
    from knnbench.data.column import Column
    from knnbench.data.load import load
    from knnbench.kernels.metrics import find_metric
    from knnbench.knn.choose_k import dominant_column, encode
    from knnbench.plan.options import Options, counts
    from knnbench.report import choice, sheets, text
    from knnbench.store.folder import new_folder, require_usable

    ks, metric = counts(k, "--k") or None, metric.lower()
    find_metric(metric)  # refuses a misspelt one before a large file is read
    require_usable(out)
    reading = Options(label=label, header=header, ignore=ignore, drop_missing=drop_missing).reading
    dataset = load(data, replace(reading, needs_labels=True))
    assert dataset.labels is not None
    print(*map(text.paragraph, dataset.describe()), sep="\n", end="\n\n")
    names, classes = encode(dataset.labels)
    if len(names) < 2:
        raise InputError(f"{data}: every row has the label {names[0]}")
    validate = partial(choice.choose_k, dataset.rows, classes, ks, folds, metric, stratify=stratify)
    with warnings.catch_warnings(record=True, action="always") as caught:
        scores = validate(standardize=standardize)
    for warning in caught or []:
        print("Note:", warning.message, file=sys.stderr)
    scores = replace(scores, title=f"{dataset.name}: {scores.title}")
    print(scores)

    if not standardize and (dominant := dominant_column(dataset.rows, metric)):
        column, share = dominant
        with warnings.catch_warnings(action="ignore"):  # they were shown above
            scaled = validate(standardize=True)
        name = dataset.feature_names[column] if dataset.feature_names else column
        print(text.paragraph(f"Column {name} makes nearly all of each distance ({math.floor(1000 * share) / 10}%)"))
        print(f"With --standardize, k = {scaled.best_k} gives {scaled.means[scaled.best_k]:.2%}")
        if Column("", dataset.rows[:, column]).may_be_id:
            print("If that column is an ID, leave it out with --ignore")

    with new_folder(out, "choose_k_") as folder:
        choice.accuracy_plot(scores, scores.title).save(folder)
        if dataset.rows.shape[1] == 2:
            choice.regions_plot(dataset, names, classes, scores, metric, standardize).save(folder)
        # Written last, as a folder that has this file counts as holding a finished run.
        sheets.write_csv(folder / "choose_k.csv", scores.records())
    print(f"Table and plots: {folder}", file=sys.stderr)
