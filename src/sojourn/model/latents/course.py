"""A personal course: each patient's own offset and slope, random walks and a decaying part."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.random import Generator

from sojourn.arrays import FloatArray, IntArray
from sojourn.data.clock import DAYS
from sojourn.data.cohort import Cohort
from sojourn.errors import ModelError
from sojourn.kernels.switching import Dynamics
from sojourn.model.constraints import NON_NEGATIVE, POSITIVE, REAL, Correlation
from sojourn.model.latents.base import BY_ROW, Latent
from sojourn.model.parameter import Axes, Parameter
from sojourn.model.priors import Normal
from sojourn.model.tabled import Tabled
from sojourn.parameters import Params, numbered
from sojourn.registry import register

PARTS = ("offset", "slope", "walk", "bend", "decay", "curvature")
# Each part's prior median sd, in sds of the outcome over a typical follow-up, and the power of time
# in its unit. With LOG_SD, a part may be a tenth of that or ten times it.
SIZES = {"offset": (0.6, 0), "slope": (0.2, 1), "walk": (0.2, 0.5), "bend": (0.1, 1.5)}
SIZES["decay"], LOG_SD = (0.25, 0), 1.2
# Correlations of 0.5 are ordinary, while one of 0.9 takes some dozens of patients to show.
CORRELATIONS = Normal(0.0, 0.7)
# In sds of the outcome over a typical follow-up. A trend seldom bends by as much as it rises.
PACE, CURVATURE = Normal(0.0, 2.0), Normal(0.0, 0.1)


class CourseRows(NamedTuple):
    """By row: the `gap` since the row before and the `curve` over it, in typical follow-ups."""

    gap: FloatArray
    curve: FloatArray
    position: IntArray


def elapsed(data: Cohort, days: float | None) -> FloatArray:
    """The time since each patient's first row, in units of so many `days` where those are known."""
    times, clock = data.clock.numbers(data.times), data.clock
    own = 1.0 if clock.dated else DAYS[clock.unit] if clock.unit else days
    return np.asarray(
        (times - times[data.starts][data.patient]) * (own / days if days and own else 1)
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class PersonalCourse(Tabled, Latent):
    """The course of each outcome or, with `axes`, of a few factors that the outcomes load on.

    Attributes:
        units: Each outcome's typical size.
        parts: Those of PARTS that it has.
        differ: What may differ between states. "pace" and "noise" concern it.
        days: The length of the unit of time, where that is known.
        span: A typical follow-up: the root mean square of the times since entry.
        reach: The time since entry, in spans, after which the mean trend goes on straight.
        axes: (outcomes, factors): the principal axes from which the loadings start, or None.
    """

    units: FloatArray
    states: int
    parts: tuple[str, ...]
    differ: tuple[str, ...]
    days: float | None
    span: float
    reach: float
    axes: FloatArray | None = None
    # Where `params` holds (rows, states, outcomes) offsets and, if uncertain, their variances.
    key: ClassVar[str] = f"{BY_ROW}course"
    variance_key: ClassVar[str] = f"{BY_ROW}course_variance"

    @cached_property
    def factors(self) -> tuple[str, ...]:
        """Their labels, which at full rank are the outcomes'."""
        if self.axes is None:
            return self.predictors
        return tuple(f"factor {number}" for number in numbered(self.axes.shape[1]))

    @cached_property
    def sizes(self) -> FloatArray:
        """Each factor's typical size."""
        return self.units if self.axes is None else np.ones(len(self.factors))

    @property
    def _entry(self) -> list[str]:
        return [part for part in ("offset", "slope") if part in self.parts]

    def declare(self) -> Sequence[Parameter]:
        axis = "outcome" if self.axes is None else "factor"
        own: Axes = {axis: self.factors}
        state: Axes = {"state": numbered(self.states)}
        paces = (state if "pace" in self.differ else {}) | own
        words = "normal with sd {:g} standard deviations of the outcome over a typical follow-up"
        pace = Parameter("pace", paces, REAL, PACE, self.sizes / self.span)
        found = [self.shrunk(pace, words.format(PACE.sd))]
        if "curvature" in self.parts:
            bend = Parameter("curvature", own, REAL, CURVATURE, self.sizes / self.span**2)
            found.append(self.shrunk(bend, words.format(CURVATURE.sd)))
        for part in (part for part in SIZES if part in self.parts):
            median, power = SIZES[part]
            prior, unit = Normal(np.log(median), LOG_SD), self.sizes / self.span**power
            words = f"log-normal about {median:g} standard deviations of the outcome"
            found.append(
                self.shrunk(Parameter(f"{part}_sd", own, NON_NEGATIVE, prior, unit), words)
            )
        if "decay" in self.parts:
            time = Parameter("decay_time", own, POSITIVE, Normal(np.log(0.2), LOG_SD), self.span)
            found.append(self.shrunk(time, "log-normal about a fifth of a typical follow-up"))
        if "walk" in self.parts and "noise" in self.differ:
            ratio = Parameter("walk_ratio", state, POSITIVE, Normal(0.0, 0.5))
            found.append(self.shrunk(ratio, "log-normal about 1"))
        entry = [f"{name} {part}" for part in self._entry for name in self.factors]
        groups = {"personal": entry} | {
            x: self.factors for x in ("walk", "decay") if x in self.parts
        }
        for name, labels in groups.items():
            if len(labels) > 1:
                pair: Axes = {"of": labels, "with": labels}
                each = Parameter(
                    f"{name}_correlation", pair, Correlation(len(labels)), CORRELATIONS
                )
                found.append(self.shrunk(each, "shrunk towards 0"))
        if self.axes is not None:
            axes, unit = {"outcome": self.predictors} | own, self.units[:, None]
            loadings = Parameter("loadings", axes, REAL, Normal(self.axes.ravel(), 0.5), unit)
            found.append(self.shrunk(loadings, "normal about the principal axes"))
        return found

    def tables(self, params: Params) -> Dynamics:
        lead = params["pace"].shape[: -len(self.parameters["pace"].shape)]
        count = len(self.factors)

        def standard(name: str, default: Any) -> FloatArray:
            if name not in self.parameters:
                return np.asarray(default + np.zeros((*lead, *np.shape(default))))
            return np.asarray(params[name] / self.parameters[name].unit)

        def covariance(name: str, sd: FloatArray) -> FloatArray:
            correlation = standard(f"{name}_correlation", np.eye(sd.shape[-1]))
            return np.asarray(correlation * sd[..., None] * sd[..., None, :])

        sd = {part: standard(f"{part}_sd", np.zeros(count)) for part in SIZES}
        start = np.zeros((*lead, 2 * count, 2 * count))
        if self._entry:
            held = np.flatnonzero(np.repeat([x in self.parts for x in ("offset", "slope")], count))
            entry = np.concatenate([sd[part] for part in self._entry], axis=-1)
            start[..., held[:, None], held] = covariance("personal", entry)
        rate = 1 / standard("decay_time", np.ones(count))
        first, second = rate[..., None], rate[..., None, :]
        # Parts that decay at different rates cannot stay as correlated as their shocks are.
        overlap = 2 * np.sqrt(first * second) / (first + second)
        return Dynamics(
            start=start,
            walk=covariance("walk", sd["walk"]),
            bend=sd["bend"] ** 2,
            decay=covariance("decay", sd["decay"]) * overlap,
            rate=rate,
            pace=standard("pace", 0).reshape(*lead, -1, count) + np.zeros((self.states, 1)),
            curvature=standard("curvature", np.zeros(count)),
            volatility=standard("walk_ratio", np.ones(self.states)) ** 2,
            loadings=standard("loadings", np.eye(len(self.predictors))),
        )

    def prepare(self, data: Cohort) -> CourseRows:
        time = elapsed(data, self.days) / self.span
        later = data.position > 0
        gap, curve = (np.diff(x, prepend=0) * later for x in (time, self._square(time)))
        return CourseRows(gap, curve, data.position)

    def _square(self, time: FloatArray) -> FloatArray:
        return np.asarray(time**2 - np.maximum(time - self.reach, 0) ** 2)

    def averaged(self, params: Params, since: FloatArray) -> Params:
        """With the course's mean and variance over patients, at these `elapsed` times.

        They are for patients who stay in each state throughout.
        """
        on, count = self.tables(params), len(self.factors)
        time, loadings = (since / self.span)[:, None, None], on.loadings
        mean = (time * on.pace + self._square(time) * on.curvature) @ loadings.T
        (offset, cross), (_, slope) = on.start.reshape(2, count, 2, count).swapaxes(1, 2)
        fixed, linear, walk, square, cube = (
            ((loadings @ each) * loadings).sum(axis=1)
            for each in (offset + on.decay, 2 * cross, on.walk, slope, np.diag(on.bend) / 3)
        )
        variance = fixed + time * (linear + on.volatility[:, None] * walk)
        variance += time**2 * square + time**3 * cube
        return params | {self.key: mean * self.units, self.variance_key: variance}

    def start(self, attempt: int) -> Params:
        means = [x.prior.mean + np.zeros(len(x.cells)) for x, _ in self.coordinates]  # type: ignore[attr-defined]
        params = self.unpack(np.concatenate(means))
        if attempt % 3 == 1 and self.states > 1:
            # States as far apart as clusters of the rows leave little for the course.
            params |= {name: x / 3 for name, x in params.items() if name.endswith("_sd")}
        if attempt % 3 == 2 and "pace" in self.differ:
            spread = np.linspace(-0.5, 0.5, self.states)[:, None]
            params["pace"] = spread * self.sizes / self.span
        return params

    def offset(
        self, params: Params, rows: CourseRows, index: IntArray, state: int
    ) -> FloatArray | None:
        return params[self.key][:, min(state, self.states - 1)] if self.key in params else None

    def drawn(self, params: Params, rows: CourseRows, rng: Generator, fresh: bool) -> Params:
        """For patients who stay in each state throughout."""
        if self.key in params and not fresh:
            return params
        paths = np.arange(self.states) + np.zeros((len(rows.gap), 1), np.int64)
        return self._along(params, rows, paths, rng)

    def along(self, params: Params, rows: CourseRows, path: IntArray, rng: Generator) -> Params:
        paths = np.minimum(path, self.states - 1)[:, None] + np.zeros(self.states, np.int64)
        return self._along(params, rows, paths, rng)

    def _along(self, params: Params, rows: CourseRows, paths: IntArray, rng: Generator) -> Params:
        on, count, total = self.tables(params), len(self.factors), len(paths)
        normal = rng.standard_normal((5, total, count))
        gap, kept = rows.gap[:, None], np.exp(-rows.gap[:, None] * on.rate)
        kept[rows.position == 0] = 0
        shocks = on.decay * (1 - kept[:, :, None] * kept[:, None])
        decaying = (_root(shocks) @ normal[0][..., None])[..., 0]
        entry = (
            np.hstack([normal[1], normal[2]]) @ _root(on.start).T * (rows.position == 0)[:, None]
        )
        turn = np.sqrt(on.bend * gap) * normal[3]
        within = gap * (turn / 2 + np.sqrt(on.bend * gap / 12) * normal[4])
        steps = rng.standard_normal((total, count)) @ _root(on.walk).T * np.sqrt(gap)
        slope = entry[:, count:] + turn
        level = (entry[:, :count] + within + rows.curve[:, None] * on.curvature)[:, None]
        level = level + gap[:, None] * on.pace[paths]
        level += np.sqrt(on.volatility[paths])[..., None] * steps[:, None]
        for position in range(1, int(rows.position.max()) + 1):
            at = np.flatnonzero(rows.position == position)
            level[at] += level[at - 1] + (gap[at] * slope[at - 1])[:, None]
            slope[at] += slope[at - 1]
            decaying[at] += kept[at] * decaying[at - 1]
        offsets = (level + decaying[:, None]) @ on.loadings.T * self.units
        return {name: x for name, x in params.items() if name != self.variance_key} | {
            self.key: offsets
        }

    def joined(self, other: Self) -> Self:
        raise ModelError("Give one Course() for all the outcomes.")


def _root(covariance: FloatArray) -> FloatArray:
    """The symmetric square root, which a singular matrix has too."""
    values, vectors = np.linalg.eigh(covariance)
    return np.asarray(vectors * np.sqrt(np.maximum(values, 0))[..., None, :] @ vectors.mT)


register(
    "personal course",
    PersonalCourse,
    "priors predictors units states parts differ days span reach axes",
)
