"""The page, in a browser."""

import shutil
from itertools import product
from pathlib import Path
from xml.etree import ElementTree

import msgspec
import pytest
from matplotlib.image import imread
from msgspec.structs import replace
from support import ROOT, simulated_run

from knnbench.oracle.status import Status
from knnbench.report.results import Results
from knnbench.store.run import Result
from knnbench.store.signals import Probes

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")

HOSTILE = '=</td><script>alert(1)</script>$a_$"'
COSTS = {
    "two_loop": lambda m, n, d: 1e-6 * m * n,
    "auto": lambda m, n, d: 1e-4 + 1e-10 * m * n * d,
    HOSTILE: lambda m, n, d: 3e-4 + 1e-9 * m * n * d,
}
SHAPES = list(product([1, 10, 100], [20, 2000], [8]))


@pytest.fixture(scope="module")
def browser():
    with (
        pytest.importorskip("playwright.sync_api").sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium")) as launched,
    ):
        yield launched


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page offline. The test fails on any script error, dialog or request."""
    troubles, pages = [], []

    def opened(source, width=1280):
        pages.append(page := browser.new_page(viewport={"width": width, "height": 800}, offline=True))
        for event in ("console", "pageerror", "dialog", "requestfailed"):
            page.on(event, lambda happening: troubles.append(happening))
        (tmp_path / "report.html").write_text(source, "utf-8")
        page.goto((tmp_path / "report.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        return page

    yield opened
    for page in pages:
        page.close()
    assert not troubles


@pytest.fixture(scope="module")
def plain():
    run = simulated_run(COSTS, SHAPES)
    probes = msgspec.json.decode((ROOT / "tests/explain/planted.json").read_bytes(), type=list[Probes])[0]
    loops = replace(probes.kernels[0], case=run.results[0].case)
    return Results(replace(run, probes=replace(probes, kernels=[loops])), Path()).html()


def shown(page, table):
    return [" ".join(row.split()) for row in page.locator(f"#{table} tbody tr:visible").all_inner_texts()]


def test_the_first_screen_has_the_answer(show, plain):
    page = show(plain)
    box = page.locator("header").bounding_box()
    assert box["y"] + box["height"] <= 800
    header = " ".join(page.locator("header").inner_text().split())
    for words in ("Speedup over two_loop", "auto knnbench's own", "same answer", "lines of Python", "m test rows"):
        assert words in header
    assert page.locator("#answer b").all_inner_texts() == ["auto", HOSTILE, "two_loop"]
    assert "Memory" not in page.locator("h2").all_inner_texts() and not page.locator(".doubts").count()


def test_one_problem_can_be_looked_up(show, plain):
    page = show(plain)
    page.select_option("[name=m]", "100")
    page.select_option("[name=n]", "2000")
    winner, runner_up, margin = (page.locator(f"#problems tr:visible td:nth-child({c})") for c in (2, 3, 4))
    assert (winner.inner_text().split()[0], runner_up.inner_text().split()[0]) == ("auto", HOSTILE)
    value, low, _, high = (word.strip("(×)") for word in margin.inner_text().split())
    assert float(low) < float(value) < float(high) and float(value) == pytest.approx(1.9e-3 / 2.6e-4, rel=0.03)
    assert page.inner_text("#cases-count") == "3 of 18"
    page.select_option("[name=kernel]", HOSTILE)
    assert (len(shown(page, "problems")), [row.split()[0] for row in shown(page, "cases")]) == (1, [HOSTILE])
    for name in ("m", "n", "kernel"):
        page.select_option(f"[name={name}]", index=0)
    assert len(shown(page, "cases")) == 18


def test_a_heading_sorts_by_value(show, plain):
    page = show(plain)
    for units in (["µs", "ms"], ["ms", "µs"]):
        page.locator("#cases").get_by_role("button", name="time").click()
        assert [row.split()[2] for row in shown(page, "cases")[::17]] == units


def test_a_panel_is_saved_with_its_own_title_and_legend(show, plain):
    page = show(plain)
    figure, saved = page.locator("figure:has([data-name=time_n_test_1])"), {}
    for kind in ("SVG", "PNG"):
        with page.expect_download() as download:
            figure.get_by_role("button", name=kind).click()
        assert download.value.suggested_filename == f"time_n_test_1.{kind.lower()}"
        saved[kind] = download.value.path()
    assert {*COSTS, "Time per call, by test rows (m)"} <= set(ElementTree.parse(saved["SVG"]).getroot().itertext())
    pixels = imread(saved["PNG"], "png")
    assert pixels.shape[1] > 1500 and pixels[..., :3].std() > 0.05


def test_a_phone_shows_a_name_and_its_time_together(show, plain):
    page = show(plain, 375)
    for cell in ("#cases tbody td:nth-child(2)", "#answer tbody td:nth-child(3)"):
        box = page.locator(cell).first.bounding_box()
        assert box["x"] + box["width"] <= 375
    page.evaluate("document.getElementById('cases').parentElement.scrollLeft = 9999")
    assert page.locator("#cases tbody td").first.bounding_box()["x"] >= 0


def test_in_print_nothing_keeps_a_heading_from_repeating(show, plain):
    page = show(plain)
    page.emulate_media(media="print")
    styles = "e => [getComputedStyle(e).display, getComputedStyle(e.parentElement).position]"
    assert page.locator("#cases th button").first.evaluate(styles) == ["contents", "static"]


@pytest.mark.parametrize("width", [1280, 375])
def test_a_troubled_run_says_so_first(show, width):
    earlier, run = (simulated_run(COSTS, SHAPES[-2:], seed=seed) for seed in (1, 2))
    for result in run.results:
        result.peak_bytes = 4 * result.case.n_train
    run.results[1].disturbed_rounds = list(range(5))
    run.results[2] = Result(run.results[2].case, Status.WRONG, "all zeros \udcff")
    run.results[5] = Result.pending(run.results[5].case)
    run.complete = False
    page = show(Results(run, Path(), history=[earlier, run]).html(), width)
    doubts, header = page.inner_text(".doubts"), page.inner_text("header")
    assert "interrupted" in doubts and "1 of the 4 times are disturbed" in doubts
    assert f"{HOSTILE} gave a wrong result" in header and "all zeros ?" in header
    assert {"Memory", "History"} <= set(page.locator("h2").all_inner_texts())
    assert "unknown" in shown(page, "problems")[0] and "(disturbed)" in shown(page, "cases")[1]
