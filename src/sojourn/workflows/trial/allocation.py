"""What a trial's table says of each patient: their arm, strata, baseline and start."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sojourn.analysis.trial.arms import Arms
from sojourn.arrays import BoolArray, FloatArray
from sojourn.data.cells.appearance import as_text
from sojourn.data.cells.dates import dates, parse_date
from sojourn.data.cells.table import Table
from sojourn.data.cohort import Cohort
from sojourn.data.visits.columns import natural_order
from sojourn.errors import DataError
from sojourn.wording import Message, Option
from sojourn.workflows.trial.reading import named

MOST_ARMS = 12
# With fewer in an arm, or for each term of the strata, robust errors cannot be estimated.
FEWEST_PATIENTS = 4
# Times that differ by less are the same visit, written with different rounding.
ROUNDING = 1e-6


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """What the user states of a trial. `api.trial.trial` describes each field."""

    arm: str | None = None
    control: object = None
    start: object = None
    end: object = None
    strata: tuple[str, ...] = ()
    baseline: str | None = None
    baseline_length: float | None = None
    min_baseline: float | None = None
    washout: object = None
    delayed_start: object = None
    date_order: str | None = None
    spells: bool = True
    seed: int = 0

    @property
    def roles(self) -> list[str]:
        """Whatever may name a column that is no outcome."""
        stated = self.arm, self.baseline, self.start, self.end, self.washout, self.delayed_start
        return [*self.strata, *(each for each in stated if isinstance(each, str))]

    def refuse(self, kind: str, *names: str) -> None:
        """Refuse options that belong to the other kind of trial."""
        for name in names:
            if getattr(self, name) is not None:
                raise DataError(
                    "{option} does not apply to a trial of {kind}.",
                    code="spare-option",
                    option=Option(name),
                    kind=kind,
                )


def fixed_columns(data: Cohort) -> dict[str, "pd.Series[int]"]:
    """The columns that do not change within a patient, with how many patients have each value."""
    groups = data.to_frame().iloc[:, 1 + (data.id_name is not None) :].groupby(data.patient)
    steady, firsts = groups.nunique().max() == 1, groups.first()
    return {str(name): firsts[name].value_counts() for name in steady.index[steady]}


def column(data: Cohort, name: object, option: str) -> pd.Series:
    """The column that an option names."""
    if (found := named(data, name)) is None:
        names = [*data.covariates, *data.outcomes]
        raise DataError(
            "There is no column {column:shown}, which {option} names. The columns that were read "
            "are {columns:and}. A trial needs a table with a row for each patient and period.",
            code="no-such-column",
            column=name,
            option=Option(option, choices=tuple(names)),
            columns=names,
        )
    return data.to_frame()[found] if found in data.outcomes else data.covariates[found]


def per_patient(
    data: Cohort, name: object, option: str, preferred: BoolArray | None = None
) -> pd.Series:
    """Each patient's one value of a column: in the `preferred` rows, or else in any."""
    cells = column(data, name, option).astype(object).reset_index(drop=True)
    if preferred is not None:
        has = (cells.notna() & preferred).groupby(data.patient).transform("any")
        cells = cells.where(preferred | ~has.to_numpy())
    first = cells.groupby(data.patient).first()
    differs = cells.notna().to_numpy() & (cells.to_numpy() != first.to_numpy()[data.patient])
    if differs.any():
        row = int(differs.argmax())
        raise DataError(
            "Column {column:shown}, which {option} names, changes from {first:shown} to "
            "{then:shown} at {place}. It must hold one value for each patient, as at "
            "randomisation. Correct it, or name another column.",
            code="changes-within-patient",
            column=cells.name,
            option=Option(option),
            first=as_text(first[data.patient[row]]),
            then=as_text(cells[row]),
            place=data.locate(row),
        )
    return first


def _labels(values: pd.Series) -> pd.Series:
    return values.map(lambda cell: "" if pd.isna(cell) else as_text(cell))


def _require_all(data: Cohort, blank: BoolArray, name: object, what: str) -> None:
    if blank.any():
        raise DataError(
            "Column {column:shown} gives no {what} for the patient at {place}. Fill it in, or "
            "remove the patient if they were never randomised.",
            code="blank-for-patient",
            column=name,
            what=what,
            place=data.locate(int(data.starts[blank.argmax()])),
        )


