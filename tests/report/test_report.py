import json
import os
import subprocess
import sys
from itertools import product
from unittest import mock

import pytest
from support import ROOT, command_here, read_csv, simulated_run

import knnbench
from knnbench.analysis.history import by_machine
from knnbench.report.history import history_plots
from knnbench.report.results import Results
from knnbench.store.readers import read_all

HOSTILE = '=</td><script>alert(1)</script>$\\x$"'
COSTS = {"two_loop": lambda m, n, d: 1e-6 * m * n, HOSTILE: lambda m, n, d: 1e-4 + 1e-9 * m * n * d}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    simulated_run(COSTS, list(product([1, 10, 100], [20, 2000], [8]))).save(folder / "run.json")
    with mock.patch.object(Results, "plots", []):
        assert command_here("report", folder, "--out", folder / "out").returncode == 0
    return folder / "out"


def test_scaling_leaves_an_unswept_axis_empty(report):
    row = read_csv(report / "scaling.csv")[0]
    assert (row["kernel"], float(row["n_test_exponent"]), row["dims_exponent"]) == (
        "two_loop",
        pytest.approx(1, abs=0.02),
        "",
    )


def test_a_name_is_no_formula(report):
    assert {row["kernel"] for row in read_csv(report / "results.csv")} == {"two_loop", f"'{HOSTILE}"}


def test_a_long_name_leaves_room_for_the_plot(tmp_path):
    name = "k_nearest_neighbor.py:KNearestNeighbor.compute_distances_one_loop"
    simulated_run({"two_loop": COSTS["two_loop"], name: COSTS[HOSTILE]}, [(5, 5, 5)]).save(tmp_path / "run.json")
    figure = knnbench.load(tmp_path).plot()
    figure.render("png")
    assert figure.axes[0].get_position().width > 0.5
    assert figure.axes[0].get_yticklabels()[1].get_text() == "compute_distances_one_loop"


def test_predictions_are_marked_as_such(report):
    printed = command_here("report", report.parent, "--predict", "200x4000x8").stdout
    assert "Predicted, not measured" in printed
    assert float(printed.split("≈ ")[1].split(" ms")[0]) == pytest.approx(800, rel=0.03)
    assert "dims was not swept" in command_here("report", report.parent, "--predict", "200x4000x9").stdout


def test_a_format_1_run_still_opens_whole():
    stored = json.loads((ROOT / "tests/report/format_1.json").read_text())
    frame = knnbench.load(ROOT / "tests/report/format_1.json").to_frame()
    assert list(frame.status) == [result["status"] for result in stored["results"]]
    assert list(frame.processes) == [len(result["samples"]) for result in stored["results"]]
    assert frame.peak_bytes.notna().any() and frame.speedup.notna().any()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"format": 99}', "format 99"),
        ('{"format": 1, "res', "cut short"),
        ('{"format": 1}', "damaged"),
        ("[]", "not a knnbench run"),
    ],
)
def test_a_run_that_cannot_be_read(tmp_path, content, message):
    (tmp_path / "run.json").write_text(content)
    with pytest.raises(ValueError, match=message):
        knnbench.load(tmp_path)


def asv_result(machine, commit, day, seconds):
    params = [["'one_loop'", "'simd'"], ["'cosine'"], ["8", "128"], ["400"], ["64"]]
    return {
        "commit_hash": commit * 40,
        "env_name": "virtualenv-py3.11",
        "date": day * 86_400_000,
        "params": {"machine": machine, "cpu": "Simulated"},
        "python": "3.11",
        "result_columns": ["result", "params", "version"],
        "results": {"kernels.TestRows.time_search": [[4 * seconds, 16 * seconds, seconds, float("nan")], params, "1"]},
    }


def test_asv_results_are_read_and_machines_kept_apart(in_tmp, blank_plots):
    for number, result in enumerate([("a", "2", 2, 2.0), ("a", "1", 1, 1.0), ("b", "1", 1, 7.0), ("b", "3", 3, 9.0)]):
        (in_tmp / f"{number}.json").write_text(json.dumps(asv_result(*result)))
    lines = [[list(line.get_ydata()) for line in plot.figure.axes[0].lines] for plot in history_plots(read_all(in_tmp))]
    assert lines == [[pytest.approx([8, 16]), pytest.approx([1, 2])], [pytest.approx([56, 72]), pytest.approx([7, 9])]]
    assert command_here("report", ".", "--out", "out").returncode == 0
    assert [row["speedup"] for row in read_csv("out/results.csv")] == ["1", "1", "4", ""]
    assert all(
        (in_tmp / "out" / name).exists() for name in ("history.png", "speedup_n_test.png", "machine_2/report.html")
    )


def test_versions_of_an_asv_benchmark_are_kept_apart(in_tmp):
    for day, version in enumerate("112"):
        result = asv_result("a", str(day), day, 1.0)
        result["results"]["kernels.TestRows.time_search"][2] = version
        (in_tmp / f"{day}.json").write_text(json.dumps(result))
    assert list(map(len, by_machine(read_all(in_tmp)))) == [2, 1]


def test_pytest_benchmarks_json_is_read(in_tmp, blank_plots):
    chosen = "(one_loop or no_loop) and pairwise-cosine and x400x64"
    arguments = ["-m", "pytest", ROOT / "tests/perf", "-k", chosen, "--benchmark-json", "saved.json"]
    arguments += ["-p", "no:cacheprovider", "--benchmark-max-time", "0.01", "--benchmark-warmup", "off"]
    # pytest-benchmark times nothing where it sees that it is under xdist.
    variables = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True, env=variables)
    assert command_here("report", "saved.json", "--out", "out").returncode == 0
    medians = [timed["stats"]["median"] for timed in json.loads((in_tmp / "saved.json").read_text())["benchmarks"]]
    assert [float(row["seconds"]) for row in read_csv("out/results.csv")] == pytest.approx(medians, rel=1e-4)
    assert len(medians) == 4 and (in_tmp / "out/time_n_test.png").exists()
