"""Prevalence, and outcomes outside the model by state, against plain counts and known truth."""

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, stats

import sojourn as sj

MATRIX = np.array([[0.85, 0.15], [0.1, 0.9]])
BLURRED = sj.HMM(2, sj.Gaussian()).given(
    mean=[0, 1.5], covariance=[1, 1], transition=MATRIX, initial=[0.7, 0.3]
)
SEEN = sj.HMM(2, sj.Observed()).given(transition=MATRIX, initial=[0.7, 0.3])
CHANCE = np.array([0.02, 0.25])


def with_falls(fit, patients, seed=0):
    frame = fit.simulate(patients, 8, seed=seed).to_frame()
    fell = np.random.default_rng(seed + 99).random(len(frame)) < CHANCE[frame["true_state"] - 1]
    return frame.assign(fell=np.where(fell, "yes", "no"), weight=70 + 5 * frame["true_state"])


def read(frame, **options):
    return sj.read(frame, id="patient", time="time", outcomes=frame.columns[2], **options)


def test_certain_states_give_plain_shares_and_kaplan_and_meier():
    frame = with_falls(SEEN, 60)
    frame = frame[frame["time"] <= 4 + frame["patient"] % 5]
    fell, data = frame["fell"] == "yes", read(frame)
    assert SEEN.by_state("fell", data)["estimate"].tolist() == pytest.approx(
        fell.groupby(frame["observed"]).mean()
    )
    first = frame["time"].where(fell).groupby(frame["patient"]).transform("min")
    wait = first.fillna(frame.groupby("patient")["time"].transform("max")) - frame["time"]
    found = SEEN.time_until("fell", [3, 50], data)
    for state in (1, 2):
        own = (wait > 0) & (frame["observed"] == state)
        curve = stats.ecdf(stats.CensoredData.right_censored(wait[own], first[own].isna())).cdf
        assert found["probability"][2 * state - 2] == pytest.approx(curve.evaluate(3))
    assert found["median"][2] == curve.quantiles[curve.probabilities >= 0.5][0]
    assert np.isnan(found["probability"][1])  # nobody was followed for so long


def test_uncertain_states_are_not_pulled_together():
    data = read(with_falls(BLURRED, 3000))
    found = BLURRED.by_state(["fell", "weight"], data)
    assert found["measure"].tolist() == ["share", "share", "mean", "mean"]
    assert found["estimate"].tolist() == pytest.approx([*CHANCE, 75, 80], rel=0.003, abs=0.012)
    spared = np.linalg.matrix_power(MATRIX * (1 - CHANCE), 3).sum(axis=1)
    assert BLURRED.time_until("fell", 3, data)["probability"].tolist() == pytest.approx(
        1 - spared, abs=0.03
    )


def test_intervals_cover_the_truth():
    tables = [BLURRED.by_state("fell", read(with_falls(BLURRED, 80, seed))) for seed in range(40)]
    covered = np.mean([(x["lower"] <= CHANCE) & (x["upper"] >= CHANCE) for x in tables])
    assert covered >= 0.9
    assert np.mean([x["upper"] - x["lower"] for x in tables]) < 0.13


def test_intervals_allow_for_the_states_being_estimated(tmp_path):
    data = read(with_falls(BLURRED, 100))
    fit = sj.HMM(2, sj.Gaussian()).fit(data, starts=1)
    known = sj.HMM(2, sj.Gaussian()).given(**{name: x.values for name, x in fit.params.items()})
    found, narrow = fit.by_state("weight"), known.by_state("weight", data)
    assert found["estimate"].tolist() == pytest.approx(narrow["estimate"])
    assert (found["upper"] - found["lower"]).sum() > 1.2 * (narrow["upper"] - narrow["lower"]).sum()
    fit.save(tmp_path / "model.nc")  # with no draws, and no data to get them from
    loaded = sj.load(tmp_path / "model.nc")
    for table in (loaded.by_state(["fell", "weight"], data), loaded.time_until("fell", 2, data)):
        assert table[["lower", "upper"]].isna().all(axis=None)


def test_events_have_rates_and_compete():
    frame = pd.DataFrame(
        {"patient": [1, 1, 2, 2, 3, 4], "time": [0, 1.5, 0, 1, 0, 0], "state": [1, 2, 1, 1, 2, 1]}
    )
    events = pd.DataFrame(
        {"patient": [1, 2, 3, 4], "time": [2, 4, 1, 3], "event": ["fall", None, "death", "fall"]}
    )
    data = read(frame, events=events)
    fit = sj.HMM(2, sj.Observed(), sj.ContinuousTime()).given(intensity=[[-0.2, 0.2], [0.1, -0.1]])
    rates = fit.by_state(data=data).set_index(["outcome", "state"])
    assert rates["estimate"].tolist() == pytest.approx([0, 1 / 1.5, 1 / 8.5, 1 / 1.5], abs=1e-6)
    assert rates["upper"].iloc[0] == pytest.approx(-np.log(0.025) / 8.5, rel=1e-4)
    # From state 1 the waits are 2 (a fall), 3 (a fall), 3 and 4. From state 2, a fall and a death.
    assert fit.time_until("fall", 3, data)["probability"].tolist() == pytest.approx([0.5, 0.5])
    with pytest.raises(sj.DataError, match="neither an event nor a column"):
        fit.by_state("stroke", data)


def test_prevalence_meets_a_true_model_though_follow_up_varies():
    intensity = np.array([[-0.25, 0.2, 0.05], [0.1, -0.4, 0.3], [0, 0, 0]])
    fit = sj.HMM(3, sj.Observed(), sj.ContinuousTime(death=3, first_state=1)).given(
        intensity=intensity
    )
    frame = fit.simulate(4000, 9).to_frame()
    data = read(frame[frame["time"] <= 2 + frame["patient"] % 8])
    found = fit.prevalence(data, [6])
    assert found["expected"].tolist() == pytest.approx(linalg.expm(6 * intensity)[0])
    assert found["observed"].tolist() == pytest.approx(found["expected"], abs=0.025)
    assert found["count"][2] / found["patients"][2] > found["expected"][2] + 0.1
    assert len(fit.plot.prevalence(data).lines) >= 3
