"""Plots and tables for a slide or a paper."""

import math
import re
from dataclasses import replace
from itertools import combinations, product
from pathlib import Path

import pytest
from matplotlib.colors import to_rgb
from support import ROOT, simulated_run

from knnbench.analysis.intervals import Estimate
from knnbench.analysis.summary import Summary
from knnbench.analysis.winners import leads
from knnbench.cli import app
from knnbench.errors import InputError, shareable
from knnbench.report import tables, text
from knnbench.report.canvas import kernel_styles
from knnbench.report.headline import headline
from knnbench.report.results import Results
from knnbench.report.winner_map import winner_map
from knnbench.store.readers import read_all

OWN = {f"mine.py:f{number}": factor for number, factor in enumerate([3, 1, 9, 2, 7, 5, 8, 4, 10, 6])}
COSTS = {name: lambda m, n, d, by=by: 1e-8 * by * m * n for name, by in {"two_loop": 100, **OWN}.items()}
SHAPES = [(10, 100, 8), (10, 1000, 8)]


def both_operations(costs, shapes):
    run = simulated_run(costs, shapes)
    run.results += simulated_run(costs, shapes, op="search").results
    return run


def test_ten_functions_are_told_apart():
    styles = kernel_styles(["two_loop", "no_loop", *OWN]).values()
    assert len({style["marker"] for style in styles}) == 12
    assert min(math.dist(to_rgb(a["color"]), to_rgb(b["color"])) for a, b in combinations(styles, 2)) > 0.25


def test_speedups_are_sorted_under_short_labels():
    axes = Results(simulated_run(COSTS, SHAPES), Path()).plot().axes[0]
    expected = [name.removeprefix("mine.py:") for name in sorted(OWN, key=OWN.get)]
    assert [label.get_text() for label in axes.get_yticklabels()] == [*expected, "two_loop"]


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (["a.py:f", "a.py:K.g", "b.py:h"], ["f", "g", "b.py:h"]),
        (["a.py:K.f", "a.py:L.f"], ["K.f", "L.f"]),
        (["a.py:simd", "a.py:f", "simd"], ["a.py:simd", "f", "simd"]),
        (["a.py:f[x=0.5]", "a.py:f[x=1.5]"], ["f[x=0.5]", "f[x=1.5]"]),
    ],
)
def test_a_label_loses_its_file_only_if_it_stays_distinct(names, labels):
    assert text.short_names(names) == labels


def test_a_plot_shows_what_was_selected_with_the_same_speedups():
    results = Results(both_operations(COSTS, SHAPES), Path())
    (axes,) = results.plot("speedup_n_train", kernels=["f1", "mine.py:f3"], op="search", metric="euclidean").axes
    heights = {line.get_label(): line.get_ydata()[0] for line in axes.lines}
    assert heights == pytest.approx({"mine.py:f1": 100, "mine.py:f3": 50}, rel=0.03)
    assert axes.get_title().startswith("search")
    with pytest.raises(InputError, match="--metric cosine is not among those measured: euclidean"):
        results.plot(metric="cosine")


def test_report_selects_and_writes_pdf_and_markdown(in_tmp):
    costs = {"two_loop": COSTS["two_loop"], "a|b*": COSTS["mine.py:f1"], "other": COSTS["mine.py:f2"]}
    both_operations(costs, SHAPES[:1]).save(in_tmp / "run.json")
    app(["report", ".", "--kernel", "two_loop,a|b*", "--op", "search", "--out", "out"], standalone_mode=False)
    assert Path("out/speedup.pdf").read_bytes().startswith(b"%PDF")
    markdown = Path("out/results.md").read_text("utf-8")
    assert re.search(r"^\| a\\\|b\\\* \| [^|]+ \| (99|10)[\d.]+× \|$", markdown, re.MULTILINE)
    assert "other" not in markdown and "pairwise" not in markdown


