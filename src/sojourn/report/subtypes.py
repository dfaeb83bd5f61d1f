"""The subtypes in words, and their section of the cohort report."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from sojourn.data.options import counted
from sojourn.report.diary_words import Answer
from sojourn.report.figures.subtypes import outcomes_charts, paths_chart
from sojourn.report.pages import Columns, Patient, Table, table
from sojourn.report.words import joined, number, percent, sentence
from sojourn.wording import Message, shown
from sojourn.workflows.cohort.result import CohortResult

TOPIC = "Subtypes"
# A patient counts as placed from this probability.
SURE = 0.9
# In standard deviations, the least change along a path that is named; and how many are.
CHANGE, MOST_NAMED = 0.5, 4
# In a patient's log-likelihood: a smaller loss to the paths changes no stay or forecast visibly.
SLIGHT = 0.05
# As many patients as are listed, on the page and in sentences.
MOST_LISTED, MOST_TOLD = 200, 10


def answers(result: CohortResult) -> Iterator[Answer]:
    """How many subtypes there are and what each is, or for a few patients which they are of."""
    if (found := result.subtypes) is None:
        return
    groups = found.paths.groupby("subtype")
    if result.individual:
        yield from _patients(result, found.patients) if len(groups) > 1 else ()
        return
    lead, why = _verdict(result, found.selection, len(groups))
    if len(groups) == 1:
        yield Answer(TOPIC, lead, f"{why} The path is {_path(result, found.paths)}".strip())
        return
    sure = (found.patients["probability"] >= SURE).mean()
    placed = f"{percent(sure)} of patients are placed with probability {percent(SURE)} or more."
    if sure < 1:
        placed += " The others were not seen where the paths differ, or not clearly."
    yield Answer(TOPIC, lead, f"{why} {placed}".strip())
    for name, own in groups:
        share, lower, upper = own[["share", "share_lower", "share_upper"]].iloc[0]
        ends = f" (95% interval {percent(lower)} to {percent(upper)})" if lower < upper else ""
        size = f"{percent(share)} of patients{ends}" if share >= 0 else "a share that is not known"
        lead = f"Subtype {name} has {size}."
        yield Answer(f"Subtype {name}", lead, f"Its path is {_path(result, own)}")


def _patients(result: CohortResult, patients: pd.DataFrame) -> Iterator[Answer]:
    for who, row in zip(result.data.ids, patients.head(MOST_TOLD).to_dict("records"), strict=False):
        name = "The patient" if result.data.id_name is None else f"Patient {shown(who)}"
        chance = f"{row['subtype']}, with probability {percent(min(row['probability'], 0.999))}"
        if row["probability"] >= SURE:
            yield Answer(TOPIC, f"{name} is of subtype {chance}.", "")
        else:
            yield Answer(
                TOPIC, f"{name} cannot be placed yet.", f"The likeliest subtype is {chance}."
            )


def _verdict(result: CohortResult, selection: pd.DataFrame | None, count: int) -> tuple[str, str]:
    """Subtypes are said to exist only where one path, and patients' own levels, do worse."""
    if selection is None or (most := selection["subtypes"].max()) == 1:
        return f"The model has {counted(count, 'path')} through the states.", ""
    if count == 1:
        return (
            "No subtypes were found.",
            f"Up to {most} orders of the states were sought. A rare or slight one could be missed.",
        )
    (row,) = selection[selection["chosen"]].to_dict("records")
    if not row["clear"]:
        return (
            f"{count} subtypes were fitted as asked, but the data do not show that there are any.",
            "They do not suit held-out patients clearly better than one path does.",
        )
    if _levels_may_explain(result):
        return (
            f"The model finds {count} paths, but they may not be subtypes.",
            "It gives patients no level of their own, so those who are always high or low on an "
            "outcome can get a path to themselves.",
        )
    return (
        f"There are {count} subtypes, which pass through the states in different orders.",
        "They suit held-out patients clearly better than one path does.",
    )


def _levels_may_explain(result: CohortResult) -> bool:
    """Whether the model lacks personal levels, and held-out patients did not rule them out."""
    model = result.estimate.model
    if model.personal or model.course or model.emission.labels_fixed:
        return False
    tried = result.held_out is not None and "personalized" in result.held_out.scores
    return not tried or any(each.code == "personal-better" for each in result.remarks)


