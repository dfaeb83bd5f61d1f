"""Works out which columns of a diary hold the patient, the time and the count."""

from collections.abc import Collection

import numpy as np

from sojourn.arrays import FloatArray
from sojourn.data.cells.appearance import readings
from sojourn.data.cells.names import (
    PATIENT,
    SERIAL,
    mentions,
    names_patients,
    names_people,
    vocabulary,
)
from sojourn.data.cells.table import Table, is_empty, labels
from sojourn.data.cells.times import UNITS, is_dated
from sojourn.data.options import words
from sojourn.data.visits.columns import total_among
from sojourn.errors import DataError
from sojourn.wording import Message, Option

TIME = vocabulary("date datetime timestamp time period visit interval t " + " ".join(UNITS))
SEIZURE = vocabulary(
    "seizure sz fit convulsion tonic clonic myoclonic atonic absence focal partial generalized "
    "generalised gtc gtcs tc fbtc btc sgtc spasm aura drop jerk cluster status mal"
)
QUALIFIER = vocabulary(
    "simple complex secondarily secondary atypical typical infantile epileptic epilepticus aware "
    "awareness impaired onset bilateral to with motor non grand petit attack nocturnal big small "
    "major minor mild moderate severe long short possible a had"
)
WHEN = vocabulary("today yesterday last past since during at night daytime am pm all any h")
EVENT = vocabulary("seizure sz event episode fit attack spasm")
AMOUNT = vocabulary("count frequency number n y total")
FILLER = vocabulary("of per a the this in daily weekly monthly observed reported recorded")
# In "seizure time" these rule out a count, but not in "seizures in sleep" or "how many times".
OCCASION = vocabulary("time sleep hour hr")
WITHDRAWN = vocabulary("false deleted duplicate invalid cancelled canceled mistake")
NOT_COUNT = WITHDRAWN | vocabulary(
    "duration length lasted second sec minute min hour hr dose dosage mg severity intensity age "
    "weight kg sleep temperature type id lat latitude lng lon longitude exposure time free "
    "base baseline cumulative"
)
PERSONAL = vocabulary(
    "name firstname lastname surname note comment remark description detail address city town "
    "place location coordinate lat latitude lng lon longitude postcode zip phone email birth dob "
    "mrn nhs initial"
)
REGISTER = vocabulary("mrn nhs hospital medical record case chart study")
CLERICAL = vocabulary("birth born dob created updated modified entered exported downloaded")


def find_id(table: Table, taken: Collection[str | None]) -> str | None:
    """The column of patients, if there is one."""
    free = [name for name in table.names if name not in taken]
    found = [
        name
        for name in free
        if names_patients(name)
        if not _numbers_the_rows(table, name) and not is_empty(table.frame[name][:999]).all()
    ]
    if found:
        return _only(found, "patients", "id")
    for name in free:
        filed = _is_file_number(name) and not table.frame[name].is_unique
        if (names_people(name) or filed) and len(labels(table, name)[1]) > 1:
            raise DataError(
                "Column {column:shown} seems to name several people. Give {option} to tell them "
                "apart by it, or remove the column if the diary is one person's.",
                code="several-people",
                column=name,
                option=Option("id", name),
            )
    return None


def find_time(table: Table, taken: Collection[str | None], id: str | None) -> str | None:
    """The column of dates, or else of numbered periods. None means row order."""
    free = [
        name for name in table.names if name not in (id, *taken) and not mentions(name, CLERICAL)
    ]
    if dated := [name for name in free if is_dated(table, name)]:
        varying = [name for name in dated if len(set(table.sample(name))) > 1]
        if id is not None and len(varying) > 1:  # a date of consent differs between patients only
            most = table.frame[varying].groupby(labels(table, id)[0]).nunique().max()
            varying = list(most.index[most > 1]) or varying
        return _only(varying or dated, "times", "time")
    named = [name for name in free if mentions(name, TIME) and not _names_a_count(name)]
    numbered = [name for name in named if table.holds(name) == "number"]
    numbered.sort(key=lambda name: -len(set(table.sample(name))))
    if named:
        return _only(numbered or named, "times", "time")
    numeric = [name for name in free if table.holds(name) == "number"]
    rising = [name for name in numeric if _rises(table, name) and not _names_a_count(name)]
    rising = [name for name in rising if name not in table.unnamed] or rising
    return _only(rising, "times", "time") if rising and len(numeric) > 1 else None


def find_count(
    table: Table, taken: Collection[str | None], named_only: bool
) -> tuple[str | None, bool]:
    """The column of counts (None for an event log), and whether its name says that it is."""
    free = [
        name
        for name in table.names
        if name not in taken and not mentions(name, NOT_COUNT | PERSONAL)
        if name not in table.unnamed and not _is_serial(table, name) and not _is_file_number(name)
    ]
    named = [name for name in free if _names_a_count(name) and table.holds(name) != "date"]
    named = [name for name in named if table.holds(name) != "text" or _counts(table, name) > 0]
    named = [name for name in named if table.holds(name) != "blank"] or named
    if named:
        plain = [name for name in named if _is_plainly_a_count(name)]
        if plain or not named_only:
            return _only_count(table, plain or named, taken), bool(plain)
    if named_only:
        return None, False
    free = [name for name in free if not mentions(name, TIME) and table.holds(name) == "number"]
    likely = [name for name in free if _counts(table, name) > 0.5]
    return (_only_count(table, likely or free, taken) if free else None), False


