from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import sojourn as sj
from sojourn.inference.fit import optimise
from sojourn.inference.optimise.search import Search
from sojourn.inference.uncertainty.bootstrap import patient_bootstrap
from sojourn.parameters import relabel

STICKY = {"transition": [[0.9, 0.1], [0.1, 0.9]], "initial": [0.5, 0.5]}


def clustered(patients, seed=0):
    """Counts whose rate differs by patient, which a one-state model knows nothing of."""
    rng = np.random.default_rng(seed)
    counts = rng.poisson(rng.gamma(4, 2, (patients, 1)), (patients, 10))
    error = counts.mean(axis=1).std() / np.sqrt(patients)
    return sj.Cohort.of(counts.ravel(), [10] * patients), error


def test_patients_are_resampled_by_default_and_show_the_true_error():
    data, error = clustered(40)
    model = sj.HMM(1, sj.Poisson())
    by_patient = model.fit(data, bootstrap=200)
    parametric = model.fit(data, bootstrap=200, resample="parametric")
    assert by_patient.estimate.uncertainty == "patient bootstrap"
    assert float(by_patient.draws["rate"].std()) == pytest.approx(error, rel=0.15)
    assert float(parametric.draws["rate"].std()) < error / 3
    assert model.fit(data.take(range(9)), bootstrap=2).estimate.uncertainty.startswith("param")


def test_smaller_resamples_are_scaled_to_the_whole_cohort():
    data, error = clustered(400)
    estimate = sj.HMM(1, sj.Poisson()).fit(data).estimate
    draws = patient_bootstrap(optimise, estimate, data, 200, Search(), size=25).draws["rate"]
    assert draws.std() == pytest.approx(error, rel=0.15)


def test_a_patient_drawn_twice_is_two_patients():
    data, seen = clustered(12)[0], []

    def engine(model, sample, search):
        seen.append(sample)
        return optimise(model, sample, search)

    patient_bootstrap(engine, sj.HMM(1, sj.Poisson()).fit(data).estimate, data, 1, Search())
    assert len(set(seen[0].ids)) < 12
    assert seen[0].lengths.tolist() == [10] * 12


def test_states_of_equal_level_are_aligned_by_the_rows_that_they_hold():
    model = sj.HMM(2, sj.Gaussian(covariance="diagonal"))
    truth = model.given(mean=[[0, 5], [5, 0]], covariance=np.ones((2, 2)), **STICKY)
    data = truth.simulate(patients=20, steps=10)
    fit = model.fit(data, starts=2)

    def swapping(model, sample, search):
        refit = optimise(model, sample, search)
        order = np.roll([0, 1], sample.ids.sum() % 2)
        return replace(refit, point=relabel(refit.point, model.layout, order))

    estimate = patient_bootstrap(swapping, fit.estimate, data, 12, Search())
    assert np.abs(estimate.draws["mean"] - fit.estimate.point["mean"]).max() < 0.6
    assert (estimate.extras["stability"] > 0.98).all()


def test_invented_states_are_less_stable_and_workers_change_nothing():
    data = sj.HMM(2, sj.Poisson()).given(rate=[2, 30], **STICKY).simulate(patients=20, steps=15)
    one, two = (sj.HMM(4, sj.Poisson()).fit(data, bootstrap=12, jobs=jobs) for jobs in (1, 2))
    np.testing.assert_array_equal(one.draws["rate"], two.draws["rate"])
    assert one.estimate.extras["stability"].min() < 0.8
    assert sj.HMM(2, sj.Poisson()).fit(data, bootstrap=12).estimate.extras["stability"].min() > 0.98


def test_one_patient_cannot_be_resampled():
    with pytest.raises(sj.DataError, match="One patient"):
        sj.HMM(1, sj.Poisson()).fit(clustered(1)[0], bootstrap=5, resample="patients")


def test_refits_go_all_the_way_where_em_is_slow():
    model = sj.HMM(2, sj.Gaussian())
    chain = {"transition": [[0.85, 0.15], [0.15, 0.85]], "initial": [0.5, 0.5]}
    truth = model.given(mean=[0, 1.6], covariance=[1, 1], **chain)
    data = truth.simulate(2000, 8, seed=1)
    fit = model.fit(data, start=truth, bootstrap=6)
    seeds = np.random.SeedSequence([0, 1]).spawn(6)
    drawn = [np.sort(np.random.default_rng(seed).integers(2000, size=2000)) for seed in seeds]
    exact = np.array([model.fit(data.take(each), start=fit).params["mean"] for each in drawn])
    error = np.linalg.norm(fit.draws["mean"].values[0] - exact)
    assert error < 0.2 * np.linalg.norm(exact - fit.params["mean"].values)


def test_a_death_without_outcomes_is_a_stable_state():
    frame = pd.DataFrame({"id": np.repeat(range(12), 3), "time": [0, 1, 2.3] * 12})
    dead = (frame["time"] > 2) & (frame["id"] % 2 == 0)
    values = np.where(dead, np.nan, np.random.default_rng(0).normal(size=36))
    frame = frame.assign(y=values, known=np.where(dead, 2, np.nan))
    data = sj.read(frame, id="id", time="time", outcomes=["y"], known_state="known")
    fit = sj.HMM(2, sj.Gaussian(), sj.ContinuousTime(death=2)).fit(data, bootstrap=2)
    assert fit.estimate.extras["stability"].tolist() == [1, 1]
