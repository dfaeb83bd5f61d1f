"""A cohort's findings as headed answers, for Python, the command and the page."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any

import pandas as pd

from sojourn.data.options import counted
from sojourn.report import cohort_notes as notes
from sojourn.report import prognosis, risks, structure_words, subtypes
from sojourn.report.cohort_notes import WordedCheck
from sojourn.report.diary_words import Answer
from sojourn.report.patient_words import outlook_answers, outlying_answers, patient_answers, reasons
from sojourn.report.state_words import state_answers
from sojourn.report.term_words import association_answers, move_answers
from sojourn.report.units import in_reading_unit
from sojourn.report.words import number, percent
from sojourn.wording import listed
from sojourn.workflows.cohort.result import CohortResult, HeldOut

ADDS = {"input-output": "doses or other terms", "personalized": "each patient's own effects"}


@dataclass(frozen=True, eq=False, kw_only=True)
class Worded(CohortResult):
    """A cohort's results with their sentences. `patients` also has each outlier's `reason`.

    Attributes:
        answers: The main findings.
        headed: The same, each with its topic, and its first sentence apart.
        cautions: What to know before relying on them.
        methods: The model, and how much work was done for each result.
        profile_text: What the `profiles` are.
        moves_text: Whether the `moves` are probabilities or rates.
    """

    checks: tuple[WordedCheck, ...]
    answers: tuple[str, ...]
    headed: tuple[Answer, ...]
    cautions: tuple[str, ...]
    methods: tuple[str, ...]
    profile_text: str
    moves_text: str


def worded(result: CohortResult) -> Worded:
    """The result with its sentences."""
    checks = tuple(notes.worded_check(x, bool(result.estimate.model.course)) for x in result.checks)
    why = pd.Series(list(reasons(result.outliers)), result.outliers.index, object)
    patients = result.patients.assign(reason=why.reindex(result.patients.index, fill_value=""))
    own: dict[str, Any] = {
        field.name: getattr(result, field.name) for field in fields(CohortResult)
    }
    own.update(checks=checks, patients=patients)
    headed = tuple(_answers(in_reading_unit(result)))
    return Worded(
        **own,
        cautions=(
            *notes.cautions(result, checks),
            *risks.cautions(result),
            *subtypes.cautions(result),
        ),
        methods=(
            *notes.methods(result),
            *risks.methods(result),
            *subtypes.methods(result),
            *prognosis.methods(result),
        ),
        answers=tuple(map(str, headed)),
        headed=headed,
        profile_text=notes.profile_text(result),
        moves_text=notes.moves_text(result),
    )


def _answers(result: CohortResult) -> Iterator[Answer]:
    yield from risks.answers(result)
    yield from subtypes.answers(result)
    if result.individual:
        yield from patient_answers(result)
        yield from outlying_answers(result)
        return
    found = result.structure
    if found is not None:
        yield structure_words.verdict(found, len(result.states))
    if found is None or found.stages or found.reason in ("unclear", "fixed"):
        yield from state_answers(result)
    yield from move_answers(result)
    yield from prognosis.answers(result)
    yield from association_answers(result)
    yield from outlook_answers(result)
    if found is not None and found.record is not None:
        used = dict.fromkeys(result.estimate.model.covariates)
        given = listed(name for name in used if name in result.data.covariates)
        yield structure_words.track_record(found.record, given)
    yield from patient_answers(result)
    yield from outlying_answers(result)
    if result.selection is not None:
        yield _selection(result.selection)
    for _, values in (remark for remark in result.remarks if remark.code == "bic"):
        each = ", ".join(f"{number(bic, 3)} for {count}" for count, bic in values["bic"].items())
        lead = f"The number of states with the lowest BIC is {values['states']}."
        yield Answer("The model", lead, f"That measure of fit against size is {each}.")
    if result.held_out is not None:
        yield _held_out(result.held_out)


def _selection(table: pd.DataFrame) -> Answer:
    chosen = table["states"][table["chosen"]].iloc[0]
    best = table["states"].iloc[int(table["score"].argmax())]
    detail = (
        f"Of {table['states'].min()} to {table['states'].max()} states, {best} accounted best for "
        "patients who were left out of the fit."
    )
    if chosen != best:
        detail += f" The fewest that came within one standard error of that was {chosen}."
    return Answer("The model", f"The data favour {counted(chosen, 'state')}.", detail)


def _held_out(scores: HeldOut) -> Answer:
    plain, *others = scores.summary.to_dict("records")
    parts = [
        f"The {row['model']} model, which adds {ADDS[row['model']]}, does better for "
        f"{percent(row['better'])} of them (a mean gain of {number(row['gain'])}, with standard "
        f"error {number(row['error'])})."
        for row in others
    ]
    best = max([plain, *others], key=lambda row: row["mean"])["model"]
    lead = f"On patients left out of the fit, the {best} model scores highest."
    mean = (
        f"The plain one, of states alone, has a mean log-likelihood of {number(plain['mean'], 3)}."
    )
    return Answer("The model", lead, " ".join([mean, *parts]))