def has_own_times(table: Table, names: list[str]) -> bool:
    """Whether any of these columns may be the time, rather than a patient's or a row's number."""
    clerical = PATIENT | SERIAL | {"x", "row", "rownames", "index"}
    named = [name for name in names if name not in table.unnamed and not mentions(name, clerical)]
    return any(mentions(name, TIME) for name in names) or any(_rises(table, name) for name in named)


def _only_count(table: Table, candidates: list[str], taken: Collection[str | None]) -> str:
    """The one column of counts, unless others may hold more of the seizures."""
    nightly = any(mentions(name, {"night"}) for name in candidates)
    signs = (SEIZURE | EVENT | {"times"} | ({"day"} if nightly else set())) - {"status"}
    whole = len(candidates) == 1 and mentions(candidates[0], {"total"})
    rivals = [
        name
        for name in table.names
        if not whole and name not in taken and mentions(name, signs)
        if not mentions(name, (NOT_COUNT - OCCASION) | PERSONAL) and not _is_serial(table, name)
        if table.holds(name) == "number" and _counts(table, name) > 0.5
    ]
    found = [name for name in table.names if name in candidates or name in rivals]
    if len(found) > 2 and (total := total_among({name: _read(table, name) for name in found})):
        return total
    if len(found) > 1:
        # Beside "seizures", a column such as "night seizures" may be a part, and must not be added.
        wholes = [name for name in found if set(words(name)) <= EVENT | AMOUNT | FILLER]
        found = [*wholes, *(name for name in found if name not in wholes)]
        add: str = ", or name several to add up, with commas between"
        if wholes or all(mentions(name, SEIZURE | EVENT) for name in found):
            every = Option("count", ",".join(found))
            add = "" if wholes else Message(", or add them up with {every}", every=every)
        raise DataError(
            "The counts could be in column {columns:or}. Choose one, as in {option}{add}.",
            add=add,
            code="which-count",
            columns=found,
            option=Option.among("count", found),
        )
    return found[0]


def _only(candidates: list[str], role: str, option: str) -> str:
    if len(candidates) > 1:
        raise DataError(
            "The {role} could be in column {columns:or}. Choose one, as in {option}.",
            code="which-column",
            role=role,
            columns=candidates,
            option=Option.among(option, candidates),
        )
    return candidates[0]


def _names_a_count(name: str) -> bool:
    """True of "seizures per week" and "number", but not "week number" or "number of tablets"."""
    vague = {"number", "n", "total"} if mentions(name, TIME | PATIENT) else set()
    plain = set(words(name)) <= AMOUNT | FILLER | TIME | SEIZURE
    counting = mentions(name, EVENT) or (plain and mentions(name, AMOUNT - vague))
    return counting and not mentions(name, {"date", "time"})


def _is_plainly_a_count(name: str) -> bool:
    """True of "seizures today" and "how many fits", but not of "seizure trigger"."""
    said = {word for word in words(name) if not word.isdecimal()}
    known = EVENT | SEIZURE | QUALIFIER | FILLER | TIME | OCCASION | SERIAL | WHEN
    return bool(said & (AMOUNT | {"many"})) or said <= known - {"status", "awareness"}


def _read(table: Table, name: str) -> FloatArray:
    codes, cells = table.distinct(name)
    return np.asarray(np.array([*(np.fmax(*readings(cell)) for cell in cells), np.nan])[codes])


def _is_file_number(name: str) -> bool:
    """True of "MRN", "hospital number" and "record_id"."""
    numbered = mentions(name, {"mrn", "id"} | SERIAL - REGISTER)
    return numbered and mentions(name, REGISTER) and set(words(name)) <= REGISTER | SERIAL | PATIENT


def _numbers_the_rows(table: Table, name: str) -> bool:
    """An app's `id` is often the entry's, not the patient's."""
    column = table.frame[name]
    return words(name) == ["id"] and len(table) > 2 and column[:999].is_unique and column.is_unique


def _is_serial(table: Table, name: str) -> bool:
    """A log's "seizure number" goes 1, 2, 3, and is not a count."""
    return (mentions(name, SERIAL) or "#" in name) and _rises(table, name)


def _sampled(table: Table, name: str) -> FloatArray:
    return np.array([np.fmax(*readings(cell)) for cell in table.sample(name)])


def _counts(table: Table, name: str) -> float:
    """The share of a column's cells that could be counts."""
    values = _sampled(table, name)
    return float(np.mean((values >= 0) & (values == np.rint(values))))


def _rises(table: Table, name: str) -> bool:
    values = _sampled(table, name)
    later, earlier = values[1:], values[:-1]
    return len(values) > 3 and bool((later > earlier).all() or (later < earlier).all())
