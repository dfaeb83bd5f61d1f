"""From upload to download in real browsers, with the command as the judge of the numbers."""

import json
import re
import shlex
import zipfile

import pytest
from axe_playwright_python.sync_playwright import Axe
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import WebDriverWait

from sojourn.cli import main
from tests.app import files
from tests.app.running import MOMENT, PATIENCE, paused, until
from tests.browsers import program

DROP = """([name, bytes]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
    const dropped = new DragEvent("drop", { dataTransfer, bubbles: true });
    document.querySelector(".drop").dispatchEvent(dropped);
}"""


def heading(page):
    text = page.inner_text("body")
    assert "--" not in text
    return page.inner_text("h1")


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name).or_(page.get_by_role("link", name=name)).click()


def answer(page, question, *labels):
    assert question in heading(page)
    for label in labels:
        page.locator(".question").get_by_label(label).first.check()
    press(page, "Continue")


def upload(page, folder, name, content):
    (folder / name).write_bytes(content)
    with page.expect_navigation():
        page.get_by_label("Choose a file").set_input_files(folder / name)


def go_back_reload_and_cancel(page, server, last_question):
    page.go_back()
    assert last_question in heading(page)
    page.go_forward()
    before = page.inner_text("main")
    page.reload()
    assert page.inner_text("main") == before
    with paused(server):
        press(page, "Make the report")
        page.reload()
        press(page, "Cancel")
    assert "Cancelled" in page.inner_text("main")


def report(page):
    page.wait_for_selector("iframe, #choices, .question", timeout=PATIENCE * 1000)
    page.wait_for_load_state()
    assert page.title().startswith("Your report"), page.inner_text("main")
    return page.frames[1]


def download(page, folder):
    with page.expect_download() as saved:
        page.locator("a[href$=zip]").click()
    zipfile.ZipFile(saved.value.path()).extractall(folder)
    assert (folder / "command.txt").read_text() == page.text_content("code") + "\n"


def assert_the_command_agrees(folder, monkeypatch):
    """Run it where the download was unpacked, beside the user's own file."""
    monkeypatch.chdir(folder)
    _, *words = shlex.split((folder / "command.txt").read_text())
    with pytest.raises(SystemExit, match="0"):
        main([*words, "--jobs", "1"])
    (theirs,) = folder.glob("*-report")
    made = [path.relative_to(theirs) for path in theirs.rglob("[!.]*.*") if path.is_file()]
    assert len(made) > 3
    for name in made:
        own, other = (folder / name).read_bytes(), (theirs / name).read_bytes()
        if name.suffix == ".json":  # whose sentences name fields here, and flags there
            assert numbers(json.loads(own)) == numbers(json.loads(other))
        elif name.suffix == ".csv":
            assert own == other
    return " ".join(words)


def numbers(value):
    if isinstance(value, dict):
        return {name: numbers(own) for name, own in value.items()}
    if isinstance(value, list):
        return list(map(numbers, value))
    return None if isinstance(value, str) else value


