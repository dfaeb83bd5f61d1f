"""The personal course as users ask for it."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from sojourn.arrays import FloatArray
from sojourn.data.clock import DAYS
from sojourn.data.cohort import Cohort
from sojourn.errors import DataError, ModelError
from sojourn.model.families.base import Emission, EmissionOptions
from sojourn.model.families.gaussian.scales import Scales
from sojourn.model.families.warped.emission import WarpedEmission
from sojourn.model.families.warped.transform import Transform, inferred_limits
from sojourn.model.latents.base import Latent
from sojourn.model.latents.course import PARTS, PersonalCourse, elapsed
from sojourn.model.predictor import Predictor
from sojourn.registry import register

DIFFERENCES = ("level", "pace", "noise")
# The filter's work grows with the square of the number of courses, and their correlations too.
FULL_RANK, LOW_RANK = 8, 4
# A mean trend is taken to bend only over the times that hold this share of the rows.
BENDING = 0.95


@dataclass(frozen=True, kw_only=True)
class Course(EmissionOptions):
    """Measurements that follow each patient's own smooth course, besides any states.

    Attributes:
        parts: Any of a personal "offset" and "slope", a random "walk" of the level, a random
            "bend" of the slope, a part that "decay"s, and a "curvature" of the mean trend.
        differ: What tells states apart: any of "level", "pace" and "noise".
        transform: Whether to learn a monotone transform of each outcome.
        heavy_tails: Whether the noise is Student's t, and not normal.
        limits: Floors and ceilings, as in `{"MMSE": (0, 30)}`, with None for no bound. An outcome
            that is not listed is bounded where its values pile up, and by 0 if none is negative.
        rank: How many courses the outcomes share. By default each of up to 8 has its own, and
            more share 4.
        shared: A formula for terms with one effect in every state.
        by_state: A formula for terms with their own effect in each state.
    """

    parts: tuple[str, ...] = PARTS
    differ: tuple[str, ...] = DIFFERENCES
    transform: bool = True
    heavy_tails: bool = True
    limits: Mapping[str, tuple[float | None, float | None]] | None = None
    rank: int | None = None
    shared: str | None = None
    by_state: str | None = None

    def __post_init__(self) -> None:
        for name, known in (("parts", PARTS), ("differ", DIFFERENCES)):
            given = getattr(self, name)
            given = (given,) if isinstance(given, str) else tuple(given)
            if not set(given) <= set(known):
                raise ModelError(f"`{name}` takes any of {', '.join(known)}, not {given!r}.")
            object.__setattr__(self, name, tuple(each for each in known if each in given))
        if self.rank is not None and not (isinstance(self.rank, Integral) and int(self.rank) > 0):
            raise ModelError(f"`rank` must be a positive whole number, not {self.rank!r}.")
        if self.limits is not None:
            if not isinstance(self.limits, Mapping) or not all(
                map(_is_range, self.limits.values())
            ):
                raise ModelError('`limits` must give outcomes ranges, as in {"MMSE": (0, 30)}.')
            object.__setattr__(self, "limits", {name: tuple(x) for name, x in self.limits.items()})

    @property
    def has_latents(self) -> bool:
        return True

    def bind(self, data: Cohort, states: int) -> Emission[Any]:
        scales, differ = Scales.learn(data), self.differ if states > 1 else ()
        if states > 1 and not differ:
            raise ModelError("States must `differ` in something. Name it, or use one state.")
        if states > 1 and self.by_state and "level" not in differ:
            raise ModelError('`by_state` needs states that differ in "level". Use `shared`.')
        if unknown := sorted(set(self.limits or ()) - set(data.outcomes)):
            raise ModelError(f"`limits` names `{unknown[0]}`, which is not an outcome.")
        return WarpedEmission(
            states=states,
            outcomes=data.outcomes,
            scales=scales,
            predictor=Predictor.of(self.shared, self.by_state, data, identity=True),
            transforms=tuple(self._transform(data, at) for at in range(len(data.outcomes))),
            differ=differ,
            transformed=self.transform,
            heavy_tails=self.heavy_tails,
        )

    def _transform(self, data: Cohort, at: int) -> Transform:
        name, column = data.outcomes[at], data.values[:, at]
        if not np.ptp(values := column[~np.isnan(column)]):
            raise DataError(f"Column `{name}` never varies, so it has no course. Leave it out.")
        if name not in (self.limits or ()):
            return Transform.learn(values, *inferred_limits(values))
        low, high = (self.limits or {})[name]
        floor, ceiling = -np.inf if low is None else low, np.inf if high is None else high
        if (beyond := np.flatnonzero((column < floor) | (column > ceiling))).size:
            raise DataError(
                f"Column `{name}` has {column[beyond[0]]:g} at {data.locate(beyond[0])}, outside "
                "its `limits`. Correct the value, or widen them."
            )
        return Transform.learn(values, floor, ceiling)

    def assume(self, given: dict[str, Any], states: int) -> Emission[Any]:
        raise ModelError("A course takes its scales from data. Pass them first: given(data, ...).")

    def latents(self, emission: Emission[Any], data: Cohort | None) -> list[Latent]:
        assert data is not None
        days = DAYS[data.clock.unit] if data.clock.unit else None
        times = elapsed(data, days)[data.observed]
        if data.patients < 2 or not times.any():
            raise DataError(
                "A personal course needs several patients with more than one visit. "
                "Name the patients' column with {--id}, or use Gaussian().",
                code="no-course",
            )
        span, count = float(np.sqrt(np.mean(times**2))), len(data.outcomes)
        rank = self.rank or (count if count <= FULL_RANK else LOW_RANK)
        course = PersonalCourse(
            predictors=emission.predictors,
            units=emission.units,
            states=emission.states,
            parts=self.parts,
            differ=self.differ if emission.states > 1 else (),
            days=days,
            span=span,
            reach=float(np.quantile(times, BENDING)) / span,
            axes=_principal_axes(data.values / emission.units, rank) if rank < count else None,
        )
        return [course]


def _is_range(pair: Any) -> bool:
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        return False
    numbers = [end for end in pair if end is not None]
    return all(isinstance(end, Real) for end in numbers) and (len(numbers) < 2 or pair[0] < pair[1])


def _principal_axes(values: FloatArray, rank: int) -> FloatArray:
    """(outcomes, rank): the loadings on the first principal components, each of variance 1."""
    centred = np.nan_to_num(values - np.nanmean(values, axis=0))
    variances, axes = np.linalg.eigh(centred.T @ centred / np.isfinite(values).any(axis=1).sum())
    axes = (axes * np.sqrt(np.abs(variances)))[:, : -rank - 1 : -1]
    return np.asarray(axes * np.where(axes.sum(axis=0) < 0, -1, 1))


register("course", Course, "parts differ transform heavy_tails limits rank shared by_state")
