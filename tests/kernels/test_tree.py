"""The tree, and `auto`'s choice between it and `simd`."""

import tracemalloc
from functools import cache

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from support import assert_exact_search, assert_same_as_simd, near_ties, python, statuses_in_check

import knnbench
from knnbench.data.synthetic import RECIPES, generate
from knnbench.kernels import jit
from knnbench.kernels.auto import kernel as auto
from knnbench.kernels.metrics import EUCLIDEAN
from knnbench.kernels.simd.codegen import host
from knnbench.kernels.tree import kernel as tree
from knnbench.kernels.tree import partition, tuning, walk

DTYPES = ["float32", "float64"]


def gaussian(m, n, d):
    return generate("gaussian", m, n, d, "float32")


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("data", RECIPES)
def test_every_kind_of_data(data, dtype):
    # One leaf, one node, and two and three levels of nodes.
    for shape, k in [((5, 31, 2), 31), ((40, 500, 5), 70), ((20, 1100, 17), 1), ((12, 8300, 3), 7)]:
        assert_exact_search(*generate(data, *shape, dtype), k, kernel="tree")


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "manhattan"])
@pytest.mark.parametrize("data", ["gaussian", "small_integers", "duplicates", "mixed_scales"])
def test_the_answer_is_simds_to_the_last_bit(data, metric):
    X_test, X_train = generate(data, 700, 30_000, 3, "float32")  # enough for threads, and to order the queries
    assert_same_as_simd(knnbench.search(X_test, X_train, 9, metric=metric, kernel="tree"), X_test, X_train, metric)


@pytest.mark.parametrize("dtype", DTYPES)
@given(st.data(), st.integers(1, 130), st.sampled_from([1, 2, 3, 17]))
def test_any_finite_values(dtype, data, n, d):
    values = st.floats(allow_nan=False, allow_infinity=False, width=np.finfo(dtype).bits)
    X = data.draw(arrays(dtype, (5 + n, d), elements=values))
    assert_exact_search(X[:5], X[5:], data.draw(st.integers(1, n)), kernel="tree")


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("d", [2, 3, 11, 300])
def test_near_ties_at_the_kth_place(d, dtype):
    for seed in range(5):
        assert_exact_search(*near_ties(seed, 60, d, dtype, 3), 1 + seed, kernel="tree")


def on_a_sphere(d):
    rows = gaussian(0, 3000, d)[1]
    return np.zeros((1, d), "f4"), rows / np.linalg.norm(rows, axis=1, keepdims=True)


@pytest.mark.parametrize("k", [1, 40, 333])
def test_copies_are_skipped_only_after_the_first_k(k):
    X = gaussian(0, 50, 2)[1][np.random.default_rng(0).zipf(1.5, 9001) % 50]
    assert_exact_search(X[::300], X, k, kernel="tree")


def test_ties_that_overflow_the_list():
    assert_exact_search(*on_a_sphere(3), 5, kernel="tree")


def test_near_ties_fail_without_the_margin(monkeypatch):
    """Or the two tests above would not be testing it."""
    monkeypatch.setattr(walk, "_direct_margin", jit.inlined(lambda d: 0))
    monkeypatch.setattr(tree, "walk", cache(walk.walk.__wrapped__))
    # Past numba's cache, which must neither serve this code nor keep it.
    monkeypatch.setattr(jit, "_cached", lambda function, signature, options: numba.njit(signature, **options)(function))
    assert_exact_search(*gaussian(20, 500, 3), 5, kernel="tree")
    with pytest.raises(AssertionError):
        assert_exact_search(*on_a_sphere(3), 5, kernel="tree")
    assert {"inexact", "wrong"} & statuses_in_check("tree", 5)


def steps_per_query(X_test, X_train, k=10):
    search = tree.TreeSearch(X_train, EUCLIDEAN)
    return next(steps for steps in 2 ** np.arange(20) if search.is_quick(X_test, k, steps))


