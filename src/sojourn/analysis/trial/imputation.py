"""What the rate ratio would be under other assumptions about the patients who left.

Their remaining seizures are imputed from the primary regression, which is a Poisson model with a
gamma frailty for each patient. A patient's own record thus carries over into the time that is
missing. The completed trials are analysed as the real one was, and pooled by Rubin's rules.
"""

from functools import partial

import numpy as np
import pandas as pd

from sojourn.analysis.trial.arms import Contrast, holm
from sojourn.analysis.trial.diaries import Diaries
from sojourn.analysis.trial.regression import negative_binomial
from sojourn.arrays import FloatArray
from sojourn.parallel import parallel_map

AT_RANDOM, JUMP, TIPPING = "missing at random", "jump to reference", "tipping point"
# With a third of the information missing, chance then moves the estimate by 6% of its error.
IMPUTATIONS = 100
# From a little worse than expected to far beyond what any trial's critics would propose.
FACTORS = (1.25, 1.5, 2.0, 3.0, 5.0, 10.0)
# No draw from the coefficients' normal approximation may give a Poisson mean that overflows.
MOST_EXPECTED = 1e9


def sensitivity(diaries: Diaries, seed: int) -> pd.DataFrame:
    """Each arm's rate ratio under each `assumption`.

    For the tipping point, the rate of a treated arm's patients after they left is multiplied by
    `factor`, in the direction that goes against the arm's estimate.
    """
    active = diaries.arms.active
    against = np.array([0, *(1 if diaries.rate_ratio(arm).estimate < 1 else -1 for arm in active)])
    cases = [(AT_RANDOM, 1.0), (JUMP, np.nan), *((TIPPING, factor) for factor in FACTORS)]
    factors = [None if name == JUMP else factor**against for name, factor in cases]
    found = parallel_map(partial(_pooled, diaries, seed), factors, "Imputing after drop-out")
    rows = [
        (name, diaries.arms.names[arm], factor ** against[arm], *contrast, adjusted)
        for (name, factor), contrasts in zip(cases, found, strict=True)
        for arm, contrast, adjusted in zip(
            active, contrasts, holm([each.p_value for each in contrasts]), strict=True
        )
    ]
    columns = ["assumption", "arm", "factor", *Contrast._fields, "p_adjusted"]
    return pd.DataFrame(rows, columns=columns)


def _pooled(diaries: Diaries, seed: int, factors: FloatArray | None) -> list[Contrast]:
    """With each arm's factor on its rate after leaving, or None for the control's rate."""
    fit, design, arms = diaries.regression, diaries.design, diaries.arms
    counts, time, remaining = diaries.after.total, diaries.after.time, diaries.remaining
    # Every assumption gets the same coefficients and frailties, so that they differ by it alone.
    rng = np.random.default_rng(seed)
    drawn = rng.multivariate_normal(fit.coefficients, fit.covariance, IMPUTATIONS, "ignore")
    rate = np.exp(drawn @ design.T)
    frailty = rng.gamma(fit.size + counts, 1 / (fit.size + rate * time))
    shift = np.exp(drawn[:, :1] - drawn[:, arms.arm]) if factors is None else factors[arms.arm]
    missing = rng.poisson(np.minimum(frailty * rate * shift * remaining, MOST_EXPECTED))
    fits = [negative_binomial(counts + each, time + remaining, design) for each in missing]
    imputed = {arm: np.array([each.difference(arm) for each in fits]) for arm in arms.active}
    return [
        rubin(own, fits[0].df, diaries.hidden_variance(arm)).exp() for arm, own in imputed.items()
    ]


def rubin(imputed: FloatArray, df: int, hidden: float = 0.0) -> Contrast:
    """Pool rows of (estimate, variance), with Barnard and Rubin's degrees of freedom."""
    estimates, variances = imputed.T
    between = (1 + 1 / len(imputed)) * estimates.var(ddof=1)
    total = variances.mean() + between
    lost = between / total
    observed = df * (df + 1) / (df + 3) * (1 - lost)
    pooled_df = 1 / (lost**2 / (len(imputed) - 1) + 1 / observed)
    return Contrast.lopsided(estimates.mean(), total, pooled_df, hidden)
