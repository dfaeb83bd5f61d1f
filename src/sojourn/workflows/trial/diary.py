"""A trial of diaries: its phases as the protocol sets them, and what is found in them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from sojourn.analysis.trial import diaries as endpoints
from sojourn.analysis.trial.arms import effect_table
from sojourn.analysis.trial.diaries import Diaries, Phase
from sojourn.analysis.trial.imputation import sensitivity
from sojourn.analysis.trial.power import Simulator
from sojourn.analysis.trial.spells import spell_effects
from sojourn.analysis.trial.two_samples import kaplan_meier, median
from sojourn.analysis.trial.variation import (
    NextDiaries,
    Variation,
    fit_variation,
    natural_responders,
)
from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.cells.times import unit_in
from sojourn.data.clock import DAYS, Unit
from sojourn.data.cohort import Cohort
from sojourn.errors import DataError
from sojourn.wording import Message, Option
from sojourn.workflows.trial import allocation, moments
from sojourn.workflows.trial.moments import ROUNDING
from sojourn.workflows.trial.protocol import Protocol
from sojourn.workflows.trial.sizing import Sizing, option, require_range

# Epilepsy trials quote rates for 28 days, and take the baseline count for as long.
MONTH = 28
# A last visit may come some days early, so a daily diary that ends within a week of it is whole.
GRACE_DAYS = 6
# No trial screens so many for each entrant, and the pilot says nothing of such patients.
FEWEST_ADMITTED = 1e-4


@dataclass(frozen=True, eq=False)
class DiaryTrial:
    """A trial as it will be analysed. Nothing is fitted until a finding is asked for.

    Attributes:
        unit: What lengths are in, if that is known. Otherwise they are in that of the column of
            exposures, or else of times.
        period: The usual length of one period.
        length: The planned time on treatment.
        assumed: Whether the baseline is one total of unstated length. A column is then taken
            to last as long as the treatment, and a row for one period.
    """

    protocol: Protocol
    data: Cohort
    diaries: Diaries
    unit: Unit | None
    period: float
    length: float
    assumed: bool
    notes: tuple[str, ...]

    @property
    def outcomes(self) -> tuple[str, ...]:
        """The column of counts."""
        return self.data.outcomes

    @property
    def baseline_length(self) -> float:
        """The usual length of a baseline."""
        time = self.diaries.before.time
        return float(np.median(time[time > 0]))

    @property
    def quoted(self) -> float:
        """The length of time for which rates are quoted."""
        return self.period if self.unit is None else MONTH / DAYS[self.unit]

    @property
    def entry(self) -> float:
        """The fewest baseline seizures that admitted a patient: as stated, or else as seen."""
        before, stated = self.diaries.before, self.protocol.min_baseline
        return float(before.total[before.time > 0].min()) if stated is None else stated

    @cached_property
    def comparable(self) -> bool:
        """Whether rates before and on treatment can be compared.

        A column of totals needs its length. A single row is one period long, unless the control
        arm's counts belie that.
        """
        if self.assumed and self.protocol.baseline is not None:
            return False
        change = median(self.diaries.changes(0))
        return not self.assumed or bool(change.lower <= 0 <= change.upper)

    @cached_property
    def effect(self) -> pd.DataFrame:
        """Each endpoint's contrasts, the primary ones first."""
        arms = self.diaries.arms
        withheld = () if self.comparable else (endpoints.PERCENT_CHANGE, endpoints.RESPONDERS)
        rows = [
            (name, contrast, arms.names[arm], self.outcomes[0])
            for arm in arms.active
            for name, contrast in self.diaries.contrasts(arm)
            if name not in withheld
        ]
        return effect_table(rows, endpoints.MEASURES)

    @cached_property
    def arms(self) -> pd.DataFrame:
        """Each arm's patients, drop-out and endpoints."""
        own, rows = self.diaries, []
        for arm, name in enumerate(own.arms.names):
            member, (times, waiting) = own.arms.arm == arm, kaplan_meier(own.time_to_count(arm))
            before, after = (
                median(phase.rate()[member & (phase.time > 0)]).estimate * self.quoted
                for phase in (own.before, own.after)
            )
            responders, known = own.responders(arm), self.comparable
            rows.append(
                {
                    "arm": name,
                    "patients": int(member.sum()),
                    "left_early": int((member & (own.remaining > 0)).sum()),
                    "no_outcome": int((member & (own.after.time == 0)).sum()),
                    "share_kept": np.minimum(own.after.time[member] / self.length, 1).mean(),
                    "baseline_rate": before if known else np.nan,
                    "rate": after,
                    "percent_change": median(own.changes(arm)).estimate if known else np.nan,
                    "responders": responders.mean() if known and len(responders) else np.nan,
                    "seizure_free": own.free(arm).mean(),
                    "time_to_count": next(iter(times[waiting <= 0.5 + ROUNDING]), np.nan),
                }
            )
        return pd.DataFrame(rows)

    @cached_property
    def variation(self) -> Variation:
        """The model from which trials like this one are simulated."""
        return fit_variation(self.diaries, self.entry)

    @cached_property
    def natural_responders(self) -> float:
        """The share of responders that natural variation alone would give."""
        if not self.comparable or not self.diaries.assessable.any():
            return np.nan
        return natural_responders(self.diaries, self.variation, self.entry, self.protocol.seed)

    @cached_property
    def sensitivity(self) -> pd.DataFrame | None:
        """The rate ratio under other assumptions about drop-out, if there was any."""
        own = self.diaries
        if not own.remaining.any() or not own.arms.totals(own.after.total).all():
            return None
        return sensitivity(own, self.protocol.seed)

    @property
    def pooled(self) -> int:
        """How many periods make one in the model of spells. Days would show clusters instead."""
        return max(1, round(7 / (self.data.clock.days or 7)))

    @cached_property
    def spells(self) -> pd.DataFrame | None:
        """The exploratory ratios, if the diaries show spells."""
        own = self.diaries
        if not self.protocol.spells:
            return None
        if self.protocol.baseline is not None:
            own = replace(own, before=Phase(0 * own.before.counts, 0 * own.before.exposure))
        return spell_effects(own, self.pooled, self.protocol.seed)

    def next_trial(self, sizing: Sizing) -> tuple[Simulator, Sizing]:
        """The simulator, and the sizing with the pilot's own values for those not stated."""
        if not self.comparable:
            raise DataError("To size a trial, give {--baseline-length}.", code="no-baseline-length")
        require_range(option("entry"), sizing.entry, 0, np.inf, "a number of seizures")
        baseline = sizing.within_reach("baseline_length", self.baseline_length)
        length, scale = sizing.within_reach("length", self.length), baseline / self.baseline_length
        entry = np.ceil(self.entry * scale - ROUNDING) if sizing.entry is None else sizing.entry
        left = float(np.mean(self.diaries.remaining > 0))
        dropout = left if sizing.dropout is None else sizing.dropout
        pool = self.variation.entrants(np.random.default_rng(sizing.seed), entry, baseline)
        if sizing.entry is not None and pool.share < FEWEST_ADMITTED:
            raise DataError(
                "Hardly any patient like this trial's would count {entry:g} in the baseline. "
                "Lower {option}.",
                code="no-entrants",
                entry=entry,
                option=option("entry"),
            )
        reference = baseline if self.unit is None or self.assumed else self.diaries.reference
        return (
            NextDiaries(self.variation, pool, sizing.effect, baseline, length, dropout, reference),
            replace(
                sizing,
                length=length,
                entry=entry,
                dropout=dropout,
                baseline_length=baseline,
                pilot_error=self.diaries.pilot_error(),
            ),
        )


