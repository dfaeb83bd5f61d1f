"""Each type's course, who needs attention, and a clinic's model."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sojourn as sj
from sojourn.analysis.clinic.kinds import convulsive, may_borrow
from sojourn.analysis.clinic.recent import recent
from tests.cli.conftest import sojourn  # noqa: F401
from tests.diaries import dated, diary, draw

INPUTS = Path(__file__).parent.parent / "faults" / "inputs"


def assess(data, **options):
    return sj.assess(data, paper=False, jobs=1, **options)


@pytest.mark.parametrize(("factor", "flag"), [(4, "worse"), (1, ""), (0.1, "better")])
def test_the_last_quarter_is_set_against_the_year_before(factor, flag):
    counts = draw(np.repeat([50, 3, 3 * factor], [10, 52, 13]), size=2)
    found = recent(diary(counts))
    assert (found.flag, found.usual_rate, found.count) == (
        flag,
        counts[10:62].mean(),
        sum(counts[62:]),
    )


def test_a_rise_in_convulsive_seizures_leads_though_the_total_fell_and_no_date_was_given():
    found = assess(sj.read_diary(INPUTS / "gtc_rises.csv", end="2026-01-04"))
    assert str(found).startswith("Tonic-clonic seizures have probably become more frequent")
    convulsive, focal = found.findings.care.types
    assert convulsive.forecast["mean"] > 0.7 * 4 * convulsive.recent.rate
    total = found.findings.outlook.total["mean"]
    assert convulsive.forecast["mean"] + focal.forecast["mean"] == pytest.approx(total, rel=0.2)


def test_a_clinic_is_ranked_and_its_model_serves_a_new_patient(sojourn):  # noqa: F811
    def patient(who, focal, convulsive):
        table = dated(draw(np.repeat(focal, 6), len(who))).rename(columns={"seizures": "focal"})
        return table.assign(id=who, gtc=np.repeat(convulsive, 6))

    calm = [patient("c" * n, [2, 2], [0, 0]) for n in range(1, 8)]
    odd = ("better", [12, 0], [0, 0]), ("=worse", [2, 12], [0, 0]), ("hidden", [9, 4], [0, 3])
    pd.concat([*calm, *(patient(*each) for each in odd)]).to_csv("all.csv", index=False)
    assert not sojourn("diary all.csv --count focal,gtc --out out --jobs 1").status
    table = pd.read_csv("out/patients.csv").fillna("")
    assert table["id"][[0, 1, 9]].tolist() == ["hidden", "'=worse", "better"]
    assert table["flag"].tolist() == ["worse", "worse", *[""] * 7, "better"]
    assert "gtc seizures" in table["reason"][0].lower()
    assert set(table["last_date"]) == {"2024-03-24"}
    assert Path("out/index.html").read_text("utf-8").count("<svg") == 10

    new = sj.read_diary(dated([0, 0]))
    alone, within = (assess(new, population=each).outlook() for each in (None, "out/population.nc"))
    assert within.total["mean"] > 1.2 * alone.total["mean"]
    with pytest.raises(sj.DataError, match="clinic's model"):
        assess(new, population=next(Path("out").glob("*/model.nc")))


def test_a_clinic_s_model_recovers_its_patients_and_yields_to_a_long_diary():
    rates = 2 * np.exp(np.random.default_rng(0).normal(0, 0.8, 100))
    clinic = sj.population(diary(draw(np.repeat(rates, 26), size=3), lengths=[26] * 100), jobs=1)
    facts = clinic.estimate.facts["clinic"]
    assert [facts[name] for name in ("median", "sd", "size")] == pytest.approx([2, 0.8, 3], rel=0.2)
    for data, days in (
        (diary(draw(np.full(15, 20.0))), 7),
        (diary(draw(np.full(15, 20 / 7)), "day"), 1),
    ):
        expected = assess(data, population=clinic).outlook().total["mean"]
        assert expected == pytest.approx(28 * data.values.mean() / days, rel=0.2)
    with pytest.raises(sj.DataError, match="10 diaries"):
        sj.population(diary([1, 2, 3, 4], lengths=[2, 2]))


@pytest.mark.parametrize(("usual", "now"), [(1, 50), (2, 70), (0, 50), (50, 20000)])
def test_no_rise_is_so_large_that_it_passes_for_a_fall(usual, now):
    found = recent(diary(np.repeat([usual, now], [52, 13])))
    assert found.flag == "worse"
    assert found.probability_better < 0.001


@pytest.mark.parametrize(
    "name", ["FBTCS", "Focal (FBTC)", "sGTCS", "T/C", "Myoclonic-tonic-clonic", "Absence to GTC"]
)
def test_tonic_clonic_seizures_are_known_by_their_usual_names(name):
    assert (convulsive(name), may_borrow(name)) == (True, False)
    assert not any(map(convulsive, ["Non-convulsive", "Non tonic-clonic", "Myoclonic", "Tic"]))


def test_a_log_s_fbtcs_are_a_type_of_their_own_and_drugs_wait_for_an_end_date():
    days = pd.date_range("2024-01-01", periods=20, freq="5D").repeat(2)
    log = sj.read_diary(pd.DataFrame({"date": days, "type": ["Focal aware", "FBTCS"] * 20}))
    assert set(log.types) == {"FBTCS", "Focal aware"}
    assert "or a drug" in str(assess(log))
