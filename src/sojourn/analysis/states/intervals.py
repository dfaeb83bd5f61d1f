"""95% intervals by the delta method, on a scale that keeps them within range."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy import special

from sojourn.arrays import BoolArray, FloatArray
from sojourn.inference.uncertainty.information import standard_error
from sojourn.model.constraints import Scale
from sojourn.model.estimate import Estimate
from sojourn.parameters import Params

# Takes a stack of parameters.
Quantity: TypeAlias = Callable[[Params], FloatArray]

NORMAL_975 = 1.959963984540054


def delta_interval(
    estimate: Estimate, quantity: Quantity, scale: Scale
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The value with its lower and upper limits, which are NaN if the data do not determine it.

    A value that the model fixes is its own limits.
    """
    value = quantity({name: array[None] for name, array in estimate.point.items()})[0]
    logged = _logged(value, scale)

    def linked(params: Params) -> FloatArray:
        values = quantity(params)
        with np.errstate(divide="ignore", invalid="ignore"):
            if scale == "logit":
                return np.asarray(special.logit(np.clip(values, 0, 1)))
            return np.where(logged, np.log(np.abs(values)), values)

    reach = NORMAL_975 * standard_error(estimate, linked)
    with np.errstate(over="ignore", invalid="ignore"):
        if scale == "logit":
            ends = [special.expit(special.logit(value) + side * reach) for side in (-1, 1)]
        else:
            ends = [np.where(logged, value * np.exp(s * reach), value + s * reach) for s in (-1, 1)]
    fixed = _fixed(estimate, quantity, value) if np.isnan(reach).any() else False
    return value, *(np.where(fixed, value, end(*ends)) for end in (np.minimum, np.maximum))


def _logged(value: FloatArray, scale: Scale) -> BoolArray:
    square = value.ndim > 1 and value.shape[-1] == value.shape[-2]
    # Variances by state and outcome can be square too, but they are not symmetric.
    if scale == "covariance" and square and np.allclose(value, value.mT, atol=0):
        return np.broadcast_to(np.eye(value.shape[-1], dtype=bool), value.shape)
    return np.full(value.shape, scale in ("signed", "covariance"))


def _fixed(estimate: Estimate, quantity: Quantity, value: FloatArray) -> BoolArray:
    """Where the value stays the same even if estimates on a boundary are moved well off it."""
    model = estimate.model
    elsewhere = np.clip(model.pack(estimate.point), -5, 5)
    elsewhere += 0.3 * np.sin(np.arange(1, len(elsewhere) + 1))
    other = quantity(model.unpack(elsewhere[None]))[0]
    return np.asarray(np.isclose(other, value, rtol=1e-12, atol=0))
