"""The exact contract on hard inputs, and down each path of the tuned kernel."""

import tracemalloc

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from support import assert_close, assert_exact, assert_exact_search, length_products, lost_in_bytes, near_ties, python

import knnbench
from knnbench.data.synthetic import RECIPES, generate
from knnbench.kernels import threads
from knnbench.kernels.metrics import METRICS
from knnbench.kernels.simd import tuning
from knnbench.kernels.simd.codegen import host
from knnbench.kernels.simd.core import rounding, split
from knnbench.kernels.simd.search import neighbours
from knnbench.kernels.simd.search.survey import Survey
from knnbench.oracle import distances as oracle

DTYPES = ["float32", "float64"]


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("data", RECIPES)
@pytest.mark.parametrize("shape", [(2, 300, 9), (90, 3, 21), (37, 700, 3), (61, 900, 45), (25, 530, 803)], ids=str)
def test_every_kind_of_data(shape, data, dtype, metric):
    assert_exact(*generate(data, *shape, dtype), min(7, shape[1]), metric)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("dtype", DTYPES)
@given(st.data(), st.sampled_from([1, 5, 26]), st.integers(1, 70), st.sampled_from([1, 2, 3, 17]))
def test_any_finite_values(dtype, metric, data, m, n, d):
    values = st.floats(allow_nan=False, allow_infinity=False, width=np.finfo(dtype).bits)
    X = data.draw(arrays(dtype, (m + n, d), elements=values))
    assert_exact(X[:m], X[m:], data.draw(st.integers(1, n)), metric)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("end", ["smallest_subnormal", "tiny", "max"])
def test_the_ends_of_the_range(dtype, metric, end):
    X = np.random.default_rng(0).integers(-9, 10, (230, 20)) * (
        float(getattr(np.finfo(dtype), end)) / (10 if end == "max" else 1)
    )
    X[::3] *= 0.01 if end == "max" else 3
    assert_exact(X[:80].astype(dtype), X[50:].astype(dtype), 60, metric)


@pytest.mark.parametrize(("m", "d"), [(1, 5), (8, 5), (30, 20)])
def test_a_row_too_short_to_scale_is_still_the_nearest_by_cosine(m, d):
    X_train = np.random.default_rng(0).normal(size=(600, d))
    X_test = X_train[:m].copy()
    X_train[:m] *= 1e-308
    assert knnbench.search(X_test, X_train, 1, metric="cosine")[1].ravel().tolist() == list(range(m))


@pytest.mark.parametrize("k", [1, 2, 33, 129, 400, 1000])
def test_any_k(k):
    X_test, X_train = generate("small_integers", 30, 1000, 14, "float32")
    squares = ((X_test[:, None] - X_train) ** 2).sum(axis=2)
    np.testing.assert_array_equal(knnbench.search(X_test, X_train, k)[1], squares.argsort(axis=1, kind="stable")[:, :k])


@pytest.mark.parametrize("d", [3, 11, 40, 300])
@pytest.mark.parametrize("scales", [0, 3], ids=["one scale", "mixed scales"])
@given(st.integers(0, 2**32), st.sampled_from([8, 20, 30]), st.sampled_from(DTYPES), st.integers(1, 8))
def test_near_ties_at_the_kth_place(d, scales, seed, m, dtype, k):
    assert_exact_search(*near_ties(seed, m, d, dtype, scales), k)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("d", [3, 300, 4096])
def test_near_ties_for_a_single_query(d, dtype):
    X_test, X_train = near_ties(d, 30, d, dtype, 0)
    for query in X_test:
        assert_exact_search(query[None], X_train, 2)


@pytest.mark.parametrize("metric", ["manhattan", "dot"])
@pytest.mark.parametrize(("m", "d", "offset"), [(1, 300, 0), (20, 5, 0), (30, 40, 0), (30, 300, 0), (30, 40, 1e3)])
def test_near_ties_of_the_other_metrics(m, d, offset, metric):
    # Around each query, 12 rows whose distances differ by less than float32 can resolve; and many farther ones.
    rng = np.random.default_rng(d)
    X_test, steps = rng.normal(size=(m, 1, d)), rng.normal(size=(m, 12, d))
    sizes = 1 + 1e-8 * rng.random((m, 12, 1))
    if metric == "manhattan":
        near = X_test + sizes * steps / np.abs(steps).sum(axis=2, keepdims=True)
    else:
        units = X_test / np.linalg.norm(X_test, axis=2, keepdims=True)
        near = 30 * sizes * units + steps - (steps * units).sum(axis=2, keepdims=True) * units
    X_train = rng.permutation(np.vstack([near.reshape(-1, d), rng.normal(size=(1000, d))])) + offset
    X_test = X_test[:, 0] + (offset if metric == "manhattan" else 0)
    found = knnbench.search(X_test, X_train, 4, metric=metric, kernel="simd")[1]
    np.testing.assert_array_equal(found, oracle.distances(X_test, X_train, metric).argsort(axis=1)[:, :4])


