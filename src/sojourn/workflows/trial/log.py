"""A trial's diaries from a log of seizures, with columns that say when each patient kept it."""

from typing import Any

import numpy as np
import pandas as pd

from sojourn.data.cells.appearance import MISSING
from sojourn.data.cells.dates import dates
from sojourn.data.cells.table import Table
from sojourn.data.cells.times import is_dated
from sojourn.data.clock import Clock
from sojourn.data.cohort import Cohort
from sojourn.data.diary.read import read_diary
from sojourn.data.visits import columns
from sojourn.errors import DataError
from sojourn.wording import Message, Option
from sojourn.workflows.trial.protocol import Protocol, no_arm
from sojourn.workflows.trial.sizing import require_range

# Ten years: a longer phase is a mistyped date.
MOST_DAYS = 3653
MOMENTS = "start", "end"


def from_log(table: Table, protocol: Protocol, options: dict[str, Any]) -> Cohort:
    """A row for each day, from the first of a patient's baseline to the last of their diary."""
    time = table.find(options["time"], "time")
    days_before = _baseline_days(table, protocol, time)
    if protocol.arm is None:
        dated = [options["id"], time, *table.matches(protocol.start), *table.matches(protocol.end)]
        raise no_arm([name for name in table.names if name not in dated])
    table = table.without_empty_rows()
    patient, ids = columns.patients(table, options["id"])
    start, end = (_own_days(table, getattr(protocol, own), own, patient) for own in MOMENTS)
    first = start - days_before
    lengths = (end - first).astype(np.int64) + 1
    table.refuse(
        table.find(protocol.end, "end"),
        ((lengths < 1) | (lengths > 2 * MOST_DAYS))[patient],
        "which is before the diary began, or decades after. Correct it.",
    )
    owner, offsets = np.repeat(np.arange(len(ids)), lengths), np.cumsum(lengths) - lengths
    days = first[owner] + (np.arange(len(owner)) - offsets[owner])
    entries = table.take(~_blank(table, time))
    options = options | {"layout": "events", "period": "day"}
    logged = read_diary(entries, **options)
    keys = [logged.ids[logged.patient], logged.times.astype("M8[D]")]
    counts = pd.Series(logged.values[:, 0], keys).reindex(
        pd.MultiIndex.from_arrays([ids[owner], days]), fill_value=0
    )
    note = Message(
        "Read a log of {count:,} seizures of {patients:,} patients. A day without an entry, up to "
        "a patient's {--end}, had none. Seizures outside the trial's days: {outside:,}.",
        count=int(counts.sum()),
        patients=len(ids),
        outside=int(np.nansum(logged.values) - counts.sum()),
    )
    own = {
        name: _own(table, name, columns.covariate(table, name), patient)
        for role in {*protocol.roles} - {protocol.start, protocol.end}
        for name in table.matches(role)
    }
    own |= {str(protocol.start): start, str(protocol.end): end}
    return Cohort.of(
        counts.to_numpy(),
        lengths,
        ["seizures"],
        ids=ids,
        id_name=options["id"],
        times=days.astype(logged.times.dtype),
        clock=Clock(time, 1, "day", dated=True),
        covariates=pd.DataFrame({name: each[owner] for name, each in own.items()}),
        notes=(note, *dict.fromkeys(table.notes)),
        is_diary=True,
    )


def _baseline_days(table: Table, protocol: Protocol, time: str) -> int:
    """A log cannot show when it was kept, so the protocol must say."""
    dated = [name for name in table.names if is_dated(table, name) and name != time]
    if not table.matches(protocol.start):
        raise DataError(
            "No column holds counts or scores. If each row is a seizure, name the column of each "
            "patient's first treated day with {option}. If the outcome is text, name it with "
            "{--outcomes}.",
            code="no-outcome",
            option=Option("start", choices=tuple(dated)),
        )
    if not table.matches(protocol.end):
        raise DataError(
            "A log does not show who left when. Name the column of each patient's last day of "
            "diary with {option}.",
            code="no-last-day",
            option=Option("end", choices=tuple(own for own in dated if own != protocol.start)),
        )
    if protocol.baseline_length is None:
        raise DataError(
            "A log does not show when it began. Give the baseline's days with {--baseline-length}.",
            code="no-baseline-length",
        )
    days = protocol.baseline_length
    require_range(Option("baseline_length"), days, 1, MOST_DAYS, "a number of days")
    return round(days) if protocol.baseline is None else 0


def _blank(table: Table, name: str) -> Any:
    return table.frame[name].astype("str").fillna("").str.strip().isin(MISSING).to_numpy()


def _own(table: Table, name: str, cells: Any, patient: Any) -> Any:
    """Each patient's one value of a column."""
    values = pd.Series(cells)
    own = values.groupby(patient).first().to_numpy()
    differs = (values.notna() & (values != own[patient])).to_numpy()
    table.refuse(name, differs, "unlike an earlier row of the same patient. Give each one value.")
    return own


def _own_days(table: Table, stated: object, option: str, patient: Any) -> Any:
    name = table.find(stated, option)
    own = _own(table, name, dates(table, name).astype("M8[D]"), patient).astype("M8[D]")
    table.refuse(name, np.isnat(own)[patient], "but each patient needs this date. Fill it in.")
    return own
