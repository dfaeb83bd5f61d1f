"""The reports in headless Chromium, opened as local files."""

import os
import re
import shutil
from dataclasses import replace

import pytest
from playwright.sync_api import sync_playwright

from sojourn.report.cohort import cohort_page
from sojourn.report.diary import diary_page
from sojourn.report.index import Entry, index_page, summarised
from tests.report.records import MARKUP

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]
PHONE = {"width": 390, "height": 844}

SMALLEST_TEXT = """Math.min(...[...document.querySelectorAll("main *")]
    .filter((each) => each.innerText).map((each) => parseFloat(getComputedStyle(each).fontSize)))"""
CROWDED_AXES = """[...document.querySelectorAll(".across")].filter((axis) => {
    const boxes = [...axis.children].map((label) => {
        const range = document.createRange();
        range.selectNodeContents(label);
        return range.getBoundingClientRect();
    });
    return boxes.some((box, place) => place && box.left < boxes[place - 1].right);
}).map((axis) => axis.innerText)"""


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs `chromium` on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page on a phone. Any error, dialog or request beyond the file fails the test."""
    page, faults, file = browser.new_page(viewport=PHONE), [], tmp_path / "report.html"
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda sent: sent.url == file.as_uri() or faults.append(sent.url))

    def opened(html):
        file.write_text(html, encoding="utf-8")
        page.goto(file.as_uri())
        return page

    yield opened
    page.close()
    assert faults == []


PAGES = {
    "diary": lambda get: diary_page(get("assessment").findings),
    "drift": lambda get: diary_page(get("drifting").findings),
    "cohort": lambda get: cohort_page(get("cohort")),
    "59 outcomes": lambda get: cohort_page(get("wide_cohort")),
    "index": lambda get: index_page(
        [
            summarised(get("assessment").findings, "x" * 120, "a/report.html"),
            Entry(MARKUP, None, "No."),
        ]
    ),
}


@pytest.mark.parametrize("name", PAGES)
def test_a_page_is_legible_on_a_phone_without_scrolling_sideways(show, request, name):
    page = show(PAGES[name](request.getfixturevalue))
    page.evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert page.evaluate(SMALLEST_TEXT) >= 12
    assert page.evaluate(CROWDED_AXES) == []


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_the_diarys_summary_prints_on_one_page(show, assessment, paper):
    cautions = ("A caution that is long enough to run on to a second line of the page. " * 2,) * 3
    fullest = replace(assessment.findings, cautions=cautions)
    page = show(diary_page(fullest))
    page.evaluate("document.querySelectorAll('.summary ~ *').forEach((each) => each.remove())")
    assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format=paper))) == 1