def test_small_integers_give_whole_distances():
    X_test, X_train = [[1, 2]], [[2, 3], [0, 0], [-3, 5]]
    for metric, row in {"sqeuclidean": [2, 5, 25], "manhattan": [2, 3, 7], "dot": [-8, 0, -7]}.items():
        assert knnbench.pairwise(X_test, X_train, metric=metric).tolist() == [row]
        assert knnbench.search(X_test, X_train, 3, metric=metric)[0].tolist() == [sorted(row)]


def test_near_ties_fail_without_the_margin(tmp_path):
    """Or the test above would not be testing the bound."""
    code = """
from knnbench.kernels.jit import helper
from knnbench.kernels.bound import BYTE_ROUNDING
from knnbench.kernels.simd.codegen.host import QUAD_PRODUCT
from knnbench.kernels.simd.search import neighbours, survey, task
from support import assert_exact_search, lost_in_bytes, near_ties
from knnbench.data.synthetic import generate
# Just enough to keep the k-th row itself, which does on ordinary data.
task.screen_error = helper(lambda d, bits: 2.0**-23)
# In 8 bits, as if every row were rounded as a typical one is.
task._error = helper(lambda s, row: s.error + 2 * BYTE_ROUNDING if s.bits == 8 else s.error)
assert_exact_search(*generate("gaussian", 8, 96, 300, "float64"), 4)
for m, d, scales in [(20, 300, 0), (20, 300, 3), (60, 40, 0), (60, 40, 3)]:  # the last two are screened in 16 bits
    try:
        for seed in range(20):
            assert_exact_search(*near_ties(seed, m, d, "float64", scales), 4)
    except AssertionError:
        print("wrong")
    else:
        print("right")
neighbours.survey = lambda *_: survey.Survey(suits_bytes=True)
for end in ["query", "row"] if QUAD_PRODUCT else []:
    try:
        assert_exact_search(*lost_in_bytes(end), 1)
    except AssertionError:
        print("wrong")
"""
    assert python(code, NUMBA_CACHE_DIR=str(tmp_path)).split() == ["wrong"] * (6 if host.QUAD_PRODUCT else 4)


@pytest.mark.parametrize("d", [17, 128, 800, 3072])
def test_pairwise_around_where_the_expansion_is_trusted(d):
    # Rows of one repeated value round the same way at every step, which is the worst case for a sum.
    rng = np.random.default_rng(d)
    X = np.concatenate([rng.normal(size=(190, d)), np.repeat(rng.uniform(1, 6, (50, 1)), d, axis=1)]).astype("f4")
    X = rng.permutation(X)
    assert_exact(X[:100], X, 3)
    assert_exact(X[:100], X, 3, "cosine")


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("d", [30_000, 131_072, 1_000_320])
def test_very_long_rows(d, metric):
    X = np.repeat(np.float32([[1], [1.1], [-0.7], [3], [1.9]]), d, axis=1)
    true = oracle.distances(X, X, metric)
    assert_close(knnbench.pairwise(X, X, metric=metric), true, metric, length_products(X, X))
    assert_close(knnbench.search(X, X, 2, metric=metric)[0], np.sort(true)[:, :2], metric, length_products(X, X).max())


def levels_of_search(monkeypatch):
    levels, scan = [], neighbours.scan
    monkeypatch.setattr(neighbours, "scan", lambda *arguments: levels.append(arguments[3].name) or scan(*arguments))
    return levels


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("data", ["tight_clusters", "duplicates", "near_duplicates"])
def test_data_that_stalls_the_screen(data, metric, monkeypatch):
    levels = levels_of_search(monkeypatch)
    X_test, X_train = generate(data, 2400, 12000, 24, "float32")
    found = knnbench.search(X_test, X_train, 6, metric=metric, kernel="simd")
    assert len(levels) > 1
    expected = assert_exact_search(X_test[::60], X_train, 6, metric)
    np.testing.assert_array_equal([part[::60] for part in found], expected)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("d", [13, 70, 600])
