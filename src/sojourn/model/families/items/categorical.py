"""Unordered categories: a softmax of each state's log probabilities plus terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.model.constraints import FIXED, Simplex
from sojourn.model.families.items.cells import Cells, ItemRows
from sojourn.model.families.items.emission import ItemEmission
from sojourn.model.parameter import Axes, Parameter
from sojourn.model.piece import OffsetMoments
from sojourn.model.priors import Dirichlet
from sojourn.parameters import Params, Statistics, numbered


@dataclass(frozen=True, eq=False, kw_only=True)
class CategoricalEmission(ItemEmission):
    """Parameters `probability` and, as the model has them, `shared` and `by_state`.

    Terms act on each later category's log-odds against the item's first. An item's coefficients
    are those of its terms for each category in turn.
    """

    @cached_property
    def _simplex(self) -> Simplex:
        cells = np.full((self.states, *self.possible.shape), FIXED)
        cells[:, self.possible] = np.arange(self.states * self.possible.sum()).reshape(
            self.states, -1
        )
        return Simplex(cells.reshape(-1, cells.shape[-1]), int(cells.max()) + 1)

    def declare(self) -> Sequence[Parameter]:
        state: Axes = {"state": numbered(self.states)}
        axes = state | self.axes("category", [scale.labels for scale in self.scales])
        later = self.axes("category", [scale.labels[1:] for scale in self.scales])
        prior, words = Dirichlet(self._simplex), self.prior_statement
        return [
            Parameter("probability", axes, self._simplex, prior, statement=words),
            *self.predictor.declare(self.states, later, self.effect_scale),
        ]

    @property
    def notes(self) -> tuple[str, ...]:
        return self.predictor.notes("probability")

    @property
    def predictors(self) -> tuple[str, ...]:
        cells = zip(*np.nonzero(self.offsets), strict=True)
        return tuple(f"{self.outcomes[item]}: {self.scales[item].labels[at]}" for item, at in cells)

    @cached_property
    def _later(self) -> BoolArray:
        return self.possible & (np.arange(self.possible.shape[1]) > 0)

    @cached_property
    def offsets(self) -> BoolArray:
        """Every category of three or more, so that it does not matter which is listed first."""
        return np.asarray(self._later | (self.possible & (self.possible.sum(axis=1)[:, None] > 2)))

    @cached_property
    def local_places(self) -> IntArray:
        terms = self.predictor.places(self.states)
        first = np.arange(self.possible.shape[1])[:, None] * (terms.max() + 1)
        return np.asarray((first + terms[:, None]).reshape(self.states, -1))

    @cached_property
    def local_slots(self) -> IntArray:
        slots = np.full((self.states, *self.possible.shape, self.predictor.width), FIXED)
        own = self.slots("probability").reshape(self.states, -1)
        slots[:, self._later] = self.term_slots(own[:, self._later[self.possible]])
        by_item: IntArray = slots.swapaxes(0, 1).reshape(len(self.outcomes), self.states, -1)
        return by_item

    def _table(self, params: Params) -> FloatArray:
        """(..., states, items, categories) probabilities."""
        lead = params["probability"].shape[: 1 - len(self.layout["probability"])]
        table = np.zeros((*lead, *self.possible.shape))
        table[..., self.possible] = params["probability"].reshape(*lead, -1)
        return table

    def _with(self, params: Params, odds: FloatArray) -> Params:
        shares = (odds / odds.sum(axis=-1, keepdims=True))[..., self.possible]
        return params | {"probability": shares.reshape(params["probability"].shape).copy()}

    def _moved(self, params: Params, direction: int) -> Params:
        if not self.predictor.names:
            return params
        odds = self._table(params)
        centring = self.predictor.centring(params, odds[..., self._later].shape)
        odds[..., self._later] *= np.exp(direction * centring)
        return self._with(params, odds)

    def centred(self, params: Params) -> Params:
        return self._moved(params, 1)

    def uncentred(self, params: Params) -> Params:
        return self._moved(params, -1)

    def local(self, params: Params) -> FloatArray:
        with np.errstate(divide="ignore"):
            logs = np.log(self._table(params))
        local = np.zeros((*logs.shape, self.predictor.width))
        local[..., 0] = logs
        local[..., self._later, :] = self.predictor.coefficients(params, logs[..., self._later])
        return local.reshape(*logs.shape[:-1], -1).swapaxes(-2, -3)

    def from_counts(self, counts: FloatArray) -> Params:
        return self._with(self.no_effects(), counts.swapaxes(0, 1) * self.possible)

    def _log_chances(self, local: FloatArray, design: FloatArray, offset: FloatArray) -> FloatArray:
        """(..., states, categories), from (..., states, local) and (..., width)."""
        local = local.reshape(*local.shape[:-1], -1, self.predictor.width)
        logits = local[..., 0] + np.einsum("...kct,...t->...kc", local[..., 1:], design[..., 1:])
        logits = logits + offset[..., None, :]
        logits -= logits.max(axis=-1, keepdims=True)
        return np.asarray(logits - np.log(np.exp(logits).sum(axis=-1, keepdims=True)))

    def chances(self, local: FloatArray, design: FloatArray, offset: FloatArray) -> FloatArray:
        return np.exp(self._log_chances(local, design[..., None, :], offset))

    def log_mass(self, local: FloatArray, cells: Cells) -> FloatArray:
        table = np.empty((len(cells.item), self.states))
        for item, own in enumerate(local):
            chosen = np.flatnonzero(cells.item == item)
            logs = self._log_chances(own, cells.design[chosen], cells.offset[chosen])
            table[chosen] = logs[np.arange(len(chosen)), :, cells.category[chosen]]
        return table

    def moments(
        self, local: FloatArray, cells: Cells, weights: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        score, information = np.zeros(local.shape), np.zeros((*local.shape, local.shape[-1]))
        identity, width = np.eye(self.possible.shape[1]), self.predictor.width
        for item in np.unique(cells.item):
            chosen = cells.item == item
            design, weight = cells.design[chosen], weights[chosen].T[..., None]
            chance = np.exp(self._log_chances(local[item], design, cells.offset[chosen]))
            chance = chance.swapaxes(0, 1)
            miss = weight * (identity[cells.category[chosen]] - chance)
            score[item] = (miss.swapaxes(1, 2) @ design).reshape(self.states, -1)
            spread = (chance[..., None] * design[:, None]).reshape(self.states, len(design), -1)
            weighted = (weight * spread).swapaxes(1, 2)
            within = np.tile(weighted @ design, len(identity))
            information[item] = within * np.kron(identity, np.ones((width, width)))
            information[item] -= weighted @ spread
        return score, information

    def offset_moments(self, params: Params, rows: ItemRows, weights: FloatArray) -> OffsetMoments:
        assert rows.offset is not None
        chance = self.chances(self.local(params), rows.design, rows.offset)
        shown = np.zeros(rows.offset.shape)
        shown[rows.line, rows.cells.item, rows.cells.category] = 1.0
        expected = chance * (shown.sum(axis=2)[..., None] * weights[:, None])[..., None]
        score = shown * weights.sum(axis=1)[:, None, None] - expected.sum(axis=2)
        information = -np.einsum("rikc,rikd->ricd", expected, chance)
        np.einsum("ricc->ric", information)[...] += expected.sum(axis=2)
        item, first, second = np.nonzero(self.offsets[:, :, None] & self.offsets[:, None])
        place = np.cumsum(self.offsets).reshape(self.offsets.shape) - 1
        pairs = information[:, item, first, second], place[item, first], place[item, second]
        return OffsetMoments(score[:, self.offsets], *pairs)

    def statistics(self, params: Params, rows: ItemRows, weights: FloatArray) -> Statistics:
        if self.predictor.width > 1 or rows.offset is not None:
            return super().statistics(params, rows, weights)
        counts = np.zeros((*self.possible.shape, self.states))
        np.add.at(counts, (rows.cells.item, rows.cells.category), rows.answers.T @ weights)
        return {"counts": counts.swapaxes(1, 2)}

    def score(self, params: Params, statistics: Statistics) -> FloatArray:
        if "counts" not in statistics:
            return super().score(params, statistics)
        counts = statistics["counts"].swapaxes(0, 1)[:, self.possible]
        return self._simplex.score(params["probability"], counts)

    def update(self, params: Params, statistics: Statistics) -> Params:
        if "counts" in statistics:
            return self.from_counts(statistics["counts"] + self.prior_count)
        return super().update(params, statistics)
