"""A block of patients at one set of parameters, as the compiled loops take them.

A patient's effects are held as (groups, terms * size): see `Noise` for the groups.
"""

from typing import NamedTuple, cast

import numpy as np

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.inference.blocks import BLOCK_CELLS, split
from sojourn.kernels.compile import inlined
from sojourn.model.families.gaussian.emission import GaussianEmission
from sojourn.model.families.gaussian.rows import GaussianRows, Moments
from sojourn.model.families.gaussian.updates import grouped, ungrouped
from sojourn.model.families.mortal import Mortal, MortalRows
from sojourn.model.model import Model
from sojourn.model.prepared import Prepared
from sojourn.parameters import Params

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


def gaussian(model: Model) -> GaussianEmission:
    """The emission of the living states, which these modules are only given if it is Gaussian."""
    emission = model.emission
    return cast(GaussianEmission, emission.living if isinstance(emission, Mortal) else emission)


def split_to_fit(model: Model, data: Cohort, matrices: int = 1) -> list[Cohort]:
    """Blocks small enough to hold this many covariance `matrices` for each patient."""
    form = gaussian(model).structure
    cells = matrices * form.effect_unit.size**2 // form.groups * data.patients / len(data)
    return split(data, max(model.cells_per_row, int(cells * BLOCK_CELLS / MATRIX_CELLS)))


class Setting:
    """A block at one set of parameters."""

    def __init__(self, block: Prepared, params: Params) -> None:
        self.block, self.params, self.emission = block, params, gaussian(block.model)
        self.mortal = block.rows if isinstance(block.rows, MortalRows) else None
        self.rows: GaussianRows = self.mortal.living if self.mortal else block.rows
        self.form = form = self.emission.structure
        self.standard = standard = form.standard(params)
        rows, visits, packed = self.rows, self.rows.visits, np.ascontiguousarray
        self.records = Records(
            packed(visits.values),
            packed(visits.absent),
            np.sort(visits.incomplete),
            packed(visits.design),
            packed(rows.at_visits(rows.personal)),
            rows.patient[rows.seen],
            form.gates,
            standard.coefficients,
            standard.noise.covariance,
            standard.noise.precision,
            packed(grouped(standard.expected_effects(rows.traits), form.groups)),
            packed(grouped(standard.personal_sd**2, form.groups)),
        )

    def by_term(self, effects: FloatArray) -> FloatArray:
        """Effects as (..., terms, outcomes)."""
        return ungrouped(effects, len(self.form.personal.names))

    def _by_visit(self, effects: FloatArray) -> FloatArray:
        return self.by_term(effects).repeat(np.diff(self.rows.ends, prepend=0), axis=0)

    def table(self, effects: FloatArray) -> FloatArray:
        """(rows, states) log-densities, given each patient's effects."""
        table = self.emission.table(self.standard, self.rows, self._by_visit(effects))
        if self.mortal is None:
            return table
        deaths = self.mortal.possible.shape[1] - self.form.states
        return np.where(self.mortal.possible, np.pad(table, ((0, 0), (0, deaths))), -np.inf)

    def at_visits(self, by_row: FloatArray) -> FloatArray:
        """The part of a (rows, states) array that is about visits, and so about living states."""
        return np.ascontiguousarray(self.rows.at_visits(by_row)[:, : self.form.states])

    def moments(self, effects: FloatArray, weights: FloatArray) -> Moments:
        """The residuals' sums, given each patient's effects and each row's state probabilities."""
        by_visit = self.at_visits(weights)
        return self.emission.moments(self.standard, self.rows, self._by_visit(effects), by_visit)

    def change(self, weights: FloatArray, table: FloatArray, other: FloatArray) -> FloatArray:
        """How much higher each patient's expected log-density is in `other` than in `table`."""
        gains = np.subtract(other, table, out=np.zeros(table.shape), where=weights > 0)
        return np.add.reduceat(np.vecdot(weights, gains), self.block.data.starts)

    def log_prior(self, effects: FloatArray) -> FloatArray:
        """The log-density of (..., patients) effects, less its power of 2 pi."""
        variance = self.records.prior_variance
        squares = ((effects - self.records.prior_mean) ** 2 / variance).sum(axis=(-2, -1))
        return np.asarray(-0.5 * (squares + np.log(variance).sum()))
