"""The HTML report in a real browser."""

import pytest
from msgspec.structs import replace
from selenium.webdriver.common.by import By

from tests.support import ticks as t
from tests.support.browser import chromium, emulate
from trainmon.demo.scenarios import RECORDING
from trainmon.render.formats import render
from trainmon.replay.files import load_report
from trainmon.schema.samples import Frame
from trainmon.schema.tick import Job, SourceLine

HOSTILE = """</script><img src=x onerror="document.title='taken'"> {{ 7 * 7 }}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as page:
        yield page


@pytest.fixture
def opened(browser, tmp_path):
    def opened(report):
        (path := tmp_path / "report.html").write_text(render(report, "html"))
        browser.get(path.as_uri())
        return browser

    yield opened
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []


def test_the_flame_graph_zooms_searches_and_unfolds(opened):
    graph = opened(t.report_of(t.job(t.STARVED, workers=1))).find_element(By.CLASS_NAME, "flames")

    def widths():
        boxes = graph.find_elements(By.TAG_NAME, "button")
        return {box.text: box.size["width"] for box in boxes if box.is_displayed()}

    assert widths()["fit run.py:10"] == pytest.approx(0.8 * widths()["all"], abs=2)
    graph.find_element(By.XPATH, ".//button[.='fit run.py:12']").click()
    zoomed = widths()
    assert (zoomed["fit run.py:12"], "fit run.py:10" in zoomed) == (zoomed["all"], False)
    graph.find_element(By.CSS_SELECTOR, "[type=search]").send_keys("dataloader")
    assert graph.find_element(By.TAG_NAME, "output").text == "80% of the time matches."
    graph.find_element(By.CSS_SELECTOR, "[type=checkbox]").click()
    assert "torch: _try_get_data" in widths()


def test_text_from_the_job_stays_text(opened):
    line = SourceLine(f"/{HOSTILE}", 1, HOSTILE, around=(HOSTILE,))
    stack = (*t.LOADING[:-1], Frame(line.file, 1, HOSTILE))
    ticks = t.job({stack: 0.8, t.BACKWARD: 0.2}, job=Job(100, HOSTILE, HOSTILE), lines=(line,))
    page = opened(t.report_of(ticks))
    assert (page.find_elements(By.TAG_NAME, "img"), "taken" in page.title) == ([], False)
    for part in ("header", ".source .named"):
        assert HOSTILE in page.find_element(By.CSS_SELECTOR, part).text


def test_it_follows_the_readers_scheme_and_prints_on_white(opened):
    page = opened(t.report_of(t.job(t.COMPUTING)))

    def ground(*how):
        emulate(page, *how)
        return page.find_element(By.TAG_NAME, "body").value_of_css_property("background-color")

    assert ground("dark") != ground("dark", "print") == ground("light") == "rgba(255, 255, 255, 1)"


@pytest.mark.parametrize("width", [320, 360, 768])
def test_a_recordings_page_fits_a_narrow_screen(opened, width):
    page = opened(load_report(RECORDING))
    size = {"width": width, "height": 740, "deviceScaleFactor": 1, "mobile": False}
    page.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    try:
        assert page.execute_script("return document.documentElement.scrollWidth") == width
        # Neither is scrolled out of view, nor squeezed to a word a line.
        for part in (".breakdown .line", ".spans td:last-child"):
            box = page.find_element(By.CSS_SELECTOR, part).rect
            assert (box["x"] + box["width"] <= width, box["width"] > 150) == (True, True)
    finally:
        page.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_the_largest_report_stays_under_a_megabyte():
    def stack(number):
        deep = (Frame(f"/env/site-packages/{'p' * 99}/{n}.py", n, "f" * 99) for n in range(30))
        return (*t.FORWARD, Frame(f"/work/{'x' * 200}.py", number + 1, "g" * 200), *deep)

    shares = {stack(number): 1 / 600 for number in range(600)}
    report = t.report_of(t.job(shares, samples=600, seconds=3, workers=600))
    history = [replace(report.history[0], seconds=n, used_cores=n % 7) for n in range(600)]
    stacks = replace(report.stacks, workers=report.stacks.trainer)
    report = replace(report, history=history, stacks=stacks, job=Job(1, "h", "x" * 10**6))
    assert len(render(report, "html").encode()) < 1_000_000
