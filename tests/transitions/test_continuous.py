"""Continuous time, and deaths."""

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, stats

import sojourn as sj

INTENSITY = np.array([[-0.3, 0.25, 0.05], [0.1, -0.5, 0.4], [0, 0, 0]])


def visits(time, y, **options):
    frame = pd.DataFrame({"id": options.pop("id", 1), "time": time, "y": y})
    return sj.read(frame, id="id", time="time", outcomes=["y"], **options)


def observed(**options):
    model = sj.HMM(3, sj.Observed(**options), sj.ContinuousTime(death=3))
    return model.given(intensity=INTENSITY)


def measured(**options):
    return sj.HMM(3, sj.Gaussian(), sj.ContinuousTime(death=3, first_state=1, **options))


def known(**options):
    return measured(**options).given(intensity=INTENSITY, mean=[0, 4], covariance=[1, 1])


def test_a_death_is_a_density_whatever_blank_or_repeated_rows_surround_it():
    expected = np.log(linalg.expm(1.7 * INTENSITY)[1] @ INTENSITY[:, 2])
    plain = visits([0, 1.7], [2, 3])
    padded = visits([0, 0.43, 1.7, 2.9, 5.17], [2, np.nan, 3, 3, np.nan])
    assert observed().score(plain).item() == pytest.approx(expected)
    assert observed().score(padded).item() == pytest.approx(expected)


def test_a_censored_visit_says_only_that_the_patient_is_alive():
    score = observed(censored={99: [1, 2]}).score(visits([0, 1.7], [1, 99])).item()
    assert score == pytest.approx(np.log(1 - linalg.expm(1.7 * INTENSITY)[0, 2]))


def test_a_prediction_does_not_know_of_the_death_in_its_row():
    table = observed().decode(visits([0, 1.7], [2, 3]), kind="predicted")
    assert table.iloc[1, -3:].tolist() == pytest.approx(linalg.expm(1.7 * INTENSITY)[1])


def test_a_forecast_is_for_the_living_and_gives_the_chance_of_death():
    data = visits([0, 0, 0.37, 0, 1.21], [0.3, 0.1, 999, 0.2, 999], id=[1, 2, 2, 3, 3])
    table = known(death_code=999).forecast(data, steps=2)
    ahead = np.array([linalg.expm(time * INTENSITY)[0] for time in table["time"]])
    assert table["id"].astype(int).tolist() == [1, 1]
    assert table["p_dead"].tolist() == pytest.approx(ahead[:, 2])
    assert table["mean"].tolist() == pytest.approx(4 * ahead[:, 1] / (1 - ahead[:, 2]))
    assert "still followed" not in " ".join(table.attrs["notes"])
    with pytest.raises(sj.DataError, match="has died"):
        known(death_code=999).forecast(data.take([1]))


def test_the_present_spell_ends_at_the_first_move_even_if_it_returns():
    table = observed().remaining(visits([0, 1.0], [2, 1]), steps=3)
    assert table["probability"].tolist() == pytest.approx(np.exp(-0.3 * np.arange(4)))


@pytest.mark.parametrize("code", [None, 999])
def test_simulated_records_end_at_an_exact_death(code):
    data = known(death_code=code).simulate(1500, 9, seed=2)
    frame = data.to_frame()
    dead = (frame["true_state"] == 3).to_numpy()
    assert np.isin(np.flatnonzero(dead), data.ends - 1).all()
    assert np.array_equal(data.values[dead, 0], np.full(dead.sum(), code or np.nan), equal_nan=True)

    def dead_by(times):
        return linalg.expm(np.multiply.outer(times, INTENSITY))[..., 0, 2]

    assert dead.sum() / 1500 == pytest.approx(dead_by(8.0), abs=0.04)
    assert stats.kstest(dead_by(data.times[dead] - 1) / dead_by(8.0), "uniform").pvalue > 0.01
    fit = measured(death_code=code).fit(data)
    rows = fit.summary().query("parameter.str.startswith('intensity')")
    error = (rows["upper"] - rows["lower"]) / 3.92
    assert (abs(rows["estimate"] - INTENSITY.ravel()) <= 3.5 * error).all()
    assert not fit.estimate.cautions


