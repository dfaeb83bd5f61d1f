"""Each drug's rate ratio for each type of seizure, from one regression on all the doses.

An AR(1) drift stands for spells and wandering, so a ratio is of long-run rates. A slope and a term
for the month before each start keep trends and bad months from passing for a drug's effect.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from sojourn.analysis.clinic.kinds import may_borrow
from sojourn.analysis.one_diary import by_type, in_weeks, period_days, periods_in
from sojourn.arrays import BoolArray, FloatArray
from sojourn.data.clock import DAYS
from sojourn.data.cohort import Cohort
from sojourn.data.diary.medication import Doses
from sojourn.data.limits import within
from sojourn.inference.sample.gibbs import sample
from sojourn.inference.sample.importance import importance_posterior
from sojourn.inference.sample.plan import Sampling
from sojourn.model.families.counts.options import NegativeBinomial
from sojourn.model.families.counts.priors import LogNormalRates
from sojourn.model.model import Description
from sojourn.model.priors import Cauchy
from sojourn.parallel import parallel_map
from sojourn.parameters import systematic

ALL, MOST_DRUGS = "all", 20
COLUMNS = (
    *("drug", "type", "rate_ratio", "lower", "upper", "verdict"),
    *("probability_fewer", "plain_on", "plain_off"),
)
# The sd of the prior on a log rate ratio: a sevenfold change is at its edge.
EFFECT_SD = 1.0
# The same for a year's trend, and for the month before a drug is started, which is often a bad one.
SLOPE_SD, LEAD_IN_SD, LEAD_IN_DAYS = 0.4, 0.5, 28
# A type's effect departs from the total's by under 35% half of the time, but may by any amount.
DEPARTURE = Cauchy(0.3)
# The drift steps each fortnight, which can follow a spell, or less often to keep to 80 steps.
DRIFT_DAYS, DRIFT_STEPS, DRIFT_SCALE = 14, 80, 0.3
# Periods on a drug and off it, as in the test of a change.
FEWEST_PERIODS = 4
# Where two doses are correlated beyond this, most of the doubt about each is about the other.
ENTANGLED = 0.8
CHAINS, DRAWS = 2, 1000


@dataclass(frozen=True, eq=False, kw_only=True)
class Drugs:
    """What the diary shows of its medication.

    Attributes:
        table: For each `drug` and `type` ("all" for the total): `rate_ratio` with its 95% `lower`
            and `upper`, `verdict` ("fewer", "more" or "unclear"), `probability_fewer`, and the
            plain average rates `plain_on` and `plain_off`. NaN for a drug that was not compared.
        contrasts: By drug, the `low` and `high` daily doses that are compared, and whether it had
            enough periods at each to be `compared`.
        together: As `table`, for each set of drugs that cannot be told apart. `drug` is a tuple of
            those that came in, and `instead_of` of any that went out as they did.
        doses: A column for each drug, and a row for each of the diary's periods.
    """

    table: pd.DataFrame
    contrasts: pd.DataFrame
    together: pd.DataFrame
    doses: pd.DataFrame
    notes: tuple[str, ...]


class Design(NamedTuple):
    """The `terms`, of which the first `drugs` are doses: 0 when low and 1 when high."""

    terms: pd.DataFrame
    drugs: int

    def applied(self, diary: Cohort) -> Cohort:
        """The diary with these terms, less the counts for which a dose is not known."""
        unknown = self.terms.isna().any(axis=1).to_numpy()
        values = np.where(unknown[:, None], np.nan, diary.values)
        clock = replace(diary.clock, name="time")  # the user's name might be that of a term
        whole = replace(diary, values=values, covariates=self.terms.fillna(0.0), clock=clock)
        # Weeks are quicker and swallow clusters, but would blur doses that change every few days.
        weekly = in_weeks(whole)
        kept = (weekly.covariates.std() / whole.covariates.std()).iloc[: self.drugs]
        return weekly if (kept > 0.7).all() else whole


def drug_effects(diary: Cohort, doses: Doses, seed: int = 0) -> Drugs:
    """The ratios, for a diary whose end is known."""
    taken = doses.table
    known = diary.observed & taken.notna().all(axis=1)
    levels = [_contrast(taken[drug][known], diary) for drug in taken]
    contrasts = pd.DataFrame(levels, index=taken.columns, columns=["low", "high", "compared"])
    # A drug that was taken too briefly to be judged must still not be credited to another.
    varied = contrasts[contrasts["high"] > contrasts["low"]]
    within(len(varied), MOST_DRUGS, "drugs that change", "Assess a shorter span.")
    kinds, single, joint = {ALL: diary} | by_type(diary), [], []
    if varied["compared"].any():
        design = _design(taken[varied.index], varied, diary)
        draws = _effects(kinds, design, seed)
        shares, names = design.terms.to_numpy()[:, : design.drugs], varied.index
        compared = varied["compared"].to_numpy(bool)

        def judged(signs: FloatArray) -> list[tuple[object, ...]]:
            on = (shares @ signs + (signs < 0).sum()) / np.count_nonzero(signs)
            return [(kind, *_figures(draws[kind] @ signs, own, on)) for kind, own in kinds.items()]

        for signs in np.eye(design.drugs)[compared]:
            single += [(names[signs.argmax()], *row) for row in judged(signs)]
        told = {row[0] for row in single if "unclear" not in row[2:]}
        for signs in _entangled(shares[known], compared):
            added, dropped, rows = tuple(names[signs > 0]), tuple(names[signs < 0]), judged(signs)
            if not told & {*added, *dropped} or any("more" in row[1:] for row in rows):
                joint += [(added, *row, dropped) for row in rows]
    blank = np.nan, np.nan, np.nan, "unclear", np.nan, np.nan, np.nan
    single += [(drug, ALL, *blank) for drug in contrasts.index if not contrasts["compared"][drug]]
    return Drugs(
        table=pd.DataFrame(single, columns=COLUMNS),
        contrasts=contrasts,
        together=pd.DataFrame(joint, columns=[*COLUMNS, "instead_of"]),
        doses=taken,
        notes=doses.notes,
    )


def _contrast(dose: "pd.Series[float]", diary: Cohort) -> tuple[float, float, bool]:
    """The lowest dose against the one above it that was held longest."""
    dose = dose.dropna().round(6)
    if not (above := dose[dose > dose.min()]).size:
        return dose.min(), dose.min(), False
    low, high = dose.min(), above.mode().max()
    on = int((dose >= (low + high) / 2).sum())
    fewest = max(FEWEST_PERIODS, periods_in(7 * FEWEST_PERIODS, diary.clock))
    return low, high, min(on, len(dose) - on) >= fewest


def _design(doses: pd.DataFrame, contrasts: pd.DataFrame, diary: Cohort) -> Design:
    shares = ((doses - contrasts["low"]) / (contrasts["high"] - contrasts["low"])).to_numpy(float)
    # Beyond the usual dose, each doubling adds as much as the last.
    shares = np.clip(shares, 0, 1) + np.log(np.maximum(shares, 1))
    terms = pd.DataFrame(shares).add_prefix("dose")
    rows = np.arange(len(diary))
    terms["years"] = rows * period_days(diary.clock) / DAYS["year"]
    ahead = (shares > 0).argmax(axis=0) - rows[:, None]
    lead_in = ((ahead > 0) & (ahead <= periods_in(LEAD_IN_DAYS, diary.clock))).any(axis=1)
    if np.ptp(lead_in[diary.observed].astype(float)):
        terms["lead_in"] = lead_in.astype(float)
    return Design(terms, shares.shape[1])


def _effects(kinds: dict[str, Cohort], design: Design, seed: int) -> dict[str, FloatArray]:
    """By type, (draws, drugs) of the log ratios."""
    whole = kinds[ALL]
    counted = () if whole.types is None else whole.types.columns
    borrowing = [
        name for name in kinds if name in counted and len(counted) > 1 and may_borrow(name)
    ]
    alone = [name for name in kinds if name not in borrowing]
    fits = parallel_map(partial(_own_effects, design, seed), [kinds[name] for name in alone])
    draws = dict(zip(alone, fits, strict=True))
    for name in borrowing:
        draws[name] = draws[ALL] + _departures(design, seed, kinds[name], whole)
    return draws


def _own_effects(design: Design, seed: int, diary: Cohort) -> FloatArray:
    data = design.applied(diary)
    years, names = np.ptp(data.covariates["years"]), list(design.terms.columns)
    # A straight line is believed for about two years.
    priors = {"years": SLOPE_SD / max(years / 2, 1), "lead_in": LEAD_IN_SD}
    for name in names[: design.drugs]:
        on, off = _plain(data, data.covariates[name].to_numpy(), 0.5)
        # Widened to put the plain ratio within two sd, so that a remission is not held back.
        priors[name] = float(np.fmax(EFFECT_SD, abs(np.log(on / off)) / 2))
    # Drugs that change together leave directions of which the diary says nothing. So the model is
    # fitted along the design's principal axes, and such directions keep their prior.
    spreads = np.array([priors[name] for name in names])
    scaled = data.covariates[names].to_numpy() * spreads
    variances, axes = np.linalg.eigh(np.cov(scaled[data.observed].T))
    seen = variances > 1e-9
    terms = pd.DataFrame(scaled @ axes[:, seen]).add_prefix("axis")
    data = replace(data, covariates=terms)
    counts = NegativeBinomial(
        shared=" + ".join(terms.columns),
        effect_sd=dict.fromkeys(terms.columns, 1.0),
        drift="ar1",
        drift_scale=DRIFT_SCALE,
        drift_every=max(periods_in(DRIFT_DAYS, data.clock), -(-len(data) // DRIFT_STEPS)),
    )
    plan = Sampling(seed=seed, chains=CHAINS, draws=DRAWS, thin=1, warmup=100)
    draws = np.random.default_rng([seed, 12]).standard_normal((CHAINS * DRAWS, len(names)))
    draws[:, seen] = sample(Description(1, counts).bind(data), data, plan).sets()[0]["shared"]
    return np.asarray(draws @ axes.T * spreads)[:, : design.drugs]


def _departures(design: Design, seed: int, kind: Cohort, whole: Cohort) -> FloatArray:
    """The log ratios of a type's share of the total, from which common ups and downs cancel."""
    data, total = design.applied(kind), design.applied(whole).values[:, 0]
    data = replace(
        data,
        values=np.where(total[:, None] > 0, data.values, np.nan),
        exposure=np.where(total > 0, total, 1.0),
    )
    doses = data.covariates.iloc[:, : design.drugs]
    rng, seen = np.random.default_rng([seed, 13]), (doses[data.observed].std() > 0).to_numpy()
    # Where a drug's periods had no seizure of any type, a share has only its prior.
    found = DEPARTURE.scale * rng.standard_cauchy((CHAINS * DRAWS, design.drugs)).clip(-10, 10)
    if seen.any():  # of drugs that change together, the first takes the departure for them all
        terms = np.column_stack([np.ones(len(data)), doses])[data.observed]
        ranks = [np.linalg.matrix_rank(terms[:, : at + 1]) for at in range(design.drugs + 1)]
        found[:, seen], seen = 0.0, np.diff(ranks) > 0
    if names := list(doses.columns[seen]):
        shares = NegativeBinomial(
            shared=" + ".join(names),
            effect_sd=dict.fromkeys(names, DEPARTURE),
            prior=LogNormalRates(remission=False),
        )
        sets, weights = importance_posterior(Description(1, shares).bind(data), data, seed).sets()
        found[:, seen] = sets["shared"][rng.permutation(systematic(weights, len(found)))]
    return np.asarray(found)


