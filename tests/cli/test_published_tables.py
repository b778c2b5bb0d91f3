"""choose-k on small tables, each with a fault that published ones have."""

import pytest
from support import ROOT

from knnbench.cli import app
from knnbench.data.dataset import Reading
from knnbench.data.load import load
from knnbench.report.canvas import Plot

TABLES = ROOT / "tests/data/tables"


@pytest.fixture
def choose_k(in_tmp, capsys, monkeypatch):
    monkeypatch.setattr(Plot, "save", lambda *_: None)
    monkeypatch.setattr("knnbench.report.choice._GRID", 4)

    def run(name, *options):
        app(["choose-k", str(TABLES / name), *options], standalone_mode=False)
        return capsys.readouterr().out

    return run


SAID = {
    "row_number.csv": ["Left out column 'Id'", "(accuracy 60.00%)", "commonest class gives 50.00%"],
    "row_number.csv --ignore none": ["(accuracy 90.00%)"],
    "id.csv": ["Left out column 'id'", "(accuracy 100.00%)"],
    "id.csv --ignore none": ["Column id makes nearly all", "If that column is an ID"],
    "class_first.csv": ["3 features: a, b, weight", "3 classes in column class"],
    "label_first.csv": ["3 features: a, b, member", "2 classes in column label"],
    "missing.csv --drop-missing": ["Left out 1 row with a missing value", "(accuracy 100.00%)"],
    "text_column.csv --ignore site": ["2 features: a, b", "(accuracy 100.00%)"],
    "unscaled.csv": ["(accuracy 68.", "Column salary makes nearly all of each distance", "gives 100.00%"],
    "unscaled.csv --standardize": ["(accuracy 100.00%)"],
}


@pytest.mark.parametrize("line", SAID)
def test_results(choose_k, line):
    output = choose_k(*line.split())
    assert [part for part in SAID[line] if part not in output] == [], output


def test_no_column_is_blamed_where_none_dominates(choose_k):
    assert "nearly all" not in choose_k("id.csv") + choose_k("unscaled.csv", "--standardize")


@pytest.mark.parametrize(
    ("name", "message"),
    [("missing.csv", "1 missing value .* line 9, .* Pass --drop-missing$"), ("text_column.csv", "Pass --ignore site$")],
)
def test_refusals(choose_k, name, message):
    with pytest.raises(ValueError, match=message):
        choose_k(name)


@pytest.mark.parametrize("reading", [Reading(), Reading(ignore=("0",)), Reading(label="0")])
def test_word_vectors(reading):
    rows = load(TABLES / "word_vectors.txt", reading).rows
    assert rows.shape == (43, 5) and rows[2].tolist() == [0.9932, -0.647, -0.3337, 1.6457, -0.5589]
