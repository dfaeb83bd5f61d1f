"""A medication list as people keep it, and a diary's own columns of doses."""

import re
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from sojourn.arrays import FloatArray
from sojourn.data.cells.appearance import as_text
from sojourn.data.cells.dates import dates
from sojourn.data.cells.names import mentions, names_patients, vocabulary
from sojourn.data.cells.table import Table, labels
from sojourn.data.cohort import Cohort
from sojourn.data.diary.days import span_of
from sojourn.data.diary.entries import RESCUE_WORDS
from sojourn.data.formats.sources import Source, load
from sojourn.data.options import counted, words
from sojourn.errors import DataError
from sojourn.wording import listed, shown

DRUG = vocabulary("drug medication medicine med treatment asm aed")
# In the order in which columns are claimed, so that "Drug start" is not taken for the drug.
COLUMNS = {
    "start": vocabulary("start started from begin began since"),
    "stop": vocabulary("stop stopped end ended until to discontinued"),
    "times": vocabulary("frequency freq times often"),
    "dose": vocabulary("dose dosage mg amount strength"),
    "unit": vocabulary("unit"),
    "drug": DRUG,
}
ANTISEIZURE = vocabulary(
    "brivaracetam cannabidiol carbamazepine cenobamate clobazam clonazepam eslicarbazepine "
    "ethosuximide felbamate fenfluramine gabapentin lacosamide lamotrigine levetiracetam "
    "oxcarbazepine perampanel phenobarbital phenytoin pregabalin primidone rufinamide stiripentol "
    "tiagabine topiramate valproate vigabatrin zonisamide"
)
# A column with more wordings than this holds remarks and not what was taken.
MOST_ARMS = 5
ONGOING = frozenset({"ongoing", "current", "present", "continuing", "now", "-", "n/a", "na"})
OFF = ("placebo", "none", "off", "no", "n", "false", "control", "baseline")
MILLIGRAMS = {"": 1.0, "mg": 1.0, "g": 1e3, "mcg": 1e-3, "ml": 1.0, "mg/kg": 1.0}
TIMES_A_DAY = {
    spelling: times
    for times, spellings in enumerate(
        (
            ",daily,a day,per day,/day,/d,od,qd,once daily,once a day,nocte,at night,mane,qhs",
            "bd,bid,twice daily,twice a day",
            "tds,tid,three times daily,three times a day",
            "qds,qid,four times daily,four times a day",
        ),
        1,
    )
    for spelling in spellings.split(",")
}
# Rows for one part of the day, which stand beside those for another.
PARTS = {"mane": "morning", "nocte": "night", "at night": "night", "qhs": "night"}
# A column with these words bears on the daily dose, and so may not be passed over.
DOSING = vocabulary("dose dosage mg tablet capsule morning evening night am pm")
PER_DAY = (["per", "day"], ["a", "day"])
NUMBER = r"(?:\d+(?:\.\d+)?|\.\d+)"
DOSE = re.compile(
    rf"(?:(\d) ?x ?)?({NUMBER}(?:-{NUMBER}){{2,3}}|{NUMBER}(?: ?\+ ?{NUMBER})*) ?"
    r"(mg/kg|mg|mcg|ml|g|) ?(.*)"
)


class Doses(NamedTuple):
    """Each drug's average daily dose in each of a diary's periods, NaN where it is not known."""

    table: pd.DataFrame
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Medication:
    """A row for each `drug` at one `dose`, from `start` to `stop` inclusive.

    Those are days since 1970 or a diary's own numbers, and infinite where they were blank.
    `patient` is blank in a list that names none, and `part` unless it is for the morning or night.
    """

    courses: pd.DataFrame
    notes: tuple[str, ...]

    def of(self, diary: Cohort) -> Self:
        """One diary's rows."""
        named = self.courses["patient"]
        if diary.id_name is None and named.nunique() > 1:
            raise DataError(
                "The medication list is for several patients, and the diary names none. Keep only "
                "this patient's rows.",
                code="whose-medication",
            )
        own = (named == "") | (named == as_text(diary.ids[0])) | (diary.id_name is None)
        return replace(self, courses=self.courses[own])


