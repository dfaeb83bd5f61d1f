"""Estimates with their intervals."""

from collections.abc import Sequence
from itertools import product
from operator import itemgetter

import numpy as np
import pandas as pd

from sojourn.analysis.states.intervals import Quantity, delta_interval
from sojourn.arrays import FloatArray
from sojourn.model.constraints import Scale
from sojourn.model.estimate import Estimate


def quantiles(values: FloatArray, weights: FloatArray, levels: Sequence[float]) -> FloatArray:
    """Weighted quantiles along the first axis. They do not interpolate, so infinities are safe."""
    equal = bool((weights == weights[0]).all())
    chosen = None if equal else weights
    return np.quantile(values, levels, axis=0, weights=chosen, method="inverted_cdf")


def interval(
    estimate: Estimate, quantity: Quantity, scale: Scale, limit: int | None = None
) -> dict[str, FloatArray]:
    """Flat `estimate`, `lower` and `upper` (95%) of a function of a stack of parameters.

    They come from at most `limit` draws, or from the delta method on the given scale.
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
    return {"estimate": centre.ravel(), "lower": lower.ravel(), "upper": upper.ravel()}


def parameter_interval(estimate: Estimate, name: str) -> dict[str, FloatArray]:
    """`interval` of a parameter."""
    return interval(estimate, itemgetter(name), estimate.model.parameters[name].constraint.scale)


def summary(estimate: Estimate) -> pd.DataFrame:
    """A row for each parameter, named like `transition[1,2]`, with a 95% interval if known."""
    tables = []
    for name, axes in estimate.model.layout.items():
        cells = [",".join(map(str, cell)) for cell in product(*axes.values())]
        labels = [f"{name}[{cell}]" if axes else name for cell in cells]
        columns = parameter_interval(estimate, name)
        tables.append(pd.DataFrame({"parameter": labels} | columns))
    return pd.concat(tables, ignore_index=True)