def _mostly_one_row(X):
    X[np.arange(len(X)) % 10 > 0] = X[0]
    return X


def _with_fill_values(X):
    X[::7, 0], X[::11, 2] = 1e36, -1e36
    return X


@pytest.mark.parametrize(
    "spoil",
    [
        lambda X: np.concatenate([X, X[:1] * 1e15]),
        lambda X: np.exp(3 * X),
        lambda X: X[:, :1] * np.float32([1, 2, 3]),
        lambda X: X / np.linalg.norm(X, axis=1, keepdims=True),
        lambda X: X[np.argsort(X[:, 0])],
        lambda X: X[np.arange(len(X)) % 10],
        lambda X: X[np.arange(len(X)) % 500],
        _mostly_one_row,
        _with_fill_values,
    ],
    ids=[
        "outlier",
        "heavy tails",
        "line",
        "sphere",
        "sorted",
        "10 distinct",
        "500 distinct",
        "mostly one row",
        "fill values",
    ],
)
def test_hard_data_does_not_make_it_read_every_leaf(spoil):
    X = spoil(gaussian(0, 200_000, 3)[1])
    assert steps_per_query(X[:: len(X) // 128 | 1], X) <= 64  # of 6,250 leaves


@pytest.mark.parametrize("threads", [1, 3, 64])
def test_neither_threads_nor_the_length_of_tasks_change_the_answer(threads, monkeypatch):
    X_test, X_train = generate("clusters", 3000, 40_000, 2, "float32")
    for module in (tree, partition):
        monkeypatch.setattr(module, "thread_count", lambda: threads)
    monkeypatch.setattr(tuning, "TASK_STEPS", 3000)
    assert_same_as_simd(knnbench.search(X_test, X_train, 4, kernel="tree"), X_test, X_train)


@pytest.mark.parametrize(("one", "other"), [("f2", "f4"), ("f8", "f4"), ("u1", "u1"), (">f4", "f2")])
def test_other_dtypes_and_layouts(one, other):
    X_test, X_train = (abs(X) * 20 for X in gaussian(30, 900, 3))
    X_test, X_train = X_test.astype(one), np.asfortranarray(X_train.astype(other))
    assert_same_as_simd(knnbench.search(X_test, X_train, 4, kernel="tree"), X_test, X_train)


@pytest.mark.parametrize("kernel", ["tree", "auto"])
@pytest.mark.parametrize("m", [1, 600])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_values_that_are_not_finite_are_refused_with_their_row(kernel, m, value, word):
    for side, name, row in [(0, "X_test", 0), (0, "X_test", m - 1), (1, "X_train", 29_999)]:
        inputs = gaussian(m, 30_000, 3)
        inputs[side][row, 2] = value
        with pytest.raises(ValueError, match=f"{name} has {word} in row {row},"):
            knnbench.search(*inputs, 2, kernel=kernel)


def test_what_it_lacks_is_refused():
    with pytest.raises(ValueError, match="tree has no pairwise"):
        knnbench.pairwise(*gaussian(3, 9, 2), kernel="tree")
    with pytest.raises(ValueError, match="tree has no cosine"):
        knnbench.search(*gaussian(3, 9, 2), 1, metric="cosine", kernel="tree")


def test_an_interrupt_ends_a_search_after_one_short_task(monkeypatch):
    search = tree.index(gaussian(0, 100_000, 16)[1], EUCLIDEAN)
    answer, calls = search._walk[np.dtype("f4")], []

    def interrupted(*arguments):
        calls.append(answer(*arguments)[0])
        raise KeyboardInterrupt

    monkeypatch.setattr(search, "_walk", {np.dtype("f4"): interrupted})
    monkeypatch.setattr(tree, "thread_count", lambda: 2)
    with pytest.raises(KeyboardInterrupt):
        search(gaussian(50_000, 0, 16)[0], 10)
    assert 0 < sum(calls) < 1000


def test_a_large_result_is_mapped_beforehand_and_then_filled(monkeypatch):
    monkeypatch.setattr(tuning, "TOUCHED_BYTES", 10_000)
    X_test, X_train = gaussian(700, 900, 2)
    assert_same_as_simd(knnbench.search(X_test, X_train, 9, kernel="tree"), X_test, X_train)


def test_memory_grows_as_the_rows_do():
    def peak(n):
        X = gaussian(0, n, 3)[1]
        tracemalloc.start()
        knnbench.search(X[:9], X, 1, kernel="tree")
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found / X.nbytes

    peak(100)
    assert max(peak(50_000), peak(500_000)) < 2


@pytest.fixture
def paths(monkeypatch):
    """What searches have built or used."""
    taken = []
    for name, owner, attribute in [
        ("build", tree, "build"),
        ("tree", tree.TreeSearch, "__call__"),
        ("simd", auto.simd, "fit"),
    ]:
        original = getattr(owner, attribute)
        monkeypatch.setattr(owner, attribute, lambda *given, n=name, f=original: taken.append(n) or f(*given))
    return taken


def _on_a_plane(X_test, X_train):
    return [X[:, :2] @ gaussian(0, 2, 16)[1] for X in (X_test, X_train)]


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        (lambda: gaussian(2000, 20_000, 3), ["build", "tree"]),
        (lambda: gaussian(2, 200_000, 3), ["simd"]),
        (lambda: gaussian(2000, 20_000, 16), ["simd"]),
        (lambda: _on_a_plane(*gaussian(2000, 20_000, 16)), ["build", "tree"]),
        # Every row is as far as any other, which only a trial shows.
        (lambda: (np.zeros((2000, 3), "f4"), on_a_sphere(3)[1]), ["build", "simd"]),
    ],
    ids=["narrow", "few queries", "wide", "wide but flat", "no pruning"],
)
def test_auto_chooses_by_shape_and_data(inputs, expected, paths, monkeypatch):
    monkeypatch.setattr(auto.costs, "thread_count", lambda: 2)
    knnbench.search(*inputs(), 10)
    assert paths == expected


