"""The personal course against dense normal algebra, statsmodels, and enumerated paths."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

import sojourn as sj
from sojourn.analysis.checks.residuals import predictive
from sojourn.inference.objective import Objective
from sojourn.model.prepared import Prepared
from tests.courses import cohort

FREE = {"a": (None, None), "b": (None, None)}
NORMAL = {"transform": False, "heavy_tails": False, "limits": FREE}


def visits(kind="lines", patients=30, count=6, irregular=False, **options):
    table, rng = cohort(kind, 0, patients, count), np.random.default_rng(1)
    table["a"] = table["a"].mask(rng.random(len(table)) < 0.1)
    if irregular:
        table["time"] += rng.uniform(0, 0.8, len(table))
    table["x"] = rng.normal(size=len(table))
    return sj.read(table, id="id", time="time", **{"outcomes": ["a", "b"]} | options)


def somewhere(model, data, spread=0.3):
    bound, rng = model.bind(data), np.random.default_rng(2)
    vector = bound.pack(bound.start(data, rng, 1))
    return bound, bound.unpack(vector + spread * rng.normal(size=bound.size))


def covariance(p, time):
    """Of one patient's values, time by time and outcome by outcome, from the textbook formulas."""

    def matrix(name):
        return p[f"{name}_correlation"] * np.outer(p[f"{name}_sd"], p[f"{name}_sd"])

    sd, rate = np.append(p["offset_sd"], p["slope_sd"]), 1 / p["decay_time"]
    design = np.kron(np.column_stack([np.ones(len(time)), time]), np.eye(2))
    total = design @ (p["personal_correlation"] * np.outer(sd, sd)) @ design.T
    low, high = np.minimum.outer(time, time), np.maximum.outer(time, time)
    total += np.kron(low, matrix("walk"))
    total += np.kron(low**2 * (3 * high - low) / 6, np.diag(p["bend_sd"] ** 2))
    stationary = matrix("decay") * 2 * np.sqrt(np.outer(rate, rate)) / np.add.outer(rate, rate)
    lag = np.kron(np.subtract.outer(time, time), np.ones((2, 2)))
    rates = np.tile(rate, len(time))
    kept = np.exp(-np.abs(lag) * np.where(lag > 0, rates[:, None], rates))
    return total + np.tile(stationary, (len(time), len(time))) * kept


def density(values, mean, spread):
    seen = np.isfinite(values := values.ravel())
    return stats.multivariate_normal.logpdf(values[seen], mean.ravel()[seen], spread[seen][:, seen])


SMOOTH = ("offset", "slope", "walk", "bend", "decay")


def test_one_state_has_the_exact_normal_likelihood():
    data = visits(irregular=True)
    model = sj.HMM(1, sj.Course(parts=SMOOTH, **NORMAL), sj.ContinuousTime())
    _, p = somewhere(model, data)
    expected = []
    for first, last in zip(data.starts, data.ends, strict=True):
        time = data.times[first:last] - data.times[first]
        spread = covariance(p, time) + np.diag(np.tile(p["noise"] ** 2, len(time)))
        expected.append(
            density(data.values[first:last], p["mean"] + np.outer(time, p["pace"]), spread)
        )
    np.testing.assert_allclose(model.given(data, **p).score(), expected, rtol=1e-9)


def test_offset_and_slope_alone_are_the_linear_mixed_model():
    mixed = pytest.importorskip("statsmodels.regression.mixed_linear_model")
    data = visits(patients=80, outcomes=["b"])
    line = sj.Course(parts=("offset", "slope"), shared="x", **NORMAL | {"limits": None})
    fit = sj.HMM(1, line).fit(data, priors=False)
    design = np.column_stack([np.ones(len(data)), data.times, data.covariates["x"]])
    theirs = mixed.MixedLM(data.values[:, 0], design, data.patient, design[:, :2]).fit(reml=False)
    assert fit.log_likelihood == pytest.approx(theirs.llf, abs=1e-4)
    ours = [fit.params[name].item() for name in ("mean", "pace", "shared")]
    np.testing.assert_allclose(ours, theirs.fe_params, atol=1e-3)


@pytest.mark.parametrize("kind", ["steps", "two paces"])
def test_the_merged_filter_is_close_to_the_sum_over_paths(kind):
    data = visits(kind, patients=60, count=5)
    model = sj.HMM(2, sj.Course(parts=("offset", "slope", "decay"), **NORMAL))
    fit = model.fit(data, tol=1e-4)
    p = fit.estimate.point | {"walk_sd": np.zeros(2), "bend_sd": np.zeros(2), "walk_correlation": 0}
    paths, time = np.array(list(product((0, 1), repeat=5))), np.arange(5.0)
    with np.errstate(divide="ignore"):
        prior = np.log(
            p["initial"][paths[:, 0]] * p["transition"][paths[:, :-1], paths[:, 1:]].prod(1)
        )
    joint = np.empty((data.patients, len(paths)))
    for at, path in enumerate(paths):
        mean = p["mean"][path] + np.cumsum(p["pace"][path], axis=0) - p["pace"][path[0]]
        spread = covariance(p, time) + np.diag(p["noise"][path].ravel() ** 2)
        joint[:, at] = [prior[at] + density(x, mean, spread) for x in data.values.reshape(-1, 5, 2)]
    error = fit.score().to_numpy() - special.logsumexp(joint, axis=1)
    missed = fit.decode()["p_2"].to_numpy() - (special.softmax(joint, axis=1) @ paths).ravel()
    # The filter is an approximation: docs/validation/course.md has its measured errors.
    assert abs(error.mean()) < 0.15
    assert np.abs(missed).mean() < 0.05


