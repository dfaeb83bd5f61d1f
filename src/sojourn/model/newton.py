"""The damped Newton step that stands for an M-step with no closed form."""

import numpy as np

from sojourn.arrays import FloatArray

# In free coordinates, which are logs or standardised: beyond it a quadratic model is no guide.
MAX_STEP = 2.0


def capped(step: FloatArray) -> FloatArray:
    """Each step along the last axis, shortened so that no coordinate moves by over MAX_STEP."""
    return np.asarray(step * MAX_STEP / np.abs(step).max(-1, initial=MAX_STEP, keepdims=True))


def newton_step(score: FloatArray, information: FloatArray, ridge: FloatArray) -> FloatArray:
    """The ascent for each (..., size) `score`, with `ridge` added to the information's diagonal.

    Levenberg damping by the score keeps a coefficient that runs to a boundary from holding back
    the others, and vanishes at the optimum.
    """
    system = information.copy()
    diagonal = np.einsum("...ii->...i", system)
    diagonal += 1e-10 * diagonal + 1e-12 + ridge + np.abs(score) / MAX_STEP
    return capped(np.asarray(np.linalg.solve(system, score[..., None])[..., 0], dtype=float))
