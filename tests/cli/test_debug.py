"""--debug, and the difference between the user's mistakes and ours."""

import subprocess
import sys
from importlib.metadata import version

import pytest
from support import KNNBENCH, command

NOISY = """
def l2(A, B):
    print("hello from the worker")
    raise KeyError("oops")
"""
BROKEN_LIST = """
from knnbench import cli
from knnbench.kernels.table import Kernel
Kernel.unavailable = lambda self: int("x")
cli.main()
"""


@pytest.mark.parametrize("debug", [[], ["--debug"]])
def test_what_workers_print_shows_only_with_debug(in_tmp, debug):
    (in_tmp / "mine.py").write_text(NOISY)
    arguments = ["check", "--kernel", "mine.py:l2", "--dims", "2", "--op", "pairwise", *debug]
    done = subprocess.run([*KNNBENCH, *arguments], capture_output=True)
    assert done.returncode == 1
    assert (b"hello from the worker" in done.stderr) == (b"Traceback" in done.stderr) == bool(debug)


@pytest.mark.parametrize("debug", [[], ["--debug"]])
def test_our_own_value_error_is_not_called_bad_input(debug):
    done = subprocess.run([sys.executable, "-c", BROKEN_LIST, "list", *debug], capture_output=True, text=True)
    assert done.returncode == 70 and "internal error: ValueError" in done.stderr
    assert ("Traceback" in done.stderr) == bool(debug)


def test_the_version():
    done = command("--version")
    assert (done.returncode, done.stdout) == (0, f"knnbench {version('knnbench')}\n")