@pytest.mark.parametrize(
    "model",
    [
        sj.HMM(2, sj.Course(shared="x")),
        sj.HMM(3, sj.Course(rank=1, by_state="x"), sj.ContinuousTime()),
        sj.HMM(2, sj.Course(differ="noise"), sj.SemiMarkov()),
    ],
)
def test_the_gradient_is_exact(model):
    data = visits("ceiling")
    bound, params = somewhere(model, data, 0.1)
    objective, vector = Objective(bound, data), bound.pack(params)
    steps = 1e-5 * np.random.default_rng(3).normal(size=(6, bound.size))
    values = [[objective.evaluate(bound.unpack(vector + x)).value for x in (s, -s)] for s in steps]
    gradient = objective.gradient(objective.evaluate(params))
    np.testing.assert_allclose(steps @ gradient, -np.diff(values)[:, 0] / 2, rtol=1e-4)


def test_heavy_tails_are_students():
    data = visits(outcomes=["b"])
    model = sj.HMM(1, sj.Course(parts=(), transform=False))
    fit = model.given(data, mean=1.0, noise=0.6, df=4.0, pace=0.0)
    exact = stats.t.logpdf(data.values[:, 0], 4, 1.0, 0.6).reshape(-1, 6).sum(axis=1)
    np.testing.assert_allclose(fit.score(), exact, atol=0.03)


def test_a_forecast_is_one_distribution_within_the_range():
    data = visits("ceiling", outcomes=["a"])
    bound, params = somewhere(model := sj.HMM(2, sj.Course()), data)
    fit = model.given(data, **params)
    (whole,) = predictive(fit.estimate, Prepared(bound, data))
    # With one outcome, the filter's own likelihood is the product of the forecasts' densities.
    logs = np.where(data.observed, whole.log_density(np.nan_to_num(data.values[:, 0])), 0)
    np.testing.assert_allclose(np.add.reduceat(logs, data.starts), fit.score(), rtol=1e-8)
    grid = np.linspace(-40, 2 - 1e-9, 20_001)
    below = whole.at(np.full(len(grid), 3)).cdf(grid)
    mean, variance = (x[3] for x in whole.moments())
    assert mean == pytest.approx(2 - integrate.trapezoid(below, grid), abs=0.01 * variance**0.5)
    crps = integrate.trapezoid((below - (grid >= 0.5)) ** 2, grid)
    assert whole.at(np.array([3])).crps(np.array([0.5]))[0] == pytest.approx(crps, rel=0.02)
    table = fit.forecast(steps=8)
    assert table["q95"].max() == 2.0
    assert table["mean"].max() <= 2.0


def test_simulated_records_have_the_stated_covariance():
    data = visits(patients=4000, count=3)
    _, p = somewhere(model := sj.HMM(1, sj.Course(parts=SMOOTH, **NORMAL)), data)
    p |= {name: 3 * x for name, x in p.items() if name.endswith("_sd")}
    values = pd.DataFrame(model.given(data, **p).simulate().values.reshape(-1, 6))
    expected = covariance(p, np.arange(3.0)) + np.diag(np.tile(p["noise"] ** 2, 3))
    scale = np.sqrt(np.outer(np.diag(expected), np.diag(expected)))
    np.testing.assert_allclose(values.cov() / scale, expected / scale, atol=0.07)


@pytest.mark.filterwarnings("error::sojourn.FitWarning")
def test_a_skewed_outcome_is_forecast_as_its_log_is(tmp_path):
    table = cohort("lines", 0, 100).assign(raw=lambda x: np.exp(x["a"]))
    fits = [
        sj.HMM(1, sj.Course()).fit(sj.read(table, id="id", time="time", outcomes=[name]))
        for name in ("a", "raw")
    ]
    fits[1].save(tmp_path / "model.nc")
    logged, raw = (
        fits[0].forecast(steps=1),
        sj.load(tmp_path / "model.nc").forecast(fits[1].data, 1),
    )
    for level in ("q05", "q50", "q95"):
        assert np.abs(np.log(raw[level]) - logged[level]).median() < 0.03


def test_a_new_cohort_may_lack_an_outcome():
    table = cohort("lines", 0, 60)
    fit = sj.HMM(1, sj.Course()).fit(sj.read(table, id="id", time="time"), tol=1e-5)
    lacking = fit.forecast(sj.read(table.drop(columns="a"), id="id", time="time"), 1)
    both = fit.forecast(steps=1)
    own, full = (x[x["outcome"] == "a"] for x in (lacking, both))
    assert np.corrcoef(own["mean"], full["mean"])[0, 1] > 0.8
    assert (own["q95"] - own["q05"]).mean() > (full["q95"] - full["q05"]).mean()


def test_visits_in_one_step_can_be_averaged():
    table = pd.DataFrame({"id": 1, "time": [0, 0.9, 1.1, 1.2, 2], "y": [1, 2, None, 5.0, 7]})
    data = sj.read(table, id="id", time="time", step=1, collisions="mean")
    assert data.values[:, 0].tolist() == [1, 3.5, 7]


@pytest.mark.parametrize("collisions", ["first", "mean"])
def test_a_death_is_neither_dropped_nor_averaged(collisions):
    table = cohort("lines", 0, 20, 3)[["id", "time", "a"]].assign(state=np.nan)
    deaths = pd.DataFrame({"id": [1, 2, 3, 4], "time": 2.2, "a": [999, 999, 999, None]})
    table = pd.concat([table, deaths.assign(state=[None, None, None, 3])])
    data = sj.read(table, id="id", time="time", step=1, collisions=collisions, known_state="state")
    np.testing.assert_array_equal(data.values[data.ends[:4] - 1, 0], [999, 999, 999, np.nan])
    assert data.known_state[data.ends[3] - 1] == 2
