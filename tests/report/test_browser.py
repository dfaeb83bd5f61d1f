"""The reports in headless Chromium, opened as local files."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from axe_playwright_python.sync_playwright import Axe
from matplotlib.image import imread
from playwright.sync_api import expect

import sojourn as sj
from sojourn.report import pages
from sojourn.report.cohort import cohort_page
from sojourn.report.diary import diary_page
from sojourn.report.index import Entry, index_page, summarised
from sojourn.report.palette import STATES
from studies import event_cohorts
from tests.browsers import chromium
from tests.report.records import MARKUP, PRICE, describe

PHONE = {"width": 390, "height": 844}
OPEN_ALL = "document.querySelectorAll('details').forEach((each) => (each.open = true))"
LAID_OUT = """new Promise((done) =>
    requestAnimationFrame(() => setTimeout(() => requestAnimationFrame(done))))"""
WIDTH = "document.documentElement.scrollWidth"
SMALLEST_TEXT = """Math.min(...[...document.querySelectorAll("main *")]
    .filter((each) => each.innerText).map((each) => parseFloat(getComputedStyle(each).fontSize)))"""
COLLISIONS = """[...document.querySelectorAll(".across, .down")].filter((axis) => {
    const shown = [...axis.children].filter((label) => label.style.visibility !== "hidden");
    const boxes = shown.map((label) => {
        const range = document.createRange();
        range.selectNodeContents(label);
        return (label.firstElementChild ?? range).getBoundingClientRect();
    });
    const meet = (a, b) =>
        a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    return boxes.some((box, place) => place && meet(box, boxes[place - 1]));
}).map((axis) => axis.innerText)"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page on a phone. Any error, dialog or request beyond the file fails the test."""
    page = browser.new_page(viewport=PHONE, has_touch=True)
    faults, file = [], tmp_path / "report.html"
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    local = (file.as_uri(), "blob:", "data:")
    page.on("request", lambda sent: sent.url.startswith(local) or faults.append(sent.url))

    def opened(html, address=""):
        file.write_text(html, encoding="utf-8")
        page.goto(file.as_uri() + address)
        return page

    yield opened
    page.close()
    assert faults == []


def saved(page, name):
    """The file that a button saves when it is pressed from the keyboard."""
    with page.expect_download() as download:
        page.get_by_label(name, exact=True).press("Enter")
    return download.value.path()


def clinic(get):
    return index_page(
        [
            summarised(get("drifting").findings, "x" * 120, "a/report.html"),
            summarised(get("assessment").findings, "=1+1", "b/report.html"),
            Entry(MARKUP, None, "No."),
        ]
    )


PAGES = {
    "diary": lambda get: diary_page(get("assessment").findings),
    "cohort": lambda get: cohort_page(get("cohort")),
    "index": clinic,
    "drift": lambda get: diary_page(get("drifting").findings),
    "59 outcomes": lambda get: cohort_page(get("wide_cohort")),
}


@pytest.mark.parametrize("name", PAGES)
def test_a_page_is_legible_on_a_phone_and_at_twice_the_text_size(show, request, name):
    page = show(PAGES[name](request.getfixturevalue))
    page.evaluate(OPEN_ALL)
    for size in (100, 200):
        page.add_style_tag(content=f"html {{ font-size: {size}% }}")
        page.evaluate(LAID_OUT)
        assert page.evaluate(WIDTH) <= PHONE["width"]
        assert page.evaluate(COLLISIONS) == []
    assert page.evaluate(SMALLEST_TEXT) >= 2 * 12


@pytest.mark.slow
@pytest.mark.parametrize("name", list(PAGES)[:3])
def test_axe_finds_nothing_serious_and_the_page_fits_its_paper(show, request, name):
    page = show(PAGES[name](request.getfixturevalue))
    page.evaluate(OPEN_ALL)
    page.evaluate("document.querySelector('[aria-expanded]')?.click()")
    found = Axe().run(page, options={"resultTypes": ["violations"]}).response["violations"]
    assert [each["id"] for each in found if each["impact"] in ("serious", "critical")] == []
    page.set_viewport_size({"width": 680, "height": 1000})  # A4 within its margins
    page.emulate_media(media="print")
    assert page.evaluate(WIDTH) <= 680
    assert page.locator(".tools:visible, nav:visible").count() == 0


