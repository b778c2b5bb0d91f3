"""The commit that a stored run names."""

from pathlib import Path

from knnbench.measure.runner import Runner
from knnbench.plan.options import Options
from knnbench.store.environment import describe


def test_it_is_that_of_the_users_file_or_of_the_current_folder(commit, in_tmp, tmp_path_factory, monkeypatch):
    made = commit({"dist.py": "def l2(A, B): ..."})
    Path("results.csv").touch()
    assert (describe()["commit"], describe()["uncommitted_changes"]) == (made, False)
    assert describe([in_tmp / "results.csv"])["uncommitted_changes"]
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    with Runner.new(Options(f"{in_tmp}/dist.py:l2"), Path("out")) as runner:
        assert runner.run.environment["commit"] == made
