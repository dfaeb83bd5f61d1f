"""Jointly normal outcomes whose means are linear predictors."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.random import Generator

from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.model import priors
from sojourn.model.constraints import REAL, Covariance
from sojourn.model.families.base import Emission
from sojourn.model.families.gaussian import correlated, diagonal, starts, updates
from sojourn.model.families.gaussian.normal import Normal
from sojourn.model.families.gaussian.rows import GaussianRows, Moments, Noise, Standard, Visits
from sojourn.model.families.gaussian.scales import Scales
from sojourn.model.families.gaussian.stated import CovarianceKind, stated_covariance
from sojourn.model.families.marginals import Marginal
from sojourn.model.parameter import Axes, Parameter
from sojourn.model.piece import OffsetMoments
from sojourn.model.predictor import EffectScale, Predictor
from sojourn.parameters import Params, Statistics, numbered

# In standard deviations of the outcome. No lone term's effect can exceed 1, so this settles only
# what the data leave open, such as a dose's effect in a state where no one is treated.
EFFECT_SD = 2.0
# For `sample`, in the same units: the sd of the states' means, and the log of the noise's sd.
MEAN_PRIOR, NOISE_PRIOR = priors.Normal(0.0, 2.0), priors.Normal(float(np.log(0.5)), 1.0)


def effect_scale(applied: bool, stated: Any, unit: FloatArray | float) -> EffectScale:
    """That of effects on measurements whose standard deviation is `unit`."""
    return EffectScale("standard deviations of the outcome", EFFECT_SD, applied, stated, unit)


@dataclass(frozen=True, eq=False, kw_only=True)
class GaussianEmission(Emission[GaussianRows]):
    """Parameters `mean`, `covariance` and, as the model has them, `by_state` and `shared`.

    `effect_sd`, `mean_sd` and `shrinkage` are as the user stated them. Once relevance has been
    learned, `learned_sd` is an (outcomes, terms) array in standard units.
    """

    scales: Scales
    covariance: CovarianceKind = "full"
    predictor: Predictor = field(default_factory=lambda: Predictor(identity=True))
    effect_sd: Literal["relevance"] | float | None = None
    mean_sd: float | None = None
    shrinkage: float | None = None
    learned_sd: FloatArray | None = None

    @property
    def groups(self) -> int:
        """How many independent groups the outcomes form."""
        return len(self.outcomes) if self.covariance == "diagonal" else 1

    @cached_property
    def _matrices(self) -> Covariance:
        return Covariance(len(self.outcomes) // self.groups)

    @cached_property
    def _noise_unit(self) -> FloatArray:
        scale = self.scales.scale.reshape(self.groups, -1)
        return scale[:, :, None] * scale[:, None, :]

    @cached_property
    def pooling(self) -> float:
        """The rows' worth of pooled covariance that each state is given."""
        if self.states == 1 or self.covariance == "tied":
            return 0.0
        usual = self._matrices.side + 1 if self.priors else 0
        return float(usual if self.shrinkage is None else self.shrinkage)

    def declare(self) -> Sequence[Parameter]:
        state: Axes = {"state": numbered(self.states)}
        outcome: Axes = {"outcome": self.outcomes}
        mean = Parameter("mean", state | outcome, REAL, MEAN_PRIOR, self.units, intercept=True)
        if self.mean_sd:
            prior = priors.Normal(0.0, np.tile(self.mean_sd / self.units, self.states))
            words = f"normal with sd {self.mean_sd:g} about the outcome's mean"
            mean = replace(mean, prior=prior, penalty=prior, statement=words)
        axes = ({} if self.covariance == "tied" else state) | outcome
        axes |= {} if self.covariance == "diagonal" else {"with": self.outcomes}
        covariance = Parameter(
            "covariance",
            axes,
            self._matrices,
            priors.Separation(self._matrices, NOISE_PRIOR, self.scales.floor),
            self._noise_unit.ravel() if self.covariance == "diagonal" else self._noise_unit[0],
            statement=f"{self.pooling:g} rows of the pooled covariance" if self.pooling else "",
        )
        return mean, covariance, *self._effects(outcome)

    def _effects(self, outcome: Axes) -> list[Parameter]:
        sd = self.effect_sd
        stated = dict.fromkeys(self.predictor.names, sd) if isinstance(sd, int | float) else {}
        scale = effect_scale(self.priors, stated, self.units)
        effects = self.predictor.declare(self.states, outcome, scale)[::-1]
        if self.learned_sd is None:
            return effects
        words, learned = "normal, with an sd learned for each outcome and term", []
        parts = np.split(self.learned_sd, [self.predictor.own - 1], axis=1)
        for each, own in zip(effects, parts, strict=True):
            prior = priors.Normal(0.0, np.broadcast_to(own, each.shape).ravel())
            learned.append(replace(each, prior=prior, penalty=prior, statement=words))
        return learned

    @cached_property
    def ridge(self) -> FloatArray:
        """(terms, outcomes): the prior precision of a state's coefficients, or its share of it."""
        zero = np.zeros(self.size)
        precision = Emission.penalty_moments(self, self.unpack(zero))[1]
        shape = self.states, len(self.outcomes)
        slots = {name: self.slots(name) for name in ("by_state", "shared")}
        slopes = self.predictor.slopes({name: precision[at] for name, at in slots.items()}, shape)
        slopes[..., self.predictor.own - 1 :] /= self.states
        return np.vstack([precision[: shape[1]], slopes[0].T])

    @property
    def offers(self) -> tuple[str, ...]:
        return ("gaussian", "relevance") if self.effect_sd == "relevance" else ("gaussian",)

    @property
    def covariates(self) -> tuple[str, ...]:
        return self.predictor.variables

    @property
    def units(self) -> FloatArray:
        return self.scales.scale

    def _centring(self, params: Params) -> FloatArray:
        return self.predictor.centring(params, params["mean"].shape) - self.scales.centre

    def centred(self, params: Params) -> Params:
        return params | {"mean": params["mean"] + self._centring(params)}

    def uncentred(self, params: Params) -> Params:
        return params | {"mean": params["mean"] - self._centring(params)}

    def stated(self, given: dict[str, Any]) -> dict[str, Any]:
        if "covariance" not in given:
            return given
        shape = self.covariance, self.states, len(self.outcomes)
        return given | {"covariance": stated_covariance(given["covariance"], *shape)}

    def coefficients(self, params: Params) -> FloatArray:
        """(states, terms, outcomes), in standard units."""
        own = self.predictor.coefficients(params, params["mean"] - self.scales.centre)
        return np.ascontiguousarray(own.mT / self.units)

    def standard(self, params: Params) -> Standard:
        """The parameters in standard units."""
        noise = Noise.of(
            params["covariance"].reshape(-1, *self._noise_unit.shape) / self._noise_unit
        )
        if self.covariance == "tied":
            noise = noise.take(np.zeros(self.states, np.int64))
        return Standard(self.coefficients(params), noise)

    def named(self, coefficients: FloatArray, covariance: FloatArray | None = None) -> Params:
        """The inverse of `standard`."""
        mean, params = self.predictor.named((coefficients * self.units).mT)
        params["mean"] = mean + self.scales.centre
        if covariance is not None:
            distinct = covariance[:1] if self.covariance == "tied" else covariance
            params["covariance"] = distinct * self._noise_unit
        own = (each for name, each in self.parameters.items() if name in params)
        return {
            each.name: np.ascontiguousarray(params[each.name]).reshape(each.shape) for each in own
        }

    def prepare(self, data: Cohort) -> GaussianRows:
        return GaussianRows.of(data, self.scales, self.predictor.design(data))

    def _start(self, data: Cohort, rng: Generator, attempt: starts.Attempt) -> Params:
        data = starts.representatives(data, self.scales, starts.CLUSTERED_VISITS)
        form = starts.Form(self.states, self.groups, self.scales.floor)
        return self.named(*starts.start(form, data, self.prepare(data), rng, attempt))

    def start(self, data: Cohort, rng: Generator, attempt: int, progressive: bool) -> Params:
        return self._start(data, rng, starts.Attempt(attempt, progressive, within=False))

    def start_within(self, data: Cohort, rng: Generator, attempt: int, progressive: bool) -> Params:
        return self._start(data, rng, starts.Attempt(attempt, progressive, within=True))

    def table(self, standard: Standard, visits: Visits) -> FloatArray:
        """(visits, states) log-densities, less each visit's constant."""
        arithmetic = correlated if self._matrices.side > 1 else diagonal
        return np.asarray(arithmetic.log_density(visits, *standard))

    def moments(self, standard: Standard, visits: Visits, weights: FloatArray) -> Moments:
        """The residuals' sums, given each visit's `weights`."""
        arithmetic = correlated if self._matrices.side > 1 else diagonal
        return Moments(*arithmetic.moments(visits, *standard, weights))

    def log_density(self, params: Params, rows: GaussianRows) -> FloatArray:
        table = self.table(self.standard(params), rows.visits)
        # Complete visits share one constant, which is far quicker to add.
        table += rows.constant[: None if len(rows.visits.incomplete) else 1, None]
        return rows.at_rows(table)

    def statistics(self, params: Params, rows: GaussianRows, weights: FloatArray) -> Statistics:
        return self.moments(self.standard(params), rows.visits, rows.at_visits(weights))._asdict()

    def update(self, params: Params, statistics: Statistics) -> Params:
        (coefficients, noise), moments = self.standard(params), Moments(**statistics)
        step = updates.coefficient_step(
            moments, coefficients, noise, self.ridge, self.predictor.own
        )
        scatter, rows = updates.scatter_after(moments, step), moments.gram[:, 0, 0]
        if self.covariance == "tied":
            scatter, rows = scatter.sum(axis=0, keepdims=True), rows.sum(keepdims=True)
        covariance = updates.shrunk(scatter, rows, noise, self.pooling)
        return self.named(coefficients + step, updates.floored(covariance, self.scales.floor))

    def _noise_score(self, noise: Noise, scatter: FloatArray, rows: FloatArray) -> FloatArray:
        slope = noise.precision @ scatter @ noise.precision - rows * noise.precision
        if self.covariance == "tied":
            slope = slope.sum(axis=0, keepdims=True)
        lower = np.asarray(np.linalg.cholesky(noise.covariance[: len(slope)]), dtype=float)
        return self._matrices.score(lower, slope @ lower)

    def score(self, params: Params, statistics: Statistics) -> FloatArray:
        noise = self.standard(params).noise
        scatter, cross, gram = (statistics[name] for name in Moments._fields)
        mean, effects = self.predictor.by_name(updates.coefficient_score(cross, noise).mT)
        spread = self._noise_score(noise, scatter, gram[:, 0, 0, None, None, None])
        parts = mean, spread, effects["by_state"], effects["shared"]
        return np.concatenate([part.ravel() for part in parts])

    def penalty(self, params: Params) -> float:
        pooled = self.pooling and self.pooling * updates.disparity(self.standard(params).noise)
        return super().penalty(params) - pooled

    def penalty_moments(self, params: Params) -> tuple[FloatArray, FloatArray]:
        gradient, precision = super().penalty_moments(params)
        if self.pooling:  # it acts as so many rows with the pooled covariance
            noise, rows = self.standard(params).noise, np.array(self.pooling)
            scatter = rows * updates.pooled(noise).precision
            gradient[self.places["covariance"]] = self._noise_score(noise, scatter, rows)
        return gradient, precision

    def level(self, params: Params) -> FloatArray:
        return np.asarray((self.centred(params)["mean"] / self.units).mean(axis=-1))

    def marginals(self, params: Params, rows: GaussianRows) -> list[Marginal]:
        coefficients, noise = self.standard(params)
        mean = np.tensordot(rows.design, coefficients, (1, 1))
        if rows.offset is not None:
            mean += rows.offset[:, None]
        mean = mean * self.units + self.scales.centre
        variance = np.einsum("kgii->kgi", noise.covariance).reshape(self.states, -1)
        sd = np.broadcast_to(np.sqrt(variance) * self.units, mean.shape)
        return [Normal(mean[..., column], sd[..., column]) for column in range(mean.shape[-1])]

    def draw(
        self, params: Params, rows: GaussianRows, path: IntArray, rng: Generator
    ) -> FloatArray:
        coefficients, noise = self.standard(params)
        values = rng.standard_normal((len(path), len(self.outcomes)))
        for state, lower in enumerate(np.linalg.cholesky(noise.covariance)):
            chosen = np.flatnonzero(path == state)
            white = values[chosen].reshape(len(chosen), *lower.shape[:2]).swapaxes(0, 1)
            errors = (white @ lower.mT).swapaxes(0, 1).reshape(len(chosen), len(self.outcomes))
            values[chosen] = errors + rows.design[chosen] @ coefficients[state]
        if rows.offset is not None:
            values += rows.offset
        return values * self.units + self.scales.centre

    def shifted(self, rows: GaussianRows, index: IntArray, offset: FloatArray) -> GaussianRows:
        return rows.shifted(index, offset / self.units)

    def offset_moments(
        self, params: Params, rows: GaussianRows, weights: FloatArray
    ) -> OffsetMoments:
        own = updates.offset_moments(rows.visits, self.standard(params), rows.at_visits(weights))
        unit = self.units[own.first] * self.units[own.second]
        score, information = own.score / self.units, own.information / unit
        return own._replace(score=rows.at_rows(score), information=rows.at_rows(information))