def test_masses_of_ties_give_what_ranking_every_row_gives(d, metric, monkeypatch):
    # Each row holds the same few values in other places, so the distances differ only by how their sums round.
    rng = np.random.default_rng(d)
    X_train = np.zeros((3000, d), "f4")
    X_train[:, : d // 2] = rng.permuted(np.tile(rng.random(d // 2) * (np.arange(d // 2) < 20), (3000, 1)), axis=1)
    X_test = np.repeat(rng.random((40, 1), "f4"), d, axis=1)
    X_test[::2, : d // 2] = 0
    X_test[-4:] = X_test[0]
    levels = levels_of_search(monkeypatch)
    found = knnbench.search(X_test, X_train, 5, metric=metric, kernel="simd")
    assert levels[-1] == "EXHAUSTIVE"
    for i, query in enumerate(X_test):
        alone = knnbench.search(query[None], X_train, 5, metric=metric, kernel="simd")
        np.testing.assert_array_equal(alone, [part[i : i + 1] for part in found])


needs_bytes = pytest.mark.skipif(not host.QUAD_PRODUCT, reason="this CPU has no 8-bit screen")


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("data", RECIPES)
@pytest.mark.parametrize("advice", [pytest.param("bytes", marks=needs_bytes), "clusters"])
def test_any_advice_of_the_survey_gives_the_same_answer(advice, data, dtype, metric, monkeypatch):
    monkeypatch.setattr(tuning, "SMALL_SEARCH_COST", 0)
    monkeypatch.setattr(tuning, "SEPARATE_SEARCH_SHARE", np.inf)
    found = Survey(suits_bytes=True) if advice == "bytes" else Survey(leaders=np.arange(0, 900, 90), radius=np.inf)
    for d in (13, 46, 403):
        X_test, X_train = generate(data, 61, 900, d, dtype)
        expected = knnbench.search(X_test, X_train, 7, metric=metric, kernel="simd")
        with monkeypatch.context() as patch:
            patch.setattr(neighbours, "survey", lambda *_: found)
            np.testing.assert_array_equal(knnbench.search(X_test, X_train, 7, metric=metric, kernel="simd"), expected)


@needs_bytes
@pytest.mark.parametrize("end", ["query", "row"])
def test_the_worst_rounding_to_bytes(end, monkeypatch):
    monkeypatch.setattr(neighbours, "survey", lambda *_: Survey(suits_bytes=True))
    assert_exact_search(*lost_in_bytes(end), 1)


@pytest.mark.parametrize(
    ("data", "first"),
    [pytest.param("gaussian", "BYTES", marks=needs_bytes), ("clusters", "SMALL"), ("duplicates", "COARSE")],
)
@pytest.mark.skipif(not host.PAIR_PRODUCT, reason="this CPU has no 16-bit screen")
def test_the_survey_chooses_the_first_pass(data, first, monkeypatch):
    levels, (X_test, X_train) = levels_of_search(monkeypatch), generate(data, 2000, 12000, 160, "float32")
    found = knnbench.search(X_test, X_train, 6, kernel="simd")
    assert levels[0] == first
    np.testing.assert_array_equal([part[::200] for part in found], knnbench.search(X_test[::200], X_train, 6))
    X_train[11001, 5] = np.nan
    with pytest.raises(ValueError, match="X_train has NaN in row 11001, column 5"):
        knnbench.search(X_test, np.asfortranarray(X_train), 6, kernel="simd")


def test_ties_that_later_rows_break_take_one_pass(monkeypatch):
    levels, X = levels_of_search(monkeypatch), np.eye(200, dtype="f4")[np.arange(6000) % 200]
    monkeypatch.setenv("NUMBA_NUM_THREADS", "1")
    assert knnbench.search(X[:60], X, 3, kernel="simd")[1].tolist() == [[i, i + 200, i + 400] for i in range(60)]
    assert len(levels) == 1


def test_pairwise_rounds_within_the_tolerance_at_every_length_of_row():
    lengths = [*range(1, 3000), *range(3000, rounding.MOST_TILE_DIMS + 1, 61), rounding.MOST_TILE_DIMS]
    count = numba.njit(lambda d: rounding.pairwise_roundings(d))
    assert (max(map(count, lengths)) + 6) * 2.0**-24 < 1e-5


@pytest.mark.parametrize("d", [64, 128, 700])
def test_pairwise_with_one_dominant_column(d):
    # The other rows centre the data on zero, and make the expansion look safe.
    rng = np.random.default_rng(0)
    A, B = (rng.normal(size=(120, d)) * 1e-9).astype("f4"), rng.normal(size=(400, d)).astype("f4")
    ratios = np.linspace(0.3, 0.6, 30)
    A[-30:] = B[-30:] = np.sqrt(0.995 * 2.0**-25)
    A[-30:, 0] = np.sqrt(1.001 / (2 * ratios))
    B[-30:, 0] = A[-30:, 0] * ratios
    assert_close(knnbench.pairwise(A, B), oracle.distances(A, B, "euclidean"), "euclidean")


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("data", ["gaussian", "small_integers", "tight_clusters", "zero_rows"])
def test_the_answer_depends_on_neither_threads_nor_batch(data, metric, monkeypatch):
    X_test, X_train = generate(data, 100, 30000, 24, "float64")
    expected = knnbench.search(X_test, X_train, 9, metric=metric)
    matrix = knnbench.pairwise(X_test, X_train, metric=metric)
    monkeypatch.setattr(tuning, "THREAD_COST", 1000)
    for count in (1, 3, 64):
        monkeypatch.setattr(split, "thread_count", lambda count=count: count)
        np.testing.assert_array_equal(knnbench.pairwise(X_test, X_train, metric=metric), matrix)
        for part in (slice(100), slice(5, 6), slice(90, 99)):
            found = knnbench.search(X_test[part], X_train, 9, metric=metric)
            np.testing.assert_array_equal(found, [whole[part] for whole in expected])


@pytest.mark.parametrize("shape", [(1, 10**6, 128), (10**5, 100, 128), (2000, 20000, 128)], ids=str)
def test_the_split_keeps_64_cores_evenly_busy(shape, monkeypatch):
    monkeypatch.setattr(split, "thread_count", lambda: 64)
    m, n, d = shape
    used, tests, trains = split.split(m, n, split.Costs(d, 24 * d), 4 * d, n)
    sizes = [(a.stop - a.start) * (b.stop - b.start) for a in tests for b in trains]
    assert (used, sum(sizes)) == (64, m * n)
    assert max(sizes) * -(-len(sizes) // 64) < 1.2 * m * n / 64


def test_the_thread_cap_is_honoured(monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", "1")
    assert threads.thread_count() == 1
    monkeypatch.setenv("NUMBA_NUM_THREADS", "9999")
    assert threads.thread_count() == threads.usable_cores()


@pytest.mark.parametrize("metric", METRICS)
def test_rows_that_need_converting_are_read_in_blocks(metric, monkeypatch):
    monkeypatch.setattr(tuning, "CONVERTED_BYTES", 20_000)
    monkeypatch.setattr(tuning, "LEAST_THREAD_BYTES", 0)
    X_test, X_train = generate("small_integers", 40, 3000, 16, "float64")
    expected = knnbench.search(X_test, X_train, 8, metric=metric)
    np.testing.assert_array_equal(
        knnbench.search(X_test.astype("i8"), X_train.astype("i8"), 8, metric=metric), expected
    )


@pytest.mark.parametrize(("dtype", "metric"), [("f2", "cosine"), ("u1", "euclidean"), ("i1", "dot")])
def test_narrow_rows_are_read_in_place(dtype, metric):
    rng = np.random.default_rng(0)
    X = rng.integers(256, size=(3000, 37), dtype="u1").view("i1" if dtype == "f2" else dtype).astype(dtype)
    if dtype == "f2":
        X[::2] *= np.float16(2.0**-24)  # subnormal
    for m in (1, 30):
        found = knnbench.search(X[:m], X, 4, metric=metric)
        expected = knnbench.search(*(rows.astype(found[0].dtype) for rows in (X[:m], X)), 4, metric=metric)
        np.testing.assert_array_equal(found, expected)
    if dtype == "f2":
        X[2900, 36] = np.inf
        with pytest.raises(ValueError, match="infinity in row 2900"):
            knnbench.search(X[:1], X, 4, metric=metric)


@pytest.mark.parametrize(("m", "n", "dtype"), [(300_000, 200, "f4"), (50, 400_000, "f4"), (50, 400_000, "i2")])
def test_search_needs_no_copy_of_either_input(m, n, dtype):
    rng = np.random.default_rng(0)
    X_test, X_train = (rng.integers(256, size=(count, 64), dtype="u1").astype(dtype) for count in (m, n))
    knnbench.search(X_test[:50], X_train[:200], 3)
    tracemalloc.start()
    result = knnbench.search(X_test, X_train, 3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak - sum(part.nbytes for part in result) < 64e6


@pytest.mark.skipif("avx2" not in host.FEATURES, reason="these are x86 targets")
@pytest.mark.parametrize(
    ("cpu", "features", "width", "dtype", "metric"),  # each takes ten seconds to compile
    [
        ("haswell", "+avx,+avx2,+fma", 32, "float32", "euclidean"),
        ("haswell", "+avx,+avx2,+fma", 32, "float64", "manhattan"),
        ("x86-64", "", 16, "float32", "cosine"),
    ],
)
def test_narrower_vectors(cpu, features, width, dtype, metric):
    code = f"""
from support import assert_exact
from knnbench.data.synthetic import RECIPES, generate
from knnbench.kernels.simd.codegen import host
assert host.VECTOR_BYTES == {width}
for data in RECIPES:
    for shape in [(2, 50, 9), (31, 203, 3), (61, 520, 141), (13, 70, 803)]:
        assert_exact(*generate(data, *shape, "{dtype}"), 7, "{metric}")
print("exact")
"""
    assert python(code, NUMBA_CPU_NAME=cpu, NUMBA_CPU_FEATURES=features) == "exact\n"
