"""What several test modules share."""

import csv
import io
import json
import os
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import knnbench
from knnbench import cli
from knnbench.kernels.table import KERNELS
from knnbench.measure.check import check_plan
from knnbench.oracle import distances as oracle
from knnbench.oracle.judge import TOLERANCE, Truth
from knnbench.oracle.status import Status
from knnbench.plan.case import Case
from knnbench.plan.options import Options
from knnbench.store.run import Result, Run, describe_kernel

ROOT = Path(__file__).parents[1]
KNNBENCH = [sys.executable, "-m", "knnbench"]
EXACT = [name for name, kernel in KERNELS.items() if kernel.exact and not kernel.unavailable()]
GOOD_KERNEL = """
import numpy as np

def l2(A, B):
    return np.sqrt(((A[:, None] - B) ** 2).sum(axis=2))
"""


def command(*arguments, cwd=None, **variables):
    done = subprocess.run(
        [*KNNBENCH, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


class _Stream(io.StringIO):
    def reconfigure(self, **_):
        pass

    def close(self):
        pass


def command_here(*arguments):
    """As `command`, but in this process: quicker, and within reach of fixtures such as `hurried`."""
    line = ["knnbench", *map(str, arguments)]
    with (
        mock.patch("sys.argv", line),
        mock.patch.object(cli, "signal"),
        redirect_stdout(_Stream()) as out,
        redirect_stderr(_Stream()) as err,
        pytest.raises(SystemExit) as ended,
    ):
        cli.main()
    return subprocess.CompletedProcess(line, ended.value.code or 0, out.getvalue(), err.getvalue())


def python(code, **variables):
    done = subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | {"PYTHONPATH": str(ROOT / "tests")} | variables,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def read_csv(path):
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def listed_cases(kind):
    return [case for case in json.loads((ROOT / "tests/cases.json").read_text()) if case["kind"] == kind]


def case_inputs(case):
    layouts = {
        "fortran": np.asfortranarray,
        "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
        "pandas": pd.DataFrame,
        None: np.asarray,
    }
    return [
        layouts[case.get("layout")](np.array(case[name], float).astype(case["dtype"])) for name in ("X_test", "X_train")
    ]


def assert_close(got, true, metric, lengths=None):
    """For dot, `lengths` is each entry's ‖a‖‖b‖."""
    tolerance, limits = TOLERANCE[got.dtype.name], np.finfo(got.dtype)
    if metric == "cosine":
        assert ((got >= 0) & (got <= 2)).all()
        np.testing.assert_allclose(got, true, rtol=0, atol=tolerance)
        return
    with np.errstate(over="ignore"):
        if metric == "dot":
            got, true = (np.clip(values.astype(float), limits.min, limits.max) for values in (got, true))
            assert (np.abs(got - true) <= tolerance * lengths + float(limits.smallest_subnormal)).all()
            return
        true = np.where(np.isinf(true.astype(got.dtype)), np.inf, true)
    tolerance *= 2 if metric == "sqeuclidean" else 1
    np.testing.assert_allclose(got.astype(float), true, rtol=tolerance, atol=float(limits.smallest_subnormal))
    assert (got[true == 0] == 0).all()


@np.errstate(all="ignore")
def length_products(X_test, X_train):
    test, train = (oracle.lengths(np.asarray(X, float)) for X in (X_test, X_train))
    return np.nan_to_num(test[:, None] * train, posinf=np.inf)


def assert_exact_search(X_test, X_train, k, metric="euclidean", kernel="simd"):
    """The contract in full, written out here so that it does not lean on the product's own judge."""
    distances, indices = knnbench.search(X_test, X_train, k, metric=metric, kernel=kernel)
    true = oracle.distances(np.asarray(X_test), np.asarray(X_train), metric)
    found = np.take_along_axis(true, indices, axis=1)
    lengths, nearest = length_products(X_test, X_train), np.argsort(true, axis=1)[:, :k]
    own, of_nearest = (np.take_along_axis(lengths, chosen, axis=1) for chosen in (indices, nearest))
    assert_close(distances, found, metric, own)
    assert_close(found, np.take_along_axis(true, nearest, axis=1), metric, np.maximum(own, of_nearest))
    assert all(len(set(row)) == k for row in indices.tolist())
    # A row's earlier copies come before it.
    _, kind = np.unique(np.asarray(X_train), axis=0, return_inverse=True)
    order = np.argsort(kind, kind="stable")
    copies_before = np.empty(len(kind), int)
    copies_before[order] = np.arange(len(kind)) - np.searchsorted(kind[order], kind[order])
    if copies_before.any():
        for row in indices:
            assert all(
                (kind[row[:place]] == kind[index]).sum() == copies_before[index] for place, index in enumerate(row)
            )
    return distances, indices


def assert_exact(X_test, X_train, k, metric="euclidean", kernel="simd"):
    assert_close(
        knnbench.pairwise(X_test, X_train, metric=metric, kernel=kernel),
        oracle.distances(X_test, X_train, metric),
        metric,
        length_products(X_test, X_train),
    )
    assert_exact_search(X_test, X_train, k, metric, kernel)


def near_ties(seed, m, d, dtype, scales):
    """Around each query, a few rows at one distance to within less than float32 can resolve."""
    rng = np.random.default_rng(seed)
    X_test = rng.normal(size=(m, d)) * 10.0 ** rng.integers(-scales, scales + 1, (m, 1))
    steps = rng.normal(size=(m, 12, d))
    radii = 0.05 * np.linalg.norm(X_test, axis=1)[:, None, None] * (1 + 1e-8 * rng.random((m, 12, 1)))
    X_train = (X_test[:, None] + radii * steps / np.linalg.norm(steps, axis=2, keepdims=True)).reshape(-1, d)
    return X_test.astype(dtype), rng.permutation(X_train).astype(dtype)


def lost_in_bytes(end):
    """The last row is the last query's nearest, but only by values that 8 bits make zeros of, beside a large one.

    Those belong to the query or to the row. All other rows are zero, and so is the centre.
    """
    X_test, X_train = np.zeros((2, 30, 4097))
    spike, flat = np.r_[127, np.full(4096, 0.49)], np.r_[0, np.ones(4096)]
    X_test[-1], X_train[-1] = (spike, 0.76 * flat) if end == "query" else (4.5 * flat, spike)
    return X_test, X_train


def simulated_run(costs, shapes, noise=0.01, seed=0, op="pairwise"):
    """A run in which each kernel takes `costs[kernel](m, n, d)` seconds, give or take."""
    rng = np.random.default_rng(seed)
    results = [
        Result(
            Case(op, "euclidean", kernel, "float32", *shape, k=5 if op == "search" else None, threads=2),
            Status.OK,
            "",
            (cost(*shape) * np.exp(rng.normal(0, noise, (5, 1)))).tolist(),
            max_error=1e-7,
        )
        for shape in shapes
        for kernel, cost in costs.items()
    ]
    user = {"role": "user", "exact": False, "strategy": "Your function", "source": "return a < b"}
    kernels = {name: describe_kernel(KERNELS[name]) if name in KERNELS else user for name in costs}
    return Run(results, {"cpu": "Simulated"}, "2027-01-01T00:00:00+00:00", kernels, complete=True)


def assert_same_as_simd(found, X_test, X_train, metric="euclidean"):
    """To the last bit, or the path that `auto` takes could change an answer."""
    expected = knnbench.search(X_test, X_train, found[1].shape[1], metric=metric, kernel="simd")
    for part, whole in zip(found, expected, strict=True):
        np.testing.assert_array_equal(part, whole, strict=True)


def statuses_in_check(kernel, dims):
    """What `check` would find of its float32 queries of this width, were they run in this process."""
    plan = check_plan(Options(kernel, op="query", metric="euclidean", dtype="float32"))
    cases = [case for case in plan.cases if case.dims == dims and case.n_train > 1000]
    return {Truth.of(*case.inputs(), case.metric).judge_result(case.prepare()()).status for case in cases}
