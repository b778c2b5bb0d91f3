"""Kills, full disks, rival runs, damaged files and absurd sizes: the right result or one line, and nothing lost."""

import errno
import json
import os
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import partial, reduce
from operator import getitem
from pathlib import Path
from unittest import mock

import psutil
import pytest
from support import GOOD_KERNEL, KNNBENCH, ROOT, command_here, python

import knnbench
from knnbench.measure.runner import Runner
from knnbench.plan.options import Options
from knnbench.store.folder import new_folder

pytestmark = pytest.mark.usefixtures("mine", "hurried", "blank_plots")

KERNELS = (
    GOOD_KERNEL
    + """
import pathlib, subprocess, sys, time

def sleeps(A, B):
    time.sleep(len(A) * len(B) * 2e-5)
    return l2(A, B)

def stuck(A, B):
    subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
    pathlib.Path("stuck").touch()
    sum(range(10**15))  # never lets go of the GIL
"""
)
ONE_CASE = {"kernel": "no_loop", "op": "pairwise", "metric": "cosine", "n_test": 4, "budget": 20}
MISSING = object()

if os.name != "posix":
    pytest.skip("these send POSIX signals", allow_module_level=True)


@pytest.fixture
def mine(in_tmp):
    (in_tmp / "mine.py").write_text(KERNELS)


@contextmanager
def running(arguments, until):
    """The command and its descendants, once `until()` holds. None of them may outlive the block."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    # A shell starts background jobs, such as these tests may be, deaf to Ctrl-C.
    hearing = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with psutil.Popen([*KNNBENCH, *arguments.split()], preexec_fn=hearing, **quiet) as process:
        while not (until() and (workers := process.children(recursive=True))):
            assert process.poll() is None
            time.sleep(0.02)
        try:
            yield process
        except BaseException:
            process.kill()
            raise
    deadline = time.monotonic() + 30
    while (left := list(filter(is_alive, workers))) and time.monotonic() < deadline:
        time.sleep(0.02)
    for worker in left:
        worker.kill()
    assert not left


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


def refusal(arguments):
    done = command_here(*arguments.split())
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1), done.stderr
    return done.stderr


@contextmanager
def failing_to_write(name, error):
    replace = Path.replace

    def fail_or_replace(draft, path):
        if path.name == name:
            raise error
        return replace(draft, path)

    with mock.patch.object(Path, "replace", fail_or_replace):
        yield


def damage(file, keys, value):
    stored = json.loads(file.read_text())
    holder = reduce(getitem, keys[:-1], stored)
    if value is MISSING:
        del holder[keys[-1]]
    else:
        holder[keys[-1]] = value
    file.write_text(json.dumps(stored))


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_keeps_its_results_and_resumes(in_tmp, monkeypatch, ending):
    monkeypatch.setattr("knnbench.measure.sweep.ROUNDS", 3)
    stored = in_tmp / "run/run.json"
    arguments = "run --kernel mine.py:sleeps --op pairwise --n-test 4 --n-train 10,20,30,40,50 --threads 1 --out run"
    with running(arguments, lambda: stored.exists() and '"ok"' in stored.read_text()) as process:
        process.send_signal(ending)
    assert process.returncode == (130 if ending == signal.SIGINT else -9)
    before = next(result for result in knnbench.load("run").summary.run.results if result.timed)

    (in_tmp / "mine.py").write_text(KERNELS + "\n")
    assert "the code changed" in refusal("run --resume run")
    (in_tmp / "mine.py").write_text(KERNELS)
    assert command_here("run", "--resume", "run").returncode == 0
    after = {result.case: result.samples for result in knnbench.load("run").summary.run.results}
    assert all(len(samples) >= 3 for samples in after.values())
    assert after[before.case][0] == before.samples[0]


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_stuck_kernel_and_its_child_end_with_the_run(ending):
    arguments = "run --kernel mine.py:stuck --n-test 4 --threads 1 --timeout 600 --out run"
    with running(arguments, Path("stuck").exists) as process:
        with pytest.raises(ValueError, match="still writing"):
            knnbench.run(resume="run")
        process.send_signal(ending)
    assert process.returncode == (130 if ending == signal.SIGTERM else -9)


def test_a_run_resumes_after_a_fault_at_each_file(in_tmp):
    full = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    with failing_to_write("run.json", full), pytest.raises(OSError, match=r"(?s)run\.json.*--resume run"):
        knnbench.run(**ONE_CASE, out="run")
    with failing_to_write("error.png", KeyboardInterrupt):
        assert knnbench.run(resume="run").summary.timed
    measured = (in_tmp / "run/run.json").read_text()
    with failing_to_write("report.html", full), pytest.raises(OSError, match=r"report\.html"):
        knnbench.run(resume="run")
    knnbench.run(resume="run")
    assert (in_tmp / "run/run.json").read_text() == measured
    plots = {f"{name}.{kind}" for name in ("speedup", "error") for kind in ("png", "svg")}
    assert set(os.listdir("run")) - plots == {"run.json", "results.csv", "report.html"}


def test_a_save_that_runs_out_of_room_keeps_the_last_one(in_tmp):
    pytest.importorskip("resource")
    stored = (ROOT / "tests/report/format_1.json").read_bytes()
    (in_tmp / "run.json").write_bytes(stored)
    python(
        """
