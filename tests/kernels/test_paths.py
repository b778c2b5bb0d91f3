"""`check` reaches every path of `simd`: each is broken in turn, and its cases must show that."""

from dataclasses import replace
from functools import cache

import numba
import numpy as np
import pytest

from knnbench.kernels import jit
from knnbench.kernels.metrics import EUCLIDEAN
from knnbench.kernels.simd.codegen import host
from knnbench.kernels.simd.core import split, tile
from knnbench.kernels.simd.forms import FORMS
from knnbench.kernels.simd.pairwise import by_tiles, matrix
from knnbench.kernels.simd.search import neighbours, scan
from knnbench.kernels.simd.search.screen import TIED, Level
from knnbench.measure.check import check_plan
from knnbench.oracle.judge import Truth, fault_in
from knnbench.plan.options import Options


@cache
def checked(op):
    cases = check_plan(Options(kernel="simd", op=op, metric="euclidean", dtype="float32")).cases
    return [(case, case.inputs(), Truth.of(*case.inputs(), case.metric)) for case in cases]


def passes(op):
    for case, inputs, truth in checked(op):
        result = case.prepare(inputs)()
        if fault_in(result, case.n_test, case.n_train, case.k) or truth.judge_result(result).status != "ok":
            return False
    return True


@pytest.fixture(autouse=True)
def two_threads(monkeypatch):
    monkeypatch.setattr(split, "thread_count", lambda: 2)


@pytest.mark.parametrize("op", ["pairwise", "search"])
def test_nothing_broken(op):
    assert passes(op)


SUM_TILE = by_tiles.sum_tile
BROKEN_TILES = {
    "expansion": (tile, "add_product", lambda a, b, so_far: so_far),
    "margin": (by_tiles, "trusted_share", jit.helper(lambda d, single: 0.0)),
    "recomputing": (by_tiles, "_recomputed", jit.helper(lambda form, a, b, d: 1.0)),
    "slabs": (by_tiles, "sum_tile", jit.helper(lambda f, e, a, b, d, sums, add: SUM_TILE(f, e, a, b, d, sums, False))),
    "differences": (by_tiles, "FORMS", {EUCLIDEAN: replace(FORMS[EUCLIDEAN], step=lambda a, b, so_far: so_far + 1)}),
}


@pytest.mark.parametrize("path", BROKEN_TILES)
def test_a_broken_path_of_the_tiles(path, monkeypatch):
    monkeypatch.setattr(*BROKEN_TILES[path])
    # Broken code must reach neither cache.
    monkeypatch.setattr(jit, "_cached", lambda function, signature, options: numba.njit(signature, **options)(function))
    monkeypatch.setattr(matrix, "fill_by_tiles", cache(by_tiles.fill_by_tiles.__wrapped__))
    assert not passes("pairwise")


def test_broken_rows(monkeypatch):
    monkeypatch.setattr(matrix, "fill_by_rows", lambda metric: {np.dtype("f4"): lambda A, B, out, *_: not out.fill(1)})
    assert not passes("pairwise")


def then(monkeypatch, module, name, spoil):
    """`spoil(result, *arguments)` follows each call, and gives its result."""
    function = getattr(module, name)
    monkeypatch.setattr(module, name, lambda *arguments: spoil(function(*arguments), *arguments))


@pytest.mark.parametrize("path", [*Level, "unscreened", "skipping ties"], ids=lambda path: getattr(path, "name", path))
def test_a_broken_pass(path, monkeypatch):
    if not {Level.COARSE: host.PAIR_PRODUCT, Level.BYTES: host.QUAD_PRODUCT}.get(path, True):
        pytest.skip("this CPU has no such screen")

    def spoil(finite, queries, block, first, form, level, found):
        if path == "skipping ties":
            found.stalled_at[(found.stalled_at == TIED) & (found.indices[:, -1] < TIED)] = -1
        elif path == ("unscreened" if len(queries) <= 3 else level):
            found.distances[:] *= 1.001
        return finite

    then(monkeypatch, scan, "_search_block", spoil)
    assert not passes("search")


BROKEN_STEPS = {
    "merging": (scan, "_merged", lambda merged, parts: parts[0]),
    "equal queries": (neighbours, "first_copies", lambda firsts, rows: firsts * 0),
    "surplus copies": (neighbours, "without_surplus_copies", lambda kept, rows, k: rows.subset(np.arange(k))),
    "clusters": (
        neighbours,
        "clusters",
        lambda found, *_: [[(some, rows[::2]) for some, rows in part] for part in found],
    ),
}


@pytest.mark.parametrize("path", BROKEN_STEPS)
def test_a_broken_step_of_search(path, monkeypatch):
    then(monkeypatch, *BROKEN_STEPS[path])
    assert not passes("search")
