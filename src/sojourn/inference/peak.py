"""The shape of the log-likelihood around an estimate, in the packed space."""

import numpy as np

from sojourn.arrays import FloatArray
from sojourn.inference.blocks import Blocks
from sojourn.inference.partitions import Patients
from sojourn.inference.quadrature.marginal import Marginal
from sojourn.inference.surface import Packing, survey
from sojourn.model.model import Model
from sojourn.parallel import parallel_map
from sojourn.parameters import Params

NUDGE = 1e-5
QUADRATURE_NUDGE = 1e-2  # well above the quadrature's own error
# A standard error above 10 on a log or standardised scale: the data do not bound that direction.
FLAT = 1e-2
# The least eigenvalue of the information, scaled to a unit diagonal, that is far from 0.
SINGULAR = 0.02
# The standard error from which a direction is not trusted to be quadratic.
WEAK = 0.8
SHARES = tuple(0.7**shrinks for shrinks in range(10))


class Peak:
    """The objective at offsets from one point, with any personal effects integrated out."""

    def __init__(self, model: Model, data: Patients, point: Params) -> None:
        self.problem = Marginal(model, data) if model.emission.personal else Blocks(model, data)
        self.packing = Packing(model, point)
        self.centre = self.packing.pack(point)

    def _slope(self, offset: FloatArray) -> tuple[float, FloatArray]:
        point = self.packing.unpack(self.centre + offset)
        with np.errstate(all="ignore"):
            if isinstance(self.problem, Marginal):
                objective, _, gradient = self.problem.slope(point)
            else:
                objective, gradient, _ = survey(self.problem, point, propose=False)
        return objective, gradient

    def _gradients(self, offsets: FloatArray) -> FloatArray:
        slopes = parallel_map(self._slope, list(offsets), "Standard errors")
        return np.reshape([gradient for _, gradient in slopes], offsets.shape)

    def information(self) -> FloatArray:
        """Minus the Hessian, from differences of the exact gradient.

        One-sided differences do for a matrix that is far from singular, at half the cost.
        """
        nudge = QUADRATURE_NUDGE if isinstance(self.problem, Marginal) else NUDGE
        nudges = nudge * np.eye(len(self.centre))
        above = self._gradients(nudges)
        if nudge == NUDGE:
            matrix = _symmetric(self._slope(0 * self.centre)[1] - above) / nudge
            margin = np.diag(SINGULAR * np.abs(np.diag(matrix)) + 10 * FLAT)
            if np.isfinite(matrix).all() and (np.linalg.eigvalsh(matrix - margin) > 0).all():
                return matrix
        return _symmetric(self._gradients(-nudges) - above) / (2 * nudge)

    def reach(self, error: FloatArray) -> float:
        """The share of a standard error that draws may take on this side.

        Along a weak direction, such as a rare move's log rate, the likelihood can fall away far
        faster than its curvature says, and draws from out there would swamp a forecast.
        """
        if np.linalg.norm(error) < WEAK:
            return 1.0
        least = self._slope(0 * error)[0] - 3  # a normal curve falls by 2 in two standard errors
        fitting = (share for share in SHARES if self._slope(2 * share * error)[0] >= least)
        return next(fitting, SHARES[-1])


def _symmetric(matrix: FloatArray) -> FloatArray:
    return np.asarray((matrix + matrix.T) / 2)
