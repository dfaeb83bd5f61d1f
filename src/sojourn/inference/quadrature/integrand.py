"""Patients' likelihoods at many values of their personal effects at once."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np

from sojourn.arrays import FloatArray, IntArray
from sojourn.inference.blocks import BLOCK_CELLS
from sojourn.inference.weighed import weighed_smooth
from sojourn.kernels.forward import forward
from sojourn.kernels.smooth import smooth
from sojourn.kernels.viterbi import viterbi
from sojourn.model.families.integrable import Integrable
from sojourn.model.prepared import Filtering, Prepared
from sojourn.parallel import checkpoint
from sojourn.parameters import Params


class Copies(NamedTuple):
    """Copies of records end to end, each with effects of its own.

    `which` is their place among all the copies asked for, and `source` gives each row's original.
    """

    which: slice
    source: IntArray
    lengths: IntArray
    ends: IntArray
    rows: Any


class Integrand:
    """The likelihood of each patient's first `lengths` rows, as a function of their effects.

    Effects are in prior standard deviations, so their prior is standard normal.
    """

    def __init__(self, prepared: Prepared, params: Params, lengths: IntArray | None = None) -> None:
        self.prepared, self.params = prepared, params
        self.emission = cast(Integrable[Any], prepared.model.emission)
        self.lengths = prepared.data.lengths if lengths is None else lengths
        self.size = len(self.emission.effect_names)
        initial, matrices, self.moves = prepared.model.transition.chain(params, prepared.moves)
        self.initial, self.matrices = np.ascontiguousarray(initial), np.ascontiguousarray(matrices)

    @cached_property
    def spread(self) -> FloatArray:
        """(patients, effects): the most that one prior sd of each moves a linear predictor."""
        data = self.prepared.data
        spread = self.emission.spread(self.params, self.prepared.rows)
        near = data.position < np.maximum(self.lengths, 1)[data.patient]
        return np.maximum.reduceat(spread * near[:, None], data.starts)

    def copies(self, patient: IntArray, effects: FloatArray) -> Iterator[Copies]:
        """A copy of each `patient` at their `effects`, a cache's worth at a time."""
        data, sizes = self.prepared.data, np.maximum(self.lengths[patient], 1)
        width = self.size + len(self.initial) ** (1 + (len(self.matrices) > 1))
        batch = np.cumsum(sizes) * width // (2 * BLOCK_CELLS)
        edges = np.flatnonzero(np.diff(batch, prepend=-1, append=-1))
        for which in map(slice, edges[:-1], edges[1:]):
            checkpoint()
            lengths = sizes[which]
            ends = np.cumsum(lengths)
            shift = data.starts[patient[which]] - (ends - lengths)
            index = np.arange(ends[-1]) + np.repeat(shift, lengths)
            by_row = np.repeat(effects[which], lengths, axis=0)
            rows = self.emission.placed(self.params, self.prepared.rows, index, by_row)
            yield Copies(which, index, lengths, ends, rows)

    def _counted(self, copies: Copies) -> FloatArray:
        """(rows, 1): 0 for the row that stands in for an empty record, else 1."""
        patient = self.prepared.data.patient[copies.source]
        return np.minimum(self.lengths[patient], 1.0)[:, None]

    def _inputs(self, copies: Copies) -> tuple[FloatArray, IntArray, FloatArray]:
        prepared = self.prepared
        table = self.emission.log_density(self.params, copies.rows)
        if not self.lengths.all():
            table = np.where(self._counted(copies), table, 0.0)
        if prepared.pins is not None:
            table += prepared.pins[prepared.rows.codes[copies.source]]
        if prepared.owners is not None:
            table = np.ascontiguousarray(table[:, prepared.owners])
        return table, np.arange(len(table)), self.initial

    def filter(self, copies: Copies) -> Filtering:
        """The forward pass."""
        moves = self.moves[copies.source]
        return Filtering(*forward(*self._inputs(copies), self.matrices, moves, copies.ends))

    def smooth(self, copies: Copies) -> tuple[FloatArray, FloatArray]:
        """Each copy's log-likelihood, and each row's smoothed inner state probabilities."""
        moves, slots = self.moves[copies.source], np.arange(len(copies.source))
        inputs = self._inputs(copies)
        return smooth(*inputs, self.matrices, moves, copies.ends, slots, len(slots))[:2]

    def viterbi(self, copies: Copies) -> tuple[FloatArray, IntArray]:
        """Each copy's best joint log-probability, and each row's inner state on that path."""
        return viterbi(*self._inputs(copies), self.matrices, self.moves[copies.source], copies.ends)

    def log_likelihood(self, patient: IntArray, effects: FloatArray) -> FloatArray:
        """Each copy's."""
        return np.concatenate([self.smooth(each)[0] for each in self.copies(patient, effects)])

    def expect(
        self, copies: Copies, share: FloatArray
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """State weights by row, first states and moves, each copy counting for its `share`."""
        inner, first, counts = weighed_smooth(
            *self._inputs(copies), self.matrices, self.moves[copies.source], copies.ends, share
        )
        return self.prepared.by_state(inner), first, counts

    def shape(
        self, patient: IntArray, effects: FloatArray, state: IntArray | None = None
    ) -> tuple[FloatArray, FloatArray]:
        """The log posterior's gradient, and the curvature that it would have on a known path.

        With `state`, each copy is taken to spend all its time in that one.
        """
        slopes, bends = [], []
        for copies in self.copies(patient, effects):
            if state is None:
                weights = self.prepared.by_state(self.smooth(copies)[1])
            else:
                weights = np.eye(self.emission.states)[state[copies.which].repeat(copies.lengths)]
            weights, starts = weights * self._counted(copies), copies.ends - copies.lengths
            slope, bend = self.emission.shape(self.params, copies.rows, weights, starts)
            slopes.append(slope)
            bends.append(bend)
        return np.concatenate(slopes) - effects, np.concatenate(bends) + np.eye(self.size)
