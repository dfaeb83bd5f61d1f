"""The column of ages, which hazards follow by default."""

from dataclasses import replace

from sojourn.data.cohort import Cohort
from sojourn.data.options import words
from sojourn.wording import Message

# The other words of a column that holds an age at a visit. "Age at death" tells the future.
AGE_WORDS = {"age", "at", "in", "visit", "baseline", "bl", "entry", "years", "year", "yrs"}


def _ages(data: Cohort) -> dict[str, bool]:
    """The covariates that are named as ages, and whether every visit has each."""
    if "age" in words(data.clock.name):
        return {}
    seen = data.covariates.select_dtypes("number")[data.observed]
    named = (str(x) for x in seen if {"age"} <= set(words(str(x))) <= AGE_WORDS)
    return {name: bool(seen[name].notna().all()) for name in named if seen[name].nunique() > 1}


def age_term(data: Cohort) -> str | None:
    """The first complete one, as a formula has it."""
    name = next((name for name, complete in _ages(data).items() if complete), None)
    return name if name is None or name.isidentifier() else f"`{name}`"


def with_age_note(data: Cohort) -> Cohort:
    """The data, with a note if blanks keep an age out of their events' hazards."""
    if not data.events or not (ages := _ages(data)) or any(ages.values()):
        return data
    note = Message(
        "Column {column:shown} is blank at some visits, so risks will not use it. Fill it in, or "
        "give {--carry-forward}.",
        column=next(iter(ages)),
    )
    return replace(data, notes=(*data.notes, note))