def _plain(diary: Cohort, dose: FloatArray, added: float = 0.0) -> tuple[float, float]:
    """The average rates above half of the dose and below it, with `added` events on each side."""

    def rate(rows: BoolArray) -> float:
        rows = rows & diary.observed
        return float((diary.values[rows].sum() + added) / (diary.exposure[rows].sum() or np.nan))

    return rate(dose >= 0.5), rate(dose < 0.5)


def _figures(logs: FloatArray, diary: Cohort, dose: FloatArray) -> tuple[object, ...]:
    ratio, lower, upper = np.exp(np.quantile(logs, (0.5, 0.025, 0.975)))
    on, off = _plain(diary, dose)
    # Nobody is told "fewer" against their own counts. A rise is told whatever else lowered them.
    verdict = "more" if lower > 1 and on > 0 else "fewer" if upper < 1 and on < off else "unclear"
    return ratio, lower, upper, verdict, float(np.mean(logs < 0)), on, off


def _entangled(shares: FloatArray, compared: BoolArray) -> Iterator[FloatArray]:
    """For each set of drugs that changed together: 1 if one came in, and -1 if it went out."""
    alike = np.nan_to_num(np.atleast_2d(np.corrcoef(shares.T))) * np.outer(compared, compared)
    _, groups = connected_components(abs(alike) > ENTANGLED)
    for group in np.flatnonzero(np.bincount(groups) > 1):
        latest = np.where(groups == group, shares[-1], -np.inf).argmax()
        yield np.sign(alike[latest]) * (groups == group)
