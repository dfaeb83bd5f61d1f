"""A slow change in the log rate that every state shares."""

from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

import numpy as np
from numpy.random import Generator

from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.errors import DataError, ModelError
from sojourn.parameters import Layout, Params

DriftKind: TypeAlias = Literal["quadratic", "ar1", "car"]

MOST_NODES = 260


@dataclass(frozen=True)
class Drift:
    """Drift over the `periods` of one diary, the first at time `origin`.

    AR(1) and CAR drift take one value, a node, for each run of `every` periods. The standard
    deviation of their step from node to node has a half-normal prior with this `scale`.
    """

    kind: DriftKind
    origin: float
    dated: bool
    periods: int
    every: int
    scale: float

    @classmethod
    def learn(cls, kind: DriftKind, data: Cohort, scale: float, every: int | None) -> Self:
        """Drift over the span of these data, in which `scale` is that of one period's step."""
        if data.patients > 1:
            raise ModelError(
                f'drift="{kind}" describes one diary, and these data hold {data.patients}. Fit '
                f'each on its own, or give them a common trend with shared="{data.clock.name}".'
            )
        if data.clock.step is None:
            raise ModelError(f'drift="{kind}" needs regular times. Read the data with step=.')
        if data.observed.sum() < 4:
            raise DataError(f'drift="{kind}" needs at least 4 recorded periods. Leave it out.')
        periods = int(np.flatnonzero(data.observed)[-1]) + 1
        every = min(every or -(-periods // MOST_NODES), periods // 2)
        origin = float(data.clock.numbers(data.times[:1])[0])
        scale *= every**0.5 if kind == "car" else 1.0
        return cls(kind, origin, data.clock.dated, periods, every, scale)

    @property
    def latent(self) -> bool:
        """Whether the drift is a random process, rather than a curve."""
        return self.kind != "quadratic"

    @property
    def layout(self) -> Layout:
        """The drift's own parameters."""
        if not self.latent:
            return {"trend": {"term": ("linear", "quadratic")}}
        memory: Layout = {"drift_rho": {}} if self.kind == "ar1" else {}
        nodes = range(1, self.periods + 1, self.every)
        return {"drift_sd": {}} | memory | {"drift": {"period": nodes}}

    def period(self, data: Cohort) -> IntArray:
        """Each row's period, counted from 0 at the start of the fitted diary."""
        if data.clock.dated != self.dated:
            return data.position
        length = (data.clock.days if self.dated else data.clock.step) or 1.0
        period = np.rint((data.clock.numbers(data.times) - self.origin) / length).astype(np.int64)
        if period.min() < 0:
            raise DataError(
                f"This model's drift belongs to a diary that starts after "
                f"{data.locate(int(period.argmin()))}. Fit the model to this diary instead."
            )
        return period

    def curve(self, period: IntArray) -> FloatArray:
        """Standardised time and its square, held at their last values beyond the diary."""
        spread = np.sqrt(self.periods * (self.periods + 1) / 12)
        time = (np.minimum(period, self.periods - 1) - (self.periods - 1) / 2) / spread
        return np.column_stack([time, time**2])

    def continued(self, params: Params, nodes: int, rng: Generator) -> FloatArray:
        """The drift carried on at random, if need be, to this many nodes."""
        path = params["drift"]
        if nodes <= len(path):
            return path
        # One seed a call, so that a longer horizon changes no earlier node of any draw.
        noise = np.random.default_rng(rng.integers(2**63)).standard_normal(nodes - len(path))
        return np.concatenate([path, _walk(params, path[-1], noise)])

    def next_node(self, sets: Params) -> tuple[FloatArray, FloatArray]:
        """For a stack of paths so far, the prior mean and sd of the node that follows."""
        path, sd = sets["drift"], sets["drift_sd"]
        node, last = path.shape[1], path[:, -1:].sum(axis=1)
        if self.kind == "ar1":
            rho = sets["drift_rho"]
            return rho * last, sd if node else sd / (1 - rho**2) ** 0.5
        if (left := len(self.layout["drift"]["period"]) - node) < 1:
            return last, sd
        # The fitted nodes of a CAR drift sum to 0, and a step counts in each of those `left`.
        squares = left * (left + 1) * (2 * left + 1) / 6
        if not node:
            return last, sd * (squares / left**2 - 1) ** 0.5
        excess = path.sum(axis=1) + left * last
        return last - left * excess / squares, sd * (1 - left**2 / squares) ** 0.5

    def fresh(self, params: Params, records: int, nodes: int, rng: Generator) -> FloatArray:
        """(records, nodes): new paths from the prior."""
        fitted = len(params["drift"])
        noise = rng.standard_normal((max(nodes, fitted), records))
        if self.kind == "ar1":
            noise[0] /= np.sqrt(1 - params["drift_rho"] ** 2)
        paths = _walk(params, 0.0, noise).T
        if self.kind == "car":
            paths -= paths[:, :fitted].mean(axis=1, keepdims=True)
        return paths


def _walk(params: Params, last: float | FloatArray, noise: FloatArray) -> FloatArray:
    path = params["drift_sd"] * noise
    if "drift_rho" not in params:
        return np.asarray(last + np.cumsum(path, axis=0))
    for node in range(len(path)):
        last = path[node] = params["drift_rho"] * last + path[node]
    return path
