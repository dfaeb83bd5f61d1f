"""Ordinary diaries on which a default answer could be confidently wrong."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sojourn as sj
from sojourn.report.answers import one_line
from tests.cli.conftest import sojourn  # noqa: F401
from tests.diaries import dated, diary, draw, spells

INPUTS = Path(__file__).parent / "inputs"
# Seeds of diaries whose evidence for spells is about the least that is claimed.
SOURCES = (13, 28)


def read(name, **options):
    return sj.read_diary(INPUTS / f"{name}.csv", **options)


def assess(data, **options):
    return sj.assess(data, paper=False, jobs=1, **options)


def free(assessment, periods):
    return assessment.findings.outlook.seizure_free["probability"][periods - 1]


def lines(assessment):
    return str(assessment).splitlines()


@pytest.mark.parametrize(
    ("data", "at", "truth"),
    [
        (read("spells_rarer"), "2024-12-30", 0.3),
        (diary(draw(np.r_[spells(2, 20, (12, 2) * 3), spells(2, 20, (2, 7) * 4)])), 43, 3.5),
    ],
)
def test_a_change_in_how_often_bad_spells_come_is_a_change_in_the_rate(data, at, truth):
    found = sj.change(data, at=at)
    assert found.lower < truth < found.upper
    assert abs(np.log(found.rate_ratio)) > np.log(1.5)
    assert found.within_spells[0] == pytest.approx(1, abs=0.25)


def test_a_smooth_fall_is_seldom_taken_for_a_step():
    falling = [draw(12 / 3 ** (np.arange(78) / 52), seed, size=5) for seed in range(40)]
    assert np.mean([sj.change(diary(y), at=53).verdict != "unclear" for y in falling]) <= 0.15


def test_no_seed_turns_a_claim_of_spells_into_its_denial():
    for source in SOURCES:
        counts = draw(spells(2.5, 5.5)[:40], source)
        leads = {lines(assess(diary(counts), seed=seed))[0].split(".")[0] for seed in range(3)}
        assert len({lead for lead in leads if "borderline" not in lead}) <= 1


def test_a_rising_type_is_named_beside_a_falling_total():
    first, *rest = lines(assess(read("gtc_rises", end="2026-01-04"), change="2025-07-07"))
    assert re.match(r"Seizures of all types .* less frequent .* But tonic-clonic .* more", first)
    assert rest[0].startswith("Focal aware seizures were less frequent")
    assert "before had 2, and the 26 after had 11" in rest[1]
    assert all("of any type" in line for line in rest[2:])


def test_every_answer_names_the_types_that_it_counts_and_the_others_get_a_line():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"week": range(1, 21), "absence": rng.poisson(6, 20), "myoclonic": 1})
    *answers, counted, left_out = lines(assess(sj.read_diary(table, count="absence")))
    assert all("absence seizures" in line for line in answers)
    assert counted.startswith(f"Absence seizures: {table['absence'].sum()} in all")
    assert left_out.startswith("Myoclonic seizures: 20 in all")
    assert "do not count them" in left_out


@pytest.mark.parametrize("data", [read("relapse"), diary([0] * 70 + [5, 7, 6])])
def test_a_relapse_is_not_forecast_as_the_remission_before_it(data):
    assert free(assess(data), 1) < 0.4


def test_two_free_years_forecast_a_free_month_whatever_came_before():
    logs = [read(name, end="2026-12-27") for name in ("remission14", "remission15")]
    for data in [*logs, diary(np.r_[np.resize([1, 0, 0, 0], 40), np.zeros(110)])]:
        assert free(assess(data), 4) > 0.9


def test_status_weeks_lead_and_count_in_the_verdict():
    assessment = assess(read("status_weeks"), change="2024-12-30")
    assert re.search("250 in .* 300 in .* 280 in", lines(assessment)[0])
    (change,) = assessment.findings.changes
    assert change.verdict != "fewer"
    assert change.upper > 3
    assert (change.count_before, change.count_after) == (204, 868)


def test_a_diary_that_ends_in_status_does_not_forecast_its_ordinary_weeks():
    assessment = assess(diary(np.r_[draw(np.full(50, 2.0)), 150, 200]))
    assert "150 in week 51 and 200 in week 52" in lines(assessment)[0]
    assert assessment.findings.outlook.total["mean"] > 150


def test_the_coming_week_starts_the_day_after_the_diary_ends():
    log = pd.DataFrame({"date": pd.date_range("2025-03-03", periods=9, freq="4D")})
    monday, friday = (
        read("monday", end="2024-12-30"),
        sj.read_diary(log, end="2025-04-11", layout="events"),
    )
    for data, first in ((monday, "2024-12-31"), (friday, "2025-04-12")):
        assert assess(data).forecast().iloc[0]["date"] == pd.Timestamp(first)


def test_a_line_in_an_index_leads_with_a_relapse():
    line = one_line(assess(diary([1, 0, 0, 1] * 3 + [9, 12, 8])).findings)
    assert line.startswith("The diary shows one change, from a quiet spell to a bad spell")


def test_the_index_leads_with_what_needs_attention_and_reports_keep_to_their_patient(sojourn):  # noqa: F811
    ward = pd.read_csv(INPUTS / "ward.csv").query("patient == 'P2'").assign(week=range(1, 41))
    table = pd.concat([pd.read_csv(INPUTS / "two_diaries.csv"), ward.drop(columns="date")])
    table.to_csv("all.csv", index=False)
    said = " ".join(sojourn("diary all.csv --out out").out.split())
    assert re.search(r"B: [^.]* 400 in week 13\.", said)
    assert re.search(r"P2: [^.]* upwards\. It ends at \d", said)
    total = f"{table['seizures'].sum():,} in all"
    assert total in Path("out/index.html").read_text(encoding="utf-8")
    own = [*Path("out").glob("*/report.html"), *Path("out").glob("*/results.json")]
    assert [total in file.read_text(encoding="utf-8") for file in own] == [False] * 6


def test_a_step_that_was_found_is_in_the_headline_and_the_forecast():
    counts = draw(np.repeat([12.0, 3.0], [44, 8]), size=20)
    assessment = assess(diary(counts), change=45)
    found = assessment.findings
    assert (found.changes[0].verdict, found.states, found.drift) == ("fewer", 1, None)
    assert found.spells["rate"][0] == pytest.approx(counts[44:].mean(), rel=0.2)
    assert found.outlook.total["q95"] < 28


def test_a_step_up_from_none_does_not_inflate_the_forecast():
    counts = np.r_[np.zeros(30), draw(np.full(10, 4.0))]
    total = assess(diary(counts), change=31).findings.outlook.total
    assert total["mean"] == pytest.approx(4 * counts[30:].mean(), rel=0.15)


def test_a_remission_is_no_drift_and_has_one_chance_of_none():
    said = str(assess(read("zero20")))
    assert "one change" in said
    assert "drifted" not in said
    assert "even chance of none" not in said


def test_the_gamma_globulin_step_is_not_called_drift(shared):
    data = sj.read_diary(shared / "data/counts/seizures_ivig_140.csv", exposure="hours")
    assessment = assess(data.head(60), change=28)
    assert assessment.findings.changes[0].verdict == "fewer"
    assert "step" in assessment.findings.headline.name


def test_predict_gives_the_forecast_that_diary_gave(sojourn):  # noqa: F811
    counts = draw(spells())[:30]
    dated(counts[:26]).to_csv("d.csv", index=False)
    sojourn("diary d.csv --change 2024-04-01 --out first")
    assert sojourn("predict first/model.nc d.csv --out second").status == 0
    assert Path("second/forecast.csv").read_text() == Path("first/forecast.csv").read_text()
    longer = sj.read_diary(dated(counts))
    pd.testing.assert_frame_equal(
        sj.load("first/model.nc").forecast(longer),
        assess(sj.read_diary("d.csv"), change="2024-04-01").forecast(longer),
    )
