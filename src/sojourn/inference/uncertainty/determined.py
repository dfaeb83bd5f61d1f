"""Whether the data determine a quantity, or a prior or a starting value does."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sojourn.arrays import BoolArray, FloatArray
from sojourn.inference.partitions import Patients
from sojourn.inference.uncertainty.information import CHEAP_PARAMETERS, Neighbourhood, slopes
from sojourn.model.estimate import Estimate
from sojourn.parameters import Params

# The prior decides an estimate if it supplies over this share of the precision, and if doubling
# its width would move an end of the 95% interval by over this many standard errors. Less than a
# tenth narrows an interval by under 5%, and half an error is where 95% coverage falls to 92%.
PRIOR_SHARE, PRIOR_SHIFT = 0.1, 0.5
# A quantity rests on a starting value if a unit step in free coordinates that the data say nothing
# of changes it by this share, enough to show in its second figure. Along a flat direction, one that
# prints as 0 has been driven there by the data.
CHANGE, BOUNDARY = 0.05, 1e-4


def with_axes(estimate: Estimate, data: Patients, moves_only: bool = False) -> Estimate:
    """A fit with priors on effects, with the information that `determined` needs in `extras`.

    A bootstrap cannot tell: where no patient of a group had an event, no refit has one either.
    A large model's is taken for its moves alone, the effects on which are the weakest.
    """
    model = estimate.model
    penalised, chosen = (
        np.zeros(model.size, bool),
        np.full(model.size, model.size <= CHEAP_PARAMETERS and not moves_only),
    )
    chosen[model.spans[model.pieces.index(model.transition)]] = True
    for each, place in model.coordinates:
        penalised[place] = each.effect
    if not (penalised & chosen).any():
        return estimate
    axes = Neighbourhood(estimate, data).axes(np.eye(model.size)[chosen])
    return replace(estimate, extras=estimate.extras | (axes or {}))


def determined(
    estimate: Estimate, quantity: Callable[[Params], FloatArray], priors: slice = slice(None)
) -> BoolArray:
    """For each cell of a function of a stack of parameters. Only these `priors` are judged."""
    model, extras = estimate.model, estimate.extras
    value = quantity({name: array[None] for name, array in estimate.point.items()})[0]
    found, error = np.ones(value.shape, bool), np.zeros(value.shape)
    if not {"spread", "unseen"} & set(extras):
        return found
    gradient, precision = moments = np.zeros((2, model.size))
    moments[:, priors] = np.array(model.penalty_moments(estimate.point))[:, priors]
    if len(spread := extras.get("spread", np.empty((0, model.size)))):
        # In the axes' own coordinates, where the information is the identity.
        slope = np.nan_to_num(slopes(estimate, quantity, spread), posinf=0, neginf=0)
        if model.restrictions:  # what they fix has only the slope of its rounding
            slope *= np.linalg.norm(slope, axis=0) > 1e-8 * np.abs(value) + 1e-12
        error = np.linalg.norm(slope, axis=0)
        unit = slope / np.maximum(error, 1e-300)
        share = (unit * np.tensordot(spread * precision @ spread.T, unit, 1)).sum(axis=0)
        shift = 2 * np.abs(np.tensordot(spread @ (gradient * (precision > 0)), unit, 1))
        found &= (share < PRIOR_SHARE) | (np.log(2) * (shift + 1.96 * share) < PRIOR_SHIFT)

    def rests_on(directions: FloatArray) -> BoolArray:
        with np.errstate(all="ignore"):
            moved = np.abs(quantity(model.unpack(model.pack(estimate.point) + directions)) - value)
            return np.asarray((moved > CHANGE * np.abs(value) + error / 4).any(axis=0))

    if len(extras.get("flat", ())):
        found &= ~rests_on(extras["flat"]) | (np.abs(value) < BOUNDARY)
    if "unseen" in extras:
        # One direction will do for all, if no two of its coordinates are alike.
        found &= ~rests_on(extras["unseen"][None] * np.linspace(0.5, 1, model.size))
    return found
