"""A trial with visits: its schedule as the protocol sets it, and what is found in it."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from sojourn.analysis.trial import visits as endpoints
from sojourn.analysis.trial.arms import ALPHA, Arms, Contrast, effect_table
from sojourn.analysis.trial.power import Simulator
from sojourn.analysis.trial.progression import fit_departures, next_visits, pilot_error, schedule
from sojourn.analysis.trial.visits import Visits
from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.errors import DataError
from sojourn.model.estimate import Estimate
from sojourn.wording import Option, shown
from sojourn.workflows.trial import allocation, moments
from sojourn.workflows.trial.allocation import FEWEST_PATIENTS
from sojourn.workflows.trial.protocol import Protocol
from sojourn.workflows.trial.sizing import Sizing, entry_range, option

# An unstructured covariance needs several patients for each visit, and gains little from more.
PATIENTS_A_VISIT, MOST_VISITS = 6, 12
# Lloyd's algorithm settles in far fewer on one axis.
ROUNDS = 50


@dataclass(frozen=True, eq=False)
class CohortTrial:
    """A trial as it will be analysed. Nothing is fitted until a finding is asked for."""

    protocol: Protocol
    data: Cohort
    visits: dict[str, Visits]
    notes: tuple[str, ...]
    _departures: dict[str, Estimate] = field(default_factory=dict)

    @property
    def outcomes(self) -> tuple[str, ...]:
        """The outcomes, which are all primary."""
        return tuple(self.visits)

    @property
    def first(self) -> Visits:
        """The first outcome's visits."""
        return self.visits[self.outcomes[0]]

    @cached_property
    def effect(self) -> pd.DataFrame:
        """Each contrast, the primary ones first."""
        rows = [
            (name, contrast, own.arms.names[arm], outcome)
            for outcome, own in self.visits.items()
            for arm in own.arms.active
            for name, contrast in own.contrasts(arm)
        ]
        return effect_table(rows, endpoints.MEASURES)

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """For each outcome and arm, whether the arms `diverge`, and whether the drug `slows`.

        It slows progression if they diverge against the control's own course, a difference in that
        direction outlasts a washout or a delayed start, and by more than the margin.
        """
        rows = []
        for (outcome, arm), found in self.effect.groupby(["outcome", "arm"], sort=False):
            own = found.set_index("estimand").reindex(list(endpoints.MEASURES))
            sign, p_value = np.sign(own["estimate"]), own["p_adjusted"]
            diverge = bool(p_value[endpoints.DIVERGENCE] < ALPHA)
            visits = self.visits[str(outcome)]
            course = visits.control_slope() if diverge else Contrast()
            behind = course.p_value < ALPHA and sign[endpoints.DIVERGENCE] * course.estimate < 0
            # The margin is a test of non-inferiority, and so one-sided.
            lasts = p_value[endpoints.LASTING] < ALPHA and p_value[endpoints.RETAINED] < 2 * ALPHA
            agree = sign[[endpoints.DIVERGENCE, endpoints.LASTING, endpoints.RETAINED]].nunique()
            rows.append((outcome, arm, diverge, bool(behind and lasts and agree == 1)))
        return pd.DataFrame(rows, columns=["outcome", "arm", "diverge", "slows"])

    @cached_property
    def arms(self) -> pd.DataFrame:
        """Each arm's patients, and those without any outcome at the last parallel visit."""
        arms, every = self.first.arms, self.visits.values()
        early = np.all([np.isnan(own.values[:, own.parallel - 1 :]).all(1) for own in every], 0)
        never = np.all([np.isnan(own.values).all(axis=1) for own in every], axis=0)
        counts = {"patients": np.ones(len(early)), "left_early": early, "no_outcome": never}
        totals = {name: arms.totals(own).astype(int) for name, own in counts.items()}
        return pd.DataFrame({"arm": arms.names, **totals})

    @cached_property
    def means(self) -> pd.DataFrame:
        """Each arm's adjusted mean at each visit, and its difference from the control's."""
        rows = []
        for outcome, own in self.visits.items():
            fit = own.whole
            for arm, name in enumerate(own.arms.names):
                seen = (~np.isnan(own.values[own.arms.arm == arm])).sum(axis=0)
                for visit, weights in enumerate(fit.against_control(arm)):
                    gap = fit.contrast(weights)[:3] if arm else (np.nan,) * 3
                    at = outcome, name, own.times[visit], seen[visit], fit.means[arm, visit]
                    rows.append((*at, *gap))
        columns = ["outcome", "arm", "time", "patients", "mean", "difference", "lower", "upper"]
        return pd.DataFrame(rows, columns=columns)

    def next_trial(self, sizing: Sizing) -> tuple[Simulator, Sizing]:
        """The simulator, and the sizing with the pilot's own values for those not stated."""
        outcome = sizing.outcome or self.outcomes[0]
        if outcome not in self.visits:
            raise DataError(f"`outcome` must be one of {', '.join(self.outcomes)}.")
        if sizing.baseline_length is not None:
            raise DataError(
                "{option} is for diaries.", code="spare-option", option=option("baseline_length")
            )
        pilot = self.visits[outcome]
        length = sizing.within_reach("length", pilot.length)
        if pilot.parallel < 2 or len(schedule(pilot, length)) < 2:
            raise DataError("To size a trial of progression, both need two visits on treatment.")
        left = self.arms["left_early"].sum() / self.arms["patients"].sum()
        dropout = float(left) if sizing.dropout is None else sizing.dropout
        entry = entry_range(sizing.entry)
        if outcome not in self._departures:
            self._departures[outcome] = fit_departures(pilot, self.protocol.seed)
        stated = sizing.effect, length, entry, dropout, sizing.seed
        error = pilot_error(pilot, sizing.effect, length)
        simulator = next_visits(pilot, self._departures[outcome], *stated)
        return simulator, replace(
            sizing, length=length, dropout=dropout, outcome=outcome, pilot_error=error
        )


