"""EM with Nesterov's momentum, restarted whenever it overshoots (O'Donoghue and Candès, 2015).

With many states EM spends most of its time on plateaus, where the objective is not concave and a
quasi-Newton method learns nothing. Momentum crosses them in about a third of the iterations.
"""

import numpy as np

from sojourn.inference.objective import Objective
from sojourn.inference.optimise.em import Optimum, em
from sojourn.parameters import Params

# In free coordinates, each of which is held back alone: a probability on its way to 0 moves by
# about this much in every iteration, and should neither slow the rest nor arrive too soon.
MOST_MOMENTUM = 0.5


def em_with_momentum(problem: Objective, start: Params, max_iter: int, tolerance: float) -> Optimum:
    """As `em`. It ends on a plain step, as only EM's update knows of bounds such as a least sd."""
    model, (value, proposal) = problem.model, problem.step(start)
    plain, run = Optimum(start, value, 0, False), 0
    if value == -np.inf:
        return plain
    before = here = model.pack(proposal)
    for iteration in range(1, max_iter + 1):
        point, run = proposal, run if iteration < max_iter else 0
        with np.errstate(all="ignore"):
            try:
                if run:
                    push = np.clip(run / (run + 3) * (here - before), -MOST_MOMENTUM, MOST_MOMENTUM)
                    point = model.unpack(here + push)
                reached, following = problem.step(point)
                packed = model.pack(following)
            except np.linalg.LinAlgError:  # a trial point may be numerically singular
                reached = -np.inf
        if run and not reached > value:
            run = 0
            continue
        if not run:
            if not reached >= plain.objective - tolerance:  # this step needs halving
                return em(problem, plain.point, max_iter - iteration, tolerance).after(iteration)
            plain = Optimum(point, reached, iteration, abs(reached - value) <= tolerance)
            if plain.converged:
                break
        run = run + 1 if abs(reached - value) > tolerance else 0
        value, proposal, before, here = reached, following, here, packed
    return plain
