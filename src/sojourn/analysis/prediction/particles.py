"""Carrying a count model's draws through newer periods, without refitting.

Each draw is a particle. Its states are summed over exactly, its drift walks on at random, and each
new count reweighs it, so a prediction uses the rows before it and no others.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sojourn.analysis.prediction.particle_pass import DRAW, LEVEL, MASS, WEIGHT, advance
from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.model.chains.markov import MarkovChain
from sojourn.model.estimate import Estimate
from sojourn.model.families.counts.emission import CountEmission
from sojourn.model.families.counts.mass import CountMarginal
from sojourn.model.families.counts.rows import DESIGN, LOG_BASE, NODE
from sojourn.model.families.marginals import Mixture
from sojourn.model.model import Model
from sojourn.parameters import systematic

PARTICLES = 400
COMPONENTS = 80
# The state at the end of the fitted rows is filtered from this far back. Older rows have already
# had their say in the draws.
MEMORY = 400


def can_follow(model: Model, data: Cohort) -> bool:
    """Whether these are one patient's counts under a plain Markov chain."""
    plain = type(model.emission) is CountEmission and type(model.transition) is MarkovChain
    return plain and data.patients == 1 and data.known_state is None


@dataclass(frozen=True, eq=False)
class Draws:
    """A count model's draws as plain arrays. `tables` has the initial row above the transitions."""

    emission: CountEmission
    vectors: FloatArray
    traits: FloatArray
    tables: FloatArray
    drift: FloatArray

    @classmethod
    def of(cls, estimate: Estimate) -> "Draws":
        """`PARTICLES` equally weighted draws of an estimate for which `can_follow` holds."""
        emission = estimate.model.emission
        assert isinstance(emission, CountEmission)
        sets, weights = estimate.sets()
        sets = {name: value[systematic(weights, PARTICLES)] for name, value in sets.items()}
        if estimate.uncertainty == "posterior":
            sets = emission.tamed(sets)
        absent = {"size": np.inf, "zero": 0.0, "drift_rho": 1.0, "drift_sd": 0.0}
        traits = [sets.get(name, np.full(PARTICLES, value)) for name, value in absent.items()]
        tables = np.concatenate([sets["initial"][:, None], sets["transition"]], axis=1)
        drift = np.ascontiguousarray(sets.get("drift", np.zeros((PARTICLES, 1))))
        return cls(emission, emission.pack(sets), np.column_stack(traits), tables, drift)

    def lay_out(self, data: Cohort, first: int) -> tuple[FloatArray, IntArray]:
        """From row `first` on: (rows, draws, states) log means before any walk, and the nodes."""
        rows, states = self.emission.prepare(data), self.emission.states
        lines = rows.lines[rows.codes[first:]]
        log_mean = self.vectors[:, :states] + lines[:, LOG_BASE, None, None]
        if lines.shape[1] > DESIGN:
            shared, own = np.split(
                self.vectors[:, states : self.emission.regression], [rows.shared], 1
            )
            common, varying = np.split(lines[:, DESIGN:], [rows.shared], 1)
            log_mean += (common @ shared.T)[..., None]
            log_mean += np.einsum("rt,dkt->rdk", varying, own.reshape(PARTICLES, states, -1))
        return np.ascontiguousarray(log_mean), lines[:, NODE].astype(np.int64)


class Followed(NamedTuple):
    """Each newer row's log mass and distribution given the past, and the particles after them."""

    log_score: FloatArray
    predicted: Mixture
    draws: Draws
    cloud: FloatArray


def follow(estimate: Estimate, data: Cohort, fitted: int, seed: int) -> Followed:
    """Go through `data`, of which the estimate has seen the first `fitted` rows."""
    draws = Draws.of(estimate)
    span = draws.emission.drift.periods if draws.emission.drift else fitted
    first = max(min(fitted, span) - MEMORY, 0)
    log_mean, nodes = draws.lay_out(data, first)
    known = draws.drift.shape[1]
    noise = np.random.default_rng(seed).standard_normal((max(nodes[-1] + 1 - known, 0), PARTICLES))
    level = draws.drift[:, min(nodes[0], known - 1)]
    equal = np.full(PARTICLES, 1 / PARTICLES)
    cloud = np.ascontiguousarray(
        np.column_stack([np.arange(PARTICLES), equal, level, draws.tables[:, 0]])
    )
    log_score, parts = np.zeros(len(data) - fitted), np.empty((3, len(data) - fitted, COMPONENTS))
    counts = data.values[first:, 0].copy()
    model = draws.traits, draws.tables, draws.drift
    advance(counts, nodes, log_mean, *model, noise, cloud, np.empty_like(cloud), log_score, parts)
    predicted = Mixture(np.full(parts.shape[1:], 1 / COMPONENTS), CountMarginal(*parts))
    return Followed(log_score, predicted, draws, cloud)


def project(
    followed: Followed, longer: Cohort, steps: int, paths: int, rng: Generator
) -> CountMarginal:
    """(steps, paths): the count's distribution in the last rows of `longer`, along random paths."""
    draws, cloud = followed.draws, followed.cloud
    log_mean, nodes = draws.lay_out(longer, len(longer) - steps - 1)
    # Picking over particles and states at once gives each state its exact share of the first step.
    joint = cloud[:, MASS:].T * cloud[:, WEIGHT]
    state, particle = np.divmod(systematic(joint.ravel(), paths), PARTICLES)
    draw, level = cloud[particle, DRAW].astype(np.int64), cloud[particle, LEVEL]
    size, zero, rho, step = draws.traits[draw].T
    thresholds, means = np.cumsum(draws.tables[:, 1:, :-1], axis=2), np.empty((steps, paths))
    for row in range(1, steps + 1):
        if nodes[row] != nodes[row - 1]:
            walked = rho * level + step * rng.standard_normal(paths)
            level = draws.drift[draw, nodes[row]] if nodes[row] < draws.drift.shape[1] else walked
        means[row - 1] = np.exp(log_mean[row, draw, state] + level)
        state = (rng.random((paths, 1)) > thresholds[draw, state]).sum(axis=1)
    return CountMarginal(*np.broadcast_arrays(means, size, zero))