def read_medication(
    source: Source | Medication, diaries: Cohort, date_order: str | None = None
) -> Medication:
    """The list that goes with these diaries."""
    if isinstance(source, Medication):
        return source
    table = load(source, date_order=date_order).without_empty_rows()
    found = _columns(table)
    codes, drugs = labels(table, found["drug"])
    table.refuse(found["drug"], codes < 0, "but each row needs its drug. Fill it in.")
    spelled = pd.Series(drugs[codes])
    courses = pd.DataFrame({"drug": spelled.groupby(spelled.str.casefold()).transform("first")})
    courses["patient"] = _patients(table, diaries)
    for end, blank in (("start", -np.inf), ("stop", np.inf)):
        times = _times(table, found[end], diaries) if end in found else np.full(len(table), np.nan)
        courses[end] = np.where(np.isnan(times), blank, times)
    if "stop" in found:
        backwards = (courses["stop"] < courses["start"]).to_numpy()
        table.refuse(found["stop"], backwards, "which is before that row's start. Correct one.")
    said = _texts(table, found, ("dose", "unit", "times"))
    as_needed = np.array(
        [
            mentions(f"{drug} {dose}", {"rescue", "midazolam", "prn", "needed", "required"})
            for drug, dose in zip(courses["drug"], said, strict=True)
        ]
    )
    courses["dose"] = _amounts(table, found, said.where(~as_needed, "0"), courses)
    courses["part"] = [next((p for w, p in PARTS.items() if s.endswith(w)), "") for s in said]
    notes = []
    if as_needed.any():
        names = listed(list(courses["drug"][as_needed].unique()))
        notes.append(f"Taken only as needed, and so not compared: {names}.")
    known = ["", *map(as_text, diaries.ids)]
    if diaries.patients > 1 and (strays := (~courses["patient"].isin(known)).sum()):
        notes.append(f"{counted(strays, 'row')} of medication: for no patient in the diaries.")
    if (repeats := courses.duplicated()).any():
        notes.append(f"{counted(repeats.sum(), 'repeated row')} of medication counted once.")
    return Medication(courses[~as_needed & ~repeats], tuple(notes))


def _columns(table: Table) -> dict[str, str]:
    found: dict[str, str] = {}
    for role, wording in COLUMNS.items():
        free = [n for n in table.names if n not in found.values() and not names_patients(n)]
        names = [n for n in free if mentions(n, wording) and not mentions(n, {"reason", "why"})]
        names = names or [n for n in free if role == "drug" and words(n) == ["name"]]
        if names:  # "Total daily dose" before "Doses per day"
            found[role] = max(names, key=lambda name: mentions(name, {"total", "mg"}))
    if "start" not in found and table.matches("date"):
        found["start"] = table.matches("date")[0]
    if mentions(found.get("dose", ""), {"total", "daily", "day"}):
        found.pop("times", None)
    elif "dose" in found:
        spare = [n for n in table.names if n not in found.values() and mentions(n, DOSING)]
        spare = [n for n in spare if not mentions(n, {"reason", "why", "note", "notes", "kg"})]
        if len(spare) == 1 and "times" not in found and words(spare[0])[-2:] in PER_DAY:
            found["times"] = spare.pop()
        if spare:
            raise DataError(
                "The medication list spreads a dose over the columns {columns:and}. Add a column "
                "'Total daily dose'.",
                code="medication-columns",
                columns=[found["dose"], *spare],
            )
    if lacking := [role for role in ("drug", "start") if role not in found]:
        raise DataError(
            "The medication list has no column for the {lacking}. Its columns are {columns:and}. "
            "Name them drug, dose, start and stop.",
            code="medication-columns",
            lacking=" or the ".join(lacking),
            columns=table.names,
        )
    return found


def _patients(table: Table, diaries: Cohort) -> Any:
    names = table.matches(diaries.id_name or "") or list(filter(names_patients, table.names))
    if not names and diaries.patients > 1:
        raise DataError(
            "There are several diaries, so the medication list needs a column {column:shown} too.",
            code="whose-medication",
            column=diaries.id_name,
        )
    if not names:
        return ""
    codes, ids = labels(table, names[0])
    table.refuse(names[0], codes < 0, "but each row needs its patient. Fill it in.")
    if diaries.id_name is not None and not ids.isin(list(map(as_text, diaries.ids))).any():
        raise table.fault(names[0], 0, "and no row is for a patient in the diary. Correct them.")
    return ids[codes]


def _times(table: Table, name: str, diaries: Cohort) -> FloatArray:
    cells = table.frame[name]
    texts = cells.map(as_text, na_action="ignore").astype("str").str.strip().str.lower()
    blank = (texts.isna() | texts.isin(["", *ONGOING])).to_numpy()
    if blank.all():
        return np.full(len(table), np.nan)
    if diaries.clock.dated:
        return np.floor(
            diaries.clock.numbers(dates(table.with_column(name, cells.mask(blank)), name))
        )
    numbers = pd.to_numeric(texts, errors="coerce").to_numpy(float, na_value=np.nan)
    problem = f"but the diary's periods are numbered in {shown(diaries.clock.name)}. Give those."
    table.refuse(name, np.isnan(numbers) & ~blank, problem)
    return numbers


def _texts(table: Table, found: dict[str, str], roles: tuple[str, ...]) -> "pd.Series[str]":
    """These columns' cells, joined."""
    columns = [labels(table, found[role]) for role in roles if role in found]
    cells = [np.array([*texts, ""])[codes] for codes, texts in columns] or [np.full(len(table), "")]
    return pd.Series([" ".join(" ".join(row).lower().split()) for row in zip(*cells, strict=True)])


