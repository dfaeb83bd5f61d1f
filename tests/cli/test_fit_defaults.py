"""What `sojourn fit` decides when it is not told."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sojourn as sj
from sojourn.workflows.cohort import budget

INPUTS = Path(__file__).parents[1] / "faults" / "inputs"
QUICK = "--id id --jobs 1 --out out"


def results():
    return json.loads(Path("out/results.json").read_text(encoding="utf-8"))


def two_states(patients, visits, outcomes, gap, seed=0):
    """Normal outcomes in two sticky states."""
    rng = np.random.default_rng(seed)
    path = (
        rng.integers(2, size=(patients, 1)) + (rng.random((patients, visits)) < 0.15).cumsum(1)
    ) % 2
    values = gap * path.reshape(-1, 1) + rng.normal(size=(path.size, outcomes))
    keys = {"id": np.repeat(range(patients), visits), "t": np.tile(range(visits), patients)}
    return pd.DataFrame(values).add_prefix("y").assign(**keys)


def test_a_coin_flip_makes_no_states(sojourn):
    run = sojourn(f"fit {QUICK} --time t --bootstrap 0", INPUTS / "coin_flip.csv")
    assert "'fell' as binary" in run.out
    assert results()["headline"]["states"] == 2


def test_inferred_kinds_forecast_possible_values_and_refuse_nothing(sojourn):
    rng, frame = np.random.default_rng(1), two_states(30, 6, 1, 3)
    frame = frame.assign(falls=rng.poisson(0.6, 180), grade=rng.integers(3, size=180))
    frame.to_csv("visits.csv", index=False)
    fit = f"fit visits.csv {QUICK} --time t --states 2 --bootstrap 0"
    assert "'falls' as counts" in sojourn(fit).out
    assert pd.read_csv("out/forecast.csv").query("outcome != 'y0'")["q05"].min() == 0
    frame.head(3).assign(grade=[1, 3, 40], falls=[0, 1.5, 2]).to_csv("new.csv", index=False)
    run = sojourn("predict out/model.nc new.csv --jobs 1")
    assert run.status == 0
    assert "'grade' is 3" in run.out
    assert "as counts" not in sojourn(f"{fit} --kind falls=gaussian").out
    assert sojourn(f"{fit} --outcomes falls,grade --covariance diagonal").status == 0


def lowered_by_a_drug():
    """A drug that comes first in the alphabet, and lowers a score by the gap between two states."""
    frame = two_states(120, 6, 2, 3)
    frame["arm"] = np.where(frame["id"] % 2, "active", "placebo")
    frame.loc[(frame["arm"] == "active") & (frame["t"] > 0), ["y0", "y1"]] -= 3
    return frame


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (
            lambda: pd.read_csv(INPUTS / "symptomatic_drug.csv"),
            "--time year --outcomes motor,gait --continuous --allowed 1-2,2-3,3-4",
        ),
        (lowered_by_a_drug, "--time t --states 2 --continuous"),
    ],
    ids=["progressive", "recurrent"],
)
def test_a_drug_that_only_shifts_the_scores_has_no_effect_on_the_moves(
    sojourn, monkeypatch, frame, options
):
    monkeypatch.setattr(budget, "FOLDS", 1000)  # too few patients for that: no held-out scores
    frame().to_csv("trial.csv", index=False)
    sojourn(f"fit trial.csv {QUICK} --by arm --no-personal {options}")
    assert all(row["lower"] < 1 < row["upper"] for row in results()["ratios"])
    assert not any(row["lower"] < 0 < row["upper"] for row in results()["associations"])


def test_a_forecast_from_baseline_has_the_terms_of_later_visits():
    fit = sj.HMM(1, sj.Gaussian(shared="after_baseline")).given(
        mean=[0], covariance=[1], shared=[5]
    )
    assert fit.forecast(sj.Cohort.of([0.0, 0.5], [1, 1]), steps=2)["mean"].tolist() == [5] * 4


@pytest.mark.parametrize(("patients", "visits", "outcomes"), [(3, 12, 60), (6, 8, 30)])
def test_the_covariance_is_chosen_with_the_states(sojourn, patients, visits, outcomes):
    two_states(patients, visits, outcomes, 2).to_csv("wide.csv", index=False)
    sojourn(f"fit wide.csv {QUICK} --time t --states 1-3 --bootstrap 0")
    assert results()["headline"]["states"] == 2


def test_one_visit_each(sojourn):
    file = INPUTS / "one_visit.csv"
    options = "--id patient --time month --states 2 --bootstrap 0 --jobs 1 --out out"
    assert sojourn(f"fit {options}", file).status == 0
    assert sojourn("predict --jobs 1 out/model.nc", file).status == 0


@pytest.mark.parametrize("options", ["", "--continuous", "--bootstrap 0"])
def test_moves_that_were_never_seen_are_not_determined(sojourn, options):
    run = sojourn(f"fit {QUICK} --time year --kind observed {options}", INPUTS / "final_state.csv")
    assert "State 3 holds 9% of visits. How long a stay lasts is not determined." in run.out
    assert "not determined</td>" in Path("out/report.html").read_text(encoding="utf-8")
    fit = sj.load("out/model.nc")
    assert fit.durations()["estimate"].isna().tolist() == [False, False, True]
    assert fit.sojourn(1)["mean"].isna().tolist() == [False, False, True]
    assert "not determined" in repr(fit)
    first = pd.read_csv("out/forecast.csv").query("step == 1")
    assert (
        first["mean"].isna().to_numpy() == (pd.read_csv("out/patients.csv")["state"] == 3)
    ).all()


def test_a_level_that_one_patient_holds_is_not_determined(sojourn):
    frame = two_states(60, 6, 1, 100).assign(site=lambda rows: np.where(rows["id"] % 2, "a", "b"))
    frame["y0"] = np.where(frame["id"] == 0, 1, 1 + (frame["y0"] > 50))
    frame.assign(site=frame["site"].mask(frame["id"] == 0, "c")).to_csv("sites.csv", index=False)
    fit = f"fit sites.csv {QUICK} --time t --kind observed --by site --bootstrap 39"
    run = sojourn(fit)
    assert "The prior on `by` is normal" in run.out
    assert "The prior on " in Path("out/report.html").read_text(encoding="utf-8")
    assert "'c' rather than 'a', it is not known whether any move is more or less" in run.out
    assert "The ratio of the odds of moving is not determined" in run.out
    many, one = results()["ratios"][:2], results()["ratios"][2:]
    assert all(row["lower"] < 1 < row["upper"] for row in many)
    assert [row["estimate"] for row in one] == [None, None]
    assert "with no priors" in sojourn(f"{fit} --no-priors").out


def test_states_do_not_stand_in_for_own_levels(sojourn, monkeypatch):
    monkeypatch.setattr(budget, "FOLDS", 1000)
    rng = np.random.default_rng(0)
    who, level = np.repeat(range(40), 4), rng.normal(1.5, 1, 40)
    frame = {"id": who, "t": np.tile(range(4), 40), "y": rng.poisson(np.exp(level[who]))}
    pd.DataFrame(frame | {"arm": who % 2}).to_csv("trial.csv", index=False)
    sojourn(f"fit trial.csv {QUICK} --time t --kind poisson --shared arm --states 1-2")
    assert results()["headline"]["states"] == 1
    found = pd.read_csv("out/estimates.csv", index_col=0).loc["shared[arm]"]
    # The two-sample interval for the mean of the patients' own log rates.
    half = 1.96 * level.std() * np.sqrt(4 / 40)
    assert (found["upper"] - found["lower"]) / 2 == pytest.approx(half, rel=0.2)


def test_progabide_is_judged_against_the_differences_between_people(sojourn, shared):
    options = "--id subject --time period --outcomes y --kind poisson --shared trt --states 2"
    sojourn(f"fit {options} --jobs 1 --out out", shared / "data/counts/epil_thall_vail.csv")
    (found,) = results()["associations"]
    assert found["lower"] < 0 < found["upper"]
