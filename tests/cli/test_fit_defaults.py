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
