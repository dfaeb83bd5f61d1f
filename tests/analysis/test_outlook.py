from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sojourn as sj
from tests.diaries import diary, draw, spells

RATE, MOVES = np.array([0.2, 4.0]), np.array([[0.85, 0.15], [0.3, 0.7]])
FIT = sj.HMM(2, sj.Poisson()).given(rate=RATE, transition=MOVES, initial=[0.5, 0.5])
PAST = diary([5, 3, 0, 1])


def test_total_and_seizure_free_runs_match_every_path_enumerated():
    coming = FIT.decode(PAST)[["p_1", "p_2"]].to_numpy()[-1] @ MOVES
    paths = np.array(list(product(range(2), repeat=4)))
    chance = coming[paths[:, 0]] * MOVES[paths[:, :-1], paths[:, 1:]].prod(axis=1)
    means = np.cumsum(RATE[paths], axis=1)
    cdf = chance @ stats.poisson.cdf(np.arange(60), means[:, -1:])
    found = FIT.outlook(PAST)
    assert found.periods == 4
    assert found.seizure_free.probability[:4].tolist() == pytest.approx(
        chance @ np.exp(-means), abs=0.01
    )
    assert found.total["mean"] == pytest.approx(chance @ means[:, -1], rel=0.03)
    for name, level in (("q05", 0.05), ("q50", 0.5), ("q95", 0.95)):
        assert found.total[name] == pytest.approx(np.searchsorted(cdf, level), abs=1)


def test_its_forecast_is_the_exact_one():
    found, exact = FIT.outlook(PAST).forecast, FIT.forecast(PAST, steps=4)
    assert found["mean"].tolist() == pytest.approx(exact["mean"].tolist(), rel=0.03)
    assert (found.q95 - exact.q95).abs().max() <= 1


@pytest.mark.parametrize(("unit", "periods"), [("day", 28), ("week", 4), ("month", 1)])
def test_a_month_follows_the_period(unit, periods):
    assert FIT.outlook(diary([1, 0], unit)).periods == periods


def test_many_patients_are_refused():
    with pytest.raises(sj.ModelError, match="one patient"):
        FIT.outlook(sj.Cohort.of([1, 2, 3, 4], [2, 2]))


@pytest.mark.parametrize(
    ("emission", "transitions"),
    [
        (sj.Poisson(personal="1"), sj.Markov()),
        (sj.Poisson(), sj.SemiMarkov()),
        (sj.NegativeBinomial(), sj.Markov(by="dose")),
        ({"score": sj.Gaussian(), "falls": sj.Poisson()}, sj.Markov()),
    ],
)
def test_any_count_model_has_an_outlook_that_matches_its_forecast(emission, transitions):
    rng = np.random.default_rng(0)
    falls = draw(np.tile(spells(0.4, 3), 2))
    frame = pd.DataFrame({"id": np.arange(120) // 30, "week": np.arange(120) % 30})
    frame = frame.assign(score=rng.normal(falls), falls=falls, dose=rng.random(120))
    outcomes = list(emission) if isinstance(emission, dict) else ["falls"]
    data = sj.read(frame, id="id", time="week", outcomes=outcomes)
    fit = sj.HMM(2, emission, transitions).fit(data, starts=1, max_iter=8, tol=0)
    found, exact = fit.outlook(data.take(0)), fit.forecast(data.take(0)).query("outcome == 'falls'")
    assert found.total["mean"] == pytest.approx(exact["mean"].sum(), rel=0.01)
    # A free first week is what the likelihood gives to one more row with a 0 in it.
    longer = pd.concat([frame.head(30), frame.iloc[[29]].assign(week=30, falls=0, score=np.nan)])
    scores = [
        fit.score(sj.read(x, id="id", time="week", outcomes=outcomes)) for x in (longer, frame)
    ]
    chance = np.exp(scores[0].iloc[0] - scores[1].iloc[0])
    assert found.seizure_free["probability"][0] == pytest.approx(chance, abs=0.01)
