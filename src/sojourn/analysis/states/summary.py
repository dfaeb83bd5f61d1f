"""Estimates with their intervals."""

from collections.abc import Sequence
from operator import itemgetter

import numpy as np
import pandas as pd

from sojourn.analysis.states.intervals import Quantity, delta_interval
from sojourn.arrays import FloatArray
from sojourn.inference.uncertainty.determined import determined
from sojourn.model.constraints import Scale
from sojourn.model.estimate import Estimate
from sojourn.parameters import labels


def quantiles(values: FloatArray, weights: FloatArray, levels: Sequence[float]) -> FloatArray:
    """Weighted quantiles along the first axis. They do not interpolate, so infinities are safe."""
    if (weights != weights[0]).any():
        return np.quantile(values, levels, axis=0, weights=weights, method="inverted_cdf")
    # Sorting is several times quicker than NumPy's selection of a few places.
    ordered = np.sort(values, axis=0)
    places = np.ceil(np.multiply(levels, len(values))).astype(np.int64).clip(1) - 1
    return np.where(np.isnan(ordered[-1]), np.nan, ordered[places])


def interval(
    estimate: Estimate,
    quantity: Quantity,
    scale: Scale,
    limit: int | None = None,
    effect: bool = False,
    priors: slice = slice(None),
) -> dict[str, FloatArray]:
    """Flat `estimate`, `lower` and `upper` (95%) of a function of a stack of parameters.

    They come from at most `limit` draws, or from the delta method on the given scale. All three are
    NaN where a prior or a starting value decides the value, and not the data. For an `effect`, see
    `widened`.
    """
    if estimate.uncertainty == "observed information":
        centre, lower, upper = delta_interval(estimate, quantity, scale)
    else:
        centre = quantity({name: value[None] for name, value in estimate.point.items()})[0]
        lower = upper = np.full(centre.shape, np.nan)
        if estimate.draws is not None:
            draws, weights = estimate.sets(limit)
            lower, median, upper = quantiles(quantity(draws), weights, (0.025, 0.5, 0.975))
            centre = median if estimate.uncertainty == "posterior" else centre
            if effect:
                lower, upper = widened(estimate, quantity, lower, upper)
    known, columns = (
        determined(estimate, quantity, priors),
        {"estimate": centre, "lower": lower, "upper": upper},
    )
    return {name: np.where(known, column, np.nan).ravel() for name, column in columns.items()}


def widened(
    estimate: Estimate, quantity: Quantity, lower: FloatArray, upper: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """A term's bootstrap interval, stretched to hold that from the information.

    Refits cannot show what a small group leaves open: each has the same few patients, or none.
    """
    if estimate.uncertainty != "patient bootstrap" or "spread" not in estimate.extras:
        return lower, upper
    _, least, most = delta_interval(estimate, quantity, "plain")
    return np.fmin(lower, least), np.fmax(upper, most)


def parameter_interval(estimate: Estimate, name: str) -> dict[str, FloatArray]:
    """`interval` of a parameter."""
    own = estimate.model.parameters[name]
    hazards = estimate.model.hazards
    priors = hazard_priors(estimate) if hazards and name in hazards.parameters else slice(None)
    scale = own.constraint.scale
    return interval(estimate, itemgetter(name), scale, effect=own.effect, priors=priors)


def hazard_priors(estimate: Estimate) -> slice:
    """Those by which a hazard ratio is judged.

    A course's split of noise from passing changes always leans on its priors. That widens the
    ratio's interval, and is no reason to withhold it.
    """
    return estimate.model.spans[-1]


def summary(estimate: Estimate) -> pd.DataFrame:
    """A row for each parameter, named like `transition[1,2]`, with a 95% interval if known."""
    holders = estimate.holders.items()
    parts = [parameter_interval(own, name) for name, own in holders]
    columns = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
    layout = {name: own.model.layout[name] for name, own in holders}
    return pd.DataFrame({"parameter": labels(layout)} | columns)
