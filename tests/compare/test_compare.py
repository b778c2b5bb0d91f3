"""`knnbench compare` on real repositories."""

import io
import json
import shutil
import subprocess
import sys
import sysconfig
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from repositories import SMALL, compare, git, sleeping
from support import GOOD_KERNEL, KNNBENCH, ROOT, command

from knnbench.compare import comparison, paired
from knnbench.compare.outcome import Comparison, Outcome
from knnbench.plan.case import Case
from knnbench.worker import pipe

EXPANSION = """
import numpy as np

def l2(A, B):
    A, B = A.astype(float), B.astype(float)
    return np.sqrt(np.maximum((A * A).sum(1)[:, None] + (B * B).sum(1) - 2 * A @ B.T, 0))
"""


def test_an_uncommitted_slowdown_is_found_and_nothing_is_touched(commit, in_tmp):
    commit({"dist.py": sleeping(0.002)})
    (in_tmp / "dist.py").write_text(sleeping(0.01))

    def files():
        return {path: path.read_bytes() for path in in_tmp.rglob("*") if path.is_file()}

    before = files()
    done = compare("HEAD", "--markdown")
    assert done.returncode == 1 and "| slower |" in done.stdout and "was loaded" not in done.stdout
    assert files() == before


def test_each_side_of_a_src_layout_imports_its_own_revision(commit, in_tmp):
    # The change is in a module that the kernel imports, and the working tree is on the path, as if installed.
    commit({"src/pkg/__init__.py": "from pkg.inner import l2", "src/pkg/inner.py": sleeping(0.01)})
    commit({"src/pkg/inner.py": sleeping(0.002)})
    (in_tmp / "src/pkg/inner.py").write_text("raise RuntimeError('the working tree')")
    done = compare("HEAD~", "HEAD", "--json", kernel="pkg:l2", PYTHONPATH=str(in_tmp / "src"))
    (case,) = json.loads(done.stdout)["cases"]
    assert (done.returncode, case["kernel"], case["verdict"]) == (0, "pkg:l2", "faster")
    assert case["low"] < case["ratio"] < case["high"] < 1


@pytest.mark.parametrize(
    ("head", "words"),
    [
        (GOOD_KERNEL.replace("return", "return 2 *"), "1 wrong"),
        (GOOD_KERNEL.replace("axis=2))", "axis=2)).astype('f4')"), "1 inexact"),
        ("def l2(A, B): raise KeyError", "1 failed"),
        ("def l2(:", "HEAD does not import"),
        ("", "1 only in BASE"),
    ],
    ids=["wrong", "inexact", "raises", "broken", "gone"],
)
def test_a_kernel_that_no_longer_works_is_a_regression(commit, head, words):
    commit({"dist.py": sleeping(0.01)})
    commit({"dist.py": head})
    done = compare("HEAD~", "--dtype", "float64")
    assert (done.returncode, words in done.stdout) == (1, True), done.stdout


def test_a_lost_clamp_is_a_regression(commit):
    commit({"dist.py": EXPANSION})
    commit({"dist.py": EXPANSION.replace("np.maximum(", "(").replace(", 0))", "))")})
    done = compare("HEAD~")
    assert done.returncode == 1 and "NaN on duplicates" in done.stdout


def test_more_memory_is_a_regression_even_if_faster(commit):
    commit({"dist.py": sleeping(0.03)})
    commit({"dist.py": GOOD_KERNEL.replace("    return", "    held = np.ones(400_000)\n    return")})
    done = compare("HEAD~", "--json", "--budget", 0.01)
    (case,) = json.loads(done.stdout)["cases"]
    assert (done.returncode, case["verdict"]) == (1, "more memory")
    assert case["base_peak_bytes"] < 3_200_000 < case["head_peak_bytes"]


def test_a_gross_slowdown_takes_few_calls(commit, tmp_path_factory):
    calls = tmp_path_factory.mktemp("log") / "calls"
    commit({"dist.py": GOOD_KERNEL})
    commit({"dist.py": sleeping(0.25).replace("    return", f"    open({str(calls)!r}, 'a').write('.')\n    return")})
    (case,) = json.loads(compare("HEAD~", "--json").stdout)["cases"]
    assert case["verdict"] == "slower"
    # A busy machine may make BASE look slow at first, and the change less than gross.
    assert len(calls.read_text()) <= 8 + 4 * case["pairs"]


