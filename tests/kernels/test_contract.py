"""Types, layouts, refusals and callers."""

import multiprocessing
import os
import pickle
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from support import EXACT, assert_close, assert_exact_search, case_inputs, command, listed_cases, python

import knnbench
from knnbench.data.synthetic import generate
from knnbench.kernels.contract import is_small_and_ready
from knnbench.kernels.table import KERNELS
from knnbench.oracle import distances as oracle

A, B = generate("gaussian", 30, 200, 13, "float64")


@pytest.mark.parametrize("kernel", [name for name in EXACT if "pairwise" in KERNELS[name].ops])
@pytest.mark.parametrize("case", listed_cases("pairwise"), ids=lambda case: case["name"])
@pytest.mark.parametrize("copies", [1, 150])
def test_listed_pairwise_cases(case, kernel, copies):
    # With copies, the same values go through the tiles.
    X_test, X_train = (np.tile(X, (copies, 1)) if copies > 1 else X for X in case_inputs(case))
    got = knnbench.pairwise(X_test, X_train, metric=case["metric"], kernel=kernel)
    assert_close(got, np.tile(case["expected"], (copies, copies)), case["metric"])


@pytest.mark.parametrize("kernel", EXACT)
@pytest.mark.parametrize("case", listed_cases("search"), ids=lambda case: case["name"])
def test_listed_search_cases(case, kernel):
    if "error" in case:
        with pytest.raises(ValueError, match=case["error"]):
            knnbench.search(*case_inputs(case), case["k"], kernel=kernel)
        return
    distances, indices = knnbench.search(*case_inputs(case), case["k"], kernel=kernel)
    assert indices.tolist() == case["expected"]
    assert_close(distances, np.array(case["expected_distances"]), "euclidean")


def test_the_named_functions():
    assert knnbench.euclidean_distance([[0, 0]], [[3, 4]]).tolist() == [[5]]
    assert knnbench.cosine_distance([[1, 0]], [[-2, 0], [0, 0]]).tolist() == [[2, 1]]


@pytest.mark.parametrize("kernel", ["auto", "no_loop", "scipy"])
@pytest.mark.parametrize(
    ("one", "other", "result"),
    [
        ("f4", "f4", "f4"),
        ("f2", "f4", "f4"),
        (">f4", "f2", "f4"),
        ("f4", "f8", "f8"),
        ("u1", "u1", "f8"),
        ("f4", "i2", "f8"),
        ("?", "?", "f8"),
        ("i8", "g", "f8"),
        ("O", "O", "f8"),
    ],
)
def test_result_types(kernel, one, other, result):
    X_test, X_train = (abs(A) * 9).astype(int).astype(one), (abs(B) * 9).astype(int).astype(other)
    distances = knnbench.pairwise(X_test, X_train, kernel=kernel)
    nearest, indices = knnbench.search(X_test, X_train, 3, kernel=kernel)
    assert (distances.dtype, nearest.dtype, indices.dtype) == (result, result, "i8")
    true = oracle.distances(X_test, X_train, "euclidean")
    assert_close(distances, true, "euclidean")
    np.testing.assert_array_equal(indices, true.argsort(axis=1, kind="stable")[:, :3])


def _misaligned(X):
    copy = np.zeros(X.nbytes + 1, np.uint8)[1:].view(X.dtype).reshape(X.shape)
    copy[...] = X
    return copy


def _read_only(X):
    return np.frombuffer(X.tobytes()).reshape(X.shape)


@pytest.mark.parametrize(
    "layout",
    [
        np.ndarray.tolist,
        pd.DataFrame,
        lambda X: pd.DataFrame(X, dtype="Float64"),
        np.asfortranarray,
        lambda X: X[::-1].copy()[::-1],
        _misaligned,
        _read_only,
        np.ma.array,
    ],
)
def test_layouts_change_nothing(layout):
    np.testing.assert_array_equal(knnbench.pairwise(layout(A), layout(B)), knnbench.pairwise(A, B))
    np.testing.assert_array_equal(knnbench.search(layout(A), layout(B), 4), knnbench.search(A, B, 4))


@pytest.mark.parametrize("kernel", ["auto", "one_loop"])
@pytest.mark.parametrize("empty", [[], np.empty((0, 13))])
def test_no_test_rows(kernel, empty):
    assert knnbench.pairwise(empty, B, kernel=kernel).shape == (0, 200)
    assert [part.shape for part in knnbench.search(empty, B, 3, kernel=kernel)] == [(0, 3), (0, 3)]


@pytest.mark.parametrize("kernel", ["auto", "no_loop"])
@pytest.mark.parametrize("order", "CF")
def test_out_is_filled_and_returned(kernel, order):
    out = np.empty((30, 200), order=order)
    assert knnbench.pairwise(A, B, kernel=kernel, out=out) is out
    assert_close(out, oracle.distances(A, B, "euclidean"), "euclidean")


def test_an_unsuitable_out_is_refused():
    square = np.ones((3, 3))
    for out, cause in [
        (np.empty((3, 4)), "shape"),
        (np.empty((3, 3), "f4"), "float64"),
        (square, "overlaps"),
        (_read_only(square), "read-only"),
    ]:
        with pytest.raises(ValueError, match=cause):
            knnbench.pairwise(square, square, out=out)


