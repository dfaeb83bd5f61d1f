"""Which drug went with fewer seizures, and of which type."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sojourn as sj
from sojourn.analysis.clinic.drugs import drug_effects
from sojourn.data.diary.medication import doses
from sojourn.report.drug_words import drug_answers
from sojourn.workflows.clinic.care import drug_steps
from tests.cli.conftest import sojourn  # noqa: F401
from tests.diaries import diary, draw

INPUTS = Path(__file__).parent.parent / "faults" / "inputs"
WEEK = np.arange(78)


def compared(counts, types=None, **taken):
    data = diary(counts, covariates=pd.DataFrame(taken, dtype=float))
    data = replace(data, types=None if types is None else pd.DataFrame(types))
    found = drug_effects(data, doses(data, None))
    return found, " ".join(map(str, drug_answers(found, data)))


def verdicts(table):
    told = table[table["verdict"] != "unclear"]
    return set(zip(told["drug"], told["type"], told["verdict"], strict=True))


def test_three_drugs_are_told_apart_by_type_in_a_log_with_rescue_doses(sojourn):  # noqa: F811
    files = INPUTS / "three_drugs_log.csv", "--medication", INPUTS / "three_drugs_medication.csv"
    said = " ".join(sojourn("diary --end 2025-12-28 --out out --jobs 1", *files).out.split())
    focal = ("all", "Focal aware", "Focal impaired awareness")
    assert verdicts(pd.read_csv("out/drugs.csv")) == {
        ("Cenobamate", "Tonic-clonic", "fewer"),
        *(("Clobazam", kind, "fewer") for kind in focal),
    }
    for words in ("fewer tonic-clonic seizures while on Cenobamate", "about 26 days", "49 rescue"):
        assert words in said
    assert "Doses. Levetiracetam up to 2000" in Path("out/report.html").read_text("utf-8")


def test_an_on_off_trial_gets_one_verdict_and_the_forecast_of_its_last_period():
    table = pd.read_csv(INPUTS / "nof1.csv")
    found = sj.assess(sj.read_diary(table), paper=False, jobs=1)
    on, off = table.groupby("drug")["seizures"].mean()[[1, 0]]
    assert found.drugs["verdict"].tolist() == ["fewer"]
    assert found.drugs["rate_ratio"][0] == pytest.approx(on / off, abs=0.05)
    assert found.findings.outlook.total["mean"] == pytest.approx(4 * on, rel=0.15)


def test_a_drug_taken_every_other_two_days_is_compared_by_day():
    on = np.tile([0.0, 0, 1, 1], 20)
    data = diary(draw(4 - 3 * on), "day", covariates=pd.DataFrame({"drug": on}))
    found = drug_effects(data, doses(data, None))
    plain = data.values[on == 1].mean() / data.values[on == 0].mean()
    assert found.table["rate_ratio"][0] == pytest.approx(plain, rel=0.15)
    assert found.table["verdict"][0] == "fewer"
    assert drug_steps(found, data) == ((), False)


def test_a_falling_total_does_not_hide_a_rise_in_convulsive_seizures():
    on = WEEK >= 52
    types = {"Focal": draw(np.where(on, 3, 12), size=10), "GTC": draw(np.where(on, 1.0, 0.15), 1)}
    found, said = compared(sum(types.values()), types, dose=on)
    expected = {"all": "fewer", "Focal": "fewer", "GTC": "more"}
    assert verdicts(found.table) == {("dose", *each) for each in expected.items()}
    assert said.startswith("There were more GTC seizures while on the drug.")


def test_a_rare_type_borrows_from_the_total_unless_it_is_convulsive():
    effect = np.where(WEEK >= 52, 0.25, 1)
    rare = draw(0.15 * effect, 2)
    types = {"Focal": draw(12 * effect, size=10), "Absence": rare, "Tonic-clonic": rare}
    table = compared(sum(types.values()), types, dose=WEEK >= 52)[0].table.set_index("type")
    width = table["upper"] / table["lower"]
    assert width["Absence"] < width["Tonic-clonic"]
    assert table["lower"]["Absence"] < 0.25 < table["upper"]["Absence"]


def test_two_drugs_begun_together_get_one_verdict_between_them():
    counts = draw(np.where(WEEK >= 52, 2, 8), size=10)
    found, said = compared(counts, clobazam=WEEK >= 52, valproate=WEEK >= 52)
    assert not verdicts(found.table)
    assert verdicts(found.together) == {(("clobazam", "valproate"), "all", "fewer")}
    assert "cannot be told apart" in said


def test_a_rise_in_convulsive_seizures_after_one_drug_replaced_another_is_told():
    on = WEEK >= 40
    types = {"Focal": draw(np.full(78, 5.0), size=10), "GTC": draw(np.where(on, 1.0, 0.15), 1)}
    found, said = compared(sum(types.values()), types, valproate=~on, lamotrigine=on)
    assert verdicts(found.together) == {(("lamotrigine",), "GTC", "more")}
    assert said.startswith(
        "There were more GTC seizures while on lamotrigine in place of valproate"
    )


def test_a_drug_begun_after_a_bad_month_is_not_credited_with_its_end():
    counts = draw(np.where((WEEK >= 8) & (WEEK < 12), 20, 4), size=10)
    assert counts[12:].mean() < 0.6 * counts[:12].mean()
    assert not verdicts(compared(counts, dose=WEEK >= 12)[0].table)


def test_a_remission_on_a_drug_is_not_held_back_by_the_prior():
    found, _ = compared(draw(np.where(WEEK >= 52, 0, 6)), dose=WEEK >= 52)
    assert found.table["upper"][0] < 0.1


def test_a_raised_dose_is_compared_with_the_lower_and_a_brief_drug_is_not_judged():
    counts = draw(np.where(WEEK >= 40, 100, 300), size=30)
    found, said = compared(counts, valproate=np.where(WEEK >= 40, 1500, 1000), clobazam=WEEK > 75)
    assert found.table["lower"][0] < 1 / 3 < found.table["upper"][0]
    assert "on valproate at 1500 than at 1000" in said
    assert "Too briefly on or off, and so not compared: clobazam" in said


def test_an_unclear_rise_in_dose_is_not_worded_as_the_drug_against_none():
    _, said = compared(draw(np.full(78, 2)), levetiracetam=np.where(WEEK < 39, 1000, 1500))
    assert "differed while on levetiracetam at 1500 against 1000." in said
