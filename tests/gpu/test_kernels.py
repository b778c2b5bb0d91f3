"""The exact contract on the GPU rung, down each of its paths."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from support import assert_close, assert_exact, assert_exact_search, case_inputs, listed_cases, near_ties

import knnbench
from knnbench.data.synthetic import RECIPES, generate
from knnbench.kernels import bound
from knnbench.oracle import distances as oracle

pytestmark = pytest.mark.usefixtures("large_blocks")
METRICS, DTYPES = ["euclidean", "cosine"], ["float32", "float64"]


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("data", RECIPES)
@pytest.mark.parametrize("shape", [(7, 75, 3), (9, 70, 45)], ids=str)
def test_every_kind_of_data(shape, data, dtype, metric):
    assert_exact(*generate(data, *shape, dtype), 3, metric, "gpu")


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("dtype", DTYPES)
@settings(max_examples=8)
@given(st.data(), st.sampled_from([1, 6]), st.integers(1, 50), st.sampled_from([1, 2, 33]), st.integers(1, 3))
def test_any_finite_values(dtype, metric, data, m, n, d, k):
    values = st.floats(allow_nan=False, allow_infinity=False, width=np.finfo(dtype).bits)
    X = data.draw(arrays(dtype, (m + n, d), elements=values))
    assert_exact(X[:m], X[m:], min(k, n), metric, "gpu")


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("end", ["smallest_subnormal", "max"])
def test_the_ends_of_the_range(dtype, metric, end):
    scale = float(getattr(np.finfo(dtype), end)) / (10 if end == "max" else 1)
    X = np.random.default_rng(0).integers(-9, 10, (60, 26)) * scale
    X[::3] *= 0.01 if end == "max" else 3
    assert_exact(X[:14].astype(dtype), X[10:].astype(dtype), 3, metric, "gpu")


@pytest.mark.parametrize("case", listed_cases("pairwise"), ids=lambda case: case["name"])
def test_listed_cases(case):
    X_test, X_train = (np.tile(X, (5, 1)) for X in case_inputs(case))
    got = knnbench.pairwise(X_test, X_train, metric=case["metric"], kernel="gpu")
    assert_close(got, np.tile(case["expected"], (5, 5)), case["metric"])


@pytest.mark.parametrize(("shape", "k"), [((131, 150, 70), 2), ((5, 4200, 18), 1), ((33, 140, 131), 140)], ids=str)
def test_several_tiles_in_blocks_of_their_real_size(shape, k, monkeypatch):
    monkeypatch.undo()
    X_test, X_train = generate("clusters", *shape, "float32")
    X_test[-1] = X_train[-1]
    assert_exact(X_test, X_train, k, "euclidean", "gpu")


@pytest.mark.parametrize("k", [1, 9, 40])
def test_ties_go_to_the_lower_index(k):
    X_test, X_train = generate("small_integers", 8, 200, 4, "float32")
    expected = ((X_test[:, None] - X_train) ** 2).sum(axis=2).argsort(axis=1, kind="stable")[:, :k]
    np.testing.assert_array_equal(knnbench.search(X_test, X_train, k, kernel="gpu")[1], expected)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("d", [3, 100])
@pytest.mark.parametrize("data", ["gaussian", "clusters", "offset", "outlier", "sorted", "huge", "tiny"])
def test_the_screen_leaves_few_rows_of_data_that_is_not_tied(gpu, calls, data, d, metric):
    ranked, unscreened = calls(gpu.neighbours, "_rank"), calls(gpu.neighbours, "_nearly_nearest")
    X_test, X_train = generate(data, 6, 1030, d, "float32")
    X_train[-1] *= 1e15 if data == "outlier" else 1  # so far that its square overflows
    assert_exact_search(X_test, X_train, 1, metric, "gpu")
    assert not unscreened
    assert len(ranked[0][3]) < 6 * 1030 / 20


def test_queries_that_the_screen_cannot_certify_go_through_pairwise(gpu, calls):
    X_test, X_train = generate("gaussian", 8, 800, 40, "float32")
    X_train[:400], X_test[2], X_test[5] = 1e-4 * X_train[:400] + 3, 3, 1e30
    unscreened = calls(gpu.neighbours, "_nearly_nearest")
    assert_exact_search(X_test, X_train, 4, "euclidean", "gpu")
    np.testing.assert_array_equal(unscreened[0][0].matrix.cpu(), X_test[[2, 5]])


@pytest.mark.parametrize("metric", METRICS)
def test_the_answer_depends_on_neither_blocks_nor_batch(gpu, monkeypatch, metric):
    X_test, X_train = generate("tight_clusters", 13, 100, 35, "float32")
    expected = assert_exact_search(X_test, X_train, 3, metric, "gpu")
    alone = knnbench.search(X_test[7:8], X_train, 3, metric=metric, kernel="gpu")
    np.testing.assert_array_equal(alone, [part[7:8] for part in expected])
    monkeypatch.setattr(gpu.neighbours, "block_values", lambda device: 1600)
    np.testing.assert_array_equal(knnbench.search(X_test, X_train, 3, metric=metric, kernel="gpu"), expected)
    monkeypatch.setattr(gpu.neighbours, "block_values", lambda device: 600)
    np.testing.assert_array_equal(
        [part[:, :3] for part in knnbench.search(X_test, X_train, 50, metric=metric, kernel="gpu")], expected
    )


def test_doubts_are_settled_in_blocks(gpu, monkeypatch, calls):
    monkeypatch.setattr(gpu.matrix, "block_values", lambda device: 100)
    settled = calls(gpu.exact, "distances")
    X_test, X_train = generate("duplicates", 40, 140, 2, "float32")
    got = knnbench.pairwise(X_test, X_train, kernel="gpu")
    assert_close(got, oracle.distances(X_test, X_train, "euclidean"), "euclidean")
    assert len(settled) == 4


@pytest.fixture
def truncating(interpreter, monkeypatch):
    """The worst tensor core that the bound allows, in place of the interpreter's exact one."""

    def dot(builder, a, b, sums, *_):
        total = sums.data.astype(float)
        for start in range(0, len(b.data), 8):
            terms = a.data.T[start : start + 8, :, None].astype(float) * b.data[start : start + 8, None]
            total = truncated(truncated(np.concatenate([total[None], terms])).sum(axis=0, keepdims=True))[0]
        return interpreter.TensorHandle(total.astype(np.float32), sums.dtype.scalar)

    def truncated(terms):
        last_bit = np.ldexp(1.0, np.frexp(np.abs(terms).max(axis=0))[1] - 24)
        return np.trunc(terms / last_bit) * last_bit

    monkeypatch.setattr(interpreter.InterpreterBuilder, "create_dot", dot)


