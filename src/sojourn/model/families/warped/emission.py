"""Measurements whose transforms are a linear predictor plus independent noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.model.constraints import REAL, Link, above, above_each
from sojourn.model.families.base import Emission
from sojourn.model.families.gaussian.emission import MEAN_PRIOR, GaussianEmission, effect_scale
from sojourn.model.families.gaussian.scales import Scales, checked_values
from sojourn.model.families.marginals import Marginal
from sojourn.model.families.warped.distribution import Warped, scale_mixture
from sojourn.model.families.warped.transform import PIECES, SHAPES, Transform
from sojourn.model.parameter import Axes, Parameter
from sojourn.model.predictor import Predictor
from sojourn.model.priors import Normal
from sojourn.model.tabled import Tabled
from sojourn.parameters import Params, Statistics, numbered
from sojourn.registry import register

# In sds of the outcome: noise may be a fiftieth of the spread between rows, or all of it.
NOISE = Normal(float(np.log(0.3)), 1.2)
# The log of the degrees of freedom above 2.
TAILS = Normal(float(np.log(6)), 1.5)
# A power as strong as the log of a skewed outcome is ordinary. Waves must earn their place.
SHAPE_SD = np.array([1.0, 0.3, 0.3, 0.3])


class WarpedRows(NamedTuple):
    """A line for each row. By outcome: the transform's `piece` and the `share` of the way along
    it, which is NaN for a missing value, and the `side` of a value at a bound."""

    codes: IntArray
    values: FloatArray
    design: FloatArray
    offset: FloatArray
    piece: IntArray
    share: FloatArray
    side: FloatArray


class Tables(NamedTuple):
    """In standard units, but for the slopes, which lead from the user's to those."""

    variance: FloatArray
    scales: FloatArray
    weights: FloatArray
    coefficients: FloatArray
    heights: FloatArray
    log_slopes: FloatArray


