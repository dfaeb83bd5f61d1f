"""Whether there are stages beyond a smooth course, and how well the chosen model forecasts."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from sojourn.analysis.prediction import held_out
from sojourn.analysis.prediction.backtest import calibration
from sojourn.inference.beliefs import decoded
from sojourn.model.estimate import Estimate
from sojourn.model.prepared import Prepared
from sojourn.parallel import parallel_map
from sojourn.workflows.course.choice import CLEARLY, Choice

# With fewer patients than this seen to change state, the states are kinds of patient.
MOVERS = 0.05
# Standard errors by which states must differ in an outcome, of which several are looked at.
DISTINCT = 3.0
# The visits ahead that the track record covers, and about the rows that it may copy for that.
HORIZONS, MOST_COPIES = (1, 2), 60_000


@dataclass(frozen=True, eq=False, kw_only=True)
class Structure:
    """What held-out patients say of the model's form.

    Attributes:
        stages: Whether states differ in level or pace, patients move between them, and they
            predict clearly better than any smooth course.
        reason: "stages", or why there are none: "smooth", "noise" (the states only sort steady
            from noisy spells), "unclear" (the gain may be chance) or "fixed" (patients stay put).
            It is "untested" if only one state was allowed.
        gain: The chosen model's, in a held-out patient's log-likelihood, over the best without
            stages. `error` is its standard error.
        movers: The share of patients whose likeliest path changes state.
        differences: For "level", "pace" and "noise", the outcomes in which states clearly differ.
        candidates: Each `structure` and number of `states` tried, with its mean held-out `score`,
            `gain` and `error`, and whether it was `chosen`.
        record: By `horizon` in visits and `outcome`: held-out `crps` beside `mixed_crps` and
            `last_crps`, log scores, and the `coverage` of 90% ranges.
        calibration: For each `nominal` quantile of next-visit forecasts, the `observed` share.
    """

    stages: bool
    reason: str
    gain: float
    error: float
    movers: float
    differences: dict[str, tuple[str, ...]]
    candidates: pd.DataFrame
    record: pd.DataFrame | None
    calibration: pd.DataFrame | None


def structure(choice: Choice, estimate: Estimate, scored: bool, seed: int) -> Structure:
    """The findings for the model that was fitted in the end. Unless `scored`, without a record."""
    chosen, rows = choice.chosen, choice.folds.data
    if chosen.structure == "plain":
        fitted = estimate.model.without_events().description
        same = (x for x in choice.tried if replace(x.description, hazards=False) == fitted)
        choice = replace(choice, chosen=(chosen := next(same, chosen)))
    path = decoded(estimate, Prepared(estimate.model, rows), 0)[0][rows.observed]
    patient = rows.patient[rows.observed]
    moved = patient[1:][(np.diff(path) != 0) & (np.diff(patient) == 0)]
    movers, differences = len(np.unique(moved)) / rows.patients, _differences(estimate)
    levelled = not differences or bool(differences["level"] or differences["pace"])
    reasons = {
        "untested": estimate.model.states == 1
        and all(each.structure != "stages" for each in choice.tried),
        "smooth": estimate.model.states == 1,
        "noise": chosen.structure == "noise" or (not levelled and bool(differences["noise"])),
        "unclear": not (levelled and chosen.beats(choice.smooth, CLEARLY)),
        "fixed": movers < MOVERS,
        "stages": True,
    }
    reason = next(name for name, holds in reasons.items() if holds)
    (gain, error), record = chosen.gain(choice.smooth), _record(choice, seed) if scored else None
    return Structure(
        stages=reason == "stages",
        reason=reason,
        gain=gain,
        error=error,
        movers=movers,
        differences=differences,
        candidates=choice.table(),
        record=None if record is None else held_out.summary(record),
        calibration=None if record is None else calibration(record[record["horizon"] == 1]),
    )


def _differences(estimate: Estimate) -> dict[str, tuple[str, ...]]:
    """Nothing is known of them without a course, or without draws."""
    model, found = estimate.model, {}
    if not model.course or estimate.draws is None:
        return {}
    draws = estimate.sets()[0]
    for kind, name in (("level", "mean"), ("pace", "pace"), ("noise", "noise")):
        *state, labels = model.layout[name].values()
        own = np.log(draws[name]) if kind == "noise" else draws[name]
        own = own.reshape(len(own), -1, len(labels))
        gaps = own[:, :, None] - own[:, None]
        distance = (gaps.mean(axis=0) / (gaps.std(axis=0) + 1e-300)).max(axis=(0, 1))
        order = np.argsort(-distance, kind="stable")
        found[kind] = tuple(labels[at] for at in order if state and distance[at] > DISTINCT)
    return found


def _record(choice: Choice, seed: int) -> pd.DataFrame:
    folds = choice.folds
    horizons = HORIZONS if (folds.data.lengths**2).sum() / 2 < 10 * MOST_COPIES else HORIZONS[:1]

    def scored(at: int) -> pd.DataFrame:
        fitted, new = held_out.training(folds, folds.groups[at]), folds.data.take(folds.groups[at])
        copies = np.cumsum(new.lengths**2) / 2
        new = new.span(0, max(int(np.searchsorted(copies, MOST_COPIES, "right")), 1))
        return held_out.record(choice.chosen.fits[at], fitted, new, horizons, seed)

    return pd.concat(parallel_map(scored, list(range(len(folds.groups)))), ignore_index=True)