def require_arm(data: Cohort, protocol: Protocol) -> None:
    """Ask for the column of arms, if it was not named."""
    if protocol.arm is None:
        likely = [name for name, own in fixed_columns(data).items() if 1 < len(own) <= MOST_ARMS]
        raise DataError(
            "Name the column of arms, as in {option}.",
            code="no-arm",
            option=Option.among("arm", likely or list(data.covariates)),
        )


def allocate(data: Cohort, protocol: Protocol, treated: BoolArray, seen: BoolArray) -> Arms:
    """The arms and strata. `treated` marks rows, and `seen` the patients with a treated outcome."""
    labels = _labels(per_patient(data, protocol.arm, "arm", treated))
    _require_all(data, (labels == "").to_numpy(), protocol.arm, "arm")
    distinct = pd.Index(labels.unique(), dtype="str")
    names = list(distinct[natural_order(distinct)])
    if not 2 <= len(names) <= MOST_ARMS:
        raise DataError(
            "A trial has 2 to {most} arms, but column {column:shown} holds {names:and}. Name the "
            "column of arms with {--arm}.",
            code="arm-count",
            most=MOST_ARMS,
            column=protocol.arm,
            names=names,
        )
    if len({name.casefold() for name in names}) < len(names):
        raise DataError(
            "Among the arms {names:and}, some differ only in capitals. Spell each in one way in "
            "column {column:shown}.",
            code="arm-spelling",
            names=names,
            column=protocol.arm,
        )
    wanted = as_text(protocol.control).casefold()
    if not (control := [name for name in names if name.casefold() == wanted]):
        raise DataError(
            "Name the control arm among {names:and}, as in {option}.",
            code="no-control",
            names=names,
            option=Option.among("control", names),
        )
    names = [*control, *(name for name in names if name not in control)]
    arm = pd.Index(names).get_indexer(pd.Index(labels)).astype(np.int64)
    sizes = np.bincount(arm[seen], minlength=len(names))
    if sizes.min() < FEWEST_PATIENTS:
        raise DataError(
            "Arm {name:shown} has an outcome on treatment for {size} of its patients, and needs "
            "{fewest}. Check its spelling in column {column:shown}, and {--start}.",
            code="small-arm",
            name=names[sizes.argmin()],
            size=int(sizes.min()),
            fewest=FEWEST_PATIENTS,
            column=protocol.arm,
        )
    return Arms(tuple(names), arm, _strata(data, protocol.strata, np.eye(len(names))[arm], seen))


def _strata(data: Cohort, names: Sequence[str], arms: FloatArray, seen: BoolArray) -> FloatArray:
    """Indicators of each factor's levels. Blanks are a level, and so are all lone patients."""
    strata = np.empty((data.patients, 0))
    for name in names:
        labels = _labels(per_patient(data, name, "strata"))
        labels = labels.where(labels.map(labels[seen].value_counts()) > 1, "\0")
        if strata.shape[1] + labels.nunique() - 1 > seen.sum() / FEWEST_PATIENTS:
            raise DataError(
                "Column {column:shown} makes too many strata for so few patients. Pool its values, "
                "or leave it out of {--strata}.",
                code="many-strata",
                column=name,
            )
        for level in pd.get_dummies(labels, dtype=float).to_numpy().T:
            wider = np.column_stack([np.ones(len(level)), strata, level])[seen]
            if np.linalg.matrix_rank(wider) == wider.shape[1]:  # as centres within regions are not
                strata = np.column_stack([strata, level])
        design = np.hstack([arms, strata])[seen]
        if np.linalg.matrix_rank(design) < design.shape[1]:
            raise DataError(
                "Column {column:shown} tells the arms apart, so it is no stratum of the "
                "randomisation. Leave it out of {--strata}.",
                code="strata-are-arms",
                column=name,
            )
    return strata


def baselines(data: Cohort, name: str) -> FloatArray:
    """A column that holds each patient's baseline."""
    cells = per_patient(data, name, "baseline")
    values = pd.to_numeric(cells, errors="coerce").to_numpy(float)
    if (wrong := cells.notna().to_numpy() & np.isnan(values)).any() or np.isnan(values).all():
        raise DataError(
            "Column {column:shown} holds no number at {place}, so it is no baseline. Correct it, "
            "or name another with {--baseline}.",
            code="bad-baseline",
            column=name,
            place=data.locate(int(data.starts[wrong.argmax()])),
        )
    return values


