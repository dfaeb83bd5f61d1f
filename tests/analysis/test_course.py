import numpy as np
import pandas as pd
import pytest
from scipy import integrate, linalg

import sojourn as sj

# Illness and death: well to ill at 0.2, well to dead at 0.1, ill to dead at 0.5.
INTENSITY = np.array([[-0.3, 0.2, 0.1], [0, -0.5, 0.5], [0, 0, 0]])
MODEL = sj.HMM(3, sj.Observed(), sj.ContinuousTime(progressive=True, death=3, first_state=1))
TRUTH = MODEL.given(intensity=INTENSITY)


def test_occupancy_is_the_matrix_exponential():
    table = TRUTH.occupancy([0.5, 4])
    for time, rows in table.groupby("time"):
        assert rows["estimate"].tolist() == pytest.approx(linalg.expm(time * INTENSITY).ravel())


def test_passage_has_its_closed_form():
    to_death, to_illness = TRUTH.time_to(3), TRUTH.time_to(2)
    assert to_death["estimate"].tolist() == pytest.approx([1 / 0.3 + 2 / 3 * 2, 2])
    assert to_death["probability"].tolist() == [1, 1]
    assert to_illness["estimate"].tolist() == pytest.approx([1 / 0.3, np.inf])
    assert to_illness["probability"].tolist() == pytest.approx([2 / 3, 0])
    assert TRUTH.reached(2, [3])["estimate"][0] == pytest.approx(2 / 3 * (1 - np.exp(-0.9)))


def test_semi_markov_passage_adds_up_the_stays():
    fit = sj.HMM(3, sj.Observed(), sj.SemiMarkov(progressive=True)).given(
        transition=[[0.75, 0.25, 0], [0, 0.8, 0.2], [0, 0, 1]],
        initial=[1, 0, 0],
        stay_size=[5, 9, 1],
    )
    assert fit.time_to(3)["estimate"].tolist() == pytest.approx([9, 5])


def test_delta_intervals_agree_with_those_from_the_draws():
    fit = MODEL.fit(TRUTH.simulate(500, 8, seed=0))
    draws = fit.draws["intensity"].values[0]
    row = fit.occupancy([4]).iloc[1]
    expected = np.quantile(linalg.expm(4 * draws)[:, 0, 1], [0.025, 0.975])
    assert [row["lower"], row["upper"]] == pytest.approx(expected, rel=0.03)
    row = fit.time_to(3).iloc[0]
    expected = np.quantile(np.linalg.inv(-draws[:, :2, :2])[:, 0].sum(axis=1), [0.025, 0.975])
    assert [row["lower"], row["upper"]] == pytest.approx(expected, rel=0.02)
    assert row["probability_lower"] == 1


def test_bad_requests_are_refused():
    discrete = sj.HMM(1, sj.Poisson()).given(rate=1)
    with pytest.raises(sj.DataError, match="whole numbers"):
        discrete.occupancy([1.5])
    with pytest.raises(sj.DataError, match="`times`"):
        TRUTH.occupancy([-1])
    with pytest.raises(sj.DataError, match="`state` must be a whole number from 1 to 3"):
        TRUTH.time_to(4)
    with pytest.raises(sj.DataError, match="no covariates"):
        TRUTH.ratios()
    with pytest.raises(sj.DataError, match="no `by`"):
        discrete.durations(at={"dose": 1})


def ageing(time, patients=40):
    """Yearly visits from ages 50 to 70, for two sexes."""
    entry = np.repeat(np.linspace(50, 70, patients), 6)
    years = np.tile(np.arange(6.0), patients)
    frame = pd.DataFrame({"id": np.repeat(np.arange(patients), 6), "state": 1, "years": years})
    frame = frame.assign(age=entry + years, sex=np.where(frame["id"] % 4, "m", "f"))
    return sj.read(frame, id="id", time=time, outcomes=["state"])


def gompertz(age, years):
    """Survival under the hazard 0.01 exp(0.1 (age - 60))."""
    return np.exp(-0.1 * np.exp(0.1 * (age - 60)) * np.expm1(0.1 * years))


