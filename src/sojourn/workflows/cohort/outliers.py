"""Patients and values that the model accounts for badly."""

import numpy as np
import pandas as pd

from sojourn.analysis.comparison.score import score
from sojourn.arrays import FloatArray
from sojourn.data.cohort import Cohort
from sojourn.data.options import shown
from sojourn.inference.resample import ENOUGH_PATIENTS
from sojourn.model.estimate import Estimate
from sojourn.workflows.cohort.expected import Measures, measures
from sojourn.workflows.cohort.states import first_and_last

OUTLYING = 3.5
# A value this many times the width of its column's middle 90% beyond it may be a slip or a code.
WILD = 15
WILD_SHOWN = 3


def patient_table(estimate: Estimate, data: Cohort, probability: FloatArray) -> pd.DataFrame:
    """Each patient's last state, and how much worse than usual the model accounts for them."""
    log_likelihood = score(estimate, data)["log_likelihood"]
    last = probability[first_and_last(data)[1]]
    unusual = _unusual(data, log_likelihood.to_numpy())
    outlying = unusual > OUTLYING
    reasons = np.full(data.patients, "", object)
    if outlying.any():
        own = measures(data)
        distances = _distances(own, probability)
        for patient in np.flatnonzero(outlying):
            reasons[patient] = _reason(data, own, distances, int(patient))
    return pd.DataFrame(
        {
            "visits": np.bincount(data.patient[data.observed], minlength=data.patients),
            "state": last.argmax(axis=1) + 1,
            "probability": last.max(axis=1),
            "log_likelihood": log_likelihood,
            "unusual": unusual,
            "outlying": outlying,
            "reason": reasons,
        },
        index=log_likelihood.index,
    )


def _unusual(data: Cohort, log_likelihood: FloatArray) -> FloatArray:
    """A robust z score of each patient's shortfall, given which values and how many they have."""
    seen = np.add.reduceat(~np.isnan(data.values), data.starts, dtype=np.int64)
    count = np.where(seen.any(axis=1), seen.sum(axis=1), np.nan)
    if np.isfinite(count).sum() < ENOUGH_PATIENTS:
        return np.full(data.patients, np.nan)
    # Otherwise an outcome's units would count against the patients who have it.
    free = log_likelihood + seen @ np.log(Measures([], data.values).scale)
    visits = np.bincount(data.patient[data.observed], minlength=data.patients)
    # The first visit costs more than later ones, as it has to reveal the state and own effects.
    design = np.nan_to_num(np.column_stack([count, count / np.maximum(visits, 1)]))
    usual, z = np.isfinite(count * free), np.zeros(data.patients)
    for _ in range(3):
        weighted = (design / np.sqrt(count)[:, None])[usual], (free / np.sqrt(count))[usual]
        shortfall = (design @ np.linalg.lstsq(*weighted)[0] - free) / np.sqrt(count)
        shortfall -= np.nanmedian(shortfall)
        # Only the worse half sets the scale, as log-likelihoods have a long tail on that side.
        scale = np.median(shortfall[shortfall >= 0]) / 0.6745
        z = shortfall / max(scale, 0.1)
        usual = np.abs(z) <= OUTLYING
    return z


def _distances(own: Measures, probability: FloatArray) -> FloatArray:
    """Each value's distance from the mean of its state, in standard deviations within states."""
    seen = np.isfinite(own.values)
    means = probability.T @ np.nan_to_num(own.values) / np.maximum(probability.T @ seen, 1e-9)
    residuals = own.values - probability @ means
    return np.nan_to_num(residuals / Measures([], residuals).scale)


def _reason(data: Cohort, own: Measures, distances: FloatArray, patient: int) -> str:
    rows = np.abs(distances[data.starts[patient] : data.ends[patient]])
    place, column = np.unravel_index(rows.argmax(), rows.shape)
    row = int(data.starts[patient] + place)
    distance = distances[row, column]
    return (
        f"{shown(own.names[column])} is {own.values[row, column]:.5g} at {data.locate(row)}, "
        f"{abs(distance):.1f} standard deviations {'above' if distance > 0 else 'below'} the mean "
        "of its state."
    )


def wild_values(data: Cohort) -> list[str]:
    """A caution for each of the first few outcomes with a value far beyond all its others."""
    cautions = []
    for name, column in zip(data.outcomes, data.values.T, strict=True):
        if name in data.levels or np.isnan(column).all():
            continue
        low, high = np.nanquantile(column, (0.05, 0.95), method="nearest")
        beyond = np.nan_to_num(np.maximum(column - high, low - column))
        if beyond.max() > WILD * ((high - low) or 1.0):
            row = int(beyond.argmax())
            cautions.append(
                f"{shown(name)} is {column[row]:g} at {data.locate(row)}, where 9 in 10 of its "
                f"values lie from {low:g} to {high:g}. It was used as it stands. If it is a slip, "
                "correct it; if it is a code for a missing value, name it with --missing."
            )
    return cautions[:WILD_SHOWN]
