"""`knnbench compare` on real repositories. Planted slowdowns are sleeps that dwarf any noise."""

import shutil
import subprocess

import pytest
from support import GOOD_KERNEL, KNNBENCH, ROOT, command

SMALL = ["--n-test", "8", "--n-train", "50", "--dims", "4"]


def sleeping(seconds):
    return "import time\n" + GOOD_KERNEL.replace("    return", f"    time.sleep({seconds})\n    return")


def git(*arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    return subprocess.run(["git", *identity, *arguments], check=True, capture_output=True, text=True).stdout


@pytest.fixture
def commit(in_tmp):
    git("init", "--initial-branch=main")

    def commit(files):
        for name, content in files.items():
            (in_tmp / name).parent.mkdir(parents=True, exist_ok=True)
            (in_tmp / name).write_text(content)
        git("add", ".")
        git("commit", "--allow-empty", "-m", "Step")
        return git("rev-parse", "HEAD").strip()

    return commit


def compare(*arguments, kernel="dist.py:l2", **options):
    return command("compare", *arguments, "--kernel", kernel, *SMALL, **options)


def test_an_uncommitted_slowdown_is_found_and_nothing_is_touched(commit, in_tmp):
    commit({"dist.py": sleeping(0.002)})
    (in_tmp / "dist.py").write_text(sleeping(0.01))

    def files():
        return {path: path.read_bytes() for path in in_tmp.rglob("*") if path.is_file()}

    before = files()
    done = compare("HEAD", "--markdown")
    assert done.returncode == 1 and "| slower |" in done.stdout
    assert files() == before


def test_each_side_of_a_src_layout_imports_its_own_revision(commit, in_tmp):
    # The change is in a module that the kernel imports, and the working tree is on the path, as if installed.
    commit({"src/pkg/__init__.py": "from pkg.inner import l2", "src/pkg/inner.py": sleeping(0.01)})
    commit({"src/pkg/inner.py": sleeping(0.002)})
    (in_tmp / "src/pkg/inner.py").write_text("raise RuntimeError('the working tree')")
    done = compare("HEAD~", "HEAD", kernel="pkg:l2", PYTHONPATH=str(in_tmp / "src"))
    assert done.returncode == 0 and "1 faster" in done.stdout


def test_a_module_that_slips_in_from_the_working_tree_is_caught(commit, in_tmp):
    commit(
        {"dist.py": f"import sys; sys.path.insert(0, {str(in_tmp)!r})\nfrom inner import l2", "inner.py": GOOD_KERNEL}
    )
    done = compare("HEAD")
    assert done.returncode == 2 and "inner is not in this revision" in done.stderr


@pytest.mark.parametrize(
    ("head", "status", "words"),
    [
        (GOOD_KERNEL.replace("return", "return 2 *"), 1, "1 wrong"),
        (GOOD_KERNEL.replace("axis=2))", "axis=2)).astype('f4')"), 1, "1 inexact"),
        ("def l2(A, B): raise KeyError", 1, "1 failed"),
        ("def l2(:", 125, "HEAD does not import"),
        ("", 0, "only in BASE"),
    ],
    ids=["wrong", "inexact", "raises", "broken", "gone"],
)
def test_what_can_become_of_a_kernel(commit, head, status, words):
    commit({"dist.py": sleeping(0.01)})
    commit({"dist.py": head})
    done = compare("HEAD~", "--dtype", "float64")
    assert (done.returncode, words in done.stdout) == (status, True), done.stdout


def test_too_little_time_is_undecided(commit):
    commit({"dist.py": GOOD_KERNEL})
    assert compare("HEAD", "--budget", 0.01).returncode == 125


def test_a_case_that_cannot_be_timed_is_no_pass(commit):
    commit({"dist.py": GOOD_KERNEL})
    sizes = ["--n-train", f"{10**12},{10**6}", "--dims", 1]
    done = command("compare", "HEAD", "--kernel", "dist.py:l2", *sizes, "--budget", 0.01)
    assert done.returncode == 125 and "memory" in done.stdout and "predicted" in done.stdout


def test_bad_input(commit):
    commit({"dist.py": "import absent_library"})
    commit({"dist.py": GOOD_KERNEL})
    for done, message in [
        (compare("nowhere"), "unknown revision"),
        (compare("HEAD~"), "does not import"),
        (compare("HEAD", kernel="simd"), "--kernel dist.py:l2"),
    ]:
        assert (done.returncode, len(done.stderr.splitlines()), message in done.stderr) == (2, 1, True), done.stderr


def test_this_projects_own_kernels(commit, in_tmp):
    shutil.copytree(ROOT / "knnbench", in_tmp / "knnbench", ignore=shutil.ignore_patterns("__pycache__"))
    table, one_loop = (f"knnbench/kernels/{name}.py" for name in ("table", "ladder/one_loop"))
    whole = (in_tmp / table).read_text("utf-8")
    commit({table: whole.replace('"broadcast", "One', '"renamed", "One')})
    slow = (
        (in_tmp / one_loop)
        .read_text("utf-8")
        .replace("    cosine =", "    __import__('time').sleep(0.005)\n    cosine =")
    )
    commit({table: whole, one_loop: slow})
    done = compare("HEAD~", "--op", "search", "--metric", "cosine", kernel="one_loop,broadcast")
    assert done.returncode == 1 and "1 slower, 1 only in HEAD" in done.stdout

    commit({one_loop: "def pairwise(:"})
    assert compare("HEAD~", kernel="one_loop").returncode == 125
    assert compare("HEAD", "HEAD~", kernel="one_loop").returncode == 2


def test_git_bisect_finds_the_slow_commit(commit):
    good = commit({"dist.py": sleeping(0.005)})
    commit({"notes.txt": "fine"})
    slow = commit({"dist.py": sleeping(0.02)})
    commit({"dist.py": "def l2(:"})
    git("bisect", "start", commit({"dist.py": sleeping(0.02)}), good)
    assert f"{slow} is the first bad commit" in git(
        "bisect", "run", *KNNBENCH, "compare", good, "--kernel", "dist.py:l2", *SMALL
    )
