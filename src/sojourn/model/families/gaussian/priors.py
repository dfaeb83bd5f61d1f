"""The priors of a Gaussian model, in standard units."""

from dataclasses import dataclass

import numpy as np

from sojourn.arrays import FloatArray
from sojourn.model.families.gaussian.rows import Standard
from sojourn.model.families.gaussian.structure import Structure
from sojourn.model.families.gaussian.updates import disparity


@dataclass(frozen=True, eq=False, kw_only=True)
class Priors:
    """What the fit maximises along with the likelihood.

    Attributes:
        penalty: (terms, outcomes): the prior precision of each state's coefficients. The states
            divide that of a shared one between them.
        shrinkage: The rows' worth of pooled covariance that each state is given.
        fixed_sd: (personal terms, outcomes): the sd of personal effects, if it is not learned.
        common_sd: Whether all outcomes have one sd for each personal term, in the user's units.
        relevance: Whether the fit is to learn the terms' `penalty`.
    """

    penalty: FloatArray
    shrinkage: float
    fixed_sd: FloatArray | None = None
    common_sd: bool = False
    relevance: bool = False

    def log_density(self, standard: Standard) -> float:
        """Up to a constant."""
        ridge = 0.5 * float((self.penalty * standard.coefficients**2).sum())
        return -ridge - (self.shrinkage and self.shrinkage * disparity(standard.noise))

    def personal_sd(
        self, form: Structure, sd: FloatArray, squares: FloatArray, resolved: FloatArray
    ) -> FloatArray:
        """MacKay's update: the effects' sum of squares over how many the data have resolved.

        It has EM's fixed points, and nears an sd of 0 geometrically where EM crawls. It stops just
        short of 0, from where no later iteration could bring it back.
        """
        if self.fixed_sd is not None:
            return self.fixed_sd
        unit = form.effect_unit**2
        least = np.broadcast_to(1e-4 * form.scales.floor, unit.shape)
        if self.common_sd:
            squares = (squares * unit).mean(axis=1, keepdims=True) / unit
            least = (least * unit).min(axis=1, keepdims=True) / unit
            resolved = resolved.mean(axis=1, keepdims=True)
        variance = np.clip(squares / np.maximum(resolved, 1e-12), sd**2 / 4, 100 * sd**2)
        return np.sqrt(np.maximum(variance, least))