def test_a_winner_map_needs_a_grid_and_says_what_it_leaves_out():
    costs = dict(list(COSTS.items())[:2])
    cross = [(10, 100, 8), (1, 100, 8), (100, 100, 8), (10, 10, 8), (10, 1000, 8)]
    assert winner_map(Summary(simulated_run(costs, cross))) is None
    plot = winner_map(Summary(both_operations(costs, [*product([1, 9], [5, 50], [8]), (7, 7, 7)])))
    assert {axes.get_title().split(",")[0] for axes in plot.figure.axes} == {"pairwise", "search k=5"}
    assert plot.left_out.startswith("Not drawn: 2 of 10 problems")


def test_every_loss_is_listed():
    costs = {"auto": lambda m, n, d: 1e-3, "faiss": lambda m, n, d: 1e-4 * m}
    found = leads(Summary(simulated_run(costs, [(m, 5, 5) for m in (*range(1, 8), 20, 30)])))
    assert [row[1] for row in tables.lead_tables(found, every_loss=True)[1].rows] == [f"{m}×5×5" for m in range(1, 8)]


def test_a_run_with_fewer_peers_cannot_settle_a_problem_that_is_in_doubt():
    costs = {"auto": lambda *shape: 1e-3, "faiss": lambda *shape: 9e-3, "torch": lambda *shape: 2e-3}
    main, further = simulated_run(costs, SHAPES), simulated_run(dict(list(costs.items())[:2]), SHAPES)
    main.results[2].disturbed_rounds = list(range(5))
    assert [lead.peer.case.kernel for lead in leads(Summary(main), Summary(further))] == ["torch"]


def test_the_readme_and_the_reference_page_give_the_same_figures():
    main, further = (read_all(ROOT / "results/reference" / part)[0] for part in (".", "further"))
    results = Results(main, Path(), configurations=[further])
    (sentence,) = headline(results.summary, [Summary(main), Summary(further)]).leads
    assert sentence in (ROOT / "results/reference/report.html").read_text("utf-8")
    for mean in re.findall(r"([\d.]+×) at (?:search|pairwise)", sentence):
        assert all(f"**{mean}**" in (ROOT / page).read_text("utf-8") for page in ("README.md", "docs/performance.md"))
    faiss = [row.result for row in results.summary.timed if row.case.kernel == "faiss"]
    assert sum("OPENBLAS_CORETYPE=Haswell" in result.reason for result in faiss) > len(faiss) / 2


def test_a_wide_interval_is_a_factor():
    assert [text.margin(Estimate(1, 1 / high, high)) for high in (1.04, 5.43, 80)] == ["±4%", "×/÷5.4", "×/÷10+"]


@pytest.mark.parametrize("name", ["$a_$", "$\\x$ \udcff\x07", "_hidden"])
def test_a_name_stays_text_in_every_file(name, tmp_path):
    run = simulated_run({name: COSTS["two_loop"], "no_loop": COSTS["mine.py:f1"]}, SHAPES)
    for result in run.results:
        result.case = replace(result.case, data=f"{name}.csv")
    results = Results(run, tmp_path, baseline=name)
    results.plots[2:] = []  # the speedups have the name in a title, a tick, a label and a legend
    results.write(tmp_path, for_papers=True)
    assert all(panel.svg.count(text.printable(name).encode()) >= 2 for plot in results.plots for panel in plot.panels())


@pytest.mark.parametrize(
    ("message", "kept"),
    [
        ("No such file: '/srv/acme/secret plans/x.npy'", "No such file: 'x.npy'"),
        ("cannot copy /a/b/x.npy to ~/c/y.npy\n", "cannot copy x.npy to y.npy"),
        (r"denied: 'C:\\Users\\Jo Doe\\x.npy'", "denied: 'x.npy'"),
        ("in ../data/x.npy and data/client/y.csv (/opt/lib.so)", "in x.npy and y.csv (lib.so)"),
        ("bad \udcff", "bad ?"),
        (r"no '\n' in '/a/b/x\udcff.npy'", r"no '\n' in 'x\udcff.npy'"),
        *((same, same) for same in ["3 MB/s, and/or 1/2.5", "a / b for /: 'int'", "see https://a.example/b/c.html"]),
    ],
)
def test_a_reason_names_files_but_no_folders(message, kept):
    assert shareable(message) == kept
