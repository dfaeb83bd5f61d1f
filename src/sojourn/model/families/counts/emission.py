"""Counts whose log mean is a state's log rate, plus exposure, terms and drift."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.random import Generator
from scipy import special

from sojourn.arrays import FloatArray
from sojourn.data.cohort import Cohort
from sojourn.errors import DataError, ModelError
from sojourn.model.families.base import Emission
from sojourn.model.families.counts import rows as arithmetic
from sojourn.model.families.counts.drift import Drift
from sojourn.model.families.counts.mass import CountMarginal
from sojourn.model.families.counts.priors import GammaRates, LogNormalRates
from sojourn.model.families.counts.rows import BASE, DESIGN, LOG_BASE, NODE, CountRows
from sojourn.model.families.lines import distinct_rows
from sojourn.model.families.marginals import Marginal
from sojourn.model.families.predictors import Predictors
from sojourn.parameters import Layout, Params, Statistics, numbered
from sojourn.terms.design import Terms, distance

MAX_COUNT = 1e9


def checked_counts(data: Cohort) -> FloatArray:
    """The one outcome, refused unless it is counts."""
    name, counts = data.outcomes[0], data.values[:, 0]
    if name in data.levels:
        raise DataError(f"Column `{name}` holds text, not counts. Use Categorical() for it.")
    if (bad := np.flatnonzero((np.floor(counts) < np.abs(counts)) | (counts > MAX_COUNT))).size:
        raise DataError(
            f"Column `{name}` has {counts[bad[0]]:g} at {data.locate(bad[0])}, but a count is a "
            f"whole number from 0 to {MAX_COUNT:,.0f}. Correct it, or use Gaussian() for scores."
        )
    return counts


def shifted(rows: CountRows, offset: FloatArray) -> CountRows:
    """The same rows with `offset` added to each line's log mean."""
    lines = rows.lines.copy()
    lines[:, LOG_BASE] += offset
    lines[:, BASE] = np.exp(lines[:, LOG_BASE])
    return rows._replace(lines=lines)


