"""The mixed model for repeated measures: a regression at each visit, with any covariance."""

from typing import NamedTuple

import numpy as np

from sojourn.analysis.trial.arms import Contrast
from sojourn.analysis.trial.regression import MOST_LEVERAGE
from sojourn.arrays import BoolArray, FloatArray

TOLERANCE, MOST_ITERATIONS = 1e-6, 200
# Added to the variances, as a share of the total, so that a visit without any can be weighed.
RIDGE = 1e-8
ROUNDING = 1e-10


class Means(NamedTuple):
    """Adjusted means of (arms, visits), and two covariances of them, flattened.

    Attributes:
        robust: The sandwich, with Mancl and DeRouen's correction: HC3 for whole patients.
        modelled: The one that the fitted covariance of visits implies. It gives steadier weights.
    """

    means: FloatArray
    robust: FloatArray
    modelled: FloatArray
    df: int

    def against_control(self, arm: int) -> FloatArray:
        """The matrix that gives an arm's difference from the control at each visit."""
        arms, visits = map(np.eye, self.means.shape)
        return np.asarray(np.kron(arms[arm] - arms[0], visits), dtype=float)

    def inflation(self, spare: int) -> float:
        """Rao's factor on a variance, for a curve with `spare` fewer parameters than means.

        Its weights come from an estimated covariance, which both adds error and hides some.
        """
        left = self.df - spare
        return self.df * (self.df - 1) / (left * (left - 1)) if left > 1 else np.nan

    def contrast(self, weights: FloatArray, spare: int = 0) -> Contrast:
        """A weighted sum of the means."""
        variance = float(weights @ self.robust @ weights) * self.inflation(spare)
        return Contrast.wald(float(weights @ self.means.ravel()), variance, self.df - spare)


def repeated_measures(values: FloatArray, design: FloatArray, arms: int) -> Means:
    """Maximum likelihood for (patients, visits) values that are missing at random, by ECM.

    The design's first columns are indicators of the `arms`, and the rest are centred.
    """
    some = ~np.isnan(values).all(axis=1)
    values, design = values[some], design[some]
    (patients, visits), terms = values.shape, design.shape[1]
    centre, scale = np.nanmean(values), np.nanstd(values) or 1.0
    scaled = np.nan_to_num((values - centre) / scale)
    patterns, pattern, sizes = np.unique(
        ~np.isnan(values), axis=0, return_inverse=True, return_counts=True
    )
    squares = np.zeros((len(patterns), terms, terms))
    np.add.at(squares, pattern, design[:, :, None] * design[:, None])
    covariance = np.eye(visits)
    for _ in range(MOST_ITERATIONS):
        precision = _precisions(covariance, patterns)
        own = precision[pattern]
        information = np.tensordot(squares, precision, (0, 0)).transpose(0, 2, 1, 3)
        # A stratum may have nobody left at a late visit.
        inverse = np.linalg.pinv(information.reshape(terms * visits, -1), 1e-12, hermitian=True)
        score = design.T @ np.matvec(own, scaled)
        coefficients = (inverse @ score.ravel()).reshape(terms, visits)
        weighted = np.matvec(own, scaled - design @ coefficients)
        change = weighted.T @ weighted - np.tensordot(sizes, precision, 1)
        change = covariance @ change @ covariance / patients
        # Rounding would otherwise leave an asymmetry that grows with each iteration.
        covariance = covariance + (change + change.T) / 2 + RIDGE * np.eye(visits)
        if np.abs(change).max() < TOLERANCE:
            break
    spread = np.tensordot(design, inverse.reshape(terms, visits, terms, visits), 1)
    leverage = own @ np.einsum("nvtw,nt->nvw", spread, design)
    corrected = np.linalg.solve(np.eye(visits) - MOST_LEVERAGE * leverage, weighted[..., None])
    influence = np.einsum("nv,nvtw->ntw", corrected[..., 0], spread[:, :, :arms])
    # Where the baseline predicts every value, what is left is rounding, and no ground for a test.
    influence = scale * (influence * (np.abs(influence) > ROUNDING)).reshape(patients, -1)
    return Means(
        centre + scale * coefficients[:arms],
        influence.T @ influence,
        scale**2 * inverse[: arms * visits, : arms * visits],
        int(sizes @ patterns[:, -1]) - terms,
    )


def _precisions(covariance: FloatArray, patterns: BoolArray) -> FloatArray:
    """The inverse of each pattern's block of seen visits, with zeros for the others."""
    both = patterns[:, :, None] & patterns[:, None]
    return np.asarray(np.linalg.inv(np.where(both, covariance, np.eye(len(covariance)))) * both)
