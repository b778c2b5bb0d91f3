"""`knnbench run`, `check` and `list`, as users call them."""

import getpass
import json
import socket
from pathlib import Path

import numpy as np
import pytest
from support import GOOD_KERNEL, command, command_here, read_csv

import knnbench

pytestmark = pytest.mark.usefixtures("hurried", "blank_plots")

TINY = ["--n-test", 4, "--n-train", 30, "--dims", 3, "--budget", 20]
COLUMNS = (
    "op metric kernel dtype n_test n_train dims k threads status seconds seconds_low seconds_high speedup max_error"
)
FAULTY = (
    GOOD_KERNEL
    + """
import os, time

def squared(A, B): return l2(A, B) ** 2
def doubled(A, B): return l2(A, B) * 2
def transposed(A, B): return l2(B, A)
def nothing(A, B): pass
def raises(A, B): raise KeyError("oops")
def crashes(A, B): os.abort()
def exits(A, B): raise SystemExit(0)
def hangs(A, B): time.sleep(999)

def one_nan(A, B):
    distances = l2(A, B)
    distances[-1, distances[-1].argmax()] = np.nan
    return distances

def changes_input(A, B):
    distances = l2(A, B)
    B[0, 0] += 1
    return distances

def chatty(A, B):
    print("hello")
    return l2(A, B)

def crashes_when_wide(A, B):
    return os.abort() if A.shape[1] > 3 else l2(A, B)

def sleeps(A, B):
    time.sleep(len(A) * len(B) * 2e-5)
    return l2(A, B)

class Model:
    def distances(self, X):
        return l2(X, self.X_train)
"""
)


@pytest.fixture
def mine(in_tmp):
    (in_tmp / "mine.py").write_text(FAULTY)


def test_the_main_job(in_tmp):
    sizes = ["--n-test", "2,20", "--n-train", 50, "--op", "pairwise", "--metric", "cosine"]
    done = command("run", "--kernel", "two_loop,no_loop", *sizes, "--budget", 20, "--threads", 1, "--out", "run")
    assert done.returncode == 0
    assert max(map(len, done.stdout.splitlines())) <= 100
    assert "speedup over two_loop" in done.stdout
    assert "faster than two_loop" in done.stdout or "times are disturbed" in done.stdout
    rows = read_csv("run/results.csv")
    assert len(rows) == 4 and set(COLUMNS.split()) <= set(rows[0])
    for row in rows:
        assert (row["status"], row["baseline"]) == ("ok", "two_loop")
        assert float(row["seconds_low"]) <= float(row["seconds"]) <= float(row["seconds_high"])
    made = {path.name for path in (in_tmp / "run").iterdir()}
    assert {"report.html", "scaling.csv", "time_n_test.png", "speedup_n_test.svg"} <= made
    assert "unfinished.json" not in made

    stored = (in_tmp / "run/run.json").read_text()
    assert json.loads(stored)["format"] == 2
    environment = json.loads(stored)["environment"]
    assert environment["cpu"] and environment["libraries"]["numpy"] == np.__version__
    assert not {socket.gethostname(), getpass.getuser()} & set(map(str, environment.values()))
    assert str(in_tmp) not in stored and f"{Path.home()}/" not in stored

    again = command_here("run", "--out", "run")
    assert again.returncode == 2 and "already holds a run" in again.stderr
    assert (in_tmp / "run/run.json").read_text() == stored


def test_faulty_kernels_are_reported_and_get_no_speedup(mine, capfd):
    expected = {
        "chatty": ("ok", ""),
        "Model.distances": ("ok", ""),
        "squared": ("wrong", "root is missing"),
        "doubled": ("wrong", "off by up to 1.0e+00, such as"),
        "transposed": ("wrong", "transposed"),
        "nothing": ("wrong", "returned None"),
        "one_nan": ("wrong", "NaN"),
        "changes_input": ("wrong", "changed its input"),
        "raises": ("failed", "KeyError (mine.py, line 13): 'oops'"),
        "crashes": ("failed", "crashed"),
        "exits": ("failed", "crashed"),
        "hangs": ("failed", "hung"),
    }
    done = command_here(
        "run", "--kernel", ",".join(f"mine.py:{name}" for name in expected), *TINY, "--timeout", 1, "--out", "run"
    )
    assert done.returncode == 1 and "hello" not in "".join(capfd.readouterr())
    rows = read_csv("run/results.csv")
    disturbed = {(row["kernel"], row["op"]) for row in rows if row["disturbed"] == "true"}
    for row in rows:
        status, reason = expected[name := row["kernel"].partition(":")[2]]
        assert (row["status"], reason in row["reason"], bool(row["seconds"])) == (status, True, status == "ok"), row
        assert bool(row["speedup"]) == (status == "ok" and (row["baseline"], row["op"]) not in disturbed), row
        assert name in done.stdout