@dataclass(frozen=True, eq=False, kw_only=True)
class CountEmission(Emission[CountRows]):
    """Parameters `rate` and, as the model has them, `shared`, `by_state`, `size`, `zero` and drift.

    `ceiling` is the highest rate that the fitted data could support.
    """

    states: int
    outcomes: tuple[str, ...]
    dispersed: bool = False
    inflated: bool = False
    shared: Terms = field(default_factory=Terms)
    by_state: Terms = field(default_factory=Terms)
    drift: Drift | None = None
    prior: LogNormalRates | GammaRates = field(default_factory=LogNormalRates)
    effect_sd: dict[str, float] = field(default_factory=dict)
    ceiling: float = np.inf

    @cached_property
    def layout(self) -> Layout:
        states = numbered(self.states)
        layout: Layout = {"rate": {"state": states}}
        if self.shared.names:
            layout["shared"] = {"term": self.shared.names}
        if self.by_state.names:
            layout["by_state"] = {"state": states, "term": self.by_state.names}
        if self.dispersed:
            layout["size"] = {}
        if self.inflated:
            layout["zero"] = {}
        return layout | (self.drift.layout if self.drift else {})

    @property
    def covariates(self) -> tuple[str, ...]:
        return self.shared.variables + self.by_state.variables

    @property
    def notes(self) -> tuple[str, ...]:
        notes = [*Predictors(self.shared, self.by_state).notes("rate")]
        if self.drift and self.drift.latent and self.drift.every > 1:
            notes.append(f"The drift takes one step every {self.drift.every} periods.")
        return tuple(notes)

    def prepare(self, data: Cohort) -> CountRows:
        counts, node = checked_counts(data), np.zeros(len(data))
        standard = [
            (terms.matrix(data) - terms.centre) / terms.scale
            if terms.names
            else np.empty((len(data), 0))
            for terms in (self.shared, self.by_state)
        ]
        keys = [counts, data.exposure]
        if self.drift and self.drift.latent:
            node = (self.drift.period(data) // self.drift.every).astype(float)
            keys += [node, data.patient.astype(float)]
        elif self.drift:
            standard.insert(1, self.drift.curve(self.drift.period(data)))
        design = np.hstack(standard)
        codes, chosen = distinct_rows(data, [*keys, *design.T])
        counts, exposure = counts[chosen], data.exposure[chosen]
        log_factorial = special.gammaln(np.fmax(counts, 0) + 1)
        columns = counts, log_factorial, exposure, np.log(exposure), node[chosen], design[chosen]
        shared = design.shape[1] - len(self.by_state.names)
        lines = np.ascontiguousarray(np.column_stack(columns))
        return CountRows(codes, lines, self.states, shared, self.dispersed, self.inflated)

    def start(self, data: Cohort, rng: Generator, attempt: int, progressive: bool) -> Params:
        vector = np.zeros(self.size)
        vector[: self.states] = np.log(
            _starting_rates(data, self.states, rng, attempt, progressive)
        )
        if self.dispersed:
            vector[-1 - self.inflated] = rng.uniform(0, 4) if attempt else 2.0
        if self.inflated:
            vector[-1] = rng.uniform(-3, 0) if attempt else -2.0
        return self.unpack(vector)

    def _drifted(self, params: Params, rows: CountRows) -> CountRows:
        if "fresh_drift" in params:
            return shifted(rows, params["fresh_drift"])
        if "drift" in params:
            return shifted(rows, params["drift"][rows.lines[:, NODE].astype(np.int64)])
        return rows

    def log_density(self, params: Params, rows: CountRows) -> FloatArray:
        table = np.empty((len(rows.lines), self.states))
        self._drifted(params, rows).fill_log_density(self.pack(params), table)
        return table

    def statistics(self, params: Params, rows: CountRows, weights: FloatArray) -> Statistics:
        score, information = np.empty(self.size), np.empty((self.size, self.size))
        arithmetic.fill_moments(rows, self.pack(params), weights, score, information)
        return {"score": score, "information": information}

    def update(self, params: Params, statistics: Statistics) -> Params:
        vector = np.maximum(self.pack(params), arithmetic.LEAST_LOG_RATE)
        score, information = statistics["score"].copy(), statistics["information"].copy()
        arithmetic.newton_step(
            vector, score, information, self.states, self.dispersed, self.inflated
        )
        return self.unpack(vector)

    def level(self, params: Params) -> FloatArray:
        return self.pack(params)[..., : self.states]

    def means(self, params: Params, rows: CountRows) -> FloatArray:
        """(lines, states): the mean count, structural zeros aside."""
        lines, vector = self._drifted(params, rows).lines, self.pack(params)
        log_mean = vector[: self.states] + lines[:, LOG_BASE, None]
        if lines.shape[1] > DESIGN:
            shared, own = np.split(vector[self.states : self.regression], [rows.shared])
            log_mean += lines[:, DESIGN : DESIGN + rows.shared] @ shared[:, None]
            log_mean += lines[:, DESIGN + rows.shared :] @ own.reshape(self.states, -1).T
        return np.exp(log_mean)

    def marginals(self, params: Params, rows: CountRows) -> list[Marginal]:
        mean = self.means(params, rows)
        size, zero = params.get("size", np.inf), params.get("zero", 0.0)
        return [CountMarginal(mean, np.full(mean.shape, size), np.full(mean.shape, zero))]

    def with_latent(self, params: Params, rows: CountRows, rng: Generator, fresh: bool) -> Params:
        if not (self.drift and self.drift.latent):
            return params
        node = rows.lines[:, NODE].astype(np.int64)
        if not fresh:
            return params | {"drift": self.drift.continued(params, node.max() + 1, rng)}
        record = np.cumsum(np.diff(node, prepend=0) < 0)  # nodes fall only at a new patient
        paths = self.drift.fresh(params, record[-1] + 1, node.max() + 1, rng)
        return params | {"fresh_drift": paths[record, node]}

    def tamed(self, draws: Params) -> Params:
        """An empty state's rate follows its prior, whose mean may be infinite. Cap it."""
        excess = np.maximum(self.level(draws) - np.log(self.ceiling), 0)
        return draws | {"rate": draws["rate"] * np.exp(-excess)}

    def validate(self, params: Params) -> None:
        if (params["rate"] < 0).any():
            raise ModelError("`rate` cannot be negative.")
        for name in ("size", "drift_sd"):
            if not params.get(name, 1) > 0:
                raise ModelError(f"`{name}` must be positive.")
        if not 0 <= params.get("zero", 0) < 1 or not -1 < params.get("drift_rho", 0) < 1:
            raise ModelError("`zero` must lie in [0, 1), and `drift_rho` in (-1, 1).")

    @cached_property
    def regression(self) -> int:
        """How many places of the packed vector hold log rates and coefficients."""
        trend = 2 * ("trend" in self.layout)
        return self.states * (1 + len(self.by_state.names)) + len(self.shared.names) + trend

    @property
    def size(self) -> int:
        """The length of the packed vector."""
        return self.regression + self.dispersed + self.inflated

    def effect_precision(self) -> FloatArray:
        """The prior precision of each packed coefficient."""
        shared, own = (
            [
                (self.effect_sd[name] * scale) ** -2 if name in self.effect_sd else 1.0
                for name, scale in zip(terms.names, terms.scale, strict=True)
            ]
            for terms in (self.shared, self.by_state)
        )
        return np.array(shared + [1.0, 1.0] * ("trend" in self.layout) + own * self.states)

    def _centring(self, params: Params) -> FloatArray | float:
        """The log rate at the terms' means, less that at which `rate` is reported."""
        shift: FloatArray | float = 0.0
        if self.shared.names:
            shift = shift + (params["shared"] @ distance(self.shared))[..., None]
        if self.by_state.names:
            shift = shift + params["by_state"] @ distance(self.by_state)
        return shift

    def pack(self, params: Params) -> FloatArray:
        """Also takes a stack."""
        lead = params["rate"].shape[:-1]
        with np.errstate(divide="ignore"):
            parts = [np.log(params["rate"]) + self._centring(params)]
        if self.shared.names:
            parts.append(params["shared"] * self.shared.scale)
        if "trend" in self.layout:
            parts.append(params["trend"])
        if self.by_state.names:
            parts.append((params["by_state"] * self.by_state.scale).reshape(*lead, -1))
        if self.dispersed:
            parts.append(np.log(params["size"])[..., None])
        if self.inflated:
            parts.append(special.logit(params["zero"])[..., None])
        return np.concatenate(parts, axis=-1)

    def unpack(self, vector: FloatArray) -> Params:
        """Also takes a stack."""
        params, at = {}, self.states + len(self.shared.names)
        if self.shared.names:
            params["shared"] = vector[..., self.states : at] / self.shared.scale
        if "trend" in self.layout:
            params["trend"], at = vector[..., at : at + 2].copy(), at + 2
        if self.by_state.names:
            own = vector[..., at : self.regression].reshape(*vector.shape[:-1], self.states, -1)
            params["by_state"] = own / self.by_state.scale
        if self.dispersed:
            params["size"] = np.asarray(np.exp(vector[..., self.regression]))
        if self.inflated:
            params["zero"] = np.asarray(special.expit(vector[..., -1]))
        return {"rate": np.exp(vector[..., : self.states] - self._centring(params))} | params

    def gradient(self, params: Params, rows: CountRows, weights: FloatArray) -> FloatArray:
        return self.statistics(params, rows, weights)["score"]


def _starting_rates(
    data: Cohort, states: int, rng: Generator, attempt: int, progressive: bool
) -> FloatArray:
    """Rates from the data's quantiles, from its whole range, or from around its mean, in turn."""
    seen = np.flatnonzero(data.observed)
    seen = seen[:: 1 + len(seen) // 5000]
    rates = data.values[seen, 0] / data.exposure[seen]
    usual = max(rates.sum(), 0.5 / data.exposure[seen[0]]) / len(rates)
    spread = np.sort(rng.random(states)) if attempt else (np.arange(states) + 0.5) / states
    if attempt % 3 == 2:
        return np.asarray(usual * np.exp(4 * spread - 2))
    if attempt % 3 == 1:
        return np.asarray(usual / 5 + spread**2 * rates.max())
    if progressive:  # states follow time, whichever way the rate goes
        rates = rates[np.argsort(data.position[seen], kind="stable")]
        chosen = np.array(
            [part.mean() if len(part) else usual for part in np.array_split(rates, states)]
        )
    else:
        chosen = np.sort(rates)[(spread * len(rates)).astype(np.int64)]
    return np.asarray(0.8 * chosen + 0.4 * usual * (spread + 0.05))
