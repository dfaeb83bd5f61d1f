"""What the page asks, and what its form and its command line make of the answers."""

import io
import re
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyreadstat
import pytest
import typer.main
from hypothesis import given
from hypothesis import strategies as st

from sojourn.app import fields, worker
from sojourn.app.examples import EXAMPLES, example
from sojourn.app.order import COMMANDS, Order, parameters, windows_quoted
from sojourn.app.reading import read
from sojourn.cli import commands
from sojourn.clinical.examples import example_diary
from sojourn.data.diary.read import read_diary
from sojourn.data.formats.upload import Upload
from sojourn.kernels import cache
from sojourn.wording import ON_PAGE, Message, for_command

FLAG = re.compile(r"--[a-z]|\b[a-z_]+='")
WEEKS = "date,seizures\n" + "".join(f"2024-01-{day:02},{day % 5}\n" for day in range(1, 30, 7))
DAYS = [f"2024-01-{day:02}" for day in sorted([*range(1, 29, 3), *range(1, 19)])]


def order_of(text, command="diary", name="file.csv", **choices):
    content = text if isinstance(text, bytes) else text.encode()
    chosen = {option: (value,) for option, value in choices.items()}
    return Order({"file": Upload(name, content)}, command, chosen)


def answered(order, words, *entered):
    reading = read(order)
    question = reading.question
    said = [question.heading, question.text, *(answer.label for answer in question.answers)]
    assert not FLAG.search(" ".join(said))
    (place,) = (at for at, answer in enumerate(question.answers) if words in answer.label)
    return question.answered(reading.order, place, list(entered))


def workbook():
    with pd.ExcelWriter(content := io.BytesIO()) as book:
        for sheet, weeks in (("Last year", 5), ("This year", 7)):
            example_diary().head(weeks).to_excel(book, sheet_name=sheet, index=False)
    return content.getvalue()


CASES = {
    "date order": (
        order_of("date,seizures\n01/02/2024,1\n02/02/2024,0\n03/02/2024,4\n"),
        [("Day first",)],
        "--date-order dmy",
    ),
    "absent": (
        order_of("week,seizures\n1,2\n2,1\n5,3\n6,1\n"),
        [("no seizures",)],
        "--absent zero",
    ),
    "counts": (
        order_of("week,tonic,drop attacks\n1,2,0\n2,0,1\n"),
        [("These", "tonic", "drop attacks")],
        "--count 'tonic,drop attacks'",
    ),
    "times": (
        order_of(
            "start date,end date,seizures\n2024-01-01,2024-01-07,0\n2024-01-08,2024-01-14,2\n"
        ),
        [("start date",)],
        "--time 'start date'",
    ),
    "sheet": (order_of(workbook(), name="file.xlsx"), [("This year",)], "--sheet 'This year'"),
    "end": (order_of("\n".join(["date", *DAYS])), [("this day", "2024-02-09")], "--end 2024-02-09"),
    "no end": (order_of("\n".join(["date", *DAYS])), [("do not know",)], "file.csv"),
    "gap": (
        order_of("\n".join(["date", *DAYS, "2024-09-01", "2024-09-02"]), end="2024-09-03"),
        [("nobody kept",)],
        "--not-kept 2024-01-29..2024-08-31",
    ),
    "exposure": (
        order_of("day,seizures,hours\n1,2,8\n2,1,16\n3,0,4\n"),
        [("Yes",)],
        "--exposure hours",
    ),
    "events": (
        order_of("id,year,gait\n1,0,1\n1,1,2\n2,0,4\n2,1,3\n", "fit").with_file(
            "events", Upload("ends.csv", b"id,a,b,event\n1,2,7,death\n2,3,8,\n")
        ),
        [("b",)],
        "--events ends.csv --event-time b",
    ),
    "trial": (
        replace(example("trial"), command=None, choices={}),
        [("trial",), ("arm",), ("First treated", "9"), ("placebo",)],
        "--id patient --time week --arm arm --control placebo --start 9",
    ),
    "cohort": (
        order_of("who,month,gait\na,0,1\na,6,2\nb,0,4\nb,6,3\nb,6,5\n", None),
        [("cohort",), ("who",), ("last",)],
        "--id who --time month --collisions last",
    ),
}


