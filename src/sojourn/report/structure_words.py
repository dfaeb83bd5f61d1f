"""The first answer about a cohort: whether it has stages, and how well it is forecast."""

from collections.abc import Iterator

import pandas as pd

from sojourn.report.pages import Table, table
from sojourn.report.words import number, percent
from sojourn.wording import listed
from sojourn.workflows.course.stages import Structure

NONE = "There is no clear sign of stages beyond each patient's own smooth course. "
VERDICTS = {
    "stages": "There are stages beyond smooth progression: {states} states predict held-out "
    "patients better than a smooth course alone ({gain}), and {movers} of patients move between "
    "them.",
    "untested": "One state was asked for, so whether there are stages was not tested.",
    "smooth": NONE + "The model has one state.",
    "noise": NONE + "The model's {states} states only sort steady spells from noisy ones. They "
    "help the forecast, and are not stages.",
    "unclear": NONE
    + "The model's {states} states are not clearly better than none, or not clearly "
    "apart in level or pace ({gain}), so do not read them as stages.",
    "fixed": NONE + "The model's {states} states help the forecast ({gain}), but only {movers} of "
    "patients move between them, so they are kinds of patient and not stages.",
}
STRUCTURES = {
    "smooth": "A smooth course",
    "noise": "A course, with steady and noisy spells",
    "stages": "A course, with stages",
    "plain": "States alone",
}
DOSE = (
    "The terms' associations allow for each patient's own course, and so for a treatment that "
    "follows earlier recorded values. They cannot rule out one that follows something unrecorded, "
    "or the same visit's values: only randomised doses or paired examinations can."
)
MOST_NAMED = 4  # as many outcomes as a reader takes in


def verdict(found: Structure, states: int) -> str:
    """Whether there are stages, and what tells them apart."""
    gain = f"a gain in log-likelihood of {number(found.gain)} a patient"
    gain += f", with standard error {number(found.error)}"
    text = VERDICTS[found.reason].format(states=states, gain=gain, movers=percent(found.movers))
    apart = [
        f"the {kind} of {listed(names, most=MOST_NAMED)}"
        for kind, names in found.differences.items()
        if names
    ]
    return f"{text} They differ in {'; '.join(apart)}." if found.stages and apart else text


def track_record(record: pd.DataFrame) -> Iterator[str]:
    """For each horizon, the error as a share of each baseline's, averaged over outcomes."""
    for horizon, own in record.groupby("horizon"):
        mixed, last = ((own["crps"] / own[f"{name}_crps"]).mean() for name in ("mixed", "last"))
        when = "At held-out patients' next visit" if horizon == 1 else f"{horizon} visits ahead"
        yield (
            f"{when}, the forecasts' error (CRPS) is {mixed:.2f} times a linear mixed model's and "
            f"{last:.2f} times the last value's, and their 90% ranges cover "
            f"{percent(own['coverage'].mean())}."
        )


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
            | {"90% ranges cover": [percent(share) for share in record["coverage"]]}
        ),
        "calibration": table(
            {
                "Forecast quantile": [percent(share) for share in shares["nominal"]],
                "Next values below it": [percent(share) for share in shares["observed"]],
            }
        ),
    }