def _path(result: CohortResult, own: pd.DataFrame) -> str:
    """The states, and the outcomes in the order in which they make half of their change."""
    text = "states " + " \N{RIGHTWARDS ARROW} ".join(map(str, own["state"]))
    profiles = result.profiles.pivot(index="state", columns="outcome", values="standardised")
    change = profiles.loc[own["state"]] - profiles.loc[own["state"].iloc[0]]
    reach = change.abs().max().nlargest(MOST_NAMED)
    steps: dict[int, list[str]] = {}
    for outcome, size in reach[reach > CHANGE].items():
        step = int(np.argmax(change[outcome].abs() >= size / 2))
        verb = "rises" if change[outcome].iloc[step] > 0 else "falls"
        steps.setdefault(step, []).append(f"{shown(outcome)} {verb}")
    order = ", then ".join(joined(steps[step]) for step in sorted(steps))
    return f"{text}: {order}." if len(reach) > 1 and order else f"{text}."


def left_by_some(result: CohortResult, state: int) -> bool:
    """Whether a state ends one path and not another, so that its mean stay is infinite."""
    if result.subtypes is None:
        return False
    endless = np.isinf(result.subtypes.paths.query(f"state == {state}")["stay"])
    return bool(endless.any() and not endless.all())


def cautions(result: CohortResult) -> Iterator[str]:
    """Where the paths do clearly worse than none, or their number may be too small."""
    if result.subtypes is None or (selection := result.subtypes.selection) is None:
        return
    (row,) = selection[selection["chosen"]].to_dict("records")
    if np.isinf(row["any_order"]):
        yield "The paths gave no chance to some held-out patients, so a new one may fit none."
    elif row["any_order"] > max(2 * row["any_order_error"], SLIGHT):
        yield Message(
            "Some patients go back or leave the paths: moves in any order suit held-out patients "
            "better, by {gain} in log-likelihood each (standard error {error}). Read the paths as "
            "the usual orders. For stays and forecasts, also fit without {--subtypes}.",
            gain=number(row["any_order"]),
            error=number(row["any_order_error"]),
        )
    if row["clear"] and _levels_may_explain(result):
        yield Message("To tell subtypes from patients' own levels, fit again with {--personal}.")
    if len(selection) > 1 and row["subtypes"] == selection["subtypes"].max():
        yield f"The most subtypes tried, {row['subtypes']}, did best, so there may be more."


def methods(result: CohortResult) -> Iterator[str]:
    """How the paths were found."""
    if result.subtypes is not None and result.subtypes.selection is not None:
        yield (
            "The states were chosen with moves in any order. Subtypes' paths were then found from "
            "the orders of decoded states, anew in each fold. The fewest subtypes within one "
            "standard error of the best score were kept, and several only if they beat one path by "
            "two. Intervals take the paths as known."
        )


def section(result: CohortResult) -> dict[str, Any] | None:
    """What templates/subtypes.html shows."""
    if (found := result.subtypes) is None:
        return None
    rows, names = found.patients, found.paths["subtype"].unique()
    who = sentence(result.data.id_name or "patient")
    columns: Columns = {who: [Patient(str(each)) for each in result.data.ids]}
    columns["Likeliest subtype"] = rows["subtype"]
    columns |= {f"Chance of {name}": list(map(percent, rows[f"p_{name}"])) for name in names}
    return {
        "count": counted(len(names), "subtype"),
        "paths": paths_chart(found.paths, result.stay_unit),
        "outcomes": outcomes_charts(found.paths, result.profiles),
        "patients": table(columns, MOST_LISTED) if len(names) > 1 else None,
        "selection": None if found.selection is None else _selection(found.selection),
    }


def _selection(rows: pd.DataFrame) -> Table:
    behind = [
        f"{number(short)} \N{PLUS-MINUS SIGN} {number(error)}"
        if np.isfinite(short)
        else "ruled out"
        for short, error in zip(rows["shortfall"], rows["error"], strict=True)
    ]
    columns: Columns = {
        "Subtypes, at most": rows["subtypes"],
        "Mean score": [number(score, 4) for score in rows["score"]],
        "Behind the best, \N{PLUS-MINUS SIGN} standard error": behind,
        "Chosen": rows["chosen"],
    }
    return table(columns)
