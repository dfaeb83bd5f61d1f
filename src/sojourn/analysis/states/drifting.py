"""How far a diary's level drifted, and whether drift or switching carries its variation."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from sojourn.analysis.states.summary import quantiles
from sojourn.arrays import FloatArray
from sojourn.data.cohort import Cohort
from sojourn.inference.beliefs import beliefs
from sojourn.model.estimate import Estimate
from sojourn.model.latents.drift import Drift
from sojourn.model.prepared import Prepared
from sojourn.parameters import Params, stack

# Enough to place the ends of a 95% interval to about a seventh of an sd.
DRAWS = 400


@dataclass(frozen=True, eq=False, kw_only=True)
class Drifting:
    """The slow change in a model's level.

    Attributes:
        level: The time column, and `estimate`, `lower`, `upper` of the factor on every rate.
        ratio: The last level over the first, with its 95% interval in `lower` and `upper`.
        share: Of the variance of the log rate, the part that drift carries. States carry the rest.
    """

    level: pd.DataFrame
    ratio: float
    lower: float
    upper: float
    share: float

    @property
    def wins(self) -> bool:
        """Whether the diary's variation is drift more than it is switching."""
        return self.share > 0.5


def drifting(estimate: Estimate, diary: Cohort) -> Drifting | None:
    """The fitted drift over a diary, or None for a model without any."""
    emission, drift = estimate.model.emission, estimate.model.drift
    if drift is None:
        return None
    prepared = Prepared(estimate.model, diary)
    sets, shares = [], []
    for params, inner in beliefs(estimate, prepared, "smoothed", DRAWS):
        sets.append(params)
        shares.append(diary.observed @ prepared.by_state(inner) / diary.observations)
    draws, joint = stack(sets), np.array(shares)
    weights = joint.sum(axis=1)
    paths = _paths(drift, draws, diary)
    between = _variance(np.maximum(emission.level(draws), -60), joint / weights[:, None])
    within = paths[:, diary.observed].var(axis=1)
    share = quantiles(within / np.maximum(within + between, 1e-300), weights, [0.5])[0]
    band = np.exp(quantiles(paths, weights, (0.5, 0.025, 0.975)))
    ratio, lower, upper = np.exp(
        quantiles(paths[:, -1] - paths[:, 0], weights, (0.5, 0.025, 0.975))
    )
    return Drifting(
        level=diary.keys().assign(estimate=band[0], lower=band[1], upper=band[2]),
        ratio=float(ratio),
        lower=float(lower),
        upper=float(upper),
        share=float(share),
    )


def _paths(drift: Drift, draws: Params, diary: Cohort) -> FloatArray:
    """(draws, rows): what the drift adds to the log rate."""
    period = drift.period(diary)
    if drift.latent:
        return draws["drift"][:, period // drift.every]
    return draws["trend"] @ drift.curve(period).T


def _variance(values: FloatArray, shares: FloatArray) -> FloatArray:
    centred = values - (shares * values).sum(axis=1, keepdims=True)
    return np.asarray((shares * centred**2).sum(axis=1))
