"""How often the checks of drop-out and of dose following severity fire, with and without cause."""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd

import sojourn as sj
from sojourn.analysis.checks.dropout import dose_following, dropout
from sojourn.analysis.states.decode import state_probabilities

VISITS = 10
MODEL = sj.HMM(3, sj.Poisson(), sj.Markov(progressive=True))
TRUTH = MODEL.given(
    rate=[2, 6, 14],
    transition=[[0.85, 0.13, 0.02], [0, 0.85, 0.15], [0, 0, 1]],
    initial=[0.7, 0.25, 0.05],
)


def until_leaving(chance, rng):
    """Each patient's number of visits, given the chance of leaving after each."""
    return np.minimum(
        (np.cumsum(rng.random(chance.shape) < chance, axis=1) == 0).sum(1) + 1, VISITS
    )


# From the states, (patients, visits) counted from 0, to each patient's number of visits.
LEAVING = {
    "at random": lambda states, rng: until_leaving(np.full(states.shape, 0.1), rng),
    "more often with time": lambda states, rng: until_leaving(
        np.broadcast_to(0.04 * np.arange(VISITS), states.shape), rng
    ),
    "when the study closes": lambda states, rng: rng.integers(4, VISITS + 1, len(states)),
    "when sick": lambda states, rng: until_leaving(np.array([0.05, 0.1, 0.2])[states], rng),
}


def _with_time(states, rng):
    own_pace = rng.gamma(2, 25, (len(states), 1))
    return own_pace * np.arange(VISITS) + rng.gamma(2, 25, states.shape)


DOSING = {
    "rises with time": _with_time,
    "follows severity": lambda states, rng: _with_time(states, rng) + 100 * states,
}


def cohort(patients, leaving, dosing, seed):
    """A progressive disease, with one visit in ten missed."""
    rng = np.random.default_rng([seed, 1])
    data = TRUTH.simulate(patients, VISITS, seed=seed)
    states = data.covariates["true_state"].to_numpy().reshape(patients, VISITS) - 1
    missed = (rng.random(len(data)) < 0.1) & (data.position > 0)
    data = replace(
        data,
        values=np.where(missed[:, None], np.nan, data.values),
        covariates=pd.DataFrame({"dose": DOSING[dosing](states, rng).ravel()}),
    )
    return data.take(np.arange(patients), LEAVING[leaving](states, rng))


def p_values(data, fit):
    """Of the two checks, under a fit."""
    filtered = state_probabilities(fit.estimate, data, "filtered")
    dose = data.covariates["dose"].to_numpy()
    return dropout(data, filtered).p_value, dose_following(data, filtered, dose).p_value


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=400)
    replicates = parser.parse_args().replicates
    print("check     patients  cause                   p < 0.01  p < 0.05")
    for patients in (30, 300):
        for leaving, dosing in zip(
            LEAVING, ["rises with time"] * 3 + ["follows severity"], strict=True
        ):
            cohorts = (cohort(patients, leaving, dosing, seed) for seed in range(replicates))
            found = np.array(
                [p_values(data, MODEL.fit(data, start=TRUTH, tol=1e-5, jobs=1)) for data in cohorts]
            )
            rows = [("drop-out", leaving, found[:, 0]), ("dose", dosing, found[:, 1])]
            for check, cause, p in rows[: 1 + (leaving in ("at random", "when sick"))]:
                rates = f"{(p < 0.01).mean():8.1%}  {(p < 0.05).mean():8.1%}"
                print(f"{check:9} {patients:8}  {cause:23} {rates}", flush=True)


if __name__ == "__main__":
    main()