@dataclass(frozen=True, eq=False, kw_only=True)
class WarpedEmission(Tabled, Emission[WarpedRows]):
    """Parameters `mean` and `noise`, by state if they `differ`, and `df`, `transform` and terms."""

    scales: Scales
    predictor: Predictor
    transforms: tuple[Transform, ...]
    differ: tuple[str, ...]
    transformed: bool
    heavy_tails: bool

    def declare(self) -> Sequence[Parameter]:
        outcome: Axes = {"outcome": self.outcomes}
        state: Axes = {"state": numbered(self.states)}
        means, noises = ((state if x in self.differ else {}) | outcome for x in ("level", "noise"))
        mean = Parameter("mean", means, REAL, MEAN_PRIOR, self.units, intercept=True)
        noise = Parameter("noise", noises, self._above_rounding, NOISE, self.units)
        found = [
            self.shrunk(mean, "normal with sd 2 standard deviations of the outcome"),
            self.shrunk(noise, "log-normal about 0.3 standard deviations of the outcome"),
            *self.predictor.declare(
                self.states, outcome, effect_scale(self.priors, {}, self.units)
            ),
        ]
        if self.heavy_tails:
            tails = Parameter("df", outcome, above(2), TAILS)
            found.append(self.shrunk(tails, "log-normal above 2, with median 8"))
        if self.transformed:
            prior = Normal(0.0, np.tile(SHAPE_SD, len(self.outcomes)))
            shape = Parameter("transform", outcome | {"shape": SHAPES}, REAL, prior)
            found.append(self.shrunk(shape, "shrunk towards a power, and that towards none"))
        return found

    @cached_property
    def _above_rounding(self) -> Link:
        """Tied values would otherwise make a state with no noise, and an endless likelihood."""
        states = self.states if "noise" in self.differ else 1
        return above_each(np.tile(np.sqrt(self.scales.floor) / 2, states))

    @property
    def covariates(self) -> tuple[str, ...]:
        return self.predictor.variables

    @property
    def units(self) -> FloatArray:
        return self.scales.scale

    def _by_state(self, params: Params, name: str) -> FloatArray:
        value = params[name] if "state" in self.layout[name] else params[name][..., None, :]
        return value + np.zeros((self.states, 1))

    def _centring(self, params: Params) -> FloatArray:
        shape = self._by_state(params, "mean").shape
        shift = self.predictor.centring(params, shape) - self.scales.centre + np.zeros(shape)
        return shift if "level" in self.differ else shift[..., 0, :]

    def centred(self, params: Params) -> Params:
        return params | {"mean": params["mean"] + self._centring(params)}

    def uncentred(self, params: Params) -> Params:
        return params | {"mean": params["mean"] - self._centring(params)}

    @cached_property
    def _knots(self) -> FloatArray:
        return np.array([each.knots for each in self.transforms])

    def tables(self, params: Params) -> Tables:
        mean, units = self._by_state(params, "mean"), self.units
        lead, centre = (*mean.shape[:-2], len(units)), self.scales.centre
        scales = weights = np.ones((*lead, 1))
        if self.heavy_tails:
            scales, weights = scale_mixture(params["df"])
        heights = self._knots + np.zeros((*lead, 1))
        for at, each in enumerate(self.transforms if self.transformed else ()):
            heights[..., at, :] = each.heights(params["transform"][..., at, :])
        heights = (heights - centre[:, None]) / units[:, None]
        return Tables(
            variance=(self._by_state(params, "noise") / units) ** 2,
            scales=scales,
            weights=weights,
            coefficients=self.predictor.coefficients(params, mean - centre) / units[:, None],
            heights=heights,
            log_slopes=np.log(np.diff(heights) / np.diff(self._knots)),
        )

    def prepare(self, data: Cohort) -> WarpedRows:
        values = checked_values(data)
        _, low, high, _ = np.array([each.limits for each in self.transforms]).T
        inside = np.clip(values, low, high).T
        found = [each.locate(own) for each, own in zip(self.transforms, inside, strict=True)]
        piece, share = (np.column_stack(field) for field in zip(*found, strict=True))
        side, design = (values >= high) * 1.0 - (values <= low), self.predictor.design(data)
        return WarpedRows(np.arange(len(data)), values, design, 0 * side, piece, share, side)

    def shifted(self, rows: WarpedRows, index: IntArray, offset: FloatArray) -> WarpedRows:
        chosen = WarpedRows(*(field[index] for field in rows))  # type: ignore[arg-type]
        return chosen._replace(codes=np.arange(len(index)), offset=offset)

    def residuals(self, tables: Tables, rows: WarpedRows) -> tuple[FloatArray, FloatArray]:
        """The (rows, states, outcomes) transforms less their means, and each row's log Jacobian."""
        cells = np.arange(len(self.outcomes)), rows.piece
        images = tables.heights[cells] + rows.share * np.diff(tables.heights)[cells]
        dense = (rows.side == 0) & ~np.isnan(rows.share)
        means = np.tensordot(rows.design, tables.coefficients, (1, 2))
        return images[:, None] - means, (tables.log_slopes[cells] * dense).sum(axis=1)

    def by_tables(
        self, rows: WarpedRows, by_residual: FloatArray, data: Cohort
    ) -> list[FloatArray]:
        """Each patient's derivatives in the last three tables, from those in the `residuals`."""
        by_means = -by_residual[..., None] * rows.design[:, None, None]
        outcomes, seen = len(self.outcomes), ~np.isnan(rows.share)
        lines = (data.patient[:, None] * outcomes + np.arange(outcomes))[seen]
        piece, share, by_image = rows.piece[seen], rows.share[seen], by_residual.sum(axis=1)[seen]

        def summed(place: IntArray, values: FloatArray, width: int) -> FloatArray:
            cells = np.bincount(lines * width + place, values, data.patients * outcomes * width)
            return np.asarray(cells, float).reshape(data.patients, -1)

        by_heights = summed(piece, by_image * (1 - share), PIECES + 1)
        by_heights += summed(piece + 1, by_image * share, PIECES + 1)
        by_slopes = summed(piece, 1 - np.abs(rows.side[seen]), PIECES)
        return [np.add.reduceat(by_means, data.starts), by_heights, by_slopes]

    def marginals(self, params: Params, rows: WarpedRows) -> list[Marginal]:
        tables, found = self.tables(params), list[Marginal]()
        for at, each in enumerate(self.transforms):
            centre = rows.design @ tables.coefficients[:, at].T
            centre += rows.offset[:, at, None] / self.units[at]
            sds = np.sqrt(tables.variance[:, at, None] * tables.scales[at])
            rest = sds, tables.weights[at], each.knots, tables.heights[at], each.limits
            full = (np.broadcast_to(x, (*centre.shape, x.shape[-1])) for x in rest)
            found.append(Warped(centre, *full))
        return found

    def log_density(self, params: Params, rows: WarpedRows) -> FloatArray:
        pairs = zip(self.marginals(params, rows), rows.values.T[..., None], strict=True)
        logs = [np.where(np.isnan(y), 0, each.log_density(np.nan_to_num(y))) for each, y in pairs]
        return np.asarray(sum(logs))

    def statistics(self, params: Params, rows: WarpedRows, weights: FloatArray) -> Statistics:
        raise NotImplementedError  # the switching filter gives them, through `by_tables`

    def start(self, data: Cohort, rng: Generator, attempt: int, progressive: bool) -> Params:
        """States that differ, in turn, mostly in noise, in level and in pace."""
        vector, spread = np.zeros(self.size), np.linspace(-1, 1, self.states)[:, None]
        vector[self.places["noise"]] = NOISE.mean
        vector[self.places.get("df", slice(0))] = TAILS.mean
        params = self.unpack(vector)
        if "noise" in self.differ:
            ratio = np.exp(spread * (0.7 if attempt % 3 == 0 else 0.05))
            params["noise"] = params["noise"] * np.maximum(ratio, 0.5)
        if "level" in self.differ:
            plain = GaussianEmission(states=self.states, outcomes=self.outcomes, scales=self.scales)
            apart = plain.start(data, rng, attempt // 3, progressive)["mean"] - self.scales.centre
            params["mean"] = params["mean"] + apart * (1.0 if attempt % 3 == 1 else 0.1)
        return params

    def level(self, params: Params) -> FloatArray:
        name = "mean" if "level" in self.differ else "noise"
        return np.asarray((self._by_state(self.centred(params), name) / self.units).mean(axis=-1))


register(
    "warped emission",
    WarpedEmission,
    "priors states outcomes scales predictor transforms differ transformed heavy_tails",
)
