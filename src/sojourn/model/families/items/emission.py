"""What ordinal and categorical items share: items are independent given the state.

Each item has a row of `coefficients`, in which its log-likelihood is concave. `places` picks from
that row the local coefficients that apply in each state. A kind supplies the arithmetic on those.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.model.families.base import Emission
from sojourn.model.families.choice import Choice
from sojourn.model.families.items.cells import Cells, ItemRows, gather
from sojourn.model.families.items.scale import Scale
from sojourn.model.families.items.starts import starting_counts
from sojourn.model.families.lines import distinct_rows
from sojourn.model.families.marginals import Marginal
from sojourn.model.families.predictors import Predictors
from sojourn.parameters import Params, Statistics

# Every state is taken to have shown every category this often, so that no estimate is infinite.
PRIOR_COUNT = 0.1

# For the same reason, effects have this prior sd in log-odds per standard deviation of their term.
EFFECT_SD = 5.0

LONGEST_STEP = 2.0


@dataclass(frozen=True, eq=False, kw_only=True)
class ItemEmission(Emission[ItemRows]):
    """Items with a `Scale` each."""

    states: int
    outcomes: tuple[str, ...]
    scales: tuple[Scale, ...]
    terms: Predictors = field(default_factory=Predictors)

    @property
    @abstractmethod
    def places(self) -> IntArray:
        """(states, local): where in an item's coefficients each state finds its own."""

    @property
    @abstractmethod
    def free(self) -> BoolArray:
        """(items, coefficients): those that are estimated."""

    @property
    @abstractmethod
    def effects(self) -> BoolArray:
        """Which of an item's coefficients belong to terms."""

    @abstractmethod
    def coefficients(self, params: Params) -> FloatArray:
        """(..., items, coefficients), on the standardised terms. Also takes a stack."""

    @abstractmethod
    def from_coefficients(self, coefficients: FloatArray) -> Params:
        """The inverse of `coefficients`."""

    @abstractmethod
    def from_counts(self, counts: FloatArray) -> Params:
        """Parameters that roughly give these (items, states, categories) counts."""

    @abstractmethod
    def chances(self, local: FloatArray, design: FloatArray, offset: FloatArray) -> FloatArray:
        """(..., items, states, categories), for a `design` and an `offset` with those lead axes."""

    @abstractmethod
    def log_mass(self, local: FloatArray, cells: Cells) -> FloatArray:
        """(cells, states)."""

    @abstractmethod
    def moments(
        self, local: FloatArray, cells: Cells, weights: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """By item and state: the gradient of sum(weights * log_mass), and its curvature."""

    def reach(self, coefficients: FloatArray, step: FloatArray) -> FloatArray:
        """The share of each item's Newton step that is safe to take."""
        return np.asarray(LONGEST_STEP / np.abs(step).max(axis=1, initial=LONGEST_STEP))

    @cached_property
    def possible(self) -> BoolArray:
        """(items, categories): which exist, as items may differ in their number."""
        sizes = np.array([len(scale) for scale in self.scales])
        return np.asarray(np.arange(max(sizes.max(), 2)) < sizes[:, None])

    def axes(self, name: str, labels: Sequence[Sequence[str]]) -> dict[str, Sequence[Any]]:
        """Axes for some labels of each item: two if the items agree, else one that lists all."""
        if all(own == labels[0] for own in labels):
            return {"outcome": self.outcomes, name: labels[0]}
        pairs = zip(self.outcomes, labels, strict=True)
        return {name: tuple(f"{outcome}: {label}" for outcome, own in pairs for label in own)}

    @property
    def covariates(self) -> tuple[str, ...]:
        return self.terms.variables

    @property
    def levels(self) -> dict[str, tuple[str, ...]]:
        pairs = zip(self.outcomes, self.scales, strict=True)
        return {name: scale.labels for name, scale in pairs if scale.text}

    def _answers(self, data: Cohort) -> IntArray:
        return np.column_stack([scale.places(data, at) for at, scale in enumerate(self.scales)])

    def prepare(self, data: Cohort) -> ItemRows:
        answers, design = self._answers(data), self.terms.design(data)
        pattern = distinct_rows(data, design.T)[0]
        codes, chosen = distinct_rows(data, [pattern, *answers.T])
        cells = gather(answers[chosen], design[chosen], pattern[chosen])
        stored = tuple(scale.stored(data, at) for at, scale in enumerate(self.scales))
        return ItemRows(codes, design[chosen], *cells, stored)

    def start(self, data: Cohort, rng: Generator, attempt: int, progressive: bool) -> Params:
        seen = np.flatnonzero(data.observed)
        seen = seen[:: 1 + len(seen) // 5000]
        time = data.position[seen] if progressive else None
        answers = self._answers(data)[seen]
        counts = starting_counts(answers, self.possible, time, self.states, rng, attempt)
        return self.from_counts(counts + PRIOR_COUNT * self.possible[:, None])

    def local(self, params: Params) -> FloatArray:
        """(..., items, states, local): the coefficients that apply in each state."""
        return np.ascontiguousarray(self.coefficients(params)[..., self.places])

    def log_density(self, params: Params, rows: ItemRows) -> FloatArray:
        return np.asarray(rows.answers @ self.log_mass(self.local(params), rows.cells))

    def statistics(self, params: Params, rows: ItemRows, weights: FloatArray) -> Statistics:
        score, information = self.moments(self.local(params), rows.cells, rows.answers.T @ weights)
        return {"score": score, "information": information}

    @cached_property
    def _prior_cells(self) -> Cells:
        item, category = (np.ascontiguousarray(index) for index in np.nonzero(self.possible))
        design = np.tile(np.eye(1, self.terms.width), (len(item), 1))
        return Cells(item, category, design, np.zeros(len(item)))

    def log_prior(self, params: Params) -> float:
        log_mass = np.maximum(self.log_mass(self.local(params), self._prior_cells), -700.0)
        effects = self.coefficients(params)[:, self.effects] / EFFECT_SD
        return float(PRIOR_COUNT * log_mass.sum() - (effects**2).sum() / 2)

    def _gathered(self, score: FloatArray) -> FloatArray:
        """A gradient in the local coefficients, as one in the items' own."""
        total = np.zeros(self.free.shape)
        for state, places in enumerate(self.places):
            total[:, places] += score[:, state]
        return total

    def _prior_moments(self, params: Params) -> tuple[FloatArray, FloatArray]:
        counts = np.full((len(self._prior_cells.item), self.states), PRIOR_COUNT)
        return self.moments(self.local(params), self._prior_cells, counts)

    def _shrinkage(self, coefficients: FloatArray) -> FloatArray:
        return np.where(self.effects, coefficients, 0.0) / EFFECT_SD**2

    def update(self, params: Params, statistics: Statistics) -> Params:
        coefficients, free = self.coefficients(params), self.free
        prior_score, prior_information = self._prior_moments(params)
        score = self._gathered(statistics["score"] + prior_score) - self._shrinkage(coefficients)
        local = statistics["information"] + prior_information
        information = np.zeros((*free.shape, free.shape[1]))
        for state, places in enumerate(self.places):
            information[:, places[:, None], places] += local[:, state]
        information *= free[:, :, None] & free[:, None, :]
        diagonal = np.arange(free.shape[1])
        information[:, diagonal, diagonal] += ~free + self.effects / EFFECT_SD**2 + 1e-9
        step = np.asarray(np.linalg.solve(information, (score * free)[..., None])[..., 0], float)
        return self.from_coefficients(coefficients + self.reach(coefficients, step)[:, None] * step)

    def packed_gradient(self, params: Params, score: FloatArray) -> FloatArray:
        """A gradient in the items' coefficients, as one in `pack`."""
        return score[self.free]

    def gradient(self, params: Params, rows: ItemRows, weights: FloatArray) -> FloatArray:
        score, _ = self.moments(self.local(params), rows.cells, rows.answers.T @ weights)
        return self.packed_gradient(params, self._gathered(score))

    def prior_gradient(self, params: Params) -> FloatArray:
        score = self._gathered(self._prior_moments(params)[0])
        return self.packed_gradient(params, score - self._shrinkage(self.coefficients(params)))

    def level(self, params: Params) -> FloatArray:
        scores = np.zeros(self.possible.shape)
        scores[self.possible] = np.concatenate([each.scores / each.spread for each in self.scales])
        chances = self.chances(self.local(params), np.eye(1, self.terms.width)[0], np.zeros(1))
        return np.asarray(np.einsum("...ikc,ic->...k", chances, scores) / len(scores))

    def marginals(self, params: Params, rows: ItemRows) -> list[Marginal]:
        design = rows.design if self.terms.width > 1 else rows.design[:1]
        offset = np.zeros((1, 1)) if rows.offset is None else rows.offset
        chances = self.chances(self.local(params), design, offset)
        shape = len(rows.design), self.states
        return [
            Choice(
                np.broadcast_to(chances[:, item, :, : len(values)], (*shape, len(values))),
                np.broadcast_to(values, (*shape, len(values))),
            )
            for item, values in enumerate(rows.stored)
        ]
