from collections import Counter

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from knnbench import choose_k, kfold_choose_k
from knnbench.knn.choose_k import cross_validate, make_folds

X, Y = load_breast_cancer(return_X_y=True)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_it_equals_cross_val_score(metric):
    expected = {k: cross_val_score(KNeighborsClassifier(k, metric=metric), X, Y).mean() for k in (15, 1, 2, 4, 9)}
    assert kfold_choose_k(X, Y, expected, metric=metric) == (max(expected, key=expected.get), expected)


def test_a_table_sorted_by_label():
    rows, labels = load_iris(return_X_y=True)
    assert min(kfold_choose_k(rows, labels, [1, 5], 3)[1].values()) > 0.9
    assert kfold_choose_k(rows, labels, [5, 1], 3, stratify=False) == (5, {5: 0, 1: 0})


@pytest.mark.parametrize(("n", "n_folds"), [(100, 5), (103, 5), (59, 12)])
def test_the_textbook_folds(n, n_folds):
    size, accuracies = n // n_folds, {1: [], 4: []}
    for fold in range(n_folds):
        test = range(fold * size, n if fold == n_folds - 1 else (fold + 1) * size)
        train = [row for row in range(n) if row not in test]
        for k, found in accuracies.items():
            votes = [Counter(Y[sorted(train, key=lambda j, i=i: np.linalg.norm(X[i] - X[j]))[:k]]) for i in test]
            found.append(np.mean([max(sorted(vote), key=vote.get) for vote in votes] == Y[test]))
    got = kfold_choose_k(X[:n], Y[:n], [1, 4], n_folds, stratify=False)[1]
    assert got == pytest.approx({k: np.mean(found) for k, found in accuracies.items()})


def test_standardizing_happens_within_each_fold():
    rows, labels = load_wine(return_X_y=True)
    scores = cross_validate(rows, labels, [3], make_folds(labels, 5, True), "euclidean", standardize=True)
    expected = cross_val_score(make_pipeline(StandardScaler(), KNeighborsClassifier(3)), rows, labels)
    np.testing.assert_array_equal(scores.by_fold[3], expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X, Y, [1, 456]), "455 rows of the smallest training fold"),
        ((X, Y, []), "empty"),
        ((X, Y, [0]), "at least 1"),
        ((X, Y[1:], [1]), "568 labels"),
        ((X, Y, [1], 1), "folds"),
        ((X, Y * np.nan, [1]), "missing label"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(ValueError, match=message):
        kfold_choose_k(*arguments)


def test_each_folds_accuracy_and_the_plot_with_a_users_function():
    def manhattan(X_test, X_train):
        return np.abs(X_test[:, None] - X_train).sum(axis=2)

    choice = choose_k(X, Y, [1, 7], 4, kernel=manhattan)
    for k in (1, 7):
        expected = cross_val_score(KNeighborsClassifier(k, metric="manhattan"), X, Y, cv=4)
        assert choice.by_fold[k].tolist() == expected.tolist()
    assert choice.to_frame().fold_4.tolist() == [choice.by_fold[1][3], expected[3]]
    assert choice.plot().axes[0].lines[4].get_ydata().tolist() == list(choice.means.values())
    assert kfold_choose_k(X, Y, [1, 7], 4, kernel=manhattan) == (choice.best_k, choice.means)
    assert "commonest class gives 62.74%" in repr(choice)
