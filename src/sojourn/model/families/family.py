"""A family of distributions for one measurement. It need give only a density and derivatives."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np
from numpy.random import Generator

from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.model.constraints import REAL
from sojourn.model.families.base import Emission, RegressionOptions
from sojourn.model.families.gaussian.emission import MEAN_PRIOR, GaussianEmission, effect_scale
from sojourn.model.families.gaussian.scales import Scales, checked_values
from sojourn.model.families.marginals import Marginal
from sojourn.model.families.mixed import Mixed
from sojourn.model.newton import newton_step
from sojourn.model.parameter import Parameter
from sojourn.model.piece import OffsetMoments
from sojourn.model.predictor import Predictor
from sojourn.parameters import Params, Statistics, numbered

# By parameter, for each row and state: the score, and a positive stand-in for minus its slope.
Derivatives: TypeAlias = dict[str, tuple[FloatArray, FloatArray]]
# The fields that a family's record lists, and those of its options.
FIELDS = "priors states outcomes scales predictor"
OPTION_FIELDS = "shared by_state personal personal_states personal_mean personal_sd"


class Measurements(NamedTuple):
    """A line for each row. `values` and `offset` are columns, in the user's units."""

    codes: IntArray
    values: FloatArray
    design: FloatArray
    offset: FloatArray


@dataclass(frozen=True, eq=False, kw_only=True)
class Family(Emission[Measurements]):
    """Its `mean` is a linear predictor. Each other parameter is one number, or one a state."""

    scales: Scales
    predictor: Predictor = field(default_factory=lambda: Predictor(identity=True))

    @abstractmethod
    def auxiliary(self) -> Sequence[Parameter]:
        """The parameters other than the mean's."""

    @abstractmethod
    def guess(self, sd: float) -> dict[str, float]:
        """A starting value for each of those, where values spread this far within a state."""

    @abstractmethod
    def distribution(self, mean: FloatArray, params: Params) -> Marginal:
        """That of each row in each state. Its arrays need only broadcast."""

    @abstractmethod
    def derivatives(self, distribution: Any, value: FloatArray) -> Derivatives:
        """Of the log-density: in `mean` itself, and in each other parameter's free coordinate."""

    def declare(self) -> Sequence[Parameter]:
        mean = Parameter("mean", {"state": numbered(self.states)}, REAL, MEAN_PRIOR, self.units)
        scale = effect_scale(self.priors, {}, float(self.units[0]))
        return mean, *self.predictor.declare(self.states, {}, scale), *self.auxiliary()

    @property
    def covariates(self) -> tuple[str, ...]:
        return self.predictor.variables

    @property
    def units(self) -> FloatArray:
        return self.scales.scale

    def _centring(self, params: Params) -> FloatArray:
        shape = (*params["mean"].shape, 1)
        return (self.predictor.centring(params, shape) - self.scales.centre + np.zeros(shape))[
            ..., 0
        ]

    def centred(self, params: Params) -> Params:
        return params | {"mean": params["mean"] + self._centring(params)}

    def uncentred(self, params: Params) -> Params:
        return params | {"mean": params["mean"] - self._centring(params)}

    def prepare(self, data: Cohort) -> Measurements:
        lines, design = np.arange(len(data)), self.predictor.design(data)
        return Measurements(lines, checked_values(data), design, np.zeros((len(data), 1)))

    def shifted(self, rows: Measurements, index: IntArray, offset: FloatArray) -> Measurements:
        return Measurements(np.arange(len(index)), rows.values[index], rows.design[index], offset)

    def _from_normal(self, normal: Params) -> Params:
        values = normal | self.guess(float(np.sqrt(normal["covariance"].item())))
        return {name: np.resize(values[name], x.shape) for name, x in self.parameters.items()}

    @property
    def _normal(self) -> GaussianEmission:
        same = {name: getattr(self, name) for name in FIELDS.split()}
        return GaussianEmission(covariance="tied", **same)

    def start(self, data: Cohort, rng: Generator, attempt: int, progressive: bool) -> Params:
        return self._from_normal(self._normal.start(data, rng, attempt, progressive))

    def start_within(self, data: Cohort, rng: Generator, attempt: int, progressive: bool) -> Params:
        return self._from_normal(self._normal.start_within(data, rng, attempt, progressive))

    def _at(self, params: Params, rows: Measurements) -> Marginal:
        coefficients = self.predictor.coefficients(params, params["mean"][:, None])[:, 0]
        return self.distribution(rows.design @ coefficients.T + rows.offset, params)

    def marginals(self, params: Params, rows: Measurements) -> list[Marginal]:
        distribution = self._at(params, rows)
        return [type(distribution)(*np.broadcast_arrays(*distribution))]

    def log_density(self, params: Params, rows: Measurements) -> FloatArray:
        return np.where(np.isnan(rows.values), 0.0, self._at(params, rows).log_density(rows.values))

    def _weighted(self, params: Params, rows: Measurements, weights: FloatArray) -> Derivatives:
        found = self.derivatives(self._at(params, rows), np.nan_to_num(rows.values))
        weights = weights * ~np.isnan(rows.values)
        return {name: (weights * score, weights * info) for name, (score, info) in found.items()}

    def offset_moments(
        self, params: Params, rows: Measurements, weights: FloatArray
    ) -> OffsetMoments:
        by_state = self._weighted(params, rows, weights)["mean"]
        return OffsetMoments.diagonal(*(each.sum(axis=1, keepdims=True) for each in by_state))

    def statistics(self, params: Params, rows: Measurements, weights: FloatArray) -> Statistics:
        found, design = self._weighted(params, rows, weights), rows.design * self.units
        score, information = np.zeros(self.size), np.zeros((self.size, self.size))
        for places, *own in zip(
            self.predictor.places(self.states), *(x.T for x in found.pop("mean")), strict=True
        ):
            score[places] += own[0] @ design
            information[np.ix_(places, places)] += (design.T * own[1]) @ design
        for name, moments in found.items():
            slots = self.slots(name)
            score[slots], information[slots, slots] = (
                x.reshape(-1, len(slots)).sum(axis=0) for x in moments
            )
        return {"score": score, "information": information}

    def score(self, params: Params, statistics: Statistics) -> FloatArray:
        return statistics["score"]

    def update(self, params: Params, statistics: Statistics) -> Params:
        gradient, precision = self.penalty_moments(params)
        step = newton_step(statistics["score"] + gradient, statistics["information"], precision)
        return self.unpack(self.pack(params) + step)

    def level(self, params: Params) -> FloatArray:
        return self.centred(params)["mean"] / self.units


@dataclass(frozen=True, kw_only=True)
class FamilyOptions(RegressionOptions):
    """What the user asks for, for a `family`."""

    family: ClassVar[type[Family]]
    one_outcome = True

    def bind(self, data: Cohort, states: int) -> Emission[Any]:
        if len(data.outcomes) > 1:
            return Mixed.of({data.outcomes: self}).bind(data, states)
        return replace(self._family(states, data, Scales.learn(data)), outcomes=data.outcomes)

    def assume(self, given: dict[str, Any], states: int) -> Emission[Any]:
        if (outcomes := np.size(given.get("mean", ())) // states) > 1:
            names = tuple(f"y{column + 1}" for column in range(outcomes))
            return Mixed.of({names: self}).assume(given, states)
        return self._family(states, None, Scales.unit(1))

    def _family(self, states: int, data: Cohort | None, scales: Scales) -> Family:
        predictor = Predictor.of(self.shared, self.by_state, data, identity=True)
        return self.family(states=states, outcomes=("y1",), scales=scales, predictor=predictor)