def test_a_count_is_read_by_key_finger_or_mouse_and_saved_with_its_figure(show, assessment):
    page, diary = show(diary_page(assessment.findings)), sj.example_diary()
    chart, reading = page.locator(".chart").first, page.locator("#reading")
    for _ in range(page.locator("nav a").count() + 1):
        page.keyboard.press("Tab")
    page.keyboard.press("ArrowRight")
    expect(reading).to_contain_text(f"8 Jan 2024 Seizures: {diary['seizures'][1]:.0f}")
    page.keyboard.press("Escape")
    expect(reading).to_be_empty()
    plot = chart.locator(".plot")
    week = plot.bounding_box()["width"] / 53
    plot.tap(position={"x": 20.5 * week, "y": 50})
    expect(reading).to_contain_text("20 May 2024 Note: Not recorded")
    plot.hover(position={"x": 9.5 * week, "y": 50})
    expect(reading).to_contain_text("4 Mar 2024 Seizures: 11 Most likely: Bad spell")

    page.get_by_label("Table: The diary", exact=True).press("Enter")
    table = pd.read_csv(saved(page, "Save CSV: The diary"), parse_dates=[0])
    assert table["Week from"].tolist() == pd.to_datetime(diary["date"]).tolist()
    np.testing.assert_array_equal(table["Seizures"], diary["seizures"].astype(float))
    texts = {each.text for each in ElementTree.parse(saved(page, "Save SVG: The diary")).iter()}
    assert {"The diary", "Seizures a week", "10", "Jul", "2025", "Bad spell"} <= texts
    with saved(page, "Save PNG: The diary").open("rb") as file:
        pixels = np.rint(imread(file)[..., :3] * 255)
    assert all((pixels == list(bytes.fromhex(x[1:]))).all(axis=2).mean() > 0.01 for x in STATES[:2])

    page.emulate_media(forced_colors="active")
    key = chart.locator(".key", has_text="Bad spell").locator("i")
    expect(key).to_have_css("background-color", "rgb(230, 159, 0)")


def test_a_patients_view_holds_their_own_numbers(show, cohort, odd_names):
    page = show(cohort_page(cohort), "#patient=7")
    visits, forecast, effects = (
        pd.read_csv(saved(page, f"Save CSV: Patient 7: {name}"))
        for name in ("Visits", "Forecast", "Own level")
    )
    record = odd_names.data.to_frame().query("patient == '7'").dropna(subset=PRICE)
    np.testing.assert_array_equal(
        visits[["Month", "Dose", MARKUP, PRICE]], record[["month", "dose", MARKUP, PRICE]]
    )
    states = odd_names.decode().loc[record.index, "state"]
    assert visits["Likeliest state"].tolist() == [f"State {state}" for state in states]
    own = (
        odd_names.forecast()
        .query("patient == '7'")
        .sort_values("outcome", ascending=False, kind="stable")
    )
    np.testing.assert_allclose(
        forecast.iloc[:, 1:], own[["month", "mean", "q05", "q95"]], 0.006, 0.01
    )
    own = odd_names.personal().query("patient == '7'")
    np.testing.assert_allclose(
        effects.iloc[:, 1:], own[["estimate", "lower", "upper"]], 0.006, 0.01
    )
    page.get_by_role("img", name=re.compile(r"^Dose\.")).press("End")
    expect(page.locator("#reading")).to_contain_text(f"Dose: {record['dose'].iloc[-1]:g}")


def test_a_patients_view_and_the_list_hold_their_risks(show):
    visits, events = event_cohorts.staged(40, 2)
    data = sj.read(visits, id="id", time="year", events=events)
    model = sj.HMM(2, sj.Gaussian(), sj.ContinuousTime())
    fit = model.fit(data, starts=1, max_iter=5, tol=0, intervals="none")
    who, ended = (events["id"][events["event"].isna() == free].iloc[-1] for free in (True, False))
    page = show(cohort_page(describe(fit.estimate, data, within=2)), f"#patient={who}")
    risks = fit.risk(within=2)
    own = pd.read_csv(saved(page, f"Save CSV: Patient {who}: Risks, from the last visit"))
    shown = own["Chance"][own["Within"] == "2 years"].str.removesuffix("%").astype(float)
    expected = 100 * risks["probability"][risks["id"].astype(str) == str(who)].to_numpy()
    np.testing.assert_allclose(shown, expected, atol=0.06)
    everyone = pd.read_csv(saved(page, "Save CSV: All patients"), index_col=0)
    listed = everyone.filter(like="Risk of")
    assert listed.loc[who].tolist() == [f"{each:g}%" for each in shown]
    assert listed.loc[ended].isna().all()
    assert everyone["Had"].notna().tolist() == events["event"].notna().tolist()


