"""Each type of seizure's own counts, recent course and forecast."""

from dataclasses import dataclass

import numpy as np

from sojourn.analysis.clinic.kinds import convulsive, may_borrow
from sojourn.analysis.clinic.recent import RECENT_DAYS, Recent, recent
from sojourn.analysis.one_diary import by_type, period_days
from sojourn.analysis.prediction.forecast import LEVELS
from sojourn.analysis.prediction.outlook import Outlook
from sojourn.data.cohort import Cohort
from sojourn.model.families.counts.mass import CountMarginal
from sojourn.model.families.marginals import Mixture

SIZES = np.geomspace(0.05, 200, 60)
# Added to each type's count, as in Jeffreys' prior, so that one not seen lately stays possible.
UNSEEN = 0.5


@dataclass(frozen=True, kw_only=True)
class SeizureType:
    """One type.

    Attributes:
        counted: Whether the diary's total includes it.
        count: In the whole diary, and its `rate` per unit of exposure.
        recent: Its last 13 weeks against the year before, from its own counts alone.
        forecast: The `mean`, `q05` and `q95` of its count over the outlook's periods, and the
            `probability` of any. None without an end date.
    """

    name: str
    convulsive: bool
    counted: bool
    count: int
    rate: float
    recent: Recent
    forecast: dict[str, float] | None


def seizure_types(diary: Cohort, outlook: Outlook | None) -> tuple[SeizureType, ...]:
    """Convulsive ones first. None unless the diary tells several apart."""
    found, counted = [], () if diary.types is None else diary.types.columns
    for name, own in by_type(diary).items():
        count, lately, forecast = int(np.nansum(own.values)), recent(own), None
        if outlook:
            mean, events = _expected(own, diary if name in counted else None, outlook)
            if not may_borrow(name) and lately.rate > lately.usual_rate:
                # Neither a falling total nor a calmer past may talk a rise down.
                risen = lately.rate * outlook.exposure * outlook.periods
                mean += np.nan_to_num(lately.probability_worse) * max(risen - mean, 0)
            forecast = _spread(mean, 1 / (1 / _size(outlook) + 1 / events))
        found.append(
            SeizureType(
                name=name,
                convulsive=convulsive(name),
                counted=name in counted,
                count=count,
                rate=count / float(own.exposure[own.observed].sum()),
                recent=lately,
                forecast=forecast,
            )
        )
    return tuple(sorted(found, key=lambda each: not each.convulsive))


def _expected(own: Cohort, whole: Cohort | None, outlook: Outlook) -> tuple[float, float]:
    """Its share of the `whole`'s forecast, or else its own rate, and the events behind that.

    A period's weight halves every 13 weeks.
    """
    age = np.arange(len(own))[::-1] * period_days(own.clock)
    weights = own.observed * 0.5 ** ((age - age[own.observed].min()).clip(0) / RECENT_DAYS)
    events = float(weights @ np.nan_to_num(own.values[:, 0])) + UNSEEN
    if whole is None or whole.types is None:
        return events / (weights @ own.exposure) * outlook.exposure * outlook.periods, events
    every = weights @ np.nan_to_num(whole.values[:, 0]) + UNSEEN * whole.types.shape[1]
    return outlook.total["mean"] * events / every, events


def _size(outlook: Outlook) -> float:
    """That of the negative binomial nearest to the total's forecast. Thinning keeps a size."""
    mean, free = (
        outlook.total["mean"],
        outlook.seizure_free["probability"].iloc[outlook.periods - 1],
    )
    each = CountMarginal(np.array(mean), SIZES[:, None], np.zeros(1))
    ends, levels = np.array([outlook.total[name] for name in LEVELS]), np.array([*LEVELS.values()])
    misses = np.maximum(levels - each.cdf(ends), each.cdf(ends - 1) - levels).clip(0)
    return float(SIZES[(misses.sum(axis=1) + abs(np.ravel(each.cdf(np.zeros(1))) - free)).argmin()])


def _spread(mean: float, size: float) -> dict[str, float]:
    count = Mixture(np.ones((1, 1)), CountMarginal(*np.reshape([mean, size, 0.0], (3, 1, 1))))
    low, high = (count.quantile(level).item() for level in (0.05, 0.95))
    some = 1 - count.cdf(np.zeros(1)).item()
    return {"mean": float(mean), "q05": low, "q95": high, "probability": some}
