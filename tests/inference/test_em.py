import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import sojourn as sj
from sojourn.inference.optimise.fused import Fused
from sojourn.inference.optimise.quasi_newton import QuasiNewton

TWO = sj.HMM(2, sj.Poisson())
TRUTH = TWO.given(rate=[2, 7], transition=[[0.9, 0.1], [0.2, 0.8]], initial=[0.5, 0.5])


@pytest.fixture
def earthquakes(shared):
    return sj.read(shared / "data/counts/earthquakes.csv", time="year")


@pytest.mark.parametrize("seed", range(10))
def test_published_earthquake_fits_from_any_seed(earthquakes, seed):
    two, three = (sj.HMM(k, sj.Poisson()).fit(earthquakes, seed=seed) for k in (2, 3))
    assert two.log_likelihood == pytest.approx(-341.87870, abs=1e-5)
    assert three.log_likelihood == pytest.approx(-328.52748, abs=1e-5)
    np.testing.assert_allclose(two.params["rate"], [15.421, 26.018], atol=2e-3)
    np.testing.assert_allclose(three.params["rate"], [13.134, 19.713, 29.710], atol=2e-3)
    rows = [[0.9393, 0.0321, 0.0286], [0.0404, 0.9064, 0.0532], [0, 0.1903, 0.8097]]
    np.testing.assert_allclose(three.params["transition"], rows, atol=2e-4)
    assert two.aic == pytest.approx(2 * 341.8787 + 2 * 5, abs=1e-3)
    assert two.bic == pytest.approx(2 * 341.8787 + 5 * np.log(107), abs=1e-3)


def test_published_earthquake_trace(earthquakes):
    start = TWO.given(rate=[10, 30], transition=[[0.9, 0.1], [0.1, 0.9]], initial=[0.5, 0.5])
    fits = [TWO.fit(earthquakes, start=start, max_iter=steps, tol=0) for steps in range(3)]
    trace = [-fit.log_likelihood for fit in fits]
    np.testing.assert_allclose(trace, [413.27542, 343.76023, 343.13618], atol=1e-5)
    np.testing.assert_allclose(fits[1].params["rate"], [13.742, 24.169], atol=1e-3)
    assert [fit.iterations for fit in fits] == [0, 1, 2]
    assert start.estimate.point["rate"].tolist() == [10, 30]


def test_fetal_lamb_optimum(shared):
    fit = TWO.fit(sj.read_diary(shared / "data/counts/fetal_lamb.csv"))
    assert fit.log_likelihood == pytest.approx(-177.4833, abs=1e-4)


def test_reaching_the_cap_is_said():
    with pytest.warns(sj.FitWarning, match="did not converge"):
        assert not TWO.fit(TRUTH.simulate(1, 100), max_iter=2).converged


@pytest.mark.parametrize("emission", [sj.Poisson(), sj.NegativeBinomial(shared="time")])
def test_the_compiled_loop_and_the_python_loop_agree(emission):
    data, rng = TRUTH.simulate(3, 40), np.random.default_rng(0)
    model = sj.HMM(2, emission).bind(data)
    start = model.emission.start(data, rng, 0, False) | model.transition.start(data, rng, 0)
    fused, plain = (
        kind(model, data).maximise([start], 15, 0.0)[0] for kind in (Fused, QuasiNewton)
    )
    assert fused.objective == pytest.approx(plain.objective, abs=1e-8)
    np.testing.assert_allclose(fused.point["rate"], plain.point["rate"], rtol=1e-6)


def test_one_state_is_zero_inflated_negative_binomial_regression():
    rng = np.random.default_rng(3)
    dose, hours = rng.uniform(0, 500, 400), rng.uniform(2, 12, 400)
    mean = 0.8 * hours * np.exp(-0.002 * dose)
    counts = rng.negative_binomial(3, 3 / (3 + mean)) * (rng.random(400) > 0.2)

    def loss(x):
        mean, size, zero = hours * np.exp(x[0] + x[1] * dose / 500), np.exp(x[2]), x[3]
        mass = (1 - zero) * stats.nbinom.pmf(counts, size, size / (size + mean))
        return -np.log(mass + zero * (counts == 0)).sum()

    best = optimize.minimize(loss, [0, 0, 1, 0.2], method="Nelder-Mead", tol=1e-9)
    frame = pd.DataFrame({"y": counts, "dose": dose, "hours": hours})
    data = sj.read(frame, outcomes=["y"], exposure="hours")
    fit = sj.HMM(1, sj.NegativeBinomial(shared="dose", zero_inflated=True)).fit(data)
    assert fit.log_likelihood == pytest.approx(-best.fun, abs=1e-4)
    assert fit.params["shared"].item() == pytest.approx(best.x[1] / 500, rel=5e-3)


def test_a_huge_size_is_poisson():
    data = TRUTH.simulate(2, 50)
    nearly = sj.HMM(2, sj.NegativeBinomial()).given(size=1e13, **TRUTH.estimate.point)
    np.testing.assert_allclose(nearly.score(data), TRUTH.score(data), atol=1e-8)


def test_the_bootstrap_of_one_rate_is_its_sampling_distribution():
    data = sj.read(pd.DataFrame({"y": [3, 5, None, 4] * 20}))
    rates = sj.HMM(1, sj.Poisson()).fit(data, bootstrap=4000).draws["rate"]
    assert rates.shape == (1, 4000, 1)
    assert float(rates.std()) == pytest.approx(np.sqrt(4 / 60), rel=0.04)


def test_bootstrap_intervals_cover_and_are_aligned():
    covered = []
    for seed in range(60):
        rates = TWO.fit(TRUTH.simulate(1, 200, seed=seed), bootstrap=200).draws["rate"][0].values
        assert (np.diff(rates) >= 0).all()
        low, high = np.quantile(rates, [0.025, 0.975], axis=0)
        covered.append((low < [2, 7]) & (high > [2, 7]))
    assert 0.88 < np.mean(covered) < 0.995


def test_the_number_of_cores_changes_nothing():
    diary, cohort = TRUTH.simulate(1, 53), TRUTH.simulate(4000, 52)
    for data, refits in ((diary, 500), (cohort, 0)):
        one, two = (TWO.fit(data, bootstrap=refits, starts=2, jobs=jobs) for jobs in (1, 2))
        assert one.summary().equals(two.summary())