def cohort_trial(data: Cohort, protocol: Protocol, notes: list[str]) -> CohortTrial:
    """Lay out a table of visits."""
    protocol.refuse("visits", "baseline_length", "min_baseline")
    moments.require_start(protocol, "visit")
    if protocol.washout is not None:
        protocol.refuse("visits with a washout", "delayed_start")
    elapsed, treated, more = moments.treated_rows(data, protocol)
    notes, later = [*notes, *more], np.zeros(len(data), bool)
    for period in ("washout", "delayed_start"):
        if getattr(protocol, period) is not None:
            later = treated & (moments.since(data, protocol, period) >= 0)
            if not (later & data.observed).any() or not (treated & ~later & data.observed).any():
                raise DataError(
                    "{option} must be the first visit of the second period, after at least one "
                    "visit on treatment.",
                    code="bad-second-period",
                    option=Option(period),
                )
    seen = np.bincount(data.patient, treated & ~later & data.observed, data.patients) > 0
    arms = allocation.allocate(data, protocol, treated & ~later, seen)
    time = _since_baseline(data, protocol, elapsed)
    visits = {}
    for name, values in zip(data.outcomes, data.values.T, strict=True):
        notes += _on_scale(data, name)
        known = ~np.isnan(values)
        if protocol.baseline is None:
            baseline = _last(data, values, known & (elapsed < 0))
        else:
            baseline = allocation.baselines(data, protocol.baseline)
        if np.isnan(baseline).all():
            raise allocation.no_baseline(data, "visit")
        periods = [rows & known for rows in (treated & ~later, later)[: 1 + later.any()]]
        parts = [_by_visit(data, arms, name, values, time, rows) for rows in periods]
        table, times = (np.concatenate([part[at] for part in parts], axis=-1) for at in (0, 1))
        visits[name] = Visits(arms, baseline, table, times, len(parts[0][1]))
        if len(times) < len(np.unique(time[treated & known].round(6))):
            notes.append("Visits on treatment are pooled into windows, each at its mean time.")
    if np.bincount(data.patient, data.observed & (elapsed < 0)).max() > 1:
        notes.append("Each patient's baseline is their last value before the start.")
    return CohortTrial(protocol, data, visits, tuple(dict.fromkeys(notes)))


