"""`report` on the results of other people's asv and pytest-benchmark suites."""

import json

import pytest
from support import read_csv

from knnbench.cli import app
from knnbench.errors import InputError
from knnbench.report.results import Results
from knnbench.store.readers import read_all


def report(*arguments):
    app(["report", *map(str, arguments), "--out", "out"], standalone_mode=False)
    return [(row["benchmark"], row["params"], row["commit"], row["seconds"]) for row in read_csv("out/benchmarks.csv")]


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))


def asv_file(commit, day, results, **more):
    machine = {"machine": "box", "cpu": "Some CPU"}
    return {
        "commit_hash": commit,
        "date": day * 86_400_000,
        "params": machine,
        "python": "3.11",
        "results": results,
    } | more


def test_asv_times_by_parameter_and_commit(in_tmp, capsys):
    sizes, columns = [["10", "20"], ["'<b>$a$'"]], {"result_columns": ["result", "params", "version"]}
    old = {"sort.time_it": {"result": [1.0, None], "params": sizes}, "sort.time_other": 5.0}
    new = {
        "sort.time_it": [[2.0, 3.0], sizes, "v1"],
        "sort.time_other": [[6.0], [], "v2"],
        "sort.peakmem_it": [[9e6], []],
    }
    versions = {"sort.time_it": "v1", "sort.time_other": "v1"}
    write(in_tmp / "asv/box/z.json", asv_file("older", 1, old, benchmark_version=versions))
    write(in_tmp / "asv/box/a.json", asv_file("newer", 2, new, **columns))
    write(
        in_tmp / "asv/benchmarks.json",
        {"sort.time_it": {"param_names": ["n", "kind"], "unit": "seconds"}, "version": 2},
    )
    assert report("asv") == [
        ("sort.time_it", "n=10, kind=<b>$a$", "older", "1"),
        ("sort.time_it", "n=10, kind=<b>$a$", "newer", "2"),
        ("sort.time_it", "n=20, kind=<b>$a$", "older", ""),
        ("sort.time_it", "n=20, kind=<b>$a$", "newer", "3"),
        ("sort.time_other", "", "older", "5"),
        ("sort.time_other (version 2)", "", "newer", "6"),
    ]
    assert "failed" in capsys.readouterr().out and (in_tmp / "out/benchmarks_history.png").exists()
    assert "<b>" not in (in_tmp / "out/report.html").read_text("utf-8")


def pytest_file(*benchmarks):
    machine = {"node": "box", "python_version": "3.4.3"}
    return {
        "machine_info": machine,
        "commit_info": {"id": "abc"},
        "datetime": "2015-08-01T00:00:00",
        "benchmarks": benchmarks,
    }


def test_other_benchmarks_and_ours_in_one_file(in_tmp, monkeypatch):
    monkeypatch.setattr(Results, "plots", [])
    ours = {
        "op": "pairwise",
        "metric": "cosine",
        "kernel": "no_loop",
        "dtype": "float32",
        "n_test": 1,
        "n_train": 2,
        "dims": 3,
    }
    benchmarks = [
        {"name": "test_kernel", "extra_info": {"case": ours}, "stats": {"median": 0.5}},
        {"name": "test_l2[8]", "params": {"n": 8}, "extra_info": {"case": "worst"}, "stats": {"median": 0.001}},
        {"name": "test_l2[X0]", "params": {"X": "<object at 0x1>"}, "stats": {"median": 0.002}},
    ]
    write(in_tmp / "saved.json", pytest_file(*benchmarks))
    assert report("saved.json") == [("test_l2", "n=8", "abc", "0.001"), ("test_l2", "X0", "abc", "0.002")]
    assert [row["seconds"] for row in read_csv("out/results.csv")] == ["0.5"]


def test_another_projects_benchmark_may_have_the_name_of_ours(in_tmp):
    results = {"kernels.Suite.time_search": [[1.0], [["<function f>"]]]}
    write(in_tmp / "a.json", asv_file("c", 1, results, result_columns=["result", "params"]))
    (suite,) = read_all(in_tmp / "a.json")
    assert [timing.samples for timing in suite.timings] == [[1.0]]


@pytest.mark.parametrize("median", ["soon", -1])
def test_a_time_that_is_none_is_damage(in_tmp, median):
    write(in_tmp / "saved.json", pytest_file({"name": "test_l2", "stats": {"median": median}}))
    with pytest.raises(InputError, match="is damaged"):
        read_all(in_tmp / "saved.json")