import pathlib, resource, pytest
from knnbench.store.readers import read_run
run = read_run(file := pathlib.Path("run.json"))
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
with pytest.raises(OSError, match="run.json"):
    run.save(file)
""",
        PYTHONPATH=str(ROOT),
    )
    assert (in_tmp / "run.json").read_bytes() == stored and not list(in_tmp.glob(".*"))


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_stdout():
    with open("/dev/full", "w") as full:
        variables = os.environ | {"PYTHONUNBUFFERED": ""}
        done = subprocess.run([*KNNBENCH, "list"], stdout=full, stderr=subprocess.PIPE, env=variables)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)


@pytest.mark.parametrize("arguments", ["run --data absent.npy", "report absent", "choose-k absent.csv"])
def test_an_unwritable_folder_is_refused_before_anything_is_read(arguments):
    assert "cannot write to mine.py/out" in refusal(f"{arguments} --out mine.py/out")


def test_a_folder_that_takes_no_file_is_refused(in_tmp):
    denied = PermissionError(errno.EACCES, "Permission denied")
    with mock.patch("tempfile.TemporaryFile", side_effect=denied), pytest.raises(ValueError, match="cannot write"):
        knnbench.run(**ONE_CASE)
    assert not (in_tmp / "results").exists()


def test_two_at_once_never_share_a_folder():
    with mock.patch("knnbench.store.folder.datetime") as clock:
        clock.now.return_value = datetime(2027, 1, 2)
        with new_folder(None) as first, new_folder(None) as second:
            assert first != second
            with pytest.raises(ValueError, match="still writing"):
                knnbench.run(**ONE_CASE, out=first)


@pytest.mark.parametrize(
    ("keys", "value", "message"),
    [
        (["format"], "1", "int.*format"),
        (["results"], [], "length.*results"),
        (["results", 1, "status"], MISSING, r"missing.*status.*results\[1\]"),
        (["results", 0, "samples"], [[]], r"length.*samples\[0\]"),
        (["results", 0, "samples", 2, 0], 0, r"samples\[2\]\[0\]"),
        (["results", 0, "samples", 2, 0], float("nan"), r"samples\[2\]\[0\]"),
        (["results", 0, "case", "dims"], "64", "int.*case.dims"),
        (["results", 0, "case", "depth"], 1, "depth"),
        (["kernels", "simd", "role"], MISSING, "missing.*role.*kernels"),
        (["environment"], None, "null.*environment"),
        (["started"], "noon", "datetime.*started"),
    ],
)
def test_damage_to_a_run_is_named(in_tmp, keys, value, message):
    (in_tmp / "run.json").write_bytes((ROOT / "tests/report/format_1.json").read_bytes())
    damage(in_tmp / "run.json", keys, value)
    with pytest.raises(ValueError, match=f"run.json is damaged: .*{message}"):
        knnbench.load(in_tmp)


@pytest.mark.parametrize(
    ("keys", "value"), [(["code"], MISSING), (["options", "budget"], "long"), (["options", "newer"], 1)]
)
def test_damaged_notes_are_refused(in_tmp, keys, value):
    with Runner.new(Options(**ONE_CASE), in_tmp):
        damage(in_tmp / "unfinished.json", keys, value)
    with pytest.raises(ValueError, match=f"unfinished.json is damaged.*{keys[-1]}"):
        knnbench.run(resume=in_tmp)


@pytest.mark.parametrize("arguments", ["run --n-train", "check --n-test", "compare main --dims"])
def test_a_size_that_cannot_fit_is_refused(in_tmp, arguments):
    for step in ("init -b main", "-c user.name=a -c user.email=a commit --allow-empty -m a"):
        subprocess.run(["git", *step.split()], check=True, capture_output=True)
    assert "of memory" in refusal(f"{arguments} 1000000000000")
    assert not (in_tmp / "results").exists()


def test_a_run_that_measured_nothing_is_refused_and_frees_its_folder():
    with pytest.raises(ValueError, match=r"nothing could be measured.*over the budget"):
        knnbench.run(**ONE_CASE | {"budget": 1e-6}, out="run")
    assert not os.listdir("run")


def test_check_does_not_start_a_call_that_would_take_days():
    sizes = ["--n-test", 100_000, "--n-train", 100_000, "--dims", 1]
    done = command_here("check", "--kernel", "mine.py:sleeps", "--op", "search", *sizes)
    assert done.returncode == 2 and "predicted to take" in done.stderr


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_AS"), reason="needs a limit on address space")
def test_free_memory_is_within_a_ulimit():
    free = python(
        """
import psutil
from knnbench.kernels.memory import free_bytes
process = psutil.Process()
process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + 10**8,) * 2)
print(free_bytes())
""",
        PYTHONPATH=str(ROOT),
    )
    assert int(free) == pytest.approx(1e8, rel=0.1)
