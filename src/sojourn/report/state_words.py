"""What a cohort's states are like, and how long they last, in plain words."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from sojourn.report.diary_words import Answer
from sojourn.report.figures.states import CUTS
from sojourn.report.subtypes import left_by_some
from sojourn.report.words import percent, ranged, state_names
from sojourn.wording import listed
from sojourn.workflows.cohort.result import CohortResult

TOPIC = "The states"
# In standard deviations: the heat map's first shade, and the first of its strong ones.
NOTABLE, STRONG = CUTS[-3], CUTS[-2]
# As many outcomes as a reader takes in, if none stands out and if many do.
FEW_MARKS, MOST_MARKS = 3, 8


def state_answers(result: CohortResult) -> Iterator[Answer]:
    """A line for each state."""
    if len(result.states) == 1:
        yield Answer(TOPIC, "The model has one state, so it describes no stages or moves.", "")
        return
    followed, unit = result.occupancy["time"].max(), f"{result.stay_unit}s"
    for row in result.states.to_dict("records"):
        if row["state"] > result.estimate.model.living:
            lead = f"State {row['state']} is death, in which {percent(row['last'])} of records end."
            yield Answer(TOPIC, lead, "")
            continue
        if np.isnan(row["stay"]):
            stay = "How long a stay lasts is not determined"
        elif left_by_some(result, row["state"]):
            stay = "Some subtypes leave it and others do not, so see each one's path"
        elif np.isinf(row["stay"]):
            stay = "It is never left"
        elif row["outlasts"]:
            span = f"{float(f'{followed:.3g}'):,g} {unit} of follow-up"
            stay = f"These {span} are too few to show how long a stay lasts"
        else:
            length = ranged(row["stay"], row["lower"], row["upper"], f" {unit} on average")
            stay = f"A stay lasts {length}"
        marks = meaning(result, row["state"])
        lead = f"State {row['state']} holds {percent(row['share'])} of {shared(result)}"
        yield Answer(TOPIC, f"{lead}, with {marks}." if marks else f"{lead}.", f"{stay}.")


def shared(result: CohortResult) -> str:
    """What a state's share is of."""
    return "the time followed" if result.estimate.model.transition.times_moves else "visits"


def names_of(result: CohortResult) -> list[str]:
    """What to call each state in a legend or a table."""
    model = result.estimate.model
    return state_names(model.states, model.living)


def recorded_as_states(result: CohortResult) -> bool:
    """Whether the outcome is the state itself, so that its mean says nothing."""
    living, values = result.profiles.dropna(subset="mean"), result.data.values
    whole = np.array_equal(values, np.rint(values), equal_nan=True)
    return whole and len(living) > 1 and np.array_equal(living["mean"].round(), living["state"])


def staged(result: CohortResult) -> bool:
    """Whether there are states that differ in more than their noise."""
    if result.structure is not None:
        return result.structure.reason not in ("smooth", "noise")
    # A saved course does not say how it was chosen, but such states expect the same values.
    alike = np.allclose(result.profiles["standardised"].fillna(0), 0, atol=NOTABLE)
    return not (result.estimate.model.course and alike)


def meaning(result: CohortResult, state: int) -> str:
    """The outcomes that the heat map shades most in this state, if they say anything."""
    if labels := result.estimate.model.emission.state_labels[state - 1 : state]:
        return f"{listed(result.data.outcomes)} recorded as {listed(labels)}"
    if recorded_as_states(result):
        return ""
    model = result.estimate.model
    shades = result.profiles.pivot(index="state", columns="outcome", values="standardised")
    # A common state is near the average by definition, so it is set against the other states.
    marks = _marks(shades.loc[[state]].iloc[0]) or _marks((shades - shades.mean()).iloc[state - 1])
    if marks and model.personal:
        return f"{marks}, against each patient's own level"
    return marks or "outcomes near the average"


def _marks(profile: pd.Series) -> str:
    sizes = profile.dropna().abs().sort_values(ascending=False)
    marked = profile[sizes.index[: max(FEW_MARKS, (sizes >= STRONG).sum())]]
    sides = {"high": marked[marked > NOTABLE].index, "low": marked[marked < -NOTABLE].index}
    parts = (
        f"{side} {listed(names, most=MOST_MARKS)}" for side, names in sides.items() if len(names)
    )
    return (", and " if len(marked) > 2 else " and ").join(parts)
