"""The linear predictor: a state's intercept, plus terms, to which latents add offsets."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any, Self, TypeAlias

import numpy as np

from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.errors import ModelError
from sojourn.model.constraints import REAL, Constraint
from sojourn.model.parameter import Axes, Parameter
from sojourn.model.priors import Cauchy, Normal
from sojourn.parameters import Params, numbered
from sojourn.terms.design import Terms, distance

# For named terms, the sd of a normal prior, or a Cauchy prior, per unit of the term.
EffectPriors: TypeAlias = Mapping[str, float | Cauchy]


def require_effect_priors(stated: Any) -> None:
    """Refuse an `effect_sd` that is not a dict of terms to positive numbers or Cauchy priors."""
    if not isinstance(stated, Mapping) or not all(
        isinstance(sd, Cauchy) or (isinstance(sd, Real) and 0 < float(sd) < np.inf)
        for sd in stated.values()
    ):
        raise ModelError('`effect_sd` must give terms positive numbers, as in {"dose": 0.01}.')


def require_terms(stated: EffectPriors, names: tuple[str, ...]) -> None:
    """Refuse a prior on a term that the model lacks."""
    if unknown := sorted(set(stated) - set(names)):
        raise ModelError(f"`effect_sd` names `{unknown[0]}`, which is not a term of the model.")


@dataclass(frozen=True, eq=False)
class EffectScale:
    """What effects act on, and their default prior `sd` for one standard deviation of a term.

    `unit` is that of each predictor, in which `sd` is given. Without `priors`, `fit` applies
    only those `stated`.
    """

    name: str
    sd: float
    priors: bool
    stated: EffectPriors = field(default_factory=dict)
    unit: FloatArray | float = 1.0

    def declare(
        self, name: str, axes: Axes, terms: Terms, constraint: Constraint = REAL
    ) -> Parameter:
        """The effects of these terms, which are the last axis."""
        axes, unit = axes | {"term": terms.names}, np.asarray(self.unit)[..., None] / terms.scale
        stated = [self.stated.get(term) for term in terms.names]
        heavy = [isinstance(own, Cauchy) for own in stated]
        given = np.array([own.scale if isinstance(own, Cauchy) else own for own in stated], float)
        shape = [len(labels) for labels in axes.values()]
        cells = constraint.cells(int(np.prod(shape)))
        sd, tails = (np.broadcast_to(x, shape).ravel()[cells] for x in (given / unit, heavy))
        prior = Normal(0.0, np.where(np.isnan(sd), self.sd, sd), tails)
        penalty = Normal(0.0, np.where(np.isnan(sd), np.inf, sd), tails)
        words = [
            f"{'Cauchy with scale' if cauchy else 'normal with sd'} {size:g} for each unit of "
            f"`{term}`"
            for term, size, cauchy in zip(terms.names, given, heavy, strict=True)
            if size > 0
        ]
        if self.priors and None in stated:
            words.append(
                f"normal with sd {self.sd:g} {self.name} for each standard deviation of a term"
            )
        applied = (prior if self.priors else penalty) if words else None
        return Parameter(
            name, axes, constraint, prior, unit, applied, "; ".join(words), bool(words)
        )


@dataclass(frozen=True, eq=False)
class Predictor:
    """Terms with their own effect in each state, and terms with one effect in all.

    Intercepts are fitted at the terms' means. They are reported at 0, unless that lies far from a
    term's range and the link would overflow there, which an `identity` link cannot.
    """

    shared: Terms = field(default_factory=Terms)
    by_state: Terms = field(default_factory=Terms)
    identity: bool = False

    def __post_init__(self) -> None:
        if both := sorted(set(self.shared.names) & set(self.by_state.names)):
            raise ModelError(f"`{both[0]}` is in both `shared` and `by_state`. Keep it in one.")

    @classmethod
    def of(
        cls, shared: str | None, by_state: str | None, data: Cohort | None, identity: bool = False
    ) -> Self:
        """The terms of two formulas, learned from the data if there are any."""
        own = learned(by_state, data, "by_state")
        return cls(learned(shared, data, "shared"), own, identity)

    @property
    def names(self) -> tuple[str, ...]:
        """The columns of `design` after the constant."""
        return self.by_state.names + self.shared.names

    @property
    def variables(self) -> tuple[str, ...]:
        """The data's columns that the terms use."""
        return self.by_state.variables + self.shared.variables

    @property
    def own(self) -> int:
        """How many columns of `design` have a coefficient for each state."""
        return 1 + len(self.by_state.names)

    @property
    def width(self) -> int:
        """The number of columns in `design`."""
        return 1 + len(self.names)

    @cached_property
    def centre(self) -> FloatArray:
        """Each term's mean."""
        return np.concatenate([self.by_state.centre, self.shared.centre])

    @cached_property
    def scale(self) -> FloatArray:
        """Each term's standard deviation."""
        return np.concatenate([self.by_state.scale, self.shared.scale])

    @cached_property
    def distance(self) -> FloatArray:
        """From where intercepts are reported to the terms' means."""
        near = np.concatenate([distance(self.by_state), distance(self.shared)])
        return self.centre if self.identity else near

    def notes(self, intercept: str) -> tuple[str, ...]:
        """A sentence for each term at whose mean, not at 0, the `intercept` is reported."""
        return tuple(
            f"`{intercept}` is at the mean of `{name}` ({centre:g}), as 0 lies far outside "
            "its range."
            for name, centre, away in zip(self.names, self.centre, self.distance, strict=True)
            if away != centre
        )

    def declare(self, states: int, axes: Axes, scale: EffectScale) -> list[Parameter]:
        """`shared` and `by_state`, for predictors laid out along these `axes`."""
        if not self.names:
            return [
                Parameter(name, {"term": ()}, REAL, Normal()) for name in ("shared", "by_state")
            ]
        return [
            scale.declare("shared", axes, self.shared),
            scale.declare("by_state", {"state": numbered(states)} | axes, self.by_state),
        ]

    def design(self, data: Cohort) -> FloatArray:
        """A column of ones, then the standardised terms."""
        terms = np.hstack([self.by_state.matrix(data), self.shared.matrix(data)])
        return np.column_stack([np.ones(len(data)), (terms - self.centre) / self.scale])

    def slopes(self, params: Params, shape: tuple[int, ...]) -> FloatArray:
        """Each state's effects in the user's units, for a `shape` of (..., states, predictors)."""
        slopes, own = np.empty((*shape, len(self.names))), self.own - 1
        if own:
            slopes[..., :own] = params["by_state"].reshape(*shape, own)
        if shared := len(self.shared.names):
            slopes[..., own:] = params["shared"].reshape(*shape[:-2], 1, shape[-1], shared)
        return slopes

    def centring(self, params: Params, shape: tuple[int, ...]) -> FloatArray | float:
        """The predictors at the terms' means, less their reported intercepts."""
        return self.slopes(params, shape) @ self.distance if self.names else 0.0

    def coefficients(self, params: Params, intercept: FloatArray) -> FloatArray:
        """(..., states, predictors, width), for `design`, from the reported intercepts."""
        if not self.names:
            return intercept[..., None]
        slopes = self.slopes(params, intercept.shape)
        centred = intercept + slopes @ self.distance
        return np.concatenate([centred[..., None], slopes * self.scale], axis=-1)

    def named(self, coefficients: FloatArray) -> tuple[FloatArray, Params]:
        """The inverse of `coefficients`: the intercepts, and `shared` and `by_state`."""
        slopes, own = coefficients[..., 1:] / self.scale, self.own - 1
        effects = {"shared": slopes[..., 0, :, own:], "by_state": slopes[..., :own]}
        return coefficients[..., 0] - slopes @ self.distance, effects

    def by_name(self, score: FloatArray) -> tuple[FloatArray, Params]:
        """A gradient in `coefficients` as one in the intercepts, `shared` and `by_state`."""
        shared, by_state = score[..., self.own :].sum(axis=0), score[..., 1 : self.own]
        return score[..., 0], {"shared": shared, "by_state": by_state}

    def places(self, states: int) -> IntArray:
        """(states, width): the coefficient of one predictor that each column meets in each state.

        They are numbered as they are packed: intercepts, shared effects, then each state's own.
        """
        shared, own = len(self.shared.names), len(self.by_state.names)
        return np.column_stack(
            [
                np.arange(states),
                states + shared + np.arange(states * own).reshape(states, own),
                np.tile(states + np.arange(shared), (states, 1)),
            ]
        )


def learned(formula: str | None, data: Cohort | None, role: str, **options: Any) -> Terms:
    """A formula's terms, learned from the data if there are any."""
    if data is None:
        return Terms.assume(formula, role=role, intercept=options.get("intercept", False))
    return Terms.learn(formula, data, role=role, **options)