def test_a_crash_fails_its_case_alone(mine):
    command_here("run", "--kernel", "mine.py:crashes_when_wide", "--op", "pairwise", "--dims", "2,9,3", "--out", "run")
    assert [row["status"] for row in read_csv("run/results.csv")] == ["ok", "failed", "ok"]


def test_what_cannot_fit_is_skipped_with_its_reason(mine):
    sizes = ["--n-test", 100, "--n-train", "5,100000,1000000000000", "--dims", 2]
    done = command_here("run", "--kernel", "mine.py:sleeps", "--op", "pairwise", *sizes, "--budget", 10, "--out", "run")
    rows = read_csv("run/results.csv")
    assert (done.returncode, [row["status"] for row in rows]) == (0, ["ok", "skipped", "skipped"])
    assert "budget" in rows[1]["reason"] and "memory" in rows[2]["reason"]
    assert not rows[1]["seconds"] and not rows[1]["speedup"]


def test_labelled_data_gets_an_accuracy(in_tmp):
    (in_tmp / "train.csv").write_text("x;y;kind\n0;0;a\n0;1;a\n9;9;b\n9;8;b\n")
    (in_tmp / "test.csv").write_text("x,y,kind\n1,1,a\n8,8,b\n7,7,b\n2,0,b\n")
    problem = ["--op", "search", "--metric", "euclidean", "--k", 1, "--out", "run"]
    done = command_here("run", "--data", "train.csv", "--queries", "test.csv", "--kernel", "one_loop", *problem)
    assert "75.0%" in done.stdout and "2 features: x, y" in done.stderr
    assert read_csv("run/results.csv")[0]["accuracy"] == "0.75"


def test_from_python_with_a_function_of_the_session(in_tmp, monkeypatch):
    monkeypatch.setattr("knnbench.measure.probes._PRODUCT_SHAPE", (100, 200, 50))
    monkeypatch.setattr("knnbench.measure.probes._PRODUCT_EFFORT", 0.01)

    def broadcasting(A, B):
        return np.linalg.norm(A[:, None] - B, axis=2)

    def native(A, B):
        import mmap  # memory that Python's tracing cannot see

        with mmap.mmap(-1, 30_000_000) as block:
            np.frombuffer(block, np.uint8).fill(1)
            return np.array([np.linalg.norm(B - a, axis=1) for a in A])

    results = knnbench.run(
        [broadcasting, native, "no_loop"],
        op="pairwise",
        n_test=50,
        n_train=1000,
        dims=[50, 100],
        budget=30,
        measure="memory,compile,product",
    )
    frame = results.to_frame().set_index(["kernel", "dims"])
    assert results.ok and set(frame.status) == {"ok"}
    assert frame.peak_bytes["broadcasting", 100] == pytest.approx(2 * frame.peak_bytes["broadcasting", 50], rel=0.1)
    assert frame.peak_bytes["broadcasting", 100] > 50 * 1000 * 100 * 4 > 10 * frame.peak_bytes["no_loop", 100]
    assert frame.peak_bytes["native", 50] > 25e6
    assert "Peak memory" in results.plot("memory_dims").get_suptitle()
    page = results._repr_html_()
    assert all(words in page for words in ("def broadcasting", "GFLOP/s", "calls to repay"))
    assert knnbench.load(results.path).to_frame().equals(results.to_frame())


def test_check_passes_the_ladder_and_shows_where_textbook_formulas_fail():
    done = command_here("check", "--kernel", "no_loop,simd", "--metric", "euclidean", "--dtype", "float32")
    lines = {line.split()[0]: line.split()[2:] for line in done.stdout.splitlines() if "29×203×19" in line}
    assert (done.returncode, lines["offset"], lines["huge"]) == (0, ["inexact", "ok"], ["wrong", "ok"])


def test_check_holds_a_users_function(mine):
    done = command_here("check", "--kernel", "mine:l2")
    assert done.returncode == 0 and done.stdout.startswith("mine:l2 is right on ordinary data.")
    assert "which do not count: wrong on" in done.stdout
    assert command_here("check", "--kernel", "mine:l2", "--metric", "cosine").returncode == 1


def test_list_names_every_kernel():
    assert {"two_loop", "simd", "auto", "faiss"} <= set(command_here("list").stdout.split())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run --kernel cosine", "--metric cosine"),
        ("run --kernel absent.py:f", "no file"),
        ("run --kernel mine.py:absent", "has no 'absent'"),
        ("check --kernel mine.py:distances", "try mine.py:Model.distances"),
        ("run --data absent.npy", "no such file"),
        ("run --budget soon", "--budget"),
        ("run --speed 3", "--speed"),
        ("run --out mine.py", "is a file"),
        ("run --resume .", "no unfinished run"),
        ("report mine.py", "not JSON"),
        ("choose-k iris --k 200", "120 rows"),
        ("compare main", "not in a git repository"),
    ],
)
def test_bad_input_gets_one_line(mine, in_tmp, arguments, message):
    done = command_here(*arguments.split())
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert message in done.stderr
    assert not (in_tmp / "results").exists()
