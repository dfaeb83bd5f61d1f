"""Uncertainty from the observed information: minus the objective's Hessian at its maximum."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from sojourn.arrays import FloatArray
from sojourn.errors import ModelError
from sojourn.inference.objective import Objective
from sojourn.inference.partitions import Patients
from sojourn.inference.weighted import score_moments, score_variance
from sojourn.model.estimate import Estimate
from sojourn.model.model import Model
from sojourn.parallel import parallel_map
from sojourn.parameters import Params, total
from sojourn.wording import Message

DRAWS = 1000
# Each parameter costs a gradient or two: at most, and where the information is taken unasked.
MOST_PARAMETERS, CHEAP_PARAMETERS = 1000, 150
# The step of the delta method's differences, in standard errors.
STEP = 1e-5
# That of each patient's score: over the integrators' error, and short for the weakest direction.
SCORE_STEP = 0.02
# A standard error above 10 on a log or standardised scale: the data do not bound that direction.
FLAT = 1e-2
# The least eigenvalue of the information, scaled to a unit diagonal, that is far from 0.
SINGULAR = 0.02
# The standard error from which a direction is not trusted to be quadratic, and the shares of it
# that are then tried. At 0.8 an interval spans a factor of 20, and ten shares reach down to 4%.
WEAK, SHARES = 0.8, tuple(0.7**power for power in range(10))

BOUNDARY = Message(
    "Some estimates lie on a boundary, such as a probability of 0, or are not determined by the "
    "data. They have no interval, and other intervals take them as exact. Use {--bootstrap} to "
    "allow for them."
)
NO_MAXIMUM = Message(
    "The fit is not at a peak of the likelihood, so the observed information gives no intervals. "
    "Try more starts or fewer states, or use {--bootstrap}."
)


def require_information(model: Model) -> None:
    """Refuse a model for which the information cannot be had."""
    if model.size > MOST_PARAMETERS:
        raise ModelError(
            f'intervals="information" takes at most {MOST_PARAMETERS:,} parameters. Use bootstrap=.'
        )


def is_routine(estimate: Estimate) -> bool:
    """Whether a fit gets these intervals unasked: in continuous time, where they are cheap.

    A risk is never given without one.
    """
    model = estimate.model
    if model.hazards and estimate.converged and model.size <= MOST_PARAMETERS:
        return True
    return model.transition.continuous and is_cheap(estimate)


def is_cheap(estimate: Estimate) -> bool:
    """Whether these intervals can be had at about the cost of the fit."""
    model = estimate.model
    return estimate.converged and not model.personal and model.size <= CHEAP_PARAMETERS


class Neighbourhood:
    """The objective at displacements from an estimate, in the packed space.

    Under restrictions its gradient is the Lagrangian's, whose curvature allows for theirs.
    """

    def __init__(self, estimate: Estimate, data: Patients) -> None:
        self.model, self.objective = estimate.model, Objective(estimate.model, data)
        self.centre, self.restrictions = self.model.pack(estimate.point), self.model.restrictions
        self.multipliers: FloatArray | None = None
        if self.restrictions:
            across = self.restrictions.jacobian(self.centre).T
            self.multipliers = np.asarray(
                np.linalg.lstsq(across, self._gradient(0 * self.centre))[0], float
            )

    def point(self, displacement: FloatArray) -> Params:
        """The parameters there, or nearby where any restrictions hold. Also for a stack."""
        vector = self.centre + displacement
        return self.model.unpack(self.restrictions.nearest(vector) if self.restrictions else vector)

    def _value(self, displacement: FloatArray) -> float:
        with np.errstate(all="ignore"):
            return self.objective.evaluate(self.point(displacement)).value

    def _gradient(self, displacement: FloatArray) -> FloatArray:
        with np.errstate(all="ignore"):
            point = self.model.unpack(self.centre + displacement)
            gradient = self.objective.gradient(self.objective.evaluate(point))
        if self.restrictions and self.multipliers is not None:
            gradient -= self.multipliers @ self.restrictions.jacobian(self.centre + displacement)
        return gradient

    def _gradients(self, displacements: FloatArray) -> FloatArray:
        found = parallel_map(self._gradient, list(displacements), "Standard errors")
        return np.reshape(found, displacements.shape)

    def information(self, directions: FloatArray) -> FloatArray:
        """Along these orthonormal rows, from differences of the gradient.

        Where that is exact, one-sided differences do but along the axes that are nearly singular.
        """
        step = self.objective.integrator.difference

        def gradients(along: FloatArray) -> FloatArray:
            return np.asarray(self._gradients(step * along @ directions) @ directions.T / step)

        above = gradients(every := np.eye(len(directions)))
        if not self.objective.integrator.resolution:
            matrix = _symmetric(gradients(0 * every[:1]) - above)
            if (weak := _weak_axes(matrix)) is not None:
                change = (gradients(-weak) - gradients(weak)) / 2 - weak @ matrix
                within = _symmetric(change @ weak.T)
                return np.asarray(matrix + _symmetric(weak.T @ (2 * change - within @ weak)))
        return _symmetric(gradients(-every) - above) / 2

    def trusted_share(self, error: FloatArray) -> float:
        """The share of a standard error that draws may take on this side.

        Along a weak direction, such as a rare move's log rate, the likelihood can fall away far
        faster than its curvature says, and draws from out there would swamp a forecast.
        """
        if np.linalg.norm(error) < WEAK:
            return 1.0
        least = self._value(0 * error) - 3  # a normal curve falls by 2 in two standard errors
        return next((x for x in SHARES if self._value(2 * x * error) >= least), SHARES[-1])

    def axes(self, directions: FloatArray) -> dict[str, FloatArray] | None:
        """`spread`, a row one standard error long for each determined axis, and `flat`, the rest.

        None if this is no maximum.
        """
        if self.restrictions:
            directions = self.restrictions.tangents(self.centre, directions)
        information = self.information(directions)
        if not np.isfinite(information).all():
            return None
        curvature, axes = np.linalg.eigh(information)
        noise = 100 * self.objective.integrator.resolution
        if curvature.min(initial=0) < -FLAT - noise:
            return None
        firm, axes = curvature > FLAT, axes.T @ directions
        spread = axes[firm] / np.sqrt(curvature[firm, None])
        weighted = self.model.mean_weight and len(spread)
        return {"spread": self._sandwich(spread) if weighted else spread, "flat": axes[~firm]}

    def _sandwich(self, spread: FloatArray) -> FloatArray:
        """For sampling weights: by how much patients' weighted scores vary along these axes."""
        points = [self.point(SCORE_STEP * axis) for axis in (*spread, *-spread)]
        moments = self.objective.each(partial(score_moments, self.objective.integrator, points))
        precision = self.model.penalty_moments(self.model.unpack(self.centre))[1]
        variance = score_variance(total(moments), 2 * SCORE_STEP) + spread * precision @ spread.T
        sizes, axes = np.linalg.eigh(variance)
        return np.asarray(np.sqrt(sizes.clip(0))[:, None] * axes.T @ spread)


