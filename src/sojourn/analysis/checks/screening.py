"""Values so far from all others that they must be slips, codes or another unit.

In a hidden Markov model such a value goes to whichever state is widest, or makes a state of its
own, and the result looks confident.
"""

from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from sojourn.analysis.patients import by_block
from sojourn.analysis.prediction.forecast import mixtures
from sojourn.arrays import BoolArray, FloatArray
from sojourn.data.cohort import Cohort
from sojourn.errors import DataError
from sojourn.inference.beliefs import beliefs
from sojourn.model.estimate import Estimate
from sojourn.model.families.marginals import Mixture
from sojourn.model.families.warped.distribution import Warped
from sojourn.model.prepared import Prepared

# Standard deviations from the nearest state. A normal value passes 6 twice in a billion, and most
# of a column does not pass 4 in any patient whom the model describes.
WILD_VALUE, WILD_COLUMN = 6.0, 4.0
# Before there is a model: widths of a column's middle 90% beyond it. Skewed laboratory values, such
# as pbcseq's, reach 10.
WILD_WIDTHS = 15
# In an estimate's `facts`: each outcome whose kind the command chose, with its categories if any.
INFERRED = "inferred kinds"


class Wild(NamedTuple):
    """A value, where it is, and what it was `taken` as: itself, a neighbour, or NaN if left out."""

    outcome: str
    value: float
    place: str
    taken: float


def mended(data: Cohort, wild: BoolArray, taken: FloatArray | float) -> tuple[Cohort, list[Wild]]:
    """The data with the `wild` cells as they are `taken`, and a record of each."""
    values = np.where(wild, taken, data.values)
    found = [
        Wild(data.outcomes[c], float(data.values[r, c]), data.locate(r), float(values[r, c]))
        for r, c in np.argwhere(wild)
    ]
    return replace(data, values=values) if found else data, found


def beyond_the_rest(data: Cohort) -> BoolArray:
    """The cells that lie far beyond the other values of their column."""
    wild = np.zeros(data.values.shape, bool)
    for cells, name, column in zip(wild.T, data.outcomes, data.values.T, strict=True):
        if name not in data.levels and not np.isnan(column).all():
            low, high = np.nanquantile(column, (0.05, 0.95), method="nearest")
            cells[:] = np.maximum(column - high, low - column) > WILD_WIDTHS * (high - low)
            cells &= high > low
    return wild


def screened(estimate: Estimate, data: Cohort) -> tuple[Cohort, list[Wild]]:
    """New data without the measurements that no state could give. A column of them is refused."""
    if estimate.model.transition.times_moves:  # its outcome is a state, and no measurement
        return data, []
    data, unseen = _within_inferred_kinds(estimate, data)
    blank = replace(data, values=np.full(data.values.shape, np.nan))
    parts = by_block(_state_moments, estimate, blank, "Screening")
    mean, sd = np.concatenate([moments for moments, _ in parts], axis=1)
    continuous = parts[0][1]
    with np.errstate(divide="ignore", invalid="ignore"):
        distance = (np.abs(data.values[:, None] - mean) / sd).min(axis=1)
    far, seen = (distance > WILD_COLUMN).sum(axis=0), np.isfinite(data.values).sum(axis=0)
    for column in np.flatnonzero(continuous & (far > np.maximum(seen / 2, 1)))[:1]:
        raise DataError(
            "Column {column:shown} is typically {typical:.3g} here, but the model's states have "
            "means from {low:.3g} to {high:.3g}. Give it in the units of the fitted data.",
            code="other-units",
            column=data.outcomes[column],
            typical=np.nanmedian(data.values[:, column]),
            low=mean[..., column].mean(axis=0).min(),
            high=mean[..., column].mean(axis=0).max(),
        )
    if estimate.model.course:
        distance = np.concatenate(by_block(_transformed_distance, estimate, data, "Screening"))
    # A count is kept, however large: it may be true, and it goes to the highest state.
    wild = (distance > WILD_VALUE) & (continuous | beyond_the_rest(data))
    data, found = mended(data, wild, np.where(continuous, np.nan, data.values))
    return data, unseen + found


def _within_inferred_kinds(estimate: Estimate, data: Cohort) -> tuple[Cohort, list[Wild]]:
    """A number that an inferred kind cannot have takes the nearest that it can, if that is near."""
    taken = data.values.copy()
    for name, categories in estimate.facts.get(INFERRED, {}).items():
        column = taken[:, data.outcomes.index(name)]
        nearest, reach = np.maximum(np.rint(column), 0), 0.5
        if known := sorted(categories):
            nearest = np.take(known, np.abs(np.subtract.outer(column, known)).argmin(axis=1))
            reach = (known[-1] - known[0]) / 2
        column[:] = np.where(np.abs(column - nearest) <= reach, nearest, np.nan)
    return mended(data, (taken != data.values) & np.isfinite(data.values), taken)


def _transformed_distance(estimate: Estimate, block: Prepared) -> FloatArray:
    """From the nearest state on the model's own scale, on which a long tail is nothing unusual."""
    values = block.data.values
    blank = Prepared(block.model, replace(block.data, values=np.full(values.shape, np.nan)))
    (belief,) = beliefs(estimate, blank, "filtered", 0)
    pairs = zip(blank.marginals(belief.params), values.T[..., None], strict=True)
    return np.column_stack([cast(Warped, each).distance(y).min(axis=1) for each, y in pairs])


def _state_moments(estimate: Estimate, blank: Prepared) -> tuple[FloatArray, BoolArray]:
    """(2, rows, living states, outcomes): each state's mean and sd, and the continuous outcomes."""
    model, rows = estimate.model, len(blank.data)
    components = beliefs(estimate, blank, "filtered", 0)
    outcomes, moments = mixtures(blank, components, np.arange(rows), blank.data), []
    for mixture in outcomes:
        # The components differ in personal effects, and each has a distribution for every state.
        weights = mixture.weights.reshape(rows, -1, model.states).sum(axis=2, keepdims=True)
        each = (weights * (np.arange(model.states) == state) for state in range(model.living))
        moments.append([Mixture(own.reshape(rows, -1), mixture.parts).moments() for own in each])
    mean, variance = np.transpose(moments, (2, 3, 1, 0))
    return np.array([mean, np.sqrt(variance)]), ~np.array([m.parts.discrete for m in outcomes])
