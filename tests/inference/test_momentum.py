import numpy as np
import pandas as pd
import pytest

import sojourn as sj
from sojourn.inference.objective import Objective
from sojourn.inference.optimise.em import em
from sojourn.inference.optimise.momentum import em_with_momentum


def problem_and_start(model, data):
    bound = model.bind(data)
    return Objective(bound, data), bound.start(data, np.random.default_rng(0), 0)


@pytest.mark.parametrize("seed", range(3))
def test_momentum_reaches_plain_ems_optimum_in_under_half_the_iterations(seed):
    model, chain = sj.HMM(3, sj.Gaussian()), 0.55 * np.eye(3) + 0.15
    truth = model.given(
        mean=[[0], [1.5], [3]], covariance=[[[1]]] * 3, transition=chain, initial=[1 / 3] * 3
    )
    problem, start = problem_and_start(model, truth.simulate(100, 12, seed=seed))
    slow, quick = (run(problem, start, 5000, 1e-7) for run in (em, em_with_momentum))
    assert quick.converged
    assert quick.objective == pytest.approx(slow.objective, abs=1e-3)
    assert quick.iterations < slow.iterations / 2


@pytest.mark.parametrize("max_iter", [1, 2, 3, 5, 8, 13, 200])
def test_momentum_ends_within_the_least_variance_wherever_it_is_stopped(max_iter):
    scores = np.random.default_rng(0).normal(1, 3, 300).round().clip(0)
    data = sj.read(pd.DataFrame({"t": range(300), "y": scores}), time="t")
    problem, start = problem_and_start(sj.HMM(2, sj.Gaussian(), priors=False), data)
    best, scales = em_with_momentum(problem, start, max_iter, 1e-9), problem.model.gaussian.scales
    share = best.point["covariance"].min() / (scales.floor * scales.scale**2).item()
    assert share == pytest.approx(1) if max_iter == 200 else share > 1 - 1e-9
    assert best.objective == pytest.approx(problem.evaluate(best.point).value)