def _symmetric(matrix: FloatArray) -> FloatArray:
    return np.asarray((matrix + matrix.T) / 2)


def _weak_axes(matrix: FloatArray) -> FloatArray | None:
    """Orthonormal rows that span where it is nearly singular. None if that is most of it."""
    if not np.isfinite(matrix).all():
        return None
    scale = np.sqrt(np.abs(np.diag(matrix)) + 10 * FLAT / SINGULAR)
    curvature, axes = np.linalg.eigh(matrix / np.outer(scale, scale))
    weak = axes[:, curvature < SINGULAR] / scale[:, None]
    return np.linalg.qr(weak)[0].T if 2 * weak.shape[1] < len(matrix) else None


def with_information(estimate: Estimate, data: Patients) -> Estimate:
    """The estimate with draws from the normal approximation, and its axes in `extras`."""
    model, around = estimate.model, Neighbourhood(estimate, data)
    if (axes := around.axes(np.eye(model.size))) is None:
        return replace(estimate, notes=(*estimate.notes, NO_MAXIMUM))
    spread = axes["spread"]
    normal = np.random.default_rng([estimate.seed or 0, 3]).standard_normal((DRAWS, len(spread)))
    up, down = ([around.trusted_share(row) for row in side * spread] for side in (1, -1))
    draws = around.point((normal * np.where(normal > 0, up, down)) @ spread)
    # A state in which no record starts is a boundary too ordinary to warn of.
    empty = int((model.transition.initial(estimate.point)[: model.living] < 1e-4).sum())
    ordinary = empty if len(model.transition.corners()) > 1 else 0
    return replace(
        estimate,
        draws={name: draws[name][None] for name in model.layout},
        uncertainty="observed information",
        extras=estimate.extras | axes,
        notes=(*estimate.notes, BOUNDARY) if len(axes["flat"]) > ordinary else estimate.notes,
    )


def slopes(
    estimate: Estimate, function: Callable[[Params], FloatArray], directions: FloatArray
) -> FloatArray:
    """(directions, ...): those of a function of a stack of parameters."""
    model, steps = estimate.model, STEP * np.concatenate([directions, -directions])
    above, below = np.split(function(model.unpack(model.pack(estimate.point) + steps)), 2)
    with np.errstate(invalid="ignore"):
        return np.asarray((above - below) / (2 * STEP))


def standard_error(estimate: Estimate, function: Callable[[Params], FloatArray]) -> FloatArray:
    """The delta method for a function of a stack of parameters. NaN where it is not determined."""
    spread, flat = estimate.extras["spread"], estimate.extras["flat"]
    found = slopes(estimate, function, np.concatenate([spread, flat]))
    error, loose = (np.linalg.norm(part, axis=0) for part in np.split(found, [len(spread)]))
    # A flat direction's own standard error is at least 10, so even a small slope along it matters.
    return np.where(loose <= 0.02 * error + 1e-8, error, np.nan)
