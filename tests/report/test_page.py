"""The report, in a browser."""

import os
import shutil
import tomllib
from pathlib import Path

import pytest

import catsim_lab as cl
from tests.report.conftest import HOSTILE


@pytest.fixture(scope="module")
def browser():
    webdriver, programs = (
        pytest.importorskip("selenium.webdriver"),
        [shutil.which(name) for name in ("chromium", "chromedriver")],
    )
    if not all(programs):
        pytest.skip("chromium and chromedriver are not on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = programs[0]
    flags = "headless no-first-run disable-gpu disable-quic disable-sync"
    flags += " disable-background-networking disable-component-update"
    for flag in flags.split() + ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(programs[1])) as driver:
        driver.set_window_size(1000, 800)
        yield driver


def opened(browser, results):
    browser.get(cl.write_report(results, "report.html").resolve().as_uri())
    assert browser.get_log("browser") == []
    script = """return [performance.getEntriesByType("resource").length,
        [...document.images].filter(each => !each.naturalWidth).length,
        document.documentElement.scrollWidth > innerWidth]"""
    assert browser.execute_script(script) == [0, 0, False]
    return browser.find_element("tag name", "body").text


def test_it_is_whole_offline_and_keeps_text_as_text(browser, results):
    text = opened(browser, results)
    assert browser.title == "<b>mine"
    assert HOSTILE in text
    assert "Not drawn" not in text
    for caption in (
        "The programme over time",
        "Route information",
        "The forms' information",
        "The shadow tests",
        "against true",
    ):
        assert caption in text
    rmse = results.summary.query("metric == 'rmse'")["estimate"]
    head = browser.find_element("xpath", "//h3[.='By condition']/following::th[.='rmse']")
    for descending in (False, True):
        head.click()
        cells = head.find_elements("xpath", "ancestor::table//tbody/tr/td[3]")
        assert [float(cell.text.split()[0]) for cell in cells] == pytest.approx(
            sorted(rmse, reverse=descending), abs=0.001
        )


def test_200_conditions_stay_short_and_can_be_reproduced(browser):
    factors = {"test.length": [2, 3, 4, 5], "examinees.theta.mean": [step / 10 for step in range(50)]}
    settings = {"pool": {"generate": {"items": 12}}, "examinees": {"n": 8}, "test": {"length": 2}, "factors": factors}
    study = cl.Study(**settings)
    assert "Mean length is 3 higher with length = 5 than with length = 2" in opened(browser, study.run(jobs=1))
    assert browser.execute_script("return document.documentElement.scrollHeight") < 10_000
    again = tomllib.loads(browser.find_element("id", "study").get_attribute("textContent"))
    assert cl.Study(**again).manifest.digest == study.manifest.digest


def test_failures_and_missing_work_are_said():
    def broken(examinee):
        raise ValueError("no <luck>")

    factors = {"test.selector": ["max_info", broken]}
    study = cl.Study(
        pool=cl.generate_pool(9),
        examinees={"n": 6},
        test={"length": 2},
        factors=factors,
        replications=2,
        trajectories=0,
    )
    text = cl.write_report(study.run(jobs=1)).read_text(encoding="utf-8")
    assert all(part in text for part in ("2 replications <a", "no &lt;luck&gt;", "No responses of examinee 1 are kept"))
    assert "UNFINISHED" in Path(cl.write_report(study.run("part", jobs=1, shard=(1, 50)))).read_text(encoding="utf-8")
