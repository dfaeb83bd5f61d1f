"""Which entries of a diary are seizures.

An entry is the user's own wording and may hold a name, so only wording made wholly of the words
listed here is ever quoted.
"""

import re
import zoneinfo
from collections.abc import Collection
from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from sojourn.arrays import BoolArray, FloatArray
from sojourn.data.cells.appearance import as_text
from sojourn.data.cells.dates import dates
from sojourn.data.cells.names import mentions, vocabulary
from sojourn.data.cells.table import Table, labels
from sojourn.data.daily import MENSES, RESCUE
from sojourn.data.diary.discover import AMOUNT, EVENT, FILLER, QUALIFIER, SEIZURE
from sojourn.data.options import counted, words
from sojourn.data.visits import cdisc
from sojourn.errors import DataError
from sojourn.wording import Message, Option, listed

UNSPECIFIED = vocabulary("unknown other unclassified unspecified")
CARE = vocabulary(
    "medication med medicine dose dosage rescue midazolam diazepam missed change changed increase "
    "increased decrease given taken took appointment visit sleep nap meal fever headache no none "
    "free yes note"
)
RESCUE_WORDS = vocabulary(
    "rescue midazolam diazepam lorazepam buccolam epistatus diastat nayzilam valtoco stesolid"
)
MENSES_WORDS = vocabulary("period menses menstruation menstrual")
# What else the entry for a rescue dose or a period may say. Any other word might mean a seizure.
ABOUT_CARE = vocabulary(
    "medication med medicine dose given taken took used buccal nasal rectal spray gel mg ml "
    "start started began day first"
)
GENERAL = vocabulary("seizure sz fit status")
SUMS = frozenset({"total", "all", "sum", "tot"})
ANSWERS = frozenset({"y", "yes", "n", "no"})
TYPE = vocabulary("type action event entry kind category activity what seizure sub subtype")


def find_type(table: Table, taken: Collection[str | None]) -> str | None:
    """The column that says what each entry is, if there is one."""
    free = [name for name in table.names if name not in taken]
    texts = [name for name in free if table.holds(name) == "text"]
    named = [name for name in texts if set(words(name)) <= TYPE | {"of", "name"}]
    named = [name for name in named if mentions(name, TYPE)]
    named += [name for name in texts if name not in named and _asks_if_seizure(table, name)]
    shares = {name: np.mean([_is_seizure(str(c)) for c in table.sample(name)]) for name in texts}
    candidates = named or [name for name in texts if shares[name] >= 0.2]
    # Of several, the one that tells seizures from other entries matters most.
    for name in candidates if len(candidates) > 1 else []:
        telling = shares[name] > 0 and not _is_all_seizures(name, labels(table, name)[1])
        if telling or _asks_if_seizure(table, name):
            return name
    coded = [name for name in free if "type" in words(name) and table.holds(name) == "number"]
    return next(iter(candidates or coded), None)


def find_mixed(table: Table, taken: Collection[str | None], counts: FloatArray) -> str | None:
    """The column of types in a table of counts, if it has types of seizure or other entries."""
    name = find_type(table, [*taken, *(n for n in table.names if not mentions(n, TYPE))])
    if name is None:
        return None
    codes, entries = labels(table, name)
    care = [mentions(entry, CARE - {"yes"}) and not _is_seizure(entry) for entry in entries]
    mixed = (np.array([*care, False])[codes] & (counts > 0)).any()
    typed = any(map(names_a_type, entries)) and _is_all_seizures(name, entries)
    return name if typed or (mixed and any(map(_is_seizure, entries))) else None