@pytest.mark.parametrize("kernel", ["auto", "no_loop"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("m", [1, 30])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_values_that_are_not_finite_are_refused_with_their_row(kernel, metric, dtype, m, value, word):
    for side, name, row in [(0, "X_test", m - 1), (1, "X_train", 0), (1, "X_train", 199)]:
        for others in (1, 0):  # a zero row must not hide one
            inputs = [A[:m].astype(dtype) * others, B.astype(dtype) * others]
            inputs[side][row, 12] = value
            with pytest.raises(ValueError, match=f"{name} has {word} in row {row},"):
                knnbench.pairwise(*inputs, metric=metric, kernel=kernel)
            with pytest.raises(ValueError, match=f"{name} has {word} in row {row},"):
                knnbench.search(*inputs, 2, metric=metric, kernel=kernel)


@pytest.mark.parametrize(
    ("X_test", "X_train", "options", "message"),
    [
        (A, B[:, :5], {}, "widths differ: X_test has 13 columns, X_train has 5"),
        (A[0], B, {}, "X_test must be two-dimensional"),
        (A, B[None], {}, "X_train must be two-dimensional"),
        ([[1, 2], [3]], B, {}, "X_test .* rows differ in length"),
        (A + 0j, B, {}, "X_test holds complex"),
        ([["1", "2"]], [[1, 2]], {}, "X_test holds text"),
        ([[1, 2]], pd.DataFrame({"a": [1], "b": ["2"]}), {}, "X_train holds text"),
        ([[1, None]], [[1, 2]], {}, "X_test has NaN in row 0"),
        (A, scipy.sparse.csr_array(B), {}, "X_train is sparse"),
        (np.ma.masked_less(A, 0), B, {}, "X_test has masked"),
        (A, B[:0], {}, "X_train has no rows"),
        (A, B, {"metric": "l1"}, "unknown metric 'l1'; choose from euclidean, cosine"),
        (A, B, {"kernel": "fast"}, "unknown kernel 'fast'; choose from two_loop"),
        (A, B, {"kernel": "cosine"}, "--metric cosine"),
        (A, B, {"kernel": "kdtree", "metric": "cosine"}, "kdtree has no"),
    ],
)
def test_refusals(X_test, X_train, options, message):
    with pytest.raises(ValueError, match=message):
        knnbench.pairwise(X_test, X_train, **options)
    with pytest.raises(ValueError, match=message):
        knnbench.search(X_test, X_train, 1, **options)


@pytest.mark.parametrize("k", [0, -1, 201, 2.0, "3", True, None])
def test_a_bad_k_is_refused(k):
    with pytest.raises(ValueError, match=r"^k "):
        knnbench.search(A, B, k)


def test_a_result_that_cannot_fit_is_refused_at_once():
    many = np.broadcast_to(np.float32(1), (5_000_000, 2))
    with pytest.raises(ValueError, match="search"):
        knnbench.pairwise(many, many)


def _both_operations(kernel, shift=0):
    X_test, X_train = generate("gaussian", 300, 4000, 32, "float32")
    X_test = np.roll(X_test, shift, axis=0)
    found = (knnbench.search(X_test, X_train, 5, kernel=kernel)[1], knnbench.pairwise(X_test, X_train, kernel=kernel))
    return [np.roll(part, -shift, axis=0) for part in found]


def _assert_same(got, expected):
    np.testing.assert_array_equal(got[0], expected[0])
    np.testing.assert_allclose(got[1], expected[1], rtol=1e-5)


@pytest.mark.parametrize("kernel", ["auto", "numba"])
def test_six_threads_at_once(kernel):
    expected = _both_operations(kernel)
    with ThreadPoolExecutor(6) as pool:
        for got in pool.map(_both_operations, [kernel] * 24, range(24)):
            _assert_same(got, expected)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork here")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("kernel", ["auto", "numba"])
def test_a_child_forked_after_a_call(kernel):
    expected = _both_operations(kernel)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        _assert_same(pool.apply_async(_both_operations, [kernel]).get(60), expected)


def test_a_memory_map_is_searched(tmp_path):
    np.save(tmp_path / "train.npy", B)
    assert_exact_search(A, np.load(tmp_path / "train.npy", mmap_mode="r"), 5)


def test_no_cpu_work_imports_torch():
    code = """
import sys, knnbench
from knnbench.plan.options import Options
from knnbench.plan.planner import make_plan
make_plan(Options())
knnbench.KNNClassifier(1).fit([[0.0], [1.0]], [0, 1]).predict([[0.2]])
print(*sys.modules)
"""
    assert not {"torch", "triton"} & set(python(code).split())


def test_arrays_sent_to_another_process_take_the_same_short_cut():
    rows = pickle.loads(pickle.dumps(np.ones((3, 2), "f4")))
    assert is_small_and_ready(rows, rows)
    assert not is_small_and_ready(rows, rows.astype(">f4"))


@pytest.mark.skipif(not KERNELS["gpu"].unavailable(), reason="there is a GPU")
def test_an_unavailable_gpu_is_explained():
    reason = KERNELS["gpu"].unavailable()
    assert "`gpu` extra" in reason or "needs a" in reason
    with pytest.raises(ValueError, match=f"kernel gpu {re.escape(reason)}"):
        knnbench.search(A, B, 1, kernel="gpu")
    assert f"unavailable: {reason}" in command("list").stdout
    refused = command("run", "--preset", "gpu")
    assert (refused.returncode, refused.stderr) == (2, f"knnbench: kernel gpu {reason}\n")


def test_importing_brings_no_heavy_library():
    loaded = python("import sys, knnbench.cli; print(*sys.modules)").split()
    assert not {"numpy", "numba", "scipy", "sklearn", "pandas", "matplotlib", "torch"} & set(loaded)
