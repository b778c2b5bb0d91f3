from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from knnbench import predict_weighted


def test_the_heaviest_class_wins():
    assert predict_weighted([[0, 1, 0]], [[0.1, 0.5, 0.2]], 2).tolist() == [0]
    assert predict_weighted([[0, 0, 1]], [[1, 1, 0]], 2).tolist() == [1]


def test_a_tie_goes_to_the_smallest_label():
    assert (
        predict_weighted([[7, 3]], [[2, 2]], 8).tolist() == predict_weighted([[7, 3]], [[2, 2]], 10**12).tolist() == [3]
    )


def test_a_class_without_a_neighbour_never_wins():
    assert predict_weighted([[2]], [[np.inf]], 3).tolist() == [2]


@given(st.integers(0, 2**32), st.integers(1, 6), st.sampled_from([1, 3, 60]))
def test_it_equals_a_plain_loop(seed, k, n_classes):
    rng = np.random.default_rng(seed)
    labels, distances = rng.choice([0, n_classes // 2, n_classes - 1], (9, k)), rng.integers(3, size=(9, k))
    expected = []
    for row, gaps in zip(labels, distances, strict=True):
        votes = Counter()
        for label, gap in zip(row, gaps, strict=True):
            votes[label] += 1 / (gap + 1e-6)
        expected.append(max(sorted(votes), key=votes.get))
    assert predict_weighted(labels, distances, n_classes).tolist() == expected


@pytest.mark.parametrize(
    ("labels", "distances", "message"),
    [
        ([[0, 2]], [[1, 1]], r"2 in row 0, which is not a label in 0\.\.1"),
        ([[-1]], [[1]], "-1"),
        ([[0.5]], [[1]], "0.5"),
        ([[0]], [[np.nan]], "NaN"),
        ([[0]], [[-1]], "not a distance"),
        ([[0]], [[1, 1]], "shape"),
    ],
)
def test_refusals(labels, distances, message):
    with pytest.raises(ValueError, match=message):
        predict_weighted(labels, distances, 2)
