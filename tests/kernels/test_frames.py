import pickle

import numpy as np
import pandas as pd
import pytest

import knnbench

TRAIN = pd.DataFrame(np.random.default_rng(0).random((30, 3)), columns=["a", "b", "c"])
NUMBERED = TRAIN.set_axis([0, 1, 2], axis=1)
OWN_ROWS = list(range(30))


def stored_index(train):
    return pickle.loads(pickle.dumps(knnbench.Index(train, kernel="no_loop")))


NEAREST = {
    "pairwise": lambda test, train: knnbench.pairwise(test, train, kernel="no_loop").argmin(axis=1),
    "search": lambda test, train: knnbench.search(test, train, 1, kernel="no_loop")[1].ravel(),
    "index": lambda test, train: stored_index(train).search(test, 1)[1].ravel(),
    "row by row": lambda test, train: np.ravel([stored_index(train).search(row, 1)[1] for _, row in test.iterrows()]),
}
each_call = pytest.mark.parametrize("nearest", NEAREST.values(), ids=NEAREST)


@each_call
@pytest.mark.parametrize("train", [TRAIN, NUMBERED], ids=["text", "numbers"])
def test_columns_are_matched_by_name(nearest, train):
    assert nearest(train.iloc[:, [2, 0, 1]], train).tolist() == OWN_ROWS


@each_call
@pytest.mark.parametrize("names", [["b", "a", "d"], ["a", "a", "b"]])
def test_names_that_moved_and_cannot_be_matched_are_refused(nearest, names):
    with pytest.raises(ValueError, match="cannot all be matched"):
        nearest(TRAIN.set_axis(names, axis=1), TRAIN)


@each_call
def test_unrelated_names_go_by_position(nearest):
    assert nearest(TRAIN.set_axis(["x", "b", "z"], axis=1), TRAIN).tolist() == OWN_ROWS
    assert nearest(TRAIN.set_axis([1, 2, 3], axis=1), NUMBERED).tolist() == OWN_ROWS


def test_the_classifier_matches_numbers_and_refuses_text():
    model, labels = knnbench.KNNClassifier(1, kernel="no_loop"), np.arange(30) % 5
    assert model.fit(NUMBERED, labels).score(NUMBERED[[2, 0, 1]], labels) == 1
    with pytest.raises(ValueError, match="same order"):
        model.fit(TRAIN, labels).predict(TRAIN[["c", "a", "b"]])
