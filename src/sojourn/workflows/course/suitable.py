"""Which cohorts get a personal course by default."""

import numpy as np

from sojourn.data.cohort import Cohort
from sojourn.model.families.warped.transform import inferred_limits
from sojourn.wording import Message
from sojourn.workflows.cohort.outcomes import inferred_kind, many_valued

# With repeated visits. Each fold then learns how patients differ from at least ten.
FEWEST_PATIENTS = 15
# The search grows with the cube of this number, and beyond it would take many minutes.
MOST_OUTCOMES = 6
TOO_MANY = (
    "With over {most} outcomes the model has states alone. To follow each patient's own course, "
    "which forecasts better and allows for doses that follow the scores, name fewer in "
    "{--outcomes}."
)
NOT_MEASURED = (
    "The model has states alone, as a personal course cannot follow {names:and}. To give the other "
    "outcomes one, which forecasts better, name them alone in {--outcomes}."
)


def unsuitable(data: Cohort) -> str | None:
    """None if they get one. Otherwise a sentence on what would give them one, or else ""."""
    repeated = (np.bincount(data.patient[data.observed]) > 1).sum()
    pairs = zip(data.outcomes, many_valued(data), strict=True)
    others = [x for x, many in pairs if not many or inferred_kind(data, x) == "negative-binomial"]
    if repeated < FEWEST_PATIENTS or len(others) == len(data.outcomes):
        return ""
    if others:
        return Message(NOT_MEASURED, names=others)
    return Message(TOO_MANY, most=MOST_OUTCOMES) if len(data.outcomes) > MOST_OUTCOMES else None


def is_bounded(data: Cohort) -> bool:
    """Whether any outcome piles up at a floor or a ceiling."""
    columns = (column[~np.isnan(column)] for column in data.values.T)
    return any(np.isin(values, inferred_limits(values)).any() for values in columns)
