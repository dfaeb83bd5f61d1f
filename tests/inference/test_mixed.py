"""One state with personal effects: the quick routes against the general ones, and against SciPy."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sojourn as sj
from sojourn.inference.integrate.mixed.normal import NormalMixed
from sojourn.inference.integrate.mixed.poisson import WIDEST, PoissonMixed
from sojourn.inference.integrate.nodes.integrator import NodeIntegrator
from sojourn.inference.objective import Objective

FORMULAS = {1: "1", 2: "1 + x", 3: "1 + x + z"}


def cohort(draw, seed, sd=0.8):
    """Records of 1 to 8 visits, a tenth of them blank, with a trait and two terms."""
    rng = np.random.default_rng(seed)
    visits = rng.integers(1, 9, 40)
    patient = np.arange(40).repeat(visits)
    table = pd.DataFrame({"id": patient, "t": np.concatenate([np.arange(n) for n in visits])})
    x, z = rng.normal(0.5, 1, (2, len(table)))
    y = draw(rng, rng.normal(0, sd, 40)[patient] + 0.3 * x) * 1.0
    y[(rng.random(len(y)) < 0.1) & (table.t > 0)] = np.nan
    table = table.assign(y=y, x=x, z=z, age=rng.normal(60, 9, 40)[patient])
    return sj.read(table, id="id", time="t", outcomes=["y"])


def differences(problem, vector):
    steps = 1e-5 * np.eye(len(vector))
    values = [problem.evaluate(problem.model.unpack(vector + x)).value for x in (*steps, *-steps)]
    return np.subtract(*np.split(np.array(values), 2)) / 2e-5


@pytest.mark.parametrize("effects", FORMULAS)
def test_the_normal_likelihood_is_the_dense_normals_and_its_gradient_its_slope(effects):
    data = cohort(lambda rng, mean: rng.normal(50 + 7 * mean, 3), effects)
    emission = sj.Gaussian(shared="x", personal=FORMULAS[effects], personal_mean="age")
    model = sj.HMM(1, emission, priors=False).bind(data)
    problem, vector = Objective(model, data), np.random.default_rng(0).normal(0, 0.4, model.size)
    point, expected = model.unpack(vector), 0.0
    rows = data.covariates.assign(one=1.0, y=data.values[:, 0], id=data.patient).dropna(subset="y")
    for _, own in rows.groupby("id"):
        terms = own[["one", "x", "z"][:effects]].to_numpy()
        age = own.age.iloc[0] - model.personal[0].traits.centre.item()
        mean = point["mean"].item() + point["shared"].item() * own.x
        mean += terms @ point["personal_mean"].ravel() * age
        covariance = terms * point["personal_sd"] ** 2 @ terms.T
        covariance += point["covariance"].item() * np.eye(len(own))
        expected += stats.multivariate_normal(mean, covariance).logpdf(own.y)
    found = problem.evaluate(point)
    assert isinstance(problem.integrator, NormalMixed)
    assert found.value == pytest.approx(expected, abs=1e-8)
    np.testing.assert_allclose(problem.gradient(found), differences(problem, vector), atol=1e-4)


@pytest.mark.parametrize("share", [0.01, 0.5, 0.999, 1.001])
@pytest.mark.parametrize("effects", FORMULAS)
def test_the_poisson_rule_agrees_with_the_lattice_even_for_sparse_counts(effects, share):
    sd = share * WIDEST[effects]
    data = cohort(lambda rng, mean: rng.poisson(np.exp(mean - 1)), effects, sd)
    emission = sj.Poisson(shared="x", personal=FORMULAS[effects], personal_mean="age")
    model = sj.HMM(1, emission).bind(data)
    point = model.unpack(np.full(model.size, -0.1))
    point["personal_sd"] *= sd / model.personal[0].offset_sd(point).item()
    quick, general = Objective(model, data), Objective(model, data, NodeIntegrator())
    found, expected = quick.evaluate(point), general.evaluate(point)
    assert isinstance(quick.integrator, PoissonMixed)
    assert found.value == pytest.approx(expected.value, abs=1e-3)
    np.testing.assert_allclose(quick.gradient(found), general.gradient(expected), atol=0.02)


@pytest.mark.parametrize("family", [sj.Gaussian, sj.Poisson])
@pytest.mark.parametrize("sd", [0.0, 0.8, 4.0])
def test_the_fit_ends_where_the_general_gradient_is_zero(family, sd):
    data = cohort(lambda rng, mean: rng.poisson(np.exp(np.minimum(mean, 5))), 5, sd)
    fit = sj.HMM(1, family(shared="x + age", personal="1 + x")).fit(data)
    general = Objective(fit.estimate.model, data, NodeIntegrator())
    found = general.evaluate(fit.estimate.point)
    assert fit.converged
    assert fit.log_likelihood == pytest.approx(fit.score().sum(), abs=0.01)
    assert np.abs(general.gradient(found)).max() < 0.2