def test_a_remembered_result_does_not_hide_a_slowdown(commit):
    remembering = """
def l2(A, B, work=l2, seen={}):
    if (key := A.tobytes() + B.tobytes()) not in seen:
        seen[key] = work(A, B)
    return seen[key]
"""
    commit({"dist.py": sleeping(0.002)})
    commit({"dist.py": sleeping(0.01) + remembering})
    assert "1 slower" in compare("HEAD~").stdout


def test_a_file_stands_for_the_functions_of_both_sides_in_any_form(commit):
    searching = """
def nearest(A, B, k, chunk):
    return np.argsort(l2(A, B), axis=1)[:, :k]
"""
    commit({"dist.py": GOOD_KERNEL + searching + "def old_l2(A, B): return l2(A, B)"})
    commit({"dist.py": GOOD_KERNEL + searching.replace("[:, :k]", "[:, chunk : chunk + k]")})
    done = compare("HEAD~", "--json", "--param", "chunk=0,1", "--budget", 0.01, kernel="dist.py")
    assert {(case["kernel"], case["op"], case["verdict"]) for case in json.loads(done.stdout)["cases"]} == {
        ("dist.py:l2", "pairwise", "undecided"),
        ("dist.py:nearest[chunk=0]", "search", "undecided"),
        ("dist.py:nearest[chunk=1]", "search", "wrong"),
        ("dist.py:old_l2", "pairwise", "only in BASE"),
    }


def test_too_little_time_is_undecided_and_unloaded_changes_are_named(commit):
    commit({"dist.py": GOOD_KERNEL})
    commit({"other.py": "SLOW = True"})
    done = compare("HEAD~", "--budget", 0.01)
    assert done.returncode == 125 and "was loaded as code: other.py" in done.stdout


def test_lower_recall_is_a_regression(commit):
    among_the_first = GOOD_KERNEL + "def nearest(A, B, k): return np.argsort(l2(A, B[:{}]), axis=1)[:, :k]"
    commit({"dist.py": among_the_first.format(45)})
    commit({"dist.py": among_the_first.format(25)})
    done = compare("HEAD~", "--approximate", "--json", kernel="dist.py:nearest")
    assert (done.returncode, {case["verdict"] for case in json.loads(done.stdout)["cases"]}) == (1, {"lower recall"})


def test_it_says_which_columns_of_the_data_were_left_out(commit):
    commit({"dist.py": GOOD_KERNEL, "rows.csv": "id,a,b\n" + "".join(f"{i},{i % 7}.5,{i % 5}.25\n" for i in range(60))})
    done = command("compare", "HEAD", "--kernel", "dist.py:l2", "--data", "rows.csv", "--budget", 0.01, "--json")
    assert any("Left out" in note and "id" in note for note in json.loads(done.stdout)["notes"])


def test_stalled_threads_pass_nothing_and_are_timed_again_on_the_free_cores(monkeypatch):
    """Beside a busy process, both sides of a threaded product stall alike. On one thread, HEAD takes twice as long."""

    def add_pair(outcomes, *_):
        (outcome,) = outcomes
        stalls = outcome.case.threads == 2
        outcome.log_ratios.append(np.log(1 if stalls else 2) + 0.001 * (-1) ** len(outcome.log_ratios))
        outcome.disturbed_pairs += stalls

    monkeypatch.setattr(comparison, "add_pair", add_pair)
    monkeypatch.setattr(paired, "usable_cores", lambda: 2)
    monkeypatch.setattr(paired.load, "held_cores", lambda seconds: 1)
    for keep_threads, budget, verdict in [(False, 60, "slower"), (True, 0.05, "undecided")]:
        outcome = Outcome(Case("pairwise", "euclidean", "dist.py:l2", "float32", 8, 50, 4, threads=2))
        found, side = Comparison("a", "b", [outcome], 0.015), mock.Mock(**{"trials.plan.budget": budget})
        comparison._time_until_decided(found, side, side, keep_threads, lambda *_: None)
        assert (outcome.verdict, bool(found.busy_note)) == (verdict, not keep_threads)


def test_a_case_that_cannot_be_timed_is_no_pass(commit):
    commit({"dist.py": GOOD_KERNEL})
    sizes = ["--n-train", f"{10**12},{10**6}", "--dims", 1]
    done = command("compare", "HEAD", "--kernel", "dist.py:l2", *sizes, "--budget", 0.01)
    assert done.returncode == 125 and "memory" in done.stdout and "predicted" in done.stdout


def test_an_interrupt_ends_a_build(commit, tmp_path_factory):
    commit({"dist.py": GOOD_KERNEL})
    started = tmp_path_factory.mktemp("log") / "started"
    arguments = "compare", "HEAD", "--kernel", "dist.py:l2", "--build", f"touch {started}; sleep 600"
    with subprocess.Popen([*KNNBENCH, *arguments]) as process:
        while not started.exists() and process.poll() is None:
            time.sleep(0.05)
        process.terminate()
        assert process.wait(120) == 130