def test_a_patient_is_reached_from_each_mention_stepped_from_and_returned_to(show, odd_names):
    values = odd_names.data.values.copy()
    values[odd_names.data.starts[4] + 2, 0] += 25
    result = describe(odd_names.estimate, replace(odd_names.data, values=values))
    page, who = show(cohort_page(result)), odd_names.data.ids
    name = page.locator("#chosen > h3")
    for mention in (".answers a", "#s-outlying-patients + p + div a"):
        page.locator(mention).first.press("Enter")
        expect(name).to_have_text(f"Patient {who[4]}")
        expect(name).to_be_in_viewport()
    page.press("#next", "Enter")
    expect(name).to_have_text(f"Patient {who[5]}")
    page.reload()
    expect(name).to_have_text(f"Patient {who[5]}")
    page.go_back()
    expect(name).to_have_text(f"Patient {who[4]}")
    expect(page.locator("#place")).to_have_text(f"Patient {who[4]}: 5 of 10")

    page.fill("#find", "alert")
    page.press("#find", "Enter")
    expect(name).to_have_text(f"Patient {MARKUP}")
    page.get_by_label("Filter: All patients").fill("xx")
    page.press("#next", "Enter")
    expect(name).to_have_text(f"Patient {'x' * 120}")
    assert page.evaluate(WIDTH) <= PHONE["width"]
    page.get_by_role("img", name="Each patient's path").press("End")
    page.keyboard.press("Enter")
    expect(name).to_have_text(f"Patient {who[-1]}")


def test_the_index_sorts_filters_and_saves_text_as_text(show, request):
    page = show(clinic(request.getfixturevalue))
    names = page.locator("tbody th")
    page.get_by_role("button", name="Lately").press("Enter")
    expect(names).to_have_text(["=1+1", "x" * 120, MARKUP])
    page.keyboard.press("Enter")
    expect(names).to_have_text(["x" * 120, "=1+1", MARKUP])
    table = pd.read_csv(saved(page, "Save CSV: Diary reports"))
    assert table["Patient"].tolist() == ["x" * 120, "'=1+1", MARKUP]
    assert table["Diary ends"][1] == "2025-01-05"
    page.get_by_role("searchbox").fill("no REPORT alert")
    expect(names).to_have_text([MARKUP])


def test_long_names_that_begin_alike_can_be_told_apart_on_a_phone(show):
    names = tuple(f"MDS-UPDRS part III rigidity of the {limb}" for limb in ("left arm", "left leg"))
    data = sj.Cohort.of(np.random.default_rng(0).normal(size=(40, 2)), [4] * 10, names)
    fit = sj.HMM(2, sj.Gaussian(covariance="diagonal")).fit(data, starts=1, max_iter=2, tol=0)
    page = show(cohort_page(describe(fit.estimate, data)))
    page.evaluate(LAID_OUT)
    cut = """(all) => all.map((name) =>
        name.scrollHeight > name.clientHeight + 1 || name.scrollWidth > name.clientWidth)"""
    assert page.locator(".down b", has_text="MDS").evaluate_all(cut) == [False, False]
    assert page.evaluate(COLLISIONS) == []


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_the_diarys_summary_prints_on_one_page(show, assessment, paper):
    cautions = ("A caution that is long enough to run on to a second line of the page. " * 2,) * 3
    fullest = replace(assessment.findings, cautions=cautions)
    page = show(diary_page(fullest))
    page.evaluate("document.querySelectorAll('.summary ~ *').forEach((each) => each.remove())")
    assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format=paper))) == 1


def test_the_file_of_a_table_that_was_cut_short_says_so(show):
    source = """{% extends "page.html" %}{% from "parts.html" import grid %}
        {% block content %}{{ grid(table) }}{% endblock %}"""
    template = pages.environment().from_string(source)
    context = {"title": "Risks", "subtitle": "", "today": "", "origin": pages.UNSTATED}
    page = show(template.render(context, table=pages.table({"Patient": range(250)})))
    with page.expect_download() as download:
        page.get_by_text("Save CSV of these 200 of 250 rows").click()
    assert download.value.suggested_filename == "200-of-250-rows-of-risks.csv"
    assert len(pd.read_csv(download.value.path())) == 200
