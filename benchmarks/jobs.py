"""The data sets on which Sojourn and its peers are compared, simulated afresh from a seed."""

from dataclasses import dataclass

import numpy as np

import sojourn as sj
from sojourn.clinical.simulator import simulate_parkinsons
from sojourn.clinical.updrs import ITEMS


@dataclass(frozen=True)
class Job:
    name: str
    kind: str  # "poisson", "full" or "diagonal"
    patients: int
    steps: int
    states: int
    outcomes: int = 1

    def model(self):
        emission = sj.Poisson() if self.kind == "poisson" else sj.Gaussian(covariance=self.kind)
        return sj.HMM(self.states, emission)

    def parameters(self, seed):
        """The truth, and a start some way from it."""
        rng, states = np.random.default_rng(seed), self.states
        chain = {
            "transition": 0.8 * np.eye(states) + 0.2 / states,
            "initial": np.full(states, 1 / states),
        }
        if self.kind == "poisson":
            rate = 2.0 + 4 * np.arange(states) ** 1.3
            return chain | {"rate": rate}, chain | {"rate": rate * rng.uniform(0.7, 1.3, states)}
        mean = rng.normal(0, 2 / self.outcomes**0.5, (states, self.outcomes))
        unit = np.eye(self.outcomes) if self.kind == "full" else np.ones(self.outcomes)
        chain["covariance"] = np.stack([unit] * states)
        return chain | {"mean": mean}, chain | {"mean": mean * rng.uniform(0.5, 1.5, mean.shape)}

    def simulate(self, seed):
        """A cohort, the same values as (patients, steps, outcomes), and starting parameters."""
        truth, start = self.parameters(seed)
        data = self.model().given(**truth).simulate(self.patients, self.steps, seed=seed)
        return data, data.values.reshape(self.patients, self.steps, self.outcomes), start


JOBS = {
    "A": Job("A. Poisson, 53 steps, 2 states", "poisson", 1, 53, 2),
    "B": Job("B. Poisson, 1,000,000 steps, 3 states", "poisson", 1, 1_000_000, 3),
    "C": Job("C. Poisson, 10,000 series of 52, 3 states", "poisson", 10_000, 52, 3),
    "D": Job("D. Full Gaussian, 333 x 31, 59 outcomes, 8 states", "full", 333, 31, 8, 59),
    "E": Job("E. Diagonal, 10,000 x 20, 10 outcomes, 5 states", "diagonal", 10_000, 20, 5, 10),
    "F": Job("F. Diagonal, 1,000 x 50, 10 outcomes, 20 states", "diagonal", 1000, 50, 20, 10),
}


def personalized(seed):
    """A model and a cohort like job D's, with each patient's level and dose effect in 59 items."""
    frame = simulate_parkinsons(JOBS["D"].patients, seed=seed).frame
    data = sj.read(frame, id="patient", time="month", outcomes=list(ITEMS), step="3 months")
    emission = sj.Gaussian(by_state="dose", personal="1 + dose")
    return sj.HMM(JOBS["D"].states, emission, sj.Markov(progressive=True)), data
