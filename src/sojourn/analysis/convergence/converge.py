"""Sampling for as long as convergence takes."""

from dataclasses import replace

from sojourn.analysis.convergence.diagnose import has_converged
from sojourn.data.cohort import Cohort
from sojourn.inference.gibbs import Sampling, sample
from sojourn.model.estimate import Estimate
from sojourn.model.model import Model

UNCONVERGED = "The chains have not converged: see diagnose(). Raise `thin`, or use fewer states."


def sample_until_converged(model: Model, data: Cohort, plan: Sampling, tries: int = 3) -> Estimate:
    """Sample, and while the diagnostics fail sample again with chains four times as long."""
    for _ in range(tries):
        estimate = sample(model, data, plan)
        if has_converged(estimate):
            return estimate
        plan = replace(plan, thin=4 * plan.thin, warmup=4 * plan.warmup)
    return replace(estimate, converged=False)