def select(table: Table, name: str | None, types: list[str], log: bool) -> BoolArray:
    """Whether each row is an entry of the types asked for; by default, a seizure."""
    everything = np.ones(len(table), dtype=bool)
    if [wanted.lower() for wanted in types] == ["all"] or (name is None and not types):
        return everything
    if name is None:
        raise DataError(
            "{--types} needs a column of types. Give {--type-column}.", code="no-type-column"
        )
    codes, entries = labels(table, name)
    if not types:
        other = np.array([_kind_of_care(entry) is not None for entry in entries], dtype=bool)
        if table.holds(name) != "text" or _is_all_seizures(name, entries[~other]):
            if log and (untyped := np.count_nonzero(codes < 0)):
                table.notes.append(
                    Message(
                        "{rows} with no type counted too. To leave such rows out, give "
                        "{--types=*}.",
                        rows=counted(untyped, "row"),
                    )
                )
            if (apart := np.append(other, False)[codes]).any():
                amount = counted(apart.sum(), "row")
                table.notes.append(f"{amount} of rescue doses or menstruation: not seizures.")
            return np.asarray(~apart)
        raise DataError(
            "Column {column:shown} may mix seizures with other entries: {entries}. Say which to "
            "count, as in {option}, where * stands for any text, or count every row with "
            "{--types=all}.",
            code="which-types",
            column=name,
            entries=_describe(entries),
            option=Option("types", _example(entries), tuple(_quotable(entries))),
        )
    plain = [" ".join(words(entry.lower())) for entry in entries]
    chosen = np.zeros(len(entries) + 1, dtype=bool)
    for wanted in types:
        pattern = "*".join(" ".join(words(part.lower())) for part in wanted.split("*"))
        matched = [
            fnmatchcase(p, pattern) if pattern else e == wanted
            for p, e in zip(plain, entries, strict=True)
        ]
        if not any(matched) and (code := cdisc.column(table, cdisc.TEST)):  # a test's short name
            tests, short = labels(table, code)
            rows = np.isin(tests, np.flatnonzero(short.str.lower() == wanted.lower()))
            matched = np.isin(range(len(entries)), codes[rows]).tolist()
        if not any(matched):
            raise DataError(
                "No entry in column {column:shown} is {wanted:shown}: {entries}. Correct "
                "{--types}, where * stands for any text.",
                code="no-such-type",
                column=name,
                wanted=wanted,
                entries=_describe(entries),
            )
        chosen[:-1] |= matched
    similar = np.array([*(mentions(entry, SEIZURE) for entry in entries), False]) & ~chosen
    table.notes.append(
        f"Counted {counted(chosen[codes].sum(), 'row')} of the types asked for, and left out "
        f"{(~chosen)[codes].sum():,}, of which {similar[codes].sum():,} mention a seizure."
    )
    return np.asarray(chosen[codes])


def by_type(
    table: Table, taken: Collection[str], name: str | None, typed: list[str]
) -> dict[str, BoolArray]:
    """The rows of each type, under a label that is safe to show: clinical words, or `typed`."""
    if name is None:
        return {}
    if not any(map(names_a_type, labels(table, name)[1])):
        # Beside a column that only says "Seizure", another may say what kind it was.
        finer = find_type(table, taken)
        name = finer if finer and any(map(names_a_type, labels(table, finer)[1])) else name
    codes, entries = labels(table, name)
    safe = {tuple(words(entry.lower())) for entry in (*_quotable(entries), *typed)}
    spellings: dict[tuple[str, ...], str] = {}
    names = []
    for entry in entries:
        key = tuple(words(entry.lower()))
        label = f"type {entry}" if re.fullmatch(r"\d{1,3}|[A-Za-z]", entry) else entry
        shows = (key in safe and key != ("other",) and not is_total(entry)) or label != entry
        names.append(spellings.setdefault(key, label) if shows else "other")
    rows, kinds = pd.factorize(np.array([*names, "no type"]), sort=True)
    found = {str(kind): (rows == at)[codes] for at, kind in enumerate(kinds)}
    return found if any(names_a_type(kind) or kind[:5] == "type " for kind in found) else {}