def diary_trial(data: Cohort, protocol: Protocol, notes: list[str]) -> DiaryTrial:
    """Lay out a table with one outcome, of counts."""
    protocol.refuse("diaries", "washout", "delayed_start")
    moments.require_start(protocol, "period")
    require_range(
        Option("baseline_length"), protocol.baseline_length, ROUNDING, 1e9, "a length of time"
    )
    name, clock, counts = data.outcomes[0], data.clock, data.values[:, 0]
    _require_counts(data, counts, name, np.arange(len(data)))
    _require_quiet_ends(data, counts)
    elapsed, treated, more = moments.treated_rows(data, protocol)
    notes, seen = [*notes, *more], ~np.isnan(counts)
    if data.exposure_name is not None:
        exposure, unit = data.exposure, unit_in(data.exposure_name)
    elif clock.step is not None:
        exposure, unit = data.exposure * clock.step, clock.unit
    else:
        raise DataError(
            "The times in column {time:shown} are uneven, so the time that each count covers is "
            "not known. Name a column that holds it with {--exposure}.",
            code="no-exposure",
            time=clock.name,
        )
    earlier = (elapsed < 0) & seen
    if clock.dated and clock.step is not None:
        # A dated row's period begins on its date, and may run on past the start.
        span = clock.numbers(clock.last_days(data.times)) - clock.numbers(data.times)
        if (both := earlier & (elapsed + span >= 0)).any():
            earlier &= ~both
            text = "Periods that straddle the start of treatment are left out: {rows:,}."
            notes.append(Message(text, rows=int(both.sum())))
    after = _phase(data, treated & seen, exposure, elapsed)
    arms = allocation.allocate(data, protocol, treated, after.time > 0)
    period = float(np.median(exposure[treated & seen]))
    length, remaining = _planned(after, round(GRACE_DAYS // (clock.days or 7)))
    if protocol.baseline is not None:
        before, total = _totals(data, protocol, length), True
        if earlier.any():
            notes.append(Message("The baseline is {--baseline}, so earlier rows are not used."))
    elif earlier.any():
        before = _phase(data, earlier, exposure, -elapsed)
        before = Phase(before.counts[:, ::-1], before.exposure[:, ::-1])
        # One numbered row before the start is as often a total for a longer run-in.
        total = before.counts.shape[1] == 1 and data.exposure_name is None and not clock.dated
        if total and protocol.baseline_length is not None:
            before = Phase(before.counts, np.sign(before.exposure) * protocol.baseline_length)
        elif protocol.baseline_length != before.time.max():
            protocol.refuse("diaries whose rows give the baseline's length", "baseline_length")
    else:
        raise allocation.no_baseline(data, "period")
    require_range(
        Option("min_baseline"),
        protocol.min_baseline,
        0,
        np.median(before.total),
        "at most the median baseline",
    )
    assumed = total and protocol.baseline_length is None
    usual = float(np.median(before.time[before.time > 0]))
    reference = usual if unit is None or assumed else MONTH / DAYS[unit]
    diaries = Diaries(arms, before, after, remaining, reference)
    return DiaryTrial(protocol, data, diaries, unit, period, length, assumed, tuple(notes))


def _require_counts(data: Cohort, counts: FloatArray, name: str, rows: IntArray) -> None:
    if (wrong := (counts < 0) | (counts % 1 > 0)).any():
        raise DataError(
            "Column {column:shown} holds {value:g} at {place}, which is no count. Correct it, or "
            "give {--missing} if it is a code.",
            code="bad-count",
            column=name,
            value=counts[wrong.argmax()],
            place=data.locate(int(rows[wrong.argmax()])),
        )


def _require_quiet_ends(data: Cohort, counts: FloatArray) -> None:
    """Diaries cut at their last seizure would make drop-outs of those who did best."""
    filled = (counts == 0) & (False if data.source_rows is None else data.source_rows < 0)
    if filled.any() and filled.sum() == (counts == 0).sum() and not filled[data.ends - 1].any():
        raise DataError(
            "Periods without a row were read as zero, so each diary stops at its last seizure and "
            "does not show who left when. Add rows with a 0 for each patient's first and last "
            "period, where they have none.",
            code="no-quiet-ends",
        )


def _phase(data: Cohort, rows: BoolArray, exposure: FloatArray, distance: FloatArray) -> Phase:
    """These rows in order of their distance from the start, with gaps where a grid shows them."""
    patient, clock = data.patient[rows], data.clock
    if clock.step is None:
        place = pd.Series(distance[rows]).groupby(patient).rank().to_numpy() - 1
    else:
        periods = distance[rows] / (clock.days if clock.dated and clock.days else clock.step)
        periods = np.where(np.isfinite(periods), periods, data.position[rows] + 1)
        place = np.rint(periods - periods.min())
    width = int(place.max()) + 1
    cell, cells = patient * width + place.astype(np.int64), data.patients * width
    counts, time = (
        np.asarray(np.bincount(cell, own[rows], cells), dtype=float).reshape(-1, width)
        for own in (data.values[:, 0], exposure)
    )
    return Phase(counts, time)


def _planned(after: Phase, grace: int) -> tuple[float, FloatArray]:
    """The planned time on treatment, and how much of it remained when each patient left.

    The plan ends with the latest period at which many diaries end: at least half as many as at any
    other. One that runs on does not then make drop-outs of all the rest.
    """
    kept = after.exposure > 0
    periods = (kept * np.arange(1, kept.shape[1] + 1)).max(axis=1)
    endings = np.bincount(periods[periods > 0])
    planned = int(np.flatnonzero(endings >= endings.max() / 2)[-1])
    usual = pd.DataFrame(after.exposure[:, :planned]).where(kept[:, :planned]).median().fillna(0)
    to_come = np.append(usual.to_numpy()[::-1].cumsum()[::-1], 0.0)
    left = (periods < planned - grace) | (periods == 0)
    return float(to_come[0]), np.where(left, to_come[np.minimum(periods, planned)], 0.0)


def _totals(data: Cohort, protocol: Protocol, length: float) -> Phase:
    """A baseline that is one column of totals."""
    totals = allocation.baselines(data, str(protocol.baseline))
    _require_counts(data, totals, str(protocol.baseline), data.starts)
    time = np.where(np.isnan(totals), 0.0, protocol.baseline_length or length)
    return Phase(np.nan_to_num(totals)[:, None], time[:, None])
