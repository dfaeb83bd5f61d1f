"""The Gaussian emission as users ask for it."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, get_args

import numpy as np

from sojourn.data.cohort import Cohort
from sojourn.errors import ModelError
from sojourn.model.families.base import Emission, RegressionOptions
from sojourn.model.families.gaussian.emission import GaussianEmission
from sojourn.model.families.gaussian.scales import Scales
from sojourn.model.families.gaussian.stated import CovarianceKind
from sojourn.model.predictor import Predictor


@dataclass(frozen=True, kw_only=True)
class Gaussian(RegressionOptions):
    """Outcomes that are jointly normal in each state.

    Attributes:
        covariance: "full" or "diagonal" for each state, or one full matrix "tied" across states.
        effect_sd: The sd of a normal prior on `by_state` and `shared` effects, per unit of the
            term. By default it is weak. "relevance" learns one for each outcome and term.
        mean_sd: The sd of a normal prior on state means, about the outcome's overall mean.
        shrinkage: The rows' worth of pooled covariance that each state is given. By default one
            more than the number of correlated outcomes. 0 turns it off.
    """

    covariance: CovarianceKind = "full"
    effect_sd: Literal["relevance"] | float | None = None
    mean_sd: float | None = None
    shrinkage: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.covariance not in get_args(CovarianceKind):
            raise ModelError(
                f'`covariance` must be "full", "diagonal" or "tied", not {self.covariance!r}.'
            )
        if not (_positive(self.effect_sd) or str(self.effect_sd) in ("None", "relevance")):
            raise ModelError('`effect_sd` must be "relevance" or a positive number.')
        if self.effect_sd is not None and not (self.by_state or self.shared):
            raise ModelError("`effect_sd` is a prior on terms. Add `by_state` or `shared`.")
        if self.mean_sd is not None and not _positive(self.mean_sd):
            raise ModelError("`mean_sd` must be a positive number.")
        if self.shrinkage and not _positive(self.shrinkage):
            raise ModelError("`shrinkage` must be a number, 0 or more.")

    def bind(self, data: Cohort, states: int) -> Emission[Any]:
        return self._emission(states, data.outcomes, Scales.learn(data), data)

    def assume(self, given: dict[str, Any], states: int) -> Emission[Any]:
        count = max(np.size(given.get("mean", ())) // states, 1)
        outcomes = tuple(f"y{column + 1}" for column in range(count))
        return self._emission(states, outcomes, Scales.unit(count), None)

    def _emission(
        self, states: int, outcomes: tuple[str, ...], scales: Scales, data: Cohort | None
    ) -> GaussianEmission:
        sd = self.effect_sd
        return GaussianEmission(
            states=states,
            outcomes=outcomes,
            scales=scales,
            covariance=self.covariance,
            predictor=Predictor.of(self.shared, self.by_state, data, identity=True),
            effect_sd=sd if sd is None or sd == "relevance" else float(sd),
            mean_sd=self.mean_sd,
            shrinkage=self.shrinkage,
        )


def _positive(value: object) -> bool:
    return isinstance(value, Real) and 0 < float(value) < np.inf
