"""The one model whose spells the report describes."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sojourn.analysis.convergence.converge import sample_until_converged
from sojourn.analysis.states.drifting import Drifting
from sojourn.analysis.states.stays import durations, remaining
from sojourn.analysis.states.summary import quantiles
from sojourn.data.cohort import Cohort
from sojourn.inference.sample.plan import Sampling
from sojourn.model.estimate import Estimate
from sojourn.workflows.diary.analyses import thinned
from sojourn.workflows.diary.candidates import Candidate
from sojourn.workflows.diary.findings import Analysis, Present

# Survivor curves run for a quarter of weeks at least, and half a year of days at most.
FEWEST_STEPS, MOST_STEPS = 12, 180


def posterior(candidate: Candidate, diary: Cohort, seed: int) -> Estimate:
    """The candidate, sampled until it converges or is known not to."""
    # States and drift each slow the mixing, and a long diary makes each sweep slow.
    thin = 1 if len(diary) > 1000 else 1 + (candidate.states > 1) * (2 + 2 * candidate.drift)
    plan = Sampling(seed=seed, chains=4, draws=750, thin=thin, warmup=300)
    model = candidate.bind(diary)
    return sample_until_converged(model, diary, plan, tries=3 if len(diary) * thin < 500 else 2)


def horizon(estimate: Estimate) -> int:
    """Enough periods to show most spells ending."""
    longest = durations(estimate)["estimate"].max() if estimate.model.states > 1 else 0
    return int(np.clip(3 * longest, FEWEST_STEPS, MOST_STEPS))


def spell_periods(headline: Analysis, diary: Cohort) -> int:
    """The length against which spells are put in words: two periods, or a week of days."""
    return 7 if diary.clock.period == "day" and headline.durations["estimate"].max() >= 7 else 2


def spells(headline: Analysis, diary: Cohort, drift: Drifting | None) -> pd.DataFrame:
    """Each state's rate, share of the time and length."""
    estimate = headline.estimate
    states = np.arange(1, estimate.model.states + 1)
    draws, weights = estimate.sets()
    supported = ~np.isin(states, estimate.unsupported)
    rates = np.where(supported, draws["rate"], estimate.model.emission.capped(draws)["rate"])
    rate, lower, upper = quantiles(rates, weights, (0.5, 0.025, 0.975))
    now = quantiles(rates * np.exp(draws["drift"][:, -1:]), weights, [0.5])[0] if drift else rate
    lasting = estimate.model.transition.survivor(draws, spell_periods(headline, diary))[..., -1]
    least, most = quantiles(lasting, weights, (0.025, 0.975))
    stays = {"mean_stay": headline.durations["estimate"].to_numpy()}
    stays |= {"lasts_longer": weights @ lasting, "lasts_lower": least, "lasts_upper": most}
    return pd.DataFrame(
        {"state": states, "rate": rate, "lower": lower, "upper": upper, "rate_now": now}
        | {"share": headline.decoded[[f"p_{k}" for k in states]][diary.observed].mean().to_numpy()}
        | (stays if len(states) > 1 else dict.fromkeys(stays, np.nan))
        | {"supported": supported}
    )


def present(headline: Analysis, diary: Cohort, steps: int) -> Present | None:
    """The spell now, if there are spells and "now" is known."""
    states = headline.estimate.model.states
    if states == 1 or not diary.end_known:
        return None
    table = remaining(thinned(headline.estimate), replace(diary, id_name=None), steps)
    now = table[[f"p_{state + 1}" for state in range(states)]].to_numpy()[0]
    likely = int((table["probability"].iloc[1:] >= 0.5).sum())
    return Present(
        state=int(now.argmax()) + 1,
        probabilities=tuple(now.tolist()),
        remaining=table[["step", "probability"]].iloc[1:].reset_index(drop=True),
        median_remaining=likely if likely < steps else None,
    )
