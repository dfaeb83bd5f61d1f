"""The Gaussian emission as users ask for it."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, get_args

import numpy as np

from sojourn.data.cohort import Cohort
from sojourn.errors import ModelError
from sojourn.model.families.base import Emission, EmissionOptions
from sojourn.model.families.gaussian.emission import GaussianEmission
from sojourn.model.families.gaussian.priors import Priors
from sojourn.model.families.gaussian.scales import Scales
from sojourn.model.families.gaussian.structure import Covariance, Structure, entry
from sojourn.model.families.personal_options import checked_mask, offset_states
from sojourn.terms.design import Terms

# The default prior sd of a term's effect, in standard deviations of the outcome for one of the
# term. It only settles effects that the data leave open, as in a state where no one is treated.
VAGUE_SD = 10.0
MOST_JOINT_EFFECTS = 1000


@dataclass(frozen=True, kw_only=True)
class Gaussian(EmissionOptions):
    """Outcomes that are jointly normal in each state.

    Attributes:
        covariance: "full" or "diagonal" for each state, or one full matrix "tied" across states.
        by_state: A formula for terms with their own effect in each state.
        shared: A formula for terms with one effect in every state.
        personal: A formula for terms whose effect differs by patient. `1` is a personal offset.
        personal_states: A 0 or 1 for each state: whether the personal offset applies in it.
        personal_mean: A formula for traits at entry, such as age, that personal effects follow.
        personal_sd: The sd of personal effects: learned for each "outcome", learned in "common"
            for all outcomes, or fixed at a number.
        effect_sd: The sd of a normal prior on `by_state` and `shared` effects, per unit of the
            term. By default it is vague. "relevance" learns one for each outcome and term.
        mean_sd: The sd of a normal prior on state means, about the outcome's overall mean.
        shrinkage: The rows' worth of pooled covariance that each state is given. By default one
            more than the number of correlated outcomes. With 0, the fit is maximum likelihood.
    """

    covariance: Covariance = "full"
    by_state: str | None = None
    shared: str | None = None
    personal: str | None = None
    personal_states: Any = None
    personal_mean: str | None = None
    personal_sd: Literal["outcome", "common"] | float = "outcome"
    effect_sd: Literal["relevance"] | float | None = None
    mean_sd: float | None = None
    shrinkage: float | None = None

    def __post_init__(self) -> None:
        if self.covariance not in get_args(Covariance):
            raise ModelError(
                f'`covariance` must be "full", "diagonal" or "tied", not {self.covariance!r}.'
            )
        if not (_positive(self.personal_sd) or str(self.personal_sd) in ("outcome", "common")):
            raise ModelError('`personal_sd` must be "outcome", "common" or a positive number.')
        if not (_positive(self.effect_sd) or str(self.effect_sd) in ("None", "relevance")):
            raise ModelError('`effect_sd` must be "relevance" or a positive number.')
        if self.effect_sd is not None and not (self.by_state or self.shared):
            raise ModelError("`effect_sd` is a prior on terms. Add `by_state` or `shared`.")
        if self.mean_sd is not None and not _positive(self.mean_sd):
            raise ModelError("`mean_sd` must be a positive number.")
        if self.shrinkage and not _positive(self.shrinkage):
            raise ModelError("`shrinkage` must be a number, 0 or more.")
        if self.personal_mean and not self.personal:
            raise ModelError('`personal_mean` needs personal effects. Add personal="1", say.')
        if self.personal_states is not None:
            object.__setattr__(self, "personal_states", checked_mask(self.personal_states))

    def bind(self, data: Cohort, states: int) -> Emission[Any]:
        return self._emission(
            states,
            outcomes=data.outcomes,
            scales=Scales.learn(data),
            by_state=Terms.learn(self.by_state, data, role="by_state"),
            shared=Terms.learn(self.shared, data, role="shared"),
            personal=Terms.learn(self.personal, data, role="personal", intercept=True),
            traits=Terms.learn(
                self.personal_mean, data, role="personal_mean", needed=entry(data) & data.observed
            ),
        )

    def assume(self, given: dict[str, Any], states: int) -> Emission[Any]:
        count = max(np.size(given.get("mean", ())) // states, 1)
        return self._emission(
            states,
            outcomes=tuple(f"y{column + 1}" for column in range(count)),
            scales=Scales.unit(count),
            by_state=Terms.assume(self.by_state, role="by_state"),
            shared=Terms.assume(self.shared, role="shared"),
            personal=Terms.assume(self.personal, role="personal", intercept=True),
            traits=Terms.assume(self.personal_mean, role="personal_mean"),
        )

    def _emission(self, states: int, **learned: Any) -> GaussianEmission:
        mask = offset_states(self.personal_states, learned["personal"], states)
        form = Structure(offset_states=mask, covariance=self.covariance, **learned)
        if both := sorted(set(form.shared.names) & set(form.by_state.names)):
            raise ModelError(f"`{both[0]}` is in both `shared` and `by_state`. Keep it in one.")
        if (joint := form.effect_unit.size // form.groups) > MOST_JOINT_EFFECTS:
            raise ModelError(
                f"{joint:,} correlated effects for each patient is past the limit of "
                f'{MOST_JOINT_EFFECTS:,}. Use covariance="diagonal", or fewer personal terms.'
            )
        return GaussianEmission(
            states=states, outcomes=form.outcomes, structure=form, priors=self._priors(form)
        )

    def _priors(self, form: Structure) -> Priors:
        scale = form.scales.scale
        penalty = np.full((1 + len(form.term_scale), len(scale)), VAGUE_SD**-2)
        penalty[0] = (scale / (self.mean_sd or np.inf)) ** 2
        if self.effect_sd is not None and self.effect_sd != "relevance":
            penalty[1:] = (scale / (self.effect_sd * form.term_scale[:, None])) ** 2
        penalty[form.own :] /= form.states
        usual = len(scale) // form.groups + 1 if self.shrinkage is None else self.shrinkage
        sd = self.personal_sd
        return Priors(
            penalty=penalty,
            shrinkage=float(usual) if form.states > 1 and form.covariance != "tied" else 0.0,
            fixed_sd=None if isinstance(sd, str) else sd / form.effect_unit,
            common_sd=sd == "common",
            relevance=self.effect_sd == "relevance",
        )


def _positive(value: object) -> bool:
    return isinstance(value, Real) and 0 < float(value) < np.inf
