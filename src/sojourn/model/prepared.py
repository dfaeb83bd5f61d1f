"""A model and some patients laid out for the kernels: the one place where the pieces meet."""

from collections.abc import Callable
from copy import copy
from typing import Any, NamedTuple, Self, cast

import numpy as np
from numpy.random import Generator

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.cohort import UNKNOWN, Cohort
from sojourn.errors import DataError
from sojourn.kernels.forward import forward, log_likelihoods
from sojourn.kernels.paths import sample_paths
from sojourn.kernels.smooth import smooth
from sojourn.kernels.viterbi import viterbi
from sojourn.model.chains.base import Chain
from sojourn.model.families.gaussian.normal import Normal
from sojourn.model.families.marginals import Marginal
from sojourn.model.families.warped.distribution import Warped
from sojourn.model.hazards import Spells
from sojourn.model.latents.base import Latent
from sojourn.model.latents.personal import PersonalEffects
from sojourn.model.model import Model
from sojourn.model.piece import OffsetMoments, Piece
from sojourn.parameters import Params, Statistics, total


class Expectation(NamedTuple):
    """An E-step: `weights` by the emission's lines and states, the rest by inner states."""

    log_likelihood: FloatArray
    weights: FloatArray
    first: FloatArray
    counts: FloatArray


class Filtering(NamedTuple):
    """By row: the log-density given the past, and inner state probabilities before and after."""

    log_predictive: FloatArray
    predicted: FloatArray
    filtered: FloatArray


class Stratum(NamedTuple):
    """Living `states` on which latents act alike, and the rows and spells as they are in those."""

    states: BoolArray
    rows: Any
    spells: Spells | None


