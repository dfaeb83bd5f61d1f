"""The likelihood of counts with their AR(1) or CAR drift integrated out.

Particles carry the drift's level from node to node, and each sums over the states exactly.
Independent filters run side by side, and their spread is the Monte Carlo error.
"""

import numpy as np
from scipy import special

from sojourn.arrays import FloatArray, IntArray
from sojourn.model.families.counts.drift import Drift
from sojourn.model.families.counts.emission import CountEmission
from sojourn.model.families.counts.mass import CountMarginal
from sojourn.model.families.counts.rows import COUNT, NODE
from sojourn.model.model import Model
from sojourn.model.prepared import Prepared
from sojourn.parallel import checkpoint
from sojourn.parameters import Params, systematic

FILTERS, PARTICLES = 8, 1000


def wandering(model: Model) -> Drift | None:
    """The model's drift, if it is a random process."""
    drift = model.emission.drift if isinstance(model.emission, CountEmission) else None
    return drift if drift and drift.latent else None


def log_likelihood(
    drift: Drift, prepared: Prepared, params: Params
) -> tuple[FloatArray, FloatArray]:
    """Each patient's, with a drift of their own, and its Monte Carlo error."""
    data = prepared.data
    undrifted = {name: value for name, value in params.items() if name != "drift"}
    (marginal,) = prepared.model.emission.marginals(undrifted, prepared.rows)
    assert isinstance(marginal, CountMarginal)
    runs = np.array(
        [
            _Filters(drift, params).run(prepared, marginal, prepared.rows.codes[start:end])
            for start, end in zip(data.starts, data.ends, strict=True)
        ]
    )
    with np.errstate(invalid="ignore"):
        error = np.nan_to_num(runs.std(axis=1, ddof=1)) / np.sqrt(FILTERS)
    return special.logsumexp(runs, axis=1) - np.log(FILTERS), error


class _Filters:
    """Arrays are (filters, particles). `mass` has the states too, and sums to 1 in each filter."""

    def __init__(self, drift: Drift, params: Params) -> None:
        self.drift, self.params, self.rng = drift, params, np.random.default_rng(0)
        self.node, self.level = -1, np.zeros((FILTERS, PARTICLES))
        self.so_far = np.zeros_like(self.level)
        self.mass = np.tile(params["initial"] / PARTICLES, (FILTERS, PARTICLES, 1))

    def run(self, prepared: Prepared, marginal: CountMarginal, lines: IntArray) -> FloatArray:
        """Each filter's estimate for the rows on these lines."""
        total = np.zeros(FILTERS)
        for line in lines:
            checkpoint()
            count, node = prepared.rows.lines[line, [COUNT, NODE]]
            while self.node < node:
                self._walk()
            table = np.zeros_like(self.mass)
            if count >= 0:
                mean, size, zero = (array[line] for array in marginal)
                drifted = mean * np.exp(self.level)[..., None]
                table = CountMarginal(drifted, size, zero).log_density(count)
            total += self._weigh(table if prepared.pins is None else table + prepared.pins[line])
            if np.isneginf(total).any():
                return np.full(FILTERS, -np.inf)
            self.mass = self.mass @ self.params["transition"]
        return total

    def _weigh(self, table: FloatArray) -> FloatArray:
        table = np.where(self.mass > 0, table, -np.inf)
        peak = table.max(axis=(1, 2), keepdims=True)
        with np.errstate(invalid="ignore"):
            self.mass *= np.exp(table - peak)
        total = self.mass.sum(axis=(1, 2), keepdims=True)
        self.mass /= total
        return np.asarray(np.where(peak > -np.inf, peak + np.log(total), peak).ravel())

    def _walk(self) -> None:
        """Copy the heavy particles over the light where need be, and move to the next node."""
        weights = self.mass.sum(axis=2)
        for run in np.flatnonzero((weights**2).sum(axis=1) * PARTICLES > 2):
            kept = systematic(weights[run], PARTICLES, self.rng.random())
            self.level[run], self.so_far[run] = self.level[run, kept], self.so_far[run, kept]
            self.mass[run] = self.mass[run, kept] / (weights[run, kept, None] * PARTICLES)
        self.node += 1
        mean, sd = self.drift.step(self.params, self.node, self.level, self.so_far)
        self.level = self.rng.normal(mean, sd)
        self.so_far += self.level
