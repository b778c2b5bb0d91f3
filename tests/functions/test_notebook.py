"""The example notebook runs, and shows what its text says."""

import re

import pytest
from support import ROOT

# Small inputs to check, one short round, and no plots but those that the notebook shows.
HURRY = """
from knnbench.measure import check, sweep, trial
from knnbench.report.results import Results

check._GAUSSIAN_SHAPES, check.HARD_SHAPE = [(2, 67, 5)], (9, 43, 19)
sweep.ROUNDS, sweep._SPARE_ROUNDS, sweep._MOST_EFFORT, trial._PATIENCE = 1, 0, 0.003, 0.1
Results.write = lambda *_: None
"""


def test_the_course_lab(in_tmp):
    nbclient, nbformat, _ = map(pytest.importorskip, ("nbclient", "nbformat", "ipykernel"))
    notebook = nbformat.read(ROOT / "examples/course_lab.ipynb", 4)
    notebook.cells.insert(0, nbformat.v4.new_code_cell(HURRY))
    nbclient.execute(notebook, cwd=in_tmp)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert not any("\x1b" in output.get("text", "") for output in outputs)
    check, times, time_plot, folds, k_plot = (out.data for out in outputs if out.output_type == "execute_result")
    assert check["text/html"].count("right on ordinary data") == 3 and check["text/html"].count("clamp at 0") == 1
    assert re.findall(r"<td>(.*loop.*)</td>", times["text/html"]) == ["two_loops", "your one_loop", "no_loops"] * 3
    assert "fold_5" in folds["text/plain"] and time_plot["image/png"] and k_plot["image/png"]
