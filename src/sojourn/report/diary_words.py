"""What a diary's answers and tables call things, and the verdict on the three analyses."""

import re
from typing import NamedTuple

from sojourn.data.options import counted, words
from sojourn.report.words import joined, spell_names
from sojourn.workflows.diary.findings import Findings

TIME_UNITS = {"minutes": "a minute", "hours": "an hour", "days": "a day", "weeks": "a week"}


class Answer(NamedTuple):
    """A `topic`, its answer in one `lead` sentence, and the `detail` behind that."""

    topic: str
    lead: str
    detail: str

    def __str__(self) -> str:
        return f"{self.lead} {self.detail}".strip()


def events(findings: Findings) -> str:
    """What the diary counts, as a plural noun. Its column's name may not be one."""
    name = findings.diary.outcomes[0].lower()
    if "seiz" in name:
        return "seizures"
    return name if re.fullmatch(r"[a-z]{3,20}s", name) and name != "counts" else "events"


def per(findings: Findings) -> str:
    """What a rate is per: "a week", or the unit that the exposure column names."""
    unit = findings.rate_per
    if unit != findings.diary.exposure_name:
        return f"a {unit}"
    known = [TIME_UNITS[word] for word in words(unit) if word in TIME_UNITS]
    return known[0] if len(known) == 1 else f"per unit of {unit}"


def agreement(findings: Findings) -> Answer:
    """Whether the three analyses with Poisson counts agree."""
    states = findings.paper[0].estimate.model.states
    differing = findings.agreement.loc[~findings.agreement["agrees"], "parameter"].unique()
    lead = f"Three standard analyses with {counted(states, 'state')} "
    detail = "Each estimate lies within the other two's intervals."
    if len(differing):
        detail = (
            f"They differ on {joined([parameter_name(name, states) for name in differing])}, so "
            "there the answer rests on assumptions as well as on the diary."
        )
    if stuck := [each.name for each in findings.paper if not each.estimate.converged]:
        detail += f" Treat {joined(stuck)} as rough: the fit did not converge."
    if states > 1 and not findings.established:
        detail += (
            " All three assume that spells exist and that counts are Poisson, so they are no "
            "evidence of spells."
        )
    return Answer("Agreement", lead + ("do not agree." if len(differing) else "agree."), detail)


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