def test_a_messy_diary(page, server, tmp_path, monkeypatch):
    (tmp_path / "Zoë's diary.csv").write_bytes(files.messy_diary())
    with page.expect_navigation():
        page.evaluate(DROP, ["Zoë's diary.csv", list(files.messy_diary())])
    assert files.MARKUP in page.inner_text(".question")
    answer(page, "Which entries", "Focal")
    answer(page, "Which way round", "Month first")
    page.go_back()
    answer(page, "Which way round", "Day first")
    answer(page, "When does the diary end", "On this day")
    assert "not complete" in page.inner_text(".question")
    page.fill(".question [type=date]", "2024-12-20")
    press(page, "Continue")
    focal = files.messy_diary().count(b"Focal")
    assert f"{focal} seizures" in page.get_attribute(".chart", "aria-label")
    go_back_reload_and_cancel(page, server, "When does the diary end")

    page.fill("[name=change]", "2024-05-01")
    page.get_by_role("button", name="Add another drug").click()
    for row, cells in enumerate(
        [("Clobazam", "10", "2024-05-01"), ("Clobazam", "20", "2024-09-01")]
    ):
        for label, text in zip(("Drug", "Daily dose", "Started"), cells, strict=True):
            page.get_by_label(label).nth(row).fill(text)
    with page.expect_navigation():
        bad = {"name": "bad.xlsx", "mimeType": "text/plain", "buffer": b"no workbook"}
        page.get_by_label("Use a corrected file").set_input_files(bad)
    assert "damaged" in page.get_by_role("alert").last.inner_text()
    with page.expect_navigation():
        page.get_by_label("Use a corrected file").set_input_files(tmp_path / "Zoë's diary.csv")
    press(page, "Make the report")
    text = report(page).inner_text("body")
    assert "Clobazam" in text
    assert not re.search("--[a-z]", text)
    assert_accessible(page)
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert "Clobazam" in page.inner_text("body")
    assert "Download" not in page.inner_text("body")
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    page.emulate_media(media="screen")
    download(page, tmp_path)
    assert assert_the_command_agrees(tmp_path, monkeypatch) == (
        "diary Zoë's diary.csv --change 2024-05-01 --medication typed-medication.csv "
        "--end 2024-12-20 --types Focal --date-order dmy"
    )
    press(page, "Change a choice")
    assert page.input_value("[name=change]") == "2024-05-01"


@pytest.mark.slow
def test_a_clinic(page, server, tmp_path, monkeypatch):
    upload(page, tmp_path, "clinic.csv", files.clinic())
    answer(page, "What does this file hold", "seizure diary")
    answer(page, "What does a gap", "no seizures")
    go_back_reload_and_cancel(page, server, "What does a gap")
    press(page, "Make the report")
    for who in ("Ann/1 #2", files.MARKUP):
        with report(page).expect_navigation():
            report(page).get_by_role("link", name=who).first.click()
        assert who in report(page).inner_text("header")
        with report(page).expect_navigation():
            page.evaluate("history.back()")
    download(page, tmp_path)
    assert assert_the_command_agrees(tmp_path, monkeypatch) == "diary clinic.csv --absent zero"


@pytest.mark.slow
def test_a_cohort(page, server, tmp_path, monkeypatch):
    upload(page, tmp_path, "visits.csv", files.cohort())
    answer(page, "What does this file hold", "cohort")
    answer(page, "tells the patients apart", "who")
    answer(page, "Two visits", "last")
    go_back_reload_and_cancel(page, server, "Two visits")
    page.get_by_text("More choices").click()
    page.get_by_label("Number of states").fill("2")
    page.get_by_label("Refits for intervals").fill("0")
    page.get_by_label("States alone").check()
    press(page, "Make the report")
    assert "25 patients" in report(page).inner_text("header")
    download(page, tmp_path)
    assert "--states 2 --plain" in assert_the_command_agrees(tmp_path, monkeypatch)


@pytest.mark.slow
def test_a_trial_and_a_fault_that_only_the_analysis_finds(page, tmp_path, monkeypatch):
    press(page, "A trial")
    for folded in ("Size the next trial", "More choices"):
        page.get_by_text(folded).first.click()
    page.get_by_label("No exploratory model").check()
    page.fill("[name=trials]", "0")
    press(page, "Make the report")
    page.get_by_text("This needs another look").wait_for()
    assert page.input_value("[name=trials]") == "0"
    page.fill("[name=trials]", "")
    press(page, "Make the report")
    assert "placebo" in report(page).inner_text("header")
    download(page, tmp_path)
    assert "--no-spells" in assert_the_command_agrees(tmp_path, monkeypatch)


def assert_accessible(page):
    """No serious violation, and no sideways scrolling on a phone with text at twice the size."""
    found = Axe().run(page, options={"iframes": False}).response["violations"]
    serious = [own for own in found if own["impact"] in ("serious", "critical")]
    assert [(own["id"], own["nodes"][0]["html"]) for own in serious] == []
    usual = page.viewport_size
    page.set_viewport_size({"width": 390, "height": 844})
    for size in ("200%", ""):
        page.evaluate("(size) => document.documentElement.style.fontSize = size", size)
        until(lambda: page.evaluate("document.documentElement.scrollWidth") <= 390, seconds=5)
    page.set_viewport_size(usual)