def _on_scale(data: Cohort, name: str) -> list[str]:
    """Text is scored by its order, if it has one."""
    if name not in data.levels:
        return []
    levels = data.levels[name]
    if len(levels) > 2 and name not in data.ordered:
        raise DataError(
            "Column {column:shown} holds text in no stated order: {levels:and}. Recode it as "
            "numbers.",
            code="unordered-outcome",
            column=name,
            levels=levels,
        )
    scores = ", ".join(f"{score} for {shown(level)}" for score, level in enumerate(levels))
    return [f"{shown(name)} is scored {scores}."]


def _last(data: Cohort, values: FloatArray, rows: BoolArray) -> FloatArray:
    """Each patient's last value among these rows, or NaN."""
    last = pd.Series(np.where(rows, values, np.nan)).groupby(data.patient).last()
    return np.asarray(last, dtype=float)


def _since_baseline(data: Cohort, protocol: Protocol, elapsed: FloatArray) -> FloatArray:
    """Each row's time since the last visit before the start, when treatment is taken to begin."""
    if protocol.baseline is not None:
        times = data.clock.numbers(data.times)
        if data.clock.dated or len(data.outcomes) > 1 or (times[elapsed >= 0] <= 0).any():
            raise DataError(
                "With {--baseline} there must be one outcome, named with {--outcomes}, and the "
                "times of treated visits must count from a baseline at 0. Give {--start} if the "
                "table has rows for the baseline too.",
                code="baseline-column",
            )
        return times
    last = _last(data, elapsed, data.observed & (elapsed < 0) & np.isfinite(elapsed))
    if np.isnan(last).all():
        raise allocation.no_baseline(data, "visit")
    usual = np.nanquantile(last, 0.5, method="higher")
    own = np.where(np.isnan(last), usual, last)[data.patient]
    return np.asarray(elapsed - (own if data.clock.dated else usual))


def _by_visit(
    data: Cohort, arms: Arms, name: str, values: FloatArray, time: FloatArray, rows: BoolArray
) -> tuple[FloatArray, FloatArray]:
    """These rows as (patients, visits), and the visits' times. A window's values are averaged."""
    patient, time = data.patient[rows], time[rows]
    if arms.totals(np.bincount(patient, minlength=data.patients) > 0).min() < FEWEST_PATIENTS:
        raise DataError(
            "Column {column:shown} has values for fewer than {fewest} patients of an arm in one "
            "period of the trial. Leave it out of {--outcomes}, or check the times given.",
            code="few-values",
            column=name,
            fewest=FEWEST_PATIENTS,
        )
    window = _windows(time, patient, arms)
    cells = pd.Series(values[rows]).groupby([patient, window]).mean().unstack()
    times = np.bincount(window, time) / np.bincount(window)
    return cells.reindex(range(data.patients)).to_numpy(), times


def _windows(time: FloatArray, patient: IntArray, arms: Arms) -> IntArray:
    """Each row's visit: its own time where those are few, and else a cluster of times.

    No outcome has a say. A visit with too few patients of an arm joins its nearest neighbour.
    """
    attended = np.bincount(patient)
    most = int(np.clip(np.count_nonzero(attended) // PATIENTS_A_VISIT, 2, MOST_VISITS))
    distinct, window = np.unique(time.round(6), return_inverse=True)
    if len(distinct) > most:
        count = min(most, int(np.quantile(attended[attended > 0], 0.75)))
        first, last = np.quantile(time, [0.25 / count, 1 - 0.25 / count])
        centres = np.linspace(first, last, count)
        for _ in range(ROUNDS):
            nearest = np.searchsorted((centres[1:] + centres[:-1]) / 2, time)
            window = np.unique(nearest, return_inverse=True)[1]
            centres = np.bincount(window, time) / np.bincount(window)
    while True:
        present = np.zeros((window.max() + 1, len(arms.arm)))
        present[window, patient] = 1
        fewest = np.array([arms.totals(each).min() for each in present])
        if fewest.min() >= FEWEST_PATIENTS:
            return window
        centres, sparse = np.bincount(window, time) / np.bincount(window), fewest.argmin()
        neighbour = np.argsort(np.abs(centres - centres[sparse]))[1]
        window = np.unique(np.where(window == sparse, neighbour, window), return_inverse=True)[1]
