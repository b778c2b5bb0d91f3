import json
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support import command_here

import knnbench
from knnbench.errors import InputError
from knnbench.oracle.status import Status
from knnbench.plan.options import Options
from knnbench.plan.planner import make_plan
from knnbench.store.folder import require_usable
from knnbench.store.signals import Probed

pytestmark = pytest.mark.usefixtures("hurried")

USERS = """
import numpy as np

def fastest(A, B):
    return np.array([[np.linalg.norm(a - b) for b in B] for a in A])

def squared(A, B):
    return ((A[:, None] - B) ** 2).sum(axis=2)
"""


def test_a_right_function_is_explained_and_a_wrong_one_gets_no_time(in_tmp):
    Path("mine.py").write_text(USERS)
    sizes = ["--n-test", 20, "--n-train", 100, "--dims", 8, "--threads", 1]
    done = command_here("explain", "--kernel", "mine.py:fastest,mine.py:squared", *sizes, "--json", "--out", "out")
    right, wrong = json.loads(done.stdout)["kernels"]
    assert (right["kernel"], right["cause"], right["slowest_line"]["number"]) == ("mine.py:fastest", "interpreter", 5)
    assert right["seconds"] > 0 and right["python_lines"] > 20 * 100
    assert (wrong["status"], wrong["seconds"], wrong["cause"], done.returncode) == ("wrong", None, "unknown", 1)
    assert Path("out/roofline.png").exists()
    with pytest.raises(InputError, match="choose another --out"):
        require_usable(Path("out"))


def test_a_function_that_takes_one_size_only_is_still_explained():
    def rigid(A, B):
        return np.sqrt(((A.reshape(-1, 1, 64) - B.reshape(1, -1, 64)) ** 2).sum(axis=2))

    (record,) = knnbench.explain(rigid, n_test=30, n_train=500, dims=64, threads=1).to_json()["kernels"]
    assert (record["status"], record["overhead_share"]) == ("ok", None)
    assert record["temporaries_per_result"] >= 64


@pytest.mark.parametrize(("options", "message"), [({"dims": [8, 16]}, "one problem"), ({"budget": 5}, "budget")])
def test_bad_input(options, message):
    with pytest.raises(InputError, match=message):
        knnbench.explain("no_loop", **options)


def test_a_kernel_that_is_skipped_is_no_success(monkeypatch):
    def skipped(plan, *_, **__):
        return SimpleNamespace(kernels=[Probed(plan.cases[0], Status.SKIPPED, "the probes see only the CPU")])

    monkeypatch.setattr("knnbench.suite.probe", skipped)
    with pytest.raises(InputError, match=r"nothing could be measured.*only the CPU"):
        knnbench.explain("no_loop", threads=1)


def test_only_a_presets_own_ladder_is_explained_by_default():
    assert "explain" in make_plan(Options()).extras
    for options in (Options("no_loop"), Options(dims=8), Options(measure="none")):
        assert "explain" not in make_plan(options).extras


def test_a_run_stores_and_shows_its_explanation(tmp_path, blank_plots):
    sizes = {"n_test": 20, "n_train": 50, "dims": 8, "op": "pairwise", "metric": "euclidean", "threads": 1}
    knnbench.run("two_loop", measure="explain", out=tmp_path, **sizes)
    assert re.search(r"Why, at 20×50×8\n- two_loop: runs [\d.]+ lines of Python", repr(knnbench.load(tmp_path)))
    assert (tmp_path / "roofline.svg").exists()
