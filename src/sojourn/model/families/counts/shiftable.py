"""Counts whose log mean personal effects can move."""

from dataclasses import dataclass

import numpy as np

from sojourn.arrays import FloatArray, IntArray
from sojourn.model.families.counts.emission import CountEmission, shifted
from sojourn.model.families.counts.rows import CountRows
from sojourn.model.families.integrable import Shiftable
from sojourn.parameters import Params

# Far beyond any real effect, and short of overflow.
FARTHEST = 200.0


@dataclass(frozen=True, eq=False, kw_only=True)
class ShiftableCounts(CountEmission, Shiftable[CountRows]):
    """The base of a count emission with personal effects."""

    def moved(self, rows: CountRows, index: IntArray, offset: FloatArray) -> CountRows:
        lines = rows.lines.take(rows.codes[index], axis=0)
        apart = rows._replace(codes=np.arange(len(index)), lines=lines)
        return shifted(apart, offset[:, 0].clip(-FARTHEST, FARTHEST))

    def by_outcome(
        self, params: Params, rows: CountRows, weights: FloatArray, by: float
    ) -> FloatArray:
        table = self.log_density(params, shifted(rows, np.asarray(by)))
        return np.asarray(np.einsum("rk,rk->r", weights, np.maximum(table, -1e300))[:, None])
