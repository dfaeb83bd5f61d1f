"""What a diary's answers and tables call things, and the verdict on the three analyses."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from sojourn.data.cohort import Cohort
from sojourn.data.options import counted, words
from sojourn.report.words import joined, spell_names
from sojourn.workflows.diary.findings import Findings

TIME_UNITS = {"minutes": "a minute", "hours": "an hour", "days": "a day", "weeks": "a week"}


class Answer(NamedTuple):
    """A `topic`, its answer in one `lead` sentence, and the `detail` behind that.

    An answer that needs attention has an `alert`, with which an index of diaries leads.
    """

    topic: str
    lead: str
    detail: str
    alert: str = ""

    def __str__(self) -> str:
        return f"{self.lead} {self.detail}".strip()


def events(diary: Cohort) -> str:
    """What the diary counts, as a plural noun. Its column's name may not be one."""
    name = diary.outcomes[0].lower()
    if "seiz" in name or diary.types is not None:
        return "seizures"
    return name if re.fullmatch(r"[a-z]{3,20}s", name) and name != "counts" else "events"


def of_types(names: Iterable[str]) -> str:
    """Seizures of these types: "focal aware and absence seizures"."""
    said = joined([name.lower() if name[1:].islower() else name for name in names])
    return said if "seiz" in said.lower() else f"{said} seizures"


def counted_events(diary: Cohort) -> str:
    """The same as `events`, saying which types are counted if the diary tells any apart."""
    if diary.types is None:
        return events(diary)
    every = diary.types_left_out is None and diary.types.shape[1] > 1
    return "seizures of any type" if every else of_types(diary.types.columns)


def per(diary: Cohort) -> str:
    """What a rate is per: "a week", or the unit that the exposure column names."""
    if (unit := diary.exposure_name) is None:
        return f"a {diary.clock.period}"
    return TIME_UNITS[known] if (known := time_unit(unit)) else f"per unit of {unit}"


def time_unit(column: str) -> str | None:
    """The unit of time that a column's name gives, in the plural."""
    known = [word for word in words(column) if word in TIME_UNITS]
    return known[0] if len(known) == 1 else None


def rhythmic(findings: Findings) -> bool:
    """Whether the diary's days have a cycle or clusters, which the headline model leaves out."""
    care = findings.care
    return bool((care.cycles["period"] > 1).any() or (care.clusters and care.clusters.established))


def agreement(findings: Findings) -> Answer:
    """Whether the three analyses with Poisson counts agree, and what they all assume."""
    states = findings.paper[0].estimate.model.states
    differing = findings.agreement.loc[~findings.agreement["agrees"], "parameter"].unique()
    detail = "Each estimate lies within the other two's intervals."
    if len(differing):
        detail = (
            f"They differ on {joined([parameter_name(name, states) for name in differing])}, so "
            "there the answer rests on assumptions as well as on the diary."
        )
    if stuck := [each.name for each in findings.paper if not each.estimate.converged]:
        detail += f" The fit did not converge for {joined(stuck)}."
    parts = {"drift": findings.drift, "the step": findings.steps}
    lacks = [*(part for part, has in parts.items() if has), "variation beyond Poisson"]
    detail += (
        f" All three take spells for granted and leave out {joined(lacks)}, so they are no check "
        "on the answers above. Where their figures differ from those, rely on the answers."
    )
    verb = "do not agree" if len(differing) else "agree"
    lead = f"Three standard analyses with {counted(states, 'state')} {verb} with one another."
    return Answer("Agreement", lead, detail)


def parameter_name(parameter: str, states: int) -> str:
    """`rate[2]` or `transition[2,2]` in words, and any other name as it is."""
    if not (match := re.fullmatch(r"(rate|transition)\[(\d+)(?:,(\d+))?\]", parameter)):
        return parameter
    kind, start, end = match.groups()
    names = spell_names(states)
    if kind == "rate":
        return f"the rate in a {names[int(start) - 1]}" if states > 1 else "the rate"
    if start == end:
        return f"the chance that a {names[int(start) - 1]} goes on"
    return f"the chance of going from a {names[int(start) - 1]} to a {names[int(end) - 1]}"
