"""The first answer about a cohort: whether it has stages, and how well it is forecast."""

import pandas as pd

from sojourn.report.diary_words import Answer
from sojourn.report.pages import Table, table
from sojourn.report.words import number, percent
from sojourn.wording import listed
from sojourn.workflows.course.stages import Structure

NONE = "There is no clear sign of stages beyond each patient's own smooth course."
VERDICTS = {
    "stages": (
        "There are stages beyond smooth progression.",
        "A model with {states} states predicts patients left out of the fit better than a smooth "
        "course alone ({gain}), and {movers} of patients move between them.",
    ),
    "untested": ("Whether there are stages was not tested.", "One state was asked for."),
    "smooth": (NONE, "The model has one state."),
    "noise": (
        NONE,
        "The model's {states} states only sort steady spells from noisy ones. They help the "
        "forecast, and are not stages.",
    ),
    "unclear": (
        NONE,
        "The model's {states} states are not clearly better than none, or not clearly apart in "
        "level or pace ({gain}), so do not read them as stages.",
    ),
    "fixed": (
        NONE,
        "The model's {states} states help the forecast ({gain}), but only {movers} of patients "
        "move between them, so they are kinds of patient and not stages.",
    ),
}
STRUCTURES = {
    "smooth": "A smooth course",
    "noise": "A course, with steady and noisy spells",
    "stages": "A course, with stages",
    "plain": "States alone",
}
MOST_NAMED = 4  # as many outcomes as a reader takes in


def verdict(found: Structure, states: int) -> Answer:
    """Whether there are stages, and what tells them apart."""
    gain = f"a gain in log-likelihood of {number(found.gain)} a patient"
    gain += f", with standard error {number(found.error)}"
    lead, template = VERDICTS[found.reason]
    text = template.format(states=states, gain=gain, movers=percent(found.movers))
    apart = [
        f"the {kind} of {listed(names, most=MOST_NAMED)}"
        for kind, names in found.differences.items()
        if names
    ]
    if found.stages and apart:
        text += f" They differ in {'; '.join(apart)}."
    return Answer("Stages", lead, text)


def track_record(record: pd.DataFrame, given: str) -> Answer:
    """For each horizon, the error against each baseline's, averaged over outcomes.

    `given` lists the terms whose coming values the forecasts knew.
    """
    said = []
    for horizon, own in record.groupby("horizon"):
        mixed, last = ((own["crps"] / own[f"{name}_crps"]).mean() for name in ("mixed", "last"))
        when = "At the next visit," if horizon == 1 else f"Looking {horizon} visits ahead,"
        said += [
            f"{when} the forecasts' error is {_against(mixed)} a standard mixed model's, and "
            f"{_against(last)} that of repeating the last value.",
            f"Their 9-in-10 ranges held {percent(own['coverage'].mean())} of the time.",
        ]
    said.insert(2, "They were tried on patients left out of the fit.")
    if given:
        said.append(
            f"They were given {given} at the visit being forecast, and the mixed model and the "
            "last value were not."
        )
    return Answer("Track record", said[0], " ".join(said[1:]))


def _against(ratio: float) -> str:
    if (gap := f"{abs(ratio - 1):.0%}") == "0%":
        return "the same as"
    return f"{gap} {'smaller' if ratio < 1 else 'larger'} than"


def tables(found: Structure | None) -> dict[str, Table | None]:
    """The candidates, the track record and the calibration, for the page."""
    if found is None or found.record is None or found.calibration is None:
        return dict.fromkeys(("candidates", "track_record", "calibration"))
    rows, record, shares = (
        found.candidates,
        found.record,
        found.calibration.iloc[[1, 5, 10, 15, 19]],
    )
    gains = zip(rows["gain"], rows["error"], strict=True)
    errors = {"crps": "This model", "mixed_crps": "Mixed model", "last_crps": "Last value"}
    return {
        "candidates": table(
            {
                "Model": [STRUCTURES[name] for name in rows["structure"]],
                "States": rows["states"],
                "Gain over the best without stages": [
                    f"{number(gain)} \N{PLUS-MINUS SIGN} {number(error)}" if error else "0"
                    for gain, error in gains
                ],
                "Chosen": ["yes" if each else "" for each in rows["chosen"]],
            }
        ),
        "track_record": table(
            {"Outcome": record["outcome"], "Visits ahead": record["horizon"]}
            | {text: [number(x, 3) for x in record[name]] for name, text in errors.items()}
            | {"9-in-10 range held": [percent(share) for share in record["coverage"]]}
        ),
        "calibration": table(
            {
                "Values that should fall below a forecast's mark": [
                    percent(share) for share in shares["nominal"]
                ],
                "Values that did": [percent(share) for share in shares["observed"]],
            }
        ),
    }
