"""The EM loop. One source runs compiled for short series and as plain Python for the rest."""

from typing import NamedTuple, Protocol, TypeVar

from sojourn.kernels.compile import merged, uncompiled
from sojourn.parameters import Params

Point = TypeVar("Point")

# A step cut to 1/4096 that still lowers the objective does not point uphill.
HALVINGS = 12


class Problem(Protocol[Point]):
    """Something to maximise."""

    def step(self, point: Point) -> tuple[float, Point]:
        """The objective at `point`, and the point that one iteration proposes."""

    def halfway(self, first: Point, second: Point) -> Point:
        """A point between two others."""


class Optimum(NamedTuple):
    """Where a run of an optimiser ended."""

    point: Params
    objective: float
    iterations: int
    converged: bool

    def after(self, iterations: int) -> "Optimum":
        """The same, counting those that came before the run."""
        return self._replace(iterations=self.iterations + iterations)


@merged
def iterate(
    problem: Problem[Point], start: Point, max_iter: int, tolerance: float
) -> tuple[Point, float, int, bool]:
    """Iterate until the objective gains no more than `tolerance`; 0 runs every iteration.

    A step that lowers the objective is halved. If that does not help, the run has failed.
    """
    point = start
    objective, proposal = problem.step(point)
    if not objective > -1e300:
        return point, objective, 0, False
    for iteration in range(max_iter):
        rounding = max(1e-11 * abs(objective), tolerance, 1e-11)
        reached, following = problem.step(proposal)
        for _ in range(HALVINGS):
            if reached >= objective - rounding:
                break
            proposal = problem.halfway(point, proposal)
            reached, following = problem.step(proposal)
        if not reached >= objective - rounding:
            return point, objective, iteration, False
        gain = reached - objective
        point, objective, proposal = proposal, reached, following
        if tolerance > 0 and gain <= tolerance:
            return point, objective, iteration + 1, True
    return point, objective, max_iter, False


def em(problem: Problem[Params], start: Params, max_iter: int, tolerance: float) -> Optimum:
    """`iterate` as plain Python."""
    return Optimum(*uncompiled(iterate)(problem, start, max_iter, tolerance))
