"""The public Index, and the codes that it keeps of wide rows."""

import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import assert_same_as_simd, near_ties, statuses_in_check

import knnbench
from knnbench.data.synthetic import ORDINARY, RECIPES, generate
from knnbench.kernels.codes import search as codes
from knnbench.kernels.codes import tuning
from knnbench.kernels.metrics import EUCLIDEAN, METRICS
from knnbench.kernels.simd.codegen.host import PAIR_PRODUCT
from knnbench.oracle import distances as oracle

needs_codes = pytest.mark.skipif(not PAIR_PRODUCT, reason="this CPU keeps no codes")
NARROW, WIDE, SMALL = (9, 3001, 3), (9, 3001, 33), (9, 50, 33)
each_path = pytest.mark.parametrize("shape", [NARROW, WIDE, SMALL], ids=["tree", "codes", "neither"])


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("data", RECIPES)
def test_the_answers_are_those_of_search(data, metric):
    for shape in (NARROW, WIDE):
        X_test, X_train = generate(data, *shape, "float32")
        index = knnbench.Index(X_train, metric)
        for m, k in [(1, 1), (2, 70), (9, 7)]:
            assert_same_as_simd(index.search(X_test[:m], k), X_test[:m], X_train, metric)


@each_path
@pytest.mark.parametrize(("one", "other"), [("f8", "f4"), ("f4", "f8"), ("f2", "f2"), ("u1", "u1")])
def test_other_dtypes_and_layouts(shape, one, other):
    X_test, X_train = (abs(X) * 20 for X in generate("gaussian", *shape, "float64"))
    X_test, X_train = X_test.astype(one), X_train.astype(other)
    for rows in (X_train, np.asfortranarray(X_train)):
        assert_same_as_simd(knnbench.Index(rows).search(X_test, 4), X_test, X_train)


@pytest.mark.parametrize("kernel", ["auto", "tree", "one_loop"])
@pytest.mark.parametrize("form", [np.array, list, tuple, pd.Series])
def test_one_query_may_be_a_plain_vector(kernel, form):
    index = knnbench.Index([[0, 0], [3, 4], [6, 8]], kernel=kernel)
    distances, indices = index.search(form([6, 8]), 2)
    assert (distances.tolist(), indices.tolist()) == ([0, 5], [2, 1])
    with pytest.raises(ValueError, match="X_test has 3 columns, X_train has 2"):
        index.search(form([6, 8, 1]), 2)
    assert index.search([], 2)[1].shape == (0, 2)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "dot"])
@pytest.mark.parametrize("data", ["gaussian", "duplicates", "zero_rows"])
@pytest.mark.parametrize("d", [2, 20])
def test_a_graph_has_the_nearest_other_rows(d, data, metric):
    X = generate(data, 0, 1100, d, "float64")[1]
    distances, indices = knnbench.Index(X, metric).graph(5)
    true = oracle.distances(X, X, metric)
    np.fill_diagonal(true, np.inf)
    np.testing.assert_allclose(distances, np.sort(true)[:, :5], atol=1e-11)
    np.testing.assert_allclose(distances, np.take_along_axis(true, indices, axis=1), atol=1e-11)
    assert (np.diff(np.sort(indices)) > 0).all()


def test_a_row_of_a_table_is_matched_by_name():
    table = pd.DataFrame({"x": [0, 3], "y": [9, 0]})
    for kernel in ("auto", "kdtree"):
        assert knnbench.Index(table, kernel=kernel).search(table[["y", "x"]].iloc[0], 1)[0].tolist() == [0]


def test_a_graph_needs_k_other_rows():
    index = knnbench.Index([[0], [0], [1]])
    assert index.graph(2)[1].tolist() == [[1, 2], [0, 2], [0, 1]]
    with pytest.raises(ValueError, match="k = 3 is more than the 2 other training rows"):
        index.graph(3)


