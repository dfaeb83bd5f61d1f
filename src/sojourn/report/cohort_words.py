"""A cohort's findings as sentences, for Python, the command and the page."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd

from sojourn.data.options import counted
from sojourn.inference.uncertainty.bootstrap import ENOUGH_PATIENTS
from sojourn.report import cohort_notes as notes
from sojourn.report import structure_words, subtypes
from sojourn.report.cohort_notes import WordedCheck
from sojourn.report.words import figures, number, percent, period_at, span
from sojourn.terms.used import categories_in
from sojourn.terms.values import AFTER_BASELINE
from sojourn.wording import listed, shown
from sojourn.workflows.cohort.result import CohortResult, HeldOut

# In standard deviations: an outcome is named where it lies this far from its mean over the states.
NOTABLE = 0.3
# As many as a reader takes in. The page's tables have the rest.
MOST_MARKS, MOST_TERMS, MOST_MOVES, MOST_FORECASTS, MOST_NAMED = 3, 3, 4, 8, 5


@dataclass(frozen=True, eq=False, kw_only=True)
class Worded(CohortResult):
    """A cohort's results with their sentences. `patients` also has each outlier's `reason`.

    Attributes:
        answers: The main findings.
        cautions: What to know before relying on them.
        methods: The model, and how much work was done for each result.
        profile_text: What the `profiles` are.
        moves_text: Whether the `moves` are probabilities or rates.
    """

    checks: tuple[WordedCheck, ...]
    answers: tuple[str, ...]
    cautions: tuple[str, ...]
    methods: tuple[str, ...]
    profile_text: str
    moves_text: str


def worded(result: CohortResult) -> Worded:
    """The result with its sentences."""
    checks = tuple(notes.worded_check(x, bool(result.estimate.model.course)) for x in result.checks)
    reasons = pd.Series(list(_reasons(result.outliers)), result.outliers.index, object)
    patients = result.patients.assign(reason=reasons.reindex(result.patients.index, fill_value=""))
    own: dict[str, Any] = {
        field.name: getattr(result, field.name) for field in fields(CohortResult)
    }
    own.update(checks=checks, patients=patients)
    return Worded(
        **own,
        answers=tuple(_answers(result)),
        cautions=(*notes.cautions(result, checks), *subtypes.cautions(result)),
        methods=(*notes.methods(result), *subtypes.methods(result)),
        profile_text=notes.profile_text(result),
        moves_text=notes.moves_text(result),
    )


def _ranged(value: float, lower: float, upper: float, after: str = "") -> str:
    digits = figures(lower, upper)
    interval = span(lower, upper, digits)
    return number(value, digits) + after + (f" (95% interval {interval})" if interval else "")


def _answers(result: CohortResult) -> Iterator[str]:
    yield from map(str, subtypes.answers(result))
    if result.individual:
        yield from _patients(result)
        yield from _next_period(result)
        return
    found = result.structure
    if found is not None:
        yield structure_words.verdict(found, len(result.states))
    if found is None or found.stages or found.reason in ("unclear", "fixed"):
        yield from _states(result)
    if found is not None and found.record is not None:
        yield from structure_words.track_record(found.record)
        if terms := [
            x
            for x in dict.fromkeys(result.estimate.model.covariates)
            if x in result.data.covariates
        ]:
            yield (
                f"Those forecasts were given {listed(terms)} at the visit being forecast, and the "
                "mixed model and the last value were not."
            )
    yield from _ratios(result)
    yield from _associations(result)
    if result.estimate.model.course and result.associations is not None:
        yield structure_words.DOSE
    yield from _patients(result)
    if result.selection is not None:
        yield _selection(result.selection)
    for _, values in (remark for remark in result.remarks if remark.code == "bic"):
        each = ", ".join(f"{number(bic, 3)} for {count}" for count, bic in values["bic"].items())
        yield f"The number of states with the lowest BIC is {values['states']} ({each})."
    if result.held_out is not None:
        yield _held_out(result.held_out)


def _states(result: CohortResult) -> Iterator[str]:
    if len(result.states) == 1:
        yield "The model has one state, so it describes no stages and no moves between them."
        return
    profiles = result.profiles.pivot(index="state", columns="outcome", values="standardised")
    profiles -= profiles.mean()  # a common state would otherwise always be "near the average"
    living = result.profiles.dropna(subset="mean")
    is_the_state = np.array_equal(living["mean"].round(), living["state"])
    followed, unit = result.occupancy["time"].max(), f"{result.stay_unit}s"
    for row in result.states.to_dict("records"):
        if row["state"] > result.estimate.model.living:
            yield f"State {row['state']} is death, in which {percent(row['last'])} of records end."
            continue
        if np.isnan(row["stay"]):
            stay = "How long a stay lasts is not determined"
        elif np.isinf(row["stay"]):
            stay = "It is never left"
        elif row["outlasts"]:
            stay = (
                f"These {followed:g} {unit} of follow-up are too few to show how long a stay lasts"
            )
        else:
            length = _ranged(row["stay"], row["lower"], row["upper"], f" {unit} on average")
            stay = f"A stay lasts {length}"
        marks = "" if is_the_state else _marks(profiles.loc[row["state"]])
        yield f"State {row['state']} holds {percent(row['share'])} of visits{marks}. {stay}."


def _marks(profile: pd.Series) -> str:
    marked = profile[profile.dropna().abs().nlargest(MOST_MARKS).index]
    sides = {"high": marked[marked > NOTABLE].index, "low": marked[marked < -NOTABLE].index}
    parts = [f"{side} {listed(names)}" for side, names in sides.items() if len(names)]
    return f", with {', and '.join(parts)}" if parts else ", with outcomes near the average"


def _step(term: object, per: float, result: CohortResult) -> str:
    for name, (reference, *levels) in categories_in(result.estimate.model).items():
        for level in (level for level in levels if term == f"{name}[{level}]"):
            return f"{shown(name)} at {shown(level)} rather than {shown(reference)}"
    return shown(term) if str(term).endswith("]") else f"{per:g} more of {shown(term)}"


def _ratios(result: CohortResult) -> Iterator[str]:
    if result.ratios is None:
        return
    measure = "rates" if result.estimate.model.transition.continuous else "odds"
    for term, own in list(result.ratios.groupby("term", sort=False))[:MOST_TERMS]:
        parts = [
            (
                _ranged(r["estimate"], r["lower"], r["upper"], move)
                if r["estimate"] >= 0
                else unknown
            )
            for r in own.head(MOST_MOVES).to_dict("records")
            for move in [f" from state {r['from']} to {r['to']}"]
            for unknown in [f"not determined{move}"]
        ]
        if len(own) > MOST_MOVES:
            parts.append("the report lists the other moves")
        step = _step(term, own["per"].iloc[0], result)
        yield (
            f"With {step}, the ratio of the {measure} of moving is "
            f"{'; '.join(parts)}. Outside a randomised trial, this is an association."
        )


def _associations(result: CohortResult) -> Iterator[str]:
    if (table := result.associations) is None:
        return
    within = (
        "Allowing for each patient's course" if result.estimate.model.course else "Within a state"
    )
    for term, own in list(table.groupby("term", sort=False))[:MOST_TERMS]:
        top = own.iloc[0]
        step = _step(term, top["per"], result)
        if np.isnan(top["estimate"]):
            yield f"{within}, the difference that goes with {step} is not determined."
            continue
        change = _ranged(
            top["estimate"], top["lower"], top["upper"], f" in {shown(top['outcome'])}"
        )
        text = f"{within}, {step} goes with a difference of {change}"
        if AFTER_BASELINE in result.estimate.model.outcome_covariates:
            text += ", at visits after baseline and including any that there was at baseline"
        if len(own) > 1:
            text += f", the strongest of {len(own)} associations"
        if np.isfinite(top["spread"]):
            text += f". Between people it varies with standard deviation {number(top['spread'])}"
        if np.isfinite(top["paired"]):
            paired = _ranged(top["paired"], top["paired_lower"], top["paired_upper"])
            text += f". Paired on and off examinations show {paired}"
        yield text + ". An association is not a cause."


def _patients(result: CohortResult) -> Iterator[str]:
    patients, data = result.patients, result.data
    if len(patients) < ENOUGH_PATIENTS and len(result.states) > 1:
        for end, (who, row) in zip(data.times[data.ends - 1], patients.iterrows(), strict=True):
            name = "The patient" if data.id_name is None else f"Patient {shown(who)}"
            if row["state"] > result.estimate.model.living:
                yield f"{name} has died ({period_at(data.clock, end)}), so there is no forecast."
            else:
                chance = percent(min(row["probability"], 0.999))
                yield f"{name} was last seen in state {row['state']}, with probability {chance}."
    if len(outlying := patients[patients["outlying"]].sort_values("unusual", ascending=False)):
        yield (
            f"The model all but rules out a value of {counted(len(outlying), 'patient')}: "
            f"{listed(outlying.index, most=MOST_NAMED)}."
        )


def _reasons(outliers: pd.DataFrame) -> Iterator[str]:
    for outcome, value, place, expected in outliers.itertuples(index=False):
        if isinstance(value, str):
            yield f"{shown(outcome)} is {shown(value)} at {place}, which the model did not expect."
        else:
            yield (
                f"{shown(outcome)} is {value:.5g} at {place}, where the visits before led the "
                f"model to expect about {number(expected, 3)}."
            )


def _next_period(result: CohortResult) -> Iterator[str]:
    if result.forecast is None:
        return
    table, clock, name = result.forecast, result.data.clock, result.data.id_name
    coming = table[table["step"] == 1].dropna(subset="mean")
    for row in coming.head(MOST_FORECASTS).to_dict("records"):
        who = "" if name is None else f" for patient {shown(row[name])}"
        yield (
            f"For {period_at(clock, row[clock.name])}, expect {shown(row['outcome'])} to be about "
            f"{number(row['mean'], 3)}{who}: from {span(row['q05'], row['q95'], 3)} at least "
            "9 times in 10."
        )
    if len(coming) > MOST_FORECASTS:
        yield "The report has the other forecasts."


def _selection(table: pd.DataFrame) -> str:
    chosen = table["states"][table["chosen"]].iloc[0]
    best = table["states"].iloc[int(table["score"].argmax())]
    text = (
        f"Of {table['states'].min()} to {table['states'].max()} states, {best} accounted best for "
        "held-out patients."
    )
    if chosen == best:
        return text
    return f"{text} The model has {chosen}, the fewest that came within one standard error of that."


def _held_out(scores: HeldOut) -> str:
    plain, *others = scores.summary.to_dict("records")
    parts = [
        f"{number(row['mean'], 3)} for the {row['model']} one (a gain of {number(row['gain'])} "
        f"with standard error {number(row['error'])}, and better for {percent(row['better'])} of "
        "patients)"
        for row in others
    ]
    mean = number(plain["mean"], 3)
    opening = f"A held-out patient's mean log-likelihood is {mean} for the plain model"
    return "; ".join([opening, *parts]) + "."