@pytest.mark.parametrize("d", [3, 30, 300])
@pytest.mark.parametrize("scales", [0, 3], ids=["one scale", "mixed scales"])
def test_near_ties_at_the_kth_place(truncating, d, scales):
    assert_exact_search(*near_ties(d, 10, d, "float64", scales), 4, "euclidean", "gpu")


def test_near_ties_fail_without_the_margin(monkeypatch):
    """Or the test above would not be testing the bound."""
    monkeypatch.setattr(bound, "screen_error", lambda r, h: 0.0)
    with pytest.raises(AssertionError):
        assert_exact_search(*near_ties(0, 40, 40, "float64", 0), 1, "euclidean", "gpu")


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("d", [40, 800])
def test_pairwise_around_where_the_expansion_is_trusted(gpu, truncating, monkeypatch, d, metric):
    monkeypatch.setattr(gpu.matrix, "_EXACT_COST", 1)  # stay with the expansion
    rng = np.random.default_rng(d)
    # Rows of one repeated value truncate the same way at every step, and a spike makes the most of that.
    X = np.concatenate([rng.normal(size=(60, d)), np.repeat(rng.uniform(1, 6, (30, 1)), d, axis=1)]).astype("f4")
    X[75:, ::32] *= 3000
    got = knnbench.pairwise(X[50:], X, metric=metric, kernel="gpu")
    assert_close(got, oracle.distances(X[50:], X, metric), metric)
