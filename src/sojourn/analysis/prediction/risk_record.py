"""The track record of risks on held-out patients, beside a landmark Cox model's."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from sojourn.analysis.prediction.cox import cox_incidence, last_values
from sojourn.analysis.prediction.risk import Landmark, hazards_of, incidence, landmark
from sojourn.analysis.prediction.risk_scores import Outcome
from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.inference.fit import optimise
from sojourn.inference.optimise.search import Search
from sojourn.model.estimate import Estimate
from sojourn.parallel import parallel_map

# A refit starts from the fit to everyone, so must run until it has forgotten those held out.
FOLDS, TOL = 3, 1e-6
# Patients in each group of the calibration, whose share is then known to about 0.07; and groups.
GROUP, MOST_GROUPS = 50, 5


class Record(NamedTuple):
    """By landmark `at` and `event`.

    Attributes:
        scores: The `patients` at risk, their `events`, and `auc`, `brier`, `cox_auc`, `cox_brier`.
            `gap_error` is the standard error of the difference of the AUCs.
        calibration: For groups of like risk: `patients`, the `predicted` and `observed` shares, and
            the latter's standard `error`.
    """

    scores: pd.DataFrame
    calibration: pd.DataFrame


def track_record(
    estimate: Estimate, data: Cohort, within: float, landmarks: Sequence[float], seed: int = 0
) -> Record:
    """Of risks `within` so long of each of these times after entry, in the clock's numbers."""
    assert data.events is not None
    hazards, events = hazards_of(estimate.model), data.events
    # Dealt in order of cause, so that every fold has its share of a rare one.
    order = np.lexsort([np.random.default_rng([seed, 9]).random(data.patients), events.cause])
    fold = np.argsort(order) % FOLDS
    fits = parallel_map(partial(_refit, estimate, data, fold), range(FOLDS), "Scoring the risks")
    scores, groups = [], []
    for at in landmarks:
        records = landmark(data, at)
        own = fold[pd.Index(data.ids).get_indexer(records.data.ids)]
        ended = hazards.matched(records.data.events or events)
        time = ended.time - records.start
        outcome = Outcome.of(time, ended.cause, within)
        risks = _held_out(fits, records, own, time, outcome.cause, within)
        for cause, name in enumerate(hazards.causes):
            ours, rival = risks[..., cause]
            key = {"at": at, "event": name}
            scores.append(
                key
                | {"patients": len(own), "events": int((outcome.cause == cause).sum())}
                | {"auc": outcome.auc(ours, cause), "brier": outcome.brier(ours, cause)}
                | {"cox_auc": outcome.auc(rival, cause), "cox_brier": outcome.brier(rival, cause)}
                | {"gap_error": outcome.auc_gap_error(ours, rival, cause)}
            )
            groups += [key | each for each in _calibration(time, ended.cause, within, ours, cause)]
    return Record(pd.DataFrame(scores), pd.DataFrame(groups))


def _refit(estimate: Estimate, data: Cohort, fold: IntArray, held_out: int) -> Estimate:
    rest = data.take(np.flatnonzero(fold != held_out))
    return optimise(estimate.model, rest, Search(start=estimate.point, tol=TOL))


def _held_out(
    fits: Sequence[Estimate],
    records: Landmark,
    fold: IntArray,
    time: FloatArray,
    cause: IntArray,
    within: float,
) -> FloatArray:
    """(2, patients, causes): the fits' risks, then the Cox models'."""
    (data, start), hazards = records, hazards_of(fits[0].model)
    causes = len(hazards.causes)
    design, risks = last_values(data, hazards.terms), np.empty((2, data.patients, causes))
    for each in np.unique(fold):
        held, rest = np.flatnonzero(fold == each), fold != each
        own = Landmark(data.take(held), start[held])
        risks[0, held] = incidence(fits[each], own, np.array([within]), 0)[0, ..., 0]
        followed = np.minimum(time[rest], within), cause[rest]
        risks[1, held] = cox_incidence(design[rest], *followed, causes, design[held])
    return risks


def _calibration(
    time: FloatArray, causes: IntArray, within: float, risk: FloatArray, cause: int
) -> list[dict[str, float]]:
    count, found = int(np.clip(len(risk) // GROUP, 1, MOST_GROUPS)), []
    for group in np.array_split(np.argsort(risk, kind="stable"), count):
        share, error = Outcome.of(time[group], causes[group], within).share(cause)
        found.append(
            {"patients": len(group), "predicted": float(risk[group].mean())}
            | {"observed": share, "error": error}
        )
    return found
