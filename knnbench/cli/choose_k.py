import sys
import warnings
from typing import Annotated

import typer

from knnbench.cli import options as o
from knnbench.errors import InputError

DEFAULT_KS = (1, 3, 5, 7, 9, 11, 15, 21, 31, 51)


def choose_k(
    data: Annotated[str, typer.Argument(metavar="DATA", help="A labelled file, or digits, iris or wine.")],
    k: o.K = None,
    label: o.Label = None,
    header: o.Header = None,
    metric: Annotated[str, typer.Option(metavar="NAME", help="euclidean or cosine.")] = "euclidean",
    folds: Annotated[int, typer.Option(metavar="COUNT", help="How many folds.")] = 5,
    stratify: Annotated[bool, typer.Option(help="Give each fold the classes' shares, or take blocks of rows.")] = True,
    standardize: Annotated[
        bool, typer.Option("--standardize", help="Scale features within each training fold.")
    ] = False,
    out: o.Out = None,
) -> None:
    """Cross-validate k on a labelled table."""
    from knnbench.data.layout import Reading
    from knnbench.data.load import load
    from knnbench.knn.choose_k import cross_validate, encode, make_folds, smallest_training_fold
    from knnbench.plan.options import counts
    from knnbench.report import choice, sheets, text
    from knnbench.store.folder import new_folder, require_usable

    ks, metric = counts(k, "--k"), metric.lower()
    require_usable(out)
    dataset = load(data, Reading(label, header))
    if dataset.labels is None:
        raise InputError(f"{data} has no labels: name a column of classes with --label, or save an array y in an .npz")
    print(*map(text.paragraph, dataset.describe()), sep="\n", end="\n\n")
    names, classes = encode(dataset.labels)
    if len(names) < 2:
        raise InputError(f"every row has the label {names[0]}; name the column of classes with --label")
    with warnings.catch_warnings(record=True, action="always") as caught:
        fold_of_row = make_folds(classes, folds, stratify)
    for warning in caught or []:
        print("Note:", warning.message, file=sys.stderr)
    ks = ks or [count for count in DEFAULT_KS if count <= smallest_training_fold(fold_of_row)]
    scores = cross_validate(dataset.rows, classes, ks, fold_of_row, metric, standardize)

    title = f"{dataset.name}: {folds} {'stratified' if stratify else 'contiguous'} folds, {metric}"
    title += ", standardized" * standardize
    print(choice.table(scores, title))
    print(f"\nBest k: {scores.best_k} (accuracy {scores.means[scores.best_k]:.2%})")
    with new_folder(out, "choose_k_") as folder:
        choice.accuracy_plot(scores, title).save(folder)
        if dataset.rows.shape[1] == 2:
            choice.regions_plot(dataset, names, classes, scores, metric, standardize).save(folder)
        # Last, as it marks the folder as used.
        sheets.write_csv(folder / "choose_k.csv", choice.records(scores))
    print(f"Table and plots: {folder}", file=sys.stderr)
