"""Each side runs its own code, or the comparison is refused. A function here fails with the name of its revision."""

import os
import shutil
import sys
import sysconfig
from contextlib import closing
from pathlib import Path

import pytest
from repositories import git
from support import GOOD_KERNEL

from knnbench.compare.cases import comparison_plan
from knnbench.compare.examiner import Examiner
from knnbench.compare.interpreter import Interpreter
from knnbench.compare.repository import Repository
from knnbench.compare.side import Side
from knnbench.errors import InputError
from knnbench.plan.options import Options

needs_compiler = pytest.mark.skipif(
    not shutil.which("cc") or not Path(sysconfig.get_path("include"), "Python.h").exists(), reason="needs a C compiler"
)
EXTENSION = """
#include <Python.h>
static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_fast"};
PyMODINIT_FUNC PyInit__fast(void) {
    PyObject *module = PyModule_Create(&definition);
    PyModule_AddStringConstant(module, "NAME", "%s");
    return module;
}
"""


def telling(imports):
    return f"{imports}\ndef l2(A, B):\n    raise RuntimeError(f'I am {{NAME}}')\n"


def with_fallback(module):
    return telling(f"try:\n    from {module} import NAME\nexcept ImportError:\n    NAME = 'the fallback'")


@pytest.fixture
def runs(tmp_path_factory):
    """What a revision's function says that it is."""

    def runs(revision, kernel="dist.py:l2", build=None):
        repository = Repository()
        commit = revision and repository.commit(revision).hash
        side = Side("the side", repository, commit, Interpreter.current(), tmp_path_factory.mktemp("side"))
        with closing(Examiner(side, 1, build)) as examiner:
            plan = comparison_plan(Options(kernel, n_test=2, n_train=3, dims=2), examiner)
            examiner.prepare(plan)
            return examiner.error or examiner.finding(plan.cases[0]).judgement.reason.rpartition("I am ")[2]

    return runs


@pytest.fixture
def install(tmp_path_factory, monkeypatch):
    site = tmp_path_factory.mktemp("env") / "site-packages"
    site.mkdir()
    monkeypatch.setattr(sys, "path", [*sys.path, str(site)])

    def install(files):
        for name, content in files.items():
            (site / name).parent.mkdir(exist_ok=True)
            (site / name).write_text(content)

    return install


@pytest.mark.parametrize("kernel", ["pkg.dist:l2", "python/pkg/dist.py:l2", "bench.py:l2"])
def test_an_installed_copy_does_not_stand_in_for_a_package_in_any_folder(commit, install, runs, kernel):
    package = {"pkg/__init__.py": "", "pkg/dist.py": telling("from pkg.inner import NAME")}
    commit({f"python/{name}": text for name, text in (package | {"pkg/inner.py": "NAME = 'base'"}).items()})
    commit({"bench.py": "from pkg.dist import l2"})
    commit({"python/pkg/inner.py": "NAME = 'head'"})
    install(package | {"pkg/inner.py": "NAME = 'installed'"})
    assert runs("HEAD~", kernel) == "base"


def test_an_import_at_the_first_call_is_held_to_the_rule_too(commit, install, runs):
    late = "def l2(A, B):\n    from helper import NAME\n    raise RuntimeError(f'I am {NAME}')"
    commit({"dist.py": late, "lib/helper.py": "NAME = 'own'", "setup.py": "setup(name='My_Project')"})
    record = {
        "my_project-1.dist-info/METADATA": "Name: my-project\nVersion: 1",
        "my_project-1.dist-info/RECORD": "helper.py,,",
    }
    install(record | {"helper.py": "NAME = 'installed'"})
    assert runs("HEAD") == "own"


def test_a_library_is_not_replaced_by_a_file_of_the_same_name(commit, install, runs):
    commit({"dist.py": telling("from library import NAME"), "backends/library.py": "NAME = 'a namesake'"})
    commit({"pyproject.toml": "[project]\nname = 'ours'\n[[tool.uv.index]]\nname = 'library'"})
    record = {"library-1.dist-info/METADATA": "Name: library\nVersion: 1", "library-1.dist-info/RECORD": "library.py,,"}
    install(record | {"library.py": "NAME = 'the library'"})
    assert runs("HEAD") == "the library"


def test_a_later_revisions_module_is_hidden_from_an_earlier_one(commit, install, runs):
    commit({"dist.py": with_fallback("extra")})
    commit({"extra.py": "NAME = 'head'"})
    install({"extra.py": "NAME = 'head'"})
    assert runs("HEAD~") == "the fallback"


