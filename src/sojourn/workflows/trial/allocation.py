"""What a trial's table says of each patient: their arm, strata, baseline and start."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sojourn.analysis.trial.arms import Arms
from sojourn.arrays import BoolArray, FloatArray
from sojourn.data.cells.appearance import as_text
from sojourn.data.cohort import Cohort
from sojourn.data.visits.columns import natural_order
from sojourn.errors import DataError
from sojourn.wording import Option
from sojourn.workflows.trial.protocol import Protocol, no_arm
from sojourn.workflows.trial.reading import named

MOST_ARMS = 12
# With fewer in an arm, or for each term of the strata, robust errors cannot be estimated.
FEWEST_PATIENTS = 4


def fixed_columns(data: Cohort) -> dict[str, "pd.Series[int]"]:
    """The columns that do not change within a patient, with how many patients have each value."""
    groups = data.to_frame().iloc[:, 1 + (data.id_name is not None) :].groupby(data.patient)
    steady, firsts = groups.nunique().max() == 1, groups.first()
    return {str(name): firsts[name].value_counts() for name in steady.index[steady]}


def no_column(data: Cohort, name: object, option: str) -> DataError:
    """The error for a column that was not read. A diary's reader keeps none of a log's."""
    names = [*data.covariates, *data.outcomes]
    return DataError(
        "There is no column {column:shown}, which {option} names. The columns that were read "
        "are {columns:and}. If the table has it, give the table itself and not what a reader kept.",
        code="no-such-column",
        column=name,
        option=Option(option, choices=tuple(names)),
        columns=names,
    )


def column(data: Cohort, name: object, option: str) -> pd.Series:
    """The column that an option names."""
    if (found := named(data, name)) is None:
        raise no_column(data, name, option)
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


def labels_of(values: pd.Series) -> pd.Series:
    """Cells as text, with none for a blank."""
    return values.map(lambda cell: "" if pd.isna(cell) else as_text(cell))


def require_all(data: Cohort, blank: BoolArray, name: object, what: str) -> None:
    """Refuse a column that is blank for some patient."""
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
        raise no_arm(likely or list(data.covariates.columns))


def allocate(data: Cohort, protocol: Protocol, treated: BoolArray, seen: BoolArray) -> Arms:
    """The arms and strata. `treated` marks rows, and `seen` the patients with a treated outcome."""
    labels = labels_of(per_patient(data, protocol.arm, "arm", treated))
    require_all(data, (labels == "").to_numpy(), protocol.arm, "arm")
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
        labels = labels_of(per_patient(data, name, "strata"))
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
