"""Which state each row was in."""

from functools import partial

import numpy as np
import pandas as pd

from sojourn.analysis.patients import by_block
from sojourn.arrays import FloatArray
from sojourn.data.cohort import Cohort
from sojourn.errors import DataError
from sojourn.inference.beliefs import Kind, decoded, mean_belief
from sojourn.model.estimate import Estimate

POSTERIOR_DRAWS = 4000  # a probability is then within 0.01 of its limit


def state_probabilities(
    estimate: Estimate, data: Cohort, kind: Kind = "smoothed", draws: int = POSTERIOR_DRAWS
) -> FloatArray:
    """(rows, states), averaged over a posterior and otherwise at the point estimate."""
    function = partial(mean_belief, kind=kind, draws=_used(estimate, draws))
    return np.concatenate(by_block(function, estimate, data, "Decoding")).clip(max=1.0)


def _used(estimate: Estimate, draws: int) -> int:
    return draws if estimate.uncertainty == "posterior" else 0


def decode(estimate: Estimate, data: Cohort, kind: Kind = "smoothed") -> pd.DataFrame:
    """Each row's `state` and its probabilities `p_1`...`p_K`.

    Smoothed, `state` is the Viterbi path. Otherwise it is the likeliest state given the past.
    """
    if kind not in ("smoothed", "filtered", "predicted"):
        raise DataError(f'`kind` must be "smoothed", "filtered" or "predicted", not {kind!r}.')
    if kind == "smoothed":
        function = partial(decoded, draws=_used(estimate, POSTERIOR_DRAWS))
        parts = zip(*by_block(function, estimate, data, "Decoding"), strict=True)
        path, probability = (np.concatenate(part) for part in parts)
        probability.clip(max=1.0, out=probability)
    else:
        probability = state_probabilities(estimate, data, kind)
        path = probability.argmax(axis=1)
    columns = {f"p_{state}": column for state, column in enumerate(probability.T, start=1)}
    return data.keys({"state": path + 1} | columns)
