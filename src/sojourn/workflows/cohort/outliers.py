"""Each patient's last state, and the value of theirs that the model least expected."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from sojourn.analysis.checks.residuals import spans
from sojourn.analysis.comparison.score import score
from sojourn.arrays import BoolArray, FloatArray
from sojourn.data.cohort import Cohort
from sojourn.model.estimate import Estimate
from sojourn.workflows.cohort.states import first_and_last

# A normal score that a true model passes for one patient in 4,000.
OUTLYING = 3.5


def patient_table(
    estimate: Estimate, data: Cohort, probability: FloatArray, dead: BoolArray
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each patient, and one for each who is outlying. Neither depends on the others.

    `unusual` is the normal score of a patient's smallest two-sided tail probability given their
    past, with Bonferroni's correction for their number of values. It suits any kind of outcome.
    """
    log_likelihood = score(estimate, data)["log_likelihood"]
    expected, lower, upper = spans(estimate, data)
    # Below this a tail is lost in the rounding of 1 - cdf.
    tail = np.nan_to_num(2 * np.minimum(upper, 1 - lower), nan=1.0).clip(1e-15, 1)
    count = np.add.reduceat(np.isfinite(data.values).sum(axis=1), data.starts)
    least = np.minimum.reduceat(tail.min(axis=1), data.starts)
    unusual = np.where(count > 0, 0.0 - ndtri(np.minimum(least * count, 0.5)), np.nan)
    died = np.logical_or.reduceat(dead, data.starts)
    last = probability[np.where(died, data.ends - 1, first_and_last(data)[1])]
    patients = pd.DataFrame(
        {
            "visits": np.bincount(data.patient[data.observed], minlength=data.patients),
            "state": last.argmax(axis=1) + 1,
            "probability": last.max(axis=1),
            "log_likelihood": log_likelihood,
            "unusual": unusual,
            "outlying": unusual > OUTLYING,
        },
        index=log_likelihood.index,
    )
    cells = []
    for patient in np.flatnonzero(patients["outlying"]):
        own = tail[data.starts[patient] : data.ends[patient]]
        place, column = np.unravel_index(own.argmin(), own.shape)
        row, name = int(data.starts[patient] + place), data.outcomes[column]
        value = data.values[row, column]
        value = data.levels[name][int(value)] if name in data.levels else value
        cells.append((name, value, data.locate(row), expected[row, column]))
    outlying = patients.index[patients["outlying"]]
    return patients, pd.DataFrame(cells, outlying, ["outcome", "value", "place", "expected"])