def care(table: Table, name: str | None) -> dict[str, BoolArray]:
    """The rows that record a rescue dose, and those that record menstruation."""
    if name is None:
        return {}
    codes, entries = labels(table, name)
    kinds = np.array([*map(_kind_of_care, entries), None])
    return {kind: (kinds == kind)[codes] for kind in (RESCUE, MENSES)}


def _kind_of_care(entry: str) -> str | None:
    said = {word for word in words(entry) if not word.isdigit()}
    for kind, own in ((RESCUE, RESCUE_WORDS), (MENSES, MENSES_WORDS)):
        if said & own and said <= own | ABOUT_CARE:
            return kind
    return None


def is_total(entry: str) -> bool:
    """True of "Total" and "All seizures"."""
    return mentions(entry, SUMS) and set(words(entry)) <= SUMS | EVENT | AMOUNT | FILLER | {"types"}


def names_a_type(text: str) -> bool:
    """True of "Tonic-clonic" and "focal seizures", but not of plain "seizures"."""
    return _is_seizure(text) and mentions(text, SEIZURE - GENERAL)


def in_local_time(table: Table, time: str | None) -> Table:
    """UTC times moved to each row's own time zone, so that a night stays on its date."""
    zones = [name for name in table.names if "".join(words(name)) in ("timezone", "tz")]
    if time is None or not {"utc", "unix", "epoch"} & set(words(time)) or not zones:
        return table
    times = dates(table, time).copy()
    codes, names = labels(table, zones[0])
    for code, name in enumerate(names):
        rows = codes == code
        try:
            zone = zoneinfo.ZoneInfo(name)
        except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
            problem = "which is not a time zone such as Europe/Paris. Correct or clear it."
            raise replace(table, private=True).fault(zones[0], rows.argmax(), problem) from None
        times[rows] = pd.DatetimeIndex(times[rows], tz="UTC").tz_convert(zone).tz_localize(None)
    table.notes.append("Times in UTC were changed to the local time of each entry.")
    return table.with_column(time, times)


def _asks_if_seizure(table: Table, name: str) -> bool:
    """True of a column such as "Any seizures?", filled with yes and no."""
    answers = {as_text(cell).lower() for cell in table.sample(name)}
    return mentions(name, EVENT) and bool(answers & {"n", "no"}) and answers <= ANSWERS


def _is_seizure(entry: str) -> bool:
    known = SEIZURE | QUALIFIER | UNSPECIFIED | AMOUNT | FILLER
    return mentions(entry, SEIZURE) and set(words(entry)) <= known


def _is_all_seizures(name: str, entries: "pd.Index[str]") -> bool:
    if mentions(name, {"seizure"}) and mentions(name, {"type", "kind"}):
        return not any(mentions(entry, CARE) for entry in entries)
    # "Other" is a kind of seizure beside "Absence", but not beside plain "Seizure".
    general = any(words(entry) in (["seizure"], ["seizures"]) for entry in entries)
    vague = set() if general else UNSPECIFIED
    return all(_is_seizure(entry) or is_total(entry) or entry.lower() in vague for entry in entries)


def _quotable(entries: "pd.Index[str]") -> list[str]:
    known = SEIZURE | QUALIFIER | UNSPECIFIED | CARE | ANSWERS | SUMS | AMOUNT | FILLER
    return sorted(entry for entry in entries if words(entry) and set(words(entry)) <= known)


def _describe(entries: "pd.Index[str]") -> str:
    quoted = _quotable(entries)
    rest = len(entries) - len(quoted)
    hidden = f"{counted(rest, 'wording')} not repeated here" if rest else ""
    return "it has " + ", and ".join(filter(None, [listed(quoted), hidden]))


def _example(entries: "pd.Index[str]") -> str:
    likely = [
        each for each in _quotable(entries) if _is_seizure(each) or each.lower() in ("y", "yes")
    ]
    return ",".join(likely[:6]) or "*seizure*"
