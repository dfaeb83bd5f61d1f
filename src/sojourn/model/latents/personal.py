"""Random effects: independent normal intercepts and slopes for each patient and predictor."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.errors import ModelError
from sojourn.model.constraints import FIXED, NON_NEGATIVE, REAL, Tied
from sojourn.model.latents.base import BY_ROW, Latent
from sojourn.model.parameter import Axes, Parameter
from sojourn.model.piece import OffsetMoments
from sojourn.model.predictor import learned
from sojourn.model.priors import HalfNormal, Normal
from sojourn.parameters import Params, Statistics
from sojourn.terms.design import Terms

# On a log or standardised scale, so a tenfold difference between patients is unremarkable. It keeps
# the sd from infinity where patients never vary, and from 0 where there are few of them.
SD_PRIOR = HalfNormal(2.5)
# In the same units. EM stops just short of an sd of 0, which no later iteration could leave.
LEAST_SD = 1e-6


@dataclass(frozen=True, kw_only=True)
class PersonalOptions:
    """Normal effects for each patient and outcome, on the scale of the other terms.

    Attributes:
        personal: A formula for terms whose effect differs by patient. `1` is a personal offset.
        personal_states: A 0 or 1 for each state: whether the personal offset applies in it.
        personal_mean: A formula for traits at entry, such as age, that personal effects follow.
        personal_sd: The sd of personal effects: learned for each "outcome", learned in "common"
            for all outcomes, or fixed at a number.
    """

    personal: str | None = None
    personal_states: Any = None
    personal_mean: str | None = None
    personal_sd: Literal["outcome", "common"] | float = "outcome"

    def __post_init__(self) -> None:
        sd = self.personal_sd
        if not (0 < float(sd) < np.inf if isinstance(sd, Real) else sd in ("outcome", "common")):
            raise ModelError('`personal_sd` must be "outcome", "common" or a positive number.')
        if self.personal_mean and not self.personal:
            raise ModelError('`personal_mean` needs personal effects. Add personal="1", say.')
        if self.personal_states is not None:
            mask = np.asarray(self.personal_states, dtype=object)
            if mask.ndim != 1 or not np.isin(mask, (0, 1)).all() or not mask.any():
                raise ModelError("`personal_states` must hold a 0 or 1 for each state, and one 1.")
            object.__setattr__(self, "personal_states", tuple(map(int, mask)))

    def personal_effects(
        self, states: int, predictors: tuple[str, ...], units: FloatArray, data: Cohort | None
    ) -> list[Latent]:
        """The effects on these predictors, if there are any, learned from the data if given."""
        if not (self.personal or self.personal_states):
            return []
        terms, mask = learned(self.personal, data, "personal", intercept=True), self.personal_states
        if mask and len(mask) != states:
            raise ModelError(f"`personal_states` needs a 0 or 1 for each of the {states} states.")
        if mask and "1" not in terms.names:
            raise ModelError('`personal_states` masks the personal offset. Add personal="1".')
        if not (terms.names and predictors):
            return []
        needed = None if data is None else entry(data) & data.observed
        effects = PersonalEffects(
            predictors=predictors,
            units=units,
            terms=terms,
            mask=np.tile(np.array(mask or [1] * states, bool)[:, None], len(predictors)),
            traits=learned(self.personal_mean, data, "personal_mean", needed=needed),
            sd=self.personal_sd,
        )
        return [effects]


class PersonalRows(NamedTuple):
    """Each row's `terms` in the user's units, and each patient's standardised `traits`."""

    terms: FloatArray
    traits: FloatArray
    patient: IntArray


