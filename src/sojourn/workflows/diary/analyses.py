"""Fitted models as a report shows them, and the seizure paper's three analyses side by side."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from sojourn.analysis.checks.check import check
from sojourn.analysis.convergence.converge import sample_until_converged
from sojourn.analysis.convergence.diagnose import diagnose
from sojourn.analysis.states.decode import decode
from sojourn.analysis.states.stays import durations, sojourn
from sojourn.analysis.states.summary import summary
from sojourn.data.cohort import Cohort
from sojourn.inference.fit import fit
from sojourn.inference.optimise.search import Search
from sojourn.inference.sample.plan import Sampling
from sojourn.model.estimate import Estimate
from sojourn.model.families.counts.options import Poisson
from sojourn.model.families.counts.priors import GammaRates, LogNormalRates
from sojourn.model.model import Description
from sojourn.parallel import parallel_map
from sojourn.workflows.diary.findings import Analysis

PRIORS: dict[str, LogNormalRates | GammaRates] = {
    "log-normal": LogNormalRates(),
    "Poisson-gamma": GammaRates(),
}
# The paper's protocol is for about a year of weeks. Diaries over four times as long get fewer
# refits, in proportion.
PROTOCOL_ROWS, REFITS, FEWEST_REFITS = 60, 1000, 200
# Enough draws, and replicate diaries, to hold a probability to about 0.02.
AVERAGED_DRAWS, COPIES = 400, 400


def thinned(estimate: Estimate) -> Estimate:
    """The estimate with just enough draws for an average that costs a pass over the diary each."""
    if estimate.draws is None:
        return estimate
    sets, _ = estimate.sets(AVERAGED_DRAWS)
    return replace(estimate, draws={name: value[None] for name, value in sets.items()})


def analysed(name: str, estimate: Estimate, diary: Cohort, steps: int, seed: int) -> Analysis:
    """Every table of one fit, with survivor curves to `steps`."""
    return Analysis(
        name=name,
        estimate=estimate,
        parameters=summary(estimate),
        decoded=decode(thinned(estimate), diary),
        survivor=sojourn(estimate, steps),
        durations=durations(estimate),
        checks=check(estimate, diary, seed, COPIES),
        diagnostics=diagnose(estimate),
    )


def paper_analyses(diary: Cohort, states: int, steps: int, seed: int) -> tuple[Analysis, ...]:
    """EM with a parametric bootstrap, and sampling under each of the two priors."""
    run = partial(_paper_analysis, diary, states, steps, seed)
    return tuple(parallel_map(run, ["EM", *PRIORS], "The paper's analyses"))


def _paper_analysis(diary: Cohort, states: int, steps: int, seed: int, name: str) -> Analysis:
    share = min(PROTOCOL_ROWS / len(diary), 1)
    if name in PRIORS:
        model = Description(states, Poisson(prior=PRIORS[name])).bind(diary)
        # The paper thinned its draws by 10, but these chains mix far better than its own. They are
        # thinned only if they fail their diagnostics, and the further the shorter the diary is.
        tries = 2 + (len(diary) < 400) + (len(diary) < 100)
        plan = Sampling(seed=seed, thin=1, warmup=300)
        estimate = sample_until_converged(model, diary, plan, tries)
    else:
        refits = min(max(round(4 * share * REFITS), FEWEST_REFITS), REFITS)
        estimate = fit(Description(states, Poisson()).bind(diary), diary, Search(seed=seed), refits)
    return analysed(name, estimate, diary, steps, seed)


def agreement(analyses: tuple[Analysis, ...]) -> pd.DataFrame:
    """Whether each rate and staying probability lies within every other analysis's interval."""
    columns = ["parameter", "analysis", "estimate", "lower", "upper", "agrees"]
    if not analyses:
        return pd.DataFrame(columns=columns)
    states = range(1, analyses[0].estimate.model.states + 1)
    wanted = [f"rate[{k}]" for k in states] + [f"transition[{k},{k}]" for k in states if states[1:]]
    tables = [
        each.parameters.set_index("parameter").loc[wanted].assign(analysis=each.name)
        for each in analyses
    ]
    lower = np.max([table["lower"] for table in tables], axis=0)
    upper = np.min([table["upper"] for table in tables], axis=0)
    # EM may sit at exactly 0 or 1, which a posterior's interval approaches and never holds.
    slack = 0.05 * np.max([table["upper"] - table["lower"] for table in tables], axis=0)
    judged = [t.assign(agrees=t["estimate"].between(lower - slack, upper + slack)) for t in tables]
    return pd.concat(judged).loc[wanted].reset_index()[columns]


def criteria(diary: Cohort, em: Estimate | None, seed: int) -> pd.DataFrame:
    """Information criteria for each number of Poisson states up to that of `em`."""
    fewer = [Description(k, Poisson()).bind(diary) for k in range(1, em.model.states if em else 0)]
    fits = [fit(model, diary, Search(seed=seed)) for model in fewer] + ([em] if em else [])
    rows = [(each.model.states, each.log_likelihood, each.aic, each.bic) for each in fits]
    return pd.DataFrame(rows, columns=["states", "log_likelihood", "aic", "bic"])