def test_bad_input(commit):
    commit({"dist.py": "import absent_library"})
    commit({"dist.py": GOOD_KERNEL})
    for done, message in [
        (compare("nowhere"), "unknown revision"),
        (compare("HEAD~"), "does not import"),
        (compare("HEAD", kernel="simd"), "--kernel dist.py:l2"),
        (compare("HEAD", kernel="dist.py:l3"), "has no 'l3'"),
        (compare("HEAD", kernel="scipy.spatial.distance:cdist"), "none of this repository's code"),
        (compare("HEAD", "--threshold", "nan"), "--threshold"),
        (compare("--base-python", "nowhere"), "no Python at nowhere"),
    ]:
        assert (done.returncode, message in done.stderr.splitlines()[-1]) == (2, True), done.stderr


def test_two_environments(in_tmp):
    """BASE's has numpy, and nothing else that knnbench needs."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "old"], check=True)
    old = Path(sysconfig.get_path("purelib", "venv", {"base": str(in_tmp / "old")}))
    for part in Path(np.__file__).parents[1].glob("numpy*"):
        (old / part.name).symlink_to(part)
    for site, version, seconds in ((old, 1, 0.002), (in_tmp / "new", 2, 0.01)):
        (site / f"library-{version}.dist-info").mkdir(parents=True)
        (site / f"library-{version}.dist-info/METADATA").write_text(f"Name: library\nVersion: {version}")
        (site / "library.py").write_text(sleeping(seconds))
    path = f"import sys; sys.path.append({str(in_tmp / 'new')!r}); from knnbench.cli import main; main()"
    arguments = ["compare", "--base-python", "old", "--kernel", "library:l2", *SMALL]
    done = subprocess.run([sys.executable, "-c", path, *arguments], capture_output=True, text=True)
    assert done.returncode == 1 and "1 slower" in done.stdout and "library 1 → 2" in done.stdout, done.stderr


def test_arrays_cross_to_another_numpy_without_naming_its_private_modules():
    stream, rows = io.BytesIO(), np.arange(6.0).reshape(2, 3)
    pipe.send(stream, sent := [rows, rows.T, rows[:0], rows > 1])
    assert b"core" not in stream.getvalue()
    stream.seek(0)
    np.testing.assert_equal(pipe.receive(stream), sent)


def test_this_projects_own_kernels(commit, in_tmp):
    shutil.copytree(ROOT / "knnbench", in_tmp / "knnbench", ignore=shutil.ignore_patterns("__pycache__"))
    table, one_loop = (f"knnbench/kernels/{name}.py" for name in ("table", "ladder/one_loop"))
    whole = (in_tmp / table).read_text("utf-8")
    commit({table: whole.replace('"broadcast", "One', '"renamed", "One')})
    slowed = "\ndef pairwise(*given, own=pairwise):\n    __import__('time').sleep(0.005)\n    return own(*given)"
    commit({table: whole, one_loop: (in_tmp / one_loop).read_text("utf-8") + slowed})
    done = compare("HEAD~", "--op", "search", "--metric", "cosine", kernel="one_loop,broadcast")
    assert done.returncode == 1 and "1 slower, 1 only in HEAD" in done.stdout

    commit({one_loop: "def pairwise(:"})
    assert compare("HEAD~", kernel="one_loop").returncode == 1
    assert compare("HEAD", "HEAD~", kernel="one_loop").returncode == 2


def test_git_bisect_skips_what_does_not_run_and_stops_at_a_mistake(commit):
    good = commit({"dist.py": sleeping(0.005)})
    slow = commit({"dist.py": sleeping(0.02)})
    commit({"dist.py": sleeping(0.02) + "# again"})
    broken, gone = commit({"dist.py": "def l2(:"}), commit({"dist.py": None})
    git("bisect", "start", commit({"dist.py": sleeping(0.02)}), good)
    assert [compare(good, head).returncode for head in (broken, gone)] == [125, 125]
    run = ["bisect", "run", *KNNBENCH, "compare", good, *SMALL]
    for mistake in (["--kernel", "dist.py:l3"], ["--kernal", "dist.py:l2"]):
        with pytest.raises(subprocess.CalledProcessError):
            git(*run, *mistake)
        assert "git bisect bad" not in git("bisect", "log")
    assert f"{slow} is the first bad commit" in git(*run, "--kernel", "dist.py:l2")
