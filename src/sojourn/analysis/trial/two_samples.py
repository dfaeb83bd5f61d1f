"""The usual comparisons of two samples: by ranks, by shares and by times to an event.

Each has its test apart from its interval, since a simulated trial needs the test alone.
"""

from typing import NamedTuple

import numpy as np
import scipy
from scipy import special

from sojourn.analysis.trial.arms import ALPHA, Contrast
from sojourn.arrays import BoolArray, FloatArray

Z = float(special.ndtri(1 - ALPHA / 2))
# Beyond any hazard ratio that a trial with events in both arms could show.
LOG_HAZARD_RATIOS = (-15.0, 15.0)


class Times(NamedTuple):
    """Each patient's `time`, and whether it ended in the event or was censored."""

    time: FloatArray
    reached: BoolArray


def _two_sided(score: float, variance: float) -> float:
    return float(2 * special.ndtr(-abs(score) / np.sqrt(variance))) if variance > 0 else 1.0


def rank_test(treated: FloatArray, control: FloatArray) -> float:
    """Wilcoxon's rank-sum test, with corrections for ties and continuity."""
    if not len(treated) or not len(control):
        return np.nan
    both = np.concatenate([treated, control])
    _, place, ties = np.unique(both, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(ties) - (ties - 1) / 2)[place]
    excess = ranks[: len(treated)].sum() - len(treated) * ranks.mean()
    variance = ranks.var(ddof=1) * len(treated) * len(control) / len(both)
    return _two_sided(max(abs(excess) - 0.5, 0), variance)


def hodges_lehmann(treated: FloatArray, control: FloatArray) -> Contrast:
    """The median of all differences, with the interval that inverts the rank-sum test."""
    pairs = len(treated) * len(control)
    if not pairs:
        return Contrast()
    differences = np.sort(np.subtract.outer(treated, control), axis=None)
    outside = int(pairs / 2 + 0.5 - Z * np.sqrt(pairs * (len(treated) + len(control) + 1) / 12))
    ends = differences[[outside - 1, -outside]] if outside > 0 else (-np.inf, np.inf)
    return Contrast(float(np.median(differences)), ends[0], ends[1], rank_test(treated, control))


def median(values: FloatArray) -> Contrast:
    """The median, with the interval from order statistics that inverts the sign test."""
    if not len(values):
        return Contrast()
    outside = int((special.bdtr(np.arange(len(values)), len(values), 0.5) <= ALPHA / 2).sum())
    ends = np.sort(values)[[outside - 1, -outside]] if outside else (-np.inf, np.inf)
    return Contrast(float(np.median(values)), ends[0], ends[1])


def share_test(treated: BoolArray, control: BoolArray) -> float:
    """The score test of equal shares: Pearson's chi-squared, times (n - 1) / n."""
    if not len(treated) or not len(control):
        return np.nan
    variance = np.concatenate([treated, control]).var(ddof=1)
    difference = treated.mean() - control.mean()
    return _two_sided(difference, variance * (1 / len(treated) + 1 / len(control)))


def share_difference(treated: BoolArray, control: BoolArray) -> Contrast:
    """The difference of two shares, with Miettinen and Nurminen's score interval."""
    sizes = np.array([len(treated), len(control)])
    if not sizes.all():
        return Contrast()
    events = np.array([treated.sum(), control.sum()])
    observed = float(treated.mean() - control.mean())

    def excess(difference: float) -> float:
        def deviance(share: float) -> float:
            shares = np.array([share + difference, share]).clip(0, 1)
            return -float(
                (special.xlogy(events, shares) + special.xlog1py(sizes - events, -shares)).sum()
            )

        bounds = max(0, -difference), min(1, 1 - difference)
        share = scipy.optimize.fminbound(deviance, *bounds, xtol=1e-10)
        shares = np.array([share + difference, share])
        variance = (shares * (1 - shares) / sizes).sum() * sizes.sum() / (sizes.sum() - 1)
        return float(abs(observed - difference) - Z * np.sqrt(variance))

    def limit(end: float) -> float:
        """Where all patients are alike the excess is 0 at the estimate too, so start off it."""
        return float(scipy.optimize.brentq(excess, observed + 1e-7 * end, end * (1 - 1e-9)))

    lower, upper = (end if end == observed else limit(end) for end in (-1.0, 1.0))
    return Contrast(observed, lower, upper, share_test(treated, control))


def _risk_sets(sample: Times, at: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The events at each of these times, and the patients at risk."""
    ended = np.sort(sample.time[sample.reached])
    events = np.searchsorted(ended, at, "right") - np.searchsorted(ended, at)
    at_risk = len(sample.time) - np.searchsorted(np.sort(sample.time), at)
    return events.astype(float), at_risk.astype(float)


def _pooled(treated: Times, control: Times) -> tuple[FloatArray, ...]:
    """At each event time: the treated's events, all events, and each arm's patients at risk."""
    at = np.union1d(treated.time[treated.reached], control.time[control.reached])
    (own, exposed), (other, unexposed) = _risk_sets(treated, at), _risk_sets(control, at)
    return own, own + other, exposed, unexposed


def log_rank(treated: Times, control: Times) -> float:
    """The log-rank test."""
    own, events, exposed, unexposed = _pooled(treated, control)
    at_risk = exposed + unexposed
    share = exposed / at_risk
    variance = events * share * (1 - share) * (at_risk - events) / np.maximum(at_risk - 1, 1)
    return _two_sided((own - events * share).sum(), variance.sum())


def hazard_ratio(treated: Times, control: Times) -> Contrast:
    """Cox's estimate, with Breslow's rule for ties, and the log-rank test's p-value."""
    own, events, exposed, unexposed = _pooled(treated, control)

    def share(log_ratio: float) -> FloatArray:
        return np.asarray(exposed / (exposed + unexposed * np.exp(-log_ratio)))

    def score(log_ratio: float) -> float:
        return float((own - events * share(log_ratio)).sum())

    p_value = log_rank(treated, control)
    if score(LOG_HAZARD_RATIOS[0]) <= 0 or score(LOG_HAZARD_RATIOS[1]) >= 0:
        return Contrast(p_value=p_value)
    estimate = scipy.optimize.brentq(score, *LOG_HAZARD_RATIOS)
    information = (events * share(estimate) * (1 - share(estimate))).sum()
    return Contrast.wald(estimate, 1 / information).exp()._replace(p_value=p_value)


def kaplan_meier(sample: Times) -> tuple[FloatArray, FloatArray]:
    """Each event time, and the share that has not had the event just after it."""
    at = np.unique(sample.time[sample.reached])
    events, at_risk = _risk_sets(sample, at)
    return at, np.cumprod(1 - events / at_risk, dtype=float)
