"""Each remedy that a reader's error offers gives the right result."""

import ast
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pytest

import sojourn.data
from sojourn.data.diary.read import read_diary
from sojourn.data.visits.read import read
from sojourn.errors import DataError
from sojourn.wording import for_command
from tests.data.files import INPUTS, nan, write

WITHOUT = object()  # the remedy is to leave the option out


class Case(NamedTuple):
    """An input that is refused. `remedies` has each option, as the message spells it, with the
    outcome's values that should follow and any value that only the user can know."""

    code: str
    source: Any
    remedies: dict[str, Any]
    options: dict[str, Any] = {}  # noqa: RUF012
    reader: Any = read_diary


def given(value, expected, **more):
    return {"value": value, "expected": expected, "more": more}


WEEKS = {"week": [1, 2, 3], "seizures": [4, 0, 1]}
LOG = {"date": ["2026-03-02", "2026-03-03", "2026-03-16"]}
WIDE = {"y1": [5, 3], "y2": [3, 5], "y3": [3, 0], "y4": [2, 1], "arm": "a", "code": ["q", "r"]}
BY_PATIENT = [5, 3, 3, 2, 3, 5, 0, 1]
TWICE = {"id": 1, "t": [1, 2, 2, 3], "y": [5, 6, 7, 8]}
SPARSE = {"date": ["2026-03-02", "2026-03-04", "2026-03-07", "2026-03-09", "2026-03-13"]}
VISITS = {"id": "id", "time": "t"}

