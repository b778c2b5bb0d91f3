"""`check` on files as users write them: how they are imported, and what it answers."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from support import GOOD_KERNEL, command_here

import knnbench
from knnbench.errors import InputError
from knnbench.kernels.user.code import UserCode

ONE_CASE = {"n_test": 3, "n_train": 20, "dims": 4, "timeout": 120}


@pytest.fixture(autouse=True)
def inputs(in_tmp):
    shutil.copytree(Path(__file__).with_name("inputs"), "functions", ignore=shutil.ignore_patterns("__pycache__"))


def write(files):
    for name, code in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(code)


def outcomes(kernel, **options):
    frame = knnbench.check(kernel, **ONE_CASE | options).to_frame()
    return {row.kernel: (row.status, row.reason) for row in frame.itertuples()}


def statuses(kernel, **options):
    return {name: status for name, (status, _) in outcomes(kernel, **options).items()}


def test_a_cached_numba_function_still_works_in_the_users_program(monkeypatch):
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    assert statuses("functions/jitted.py:l2") == {"jitted.py:l2": "ok"}
    assert list(Path("functions").rglob("*.nbi"))
    programs = [("import jitted", "functions")]
    if hasattr(numba.config, "CACHE_LOCATOR_CLASSES"):
        assert not list(Path("functions/__pycache__").glob("*.nbi"))
        programs = [("from functions import jitted", ".")]
    for statement, folder in programs:
        program = f"{statement}; import numpy; jitted.l2(*numpy.ones((2, 3, 4), 'f4'))"
        subprocess.run([sys.executable, "-c", program], cwd=folder, check=True)


def test_pools_find_the_function_again():
    assert set(statuses("functions/pools.py:with_joblib,functions/pools.py:with_spawn").values()) == {"ok"}


def test_files_import_as_they_would_in_python():
    write(
        {
            "plain/inner/dist.py": "from ..util import l2",  # a package with no __init__.py
            "plain/util.py": GOOD_KERNEL,
            "course/cs231n/__init__.py": "import absent_library",
            "course/cs231n/knn.py": "from helpers import l2",
            "course/cs231n/helpers.py": GOOD_KERNEL,
            "json.py": GOOD_KERNEL + "import json; json.dumps",
            "my knn.v2.py": GOOD_KERNEL,
        }
    )
    files = ["functions/pkg/dist.py", "plain/inner/dist.py", "course/cs231n/knn.py", "json.py", "my knn.v2.py"]
    names = ["pkg/dist.py", "inner/dist.py", "knn.py", "json.py", "my knn.v2.py"]
    assert statuses([f"{file}:l2" for file in files]) == {f"{name}:l2": "ok" for name in names}


def test_course_files():
    course = "functions/course_train.py"
    with pytest.raises(InputError, match="NeedsK needs k: add --param k=3"):
        outcomes(f"{course}:NeedsK.distances")
    assert statuses([course, "functions/course_past.py:KNearestNeighbor"], param="k=3") == {
        "course_train.py:KNearestNeighbor.compute_distances_no_loops": "ok",
        "course_train.py:NeedsK.distances": "ok",
        "course_past.py:KNearestNeighbor.distances": "ok",
    }


def test_tensors(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path[:])  # which a file imported here joins
    pytest.importorskip("torch")
    course, rows = "functions/tensors.py:course_form", np.eye(3)
    for kernel in ("torch:cdist", course):
        with pytest.raises(InputError, match="it takes tensors: add --arrays torch"):
            knnbench.pairwise(rows, rows, kernel=kernel)
    with_tensors = UserCode("torch", "cdist", arrays="torch")
    np.testing.assert_allclose(knnbench.pairwise(rows, rows, kernel=with_tensors), cdist(rows, rows))
    ((status, reason),) = outcomes(course, arrays="torch").values()
    assert status == "wrong" and "transposed" in reason and "squared" in reason


def test_a_whole_file_gives_its_distance_functions_and_runs_nothing_else(capsys):
    others = """
def distance(a, b): return np.sqrt(((a - b) ** 2).sum())
def accuracy(truth, guess): return (truth == guess).mean()
def keep(rows): np.save("rows", rows)
def save_to(rows, place): open(__file__ + ".saved", "w")
def broken_distances(a, b): return a.nothing
def top(a, b, k): return np.argsort(l2(a, b))[:, :k]
def _private(a, b): return l2(a, b)
"""
    write({"mine.py": GOOD_KERNEL + others})
    assert statuses("mine.py", k=3) == {"mine.py:l2": "ok", "mine.py:broken_distances": "failed", "mine.py:top": "ok"}
    assert "left out: distance, accuracy, keep" in capsys.readouterr().err
    assert not {*Path().glob("*.npy"), *Path().glob("*.saved")}


def test_the_answer_comes_first_and_names_each_bug():
    done = command_here("check", "--kernel", "functions/bugs.py", "--dtype", "float32", "--json")
    found = json.loads(done.stdout)
    assert (done.returncode, found["ok"]) == (1, False)
    expected = {
        "bugs.py:unfinished": (False, "all zeros"),
        "bugs.py:no_axis": (False, "a sum lacks its axis"),
        "bugs.py:unclamped": (True, "clamp at 0 before the root"),
        "bugs.py:cosine": (False, "these are cosine distances: if that is meant, add --metric cosine"),
    }
    for kernel in found["kernels"]:
        ok, words = expected.pop(kernel["kernel"])
        assert kernel["ok"] is ok and len(kernel["fixes"]) == 1 and words in kernel["fixes"][0]
    assert not expected


def test_the_course_solution_is_right_and_then_told_to_clamp():
    report = knnbench.check("functions/bugs.py:unclamped")
    first, fix, *_, extremes = lines = str(report).splitlines()
    assert report.ok and len(lines) <= 5
    assert first == "bugs.py:unclamped is right on ordinary data."
    assert fix.startswith("  To fix: NaN from a negative square: clamp") and extremes.startswith("  Extreme inputs")
    assert "near_duplicates  " in report.as_text(details=True)


def test_a_search_with_argpartition_is_right():
    report = knnbench.check(lambda a, b, k: np.argpartition(cdist(a, b), k)[:, :k], dtype="float32")
    assert report.ok and "failed on k = n" in str(report)


def test_from_a_notebook():
    frame = pd.DataFrame(np.random.default_rng(0).random((50, 3)), columns=list("xyz"))
    report = knnbench.check({"<mine>": cdist, "double": lambda a, b: 2 * cdist(a, b)}, data=frame)
    assert not report.ok and [kernel["ok"] for kernel in report.to_json()["kernels"]] == [True, False]
    assert "<table" in (page := report._repr_html_()) and "&lt;mine&gt;" in page


@pytest.mark.parametrize(
    ("kernel", "options", "message"),
    [
        ("functions/pkg/util.py", {}, "util.py has no distance function; of differences, none returns"),
        ("functions/bugs.py:cosine", {"param": "chunk=4"}, "--param chunk: no keyword of bugs.py:cosine"),
        ("no_loop", {"approximate": True}, "--approximate is for your own function"),
        ("a=no_loop,a=simd", {}, "two kernels are named a"),
        ("no_loop", {"arrays": "jax"}, "unknown --arrays 'jax'"),
    ],
)
def test_bad_input_is_refused(kernel, options, message):
    with pytest.raises(InputError, match=message):
        knnbench.check(kernel, **options)


def test_a_search_is_not_excused_on_data_so_small_that_k_is_all_of_it():
    assert not knnbench.check(lambda a, b, k: [[0] * k] * len(a), data=[[row, 0.5] for row in range(8)]).ok
