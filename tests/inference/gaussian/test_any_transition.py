from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

import sojourn as sj
from sojourn.model.prepared import Prepared
from tests.gaussians import example


def with_deaths(data):
    """Those who end with a high value die at their last row."""
    last = data.ends[data.values[data.ends - 1, 0] > np.nanmedian(data.values)] - 1
    known, values = np.full(len(data), -1), data.values.copy()
    known[last], values[last] = 2, np.nan
    return replace(data, values=values, known_state=known)


@pytest.mark.parametrize(
    ("states", "moves"),
    [
        (2, sj.Markov(by="dose")),
        (2, sj.SemiMarkov(memory=6)),
        (2, sj.ContinuousTime()),
        (3, sj.ContinuousTime(death=3)),
    ],
)
def test_scores_and_predictions_match_integration_over_the_offset(states, moves):
    _, data = example(sj.Gaussian(personal="1"), 2, 1, [9] * 20, seed=6, missing=0.1)
    data = with_deaths(data) if states == 3 else data
    fit = sj.HMM(states, sj.Gaussian(personal="1"), moves).fit(data, starts=1, max_iter=8, tol=0)
    point, model = fit.estimate.point, fit.estimate.model
    prepared = Prepared(model, model.conform(data))
    grid = np.linspace(-6, 6, 121)
    passes = [
        prepared.filter(point | {"mean": point["mean"] + z * point["personal_sd"].item()})
        for z in grid
    ]
    logs = np.array([each.log_predictive for each in passes]).reshape(len(grid), 20, 9)
    so_far = logs.cumsum(axis=2) + np.log(stats.norm.pdf(grid) * 0.1)[:, None, None]
    exact = special.logsumexp(so_far[..., -1], axis=0)
    np.testing.assert_allclose(fit.score(), exact, atol=0.03)
    assert exact.sum() - 8 < fit.log_likelihood < exact.sum()
    weights = special.softmax(so_far - logs, axis=0).reshape(len(grid), -1, 1)
    predicted = prepared.by_state((weights * [each.predicted for each in passes]).sum(axis=0))
    np.testing.assert_allclose(fit.decode(kind="predicted").filter(like="p_"), predicted, atol=0.01)
    assert fit.decode()["state"].between(1, states).all()