@pytest.mark.parametrize("time", ["age", "years"])
def test_terms_in_time_advance(time, tmp_path):
    model = sj.HMM(2, sj.Observed(), sj.ContinuousTime(progressive=True, by="I(age - 60)"))
    fit = model.given(ageing(time), intensity=[[-0.01, 0.01], [0, 0]], by=[[0, 0.1], [0, 0]])
    fit.save(tmp_path / "model.nc")
    fit, at = sj.load(tmp_path / "model.nc"), {"age": 60}
    assert fit.time_to(2, at=at)["estimate"][0] == pytest.approx(20.15, abs=0.01)
    assert fit.durations(at=at)["estimate"].tolist() == pytest.approx([20.15, np.inf], abs=0.01)
    assert fit.occupancy([15], at=at)["estimate"][0] == pytest.approx(gompertz(60, 15), rel=1e-4)
    assert fit.sojourn(25, at=at)["mean"][24] == pytest.approx(gompertz(60, 25), rel=1e-3)
    ahead = fit.forecast(ageing(time).take(0))["p_1"]  # last seen at 55
    assert ahead.tolist() == pytest.approx(gompertz(55, np.arange(1, 5)), rel=2e-6)
    everyone = integrate.quad(lambda t: gompertz(np.linspace(50, 70, 40), t).mean(), 0, 80)[0]
    assert fit.time_to(2)["estimate"][0] == pytest.approx(everyone, rel=0.002)


@pytest.mark.parametrize("chain", [sj.Markov, sj.SemiMarkov])
def test_a_step_in_time_acts_from_its_period_in_discrete_time(chain):
    model = sj.HMM(2, sj.Observed(), chain(progressive=True, by="I(years >= 3)"))
    given = {"transition": [[0.9, 0.1], [0, 1]], "by": [[0, np.log(9)], [0, 0]], "initial": [1, 0]}
    if chain is sj.SemiMarkov:
        given["stay_size"] = [1, 1]
    fit = model.given(ageing("years"), **given)
    assert fit.occupancy([5])["estimate"][0] == pytest.approx(0.9**3 * 0.5**2)
    assert fit.durations()["estimate"][0] == pytest.approx(1 + 0.9 + 0.81 + 0.729 * 2)


def test_summaries_average_over_patients_and_hold_no_one_patients_value():
    data = ageing("years")
    model = sj.HMM(2, sj.Observed(), sj.ContinuousTime(progressive=True, by="sex"))
    fit = model.given(data, intensity=[[-0.1, 0.1], [0, 0]], by=[[0, np.log(10)], [0, 0]])
    assert fit.durations()["estimate"][0] == pytest.approx(10 / 4 + 3 / 4)
    assert fit.time_to(2)["estimate"][0] == pytest.approx(10 / 4 + 3 / 4)
    assert fit.occupancy([2])["estimate"][0] == pytest.approx(np.exp([-0.2, -2]) @ [0.25, 0.75])
    groups = sj.HMM(2, sj.Observed(), sj.Markov(by="age + sex")).bind(data).transition.terms
    assert groups.population.shares.min() * data.patients > 4.99


def test_cav_by_sex_and_by_period(shared):
    frame = pd.read_csv(shared / "data/cohorts/cav.csv")

    def fitted(by):
        moves = sj.ContinuousTime(allowed="1-2, 1-4, 2-1, 2-3, 2-4, 3-2, 3-4", death=4, by=by)
        data = sj.read(frame, id="PTNUM", time="years", outcomes=["state"])
        return sj.HMM(4, sj.Observed(), moves).fit(data, intervals="none", jobs=1)

    fit = fitted("sex")
    stays = [fit.durations(at=at)["estimate"][1] for at in ({"sex": 0}, None, {"sex": 1})]
    assert stays[0] > stays[1] > stays[2]
    ends = frame.groupby("PTNUM")["years"].max()
    blank = pd.DataFrame({"PTNUM": ends.index[ends > 5], "years": 5.0})
    frame = pd.concat([frame, blank]).drop_duplicates(["PTNUM", "years"])
    dead = fitted("I(years >= 5)").reached(4, [15])["estimate"][0]
    assert dead == pytest.approx(0.746, abs=0.005)


def test_a_way_out_that_is_lost_in_rounding_gives_an_endless_time():
    transition = [[0.5, 0.5, 1e-30], [0.5, 0.5, 0], [0, 0, 1]]
    fit = sj.HMM(3, sj.Observed()).given(transition=transition, initial=[1, 0, 0])
    assert fit.time_to(3)["estimate"].tolist() == [np.inf, np.inf]
