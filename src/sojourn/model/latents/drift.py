"""A slow change over time in the log rate, which every state shares."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.random import Generator

from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.errors import DataError, ModelError
from sojourn.model.constraints import CORRELATION, POSITIVE, REAL, Tied
from sojourn.model.latents.base import BY_ROW, Latent
from sojourn.model.parameter import Axes, Parameter
from sojourn.model.priors import HalfNormal, Normal, Uniform
from sojourn.parameters import Params, Statistics

DriftKind: TypeAlias = Literal["quadratic", "ar1", "car"]

# Five years of weeks. A sampler mixes slowly over more nodes, and slow drift does not need them.
MOST_NODES = 260
FRESH = f"{BY_ROW}drift"


class DriftRows(NamedTuple):
    """Each row's node, and its patient."""

    node: IntArray
    patient: IntArray


@dataclass(frozen=True, eq=False, kw_only=True)
class Drift(Latent):
    """Drift over `periods`, the first at time `origin`. In a `common` one, a cohort drifts as one.

    AR(1) and CAR drift take one value, a node, for each run of `every` periods. The standard
    deviation of their step from node to node has a half-normal prior with this `scale`. Their
    path is the parameter `drift`, which is packed as its standardised innovations. A quadratic
    drift is no random process, and its family takes `curve` as two more terms.
    """

    kind: DriftKind
    origin: float
    dated: bool
    periods: int
    every: int
    scale: float
    common: bool = False

    @classmethod
    def learn(cls, kind: DriftKind, data: Cohort, scale: float, every: int | None) -> Self:
        """Drift over the span of these data, in which `scale` is that of one period's step."""
        if data.clock.step is None:
            raise ModelError(f'drift="{kind}" needs regular times. Read the data with step=.')
        origin = float(data.clock.numbers(data.times).min())
        span = cls(
            predictors=data.outcomes,
            kind=kind,
            origin=origin,
            dated=data.clock.dated,
            periods=0,
            every=1,
            scale=scale,
            common=data.patients > 1,
        )
        if len(recorded := np.unique(span.period(data)[data.observed])) < 4:
            raise DataError(f'drift="{kind}" needs at least 4 recorded periods. Leave it out.')
        periods = int(recorded[-1]) + 1
        every = min(every or -(-periods // MOST_NODES), periods // 2)
        scale *= every**0.5 if kind == "car" else 1.0
        return replace(span, periods=periods, every=every, scale=scale)

    @property
    def latent(self) -> bool:
        """Whether the drift is a random process, rather than a curve."""
        return self.kind != "quadratic"

    @property
    def stationary(self) -> bool:
        """Whether it is drawn back towards 0."""
        return self.kind == "ar1"

    @property
    def nodes(self) -> int:
        """How many values the fitted path has."""
        return -(-self.periods // self.every)

    def declare(self) -> Sequence[Parameter]:
        if not self.latent:
            trend = Parameter("trend", {"term": ("linear", "quadratic")}, REAL, Normal())
            words = "normal with sd 1 on the log rate, in standardised time"
            return [replace(trend, penalty=Normal(), statement=words) if self.priors else trend]
        # A random walk's level is the rates' to give: it sums to 0, and has one innovation fewer.
        free = Tied.masked(REAL, np.arange(self.nodes) >= (not self.stationary))
        periods: Axes = {"period": range(1, self.periods + 1, self.every)}
        return [
            Parameter("drift_sd", {}, POSITIVE, HalfNormal(self.scale)),
            *[Parameter("drift_rho", {}, CORRELATION, Uniform(2.0))][: self.stationary],
            Parameter("drift", periods, free, Normal(), random=True),
        ]

    @property
    def notes(self) -> tuple[str, ...]:
        slow = self.latent and self.every > 1
        return (f"The drift takes one step every {self.every} periods.",) if slow else ()

    def joined(self, other: Self) -> Self:
        if (self.kind, self.every, self.scale) != (other.kind, other.every, other.scale):
            raise ModelError("The outcomes that drift share one path, so give them one `drift`.")
        predictors, periods = self.predictors + other.predictors, max(self.periods, other.periods)
        return replace(self, predictors=predictors, periods=periods)

    def period(self, data: Cohort) -> IntArray:
        """Each row's period, counted from 0 at the start of the fitted data."""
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

    def prepare(self, data: Cohort) -> DriftRows:
        return DriftRows(self.period(data) // self.every, data.patient)

    def start(self, attempt: int) -> Params:
        vector = np.zeros(self.size)
        vector[0] = np.log(self.scale / 2)
        return self.unpack(vector)

    def _process(self, params: Params) -> tuple[FloatArray, FloatArray]:
        """The sd of a step and the autocorrelation, with an axis for the nodes."""
        sd = params["drift_sd"][..., None]
        return sd, params["drift_rho"][..., None] if self.stationary else np.ones_like(sd)

    def centred(self, params: Params) -> Params:
        if not self.latent:
            return params
        path, (sd, rho) = params["drift"][..., : self.nodes], self._process(params)
        first, later = path[..., :1] * np.sqrt(1 - rho**2), path[..., 1:] - rho * path[..., :-1]
        return params | {"drift": np.concatenate([first, later], axis=-1) / sd}

    def uncentred(self, params: Params) -> Params:
        return params | {"drift": self._path(params, params["drift"])} if self.latent else params

    def _path(self, params: Params, innovations: FloatArray) -> FloatArray:
        sd, rho = self._process(params)
        path = sd * innovations
        if not self.stationary:
            path = np.cumsum(path, axis=-1)
            return np.asarray(path - path[..., : self.nodes].mean(axis=-1, keepdims=True))
        path[..., :1] /= np.sqrt(1 - rho**2)
        return _recursion(path, rho)

    def offset(
        self, params: Params, rows: DriftRows, index: IntArray, state: int
    ) -> FloatArray | None:
        if FRESH in params:
            return params[FRESH][:, None]
        # A blank tail may lie past the last node.
        return params["drift"].take(rows.node[index], mode="clip")[:, None]

    def drawn(self, params: Params, rows: DriftRows, rng: Generator, fresh: bool) -> Params:
        nodes = int(rows.node.max()) + 1
        if not fresh:
            return params | {"drift": self.continued(params, nodes, rng)}
        owner = 0 * rows.patient if self.common else rows.patient
        noise = rng.standard_normal((max(nodes, self.nodes), owner[-1] + 1))
        return params | {FRESH: self._path(params, noise.T)[owner, rows.node]}

    def continued(self, params: Params, nodes: int, rng: Generator) -> FloatArray:
        """The drift, or a stack of them, carried on at random if need be to this many nodes."""
        path, (sd, rho) = params["drift"], self._process(params)
        if (more := nodes - path.shape[-1]) <= 0:
            return path
        # One seed a call, so that a longer horizon changes no earlier node of any draw.
        noise = np.random.default_rng(rng.integers(2**63)).standard_normal((more, *path.shape[:-1]))
        if path.ndim > 1:  # opposite pairs, or every forecast would share one error in its mean
            noise[:, 1::2] = -noise[:, :-1:2]
        steps = np.concatenate([path[..., -1:], sd * noise.T], axis=-1)
        return np.concatenate([path[..., :-1], _recursion(steps, rho)], axis=-1)

    def afresh(self, sets: Params, rows: DriftRows, rng: Generator) -> FloatArray:
        """For each of a stack of parameters, a new path that reaches the last of the rows."""
        nodes = max(int(rows.node.max()) + 1, self.nodes)
        return self._path(sets, rng.standard_normal((len(sets["drift_sd"]), nodes)))

    def next_node(self, sets: Params) -> tuple[FloatArray, FloatArray]:
        """For a stack of paths so far, the prior mean and sd of the node that follows."""
        path, sd = sets["drift"], sets["drift_sd"]
        node, last = path.shape[1], path[:, -1:].sum(axis=1)
        if self.stationary:
            rho = sets["drift_rho"]
            return rho * last, sd if node else sd / (1 - rho**2) ** 0.5
        if (left := self.nodes - node) < 1:
            return last, sd
        # The fitted nodes of a CAR drift sum to 0, and a step counts in each of those `left`.
        squares = left * (left + 1) * (2 * left + 1) / 6
        if not node:
            return last, sd * (squares / left**2 - 1) ** 0.5
        excess = path.sum(axis=1) + left * last
        return last - left * excess / squares, sd * (1 - left**2 / squares) ** 0.5

    def statistics(self, rows: DriftRows, score: FloatArray) -> Statistics:
        """From the (rows, predictors) `score` of the offsets."""
        node = np.minimum(rows.node, self.nodes - 1)
        return {"score": np.bincount(node, score.sum(axis=1), self.nodes).astype(float)}

    def score(self, params: Params, statistics: Statistics) -> FloatArray:
        path, by_node = params["drift"], statistics["score"]
        sd, rho = (value.item() for value in self._process(params))
        # How the likelihood moves with each innovation, which is carried into all later nodes.
        pull = _recursion((by_node if self.stationary else by_node - by_node.mean())[::-1], rho)[
            ::-1
        ]
        if not self.stationary:
            return np.append(by_node @ path, sd * pull[1:])
        by_rho = (1 - rho**2) * (pull[1:] @ path[:-1]) + rho * pull[0] * path[0]
        first = sd * pull[0] / np.sqrt(1 - rho**2)
        return np.append([by_node @ path, by_rho, first], sd * pull[1:])

    def update(self, params: Params, statistics: Statistics) -> Params:
        raise ModelError("EM cannot fit AR(1) or CAR drift. Use sample(), or quadratic drift.")


def _recursion(steps: FloatArray, rho: FloatArray | float) -> FloatArray:
    """Along the last axis, each value is its step plus `rho` times the value before."""
    values, lag = steps.copy(), 1
    while lag < values.shape[-1]:  # a prefix scan, which doubles its reach each round
        values[..., lag:] += rho**lag * values[..., :-lag]
        lag *= 2
    return values
