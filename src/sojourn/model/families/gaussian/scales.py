"""Each outcome's units: where it lies, how far it spreads, and how finely it is measured."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.errors import DataError

LARGEST = 1e100
# The least variance of a continuous outcome, as a share of that from one visit to the next.
LEAST_SHARE = 1e-3
# The lower quartile of the distance between two standard normal values.
QUARTILE_GAP = 0.45


def checked_values(data: Cohort) -> FloatArray:
    """The outcomes, refused unless they are numbers that can be squared."""
    if text := [name for name in data.outcomes if name in data.levels]:
        raise DataError(
            f"Column `{text[0]}` holds text, not numbers. Use Categorical() or Ordinal() for it, "
            "or leave it out of the outcomes."
        )
    if (huge := np.abs(data.values) > LARGEST).any():
        row, column = np.argwhere(huge)[0]
        raise DataError(
            f"Column `{data.outcomes[column]}` has {data.values[row, column]:g} at "
            f"{data.locate(row)}, which is too large to model. Correct it, or leave it blank."
        )
    return data.values


@dataclass(frozen=True, eq=False)
class Scales:
    """By outcome. Standard units are (value - centre) / scale, and `floor` the least variance."""

    centre: FloatArray
    scale: FloatArray
    floor: FloatArray

    @classmethod
    def learn(cls, data: Cohort) -> Self:
        """Measures that a few wild values cannot move."""
        measures = []
        for name, column in zip(data.outcomes, checked_values(data).T, strict=True):
            seen = ~np.isnan(column)
            if not seen.any():
                raise DataError(f"Column `{name}` is blank in every row. Leave it out of outcomes.")
            measures.append(_measure(column[seen], data.patient[seen]))
        return cls(*np.array(measures).T.copy())

    @classmethod
    def unit(cls, outcomes: int) -> Self:
        """The user's own units."""
        return cls(np.zeros(outcomes), np.ones(outcomes), np.full(outcomes, 1e-12))


def _measure(values: FloatArray, patient: IntArray) -> tuple[float, float, float]:
    ordered = np.sort(values)
    centre = float(ordered[len(ordered) // 2])
    distance = np.abs(ordered - centre)
    if not distance.any():
        return centre, 1.0, 1 / 12
    reach = 10 * np.quantile(distance[distance > 0], 0.75, method="lower")
    winsorised = np.clip(ordered - centre, -reach, reach)
    scale = float(winsorised.std())
    gaps = np.diff(ordered) / scale
    # A value rounded to steps of h has an error of variance h^2 / 12.
    rounding = gaps[gaps > 1e-12].min() ** 2 / 12
    changes = np.abs(np.diff(values))[np.diff(patient) == 0] / scale
    changes = changes[changes > 0]
    noise = min(np.quantile(changes, 0.25) / QUARTILE_GAP, 1.0) if len(changes) else 1.0
    whole = 1 / (12 * scale**2) if (ordered == np.rint(ordered)).all() else 0.0
    floor = max(min(rounding, (reach / scale) ** 2 / 12), whole, LEAST_SHARE * noise**2, 1e-12)
    return centre + float(winsorised.mean()), scale, float(floor)