def test_a_parametric_bootstrap_with_deaths_centres_on_the_estimate():
    data = known().simulate(300, 8, seed=3)
    fit = measured().fit(data, bootstrap=12, resample="parametric")
    refits = fit.draws["intensity"].median(["chain", "draw"]).values
    assert refits[:2].diagonal() == pytest.approx(
        fit.params["intensity"][:2].values.diagonal(), 0.15
    )


def test_dates_count_in_days_and_other_units_are_converted():
    frame = observed().simulate(60, 6, seed=4).to_frame()
    days = (frame["time"] * 365.25).round()
    frame = frame.assign(
        years=days / 365.25, date=pd.Timestamp("2020") + pd.to_timedelta(days, "D")
    )
    frame = frame.drop_duplicates(["patient", "date"], keep="last")
    model = sj.HMM(3, sj.Observed(), sj.ContinuousTime(death=3))
    years, dates = (
        sj.read(frame, id="patient", time=time, outcomes=["observed"]) for time in ("years", "date")
    )
    yearly, daily = (model.fit(data, intervals="none") for data in (years, dates))
    per_year = 365.25 * daily.params["intensity"].values
    assert per_year == pytest.approx(yearly.params["intensity"].values, abs=1e-4)
    assert yearly.score(dates).sum() == pytest.approx(yearly.log_likelihood)


@pytest.mark.parametrize(
    ("states", "message"),
    [
        ([1, 3, 2], r"visit at row 3 .* after that patient's death"),
        ([3, 3, 3], "starts with a death"),
        ([1, 0, 3], r"has 0 at row 2 .* from 1 to 2"),
        ([1, 2, 2], "No row records a death"),
        ([2, 1, 3], r"no chance to row 2"),
    ],
)
def test_bad_records_are_named(states, message):
    model = sj.HMM(3, sj.Observed(), sj.ContinuousTime(progressive=True, death=3))
    with pytest.raises(sj.DataError, match=message):
        model.fit(visits([0, 1.1, 2.7], states))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"death": 2}, "the last of the 3 states"),
        ({"death": "dead"}, "must be a number"),
        ({"death_code": 999}, "one distinct code for each"),
        ({"death": 3, "first_state": 3}, "from 1 to 2"),
    ],
)
def test_ill_formed_options_are_named(options, message):
    with pytest.raises(sj.ModelError, match=message):
        sj.ContinuousTime(**options).bind(None, 3)


def test_a_given_intensity_needs_its_diagonal():
    with pytest.raises(sj.ModelError, match="must sum to 0"):
        sj.HMM(2, sj.Observed(), sj.ContinuousTime()).given(intensity=[[0, 1], [1, 0]])


def test_competing_causes_have_the_closed_form_estimates():
    time = [0, 1.3, 0, 0.4, 0, 2.2, 0, 3.1]
    data = visits(time, [1, 2, 1, 3, 1, 3, 1, 1], id=np.repeat([1, 2, 3, 4], 2))
    fit = sj.HMM(3, sj.Observed(), sj.ContinuousTime(death=[2, 3])).fit(data)
    rows = fit.summary().iloc[1:3]
    assert rows["estimate"].tolist() == pytest.approx([1 / 7, 2 / 7], rel=1e-4)
    reach = np.exp(1.959964 / np.sqrt([1, 2]))
    assert (rows["upper"] / rows["estimate"]).tolist() == pytest.approx(reach, rel=1e-4)


def test_a_contact_without_a_visit_counts_as_survival():
    data = visits([0, 1.7], [0.3, 998])
    fit = known(alive_code=998)
    alive = linalg.expm(1.7 * INTENSITY)[0, :2]
    assert fit.score(data).item() == pytest.approx(stats.norm.logpdf(0.3) + np.log(alive.sum()))
    risk = alive / alive.sum() @ linalg.expm(INTENSITY)[:2, 2]
    assert fit.forecast(data, steps=1)["p_dead"].item() == pytest.approx(risk)
