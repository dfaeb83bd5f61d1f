"""Patients' likelihoods at many values of their personal effects at once."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sojourn.arrays import FloatArray, IntArray
from sojourn.inference.blocks import BLOCK_CELLS
from sojourn.model.piece import slices
from sojourn.model.prepared import Expectation, Prepared
from sojourn.parallel import checkpoint
from sojourn.parameters import Params


class Copies(NamedTuple):
    """Copies of records end to end, each with effects of its own.

    `which` is their place among all the copies asked for, and `source` gives each row's original.
    `table` holds the log-densities of the shifted `block`.
    """

    which: slice
    source: IntArray
    lengths: IntArray
    block: Prepared
    table: FloatArray


class Integrand:
    """The likelihood of each patient's first `lengths` rows, as a function of their effects.

    Effects are given as flat scores, in prior standard deviations, whose prior is standard normal.
    """

    def __init__(self, prepared: Prepared, params: Params, lengths: IntArray | None = None) -> None:
        self.prepared, self.params, self.personal = prepared, params, prepared.model.personal
        self.lengths = prepared.data.lengths if lengths is None else lengths
        self.spans = slices([each.unit.size for each in self.personal])
        self.size = self.spans[-1].stop
        self.on_moves = any(each.on_moves for each in self.personal)
        self.chain = None if self.on_moves else prepared.chain(params)

    @cached_property
    def spread(self) -> FloatArray:
        """(patients, effects): the most that a prior sd of each moves a standardised predictor."""
        data, parts = self.prepared.data, []
        near = data.position < np.maximum(self.lengths, 1)[data.patient]
        for each in self.personal:
            terms = np.abs(self.prepared.designs[each].terms) * near[:, None]
            sd = each.prior_sd(self.params) / each.units[:, None]
            parts.append(
                (np.maximum.reduceat(terms, data.starts)[:, None] * sd).reshape(data.patients, -1)
            )
        return np.hstack(parts)

    def effects(self, patient: IntArray, scores: FloatArray) -> Params:
        """The effects of these patients at these scores, under the names that `params` has."""
        return {
            each.key: each.effects(
                self.params,
                self.prepared.designs[each].traits[patient],
                scores[:, span].reshape(-1, *each.shape),
            )
            for each, span in zip(self.personal, self.spans, strict=True)
        }

    def copies(self, patient: IntArray, scores: FloatArray) -> Iterator[Copies]:
        """A copy of each `patient` at their `scores`, a cache's worth at a time."""
        data, sizes = self.prepared.data, np.maximum(self.lengths[patient], 1)
        inner = len(self.chain.initial) if self.chain else self.prepared.model.states**2
        batch = np.cumsum(sizes) * (self.size + inner) // (2 * BLOCK_CELLS)
        edges = np.flatnonzero(np.diff(batch, prepend=-1, append=-1))
        for which in map(slice, edges[:-1], edges[1:]):
            checkpoint()
            lengths = sizes[which]
            ends = np.cumsum(lengths)
            index = np.arange(ends[-1]) + np.repeat(
                data.starts[patient[which]] - ends + lengths, lengths
            )
            own = self.effects(patient[which], scores[which])
            by_row = {key: np.repeat(values, lengths, axis=0) for key, values in own.items()}
            block = self.prepared.shifted(self.params | by_row, index, ends, self.chain)
            yield Copies(which, index, lengths, block, block.log_density(self.params))

    def log_likelihood(self, patient: IntArray, scores: FloatArray) -> FloatArray:
        """Each copy's. A record with no rows has 0."""
        found = [x.block.log_likelihood(self.params, x.table) for x in self.copies(patient, scores)]
        return np.where(self.lengths[patient] > 0, np.concatenate(found), 0.0)

    def newton_terms(
        self, patient: IntArray, scores: FloatArray, state: IntArray | None = None
    ) -> tuple[FloatArray, FloatArray]:
        """The log posterior's gradient, and the information that it would have on a known path.

        With `state`, each copy is taken to spend all its time in that one.
        """
        gradient, information = np.zeros(scores.shape), np.zeros((*scores.shape, self.size))
        for which, source, lengths, block, table in self.copies(patient, scores):
            if state is None:
                expected = block.expect(self.params, table)
            else:
                weights = np.eye(block.model.states)[state[which].repeat(lengths)]
                expected = Expectation(np.empty(0), weights, np.empty(0), np.empty(0))
            for each, span in zip(self.personal, self.spans, strict=True):
                if state is None or not each.on_moves:
                    own = block.effect_moments(self.params, expected, each, source)
                    gradient[which, span], information[which, span, span] = own
        counted = np.minimum(self.lengths[patient], 1)[:, None]
        return gradient * counted - scores, information * counted[..., None] + np.eye(self.size)
