"""Counts whose log mean is a linear predictor, plus the log of the exposure."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.random import Generator
from scipy import special

from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.errors import DataError
from sojourn.model.constraints import NON_NEGATIVE, POSITIVE, PROBABILITY
from sojourn.model.families.base import Emission
from sojourn.model.families.counts import rows as arithmetic
from sojourn.model.families.counts.conditional import EXTRA_VARIATION
from sojourn.model.families.counts.log_rates import on_log_rates
from sojourn.model.families.counts.mass import CountMarginal
from sojourn.model.families.counts.priors import GammaRates, LogNormalRates
from sojourn.model.families.counts.rows import BASE, COUNT, DESIGN, LOG_BASE, CountRows
from sojourn.model.families.lines import distinct_rows
from sojourn.model.families.marginals import Marginal
from sojourn.model.latents.drift import Drift
from sojourn.model.parameter import Parameter
from sojourn.model.piece import OffsetMoments
from sojourn.model.predictor import EffectPriors, EffectScale, Predictor
from sojourn.model.priors import Cauchy, Exponential, Uniform
from sojourn.parameters import Params, Statistics, numbered

# A sevenfold change in the rate for one standard deviation of a term is at the prior's edge.
EFFECT_SD = 1.0
# Far beyond any real offset to a log rate, and short of overflow.
MAX_OFFSET = 200.0
MAX_COUNT = 1e9
# A negative binomial of this size is Poisson to every digit.
POISSON_SIZE = 1e100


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


@dataclass(frozen=True, eq=False, kw_only=True)
class CountEmission(Emission[CountRows]):
    """Parameters `rate` and, as the model has them, `shared`, `trend`, `by_state`, `size`, `zero`.

    `trend` is a quadratic drift. `ceiling` is the highest rate that the fitted data could support.
    """

    dispersed: bool = False
    inflated: bool = False
    predictor: Predictor = field(default_factory=Predictor)
    trend: Drift | None = None
    prior: LogNormalRates | GammaRates = field(default_factory=LogNormalRates)
    effect_sd: EffectPriors = field(default_factory=dict)
    ceiling: float = np.inf

    def declare(self) -> Sequence[Parameter]:
        scale = EffectScale("on the log rate", EFFECT_SD, self.priors, self.effect_sd)
        shared, by_state = self.predictor.declare(self.states, {}, scale)
        size = Parameter("size", {}, POSITIVE, Exponential(EXTRA_VARIATION, power=-0.5))
        return [
            Parameter(
                "rate", {"state": numbered(self.states)}, NON_NEGATIVE, on_log_rates(self.prior)
            ),
            shared,
            *(replace(self.trend, priors=self.priors).declare() if self.trend else ()),
            by_state,
            *[size][: self.dispersed],
            *[Parameter("zero", {}, PROBABILITY, Uniform())][: self.inflated],
        ]

    @property
    def offers(self) -> tuple[str, ...]:
        heavy = any(isinstance(prior, Cauchy) for prior in self.effect_sd.values())
        own = ("counts",) if heavy else ("counts", "fused", "gibbs")
        return own if self.dispersed or self.inflated else (*own, "poisson")

    @property
    def counted(self) -> tuple[str, ...]:
        return self.outcomes

    @property
    def covariates(self) -> tuple[str, ...]:
        return self.predictor.variables

    @property
    def notes(self) -> tuple[str, ...]:
        return self.predictor.notes("rate")

    @cached_property
    def regression(self) -> int:
        """How many places of the packed vector hold log rates and coefficients."""
        return self.size - self.dispersed - self.inflated

    def effect_precision(self) -> FloatArray:
        """The precision of each packed coefficient's normal prior."""
        prior = self.prior_gradient
        return (prior(np.zeros(self.size)) - prior(np.ones(self.size)))[
            self.states : self.regression
        ]

    def _moved(self, params: Params, direction: int) -> Params:
        if not self.predictor.names:
            return params
        centring = self.predictor.centring(params, (*params["rate"].shape, 1))
        return params | {"rate": params["rate"] * np.exp(direction * np.asarray(centring)[..., 0])}

    def centred(self, params: Params) -> Params:
        return self._moved(params, 1)

    def uncentred(self, params: Params) -> Params:
        return self._moved(params, -1)

    def _vector(self, params: Params) -> FloatArray:
        """The packed vector as the kernels take it, in which a rate of 0 is exact."""
        vector = self.pack(params)
        vector[: self.states][params["rate"] == 0] = -np.inf
        return vector

    def prepare(self, data: Cohort, node: IntArray | None = None) -> CountRows:
        """With each row's `node` of a random drift, only rows of one node share a line."""
        counts, own = checked_counts(data), self.predictor.own
        keys, design = [counts, data.exposure], np.empty((len(data), 0))
        if self.predictor.names or self.trend:
            terms = self.predictor.design(data)
            curve = self.trend.curve(self.trend.period(data)) if self.trend else design
            design = np.hstack([terms[:, own:], curve, terms[:, 1:own]])
        if node is not None:
            keys += [node.astype(float), data.patient.astype(float)]
        codes, chosen = distinct_rows(data, [*keys, *design.T])
        counts, exposure = counts[chosen], data.exposure[chosen]
        log_factorial = special.gammaln(np.fmax(counts, 0) + 1)
        nodes = np.zeros(len(chosen)) if node is None else node[chosen]
        columns = counts, log_factorial, exposure, np.log(exposure), nodes, design[chosen]
        lines, shared = np.ascontiguousarray(np.column_stack(columns)), design.shape[1] - own + 1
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

    def log_density(self, params: Params, rows: CountRows) -> FloatArray:
        table = np.empty((len(rows.lines), self.states))
        rows.fill_log_density(self._vector(params), table)
        return table

    def log_densities(self, sets: Params, rows: CountRows, count: int) -> FloatArray:
        return self.log_masses(sets, rows.lines, self.log_means(self.pack(sets), rows.lines))

    def log_means(self, vector: FloatArray, lines: FloatArray) -> FloatArray:
        """(..., lines, states), structural zeros aside, for a packed vector or a stack."""
        lead, design = vector.shape[:-1], lines[:, DESIGN:]
        shared = design.shape[1] - self.predictor.own + 1
        common, own = np.split(vector[..., self.states : self.regression], [shared], axis=-1)
        offset = lines[:, LOG_BASE] + common @ design[:, :shared].T
        logs = vector[..., None, : self.states] + offset[..., None]
        if own.size:
            logs += design[:, shared:] @ own.reshape(*lead, self.states, -1).mT
        return np.asarray(logs)

    def log_masses(self, sets: Params, lines: FloatArray, log_means: FloatArray) -> FloatArray:
        """(sets, lines, states). What ignores the mean is worked out once for each count."""
        count, seen = np.fmax(lines[:, COUNT], 0), lines[:, COUNT] >= 0
        size = np.minimum(sets.get("size", np.inf), POISSON_SIZE).reshape(-1, 1)
        distinct, codes = np.unique(count, return_inverse=True)
        at_one = CountMarginal(np.ones(1), size, np.zeros(1)).log_density(distinct)
        constant = (at_one + (distinct + size) * np.log1p(1 / size))[:, codes]
        # With the states first, each operation runs along whole rows.
        logs = np.ascontiguousarray(np.moveaxis(log_means, -1, 0))
        table = constant + count * logs - (count + size) * np.log1p(np.exp(logs) / size)
        if self.inflated:
            zero = sets["zero"][:, None]
            with np.errstate(divide="ignore"):
                table = np.logaddexp(table + np.log1p(-zero), np.log(zero * (count == 0)))
        table[..., ~seen] = 0.0
        return np.asarray(np.moveaxis(table, 0, -1))

    def statistics(self, params: Params, rows: CountRows, weights: FloatArray) -> Statistics:
        score, information = np.empty(self.size), np.empty((self.size, self.size))
        arithmetic.fill_moments(rows, self._vector(params), weights, score, information)
        return {"score": score, "information": information}

    def score(self, params: Params, statistics: Statistics) -> FloatArray:
        return statistics["score"]

    def update(self, params: Params, statistics: Statistics) -> Params:
        vector = np.maximum(self.pack(params), arithmetic.LEAST_LOG_RATE)
        gradient, precision = self.penalty_moments(params)
        moments = statistics["score"] + gradient, statistics["information"] + np.diag(precision)
        arithmetic.newton_step(vector, *moments, self.states, self.dispersed, self.inflated)
        return self.unpack(vector)

    def level(self, params: Params) -> FloatArray:
        return self.parameters["rate"].pack(self.centred(params)["rate"])

    def means(self, params: Params, rows: CountRows) -> FloatArray:
        """(lines, states): the mean count, structural zeros aside."""
        return np.exp(self.log_means(self._vector(params), rows.lines))

    def _shape(self, params: Params) -> tuple[float, float]:
        size = float(params["size"]) if self.dispersed else np.inf
        return size, float(params["zero"]) if self.inflated else 0.0

    def marginals(self, params: Params, rows: CountRows) -> list[Marginal]:
        mean, (size, zero) = self.means(params, rows), self._shape(params)
        return [CountMarginal(mean, np.full(mean.shape, size), np.full(mean.shape, zero))]

    def shifted(self, rows: CountRows, index: IntArray, offset: FloatArray) -> CountRows:
        lines = rows.lines.take(rows.codes[index], axis=0)
        lines[:, LOG_BASE] += offset[:, 0].clip(-MAX_OFFSET, MAX_OFFSET)
        lines[:, BASE] = np.exp(lines[:, LOG_BASE])
        return rows._replace(codes=np.arange(len(index)), lines=lines)

    def offset_moments(self, params: Params, rows: CountRows, weights: FloatArray) -> OffsetMoments:
        mean, (size, zero) = self.means(params, rows), self._shape(params)
        count = rows.lines[:, COUNT, None]
        weights, count = weights * (count >= 0) / (1 + mean / size), np.fmax(count, 0)
        if zero:  # a structural zero says nothing of the mean
            log_none = -mean if size == np.inf else -size * np.log1p(mean / size)
            weights *= np.where(count, 1.0, special.expit(log_none - special.logit(zero)))
        information = weights * mean * (1 + count / size) / (1 + mean / size)
        sums = (x.sum(axis=1, keepdims=True) for x in (weights * (count - mean), information))
        return OffsetMoments.diagonal(*sums)

    def capped(self, draws: Params) -> Params:
        """An empty state's rate follows its prior, whose mean may be infinite."""
        excess = np.maximum(self.level(draws) - np.log(self.ceiling), 0)
        return draws | {"rate": draws["rate"] * np.exp(-excess)}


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
