from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from sojourn import Poisson
from sojourn.analysis.convergence.diagnose import diagnose, has_converged, to_arviz
from sojourn.analysis.convergence.mixing import mixing
from sojourn.errors import ModelError
from sojourn.model.estimate import Estimate
from sojourn.model.model import Description

STICKINESS = -0.7, 0, 0.3, 0.8, 0.97, 1
GIVEN = {"rate": [1, 5], "transition": [[0.9, 0.1], [0, 1]], "initial": [1, 0]}


def posterior(top_rate):
    """Independent draws of everything but the top rate."""
    model = Description(2, Poisson()).assume(GIVEN)
    point = model.checked(GIVEN)
    shape, rng = top_rate.shape, np.random.default_rng(1)
    draws = {name: np.tile(value, shape + (1,) * value.ndim) for name, value in point.items()}
    rates = np.stack([rng.gamma(9, 0.1, shape), top_rate], axis=2)
    draws["rate"] = rates.reshape(draws["rate"].shape)
    draws["transition"][:, :, 0] = rng.dirichlet([9, 1], shape)
    return Estimate(model=model, point=point, method="MCMC", draws=draws, uncertainty="posterior")


def noise(chains=3, draws=4000):
    return np.random.default_rng(0).normal(size=(chains, draws))


def test_independent_draws_pass_and_fixed_cells_are_left_out():
    estimate = posterior(9 + noise())
    table = diagnose(estimate)
    assert table["parameter"].str.split("[").str[0].tolist() == ["rate"] * 2 + ["transition"] * 2
    assert table["converged"].all()
    assert has_converged(estimate)
    np.testing.assert_allclose(table[["r_hat", "gelman_rubin"]], 1, atol=0.002)
    np.testing.assert_allclose(table[["ess_bulk", "ess_tail"]], 12_000, rtol=0.12)
    np.testing.assert_allclose(table["raftery_lewis"], 3746, rtol=0.12)


def test_effective_size_of_an_autoregression():
    table = diagnose(posterior(20 + lfilter([1], [1, -0.6], noise())))
    assert table["ess_bulk"][1] == pytest.approx(12_000 * 0.4 / 1.6, rel=0.15)


@pytest.mark.parametrize(
    "rate",
    [
        9 + noise() + [[0], [0], [1]],
        9 + noise() * [[1], [1], [0.3]],
        90 + lfilter([1], [1, -0.98], noise()),
        9 + noise(1) + np.linspace(0, 1, 4000),
        np.full((3, 4000), 5.0),
    ],
    ids=["apart", "narrow", "sticky", "one drifting chain", "stuck"],
)
def test_each_kind_of_failure_is_caught(rate):
    estimate = posterior(rate)
    assert diagnose(estimate)["converged"].tolist() == [True, False, True, True]
    assert not has_converged(estimate)


def test_a_handful_of_draws_has_not_converged():
    assert not diagnose(posterior(9 + noise(draws=5)))["converged"].any()


def test_arviz_reads_the_tree():
    import arviz_stats

    estimate = posterior(9 + noise(draws=500))
    tree = to_arviz(estimate)
    assert tree.posterior["transition"].dims == ("chain", "draw", "state", "to")
    theirs = arviz_stats.rhat(tree, var_names=["rate"])["rate"].to_numpy().ravel()
    np.testing.assert_allclose(diagnose(estimate)["r_hat"][:2], theirs)


@pytest.mark.parametrize("shape", [(1, 41), (1, 600), (2, 20), (3, 333), (4, 750)])
def test_mixing_is_what_arviz_finds(shape):
    from arviz_stats.base import array_stats

    shocks = np.random.default_rng(shape).normal(size=(6, *shape))
    stack = np.array([lfilter([1], [1, -x], y) for x, y in zip(STICKINESS, shocks, strict=True)])
    stack = np.concatenate([stack, stack.round(), np.exp(stack) + np.arange(shape[0])[:, None]])
    for chains, found in zip(stack, mixing(stack), strict=True):
        halves = chains if len(chains) > 1 else chains[0, chains.size % 2 :].reshape(2, -1)
        theirs = (
            array_stats.rhat(halves, method="rank"),
            array_stats.ess(chains, method="bulk"),
            array_stats.ess(chains, method="tail", prob=0.05),
        )
        np.testing.assert_allclose(found, theirs, rtol=1e-9)


def test_arviz_plots_the_traces():
    arviz = pytest.importorskip("arviz")
    tree = to_arviz(posterior(9 + noise(draws=50)))
    assert tree.posterior.indexes["draw"].tolist() == list(range(50))
    arviz.plot_trace(tree)


def test_a_bootstrap_is_judged_by_its_optimiser():
    estimate = replace(
        posterior(9 + noise()), method="EM", uncertainty="parametric bootstrap", converged=False
    )
    assert diagnose(estimate)["converged"].tolist() == [False]
    assert not has_converged(estimate)
    with pytest.raises(ModelError, match="sample"):
        to_arviz(estimate)
