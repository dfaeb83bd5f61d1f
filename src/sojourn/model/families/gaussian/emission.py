"""Normal outcomes whose mean is a state's own, plus terms and personal effects."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.errors import ModelError
from sojourn.model.families.base import Emission
from sojourn.model.families.gaussian import correlated, diagonal, packing, starts, updates
from sojourn.model.families.gaussian.normal import Normal
from sojourn.model.families.gaussian.priors import Priors
from sojourn.model.families.gaussian.rows import GaussianRows, Moments, Standard, Visits
from sojourn.model.families.gaussian.stated import stated_covariance
from sojourn.model.families.gaussian.structure import Structure
from sojourn.model.families.marginals import Marginal
from sojourn.model.families.personal import BY_ROW
from sojourn.parameters import Layout, Params, Statistics

# Personal effects in standard units, (rows, terms, outcomes), and where they are uncertain their
# covariance within each outcome, (rows, terms, terms, outcomes).
EFFECTS, EFFECT_COVARIANCE = BY_ROW + "effects", BY_ROW + "effect_covariance"


@dataclass(frozen=True, eq=False, kw_only=True)
class GaussianEmission(Emission[GaussianRows]):
    """Parameters `mean` and `covariance`, and those of whichever terms the model has."""

    states: int
    outcomes: tuple[str, ...]
    structure: Structure
    priors: Priors

    @property
    def layout(self) -> Layout:
        return self.structure.layout

    @property
    def labels_fixed(self) -> bool:
        return len(set(self.structure.offset_states)) > 1

    @property
    def personal(self) -> bool:
        return bool(self.structure.personal.names)

    @property
    def covariates(self) -> tuple[str, ...]:
        form = self.structure
        used = form.by_state, form.shared, form.personal, form.traits
        return tuple(dict.fromkeys(name for terms in used for name in terms.variables))

    @property
    def notes(self) -> tuple[str, ...]:
        traits = self.structure.traits
        return tuple(
            f"`personal_mean` applies to the distance of `{name}` from its mean, {centre:g}."
            for name, centre in zip(traits.names, traits.centre, strict=True)
            if centre
        )

    def prepare(self, data: Cohort) -> GaussianRows:
        return self.structure.rows(data)

    def start(self, data: Cohort, rng: Generator, attempt: int, progressive: bool) -> Params:
        return starts.start(self.structure, self.priors, data, rng, attempt, progressive)

    def _less_effects(
        self, rows: GaussianRows, effects: FloatArray | None
    ) -> Iterator[tuple[IntArray, Visits]]:
        """Each set of states with the same personal terms, and the visits less those terms."""
        if effects is None:
            yield np.arange(self.states), rows.visits
            return
        applies = np.array(self.structure.offset_states)
        for states in (np.flatnonzero(applies == value) for value in set(applies)):
            terms = rows.at_visits(rows.personal) * self.structure.gates[states[0]]
            shift = np.einsum("vq,vqd->vd", terms, effects)
            yield states, replace(rows.visits, values=rows.visits.values - shift)

    def table(
        self, standard: Standard, rows: GaussianRows, effects: FloatArray | None
    ) -> FloatArray:
        """(rows, states) log-densities, given each visit's personal `effects`."""
        arithmetic = diagonal if standard.noise.precision.shape[-1] == 1 else correlated
        parts = [
            (s, arithmetic.log_density(visits, standard.coefficients[s], standard.noise.take(s)))
            for s, visits in self._less_effects(rows, effects)
        ]
        table = parts[0][1]
        if len(parts) > 1:
            order, tables = zip(*parts, strict=True)
            table = np.hstack(tables).take(np.argsort(np.concatenate(order)), axis=1)
        table += rows.constant[:, None]
        return rows.at_rows(table)

    def moments(
        self,
        standard: Standard,
        rows: GaussianRows,
        effects: FloatArray | None,
        weights: FloatArray,
    ) -> Moments:
        """The residuals' sums, given each visit's personal `effects` and `weights`."""
        arithmetic = diagonal if standard.noise.precision.shape[-1] == 1 else correlated
        order, parts = [], []
        for states, visits in self._less_effects(rows, effects):
            own = weights if len(states) == self.states else weights[:, states]
            noise = standard.noise.take(states)
            parts.append(arithmetic.moments(visits, standard.coefficients[states], noise, own))
            order.append(states)
        back = np.argsort(np.concatenate(order))
        return Moments(*(np.concatenate(sums)[back] for sums in zip(*parts, strict=True)))

    def log_density(self, params: Params, rows: GaussianRows) -> FloatArray:
        effects = rows.at_visits(params[EFFECTS]) if EFFECTS in params else None
        return self.table(self.structure.standard(params), rows, effects)

    def statistics(self, params: Params, rows: GaussianRows, weights: FloatArray) -> Statistics:
        effects = rows.at_visits(params[EFFECTS]) if EFFECTS in params else None
        standard = self.structure.standard(params)
        return self.moments(standard, rows, effects, rows.at_visits(weights))._asdict()

    def update(self, params: Params, statistics: Statistics) -> Params:
        form, priors = self.structure, self.priors
        coefficients, noise, sd, centring = form.standard(params)
        moments = Moments(*(statistics[name] for name in Moments._fields))
        step = updates.coefficient_step(moments, coefficients, noise, priors.penalty, form.own)
        coefficients = coefficients + step
        scatter, rows = updates.scatter_after(moments, step), moments.gram[:, 0, 0]
        if form.covariance == "tied":
            scatter, rows = scatter.sum(axis=0, keepdims=True), rows.sum(keepdims=True)
        covariance = updates.shrunk(scatter, rows, noise, priors.shrinkage)
        if "effect_squares" in statistics:
            fitted, squares = updates.population_step(
                statistics, sd, coefficients, priors.penalty, form.fold
            )
            coefficients += np.einsum("qkp,qd->kpd", form.fold, fitted[0])
            centring = centring + fitted[1:]
            sd = priors.personal_sd(form, sd, squares, statistics["effects_resolved"])
        covariance = updates.floored(covariance, form.scales.floor)
        return form.named(coefficients, covariance, sd, centring)

    def log_prior(self, params: Params) -> float:
        return self.priors.log_density(self.structure.standard(params))

    def level(self, params: Params) -> FloatArray:
        return np.asarray(self.structure.intercepts(params).mean(axis=-1))

    def _means(self, params: Params, standard: Standard, rows: GaussianRows) -> FloatArray:
        """(rows, states, outcomes), in standard units."""
        mean = np.tensordot(rows.design, standard.coefficients, (1, 1))
        if EFFECTS in params:
            mean += (rows.personal[:, None] * self.structure.gates) @ params[EFFECTS]
        return mean

    def marginals(self, params: Params, rows: GaussianRows) -> list[Marginal]:
        standard, scales = self.structure.standard(params), self.structure.scales
        mean = self._means(params, standard, rows) * scales.scale + scales.centre
        variance = np.einsum("kgii->kgi", standard.noise.covariance).reshape(self.states, -1)
        if EFFECT_COVARIANCE in params:
            terms = rows.personal[:, None] * self.structure.gates
            pairs = (terms[..., None] * terms[..., None, :]).reshape(*terms.shape[:2], -1)
            spread = params[EFFECT_COVARIANCE].reshape(len(terms), -1, len(self.outcomes))
            variance = variance + pairs @ spread
        sd = np.broadcast_to(np.sqrt(variance) * scales.scale, mean.shape)
        return [Normal(mean[..., column], sd[..., column]) for column in range(mean.shape[-1])]

    def draw(
        self, params: Params, rows: GaussianRows, path: IntArray, rng: Generator
    ) -> FloatArray:
        form, standard = self.structure, self.structure.standard(params)
        values = rng.standard_normal((len(path), len(self.outcomes)))
        for state, lower in enumerate(np.linalg.cholesky(standard.noise.covariance)):
            chosen = np.flatnonzero(path == state)
            white = values[chosen].reshape(len(chosen), *lower.shape[:2]).swapaxes(0, 1)
            noise = (white @ lower.mT).swapaxes(0, 1).reshape(len(chosen), len(self.outcomes))
            values[chosen] = noise + rows.design[chosen] @ standard.coefficients[state]
        if EFFECTS in params:
            values += np.einsum("rq,rqd->rd", rows.personal * form.gates[path], params[EFFECTS])
        return values * form.scales.scale + form.scales.centre

    def with_latent(
        self, params: Params, rows: GaussianRows, rng: Generator, fresh: bool
    ) -> Params:
        if not self.personal or (EFFECTS in params and not fresh):
            return params
        standard = self.structure.standard(params)
        effects = rng.normal(standard.expected_effects(rows.traits), standard.personal_sd)
        return params | {EFFECTS: effects[rows.patient]}

    def stated(self, given: dict[str, Any]) -> dict[str, Any]:
        if "covariance" not in given:
            return given
        kind, outcomes = self.structure.covariance, len(self.outcomes)
        value = stated_covariance(given["covariance"], kind, self.states, outcomes)
        return given | {"covariance": value}

    def validate(self, params: Params) -> None:
        size = len(self.outcomes) // self.structure.groups
        matrices = params["covariance"].reshape(-1, size, size)
        variance = np.einsum("kii->ki", matrices)
        if (variance <= 0).any():
            raise ModelError("Every variance in `covariance` must be positive.")
        correlation = matrices / np.sqrt(variance[:, :, None] * variance[:, None, :])
        if not np.allclose(correlation, correlation.mT, rtol=0, atol=1e-8):
            raise ModelError("`covariance` must be symmetric.")
        if (np.linalg.eigvalsh(correlation) < 1e-15).any():
            raise ModelError("`covariance` must be positive definite.")
        if self.personal and (params["personal_sd"] < 0).any():
            raise ModelError("`personal_sd` cannot be negative.")

    def pack(self, params: Params) -> FloatArray:
        return packing.pack(self.structure, self.priors, self.structure.standard(params))

    def unpack(self, vector: FloatArray) -> Params:
        return packing.unpack(self.structure, self.priors, vector)

    def unpack_all(self, vectors: FloatArray) -> Params:
        return self.unpack(vectors)

    def prior_gradient(self, params: Params) -> FloatArray:
        standard = self.structure.standard(params)
        return self._padded(params, packing.prior_gradient(self.structure, self.priors, standard))

    def gradient(self, params: Params, rows: GaussianRows, weights: FloatArray) -> FloatArray:
        moments = Moments(**self.statistics(params, rows, weights))
        gradient = packing.gradient(self.structure, self.structure.standard(params), moments)
        return self._padded(params, gradient)

    def _padded(self, params: Params, gradient: FloatArray) -> FloatArray:
        """Given the effects, nothing depends on the parameters of their distribution."""
        return np.pad(gradient, (0, self.personal and len(self.pack(params)) - len(gradient)))
