"""A mixture over chains: each patient keeps to the path of one subtype."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.random import Generator

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.model.chains.base import Chain, Rows, Transition
from sojourn.model.chains.paths import Path, letters, steps_of
from sojourn.model.chains.regression import Regression
from sojourn.model.constraints import TINY, Simplex
from sojourn.model.newton import newton_step
from sojourn.model.parameter import Parameter
from sojourn.model.piece import OffsetMoments, slices
from sojourn.model.priors import Dirichlet, Normal
from sojourn.parameters import Params, Statistics, total
from sojourn.registry import register
from sojourn.terms.design import Terms

# On the log-odds of a subtype against the first: one in twenty is at the prior's edge. Where no
# patient is seen both before and after the paths part, this alone decides `share`.
SHARE_SD = 1.5
# On the log of the ratio of two subtypes' rates of leaving one state. A common, slow subtype and a
# rare, fast one part equally often, so without this chance would decide who has yet to part.
FORK_SD = 0.4


@dataclass(frozen=True, eq=False, kw_only=True)
class SubtypeChain(Transition[Rows]):
    """The parameters of the `whole` chain, which has every path's moves, and `share`.

    A subtype's chain is the whole one less the moves off its path, so a move has the same rate, or
    odds against staying, for all who can make it. `share` divides those who start in a state among
    the paths through it. The inner states are each subtype's in turn.
    """

    whole: Regression[Rows]
    paths: tuple[Path, ...]
    # In the packed vector, where a refit centres the prior on the paces at a fork.
    centre: FloatArray | None = None

    @cached_property
    def _steps(self) -> BoolArray:
        return steps_of(self.paths, self.states, int(self.whole.living.sum()))

    @cached_property
    def _through(self) -> BoolArray:
        """(subtypes, states): those on each path, and the deaths."""
        on_path = [np.isin(np.arange(self.states), path) for path in self.paths]
        return np.asarray(np.array(on_path) | ~self.whole.living)

    @cached_property
    def _whole_owners(self) -> IntArray:
        return np.arange(self.states) if self.whole.owners is None else self.whole.owners

    @cached_property
    def _kept(self) -> list[IntArray]:
        """Each subtype's inner states, among those of the whole chain."""
        return [np.flatnonzero(own[self._whole_owners]) for own in self._through]

    @cached_property
    def owners(self) -> IntArray:
        return self._whole_owners[np.concatenate(self._kept)]

    @cached_property
    def subtypes(self) -> IntArray:
        """The subtype to which each inner state belongs."""
        return np.repeat(np.arange(len(self.paths)), list(map(len, self._kept)))

    @cached_property
    def _simplex(self) -> Simplex:
        return Simplex.rows(np.ones(len(self.paths), bool))

    def declare(self) -> Sequence[Parameter]:
        axes, prior = {"subtype": letters(len(self.paths))}, Normal(0.0, SHARE_SD)
        share = Parameter("share", dict(axes), self._simplex, Dirichlet(self._simplex))
        if self.priors and len(self.paths) > 1:
            words = f"normal with sd {SHARE_SD:g} on the log-odds of each subtype against the first"
            words += f", and {FORK_SD:g} on the log ratio of subtypes' paces out of a state"
            share = replace(share, prior=prior, penalty=prior, statement=words)
        return [*self.whole.parameters.values(), share]

    @cached_property
    def _forks(self) -> FloatArray:
        """The precision, in the packed vector, of the prior on the paces at which paths part."""
        precision, living = np.zeros((self.size, self.size)), self.whole.living
        slots = self.slots(self.whole.matrix).reshape(self.states, self.states)
        onward = self._steps.any(axis=0) & ~np.eye(self.states, dtype=bool) & living
        for own in (row[steps] for row, steps in zip(slots, onward, strict=True) if steps.any()):
            precision[np.ix_(own, own)] = 2 * (np.eye(len(own)) - 1 / len(own)) / FORK_SD**2
        return np.asarray(precision * self.priors)

    def for_refit(self, rng: Generator) -> Self:
        """Each log rate moves alone, so that a ratio of two varies as its prior says."""
        return replace(self, centre=rng.normal(0, FORK_SD / np.sqrt(2), self.size))

    @cached_property
    def _entrant(self) -> FloatArray:
        """The prior on first states: one more patient, spread over them all.

        If nobody entered in the last state, a new patient found there would otherwise be taken to
        be in an earlier one, and so be placed on its path for certain.
        """
        living = self.whole.living
        return np.asarray(living / living.sum() * (self.priors and self.estimates_initial))

    def _away(self, vector: FloatArray) -> FloatArray:
        return vector if self.centre is None else vector - self.centre

    def penalty(self, params: Params) -> float:
        vector = self._away(self.pack(params))
        entering = self._entrant @ np.log(np.maximum(self.initial(params), TINY))
        return super().penalty(params) + float(entering - vector @ self._forks @ vector / 2)

    def penalty_moments(self, params: Params) -> tuple[FloatArray, FloatArray]:
        gradient, precision = super().penalty_moments(params)
        if self._entrant.any():
            first = Simplex.rows(self.whole.living)
            gradient[self.places["initial"]] += first.score(params["initial"], self._entrant)
        return gradient - self._forks @ self._away(self.pack(params)), precision

    def log_prior(self, vector: FloatArray) -> FloatArray:
        away = self._away(vector)
        return np.asarray(super().log_prior(vector) - (away @ self._forks * away).sum(-1) / 2)

    def prior_gradient(self, vector: FloatArray) -> FloatArray:
        return super().prior_gradient(vector) - self._forks @ self._away(vector)

    def each(self, params: Params) -> list[Params]:
        """The whole chain's parameters as they are for each subtype, also for a stack."""
        name, chain = self.whole.matrix, self.whole
        return [params | {name: chain.completed(params[name] * steps)} for steps in self._steps]

    def _given_start(self, params: Params) -> FloatArray:
        """(..., subtypes, states): the chance of each subtype for one who starts in a state."""
        weights = np.maximum(params["share"], TINY)[..., None] * self._through
        return np.asarray(weights / weights.sum(axis=-2, keepdims=True))

    def _starting(self, params: Params) -> FloatArray:
        """(..., subtypes, states): the chance of being of a subtype and starting in a state."""
        return self._given_start(params) * self.whole.initial(params)[..., None, :]

    def shares(self, params: Params) -> FloatArray:
        """(..., subtypes): of all patients, wherever they start."""
        return np.asarray(self._starting(params).sum(axis=-1))

    def _given_entry(self, params: Params) -> FloatArray:
        """(..., subtypes, states): the share of each subtype among all who are ever in a state.

        Deaths on the way are taken at the terms' means.
        """
        weights = self.whole.centred(params)[self.whole.matrix][..., None, :, :]
        weights = weights * (self._steps & ~np.eye(self.states, dtype=bool))
        jumps = weights / np.maximum(weights.sum(axis=-1, keepdims=True), TINY)
        # A path has no loops, so the expected visits to a state are the chance of reaching it.
        visits = self._starting(params)[..., None, :] @ np.linalg.inv(np.eye(self.states) - jumps)
        reached = np.maximum(visits[..., 0, :], TINY) * self._through
        return np.asarray(reached / reached.sum(axis=-2, keepdims=True))

    def entering(self, params: Params) -> FloatArray:
        own = self.whole.entering(params)[:, np.concatenate(self._kept)]
        return np.asarray(own * self._given_entry(params)[self.subtypes, self.owners])

    def moves(self, params: Params) -> FloatArray:
        """(..., states, states): each move's chance or rate, among those whose path has it."""
        each = np.stack([own[self.whole.matrix] for own in self.each(params)], axis=-3)
        weights = self._given_entry(params)[..., None] * self._steps
        return np.asarray((weights * each).sum(axis=-3) / np.maximum(weights.sum(axis=-3), TINY))

    def _diagonal(self, blocks: Sequence[FloatArray]) -> FloatArray:
        """Each subtype's matrix, or stack of them, as one on the inner states."""
        joined = np.zeros((*blocks[0].shape[:-2], len(self.owners), len(self.owners)))
        for block, kept, place in zip(blocks, self._kept, self._places, strict=True):
            joined[..., place, place] = block[..., kept[:, None], kept]
        return joined

    @cached_property
    def _places(self) -> list[slice]:
        return slices(list(map(len, self._kept)))

    def _apart(self, counts: FloatArray) -> Iterator[FloatArray]:
        """The inverse of `_diagonal`."""
        for kept, place in zip(self._kept, self._places, strict=True):
            own = np.zeros((len(counts), *[len(self._whole_owners)] * 2))
            own[:, kept[:, None], kept] = counts[:, place, place]
            yield own

    def _mixed(self, params: Params, chains: Sequence[Chain]) -> Chain:
        first = np.concatenate(
            [x.initial[kept] for x, kept in zip(chains, self._kept, strict=True)]
        )
        initial = first * self._given_start(params)[self.subtypes, self.owners]
        return Chain(initial, self._diagonal([x.matrices for x in chains]), chains[0].moves)

    def chain(self, params: Params, rows: Rows) -> Chain:
        return self._mixed(params, [self.whole.chain(own, rows) for own in self.each(params)])

    def staying(self, params: Params, rows: Rows) -> Chain:
        return self._mixed(params, [self.whole.staying(own, rows) for own in self.each(params)])

    def statistics(
        self, params: Params, rows: Rows, first: FloatArray, counts: FloatArray
    ) -> Statistics:
        firsts = np.zeros((len(self.paths), len(self._whole_owners)))
        firsts[self.subtypes, np.concatenate(self._kept)] = first
        each = zip(self.each(params), firsts, self._apart(counts), strict=True)
        found = total(self.whole.statistics(own, rows, *expected) for own, *expected in each)
        return found | {"starts": firsts @ np.eye(self.states)[self._whole_owners]}

    def _share_moments(self, params: Params, starts: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The score and information of a multinomial logit whose choices differ by state."""
        chance = self._given_start(params)[1:]
        expected = chance * starts.sum(axis=0)
        information = np.diag(expected.sum(axis=1)) - expected @ chance.T
        return (starts[1:] - expected).sum(axis=1), information

    def score(self, params: Params, statistics: Statistics) -> FloatArray:
        own = self._share_moments(params, statistics["starts"])[0]
        return np.append(self.whole.score(params, statistics), own)

    def update(self, params: Params, statistics: Statistics) -> Params:
        score, information = self._share_moments(params, statistics["starts"])
        gradient, precision = (x[self.places["share"]] for x in self.penalty_moments(params))
        step = newton_step(score + gradient, information, precision)
        share = self._simplex.constrained(self._simplex.free(params["share"]) + step)
        moves = len(statistics["score"])  # their coefficients come first in the packed vector
        penalised = {
            "first": statistics["first"] + self._entrant,
            "score": statistics["score"] - self._forks[:moves] @ self._away(self.pack(params)),
            "information": statistics["information"] + self._forks[:moves, :moves],
        }
        return self.whole.update(params, statistics | penalised) | {"share": share}

    def offset_moments(self, params: Params, rows: Rows, counts: FloatArray) -> OffsetMoments:
        each = zip(self.each(params), self._apart(counts), strict=True)
        parts = [self.whole.offset_moments(own, rows, made) for own, made in each]
        score, information = (np.sum([part[at] for part in parts], axis=0) for at in (0, 1))
        return parts[0]._replace(score=score, information=information)

    def start(self, data: Cohort, rng: Generator, attempt: int) -> Params:
        even = np.full(len(self.paths), 1 / len(self.paths))
        return self.whole.start(data, rng, attempt) | {"share": even}

    def timed(
        self,
        params: Params,
        data: Cohort,
        path: IntArray,
        dying: IntArray,
        offset: FloatArray | None,
        rng: Generator,
    ) -> Cohort:
        """A death's time depends on the subtype, which is drawn given the patient's states."""
        if not self.continuous:
            return data
        rows, each = self.prepare(replace(data, known_state=None)), self.each(params)
        if offset is not None:
            rows = self.shifted(rows, np.arange(len(data)), offset)
        chains = (self.whole.chain(own, rows) for own in each)
        chance = np.array([x.matrices[x.moves, np.roll(path, 1), path] for x in chains])
        chance[:, data.starts] = self._given_start(params)[:, path[data.starts]]
        with np.errstate(divide="ignore"):
            logs = np.add.reduceat(np.log(chance), data.starts, axis=1)
        drawn = (logs + rng.gumbel(size=logs.shape)).argmax(axis=0)[data.patient[dying]]
        for subtype, own in enumerate(each):
            data = self.whole.timed(own, data, path, dying[drawn == subtype], offset, rng)
        return data

    def generator(self, params: Params) -> FloatArray:
        return self._diagonal([self.whole.generator(own) for own in self.each(params)])

    def survivor(self, params: Params, steps: int) -> FloatArray:
        each = np.stack([self.whole.survivor(own, steps) for own in self.each(params)], axis=-3)
        return np.asarray((self._given_entry(params)[..., None] * each).sum(axis=-3))

    def mean_stay(self, params: Params) -> FloatArray:
        each = np.stack([self.whole.mean_stay(own) for own in self.each(params)], axis=-2)
        return np.asarray((self._given_entry(params) * np.where(self._through, each, 0)).sum(-2))

    def leaving(self, states: BoolArray) -> BoolArray:
        return np.append(self.whole.leaving(states), np.zeros(len(self.paths) - 1, bool))

    def at(self, values: FloatArray) -> Self:
        return replace(self, whole=self.whole.at(values))

    def without_priors(self) -> Self:
        return replace(self, priors=False, whole=self.whole.without_priors())

    # The rest is the whole chain's.

    @property
    def continuous(self) -> bool:  # type: ignore[override]
        return self.whole.continuous

    @property
    def progressive(self) -> bool:
        return self.whole.progressive

    @property
    def labels_fixed(self) -> bool:
        return True

    @property
    def terms(self) -> Terms:
        return self.whole.terms

    @property
    def notes(self) -> tuple[str, ...]:
        return self.whole.notes

    @property
    def cells_per_row(self) -> int:
        return len(self.paths) ** 2 * self.whole.cells_per_row

    def centred(self, params: Params) -> Params:
        return self.whole.centred(params)

    def uncentred(self, params: Params) -> Params:
        return self.whole.uncentred(params)

    def validate(self, params: Params) -> None:
        self.whole.validate(params)
        self.parameters["share"].validate(params["share"])

    def prepare(self, data: Cohort) -> Rows:
        return self.whole.prepare(data)

    def initial(self, params: Params) -> FloatArray:
        return self.whole.initial(params)

    def unforeseen(self, rows: Rows) -> Rows | None:
        return self.whole.unforeseen(rows)

    def shifted(self, rows: Rows, index: IntArray, offset: FloatArray) -> Rows:
        return self.whole.shifted(rows, index, offset)

    def offset_by(self, params: Params, offset: FloatArray) -> Params:
        return self.whole.offset_by(params, offset)


register("subtype chain", SubtypeChain, "priors states deaths whole paths", apart="centre")
