"""Patients' sampling weights."""

from dataclasses import replace

import numpy as np

from sojourn.data.cohort import Cohort
from sojourn.errors import DataError


def weighted(data: Cohort, name: str) -> Cohort:
    """The data with this column of numbers as weights: one positive value for each patient."""
    data, column = replace(data, weights_name=name), data.covariates[name].to_numpy(float)
    own = data.weights[data.patient]
    problems = {
        "is blank throughout the record at": np.isnan(own),
        "is not a positive number at": (column <= 0) | np.isinf(column),
        "changes within the patient at": column < own * (1 - 1e-9),
    }
    for problem, wrong in problems.items():
        if wrong.any():
            raise DataError(
                "The weight in column {column:shown} {problem} {place}. Give each patient one "
                "positive weight, or remove their rows.",
                code="bad-weight",
                column=name,
                problem=problem,
                place=data.locate(int(wrong.argmax())),
            )
    return data
