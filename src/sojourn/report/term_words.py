"""What goes with a dose or another term in a cohort, in plain words."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from sojourn.report.diary_words import Answer
from sojourn.report.words import joined, number, ranged
from sojourn.terms.used import categories_in
from sojourn.terms.values import AFTER_BASELINE
from sojourn.wording import listed, shown
from sojourn.workflows.cohort.result import CohortResult

# As many as a reader takes in. The page's tables have the rest.
MOST_TERMS, MOST_MOVES, MOST_NAMED = 3, 4, 4
NO_CAUSE = "An association is not a cause."
COURSE = (
    "This allows for a treatment that follows earlier recorded values. It cannot rule out one that "
    "follows something unrecorded, or the same visit's values: only randomised doses or paired "
    "examinations can."
)


def contrast(term: object, per: float, result: CohortResult) -> str:
    """What is compared: "'arm' at 'drug' rather than 'placebo'", or "'dose' higher by 100"."""
    for name, (reference, *levels) in categories_in(result.estimate.model).items():
        for level in (level for level in levels if term == f"{name}[{level}]"):
            return f"{shown(name)} at {shown(level)} rather than {shown(reference)}"
    if str(term).endswith("]"):
        return shown(term)
    column = result.data.covariates.select_dtypes("number").get(str(term))
    if column is not None and column.nunique() == 2 and column.max() - column.min() == per:
        return f"{shown(term)} at {column.max():g} rather than {column.min():g}"
    return f"{shown(term)} higher by {per:,g}"


def move_answers(result: CohortResult) -> Iterator[Answer]:
    """For each term, the moves that it clearly goes with, and then their ratios."""
    if result.ratios is None:
        return
    measure = "rates" if result.estimate.model.transition.continuous else "odds"
    terms = list(result.ratios.groupby("term", sort=False))
    for term, own in sorted(terms, key=lambda each: not _side(each[1], 1).any())[:MOST_TERMS]:
        own = own.assign(side=_side(own, 1)).sort_values(
            "side", key=abs, ascending=False, kind="stable"
        )
        rows, step = (
            own.head(MOST_MOVES).to_dict("records"),
            contrast(term, own["per"].iloc[0], result),
        )
        clear = [
            f"{'more' if row['side'] > 0 else 'less'} likely{_move(row)}"
            for row in rows
            if row["side"]
        ]
        if clear:
            lead = f"With {step}, a move is {joined(clear)}."
        elif own["lower"].notna().any():
            lead = f"With {step}, no move is clearly more or less likely."
        else:
            lead = f"With {step}, it is not known whether any move is more or less likely."
        parts = [
            ranged(row["estimate"], row["lower"], row["upper"], _move(row))
            if row["estimate"] >= 0
            else f"not determined{_move(row)}"
            for row in rows
        ]
        detail = f"The ratio of the {measure} of moving is {'; '.join(parts)}."
        if len(own) > MOST_MOVES:
            detail += f" The report lists all {len(own)} moves."
        yield Answer("Moves", lead, f"{detail} Outside a randomised trial, this is an association.")


def _move(row: dict[Any, Any]) -> str:
    return f" from state {row['from']} to {row['to']}"


def _side(rows: pd.DataFrame, none: float) -> pd.Series:
    """1 where the whole interval lies above `none`, -1 where it lies below, and otherwise 0."""
    return (rows["lower"] > none).astype(int) - (rows["upper"] < none)


def association_answers(result: CohortResult) -> Iterator[Answer]:
    """For each term, the outcomes that it clearly goes with, and the strongest one's figures."""
    if (table := result.associations) is None:
        return
    course = result.estimate.model.course
    within = "Allowing for each patient's course" if course else "Within a state"
    terms = list(table.groupby("term", sort=False))[:MOST_TERMS]
    for place, (term, own) in enumerate(terms, 1):
        step = contrast(term, own["per"].iloc[0], result)
        if np.isnan(own["estimate"].iloc[0]):
            lead = f"{within}, the difference that goes with {step} is not determined."
            yield Answer("Associations", lead, "")
            continue
        sides = _side(own, 0)
        clear = [
            f"{word} {listed(own['outcome'][sides == side], most=MOST_NAMED)}"
            for word, side in (("lower", -1), ("higher", 1))
            if (sides == side).any()
        ]
        lead = f"{within}, {step} goes with {', and '.join(clear) or 'no clear difference'}."
        if own["lower"].isna().all():
            side, name = (
                "lower" if own["estimate"].iloc[0] < 0 else "higher",
                own["outcome"].iloc[0],
            )
            lead = f"{within}, {step} may go with {side} {shown(name)}, but there is no interval."
        said = [_strongest(own, result)]
        if place == len(terms):
            said += [NO_CAUSE, COURSE] if course else [NO_CAUSE]
        yield Answer("Associations", lead, " ".join(said))


def _strongest(own: pd.DataFrame, result: CohortResult) -> str:
    top = own.iloc[0]
    change = ranged(top["estimate"], top["lower"], top["upper"], f" in {shown(top['outcome'])}")
    text = f"The strongest of {len(own)} associations is " if len(own) > 1 else "The estimate is "
    if np.isfinite(top["ratio"]):
        text += (
            f"a rate ratio of {ranged(top['ratio'], top['ratio_lower'], top['ratio_upper'])}, or "
        )
    text += f"a difference of {change}"
    if AFTER_BASELINE in result.estimate.model.outcome_covariates:
        text += ", at visits after baseline and including any that there was at baseline"
    if np.isfinite(top["spread"]):
        text += f". Between people it varies with standard deviation {number(top['spread'])}"
    if np.isfinite(top["paired"]):
        paired = ranged(top["paired"], top["paired_lower"], top["paired_upper"])
        text += f". Paired on and off examinations show {paired}"
    return f"{text}."