def no_baseline(data: Cohort, first: str) -> DataError:
    """The error for a trial in which nothing was recorded before the start."""
    numbers = [name for name, own in fixed_columns(data).items() if own.index.dtype.kind in "iuf"]
    numbers.sort(key=lambda name: not name.lower().startswith("base"))
    return DataError(
        "No patient has a baseline. Give the first treated {first} with {--start}, after those of "
        "the baseline, or name a column of baselines with {option}.",
        code="no-baseline",
        first=first,
        option=Option.among("baseline", numbers),
    )


def require_start(protocol: Protocol, first: str) -> None:
    """Ask when treatment began, unless a column of baselines leaves every row treated."""
    if protocol.start is None and protocol.baseline is None:
        raise DataError(
            "Give the first treated {first} with {--start}. If every row is treated, name the "
            "column of baselines with {--baseline}.",
            code="no-start",
            first=first,
        )


def since(data: Cohort, protocol: Protocol, option: str) -> FloatArray:
    """Each row's time since the moment that an option states, in days for dates.

    The moment is a time, or a column of each patient's own. Among dates, a number counts each
    patient's rows from 1. A patient who never got so far has -inf.
    """
    value, clock = getattr(protocol, option), data.clock
    times, text = clock.numbers(data.times), as_text(value)
    number = float(pd.to_numeric(text, errors="coerce"))
    if isinstance(value, str) and np.isnan(number) and named(data, value):
        moments = _own_moments(data, value, option, protocol.date_order)
    elif clock.dated and not (number.is_integer() and 1 <= number <= data.lengths.max()):
        day = parse_date(value, option, protocol.date_order)
        moments = np.full(data.patients, clock.numbers(np.array([day]))[0])
    elif clock.dated:
        rows = np.minimum(data.starts + int(number) - 1, data.ends - 1)
        moments = np.where(data.lengths >= number, times[rows], np.inf)
    elif np.isfinite(number):
        moments = np.full(data.patients, number)
    else:
        raise DataError(
            "{option} must be a number, as in column {time:shown}, or a column with each "
            "patient's own. {value:shown} is neither.",
            code="bad-moment",
            option=Option(option),
            time=clock.name,
            value=value,
        )
    if clock.dated:
        times, moments = np.floor(times), np.floor(moments)
    elapsed = times - moments[data.patient]
    return np.where(np.abs(elapsed) < ROUNDING, 0.0, elapsed)


def _own_moments(data: Cohort, name: str, option: str, order: str | None) -> FloatArray:
    cells = per_patient(data, name, option)
    if data.clock.dated:
        rows = data.starts + 1 if data.source_rows is None else data.source_rows[data.starts]
        table = Table(_labels(cells).astype("str").to_frame(name), rows, date_order=order)
        moments = data.clock.numbers(dates(table, name))
    else:
        moments = pd.to_numeric(cells, errors="coerce").to_numpy(float)
    _require_all(data, np.isnan(moments), name, "time")
    return moments


def treated_rows(data: Cohort, protocol: Protocol) -> tuple[FloatArray, BoolArray, list[str]]:
    """Each row's time since the start, whether it lies from there to the end, and notes."""
    times = data.clock.numbers(data.times)
    first = times[data.starts][data.patient] if data.clock.dated else times.min()
    elapsed = times - first if protocol.start is None else since(data, protocol, "start")
    late = np.zeros(len(data), bool) if protocol.end is None else since(data, protocol, "end") > 0
    treated = (elapsed >= 0) & ~late
    if not (treated & data.observed).any():
        raise DataError(
            "No row lies from {--start} to {--end}: the times run from {first} to {last}.",
            code="nothing-treated",
            first=as_text(pd.Series(data.times).min()),
            last=as_text(pd.Series(data.times).max()),
        )
    dropped = int((late & data.observed).sum())
    note = Message("Rows after {--end} are left out: {rows:,}.", rows=dropped)
    return elapsed, treated, [note] if dropped else []
