"""A block of patients at one set of parameters, as the compiled loops take them.

A patient's effects are held as (groups, terms * size): see `Noise` for the groups.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.inference.blocks import BLOCK_CELLS, split
from sojourn.kernels.compile import inlined
from sojourn.model.families.gaussian.rows import GaussianRows, Moments, Visits
from sojourn.model.families.gaussian.updates import grouped, ungrouped
from sojourn.model.model import Model
from sojourn.model.prepared import Prepared
from sojourn.parameters import Params, Statistics

# A personal sd of 0 is held here, in standard units, so that its precision is finite.
LEAST_SD = 1e-8
# The most numbers that one block may hold in its patients' covariance matrices.
MATRIX_CELLS = 1_500_000


class Records(NamedTuple):
    """Visits, in standard units, beside the parameters."""

    values: FloatArray
    absent: BoolArray
    incomplete: IntArray
    design: FloatArray
    terms: FloatArray  # (visits, personal terms)
    patient: IntArray
    gates: FloatArray
    coefficients: FloatArray
    covariance: FloatArray
    precision: FloatArray
    prior_mean: FloatArray  # by patient
    prior_variance: FloatArray


@inlined
def fill_residual(records: Records, visit: int, state: int, first: int, out: FloatArray) -> None:
    """The values from outcome `first` on, less the state's mean without personal effects."""
    values = records.values[visit][first:]
    for item in range(len(out)):
        out[item] = values[item]
    for term in range(records.design.shape[1]):
        weight, row = records.design[visit, term], records.coefficients[state, term][first:]
        for item in range(len(out)):
            out[item] -= weight * row[item]


def split_to_fit(model: Model, data: Cohort, matrices: int = 1) -> list[Cohort]:
    """Blocks small enough to hold this many covariance `matrices` for each patient."""
    each = model.personal[0].unit.size ** 2 // model.gaussian.groups
    cells = matrices * each * data.patients / len(data)
    return split(data, max(model.cells_per_row, int(cells * BLOCK_CELLS / MATRIX_CELLS)))


class Setting:
    """A block at one set of parameters."""

    def __init__(self, block: Prepared, params: Params) -> None:
        self.block, self.params, self.emission = block, params, block.model.gaussian
        (self.personal,), groups = block.model.personal, self.emission.groups
        self.rows: GaussianRows = block.rows
        self.standard = standard = self.emission.standard(params)
        personal, visits, packed = self.personal, self.rows.visits, np.ascontiguousarray
        terms, self.traits, self.patient = block.designs[personal]
        usual = personal.effects(params, self.traits, np.zeros((len(self.traits), *personal.shape)))
        sd = np.maximum(personal.prior_sd(params) / personal.unit, LEAST_SD)
        self.records = Records(
            packed(visits.values),
            packed(visits.absent),
            np.sort(visits.incomplete),
            packed(visits.design),
            self.rows.at_visits(terms) / personal.term_scale,
            self.patient[self.rows.seen],
            np.array([personal.applies(state)[0] for state in range(self.emission.states)]),
            standard.coefficients,
            standard.noise.covariance,
            standard.noise.precision,
            packed(grouped((usual / personal.unit).mT, groups)),
            packed(grouped(sd.T**2, groups)),
        )

    def by_term(self, effects: FloatArray) -> FloatArray:
        """Effects as (..., terms, outcomes)."""
        return ungrouped(effects, self.personal.shape[1])

    def _less(self, effects: FloatArray) -> Iterator[tuple[IntArray, Visits]]:
        """Each set of states with the same personal terms, and the visits less those terms."""
        records, visits = self.records, self.rows.visits
        by_visit = self.by_term(effects).take(records.patient, axis=0)
        for states in map(np.flatnonzero, self.block.model.strata):
            shift = np.einsum("vq,vqd->vd", records.terms * records.gates[states[0]], by_visit)
            yield states, replace(visits, values=visits.values - shift)

    def table(self, effects: FloatArray) -> FloatArray:
        """(rows, living states) log-densities, given each patient's effects."""
        table = np.empty((len(self.rows.seen), self.emission.states))
        for states, visits in self._less(effects):
            table[:, states] = self.emission.table(self.standard.take(states), visits)
        table += self.rows.constant[:, None]
        return self.rows.at_rows(table)

    def at_visits(self, by_row: FloatArray) -> FloatArray:
        """The part of a (rows, states) array that is about visits, and so about living states."""
        return np.ascontiguousarray(self.rows.at_visits(by_row)[:, : self.emission.states])

    def moments(self, effects: FloatArray, weights: FloatArray) -> Moments:
        """The residuals' sums, given each patient's effects and each row's state probabilities."""
        weights, order, parts = self.at_visits(weights), [], []
        for states, visits in self._less(effects):
            own = weights if len(states) == weights.shape[1] else weights[:, states]
            parts.append(self.emission.moments(self.standard.take(states), visits, own))
            order.append(states)
        back = np.argsort(np.concatenate(order))
        return Moments(*(np.concatenate(sums)[back] for sums in zip(*parts, strict=True)))

    def effect_statistics(self, mean: FloatArray, resolved: FloatArray) -> Statistics:
        """From the effects' posterior means, and the shares of their prior variance `resolved`.

        Counting only those shares makes the update of their sd MacKay's, which has EM's fixed
        points and nears an sd of 0 geometrically where EM crawls.
        """
        records = self.records
        scores = self.by_term((mean - records.prior_mean) / np.sqrt(records.prior_variance)).mT
        return self.personal.statistics(self.traits, scores, scores**2) | {
            "count": self.by_term(resolved.sum(axis=0)).T,
            "scores": scores.sum(axis=0),
            "traits": self.traits.sum(axis=0),
            "patients": np.array(float(len(scores))),
        }

    def change(self, weights: FloatArray, table: FloatArray, other: FloatArray) -> FloatArray:
        """How much higher each patient's expected log-density is in `other` than in `table`."""
        weights = weights[:, : self.emission.states]
        gains = np.subtract(other, table, out=np.zeros(table.shape), where=weights > 0)
        return np.add.reduceat(np.vecdot(weights, gains), self.block.data.starts)

    def log_prior(self, effects: FloatArray) -> FloatArray:
        """The log-density of (..., patients) effects, less its power of 2 pi."""
        variance = self.records.prior_variance
        squares = ((effects - self.records.prior_mean) ** 2 / variance).sum(axis=(-2, -1))
        return np.asarray(-0.5 * (squares + np.log(variance).sum()))
