"""The count emissions as users ask for them."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, get_args

import numpy as np

from sojourn.data.cohort import Cohort
from sojourn.errors import ModelError
from sojourn.model.families.base import Emission, RegressionOptions
from sojourn.model.families.counts.emission import CountEmission, checked_counts
from sojourn.model.families.counts.priors import GammaRates, LogNormalRates
from sojourn.model.families.mixed import Mixed
from sojourn.model.latents.base import Latent
from sojourn.model.latents.drift import Drift, DriftKind
from sojourn.model.predictor import EffectPriors, Predictor, require_effect_priors, require_terms


@dataclass(frozen=True, kw_only=True)
class CountOptions(RegressionOptions):
    """What Poisson and negative binomial counts have in common.

    Attributes:
        prior: On the rates, for `sample`: `LogNormalRates(...)` or `GammaRates()`.
        drift: A change over time in every state's log rate: "quadratic", "ar1" or "car".
        zero_inflated: Whether a count may also be 0 whatever the rate.
        effect_sd: For named terms, the sd of a normal prior on the effect, or a `Cauchy` prior,
            per unit of the term. Other terms get an sd of 1 per standard deviation.
        drift_scale: The scale of the half-normal prior on the sd of one period's drift step.
        drift_every: The periods to each step of AR(1) or CAR drift. By default 1, or as few as
            keep a long diary to 260 steps.
    """

    dispersed: ClassVar[bool]
    one_outcome = True

    prior: LogNormalRates | GammaRates = field(default_factory=LogNormalRates)
    drift: DriftKind | None = None
    zero_inflated: bool = False
    effect_sd: EffectPriors = field(default_factory=dict)
    drift_scale: float = 0.5
    drift_every: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_effect_priors(self.effect_sd)
        if self.drift not in (None, *get_args(DriftKind)):
            raise ModelError(f'`drift` must be "quadratic", "ar1" or "car", not {self.drift!r}.')
        if not isinstance(self.prior, LogNormalRates | GammaRates):
            raise ModelError("`prior` must be LogNormalRates(...) or GammaRates().")
        if not (0 < self.drift_scale < np.inf and 0 < (self.drift_every or 1) < np.inf):
            raise ModelError("`drift_scale` and `drift_every` must be positive.")

    @property
    def has_latents(self) -> bool:
        return bool(self.personal) or self.drift in ("ar1", "car")

    def latents(self, emission: Emission[Any], data: Cohort | None) -> list[Latent]:
        drift = self._drift(data)
        return super().latents(emission, data) + ([drift] if drift and drift.latent else [])

    def _drift(self, data: Cohort | None) -> Drift | None:
        if self.drift is None or data is None:
            return None
        return Drift.learn(self.drift, data, self.drift_scale, self.drift_every)

    def bind(self, data: Cohort, states: int) -> Emission[Any]:
        if len(data.outcomes) > 1:
            return Mixed.of({data.outcomes: self}).bind(data, states)
        counts, exposure = checked_counts(data)[data.observed], data.exposure[data.observed]
        usual, highest = max(counts.sum(), 0.5) / exposure.sum(), (counts / exposure).max()
        prior, drift = self.prior, self._drift(data)
        if isinstance(prior, LogNormalRates):
            prior = prior.scaled(float(usual), float(highest), _longest_lull(data))
        # Even a record without events leaves room for a rate of about four in its whole length.
        room = max(usual, 4 / exposure.sum())
        return self._emission(
            states,
            data,
            outcomes=data.outcomes,
            trend=drift if drift and not drift.latent else None,
            prior=prior,
            ceiling=float((counts / exposure + 2 * np.sqrt(counts) / exposure).max() + room),
        )

    def assume(self, given: dict[str, Any], states: int) -> Emission[Any]:
        if self.drift is not None:
            raise ModelError("Drift belongs to a diary's span, so pass that diary as data= too.")
        if np.ndim(given.get("rate", 0)) == 2 and (outcomes := np.shape(given["rate"])[1]) > 1:
            names = tuple(f"y{column + 1}" for column in range(outcomes))
            return Mixed.of({names: self}).assume(given, states)
        return self._emission(states, None, outcomes=("count",))

    def _emission(self, states: int, data: Cohort | None, **learned: Any) -> Emission[Any]:
        predictor = Predictor.of(self.shared, self.by_state, data)
        require_terms(self.effect_sd, predictor.names)
        return CountEmission(
            states=states,
            dispersed=self.dispersed,
            inflated=bool(self.zero_inflated),
            predictor=predictor,
            effect_sd=dict(self.effect_sd),
            **learned,
        )


def _longest_lull(data: Cohort) -> float:
    """The exposure of any patient's longest run of zeros. Blanks are passed over."""
    counts = data.values[:, 0]
    run = np.cumsum((counts > 0) | (data.position == 0))
    return float(np.bincount(run, data.exposure * (counts == 0)).max())


@dataclass(frozen=True, kw_only=True)
class Poisson(CountOptions):
    """Counts whose variance equals their mean."""

    dispersed = False


@dataclass(frozen=True, kw_only=True)
class NegativeBinomial(CountOptions):
    """Counts with variance mean + mean^2 / size, with one `size` for all states."""

    dispersed = True