@dataclass(frozen=True, eq=False, kw_only=True)
class PersonalEffects(Latent):
    """Parameters `personal_sd` and, with `traits`, `personal_mean`.

    A patient's effects are (predictors, terms), in the user's units. Their scores are the same,
    less their prior mean and in prior standard deviations.

    Attributes:
        units: Each predictor's typical size.
        mask: (states, predictors): where the constant term applies.
        sd: "outcome", "common" or the number at which it is fixed.
    """

    units: FloatArray
    terms: Terms
    mask: BoolArray
    traits: Terms = field(default_factory=Terms)
    sd: str | float = "outcome"
    name: ClassVar[str] = "personal_sd"
    # Where `params` holds each row's effects and, if they are uncertain, their covariance within
    # each predictor: (rows, predictors, terms, terms).
    key: ClassVar[str] = f"{BY_ROW}effects"
    covariance_key: ClassVar[str] = f"{BY_ROW}effect_covariance"

    @property
    def axes(self) -> Axes:
        """Those along which the sd's rows lie."""
        return {"outcome": self.predictors}

    @cached_property
    def rows(self) -> IntArray:
        """Each predictor's place along the flattened `axes`."""
        return np.arange(len(self.predictors))

    @property
    def shape(self) -> tuple[int, int]:
        """That of one patient's effects."""
        return len(self.predictors), len(self.terms.names)

    @cached_property
    def term_scale(self) -> FloatArray:
        """Each term's root mean square. Centring one would change the model."""
        return np.hypot(self.terms.centre, self.terms.scale)

    @cached_property
    def unit(self) -> FloatArray:
        """(predictors, terms): the effect that moves a predictor by about its typical size."""
        return self.units[:, None] / self.term_scale

    @cached_property
    def _sd_unit(self) -> FloatArray:
        return self.unit.mean(axis=0) + 0 * self.unit if self.sd == "common" else self.unit

    def _by_cell(self, values: NDArray[Any], filler: float = 0) -> NDArray[Any]:
        sides = [len(labels) for labels in self.axes.values()]
        table = np.full((int(np.prod(sides)), self.shape[1]), filler, values.dtype)
        table[self.rows] = values
        return table.reshape(*sides, -1)

    @cached_property
    def _tied(self) -> Tied:
        slots = np.arange(self.unit.size).reshape(self.shape)
        if not isinstance(self.sd, str):
            return Tied(NON_NEGATIVE, np.full(slots.size, FIXED), (self.sd / self.unit).ravel())
        slots = slots % self.shape[1] if self.sd == "common" else slots
        return Tied(NON_NEGATIVE, self._by_cell(slots, FIXED).ravel())

    def declare(self) -> Sequence[Parameter]:
        axes, penalised = (
            self.axes | {"term": self.terms.names},
            self.priors and isinstance(self.sd, str),
        )
        words = f"half-normal with scale {SD_PRIOR.scale:g}, on the scale of the other effects"
        unit = self._by_cell(self._sd_unit, 1)
        spread = Parameter(self.name, axes, self._tied, SD_PRIOR, unit)
        if penalised:
            spread = replace(spread, penalty=SD_PRIOR, statement=words)
        by_trait = self._by_cell(self.unit, 1)[..., None] / self.traits.scale
        prior, axes = Normal(0.0, SD_PRIOR.scale), axes | {"trait": self.traits.names}
        mean = Parameter("personal_mean", axes, REAL, prior, by_trait)
        if self.priors:
            words = f"normal with sd {SD_PRIOR.scale:g} for each standard deviation of a trait"
            mean = replace(mean, penalty=prior, statement=words)
        return spread, mean

    @property
    def labels_fixed(self) -> bool:
        return not self.mask.all()

    @property
    def covariates(self) -> tuple[str, ...]:
        return self.terms.variables + self.traits.variables

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(
            f"`personal_mean` applies to the distance of `{name}` from its mean, {centre:g}."
            for name, centre in zip(self.traits.names, self.traits.centre, strict=True)
            if centre
        )

    def joined(self, other: Self) -> Self:
        own, theirs = ((each.terms.names, each.traits.names, each.sd) for each in (self, other))
        if own != theirs:
            raise ModelError(
                "The outcomes that have personal terms must all have the same ones, and the same "
                "`personal_mean` and `personal_sd`."
            )
        units, mask = np.append(self.units, other.units), np.hstack([self.mask, other.mask])
        return replace(self, predictors=self.predictors + other.predictors, units=units, mask=mask)

    def design(self, data: Cohort) -> FloatArray:
        """(rows, terms)."""
        return self.terms.matrix(data)

    def prepare(self, data: Cohort) -> PersonalRows:
        traits = np.empty((data.patients, 0))
        if self.traits.names:
            first = entry(data)
            traits = (
                self.traits.matrix(data, first)[first] - self.traits.centre
            ) / self.traits.scale
        return PersonalRows(self.design(data), traits, data.patient)

    def start(self, attempt: int) -> Params:
        vector = np.zeros(self.size)
        # In turn, much and little of the spread between rows is taken to be between patients.
        vector[self.places[self.name]] = np.log(0.3 if attempt % 2 else 1.0)
        return self.unpack(vector)

    def prior_sd(self, params: Params) -> FloatArray:
        """(predictors, terms)."""
        return params[self.name].reshape(-1, self.shape[1])[self.rows]

    def offset_sd(self, params: Params) -> FloatArray:
        """(..., predictors): how far patients' predictors differ, at typical sizes of the terms."""
        sd = params[self.name]
        sd = sd.reshape(*sd.shape[: -1 - len(self.axes)], -1, self.shape[1])[..., self.rows, :]
        return np.asarray(np.linalg.norm(sd * self.term_scale, axis=-1))

    def effects(self, params: Params, traits: FloatArray, scores: FloatArray) -> FloatArray:
        """The effects of patients with these traits and (patients, predictors, terms) scores."""
        effects = scores * self.prior_sd(params)
        if self.traits.names:
            effects += np.tensordot(traits * self.traits.scale, params["personal_mean"], (1, 2))
        return effects

    def applies(self, state: int) -> FloatArray:
        """(predictors, terms): 1 for each effect that acts in this state."""
        constant = np.array(self.terms.names) == "1"
        return np.where(constant, self.mask[min(state, len(self.mask) - 1), :, None], 1.0)

    def offset(
        self, params: Params, rows: PersonalRows, index: IntArray, state: int
    ) -> FloatArray | None:
        if self.key not in params:
            return None
        effects = params[self.key] if self.mask.all() else params[self.key] * self.applies(state)
        return np.asarray(np.einsum("rpt,rt->rp", effects, rows.terms.take(index, axis=0)))

    def offset_variance(self, params: Params, rows: PersonalRows, state: int) -> FloatArray:
        """(rows, predictors), where `params` says how uncertain the effects are."""
        terms = rows.terms[:, None] * self.applies(state)
        return np.asarray(np.einsum("rpt,rptu,rpu->rp", terms, params[self.covariance_key], terms))

    def drawn(self, params: Params, rows: PersonalRows, rng: Generator, fresh: bool) -> Params:
        if self.key in params and not fresh:
            return params
        scores = rng.standard_normal((len(rows.traits), *self.shape))
        return params | {self.key: self.effects(params, rows.traits, scores)[rows.patient]}

    def score_moments(
        self, params: Params, terms: FloatArray, state: int, by: OffsetMoments, starts: IntArray
    ) -> tuple[FloatArray, FloatArray]:
        """For each run of rows, derivatives `by` the offsets as derivatives by the flat scores."""
        loading = self.prior_sd(params) * self.applies(state)
        score = np.add.reduceat(by.score[..., None] * terms[:, None], starts) * loading
        pairs = by.information[..., None, None] * (terms[:, :, None] * terms[:, None])[:, None]
        blocks = np.add.reduceat(pairs, starts)
        blocks *= loading[by.first, :, None] * loading[by.second, None]
        information = np.zeros((len(starts), *self.shape * 2))
        information[:, by.first, :, by.second] = blocks.swapaxes(0, 1)
        return score.reshape(len(starts), -1), information.reshape(-1, loading.size, loading.size)

    def statistics(self, traits: FloatArray, scores: FloatArray, squares: FloatArray) -> Statistics:
        """From each patient's expected `scores`, and their expected `squares`."""
        return {
            "gram": traits.T @ traits,
            "cross": np.tensordot(scores, traits, (0, 0)),
            "squares": squares.sum(axis=0),
            "count": np.full(self.shape, float(len(scores))),
        }

    def non_centred(
        self, traits: FloatArray, scores: FloatArray, gradient: FloatArray
    ) -> Statistics:
        """Those for `score` with the scores held, given the likelihood's `gradient` in them."""
        return self.statistics(traits, gradient, gradient * scores) | {
            "count": np.zeros(self.shape)
        }

    def _standard_sd(self, params: Params) -> FloatArray:
        return np.maximum(self.prior_sd(params) / self.unit, LEAST_SD**2)

    def score(self, params: Params, statistics: Statistics) -> FloatArray:
        spread = self._tied.summed(self._by_cell(statistics["squares"] - statistics["count"]))
        return np.append(spread, statistics["cross"] / self._standard_sd(params)[..., None])

    def update(self, params: Params, statistics: Statistics) -> Params:
        gram, cross, squares = (statistics[name] for name in ("gram", "cross", "squares"))
        vector, (gradient, precision) = self.pack(params), self.penalty_moments(params)
        if self.traits.names:
            place, sd = self.places["personal_mean"], self._standard_sd(params)[..., None]
            ridge = (precision[place].reshape(cross.shape) * sd**2 + 1e-10)[..., None]
            score = cross + gradient[place].reshape(cross.shape) * sd
            step = np.linalg.solve(gram + ridge * np.eye(len(gram)), score[..., None])[..., 0]
            squares = squares - (step * (2 * cross - step @ gram)).sum(axis=-1)
            vector[place] += (step * sd).ravel()
        place = self.places[self.name]
        total, count = (self._tied.summed(self._by_cell(x)) for x in (squares, statistics["count"]))
        # The ratio of variances that maximises the effects' density times the half-normal prior,
        # whose Jacobian counts as one patient fewer.
        total, count = np.maximum(total, 0), np.maximum(count - (precision[place] > 0), 1e-12)
        ratio = 2 * total / (count + np.sqrt(count**2 + 2 * total * precision[place]))
        # An sd falls by half at most in one step, since one near 0 is slow to recover.
        shift = np.log(np.clip(ratio, 1 / 4, 100)) / 2
        vector[place] = np.maximum(vector[place] + shift, np.log(LEAST_SD))
        return self.unpack(vector)


def entry(data: Cohort) -> BoolArray:
    """Marks each patient's first row with an outcome, or their first row if they have none."""
    rows = len(data)
    first = np.minimum.reduceat(np.where(data.observed, np.arange(rows), rows), data.starts)
    marks = np.zeros(rows, bool)
    marks[np.where(first < rows, first, data.starts)] = True
    return marks
