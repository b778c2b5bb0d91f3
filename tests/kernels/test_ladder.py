"""Every row of the kernel table against the oracle."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import knnbench
from knnbench.data.synthetic import generate
from knnbench.kernels import top_k
from knnbench.kernels.table import KERNELS
from knnbench.oracle.judge import Truth, fault_in

COMBINATIONS = [
    pytest.param(name, op, metric, dtype, marks=pytest.mark.skipif(bool(kernel.unavailable()), reason="not installed"))
    for name, kernel in KERNELS.items()
    for op, metric, dtype in product(kernel.ops, kernel.metrics, kernel.dtypes)
]


def assert_agrees(kernel, op, metric, X_test, X_train, k):
    before = X_test.copy(), X_train.copy()
    k = k if op == "search" else None
    result = getattr(knnbench, op)(X_test, X_train, *filter(None, [k]), metric=metric, kernel=kernel)
    assert fault_in(result, len(X_test), len(X_train), k) is None
    assert (result[0] if k else result).dtype == X_test.dtype
    assert Truth.of(X_test, X_train, metric).judge_result(result).status in (
        "ok",
        "ok" if KERNELS[kernel].exact else "inexact",
    )
    np.testing.assert_array_equal(X_test, before[0])
    np.testing.assert_array_equal(X_train, before[1])


@pytest.mark.parametrize(("kernel", "op", "metric", "dtype"), COMBINATIONS)
def test_sizes_that_leave_partial_tiles(kernel, op, metric, dtype):
    for m, n, d in [(1, 1, 1), (1, 33, 7), (4, 17, 2), (13, 31, 17), (25, 65, 129), (5, 47, 801)]:
        d = min(d, KERNELS[kernel].most_dims)
        assert_agrees(kernel, op, metric, *generate("gaussian", m, n, d, dtype), min(n, 5))


@pytest.mark.parametrize(("kernel", "op", "metric", "dtype"), COMBINATIONS)
def test_zero_rows(kernel, op, metric, dtype):
    assert_agrees(kernel, op, metric, *generate("zero_rows", 6, 20, 3, dtype), 15)


@pytest.mark.parametrize("kernel", [name for name, kernel in KERNELS.items() if not kernel.unavailable()])
@given(st.data(), st.integers(1, 14), st.integers(1, 40), st.integers(1, 20), st.integers(0, 2**32))
def test_any_small_input(kernel, data, m, n, d, seed):
    row = KERNELS[kernel]
    op, metric, dtype = (data.draw(st.sampled_from(choices)) for choices in (row.ops, row.metrics, row.dtypes))
    rows = (np.random.default_rng(seed).normal(size=(m + n, d)) * 10.0 ** data.draw(st.integers(-3, 3))).astype(dtype)
    assert_agrees(kernel, op, metric, rows[:m], rows[m:], data.draw(st.integers(1, n)))


@pytest.mark.parametrize("kernel", [name for name, kernel in KERNELS.items() if not kernel.unavailable()])
def test_every_row_as_a_neighbour(kernel):
    assert_agrees(kernel, "search", "euclidean", *generate("gaussian", 5, 300, 4, "float32"), 300)


def test_the_shared_top_k_works_in_chunks_and_gives_ties_to_the_lower_index(monkeypatch):
    monkeypatch.setattr(top_k, "chunk_values", lambda *_: 300)
    X_test, X_train = generate("small_integers", 20, 100, 2, "float64")
    expected = knnbench.pairwise(X_test, X_train).argsort(axis=1, kind="stable")[:, :9]
    np.testing.assert_array_equal(knnbench.search(X_test, X_train, 9, kernel="one_loop")[1], expected)


def test_no_loop_keeps_its_cancellation_error():
    X_test, X_train = generate("offset", 5, 50, 8, "float32")
    result = knnbench.pairwise(X_test, X_train, kernel="no_loop")
    assert Truth.of(X_test, X_train, "euclidean").judge_result(result).status == "inexact"


def test_broadcast_refuses_what_cannot_fit():
    with pytest.raises(ValueError, match="m×n×d"):
        knnbench.pairwise(np.ones((3000, 2000), "f4"), np.ones((20000, 2000), "f4"), kernel="broadcast")