@pytest.mark.parametrize(("order", "answers", "ending"), CASES.values(), ids=CASES)
def test_an_answer_settles_what_was_ambiguous(order, answers, ending):
    for answer in answers:
        order = answered(order, *answer)
    reading = read(order)
    assert reading.question is None
    assert reading.order.command_line().endswith(ending)


def test_every_wording_of_an_entry_is_offered_and_counts_if_ticked():
    kinds = ["Focal", "Headache", "Big one, fell", "Focal"] * 7
    rows = [f'{day},"{kind}"' for day, kind in zip(DAYS, kinds, strict=True)]
    order = order_of("\n".join(["date,type", *rows]), end="2024-01-28")
    ticks = read(order).question.answers[0].ticks
    assert list(ticks.values()) == [
        "Focal (14 rows)",
        "Headache (7 rows)",
        "Big one, fell (7 rows)",
    ]
    order = answered(order, "These", *(value for value in ticks if value != "Headache"))
    assert "21 seizures" in read(order).preview.charts[0].description


def test_only_a_plain_diary_goes_unasked():
    assert read(order_of(WEEKS, None)).order.command == "diary"
    for other in ("visit,score\n1,3\n2,4\n", "patient,week,seizures\n1,1,3\n2,1,4\n"):
        assert read(order_of(other, None)).question.heading == "What does this file hold?"


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("file.csv", WEEKS.replace(",3", ",lots").encode(), "Row 3"),
        ("file.csv", b"", "empty"),
        ("file.xlsx", b"PK\x03\x04 cut short", "damaged"),
        ("file.parquet", b"PAR1", "damaged"),
        ("file.sav", bytes(range(256)), "damaged"),
    ],
)
def test_a_bad_file_gives_a_message_and_keeps_the_choices(name, content, said):
    order = order_of(WEEKS, change="2024-01-15").with_file("file", Upload(name, content))
    reading = read(order)
    assert said in reading.question.text
    assert reading.order.choices == {"change": ("2024-01-15",)}
    assert read(reading.order.with_file("file", Upload("good.csv", WEEKS.encode()))).preview


@pytest.mark.parametrize(
    ("ending", "write"),
    [
        ("xlsx", lambda table, path: table.to_excel(path, index=False)),
        ("parquet", pd.DataFrame.to_parquet),
        ("sav", pyreadstat.write_sav),
        ("dta", pyreadstat.write_dta),
    ],
)
def test_a_file_in_memory_reads_as_it_does_on_disk(ending, write, tmp_path):
    write(example_diary().astype({"seizures": float}), path := tmp_path / f"diary.{ending}")
    held = read_diary(Upload(path.name, path.read_bytes()))
    pd.testing.assert_frame_equal(held.to_frame(), read_diary(path).to_frame())


def test_typed_medicines_become_a_file_and_a_fault_names_the_medicine():
    form = {
        "fields": ["medication"],
        "medicine-drug": ["Clobazam", "", "Valproate, slow"],
        "medicine-dose": ["10 mg twice daily", "", "some"],
        "medicine-start": ["2024-01-08", "", "2024-01-15"],
    }
    order = fields.filled(order_of(WEEKS), form)
    assert read(order).question.text.startswith("The dose of medicine 2 holds 'some'")
    order = fields.filled(order, form | {"medicine-dose": ["10", "", "500"]})
    assert "Clobazam and Valproate, slow" in read(order).preview.notes[-1]
    assert "medication" not in fields.filled(order, {"fields": ["medication"]}).files


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_has_one_field_and_none_names_a_flag(command):
    every = [own for part in fields.sections(order_of("", command), []) for own in part.fields]
    assert sorted(own.name for own in every) == sorted(parameters(command))
    assert not FLAG.search(" ".join(f"{own.label} {own.hint}" for own in every))