class Prepared:
    """Runs the kernels for any parameters of one model on one cohort.

    Latents whose values are in `params` take effect. A method that takes a `table` of the living
    states' log-densities by line uses that in place of the emission's.
    """

    def __init__(self, model: Model, data: Cohort) -> None:
        self.model, self.data, self.ends = model, data, data.ends
        deaths = model.transition.deaths
        self.marked = deaths.marked(data) if deaths else data
        self.rows = model.emission.prepare(self.marked)
        self.codes: IntArray = self.rows.codes
        self.spells = model.hazards.prepare(data) if model.hazards else None
        # The emission's line for each of the table's, where hazards give every row its own.
        self._lines: IntArray | slice = slice(None)
        if self.spells:
            self._lines, self.codes = self.codes, np.arange(len(data))
        self.strata = [Stratum(np.ones(model.living, bool), self.rows, self.spells)]
        self.designs = {latent: latent.prepare(self.marked) for latent in model.latents}
        self.owners = model.transition.owners
        self.pins = self._pins(self.marked.known_state)
        self.placed = not model.latents
        self.first_design = first.design(data) if (first := model.transition.first) else None
        self._moves: list[Any] = []
        self._index: IntArray | None = None
        self._chain: Chain | None = None

    @property
    def moves(self) -> Any:
        """The transition model's own arrays, made when this or a shifted twin first needs them."""
        if not self._moves:
            self._moves.append(self.model.transition.prepare(self.data))
        return self._moves[0]

    @property
    def shares(self) -> FloatArray:
        """What each patient counts for in a fit: their sampling weight, over the mean one."""
        mean = self.model.mean_weight
        return self.data.weights / mean if mean else np.ones(self.data.patients)

    @property
    def unforeseen(self) -> Any:
        """The same as they stood before each row was seen, or None if that changes nothing."""
        return self.model.transition.unforeseen(self.moves)

    def _pins(self, known: IntArray | None) -> FloatArray | None:
        """What known states and deaths add to the log-densities: -inf for each state ruled out."""
        states, deaths = np.arange(self.model.states), self.model.transition.deaths
        if not deaths and (known is None or (known == UNKNOWN).all()):
            return None
        known = np.full(len(self.data), UNKNOWN) if known is None else known
        if (beyond := np.flatnonzero(known >= len(states))).size:
            raise DataError(
                f"The known state at {self.data.locate(beyond[0])} is {known[beyond[0]] + 1}, but "
                f"the model has {len(states)} states. Correct it, or use more states."
            )
        row = np.empty(self.codes.max() + 1, np.int64)
        row[self.codes] = np.arange(len(known))
        possible = (known[row, None] <= UNKNOWN) | (known[row, None] == states)
        if deaths:
            possible &= (states < deaths.living) | ~deaths.alive(self.marked)[row, None]
        return np.where(possible, 0.0, -np.inf)

    def _offsets(
        self, params: Params, latents: list[Latent], index: IntArray, state: int
    ) -> FloatArray | None:
        labels, found = self.model.emission.predictors, None
        for latent in latents:
            if (own := latent.offset(params, self.designs[latent], index, state)) is not None:
                found = np.zeros((len(index), len(labels))) if found is None else found
                found[:, self.columns(latent)] += own
        return found

    def columns(self, latent: Latent) -> IntArray | slice:
        """Where a latent's predictors are among those of the piece that it acts on."""
        labels = self.model.emission.predictors
        if latent.on_moves or latent.predictors == labels:
            return slice(None)
        return np.array([labels.index(label) for label in latent.predictors])

    def shifted(
        self, params: Params, index: IntArray, ends: IntArray, chain: Chain | None = None
    ) -> Self:
        """Records of the rows at `index`, at the latent values that `params` gives each of them.

        A `chain` of all the rows saves working it out again, unless latents act on the moves.
        """
        model, twin = self.model, copy(self)
        twin.ends, twin.placed, twin._index, twin.codes = ends, True, index, self.codes[index]
        twin._chain = chain and chain._replace(moves=chain.moves[index])
        on_outcomes = [latent for latent in model.latents if not latent.on_moves]
        strata = [
            Stratum(
                states, model.emission.shifted(self.rows, index, offset), self._at(index, offset)
            )
            for states in model.strata
            if (offset := self._offsets(params, on_outcomes, index, int(states.argmax())))
            is not None
        ]
        if strata:
            twin.pins = None if self.pins is None else self.pins[twin.codes]
            twin.strata, twin.codes, twin._lines = strata, np.arange(len(index)), slice(None)
        if (offset := self.move_offset(params, index)) is not None:
            twin._moves = [model.transition.shifted(self.moves, index, offset)]
            twin._index = twin._chain = None
        return twin

    def _at(self, index: IntArray, offset: FloatArray) -> Spells | None:
        """The spells of these rows, whose levels are their offsets."""
        if not (self.spells and (hazards := self.model.hazards)):
            return None
        columns = [self.model.emission.predictors.index(name) for name in hazards.predictors]
        return self.spells.shifted(index, offset[:, columns] / hazards.units)

    def move_offset(self, params: Params, index: IntArray | None = None) -> FloatArray | None:
        """(rows, moves): what the latents in `params` add to the moves into these rows, or all."""
        for latent in (latent for latent in self.model.latents if latent.on_moves):
            index = np.arange(len(self.data)) if index is None else index
            return latent.offset(params, self.designs[latent], index, 0)
        return None

    def given(self, params: Params) -> Self:
        """All the rows, at any latent values in `params`."""
        return self if self.placed else self.shifted(params, np.arange(len(self.data)), self.ends)

    def with_latents(self, params: Params, rng: Generator, fresh: bool) -> Params:
        """`params` with drift and personal effects drawn: all if `fresh`, else those it lacks."""
        for latent, rows in self.designs.items():
            params = latent.drawn(params, rows, rng, fresh)
        return params

    def chain(self, params: Params, moves: Any = None) -> Chain:
        """For the kernels."""
        if moves is None and self._chain is not None:
            return self._chain
        chain = self.model.transition.chain(params, self.moves if moves is None else moves)
        return chain if self._index is None else chain._replace(moves=chain.moves[self._index])

    def log_density(self, params: Params) -> FloatArray:
        """(lines, living states), of rows whose latent values are in place."""
        table = self._stratified(lambda x: self.model.emission.log_density(params, x.rows))
        if self.spells and (hazards := self.model.hazards):
            survival = self._stratified(
                lambda x: hazards.log_density(
                    params, x.spells, hazards.log_hazards(params, x.spells)
                )
            )
            return np.asarray(table[self._lines] + survival)
        return table

    def log_hazards(self, params: Params) -> FloatArray:
        """(rows, living states, causes), for data with spells, at any latent values in `params`."""
        hazards, own = self.model.hazards, self.given(params)
        assert hazards is not None
        return own._stratified(lambda x: hazards.log_hazards(params, x.spells))[own.codes]

    def _stratified(self, function: Callable[[Any], FloatArray]) -> FloatArray:
        table, *others = map(function, self.strata)
        for stratum, own in zip(self.strata[1:], others, strict=True):
            table[:, stratum.states] = own[:, stratum.states]
        return table

    def inner_table(self, table: FloatArray) -> FloatArray:
        """The living states' log-densities as every inner state's, with known ones pinned."""
        if self.pins is not None:
            living, table = table, self.pins.copy()
            table[:, : self.model.living] += living
        return np.ascontiguousarray(table if self.owners is None else table[:, self.owners])

    def _inputs(
        self, params: Params, table: FloatArray | None
    ) -> tuple[FloatArray, IntArray, FloatArray, FloatArray, IntArray, IntArray]:
        own, packed = self.given(params), np.ascontiguousarray
        table = own.inner_table(own.log_density(params) if table is None else table)
        initial, matrices, moves = own.chain(params)
        codes = own.codes
        if (tilt := self.tilt(params)) is not None:
            # Each first row gets a line of its own, which holds its patient's chances of starting.
            starts, codes = self.data.starts, codes.copy()
            codes[starts] = len(table) + np.arange(len(starts))
            table = np.vstack([table, table[own.codes[starts]] + np.log(tilt)])
        return table, codes, packed(initial), packed(matrices), moves, self.ends

    def tilt(self, params: Params) -> FloatArray | None:
        """(patients, inner states): what covariates multiply the chances of the first state by."""
        if (first := self.model.transition.first) is None or self.first_design is None:
            return None
        tilt = np.maximum(first.tilt(params, self.first_design), 1e-300)
        return tilt if self.owners is None else tilt[:, self.owners]

    def by_state(self, inner: FloatArray) -> FloatArray:
        """Sum the last axis over each state's inner states."""
        return inner if self.owners is None else inner @ np.eye(self.model.states)[self.owners]

    def outer(self, path: IntArray) -> IntArray:
        """The state to which each inner state on a path belongs."""
        return path if self.owners is None else self.owners[path]

    def expect(
        self, params: Params, table: FloatArray | None = None, shares: FloatArray | None = None
    ) -> Expectation:
        """The E-step, in which each record counts for its share, or else in full."""
        inputs = self._inputs(params, table)
        log_likelihood, weights, first, counts = smooth(*inputs, inputs[1], len(inputs[0]), shares)
        if self.first_design is not None:
            weights, first = np.split(weights, [len(weights) - self.data.patients])
            np.add.at(weights, self.codes[self.data.starts], first)
        return Expectation(log_likelihood, self.by_state(weights), first, counts)

    def _by_stratum(self, weights: FloatArray) -> list[tuple[Any, FloatArray]]:
        living = np.ascontiguousarray(weights[:, : self.model.living])
        if not isinstance(self._lines, slice):
            living = np.column_stack([np.bincount(self._lines, column) for column in living.T])
        return [(x.rows, living if x.states.all() else living * x.states) for x in self.strata]

    def statistics(self, params: Params, expected: Expectation) -> dict[Piece, Statistics]:
        """Those of all but the latents, for rows whose latent values are in place."""
        emission, transition = self.model.emission, self.model.transition
        first, *rest = (emission.statistics(params, *x) for x in self._by_stratum(expected.weights))
        entering, moved = expected.first, {}
        if transition.first and self.first_design is not None:  # `first` is then by patient
            moved = transition.first.statistics(params, self.first_design, self.by_state(entering))
            entering = entering.sum(axis=0)
        moved |= transition.statistics(params, self.moves, entering, expected.counts)
        found: dict[Piece, Statistics] = {emission: total([first, *rest]) if rest else first}
        found[transition] = moved
        if hazards := self.model.hazards:
            own = ((x.spells, expected.weights * x.states) for x in self.strata)
            found[hazards] = total(hazards.statistics(params, *each) for each in own)
        return found

    def offset_moments(
        self, params: Params, expected: Expectation, latent: Latent
    ) -> list[tuple[int, OffsetMoments]]:
        """By shifted row, in a latent's predictors: for each stratum, after one of its states."""
        if latent.on_moves:
            return [(0, self.model.transition.offset_moments(params, self.moves, expected.counts))]
        pairs = zip(self.strata, self._by_stratum(expected.weights), strict=True)
        moments, columns = self.model.emission.offset_moments, self.columns(latent)
        found = [(int(x.states.argmax()), moments(params, *own).among(columns)) for x, own in pairs]
        if (hazards := self.model.hazards) and hazards.predictors:
            levels = np.array([hazards.predictors.index(name) for name in latent.predictors])
            for states, spells in ((x.states, x.spells) for x in self.strata if x.spells):
                own = hazards.offset_moments(params, spells, expected.weights * states)
                found.append((int(states.argmax()), own.among(levels)))
        return found

    def effect_moments(
        self, params: Params, expected: Expectation, personal: PersonalEffects, index: IntArray
    ) -> tuple[FloatArray, FloatArray]:
        """Each record's gradient and information in its scores, for rows shifted from `index`."""
        terms, starts = (
            self.designs[personal].terms.take(index, axis=0),
            np.append(0, self.ends[:-1]),
        )
        strata = self.offset_moments(params, expected, personal)
        parts = (personal.score_moments(params, terms, *stratum, starts) for stratum in strata)
        gradient, information = (np.asarray(sum(field)) for field in zip(*parts, strict=True))
        return gradient, information

    def smooth(
        self, params: Params, table: FloatArray | None = None
    ) -> tuple[FloatArray, FloatArray]:
        """Each patient's log-likelihood, and each row's smoothed inner state probabilities."""
        rows = len(self.codes)
        return smooth(*self._inputs(params, table), np.arange(rows), rows)[:2]

    def filter(self, params: Params, table: FloatArray | None = None) -> Filtering:
        """The forward pass."""
        own = self.given(params)
        log_predictive, predicted, filtered = forward(*own._inputs(params, table))
        if (tilt := self.tilt(params)) is not None:
            predicted[self.data.starts] *= tilt
        if own.unforeseen is not None:
            _, matrices, moves = own.chain(params, own.unforeseen)
            later = np.delete(np.arange(len(moves)), np.append(0, self.ends[:-1]))
            predicted[later] = np.einsum("ri,rij->rj", filtered[later - 1], matrices[moves[later]])
        return Filtering(log_predictive, predicted, filtered)

    def log_likelihood(self, params: Params, table: FloatArray | None = None) -> FloatArray:
        """Each patient's."""
        return log_likelihoods(*self._inputs(params, table))

    def viterbi(
        self, params: Params, table: FloatArray | None = None
    ) -> tuple[FloatArray, IntArray]:
        """Each patient's best joint log-probability, and each row's state on that path."""
        log_joint, path = viterbi(*self._inputs(params, table))
        return log_joint, self.outer(path)

    def sample_path(
        self, params: Params, rng: Generator, table: FloatArray | None = None
    ) -> IntArray:
        """Each row's state on a path drawn given the data."""
        return self.outer(sample_paths(*self._inputs(params, table), rng))

    def marginals(self, params: Params) -> list[Marginal]:
        """Each outcome's distribution by row and state. A death's is to be given no weight."""
        own, model = self.given(params), self.model
        found = model.emission.marginals(params, own.strata[0].rows)
        for states, rows, _ in own.strata[1:]:
            pairs = zip(found, model.emission.marginals(params, rows), strict=True)
            found = [_spliced(old, new, states) for old, new in pairs]
        if model.personal and model.personal[0].covariance_key in params:
            found = self._widened(params, found)
        if model.course and (spread := params.get(model.course.variance_key)) is not None:
            found = [cast(Warped, x).widened(spread[..., at]) for at, x in enumerate(found)]
        if model.living < model.states:
            columns = np.minimum(np.arange(model.states), model.living - 1)
            found = [type(each)(*(array[:, columns] for array in each)) for each in found]
        lines = own.codes if isinstance(own._lines, slice) else own._lines[own.codes]
        return [type(each)(*(array[lines] for array in each)) for each in found]

    def _widened(self, params: Params, normals: list[Any]) -> list[Marginal]:
        """Normal outcomes, with the variance that is left in their personal effects."""
        (personal,), states = self.model.personal, range(self.model.living)
        rows, same = self.designs[personal], len(self.model.strata) == 1
        spread = [personal.offset_variance(params, rows, k) for k in states[: 1 if same else None]]
        pairs = zip(normals, np.stack(spread, axis=-1).swapaxes(0, 1), strict=True)
        return [Normal(mean, np.sqrt(sd**2 + variance)) for (mean, sd), variance in pairs]

    def require_possible(self, params: Params, table: FloatArray | None = None) -> None:
        """Name the first row that these parameters give no chance at all."""
        if (bad := np.flatnonzero(~np.isfinite(self.filter(params, table).log_predictive))).size:
            raise DataError(
                f"The model gives no chance to {self.data.locate(bad[0])}, after the rows before "
                "it. Check that row's value and known state, and the moves that the model allows."
            )


def _spliced(old: Marginal, new: Marginal, states: BoolArray) -> Marginal:
    arrays = [np.array(array) for array in old]
    for array, replacement in zip(arrays, new, strict=True):
        array[:, states] = replacement[:, states]
    return type(old)(*arrays)