def test_a_module_that_slips_in_from_the_working_tree_is_refused(commit, in_tmp, runs):
    commit(
        {"dist.py": f"import sys; sys.path.insert(0, {str(in_tmp)!r})\nfrom inner import l2", "inner.py": GOOD_KERNEL}
    )
    with pytest.raises(InputError, match="inner came from the working tree"):
        runs("HEAD")


def test_an_ignored_version_file_is_shared_but_ignored_code_is_not(commit, in_tmp, runs):
    commit(
        {".gitignore": "_*.py\n!__init__.py", "pkg/__init__.py": telling("from pkg._version import version as NAME")}
    )
    (in_tmp / "pkg/_version.py").write_text("version = '1.2'")
    (in_tmp / "pkg/_generated.py").write_text("NAME = 'generated'")
    assert runs("HEAD", "pkg:l2") == "1.2"
    commit({"pkg/__init__.py": with_fallback("pkg._generated")})
    with pytest.raises(InputError, match=r"needs pkg/_generated\.py, which git ignores.*--build"):
        runs("HEAD", "pkg:l2")


def test_a_build_command_sees_its_own_commit_and_runs_once_for_it(commit, runs, tmp_path_factory):
    commit({"dist.py": with_fallback("generated")})
    git("tag", "v1")
    commit({})
    log = tmp_path_factory.mktemp("log") / "builds"
    build = f"""echo "NAME = '$(git describe --tags)'" > generated.py; echo built >> {log}"""
    assert [runs("HEAD~", build=build), runs("v1", build=build)] == ["v1", "v1"]
    assert log.read_text() == "built\n"
    with pytest.raises(InputError, match=r"does not build: x\.c:3:1: error: no way"):
        runs("HEAD", build="echo 'x.c:3:1: error: no way'; false")


def test_an_extension_that_was_installed_by_hand_is_refused(commit, install, runs):
    commit({"dist.py": with_fallback("_fast"), "pyproject.toml": "[project]\nname = 'ours'"})
    record = {"ours-1.dist-info/METADATA": "Name: ours\nVersion: 1", "ours-1.dist-info/RECORD": "_fast.py,,"}
    install(record | {"_fast.py": "NAME = 'installed'"})
    with pytest.raises(InputError, match="_fast came from an installed copy"):
        runs("HEAD", build="true")


@needs_compiler
@pytest.mark.parametrize(
    ("project", "module", "kernel"), [("native/", "_fast", "pkg:l2"), ("", "pkg._fast", "pkg/__init__.py:l2")]
)
def test_an_extension_is_built_from_the_sides_own_source(commit, runs, project, module, kernel):
    setup = f"from setuptools import *\nsetup(packages=[], ext_modules=[Extension({module!r}, ['core.c'])])"
    commit(
        {"pkg/__init__.py": with_fallback(module), f"{project}setup.py": setup, f"{project}core.c": EXTENSION % "base"}
    )
    commit({f"{project}core.c": EXTENSION % "head"})
    assert runs("HEAD~", kernel) == "base"
    assert not git("status", "--porcelain", "--ignored")


@pytest.mark.parametrize(
    "files",
    [
        {"dist.py": with_fallback("_fast"), "fast.c": ""},
        {"dist.py": telling("import os; NAME = os.path.exists('libfast.so')"), "fast.c": ""},
        {"dist.py": with_fallback("_core"), "_core.abi3.so": ""},
    ],
    ids=["extension", "ctypes", "ignored"],
)
def test_a_fallback_does_not_hide_that_nothing_was_built(commit, runs, files):
    commit(files | {".gitignore": "*.so"})
    with pytest.raises(InputError, match="--build"):
        runs("HEAD")


def test_a_submodule_is_at_the_sides_commit(commit, in_tmp, runs, tmp_path_factory):
    library = tmp_path_factory.mktemp("library")
    git("init", library)
    for name in ("base", "head"):
        (library / "inner.py").write_text(f"NAME = {name!r}")
        git("-C", library, "add", ".")
        git("-C", library, "commit", "-m", name)
    git("submodule", "add", library, "library")
    git("-C", "library", "checkout", "HEAD~")
    commit({"dist.py": with_fallback("library.inner")})
    git("-C", "library", "checkout", "-")
    assert [runs("HEAD"), runs(None)] == ["base", "head"]


def test_gits_own_words_are_shown(commit, monkeypatch):
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    with pytest.raises(InputError, match="dubious ownership"):
        Repository()