def tab_to(page, text):
    """Move on to the control with this text, which must show its focus in forced colours."""
    for _ in range(80):
        page.keyboard.press("Tab")
        own = page.evaluate("""() => {
            const control = document.activeElement;
            const { outlineStyle } = getComputedStyle(control.closest(".button") ?? control);
            return [(control.labels?.[0] ?? control).innerText.trim(), outlineStyle];
        }""")
        if own[0].startswith(text):
            assert own[1] != "none"
            return
    pytest.fail(f"{text} cannot be reached")


def enter(page, text):
    tab_to(page, text)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def test_the_pages_are_accessible_and_work_by_keyboard_alone(page, server):
    assert_accessible(page)
    page.emulate_media(forced_colors="active")
    tab_to(page, "Choose a file")
    tab_to(page, "Or paste")
    page.keyboard.press("Enter")
    tab_to(page, "Copy the cells")
    weeks = [week for week in range(1, 30) if week != 9]
    cells = "Week\tSeizures\n" + "".join(f"{n}\t{1 + n % 3}\n" for n in weeks)
    page.keyboard.insert_text(cells + "30\t</textarea>")
    enter(page, "Use these cells")
    assert heading(page) == "This needs another look"
    assert page.input_value("#cells") == cells + "30\t</textarea>"
    tab_to(page, "The cells that you pasted")
    page.keyboard.press("ControlOrMeta+A")
    page.keyboard.insert_text(cells)
    enter(page, "Use these cells")
    page.emulate_media(forced_colors="none")
    assert_accessible(page)
    tab_to(page, "There were no seizures")
    page.keyboard.press("ArrowDown")
    enter(page, "Continue")
    assert "not recorded" in page.inner_text("table")
    for folded in ("How the file is read", "More choices", "The file"):
        tab_to(page, folded)
        page.keyboard.press("Enter")
    assert_accessible(page)
    with paused(server):
        enter(page, "Make the report")
        assert_accessible(page)
        enter(page, "Cancel")
    enter(page, "Forget this file")
    assert heading(page) == "What does the record show?"


@pytest.mark.slow
def test_upload_to_download_in_firefox(server, tmp_path):
    options = webdriver.FirefoxOptions()
    options.binary_location = program("firefox-esr", "firefox")
    options.add_argument("-headless")
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(tmp_path))
    (tmp_path / "diary.csv").write_bytes(files.messy_diary())
    with webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver"))) as firefox:

        def find(path, seconds=MOMENT):
            """Selenium finds an element before the script at the page's end has run."""
            wait = WebDriverWait(firefox, seconds, 0.1)
            found = wait.until(lambda _: firefox.find_element(By.XPATH, path))
            wait.until(lambda _: firefox.execute_script("return document.readyState") == "complete")
            return found

        firefox.set_page_load_timeout(MOMENT)
        firefox.get(server.address)
        find("//input[@type='file']").send_keys(str(tmp_path / "diary.csv"))
        for label in ("Focal", "Day first", "I do not know"):
            find(f"//form[@class='question']//label[contains(., '{label}')]").click()
            find("//button[.='Continue']").click()
        find("//button[.='Make the report']").click()
        firefox.switch_to.frame(find("//iframe", PATIENCE))
        assert "diary.csv" in find("//header").text
        firefox.switch_to.default_content()
        find("//a[contains(@href, '.zip')]").click()
        until(lambda: zipfile.is_zipfile(tmp_path / "diary-report.zip"))
    saved = zipfile.ZipFile(tmp_path / "diary-report.zip")
    assert saved.read("command.txt") == b"sojourn diary diary.csv --types Focal --date-order dmy\n"
    assert b"Seizure diary report" in saved.read("report.html")
