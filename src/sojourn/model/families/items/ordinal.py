"""Ordered categories: Pr(item <= c) = expit(cuts[c] - location[state] - terms)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import special

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.model.constraints import FIXED, REAL, Ordered, Tied
from sojourn.model.families.items import cumulative
from sojourn.model.families.items.cells import Cells, ItemRows
from sojourn.model.families.items.emission import ItemEmission
from sojourn.model.parameter import Axes, Parameter
from sojourn.model.piece import OffsetMoments
from sojourn.model.priors import Normal
from sojourn.parameters import Params, numbered

# The most of the gap between two cuts that one step may close.
CLOSING = 0.9
# For `sample`: locations lie up to an item's whole span above its first cut, and gaps near 1.
LOCATION_PRIOR, LOG_GAP_PRIOR = Normal(0.0, 5.0), Normal(0.0, 1.5)


@dataclass(frozen=True, eq=False, kw_only=True)
class OrdinalEmission(ItemEmission):
    """Parameters `location`, `cuts` and, as the model has them, `shared` and `by_state`.

    An item's fitted locations sum to 0 over the states. Its coefficients are those of its terms,
    then its cuts, and are packed as measured from its first cut.
    """

    @cached_property
    def _has_cut(self) -> BoolArray:
        return self.possible[:, 1:]

    def _varying(self, *lead: int, terms: int = 1) -> Tied:
        """An item with one category has nothing to estimate."""
        shape = (*lead, len(self.outcomes), terms)
        return Tied.masked(REAL, np.broadcast_to(self._has_cut[:, :1], shape))

    def declare(self) -> Sequence[Parameter]:
        state: Axes = {"state": numbered(self.states)}
        items: Axes = {"outcome": self.outcomes}
        between = self.axes(
            "between", [tuple(map("|".join, pairwise(x.labels))) for x in self.scales]
        )
        rising = Ordered(np.nonzero(self._has_cut)[1] == 0)
        scale, shared, own = self.effect_scale, self.predictor.shared, self.predictor.by_state
        return [
            Parameter("location", state | items, self._varying(self.states), LOCATION_PRIOR),
            Parameter("cuts", between, rising, LOG_GAP_PRIOR, statement=self.prior_statement),
            scale.declare("shared", items, shared, self._varying(terms=len(shared.names))),
            scale.declare(
                "by_state", state | items, own, self._varying(self.states, terms=len(own.names))
            ),
        ]

    @property
    def notes(self) -> tuple[str, ...]:
        return self.predictor.notes("location")

    @cached_property
    def offsets(self) -> BoolArray:
        return np.ones((len(self.outcomes), 1), bool)

    @cached_property
    def local_places(self) -> IntArray:
        terms = self.predictor.places(self.states)
        cuts = terms.max() + 1 + np.arange(self._has_cut.shape[1])
        return np.hstack([terms, np.tile(cuts, (self.states, 1))])

    @cached_property
    def _cut_slots(self) -> IntArray:
        slots = np.full(self._has_cut.shape, FIXED)
        slots[self._has_cut] = self.slots("cuts")
        return slots

    @cached_property
    def local_slots(self) -> IntArray:
        terms = self.term_slots(self.slots("location").reshape(self.states, -1)).swapaxes(0, 1)
        return np.concatenate([terms, self._cut_slots[:, None].repeat(self.states, 1)], axis=-1)

    def _cuts(self, params: Params) -> tuple[FloatArray, FloatArray]:
        """(..., items, cuts), infinite beyond an item's last, and each item's first."""
        lead = params["location"].shape[:-2]
        cuts = np.full((*lead, *self._has_cut.shape), np.inf)
        cuts[..., self._has_cut] = params["cuts"].reshape(*lead, self._has_cut.sum())
        return cuts, np.where(self._has_cut[:, 0], cuts[..., 0], 0.0)

    def _measured_from(self, params: Params, location: FloatArray, origin: FloatArray) -> Params:
        cuts = (self._cuts(params)[0] - origin[..., None])[..., self._has_cut]
        moved = location - origin[..., None, :], cuts.reshape(params["cuts"].shape)
        return params | dict(
            zip(("location", "cuts"), map(np.ascontiguousarray, moved), strict=True)
        )

    def centred(self, params: Params) -> Params:
        location = params["location"] + self.predictor.centring(params, params["location"].shape)
        return self._measured_from(params, location, self._cuts(params)[1])

    def uncentred(self, params: Params) -> Params:
        location = params["location"] - self.predictor.centring(params, params["location"].shape)
        return self._measured_from(params, location, location.mean(axis=-2))

    def local(self, params: Params) -> FloatArray:
        cuts, first = self._cuts(params)
        terms = self.predictor.coefficients(params, params["location"] - first[..., None, :])
        own = (cuts - first[..., None])[..., None, :].repeat(self.states, axis=-2)
        return np.concatenate([terms.swapaxes(-2, -3), own], axis=-1).copy()

    def from_counts(self, counts: FloatArray) -> Params:
        below = np.cumsum(counts, axis=2)
        share = np.where(self._has_cut[:, None], below[..., :-1] / below[..., -1:], 0.5)
        logits, weight = special.logit(share), share * (1 - share) * self._has_cut[:, None]
        cuts = logits.mean(axis=1)
        location = (weight * (cuts[:, None] - logits)).sum(axis=2) / (weight.sum(axis=2) + 1e-300)
        params = self.no_effects()
        params["cuts"] += cuts[self._has_cut].reshape(params["cuts"].shape)
        return self.uncentred(params | {"location": location.T})

    def chances(self, local: FloatArray, design: FloatArray, offset: FloatArray) -> FloatArray:
        regression, cuts = np.split(local, [self.predictor.width], axis=-1)
        location = np.einsum("...ikt,...t->...ik", regression, design) + offset
        ends = [(0, 0)] * (cuts.ndim - 1) + [(1, 1)]
        bounds = np.pad(cuts, ends, constant_values=(-np.inf, np.inf))
        low, high, location = bounds[..., :-1], bounds[..., 1:], location[..., None]
        width = -np.expm1(np.where(low < np.inf, low, 0.0) - high)
        return np.asarray(special.expit(high - location) * special.expit(location - low) * width)

    def log_mass(self, local: FloatArray, cells: Cells) -> FloatArray:
        return cumulative.log_mass(local, cells)

    def moments(
        self, local: FloatArray, cells: Cells, weights: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        score, lower = cumulative.moments(local, cells, np.ascontiguousarray(weights))
        return score, lower + np.tril(lower, -1).swapaxes(-1, -2)

    def offset_moments(self, params: Params, rows: ItemRows, weights: FloatArray) -> OffsetMoments:
        arguments = self.local(params), rows.cells, rows.line, np.ascontiguousarray(weights)
        return OffsetMoments.diagonal(*cumulative.offset_moments(*arguments))

    def _log_gaps(self, vector: FloatArray) -> FloatArray:
        """(items, cuts): from the cut before, and 0 where there is none."""
        return np.asarray(np.append(vector, 0.0)[self._cut_slots])

    def packed_score(self, params: Params, local: FloatArray) -> FloatArray:
        score, gap = super().packed_score(params, local), self._cut_slots != FIXED
        onward = np.cumsum(np.append(score, 0.0)[self._cut_slots][:, ::-1], axis=1)[:, ::-1]
        score[self._cut_slots[gap]] = (onward * np.exp(self._log_gaps(self.pack(params))))[gap]
        return score

    def packed_step(self, vector: FloatArray, step: FloatArray, slots: IntArray) -> FloatArray:
        gap, cuts = self._cut_slots != FIXED, step[:, -self._has_cut.shape[1] :]
        growth = gap * np.diff(cuts, prepend=0) * np.exp(-self._log_gaps(vector))
        share = CLOSING / (-growth).max(axis=1, initial=CLOSING, keepdims=True)
        cuts[:] = np.log1p(growth * share) / share
        return super().packed_step(vector, step * share, slots)
