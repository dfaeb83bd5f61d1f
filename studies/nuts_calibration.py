"""Simulation-based calibration of `sample` through nutpie: `python -m studies.nuts_calibration`.

As in `calibration`, parameters come from the prior and records from them, by code that shares
nothing with the sampler. States are compared in the order of their first mean or their rate.
"""

import argparse

import numpy as np
import pandas as pd
from scipy import linalg

import sojourn as sj
from sojourn.inference.sample import nuts
from sojourn.inference.sample.plan import Sampling
from sojourn.parameters import relabel
from studies.calibration import DRAWS, uniformity

PATIENTS, VISITS = 12, 6
IDS = np.arange(PATIENTS).repeat(VISITS)


def paths(initial, matrices, rng):
    """Each row's state, where `matrices` leads into each row."""
    states = []
    for row, matrix in enumerate(matrices):
        states.append(rng.choice(2, p=matrix[states[-1]] if row % VISITS else initial))
    return np.array(states)


def gaussian(rng):
    """Two correlated outcomes. The model is made without data, so its priors are not scaled."""
    initial, *rows = rng.dirichlet([1, 1], 3)
    mean, sd = rng.normal(0, 2, (2, 2)), 0.5 * rng.lognormal(size=(2, 2))
    correlation = 2 * rng.beta(2, 2, 2) - 1  # LKJ(2) in two dimensions
    covariance = np.array(
        [[[1, r], [r, 1]] * np.outer(s, s) for r, s in zip(correlation, sd, strict=True)]
    )
    path = paths(initial, [rows] * len(IDS), rng)
    values = [rng.multivariate_normal(mean[state], covariance[state]) for state in path]
    data = sj.read(pd.DataFrame(values, columns=["y1", "y2"]).assign(id=IDS), id="id")
    truth = {
        "mean": mean,
        "covariance": covariance,
        "transition": np.array(rows),
        "initial": initial,
    }
    return sj.HMM(2, sj.Gaussian()).assume(truth), data, truth, lambda p: p["mean"][..., 0]


def continuous(rng):
    """Counts at irregular visits. The intensities' prior is centred by the times alone."""
    gaps = rng.uniform(0.3, 1.7, len(IDS))
    frame = pd.DataFrame({"id": IDS, "time": pd.Series(gaps).groupby(IDS).cumsum()})
    followed = gaps.reshape(PATIENTS, VISITS)[:, 1:].sum()
    up, down = PATIENTS * np.sqrt((VISITS - 1) / 5) / followed * rng.lognormal(0, 1.5, 2)
    intensity, initial = np.array([[-up, up], [down, -down]]), rng.dirichlet([1, 1])
    rate = 3 * rng.lognormal(size=2)
    path = paths(initial, [linalg.expm(intensity * gap) for gap in gaps], rng)
    data = sj.read(frame.assign(y=rng.poisson(rate[path])), id="id", time="time")
    model = sj.HMM(2, sj.Poisson(prior=sj.LogNormalRates(1, median=3)), sj.ContinuousTime())
    truth = {"rate": rate, "intensity": intensity, "initial": initial}
    return model.bind(data), data, truth, lambda p: p["rate"]


def ranks(case, replicates, seed=0):
    """A row for each replicate, and a column for each of the truth's numbers."""
    rng, rows = np.random.default_rng(seed), []
    for replicate in range(replicates):
        model, data, truth, level = case(rng)
        plan = Sampling(seed=replicate, chains=1, draws=DRAWS, thin=3, warmup=150)
        draws = nuts.sample(model, data, plan).sets()[0]
        draws, truth = (relabel(x, model.layout, np.argsort(level(x))) for x in (draws, truth))
        below = {name: (draws[name] < value).sum(axis=0).ravel() for name, value in truth.items()}
        rows.append({f"{name} {at}": x for name, own in below.items() for at, x in enumerate(own)})
    table = pd.DataFrame(rows)
    # The other cell of a row of probabilities, or of a symmetric matrix, says the same again.
    return table.loc[
        :, ~table.where(table.iloc[0] < DRAWS / 2, DRAWS - table, axis=1).T.duplicated()
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=100)
    replicates = parser.parse_args().replicates
    for case in (gaussian, continuous):
        p_values = uniformity(ranks(case, replicates))
        adjusted = min(p_values.min() * len(p_values), 1)
        print(
            f"{case.__name__:12} {len(p_values):2} quantities, least adjusted p {adjusted:.3f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
