"""When a patient's seizures come: the cycles that a diary establishes, and its clusters."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from sojourn.analysis.clinic.recent import RECENT_DAYS
from sojourn.analysis.clinic.rhythm import LOCKED_PRIOR, STRENGTHS, Locked, Rhythm
from sojourn.arrays import IntArray
from sojourn.data.cohort import Cohort
from sojourn.data.daily import RESCUE, SEIZURE
from sojourn.data.diary.days import by_day, listed, marked, span_of
from sojourn.model.chains.lattices import waves

COLUMNS = ("period", "probability", "kind", "peak", "peak_ratio")
# The probability at which a multi-day cycle is told, and a cycle of known period or clustering.
# The three that have a known period share the false alarms, and so each gets fewer.
ESTABLISHED, SURE = 0.85, 0.95
# Days of bleeding this close are one period, and periods further apart than that have one missing.
SAME_PERIOD, LONGEST_CYCLE = 10, 45
# A day with this many seizures is what clinics call a cluster.
CLUSTER = 3
WINDOW_HOURS = 6

Row = tuple[float, float, str, float, float]


@dataclass(frozen=True, kw_only=True)
class Clusters:
    """Seizures that come together, and the rescue doses that were recorded.

    Attributes:
        probability: That one seizure makes another likelier, beyond any cycle or spell.
        after_seizure: The share of days with a seizure among those that follow one, and
            `after_none` among those that follow a free day.
        days: Those with three seizures or more.
        rescue_doses: In all, and `recent_rescue_doses` in the last 13 weeks.
    """

    probability: float
    after_seizure: float
    after_none: float
    days: int
    rescue_doses: int
    recent_rescue_doses: int

    @property
    def established(self) -> bool:
        """Whether the diary shows that seizures cluster."""
        return self.probability > SURE and self.after_seizure > self.after_none


def clusters(diary: Cohort, rhythm: Rhythm | None) -> Clusters | None:
    """None unless the diary was kept by day."""
    if (days := by_day(diary)) is None:
        return None
    today, tomorrow, rescue = days.counts[:-1], days.counts[1:], marked(diary, RESCUE)
    after = [tomorrow[before & ~np.isnan(tomorrow)] > 0 for before in (today > 0, today == 0)]
    after_seizure, after_none = (float(each.mean()) if each.size else np.nan for each in after)
    return Clusters(
        probability=rhythm.clustered if rhythm else 0.0,
        after_seizure=after_seizure,
        after_none=after_none,
        days=int((days.counts >= CLUSTER).sum()),
        rescue_doses=len(rescue),
        recent_rescue_doses=int((rescue > span_of(diary)[1] - RECENT_DAYS).sum()),
    )


def onsets(bleeding: IntArray) -> IntArray:
    """The first day of each period, from any of its days."""
    days = np.unique(bleeding)
    return days[np.diff(days, prepend=-np.inf) > SAME_PERIOD]


def cycles(diary: Cohort, rhythm: Rhythm | None, menses: IntArray) -> pd.DataFrame:
    """Those established, the longest first. `menses` are the days on which periods began.

    `peak` is in days after the diary's end for a "multi-day" cycle, after a period begins for the
    "menstrual" one and after Monday for a "weekly" one, and is an hour for the "time of day".
    It is NaN for a cycle whose phase is lost. `peak_ratio` is the rate there over the average.
    """
    rows = [*(_of_days(rhythm, menses) if rhythm else ()), *_time_of_day(diary)]
    return pd.DataFrame(rows, columns=COLUMNS)


def _of_days(rhythm: Rhythm, menses: IntArray) -> Iterator[Row]:
    known: list[Row] = []
    lengths = np.diff(menses).astype(float)
    if (usual := lengths[lengths <= LONGEST_CYCLE]).size:
        series, lengths = (
            rhythm.series,
            np.append(np.where(lengths > LONGEST_CYCLE, np.nan, lengths), np.nan),
        )
        latest = np.searchsorted(menses, series.days, "right") - 1
        found = series.locked(
            2 * np.pi * (series.days - menses[latest]) / lengths[latest], rhythm.noises[0]
        )
        known += _locked(found, float(np.median(usual)), "menstrual")
    # Day 0 was a Thursday.
    known += _locked(
        rhythm.weekly._replace(peak=rhythm.weekly.peak + 2 * np.pi * 3 / 7), 7.0, "weekly"
    )
    same = any(abs(np.log(rhythm.period / row[0])) < 0.1 for row in known)
    if rhythm.cyclic > ESTABLISHED and not same:
        known.append(
            (rhythm.period, rhythm.cyclic, "multi-day", rhythm.next_peak(), _ratio(rhythm.strength))
        )
    yield from sorted(known, reverse=True)


def _locked(found: Locked, period: float, kind: str) -> list[Row]:
    peak = found.peak / (2 * np.pi) % 1 * period
    row = period, found.probability, kind, peak, _ratio(found.strength)
    return [row] if found.probability > SURE else []


def _ratio(strength: float) -> float:
    return float(np.exp(strength) / special.i0(strength))


def _time_of_day(diary: Cohort) -> Iterator[Row]:
    """A day's seizures count as one between them, since they often come together."""
    timed = listed(diary, SEIZURE).dropna()
    timed = timed[timed["count"] > 0]
    # A time that most entries share is a default, or when the diary is filled in.
    timed = timed[timed.groupby("hour")["hour"].transform("size") <= len(timed) / 2]
    if timed.empty:
        return
    weights, hours = 1 / timed.groupby("day")["day"].transform("size"), timed["hour"].to_numpy()
    angles, strengths = 2 * np.pi * hours / 24, np.array([0.25, *STRENGTHS[:-1]])
    logs = weights.to_numpy() @ np.log(waves(angles, strengths[:, None, None]))
    probability = special.expit(
        special.logsumexp(logs, b=1 / logs.size) + special.logit(LOCKED_PRIOR)
    )
    shares = [np.mean((hours - start) % 24 < WINDOW_HOURS) for start in range(24)]
    if probability > SURE:
        peak = (np.argmax(shares) + WINDOW_HOURS / 2) % 24
        yield 1.0, float(probability), "time of day", float(peak), max(shares) * 24 / WINDOW_HOURS