@given(st.sampled_from(list(COMMANDS)), st.data())
def test_the_terminal_parses_the_shown_command_into_what_the_page_ran(command, data):
    texts = {bool: st.sampled_from(["yes", "no"]), str: st.text(min_size=1)}
    order = order_of("", command, name="-a b.csv")
    for name in data.draw(st.sets(st.sampled_from(list(order.parameters)))):
        own = order.parameters[name]
        if own.type is Path:
            order = order.with_file(name, Upload(f"{name}.csv", b""))
        else:
            values = st.lists(
                texts.get(own.type, st.integers(-9, 9).map(str)), min_size=1, max_size=3
            )
            order = order.choosing(
                {name: tuple(data.draw(values)[: None if own.repeatable else 1])}
            )
    parser = PARSERS[command]
    parsed = parser.make_context(command, order.arguments()[1:]).params
    for name, value in order.given().items():
        if isinstance(value, Upload):
            assert Path(parsed[name]) == Path(value.name)
        else:
            assert (
                list(parsed[name]) or None if type(parsed[name]) is tuple else parsed[name]
            ) == value


PARSERS = typer.main.get_command(commands.app).commands


def test_windows_gets_double_quotes():
    words = ["2024-01-01", "a,b", "my diary.csv", "R&D"]
    assert list(map(windows_quoted, words)) == ["2024-01-01", '"a,b"', '"my diary.csv"', '"R&D"']


def test_powershell_expands_nothing_in_a_heading():
    words = ["cost $(date)", "a`n", "\u201cx\u201d"]
    assert list(map(windows_quoted, words)) == ['"cost `$(date)"', '"a``n"', '"`\u201cx`\u201d"']


def test_a_number_that_is_none_is_refused_by_its_label():
    assert "“Number of states” must be" in read(order_of(WEEKS, states="two")).question.text


def test_an_example_in_a_message_is_not_offered_as_an_answer():
    question = read(order_of(WEEKS, not_kept="2024-01-08..2024-01-01")).question
    assert "not a stretch" in question.text
    assert question.answers == []


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_is_ready_to_run(name):
    reading = read(example(name))
    assert reading.question is None
    assert reading.preview.charts


def test_another_command_starts_from_no_choices_but_how_the_file_opens():
    order = replace(order_of(WEEKS, states="2", decimal=","), answered=frozenset({"end"}))
    assert fields.filled(order, {"command": ["fit"]}) == order_of(WEEKS, "fit", decimal=",")


def test_reports_for_the_page_name_fields(monkeypatch):
    monkeypatch.setenv(ON_PAGE, "diary")
    message = Message("Give {--end} or {--date-order=dmy}.")
    assert for_command(message) == "Give “Last day” or “Order of dates: day first”."


def test_compiling_ahead_runs_each_example_once(monkeypatch, tmp_path):
    ran = []
    monkeypatch.setattr(worker, "_settle", lambda: None)
    monkeypatch.setattr(worker.psutil.Process, "nice", lambda *_: None)
    monkeypatch.setattr(cache, "folder", lambda: tmp_path)
    monkeypatch.setattr(Order, "run", lambda order: ran.append(order.files["file"].name))
    worker.compile_ahead()
    worker.compile_ahead()
    assert ran == [f"simulated-{name}.csv" for name in EXAMPLES]


def test_the_time_of_an_event_is_not_looked_for_in_the_patients_or_the_events():
    rows = "".join(f"{n // 3},{n % 3},{n % 7},died,{3 + n // 3}\n" for n in range(30))
    order = order_of("id,year,y,status,until\n" + rows, "fit", id="id", time="year", event="status")
    assert [answer.label for answer in read(order).question.answers] == ["year", "y", "until"]
