"""The manual's examples run, and its links lead somewhere."""

import re
import runpy
import shlex
import shutil
import subprocess
from dataclasses import replace
from itertools import filterfalse, product
from pathlib import Path

import numpy as np
import pytest
from support import GOOD_KERNEL, ROOT, command_here, simulated_run

from knnbench.measure import check, runner
from knnbench.plan import planner
from knnbench.plan.options import Options
from knnbench.report.results import Results

pytestmark = pytest.mark.usefixtures("hurried", "blank_plots")

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "\n".join(page.read_text("utf-8") for page in PAGES)
PROGRAMS = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)
# tests/gpu and tests/compare run these, with the GPU, the commits or the environment that each needs.
RUN_ELSEWHERE = re.compile(r"gpu|^history|--base-python|^compare(?!.*--kernel)")
TYPED = {line.strip() for line in re.findall(r"^knnbench ([a-z][^#\n]*)", MANUAL, re.MULTILINE)}
COMMANDS = sorted(filterfalse(RUN_ELSEWHERE.search, TYPED))
STUDENT = """
class KNearestNeighbor:
    def compute_distances_one_loop(self, X):
        return l2(X, self.X_train)

def chunked(A, B, chunk=1):
    return l2(A, B)
"""


@pytest.fixture
def users_folder(in_tmp, monkeypatch):
    """The files that the examples name, in a repository. Only the first and the last kernel are tried, on one case."""
    vectors = np.random.default_rng(0).random((200, 4), "f4")
    np.save("vectors.npy", vectors)
    for name in ("base.fvecs", "query.fvecs"):
        np.c_[np.full(200, 4, "i4").view("f4"), vectors].tofile(name)
    np.savetxt("flowers.csv", np.c_[vectors, np.arange(200) % 3], "%g", ",", header="a,b,c,d,species", comments="")
    shutil.copy(ROOT / "examples/hnsw.py", ".")
    Path("mypackage").mkdir()
    for name in ("knn.py", "dist.py", "mypackage/distances.py"):
        Path(name).write_text(GOOD_KERNEL + STUDENT)
    for step in ("init -b main", "add .", "-c user.name=a -c user.email=a commit -m a", "tag v1.0"):
        subprocess.run(["git", *step.split()], check=True, capture_output=True)

    def shortened(whole):
        last = whole.cases[-1]
        return replace(whole, cases=[whole.cases[0], replace(whole.cases[0], kernel=last.kernel, params=last.params)])

    check_plan = check.check_plan
    monkeypatch.setattr(runner, "make_plan", lambda options: shortened(planner.make_plan(options)))
    monkeypatch.setattr(check, "check_plan", lambda options: shortened(check_plan(options)))


@pytest.mark.parametrize("code", PROGRAMS, ids=range(len(PROGRAMS)))
def test_programs_run(code, in_tmp):
    np.save("vectors.npy", np.random.default_rng(0).random((200, 4)))
    exec(code, {"__name__": "__main__"})


@pytest.mark.parametrize("line", COMMANDS)
def test_commands_run(line, users_folder, monkeypatch):
    monkeypatch.setattr(Results, "plots", [])  # they take longest, and have tests of their own
    if "hnsw" in line:
        pytest.importorskip("faiss")
    arguments = shlex.split(line)
    for path in (Path(word) for word in arguments if word.startswith("results/")):
        if "--resume" in arguments:
            with runner.Runner.new(Options("no_loop"), path):
                pass
        elif (ROOT / path).exists():
            shutil.copytree(ROOT / path, path, dirs_exist_ok=True)
        else:
            path.mkdir(parents=True)
            simulated_run({"two_loop": lambda *shape: np.prod(shape)}, product([1, 9], repeat=3)).save(
                path / "run.json"
            )
    is_compare = arguments[0] == "compare"
    done = command_here(*arguments, *(["--budget", "0.1"] if is_compare else []))
    assert done.returncode in ((0, 125) if is_compare else (0,)), done.stdout + done.stderr


@pytest.mark.parametrize(
    "script", ["kernel_figures.py", "index_figures.py", "preset_figures.py", "regression_trials.py"]
)
def test_the_scripts_behind_the_figures_import(script, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    assert script in runpy.run_path(ROOT / "tools" / script)["__doc__"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
