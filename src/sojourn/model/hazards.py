"""Cause-specific hazards, which follow the state, terms, time and each patient's own level."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, cast

import numpy as np

from sojourn.arrays import FloatArray, IntArray
from sojourn.data.ages import age_term
from sojourn.data.clock import Clock
from sojourn.data.cohort import Cohort
from sojourn.data.events import CENSORED, Events
from sojourn.data.follow_up import held_before, share_before
from sojourn.errors import DataError
from sojourn.model.constraints import POSITIVE, REAL
from sojourn.model.latents.base import BY_ROW
from sojourn.model.newton import newton_step
from sojourn.model.parameter import Axes, Parameter
from sojourn.model.piece import OffsetMoments, Piece
from sojourn.model.priors import Normal
from sojourn.parameters import Params, Statistics, numbered
from sojourn.registry import register
from sojourn.terms.design import Terms
from sojourn.terms.used import paces_in
from sojourn.wording import shown

# On the log hazard, and weak: a state may have a hundred times the crude rate, and a standard
# deviation of a term or a level multiply it by ten. Risks carry the trend on, so it is held in.
STATE_SD, TERM_SD, LEVEL_SD, TREND_SD = 3.0, 2.5, 2.5, np.array([1.0, 0.5])
TREND = ("slope", "bend")
# Rows at risk lie at most a usual gap between visits apart, and within these shares of a typical
# follow-up. Risks are then within 0.003 of their closed form, where there is one.
FINEST, COARSEST = 1 / 100, 1 / 12
# An event in a row with no time at risk is given this share of the resolution.
INSTANT = 1e-9


@dataclass(frozen=True, kw_only=True)
class Hazards:
    """What the hazard of each cause depends on, beside the state.

    Attributes:
        by: A formula for its terms. By default age, if the data have a column of that name.
        level: Whether it follows each patient's own level of each outcome, in a model that has one.
        trend: Whether it changes with time: that of the time column, or for dates since entry.
    """

    by: str | None = None
    level: bool = True
    trend: bool = True

    def bind(
        self, data: Cohort, states: int, predictors: tuple[str, ...], units: FloatArray
    ) -> "CauseHazards":
        """For these data, where latents move these `predictors`, of these typical sizes."""
        events = data.events
        if events is None or not events.incident.any():
            raise DataError(
                "No patient has an event while at risk, so no hazard can be estimated. Give events "
                "with {--events} or {--event}, and check what {--censored} takes for none.",
                code="no-events",
            )
        followed, times = events.at_risk, data.clock.numbers(data.times)
        typical = float(np.sqrt(np.mean(followed**2))) or 1.0
        gaps = np.diff(times)[np.diff(data.patient) == 0]
        gap = np.median(gaps) if len(gaps) else typical
        origin = times[data.starts] * data.clock.dated
        # Ten moments of each patient's follow-up, which count by its length.
        moments = (events.entry - origin)[:, None] + followed[:, None] * np.linspace(0.05, 0.95, 10)
        weights = np.broadcast_to(followed[:, None] + 1e-12 * typical, moments.shape)
        centre = np.average(moments, weights=weights)
        spread = np.sqrt(np.average((moments - centre) ** 2, weights=weights)) or typical
        return CauseHazards(
            states=states,
            column=events.name,
            causes=events.causes,
            usual=np.maximum(events.counts, 0.5) / max(followed.sum(), typical),
            terms=Terms.learn(age_term(data) if self.by is None else self.by, data, role="hazards"),
            predictors=predictors if self.level else (),
            units=units if self.level else units[:0],
            trend=(float(centre), float(spread)) if self.trend else None,
            longest=float(np.quantile(events.time - times[data.starts], 0.95)),
            resolution=float(np.clip(gap, FINEST * typical, COARSEST * typical)),
            clock=data.clock,
        )


class Spells(NamedTuple):
    """By row: the time at risk, each cause's count, and the standardised terms and levels.

    A share of that time is `before` the row's own, when its terms still differed by `earlier`.
    """

    exposure: FloatArray
    counts: FloatArray
    design: FloatArray
    before: FloatArray
    earlier: FloatArray
    levels: FloatArray

    def shifted(self, index: IntArray, levels: FloatArray) -> "Spells":
        """The rows at `index`, at these levels."""
        exposure, counts, design, before, earlier = (x[index] for x in self[:-1])
        return Spells(exposure, counts, design, before, earlier, levels)


@dataclass(frozen=True, eq=False, kw_only=True)
class CauseHazards(Piece):
    """Parameters `hazard`, `hazard_by`, `hazard_trend` and `hazard_level`.

    `hazard` is by state, per unit of the `clock`'s times, at the mean of the terms and of time, for
    a patient at the state's own level. The others are log hazard ratios.

    Attributes:
        column: The one that held the `causes`.
        usual: Each cause's crude rate, which centres its prior.
        predictors: Those of the outcomes whose latent offsets are levels, with their `units`.
        trend: The mean and standard deviation of the times at risk, or None for no trend.
        longest: The length that 95% of the fitted patients' follow-up is within.
        resolution: The longest gap over which it is summed in continuous time.
    """

    states: int
    column: str
    causes: tuple[str, ...]
    usual: FloatArray
    terms: Terms
    predictors: tuple[str, ...]
    units: FloatArray
    trend: tuple[float, float] | None
    longest: float
    resolution: float
    clock: Clock
    # Where `params` holds the (rows, states, causes) variance that levels leave in the log hazards.
    variance_key: ClassVar[str] = f"{BY_ROW}hazard_variance"

    def declare(self) -> Sequence[Parameter]:
        cause: Axes = {"event": self.causes}
        ratio = "normal with sd {:g} for each standard deviation of {}"
        state = {"state": numbered(self.states)} | cause
        found = [
            (
                Parameter("hazard", state, POSITIVE, Normal(0.0, STATE_SD), self.usual),
                f"log-normal about the crude rate, with sd {STATE_SD:g}",
            )
        ]
        if self.terms.names:
            axes, unit = cause | {"term": self.terms.names}, 1 / self.terms.scale
            by = Parameter("hazard_by", axes, REAL, Normal(0.0, TERM_SD), unit)
            found.append((by, ratio.format(TERM_SD, "a term")))
        if self.trend:
            prior, axes = Normal(0.0, np.tile(TREND_SD, len(self.causes))), cause | {"part": TREND}
            trend = Parameter("hazard_trend", axes, REAL, prior, 1 / self.trend[1])
            found.append((trend, ratio.format(TREND_SD[0], "time, and half that for its bend")))
        if self.predictors:
            axes, prior = cause | {"outcome": self.predictors}, Normal(0.0, LEVEL_SD)
            level = Parameter("hazard_level", axes, REAL, prior, 1 / self.units)
            found.append((level, ratio.format(LEVEL_SD, "the outcome")))
        if not self.priors:
            return [each for each, _ in found]
        return [replace(x, penalty=cast(Normal, x.prior), statement=words) for x, words in found]

    def start(self) -> Params:
        """Each cause at its crude rate."""
        return self.unpack(np.zeros(self.size))

    def pace(self, clock: Clock) -> float:
        """The model's units of time in one of the data's."""
        new, own = clock.unit_days, self.clock.unit_days
        return new / own if new and own else 1.0

    def matched(self, events: Events) -> Events:
        """New events, with their causes numbered as the model's are."""
        if events.causes == self.causes:
            return events
        own = [each.casefold() for each in self.causes]
        if unknown := [each for each in events.causes if each.casefold() not in own]:
            raise DataError(
                f"The model knows no event {shown(unknown[0])}, only "
                f"{', '.join(map(shown, self.causes))}. Correct it, or refit with these data."
            )
        place = np.array([*(own.index(each.casefold()) for each in events.causes), CENSORED])
        return replace(events, causes=self.causes, cause=place[events.cause])

    def prepare(self, data: Cohort) -> Spells | None:
        """The spells of data that have been laid out with any."""
        if data.spells is None:
            return None
        pace, counts = self.pace(data.clock), data.spells[:, 1:]
        exposure = np.maximum(data.spells[:, 0] * pace, counts.sum(1) * INSTANT * self.resolution)
        design, before = self.terms.matrix(data, exposure > 0), share_before(data)
        # A value counts from the visit that recorded it. From any sooner, the time that a patient
        # had to survive to show it would make it look protective.
        clocks = paces_in(self.terms)
        held = held_before(data, [x for x in self.terms.variables if x not in clocks])
        earlier = self.terms.matrix(held, exposure > 0) - design
        sooner = (counts.any(axis=1) & (before == 1))[:, None]
        design = (design + earlier * sooner - self.terms.centre) / self.terms.scale
        earlier = earlier * ~sooner / self.terms.scale
        if self.trend:
            times = data.clock.numbers(data.times)
            times = times - times[data.starts][data.patient] * (data.clock.dated | self.clock.dated)
            # A trend is not carried far past the follow-up that showed it.
            time = np.clip((times * pace - self.trend[0]) / self.trend[1], -3.0, 3.0)
            design = np.column_stack([design, time, np.maximum(time, 0)])
        levels = np.zeros((len(data), len(self.predictors)))
        earlier = earlier if earlier.any() else earlier[:, :0]
        return Spells(exposure, counts, design, before, earlier, levels)

    @cached_property
    def _places(self) -> IntArray:
        """(causes, states + terms + levels): each coefficient's place in the packed vector."""
        first, *rest = (self.slots(name) for name in self.parameters)
        count = len(self.causes)
        return np.hstack([first.reshape(-1, count).T, *(x.reshape(count, -1) for x in rest)])

    def association(self, params: Params) -> FloatArray:
        """(causes, predictors): the log hazard ratio for a typical size of each level."""
        return params.get("hazard_level", np.zeros((len(self.causes), 0))) * self.units

    def log_hazards(self, params: Params, rows: Spells) -> FloatArray:
        """(rows, states, causes)."""
        slopes = self.pack(params)[self._places[:, self.states :]]
        linear = np.hstack([rows.design, rows.levels]) @ slopes.T
        return np.asarray(np.log(params["hazard"]) + linear[:, None])

    def exposures(self, params: Params, rows: Spells) -> tuple[FloatArray, FloatArray]:
        """(rows, causes) or (rows, 1): the time at the row's own hazard that its spell is worth,
        and the share of that which lies before the row.
        """
        exposure, before = rows.exposure[:, None], rows.before[:, None]
        if not rows.earlier.size:
            return exposure, before
        slopes = params["hazard_by"] * self.terms.scale
        part = before * np.exp(np.clip(rows.earlier @ slopes.T, -30, 30))
        whole = part + (1 - before)
        return exposure * whole, part / whole

    def _expected(self, params: Params, rows: Spells, log_hazards: FloatArray) -> FloatArray:
        """(rows, states, causes): the cumulative hazards, kept finite."""
        exposure = self.exposures(params, rows)[0]
        return np.asarray(np.exp(np.minimum(log_hazards, 200)) * exposure[:, None])

    def log_density(self, params: Params, rows: Spells, log_hazards: FloatArray) -> FloatArray:
        """(rows, states): of what happened in each spell."""
        expected = self._expected(params, rows, log_hazards)
        return np.asarray((rows.counts[:, None] * log_hazards - expected).sum(axis=2))

    def _derivatives(
        self, params: Params, rows: Spells, weights: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        expected = self._expected(params, rows, self.log_hazards(params, rows)) * weights[..., None]
        return rows.counts[:, None] * weights[..., None] - expected, expected

    def row_scores(self, params: Params, rows: Spells, by_log_hazard: FloatArray) -> FloatArray:
        """(rows, size), from the derivatives in each row's `log_hazards`."""
        terms = np.hstack([rows.design, rows.levels])
        by_term = by_log_hazard.sum(axis=1)[..., None] * terms[:, None]
        early = (rows.counts - by_log_hazard.sum(axis=1)) * self.exposures(params, rows)[1]
        by_term[..., : rows.earlier.shape[1]] -= early[..., None] * rows.earlier[:, None]
        scores = np.empty((len(terms), self.size))
        scores[:, self._places] = np.concatenate([by_log_hazard.mT, by_term], axis=2)
        return scores

    def statistics(self, params: Params, rows: Spells | None, weights: FloatArray) -> Statistics:
        """Those of a Poisson regression, in which each row counts in each state by its weight."""
        if rows is None:
            raise DataError("These data have no events, and the model needs them. Give events=.")
        surplus, expected = self._derivatives(params, rows, weights)
        terms = np.hstack([rows.design, rows.levels])
        score, information = np.empty(self.size), np.zeros((self.size, self.size))
        early = (expected.sum(axis=1) * self.exposures(params, rows)[1]).T @ rows.earlier
        for at, places in enumerate(self._places):
            own, mean = surplus[..., at], expected[..., at]
            score[places] = np.append(own.sum(axis=0), own.sum(axis=1) @ terms)
            score[places[self.states :][: early.shape[1]]] -= early[at]
            cross, square = mean.T @ terms, (terms.T * mean.sum(axis=1)) @ terms
            blocks = [[np.diag(mean.sum(axis=0)), cross], [cross.T, square]]
            information[np.ix_(places, places)] = np.block(blocks)
        return {"score": score, "information": information}

    def offset_moments(self, params: Params, rows: Spells, weights: FloatArray) -> OffsetMoments:
        """The derivatives of each row's weighted log-density in the offsets that are its levels."""
        surplus, expected = (x.sum(axis=1) for x in self._derivatives(params, rows, weights))
        slopes, count = params["hazard_level"], len(self.predictors)
        first, second = np.divmod(np.arange(count**2), count)
        information = expected @ (slopes[:, first] * slopes[:, second])
        return OffsetMoments(surplus @ slopes, information, first, second)

    def score(self, params: Params, statistics: Statistics) -> FloatArray:
        return statistics["score"]

    def update(self, params: Params, statistics: Statistics) -> Params:
        gradient, precision = self.penalty_moments(params)
        step = newton_step(statistics["score"] + gradient, statistics["information"], precision)
        return self.unpack(self.pack(params) + step)


register("hazards", Hazards, "by level trend")
register(
    "cause hazards",
    CauseHazards,
    "priors states column causes usual terms predictors units trend longest resolution clock",
)