@each_path
def test_values_that_are_not_finite_are_refused(shape):
    X_test, X_train = generate("gaussian", *shape, "float32")
    index = knnbench.Index(X_train.copy())
    X_test[4, 1] = X_train[40, 2] = np.nan
    with pytest.raises(ValueError, match="X_test has NaN in row 4,"):
        index.search(X_test, 1)
    with pytest.raises(ValueError, match="X_train has NaN in row 40,"):
        knnbench.Index(X_train)


@each_path
def test_it_pickles_and_serves_six_threads(shape):
    X_test, X_train = generate("gaussian", *shape, "float32")
    stored = pickle.dumps(knnbench.Index(X_train, "sqeuclidean"))
    assert len(stored) < X_train.nbytes + 1000
    index = pickle.loads(stored)
    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(lambda i: index.search(X_test[i % 9], 3), range(90)))
    together = tuple(map(np.array, zip(*found, strict=True)))
    assert_same_as_simd(together, np.tile(X_test, (10, 1)), X_train, "sqeuclidean")


@needs_codes
@pytest.mark.parametrize("metric", codes.METRICS, ids=str)
@pytest.mark.parametrize("data", [*ORDINARY, "offset", "outlier", "sorted", "huge"])
def test_codes_rule_out_most_rows(data, metric):
    X_test, X_train = generate(data, 5, 10_000, 64, "float32")
    assert codes.CodeSearch(X_train, metric).list_rows(X_test, 10, 1).counts.max() < 500


@needs_codes
@given(
    st.integers(0, 2**32), st.sampled_from([13, 40, 301]), st.sampled_from(["float32", "float64"]), st.integers(1, 8)
)
def test_near_ties_at_the_kth_place(seed, d, dtype, k):
    X_test, X_train = near_ties(seed, 30, d, dtype, 0)
    assert_same_as_simd(codes.CodeSearch(X_train, EUCLIDEAN)(X_test, k), X_test, X_train)


@needs_codes
def test_near_ties_fail_without_the_residuals():
    """Or the test above would not be testing the bound."""
    X_test, X_train = near_ties(0, 30, 40, "float32", 0)
    search = codes.CodeSearch(X_train, EUCLIDEAN)
    search.codes.residuals[:] = 0
    with pytest.raises(AssertionError):
        assert_same_as_simd(search(X_test, 4), X_test, X_train)


@needs_codes
def test_check_fails_without_the_residuals(monkeypatch):
    def without_residuals(*arguments, encode=codes.encode):
        found = encode(*arguments)
        return found._replace(residuals=np.zeros_like(found.residuals))

    assert statuses_in_check("auto", 33) == {"ok"}
    monkeypatch.setattr(codes, "encode", without_residuals)
    assert "wrong" in statuses_in_check("auto", 33)


@needs_codes
def test_long_rows_do_not_overflow_the_sums():
    X = np.sign(generate("gaussian", 0, 70, 100_000, "float32")[1])
    assert codes.CodeSearch(X, EUCLIDEAN)(X[:3], 1)[1].tolist() == [[0], [1], [2]]


@needs_codes
@pytest.mark.parametrize("threads", [1, 2, 3, 64])
def test_the_threads_do_not_change_the_answer(threads, monkeypatch):
    monkeypatch.setattr(codes, "thread_count", lambda: threads)
    monkeypatch.setattr(tuning, "THREAD_WORK", 1000)
    monkeypatch.setattr(tuning, "MOST_TASK_WORK", 50_000)
    X_test, X_train = generate("small_integers", *WIDE, "float32")
    for rows in (X_train, X_train.astype("f2")):
        assert_same_as_simd(codes.CodeSearch(rows, EUCLIDEAN)(X_test, 70), X_test, rows)


@pytest.mark.parametrize("dtype", ["f4", "f2"])
@pytest.mark.parametrize("d", [17, 384])
def test_codes_add_at_most_half_of_the_float32_rows(d, dtype):
    X = generate("gaussian", 0, 20_000, d, "float32")[1].astype(dtype)
    knnbench.Index(X)
    tracemalloc.start()
    index = knnbench.Index(X)
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert index.train is X
    assert kept < X.size * 2
