"""Sampling for as long as convergence takes."""

from dataclasses import replace

from sojourn.analysis.convergence.diagnose import has_converged
from sojourn.data.cohort import Cohort
from sojourn.inference.sample import gibbs, nuts
from sojourn.inference.sample.plan import Sampling
from sojourn.model.estimate import Estimate
from sojourn.model.model import Model

UNCONVERGED = "The chains have not converged: see diagnose(). Raise `thin`, or use fewer states."


def usual_plan(model: Model) -> Sampling:
    """That of the sampler which the model gets."""
    return Sampling() if "gibbs" in model.offers else nuts.PLAN


def sample(model: Model, data: Cohort, plan: Sampling) -> Estimate:
    """By Gibbs sampling where the pieces offer it, and otherwise by the No-U-Turn sampler."""
    engine = gibbs.sample if "gibbs" in model.offers else nuts.sample
    return engine(model, data, plan)


def sample_until_converged(model: Model, data: Cohort, plan: Sampling, tries: int = 3) -> Estimate:
    """Sample, and while the diagnostics fail sample again with chains four times as long."""
    # A sweep of the No-U-Turn sampler is long already, so a failure is seldom one of length.
    for _ in range(tries if "gibbs" in model.offers else min(tries, 2)):
        estimate = sample(model, data, plan)
        if has_converged(estimate):
            return estimate
        plan = replace(plan, thin=4 * plan.thin, warmup=4 * plan.warmup)
    return replace(estimate, converged=False)
