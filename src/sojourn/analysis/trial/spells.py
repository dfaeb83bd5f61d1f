"""How a trial's arms differ: in how often bad spells begin, how soon they end, or the rates."""

import numpy as np
import pandas as pd

from sojourn.analysis.states.summary import interval
from sojourn.analysis.trial.diaries import Diaries
from sojourn.arrays import FloatArray
from sojourn.data.cohort import Cohort
from sojourn.inference.fit import fit
from sojourn.inference.optimise.search import Search
from sojourn.inference.uncertainty.information import with_information
from sojourn.model.chains.markov import Markov
from sojourn.model.families.counts.options import NegativeBinomial
from sojourn.model.model import Description
from sojourn.parameters import Params

ONSET, END, WITHIN = "odds that a bad spell begins", "odds that it ends", "rate within spells"
# With fewer periods a patient, a spell cannot be told from the patient's own level.
FEWEST_PERIODS = 8
STARTS = 2


def spell_effects(diaries: Diaries, pooled: int, seed: int) -> pd.DataFrame | None:
    """Each arm's ratios against the control, or None unless BIC favours spells over none.

    The model has two states, a level for each patient, and terms for the time on treatment, on
    the rate and on both moves. Every `pooled` periods count as one.
    """
    data, names = _as_cohort(diaries, pooled), diaries.arms.names
    if data.observations < FEWEST_PERIODS * data.patients:
        return None
    terms = " + ".join(data.covariates.columns)
    counts, search = NegativeBinomial(shared=terms, personal="1"), Search(seed=seed, starts=STARTS)
    one, two = (
        fit(model.bind(data), data, search, intervals="none")
        for model in (Description(1, counts), Description(2, counts, Markov(by=terms)))
    )
    if not two.converged or two.bic >= one.bic:
        return None

    def log_ratios(sets: Params) -> FloatArray:
        parts = sets["by"][:, 0, 1], sets["by"][:, 1, 0], sets["shared"]
        return np.stack([part[:, 1:] for part in parts], axis=-1)

    found = interval(with_information(two, data), log_ratios, "plain")
    rows = pd.MultiIndex.from_product([names[1:], [ONSET, END, WITHIN]], names=["arm", "estimand"])
    return pd.DataFrame({name: np.exp(own) for name, own in found.items()}, rows).reset_index()


def _as_cohort(diaries: Diaries, pooled: int) -> Cohort:
    """Periods are pooled outward from the start of treatment."""

    def both(before: FloatArray, after: FloatArray) -> FloatArray:
        early, late = (
            np.add.reduceat(part, np.arange(0, part.shape[1], pooled), axis=1)
            for part in (before[:, ::-1], after)
        )
        return np.hstack([early[:, ::-1], late])

    before, after, arms = diaries.before, diaries.after, diaries.arms
    counts, exposure = both(before.counts, after.counts), both(before.exposure, after.exposure)
    treated, seen = both(0 * before.counts, 1 + after.counts) > 0, exposure > 0
    terms = {"treated": treated} | {
        f"arm{arm}": treated & (arms.arm == arm)[:, None] for arm in arms.active
    }
    return Cohort.of(
        np.where(seen, counts, np.nan).ravel(),
        [counts.shape[1]] * len(counts),
        exposure=np.where(seen, exposure / np.median(exposure[seen]), 1.0).ravel(),
        covariates=pd.DataFrame({name: own.ravel() for name, own in terms.items()}, dtype=float),
    )
