"""The multinomial logit, for moves, first states and misreadings."""

import numpy as np

from sojourn.arrays import FloatArray


def shares(weights: FloatArray) -> FloatArray:
    """Rows scaled to sum to 1."""
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def choice_moments(
    features: FloatArray,
    loadings: FloatArray,
    chance: FloatArray,
    made: FloatArray,
    at_risk: FloatArray,
) -> tuple[FloatArray, FloatArray]:
    """The score and information of a multinomial logit for the moves out of one state.

    In each case, move `m` has log-odds `features[case] @ loadings[m] @ coefficients` against
    staying, and was `made` so many times out of those `at_risk`.
    """
    used = np.flatnonzero(loadings.any(axis=(0, 1)))
    (cases, moves), size = chance.shape, loadings.shape[-1]
    linear = loadings[..., used]
    expected = at_risk[:, None] * chance
    score, information = np.zeros(size), np.zeros((size, size))
    score[used] = np.einsum("mf,mfc->c", (made - expected).T @ features, linear)
    each = (expected.T[:, None] * features.T) @ features
    mean = (chance[:, :, None] * features[:, None]).reshape(cases, -1)
    mean = mean @ linear.reshape(moves * features.shape[1], -1)
    second = np.tensordot(linear, each @ linear, axes=((0, 1), (0, 1)))
    information[np.ix_(used, used)] = second - (mean.T * at_risk) @ mean
    return score, information
