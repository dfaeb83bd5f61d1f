"""The modes of each patient's posterior.

A patient who seldom changes state leaves effect and state confounded, and so has several.
"""

from typing import NamedTuple

import numpy as np

from sojourn.arrays import FloatArray, IntArray
from sojourn.inference.integrate.nodes.integrand import Integrand

# Enough capped steps to cross any plausible range of effects.
MAX_ITER = 40

# In a standardised predictor: a longer step overshoots a log rate or log-odds.
MAX_STEP = 1.5


class Modes(NamedTuple):
    """By patient and seed: where a search ended, and the information there. Some may coincide."""

    scores: FloatArray
    precision: FloatArray


def find_modes(integrand: Integrand, chosen: IntArray, tolerance: float) -> Modes:
    """Newton's method from no effect, and from each that would keep the patient in one state.

    It ends at a step shorter than `tolerance` posterior standard deviations.
    """
    on_outcomes = any(not each.on_moves for each in integrand.personal)
    patients, states = len(chosen), integrand.prepared.model.living if on_outcomes else 1
    seeds, size = states + (states > 1), integrand.size
    patient, seed = chosen.repeat(seeds), np.tile(np.arange(seeds), patients)
    scores, precision = np.zeros((len(seed), size)), np.empty((len(seed), size, size))
    stages = [(np.flatnonzero(seed < states), True)] * (states > 1) + [
        (np.arange(len(seed)), False)
    ]
    for going, pinned in stages:
        for _ in range(MAX_ITER):
            gradient, information = integrand.newton_terms(
                patient[going], scores[going], seed[going] if pinned else None
            )
            step = np.linalg.solve(information, gradient[..., None])[..., 0]
            longest = np.abs(step * integrand.spread[patient[going]]).max(axis=1, initial=MAX_STEP)
            scores[going] += step * (MAX_STEP / longest)[:, None]
            precision[going] = information
            going = going[(step * gradient).sum(axis=1) > (1.0 if pinned else tolerance**2)]
            if not len(going):
                break
    return Modes(scores.reshape(patients, seeds, size), precision.reshape(-1, seeds, size, size))
