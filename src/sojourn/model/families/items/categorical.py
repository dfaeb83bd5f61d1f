"""Unordered categories: a softmax of each state's log probabilities plus terms."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.model.families.items.cells import Cells, ItemRows
from sojourn.model.families.items.emission import PRIOR_COUNT, ItemEmission
from sojourn.parameters import Layout, Params, Statistics, numbered, require_distribution


@dataclass(frozen=True, eq=False, kw_only=True)
class CategoricalEmission(ItemEmission):
    """Parameters `probability` and, as the model has them, `shared` and `by_state`.

    Effects are on the log-odds against an item's first category. An item's coefficients are those
    of its terms for each category in turn.
    """

    @cached_property
    def layout(self) -> Layout:
        states = {"state": numbered(self.states)}
        later = self.axes("category", [scale.labels[1:] for scale in self.scales])
        layout: Layout = {
            "probability": states | self.axes("category", [each.labels for each in self.scales])
        }
        if names := self.terms.shared.names:
            layout["shared"] = later | {"term": names}
        if names := self.terms.by_state.names:
            layout["by_state"] = states | later | {"term": names}
        return layout

    @property
    def notes(self) -> tuple[str, ...]:
        return self.terms.notes("probability")

    @cached_property
    def _size(self) -> int:
        """How many coefficients each category has."""
        return int(self.terms.places(self.states).max()) + 1

    @cached_property
    def _later(self) -> BoolArray:
        return self.possible & (np.arange(self.possible.shape[1]) > 0)

    @cached_property
    def places(self) -> IntArray:
        first = np.arange(self.possible.shape[1])[:, None] * self._size
        return (first + self.terms.places(self.states)[:, None]).reshape(self.states, -1)

    @cached_property
    def free(self) -> BoolArray:
        return np.repeat(self._later, self._size, axis=1)

    @cached_property
    def effects(self) -> BoolArray:
        return np.arange(self.free.shape[1]) % self._size >= self.states

    def _table(self, params: Params) -> FloatArray:
        """(..., states, items, categories) probabilities."""
        lead = params["probability"].shape[: 1 - len(self.layout["probability"])]
        table = np.zeros((*lead, *self.possible.shape))
        table[..., self.possible] = params["probability"].reshape(*lead, -1)
        return table

    def _padded(self, params: Params, name: str, lead: tuple[int, ...]) -> FloatArray:
        """(*lead, items, categories, terms) effects, 0 for the first category."""
        terms = len(self.layout[name]["term"]) if name in self.layout else 0
        effects = np.zeros((*lead, *self.possible.shape, terms))
        if terms:
            effects[..., self._later, :] = params[name].reshape(*lead, -1, terms)
        return effects

    def coefficients(self, params: Params) -> FloatArray:
        table = self._table(params)
        lead = table.shape[:-3]
        with np.errstate(divide="ignore"):
            intercept = np.moveaxis(np.log(table), -3, -1)
        own = np.moveaxis(self._padded(params, "by_state", table.shape[:-2]), -4, -2)
        joined = self.terms.join(intercept, self._padded(params, "shared", lead), own)
        return joined.reshape(*lead, *self.free.shape)

    def from_coefficients(self, coefficients: FloatArray) -> Params:
        by_category = coefficients.reshape(*self.possible.shape, -1)
        intercept, shared, own = self.terms.part(by_category, self.states)
        table = special.softmax(np.where(self.possible[..., None], intercept, -np.inf), axis=1)
        params = {
            "probability": table[self.possible].T,
            "shared": shared[self._later],
            "by_state": own[self._later].swapaxes(0, 1),
        }
        return {
            name: np.ascontiguousarray(params[name]).reshape([len(each) for each in axes.values()])
            for name, axes in self.layout.items()
        }

    def from_counts(self, counts: FloatArray) -> Params:
        coefficients = np.zeros((*self.possible.shape, self._size))
        coefficients[..., : self.states] = np.log(np.maximum(counts, 1e-300)).swapaxes(1, 2)
        return self.from_coefficients(coefficients)

    def _log_chances(self, local: FloatArray, design: FloatArray) -> FloatArray:
        """(..., states, categories), from (..., states, local) and (..., width)."""
        local = local.reshape(*local.shape[:-1], -1, self.terms.width)
        logits = local[..., 0] + np.einsum("...kct,...t->...kc", local[..., 1:], design[..., 1:])
        return np.asarray(special.log_softmax(logits, axis=-1))

    def chances(self, local: FloatArray, design: FloatArray, offset: FloatArray) -> FloatArray:
        return np.exp(self._log_chances(local, design[..., None, :]))

    def log_mass(self, local: FloatArray, cells: Cells) -> FloatArray:
        table = np.empty((len(cells.item), self.states))
        for item, own in enumerate(local):
            chosen = np.flatnonzero(cells.item == item)
            logs = self._log_chances(own, cells.design[chosen])
            table[chosen] = logs[np.arange(len(chosen)), :, cells.category[chosen]]
        return table

    def moments(
        self, local: FloatArray, cells: Cells, weights: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        score, information = np.zeros(local.shape), np.zeros((*local.shape, local.shape[-1]))
        identity, width = np.eye(self.possible.shape[1]), self.terms.width
        for item in np.unique(cells.item):
            chosen = cells.item == item
            design, weight = cells.design[chosen], weights[chosen].T[..., None]
            chance = np.exp(self._log_chances(local[item], design)).swapaxes(0, 1)
            miss = weight * (identity[cells.category[chosen]] - chance)
            score[item] = (miss.swapaxes(1, 2) @ design).reshape(self.states, -1)
            spread = (chance[..., None] * design[:, None]).reshape(self.states, len(design), -1)
            weighted = (weight * spread).swapaxes(1, 2)
            within = np.tile(weighted @ design, len(identity))
            information[item] = within * np.kron(identity, np.ones((width, width)))
            information[item] -= weighted @ spread
        return score, information

    def statistics(self, params: Params, rows: ItemRows, weights: FloatArray) -> Statistics:
        if self.terms.width > 1:
            return super().statistics(params, rows, weights)
        counts = np.zeros((*self.possible.shape, self.states))
        np.add.at(counts, (rows.cells.item, rows.cells.category), rows.answers.T @ weights)
        return {"counts": counts.swapaxes(1, 2)}

    def update(self, params: Params, statistics: Statistics) -> Params:
        if "counts" in statistics:
            return self.from_counts(statistics["counts"] + PRIOR_COUNT)
        # No step on the log-odds could leave a given probability of 0.
        eased = params | {"probability": np.maximum(params["probability"], 1e-200)}
        return super().update(eased, statistics)

    def validate(self, params: Params) -> None:
        require_distribution("probability", self._table(params))

    def pack(self, params: Params) -> FloatArray:
        by_category = np.maximum(self.coefficients(params), -700).reshape(*self.possible.shape, -1)
        return np.asarray((by_category - by_category[:, :1])[self._later].ravel())

    def unpack(self, vector: FloatArray) -> Params:
        coefficients = np.zeros(self.free.shape)
        coefficients[self.free] = vector
        return self.from_coefficients(coefficients)
