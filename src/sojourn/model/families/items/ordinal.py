"""Ordered categories: Pr(item <= c) = expit(cuts[c] - location[state] - terms)."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import special

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.errors import ModelError
from sojourn.model.families.integrable import Shiftable
from sojourn.model.families.items import cumulative
from sojourn.model.families.items.cells import Cells, ItemRows
from sojourn.model.families.items.emission import ItemEmission
from sojourn.parameters import Layout, Params, numbered

# The most of the gap between two cuts that one step may close.
CLOSING = 0.9


@dataclass(frozen=True, eq=False, kw_only=True)
class OrdinalEmission(ItemEmission, Shiftable[ItemRows]):
    """Parameters `location`, `cuts` and, as the model has them, `shared` and `by_state`.

    An item's fitted locations sum to 0 over the states. Its coefficients are those of its terms,
    then its cuts, all measured from its first cut.
    """

    @cached_property
    def layout(self) -> Layout:
        states, items = numbered(self.states), self.outcomes
        between = [tuple(map("|".join, pairwise(scale.labels))) for scale in self.scales]
        layout: Layout = {"location": {"state": states, "outcome": items}}
        layout["cuts"] = self.axes("between", between)
        if names := self.terms.shared.names:
            layout["shared"] = {"outcome": items, "term": names}
        if names := self.terms.by_state.names:
            layout["by_state"] = {"state": states, "outcome": items, "term": names}
        return layout

    @property
    def notes(self) -> tuple[str, ...]:
        return self.terms.notes("location")

    @cached_property
    def _first_cut(self) -> int:
        return int(self.terms.places(self.states).max()) + 1

    @property
    def _has_cut(self) -> BoolArray:
        return self.possible[:, 1:]

    @cached_property
    def places(self) -> IntArray:
        cuts = self._first_cut + np.arange(self._has_cut.shape[1])
        return np.hstack([self.terms.places(self.states), np.tile(cuts, (self.states, 1))])

    @cached_property
    def free(self) -> BoolArray:
        varies = self._has_cut[:, :1]
        fixed = np.zeros_like(varies)
        return np.hstack([np.repeat(varies, self._first_cut, 1), fixed, self._has_cut[:, 1:]])

    @cached_property
    def effects(self) -> BoolArray:
        place = np.arange(self.free.shape[1])
        return (place >= self.states) & (place < self._first_cut)

    def _cuts(self, params: Params) -> FloatArray:
        """(..., items, cuts), infinite beyond an item's last."""
        lead = params["location"].shape[:-2]
        cuts = np.full((*lead, *self._has_cut.shape), np.inf)
        cuts[..., self._has_cut] = params["cuts"].reshape(*lead, -1)
        return cuts

    def coefficients(self, params: Params) -> FloatArray:
        location, cuts = params["location"], self._cuts(params)
        first = np.where(self._has_cut[:, :1], cuts[..., :1], 0.0)
        shared = params["shared"] if "shared" in self.layout else np.empty((*cuts.shape[:-1], 0))
        own = params["by_state"] if "by_state" in self.layout else np.empty((*location.shape, 0))
        regression = self.terms.join(
            location.swapaxes(-1, -2) - first, shared, own.swapaxes(-2, -3)
        )
        return np.concatenate([regression, cuts - first], axis=-1)

    def from_coefficients(self, coefficients: FloatArray) -> Params:
        regression, cuts = np.split(coefficients, [self._first_cut], axis=1)
        location, shared, own = self.terms.part(regression, self.states)
        middle = location.mean(axis=1, keepdims=True)
        shape = [len(labels) for labels in self.layout["cuts"].values()]
        params = {
            "location": (location - middle).T,
            "cuts": (cuts - middle)[self._has_cut].reshape(shape),
            "shared": shared,
            "by_state": own.swapaxes(0, 1),
        }
        return {name: np.ascontiguousarray(params[name]) for name in self.layout}

    def from_counts(self, counts: FloatArray) -> Params:
        below = np.cumsum(counts, axis=2)
        share = np.where(self._has_cut[:, None], below[..., :-1] / below[..., -1:], 0.5)
        logits, weight = special.logit(share), share * (1 - share) * self._has_cut[:, None]
        cuts = logits.mean(axis=1)
        location = (weight * (cuts[:, None] - logits)).sum(axis=2) / (weight.sum(axis=2) + 1e-300)
        effects = np.zeros((len(cuts), self._first_cut - self.states))
        return self.from_coefficients(np.hstack([location, effects, cuts]))

    def chances(self, local: FloatArray, design: FloatArray, offset: FloatArray) -> FloatArray:
        regression, cuts = np.split(local, [self.terms.width], axis=-1)
        location = np.einsum("...ikt,...t->...ik", regression, design) + offset[..., None]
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

    def moved(self, rows: ItemRows, index: IntArray, offset: FloatArray) -> ItemRows:
        return rows.moved(index, offset)

    def by_outcome(
        self, params: Params, rows: ItemRows, weights: FloatArray, by: float
    ) -> FloatArray:
        cells, line = rows.cells._replace(offset=rows.cells.offset + by), rows.answers.tocoo().row
        log_mass = self.log_mass(self.local(params), cells)
        table = np.zeros((len(weights), len(self.outcomes)))
        table[line, cells.item] = np.einsum("ck,ck->c", weights[line], log_mass)
        return table

    def _gaps(self, coefficients: FloatArray) -> FloatArray:
        """From each cut to the next, and 1 where there is no next."""
        cuts = np.where(self._has_cut, coefficients[:, self._first_cut :], 0.0)
        return np.where(self._has_cut[:, 1:], np.diff(cuts), 1.0)

    def reach(self, coefficients: FloatArray, step: FloatArray) -> FloatArray:
        closing = (-self._gaps(step) / self._gaps(coefficients)).max(axis=1, initial=CLOSING)
        return np.asarray(np.minimum(super().reach(coefficients, step), CLOSING / closing))

    def validate(self, params: Params) -> None:
        if (self._gaps(self.coefficients(params)) <= 0).any():
            raise ModelError("Each item's `cuts` must rise from first to last.")

    def pack(self, params: Params) -> FloatArray:
        coefficients = self.coefficients(params)
        coefficients[:, self._first_cut + 1 :] = np.log(self._gaps(coefficients))
        return coefficients[self.free]

    def unpack(self, vector: FloatArray) -> Params:
        coefficients = np.zeros(self.free.shape)
        coefficients[self.free] = vector
        later = coefficients[:, self._first_cut + 1 :]
        later[:] = np.cumsum(np.exp(later), axis=1)
        return self.from_coefficients(coefficients)

    def packed_gradient(self, params: Params, score: FloatArray) -> FloatArray:
        later = score[:, self._first_cut + 1 :]
        onward = np.cumsum(later[:, ::-1], axis=1)[:, ::-1]
        gaps = onward * self._gaps(self.coefficients(params))
        return np.hstack([score[:, : self._first_cut + 1], gaps])[self.free]