def _amounts(
    table: Table, found: dict[str, str], said: "pd.Series[str]", courses: pd.DataFrame
) -> FloatArray:
    """Daily doses. A drug with no dose in any row is simply taken or not."""
    if "dose" not in found:
        return np.ones(len(table))
    amounts = np.array([_amount(text, table.comma_locale) for text in said])
    blank = pd.Series(labels(table, found["dose"])[0] < 0)
    amounts[blank.groupby([courses["patient"], courses["drug"]]).transform("all")] = 1.0
    problem = "which is not a daily dose such as 200, 1 g or 100 mg twice daily. Correct it."
    table.refuse(found["dose"], np.isnan(amounts), problem, "bad-dose")
    units = said.str.extract(r"\d ?(ml|mg/kg|mg|mcg|g)\b")[0].replace(["mcg", "g"], "mg")
    first = units.groupby([courses["patient"], courses["drug"]]).transform("first")
    problem = "in another unit than that drug's earlier row. Give them all in mg."
    table.refuse(found["dose"], (units.notna() & (units != first)).to_numpy(), problem, "bad-dose")
    return amounts


def _amount(text: str, comma_locale: bool) -> float:
    text = text.replace(",", ".") if comma_locale else re.sub(r",(?=\d{3}\b)", "", text)
    if not (match := DOSE.fullmatch(text)):
        return np.nan
    several, parts, unit, how_often = match.groups()
    often = re.fullmatch(r"x? ?([1-6])", how_often)
    times = int(often[1]) if often else TIMES_A_DAY.get(how_often, np.nan)
    return int(several or 1) * sum(map(float, re.split("[-+]", parts))) * MILLIGRAMS[unit] * times


def doses(diary: Cohort, medication: Medication | None) -> Doses:
    """From the list or, without one, from the columns that are named for a drug or a dose."""
    if medication is None:
        return _from_columns(diary)
    (first, last), notes = span_of(diary), list(medication.notes)
    days = np.arange(first, last + 1)
    period = np.searchsorted(diary.clock.numbers(diary.times), days, "right") - 1
    columns = {}
    for drug, rows in medication.of(diary).courses.groupby("drug", sort=False):
        if rows["start"].duplicated().any():
            notes.append(f"Rows of {shown(drug)} that start together were added up.")
        apart = rows["part"].ne("").all() and rows.groupby("start")["part"].nunique().max() > 1
        parts = [own for _, own in rows.groupby("part")] if apart else [rows]
        dose = np.sum([_each_day(own, days) for own in parts], axis=0)
        columns[drug] = np.bincount(period, dose) / np.bincount(period)
    return Doses(pd.DataFrame(columns, index=pd.RangeIndex(len(diary))), tuple(notes))


def _each_day(rows: pd.DataFrame, days: Any) -> FloatArray:
    """A later row replaces an earlier one while it runs, and for good if that has no stop."""
    dose, starts = np.zeros(len(days)), np.append(np.unique(rows["start"]), np.inf)
    for start, following in pairwise(starts):
        own = rows[rows["start"] == start]
        stops = np.where(np.isinf(own["stop"]), following - 1, own["stop"])
        running = (days >= start) & (days <= stops[:, None])
        dose = np.where(running.any(axis=0), own["dose"].to_numpy() @ running, dose)
    return dose


def _from_columns(diary: Cohort) -> Doses:
    columns, notes = {}, []
    for label, cells in diary.covariates.items():
        name = str(label)
        if not mentions(name, DRUG | ANTISEIZURE | {"dose", "dosage", "mg"}) or mentions(
            name,
            RESCUE_WORDS | {"missed", "change", "changed", "level", "taken", "time", "effects"},
        ):
            continue
        blank = int((cells.isna() & diary.observed).sum())
        if blank > diary.observations / 2:
            notes.append(f"{shown(name)} is mostly blank, and so was not taken for a dose.")
            continue
        if cells.dtype.kind in "biuf":
            columns[name] = cells.to_numpy(float)
        elif cells.nunique() <= MOST_ARMS:
            columns |= _arms(name, cells)
        if blank:
            periods = counted(blank, diary.clock.period)
            notes.append(f"{shown(name)} is blank in {periods}, left out of the drugs' comparison.")
    return Doses(pd.DataFrame(columns, index=pd.RangeIndex(len(diary))), tuple(notes))


def _arms(name: str, cells: "pd.Series[Any]") -> dict[str, FloatArray]:
    """A column that says what was taken: each drug against none, or else against the first."""
    texts = cells.astype(object).map(as_text, na_action="ignore")
    plain, known = texts.str.casefold(), np.where(texts.isna(), np.nan, 1.0)
    taken = list(plain.dropna().unique())
    control = [each for each in taken if each in OFF] or taken[:1]
    against = "" if set(control) <= set(OFF) else f" (against {texts.dropna().iloc[0]})"
    return {
        name
        if each in ("on", "yes", "y", "true")
        else f"{texts[plain == each].iloc[0]}{against}": (known * (plain == each).to_numpy())
        for each in taken
        if each not in control
    }
