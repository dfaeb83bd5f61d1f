"""What ordinal and categorical items share: items are independent given the state.

An item's log-likelihood is concave in its own coefficients. `places` picks from those the local
ones that apply in each state. A kind supplies the arithmetic on these.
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
from sojourn.model.constraints import FIXED
from sojourn.model.families.base import Emission
from sojourn.model.families.choice import Choice
from sojourn.model.families.items.cells import Cells, ItemRows, gather
from sojourn.model.families.items.scale import Scale
from sojourn.model.families.items.starts import starting_counts
from sojourn.model.families.lines import distinct_rows
from sojourn.model.families.marginals import Marginal
from sojourn.model.newton import newton_step
from sojourn.model.predictor import EffectScale, Predictor
from sojourn.parameters import Params, Statistics

# Every state is taken to have shown every category this often, so that no estimate is infinite.
# Without priors a trace remains, which keeps a state that holds no rows defined.
PRIOR_COUNT, TRACE = 0.1, 1e-9
# About the sd of the logistic scale that underlies an item, which few terms could exceed.
EFFECT_SD = 2.0


@dataclass(frozen=True, eq=False, kw_only=True)
class ItemEmission(Emission[ItemRows]):
    """Items with a `Scale` each."""

    scales: tuple[Scale, ...]
    predictor: Predictor = field(default_factory=Predictor)

    @property
    @abstractmethod
    def local_places(self) -> IntArray:
        """(states, local): where in an item's coefficients each state finds its own."""

    @property
    @abstractmethod
    def local_slots(self) -> IntArray:
        """(items, states, local): each local coefficient's packed coordinate, or FIXED."""

    @property
    @abstractmethod
    def offsets(self) -> BoolArray:
        """(items, width): which of each item's offsets are predictors."""

    @abstractmethod
    def local(self, params: Params) -> FloatArray:
        """(..., items, states, local): the coefficients, on the standardised terms."""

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

    @cached_property
    def possible(self) -> BoolArray:
        """(items, categories): which exist, as items may differ in their number."""
        sizes = np.array([len(scale) for scale in self.scales])
        return np.asarray(np.arange(max(sizes.max(), 2)) < sizes[:, None])

    @property
    def prior_count(self) -> float:
        """How often each state is taken to have shown each category."""
        return PRIOR_COUNT if self.priors else TRACE

    @property
    def prior_statement(self) -> str:
        """The same in words."""
        return f"{PRIOR_COUNT:g} rows of each category in each state" if self.priors else ""

    @property
    def effect_scale(self) -> EffectScale:
        """That of `shared` and `by_state`."""
        return EffectScale("on the log-odds", EFFECT_SD, self.priors)

    def axes(self, name: str, labels: Sequence[Sequence[str]]) -> dict[str, Sequence[Any]]:
        """Axes for some labels of each item: two if the items agree, else one that lists all."""
        if all(own == labels[0] for own in labels):
            return {"outcome": self.outcomes, name: labels[0]}
        pairs = zip(self.outcomes, labels, strict=True)
        return {name: tuple(f"{outcome}: {label}" for outcome, own in pairs for label in own)}

    def term_slots(self, intercepts: IntArray) -> IntArray:
        """(states, predictors, width) packed coordinates, from those of the `intercepts`."""
        slots: Params = {name: self.slots(name).astype(float) for name in ("shared", "by_state")}
        slopes = self.predictor.slopes(slots, intercepts.shape).astype(np.int64)
        return np.concatenate([intercepts[..., None], slopes], axis=-1)

    def no_effects(self) -> Params:
        """Every parameter at 0."""
        return {name: np.zeros(each.shape) for name, each in self.parameters.items()}

    @property
    def covariates(self) -> tuple[str, ...]:
        return self.predictor.variables

    @property
    def levels(self) -> dict[str, tuple[str, ...]]:
        pairs = zip(self.outcomes, self.scales, strict=True)
        return {name: scale.labels for name, scale in pairs if scale.text}

    def _answers(self, data: Cohort) -> IntArray:
        return np.column_stack([scale.places(data, at) for at, scale in enumerate(self.scales)])

    def prepare(self, data: Cohort) -> ItemRows:
        answers, design = self._answers(data), self.predictor.design(data)
        pattern = distinct_rows(data, design.T)[0]
        codes, chosen = distinct_rows(data, [pattern, *answers.T])
        cells = gather(answers[chosen], design[chosen], pattern[chosen])
        stored = tuple(scale.stored(data, at) for at, scale in enumerate(self.scales))
        return ItemRows(codes, design[chosen], *cells, stored)

    def shifted(self, rows: ItemRows, index: IntArray, offset: FloatArray) -> ItemRows:
        by_item = np.zeros((len(index), *self.offsets.shape))
        by_item[:, self.offsets] = offset
        return rows.shifted(index, by_item)

    def start(self, data: Cohort, rng: Generator, attempt: int, progressive: bool) -> Params:
        seen = np.flatnonzero(data.observed)
        seen = seen[:: 1 + len(seen) // 5000]
        time = data.position[seen] if progressive else None
        answers = self._answers(data)[seen]
        counts = starting_counts(answers, self.possible, time, self.states, rng, attempt)
        return self.from_counts(counts + PRIOR_COUNT * self.possible[:, None])

    def log_density(self, params: Params, rows: ItemRows) -> FloatArray:
        return np.asarray(rows.answers @ self.log_mass(self.local(params), rows.cells))

    def statistics(self, params: Params, rows: ItemRows, weights: FloatArray) -> Statistics:
        score, information = self.moments(self.local(params), rows.cells, rows.answers.T @ weights)
        return {"score": score, "information": information}

    @cached_property
    def _prior_cells(self) -> Cells:
        item, category = (np.ascontiguousarray(index) for index in np.nonzero(self.possible))
        design = np.tile(np.eye(1, self.predictor.width), (len(item), 1))
        return Cells(item, category, design, np.zeros((len(item), 1)))

    def _prior_moments(self, params: Params) -> tuple[FloatArray, FloatArray]:
        counts = np.full((len(self._prior_cells.item), self.states), self.prior_count)
        return self.moments(self.local(params), self._prior_cells, counts)

    def penalty(self, params: Params) -> float:
        log_mass = np.maximum(self.log_mass(self.local(params), self._prior_cells), -700.0)
        return super().penalty(params) + self.prior_count * float(log_mass.sum())

    def penalty_moments(self, params: Params) -> tuple[FloatArray, FloatArray]:
        gradient, precision = super().penalty_moments(params)
        return gradient + self.packed_score(params, self._prior_moments(params)[0]), precision

    def packed_score(self, params: Params, local: FloatArray) -> FloatArray:
        """A gradient in the local coefficients, as one in the packed vector."""
        return np.bincount(self.local_slots.ravel() + 1, local.ravel(), self.size + 1)[1:].astype(
            float
        )

    def score(self, params: Params, statistics: Statistics) -> FloatArray:
        return self.packed_score(params, statistics["score"])

    def packed_step(self, vector: FloatArray, step: FloatArray, slots: IntArray) -> FloatArray:
        """The packed vector once the items' coefficients, at these `slots`, have taken a step."""
        return vector + np.bincount(slots.ravel() + 1, step.ravel(), self.size + 1)[1:]

    @cached_property
    def _by_item(self) -> tuple[IntArray, IntArray, IntArray]:
        """The (items, coefficients) packed coordinates, and the flat place among those of each
        local coefficient, and among their pairs of each local pair."""
        slots = np.full((len(self.outcomes), self.local_places.max() + 1), FIXED)
        slots[:, self.local_places] = self.local_slots
        places = np.arange(slots.size).reshape(slots.shape)[:, self.local_places]
        pairs = places[..., None] * slots.shape[1] + self.local_places[:, None]
        return slots, places.ravel(), pairs.ravel()

    def update(self, params: Params, statistics: Statistics) -> Params:
        own = statistics["score"], statistics["information"]
        local_score, local = (a + b for a, b in zip(own, self._prior_moments(params), strict=True))
        slots, places, pairs = self._by_item
        score, ridge = (np.append(x, 0.0)[slots] for x in Emission.penalty_moments(self, params))
        (items, width), free = slots.shape, slots != FIXED
        score += np.bincount(places, local_score.ravel(), slots.size).reshape(items, width)
        information = np.bincount(pairs, local.ravel(), slots.size * width).astype(float)
        information = information.reshape(items, width, -1)
        information *= free[:, :, None] & free[:, None, :]
        step = newton_step(score * free, information, ridge + ~free)
        return self.unpack(self.packed_step(self.pack(params), step, slots))

    def level(self, params: Params) -> FloatArray:
        scores = np.zeros(self.possible.shape)
        scores[self.possible] = np.concatenate([each.scores / each.spread for each in self.scales])
        at_means = np.eye(1, self.predictor.width)[0]
        chances = self.chances(self.local(params), at_means, np.zeros((1, 1)))
        return np.asarray(np.einsum("...ikc,ic->...k", chances, scores) / len(scores))

    def marginals(self, params: Params, rows: ItemRows) -> list[Marginal]:
        design = rows.design if self.predictor.width > 1 else rows.design[:1]
        offset = np.zeros((1, 1, 1)) if rows.offset is None else rows.offset
        chances = self.chances(self.local(params), design, offset)
        shape = len(rows.design), self.states
        return [
            Choice(
                np.broadcast_to(chances[:, item, :, : len(values)], (*shape, len(values))),
                np.broadcast_to(values, (*shape, len(values))),
            )
            for item, values in enumerate(rows.stored)
        ]