CASES = [
    Case(
        "wide-without-id",
        WIDE,
        {
            "--id code": BY_PATIENT,
            "--layout wide": BY_PATIENT,
            "--time": given("code", [5, 3], count="y1", source=WIDE | {"code": [1, 2]}),
        },
    ),
    Case(
        "count-in-wide",
        WIDE,
        {"--count": given(WITHOUT, BY_PATIENT, id="code"), "--layout counts": [5, 3]},
        {"count": "y1"},
    ),
    Case(
        "which-count",
        {"day": [1, 2], "tonic": [1, 0], "absence": [4, 2]},
        {"--count tonic": [1, 0], "--count tonic,absence": [5, 2]},
    ),
    Case(
        "which-count",
        {"id": [7], "tonic_w1": 1, "tonic_w2": 2, "drop_w1": 3, "drop_w2": 4},
        {"--count tonic": [1, 2]},
    ),
    Case("which-count", {"night seizures": [1, 0, 0]} | WEEKS, {"--count seizures": [4, 0, 1]}),
    Case("which-column", {"year": [2024, 2024, 2025]} | WEEKS, {"--time week": [4, 0, 1]}),
    Case(
        "total-and-parts",
        WEEKS | {"total": [5, 0, 1]},
        {"--count total": [5, 0, 1]},
        {"count": "seizures,total"},
    ),
    Case(
        "total-below-parts",
        {"week": 1, "type": ["total", "tonic"], "n": [2, 3]},
        {"--types": given("tonic", [3])},
    ),
    Case(
        "which-column",
        LOG | {"seen": ["2026-04-01", "2026-04-09", "2026-04-09"]},
        {"--time date": [2, 0, 1]},
    ),
    Case(
        "count-or-log",
        LOG | {"seizure_trigger": [2, 3, 2]},
        {
            "--layout events": [2, 0, 1],
            "--count seizure_trigger": given(None, [5, 0, 2], period="week"),
        },
        {"absent": "zero"},
    ),
    Case(
        "absent-periods",
        {"week": [1, 2, 4], "n": [1, 2, 3]},
        {"--absent zero": [1, 2, 0, 3], "--absent missing": [1, 2, nan, 3]},
    ),
    Case(
        "blank-counts",
        {"day": range(8), "n": [2, nan, nan, 1, nan, nan, 3, nan]},
        {
            "--absent zero": [2, 0, 0, 1, 0, 0, 3, nan],
            "--absent missing": [2, nan, nan, 1, nan, nan, 3, nan],
        },
    ),
    Case(
        "no-rhythm",
        SPARSE | {"n": [1, 0, 2, 3, 4]},
        {"--absent zero": [3, 7], "--absent missing": [3, 7]},
        {"period": "week"},
    ),
    Case(
        "same-period",
        {"week": [1, 1, 2, 2], "pt": list("abab"), "n": [1, 2, 0, 4]},
        {
            "--id pt": [1, 0, 2, 4],
            "--type-column pt": given(None, [3, 4], types="all"),
            "--types all": given(None, [3, 4], type_column="pt"),
            "--layout events": [3, 4],
        },
    ),
    Case("several-people", LOG | {"name": list("aba")}, {"--id name": [1, 0, 1, 1]}),
    Case(
        "which-types",
        LOG | {"type": ["tonic", "missed dose", "absence"]},
        {"--types absence,tonic": [1, 0, 1], "--types all": [2, 0, 1]},
    ),
    Case(
        "no-such-type",
        LOG | {"type": ["tonic", "tonic", "absence"]},
        {"--types": given("ton*", [2, 0, 0])},
        {"types": "ton"},
    ),
    Case(
        "no-type-column",
        LOG | {"x": list("aab")},
        {"--types": given(WITHOUT, [2, 0, 1]), "--type-column": given("x", [2, 0, 0])},
        {"types": "a"},
    ),
    Case(
        "no-count",
        {
            "date": pd.date_range("2026-03-02", periods=6),
            "severity": 2,
            "type": ["tonic", None] * 3,
        },
        {"--count": given("severity", [2] * 6), "--layout events": [6], '--types "*"': [3]},
    ),
    Case(
        "no-count",
        {"on": ["Week 1", "Week 3"]},
        {
            "--time": given("on", [1, 0, 1], layout="events"),
            "--count": given("x", [4, 2], source={"x": [4, 2]}),
        },
    ),
    Case(
        "no-time",
        {"on": ["Week 1", "Week 3"], "n": [4, 2]},
        {"--time": given("on", [4, 0, 2])},
        {"layout": "events"},
    ),
    Case(
        "absent-in-log",
        LOG,
        {"--not-kept": given("2026-03-09..2026-03-15", [2, nan, 1], absent=None)},
        {"absent": "missing"},
    ),
    Case(
        "exposure-in-log",
        LOG | {"hours": 8, "dose": 1},
        {
            "--count": given("dose", [2, nan, 1], period="week", absent="missing"),
            "--not-kept": given("2026-03-09..2026-03-15", [2, nan, 1], exposure=None),
        },
        {"exposure": "hours"},
    ),
    Case(
        "bursts",
        INPUTS / "alarm_bursts.csv",
        {"--same-within 60": [3, 3], "--same-within 0": [24, 24]},
        {"period": "month"},
    ),
    Case(
        "maybe-no-seizure",
        LOG | {"note": ["", "first after 9 seizure free days", ""]},
        {"--types all": [2, 0, 1]},
    ),
    Case(
        "missing-code",
        {"week": range(4), "n": [1, 999, 0, 999]},
        {"--missing 999": [1, nan, 0, nan], "--missing NA": [1, 999, 0, 999]},
    ),
    Case(
        "missing-code",
        {"week": range(4), "n": [888, 999, 1, 999]},
        {"--missing 888,999": [nan, nan, 1, nan], "--missing 888,NA": [nan, 999, 1, 999]},
        {"missing": 888},
    ),
    Case(
        "partial-date",
        INPUTS / "sdtm_dtc.csv",
        {
            "--period month": [2, 3, 1],
            "--step month": given(
                None,
                [1, 2],
                reader=read,
                time="t",
                source={"t": ["2024-01-09", "2024-02"], "y": [1, 2]},
            ),
        },
    ),
    Case(
        "date-order",
        {"date": ["01/02/2026", "02/01/2026"], "n": [1, 2]},
        {"--date-order dmy": [2, 1], "--date-order mdy": [1, 2]},
        {"period": "month", "absent": "zero"},
    ),
    Case(
        "decimal-mark",
        "t;y\n1;1.200\n",
        {"--decimal .": [1.2], "--decimal ,": [1200]},
        {"time": "t"},
        read,
    ),
    Case("cannot-regroup", WEEKS, {"--period": given(WITHOUT, [4, 0, 1])}, {"period": "month"}),
    Case(
        "no-unit",
        {"t": range(0, 12, 2), "n": range(6)},
        {"--period": given(WITHOUT, range(6))},
        {"period": "week"},
    ),
    Case(
        "outside-span",
        WEEKS,
        {"--start": given(2, [0, 1]), "--end": given(3, [0, 1], start=2)},
        {"start": 9},
    ),
    Case("same-time", TWICE, {"--collisions last": [5, 7, 8]}, VISITS, read),
    Case(
        "same-step",
        TWICE | {"t": [1, 2, 2.25, 3]},
        {
            "--collisions last": [5, 7, 8],
            "--collisions mean": [5, 6.5, 8],
            "--step": given(WITHOUT, [5, nan, nan, nan, 6, 7, nan, nan, 8]),
        },
        VISITS | {"step": 1},
        read,
    ),
    Case(
        "several-people",
        {"patient": list("abab"), "t": [1, 1, 2, 2], "y": [1, 2, 3, 4]},
        {"--id patient": [1, 3, 2, 4]},
        {"time": "t"},
        read,
    ),
    Case(
        "same-test",
        {"t": [1, 1, 1], "test": list("aab"), "value": [1, 2, 3]},
        {"--collisions last": [2, 3]},
        {"time": "t"},
        read,
    ),
    Case(
        "no-outcome",
        {"t": [1, 2], "aid": ["cane", "frame"]},
        {"--outcomes": given("aid", [0, 1])},
        {"time": "t"},
        read,
    ),
    Case(
        "no-id",
        {"who": list("ab"), "y": [1, 2]},
        {"--patient": given(WITHOUT, [1, 2]), "--id": given("who", [2])},
        {"patient": "b"},
        read,
    ),
]
# These say only that the option's own value is wrong, or are followed in other files.
ELSEWHERE = {
    *("bad-choice", "bad-date-option", "bad-period-option", "bad-seconds", "bad-step"),
    *("bad-stretch", "far-span", "no-such-column", "two-roles", "encoding", "which-sheet"),
    *("no-end", "other-exposure", "other-step", "moves-step"),
    *("which-censored", "no-event-column", "no-event-time", "no-event", "bad-dropout"),
}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.code)
def test_every_option_on_offer_gives_the_right_values(tmp_path, case):
    source = write(tmp_path, case.source) if isinstance(case.source, str) else case.source
    with pytest.raises(DataError) as caught:
        case.reader(source, **case.options)
    assert caught.value.code == case.code, for_command(str(caught.value))
    offered = {option.worded("command"): option for option in caught.value.options}
    assert set(offered) == set(case.remedies)
    for spelling, remedy in case.remedies.items():
        option = offered[spelling]
        remedy = remedy if isinstance(remedy, dict) else given(None, remedy)
        value = option.value if remedy["value"] is None else remedy["value"]
        options = case.options | {option.name: None if value is WITHOUT else value} | remedy["more"]
        cohort = options.pop("reader", case.reader)(options.pop("source", source), **options)
        np.testing.assert_array_equal(cohort.values.ravel(), remedy["expected"], spelling)


def test_no_error_offers_an_option_that_is_not_followed_here():
    offering = set()
    for path in Path(sojourn.data.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            text = ast.unparse(node) if isinstance(node, ast.Raise | ast.Return) else ""
            if re.search(r"\{--|Option", text):
                offering |= set(re.findall(r"code='([\w-]+)'", text))
    assert offering - ELSEWHERE <= {case.code for case in CASES}


def test_a_test_named_in_another_way_is_never_offered_up_to_collisions():
    table = {"id": 1, "t": [1, 1, 2, 2], "what": ["gait", "tremor"] * 2, "y": [1, 2, 3, 4]}
    with pytest.raises(DataError, match="head it 'test'") as caught:
        read(table, **VISITS)
    assert not caught.value.options
    renamed = pd.DataFrame(table).rename(columns={"what": "test", "y": "value"})
    assert read(renamed, **VISITS).values.tolist() == [[1, 2], [3, 4]]