def test_auto_streams_when_a_tree_would_not_fit_easily(paths, monkeypatch):
    monkeypatch.setattr(auto, "ALWAYS_FITS", 0)
    monkeypatch.setattr(auto, "free_bytes", lambda: 1_000_000)
    knnbench.search(*gaussian(2000, 20_000, 3), 10)
    assert paths == ["simd"]


def test_the_classifier_and_the_choice_of_k_use_the_tree(paths):
    X = gaussian(0, 20_000, 2)[1]
    y = X[:, 0] > 0
    knnbench.KNNClassifier().fit(X, y).predict(X[:1])
    assert paths == ["build", "tree"]
    knnbench.kfold_choose_k(X, y, [1, 5], n_folds=2)
    assert paths == ["build", "tree"] * 3


@pytest.mark.skipif("avx2" not in host.FEATURES, reason="these are x86 targets")
@pytest.mark.parametrize(("cpu", "features"), [("haswell", "+avx,+avx2,+fma"), ("x86-64", "")])
def test_narrower_vectors(cpu, features):
    code = """
import numpy as np
import knnbench
from support import assert_exact_search
from knnbench.data.synthetic import generate
from knnbench.oracle import distances as oracle
for data in ("gaussian", "small_integers", "duplicates"):
    assert_exact_search(*generate(data, 20, 9000, 3, "float64"), 40, kernel="tree")
X_test, X_train = generate("gaussian", 5, 3001, 33, "float32")
true = oracle.distances(X_test, X_train, "euclidean").argsort(axis=1)[:, :7]
assert (knnbench.Index(X_train).search(X_test, 7)[1] == true).all()
print("exact")
"""
    assert python(code, NUMBA_CPU_NAME=cpu, NUMBA_CPU_FEATURES=features) == "exact\n"
