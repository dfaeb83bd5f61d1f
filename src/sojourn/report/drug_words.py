"""The drugs' comparison in plain words. It says what went with a drug, never what a drug did."""

from typing import Any

from sojourn.analysis.clinic.drugs import ALL, Drugs
from sojourn.analysis.clinic.kinds import convulsive
from sojourn.data.cohort import Cohort
from sojourn.report.change_words import WORRYING
from sojourn.report.diary_words import Answer, counted_events, of_types
from sojourn.report.words import estimated, joined, sentence

CAUSE = (
    "This allows for slow trends, a start in a bad spell and any other drug, but it is not "
    "proof of a cause."
)

Rows = list[dict[Any, Any]]


def drug_answers(drugs: Drugs | None, diary: Cohort) -> list[Answer]:
    """A line for each drug, or set of drugs, with something to tell, and one for all the rest."""
    if drugs is None:
        return []
    answers, unclear, tangled = [], [], set()
    for _, table in drugs.together.groupby("drug", sort=False):
        rows = table.to_dict("records")
        added, dropped = rows[0]["drug"], rows[0]["instead_of"]
        on = f"on {joined(added)}" + (f" in place of {joined(dropped)}" if dropped else "")
        apart = (
            f"{sentence(joined([*added, *dropped]))} cannot be told apart: they changed together."
        )
        tangled |= {*added, *dropped}
        if answer := _answer("Drugs", on, rows, diary):
            answers.append(answer._replace(detail=f"{apart} {answer.detail}"))
        else:
            lead = f"It is unclear whether the rate differed while {on}."
            answers.append(Answer("Drugs", lead, f"{apart} {_ratios(rows[:1])}"))
    compared = drugs.contrasts[drugs.contrasts["compared"].astype(bool)]
    for name, (low, high, _) in compared.iterrows():
        rows = drugs.table[drugs.table["drug"] == name].to_dict("records")
        on = f"on {name} at {high:g} than at {low:g}" if low else f"on {_called(name)}"
        if answer := _answer(sentence(str(name)), on, rows, diary):
            answers.append(answer)
        elif name not in tangled:
            unclear.append((on.removeprefix("on ").replace(" than at ", " against "), rows[0]))
    others = drugs.contrasts.drop(compared.index)
    steady = others["high"] == others["low"]
    notes = [
        f"{why}, and so not compared: {joined(list(map(str, names)))}."
        for why, names in (
            ("Not taken during the diary", others.index[steady & (others["high"] == 0)]),
            ("Unchanged throughout", others.index[steady & (others["high"] != 0)]),
            ("Too briefly on or off", others.index[~steady]),
        )
        if len(names)
    ]
    if unclear:
        lead = (
            f"It is unclear whether the rate differed while on {joined([n for n, _ in unclear])}."
        )
        each = [f"{_ratio(row)} times as high on {name}" for name, row in unclear]
        answers.append(Answer("Drugs", lead, f"The rate was {joined(each)}."))
    if not answers:
        return [Answer("Drugs", "The diary cannot compare any drug.", " ".join(notes))]
    closing = " ".join([answers[-1].detail, *notes, CAUSE])
    return [*answers[:-1], answers[-1]._replace(detail=closing)]


def _called(name: object) -> str:
    return (
        "the drug"
        if str(name).lower() in ("drug", "dose", "medication", "treatment")
        else str(name)
    )


def _answer(topic: str, on: str, rows: Rows, diary: Cohort) -> Answer | None:
    """Rises come first, and with them any likely rise in convulsive seizures."""
    groups = {
        "There were more": [row for row in rows if row["verdict"] == "more"],
        "There may have been more": [row for row in rows if _worrying(row)],
        "There were fewer": [row for row in rows if row["verdict"] == "fewer"],
    }
    said = {how: f"{how} {_kinds(own, diary)} while {on}." for how, own in groups.items() if own}
    if not said:
        return None
    alert = " ".join(text for how, text in said.items() if "more" in how)
    return Answer(topic, " ".join(said.values()), _ratios(rows), alert)


def _worrying(row: dict[Any, Any]) -> bool:
    likely = row["verdict"] == "unclear" and 1 - row["probability_fewer"] > WORRYING
    return bool(likely and convulsive(row["type"]))


def _kinds(rows: Rows, diary: Cohort) -> str:
    names = [row["type"] for row in rows if row["type"] != ALL]
    if not names:
        return counted_events(diary).replace("of any type", "in total")
    return of_types(names) + (" (and in total)" if len(names) < len(rows) else "")


def _ratios(rows: Rows) -> str:
    said = [
        f"The {'total' if len(rows) > 1 else 'rate'} was then {_ratio(row)} times as high."
        for row in rows
        if row["type"] == ALL
    ]
    each = [f"{_ratio(row)} for {of_types([row['type']])}" for row in rows if row["type"] != ALL]
    if each:
        said.append(
            f"By type, the {'figure is' if said else 'ratio of the rates is'} {joined(each)}."
        )
    return " ".join(said)


def _ratio(row: dict[Any, Any]) -> str:
    return estimated(row["rate_ratio"], row["lower"], row["upper"])
