"""What comes next."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from sojourn.analysis.prediction.mortality import among_living, death_risk, still_living
from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.ahead import Ahead, extend
from sojourn.data.clock import DAYS, Clock
from sojourn.data.cohort import Cohort
from sojourn.inference.beliefs import PERSONAL_DRAWS, Belief, beliefs, mean_belief
from sojourn.inference.blocks import split
from sojourn.inference.uncertainty.determined import determined
from sojourn.model.estimate import Estimate
from sojourn.model.families.marginals import Mixture
from sojourn.model.model import Model
from sojourn.model.prepared import Prepared
from sojourn.parallel import parallel_map
from sojourn.terms.used import paces_in
from sojourn.terms.values import label, with_baseline
from sojourn.wording import Message

LEVELS = {"q05": 0.05, "q25": 0.25, "q50": 0.5, "q75": 0.75, "q95": 0.95}
FORECAST_DRAWS = 1000  # enough to settle the second figure of a 5% quantile
# A forecast is withheld once this much of it, the share outside its 5% to 95% range, has passed
# through a state whose moves were never seen.
UNFOUNDED = 0.1
# A course's distribution carries its transform and its mixture, so its blocks are so much smaller.
COURSE_WIDTH = 12


def mixtures(
    prepared: Prepared, components: Iterable[Belief], chosen: IntArray, subset: Cohort
) -> list[Mixture]:
    """Each outcome's distribution in the `chosen` rows, which `subset` holds on their own."""
    own = prepared if subset is prepared.data else Prepared(prepared.model, subset)
    parts = [
        [Mixture(prepared.by_state(inner), marginal) for marginal in own.marginals(params)]
        for params, inner in (belief.at(chosen) for belief in components)
    ]
    joined = [Mixture.join(outcome) for outcome in zip(*parts, strict=True)]
    return [among_living(prepared.model, mixture) for mixture in joined]


def coming(estimate: Estimate, ahead: Ahead, draws: int = FORECAST_DRAWS) -> list[Mixture]:
    """Each outcome's distribution in the periods ahead, over states and parameters."""
    prepared = Prepared(estimate.model, ahead.data)
    components = beliefs(estimate, prepared, "filtered", draws)
    return mixtures(prepared, components, ahead.coming.ravel(), ahead.future())


def tabulate(ahead: Ahead, outcomes: list[Mixture]) -> pd.DataFrame:
    """The mean and quantiles, a row for each patient, step and outcome.

    Items also get each category's probability, as `p_<category>`. Text has those alone.
    """
    future = ahead.future()
    summaries: dict[str, list[FloatArray]] = {"mean": [each.moments()[0] for each in outcomes]}
    for name, level in LEVELS.items():
        summaries[name] = [each.quantile(level) for each in outcomes]
    blank = np.full(len(future), np.nan)
    for place, (outcome, each) in enumerate(zip(future.outcomes, outcomes, strict=True)):
        if outcome in future.levels:
            for values in summaries.values():
                values[place] = blank
        for category, chance in _categories(each, future.levels.get(outcome)).items():
            summaries.setdefault(f"p_{category}", [blank] * len(outcomes))[place] = chance
    repeated = np.repeat(np.arange(len(future)), len(outcomes))
    columns = {
        "step": future.position[repeated] + 1,
        "outcome": np.tile(np.array(future.outcomes, object), len(future)),
    } | {name: np.column_stack(values).ravel() for name, values in summaries.items()}
    keys = future.keys().take(repeated).reset_index(drop=True)
    return pd.concat([keys, pd.DataFrame(columns)], axis=1)


def _categories(mixture: Mixture, levels: tuple[str, ...] | None) -> dict[str, FloatArray]:
    if (choice := mixture.as_choice()) is None:
        return {}
    chances, values = choice
    labels = [levels[int(value)] if levels else f"{value:.15g}" for value in values[0]]
    return dict(zip(labels, chances.T, strict=True))


def in_periods(model: Model, data: Cohort) -> Cohort:
    """The data with the model's period as their step, whatever grid their own times fall on."""
    if not model.transition.continuous:
        return data
    own, clock = model.clock or Clock(), data.clock
    step, unit = own.step or 1.0, (own.unit or "day") if clock.dated else clock.unit
    if own.unit and unit:
        step *= DAYS[own.unit] / DAYS[unit]
    return replace(data, clock=replace(clock, step=step, unit=unit))


def carried_on(
    model: Model,
    data: Cohort,
    steps: int,
    future: Any = None,
    until: float | None = None,
    stride: float = 1,
) -> Ahead:
    """The records with the model's coming periods, through which an age or the like advances.

    The last of them ends after `until` periods, if that is given. In continuous time, each may be
    `stride` of the model's own periods long.
    """
    spaced = in_periods(model, data)
    if stride != 1:
        spaced = replace(
            spaced, clock=replace(spaced.clock, step=stride * (spaced.clock.step or 1))
        )
    longer, coming = extend(spaced, steps, future)
    periods, clock = np.append(np.arange(1, steps), until or steps), longer.clock
    if periods[-1] != steps:
        times = longer.times.astype("datetime64[s]" if clock.dated else float)
        distance = periods[-1] * (clock.step or 1.0)
        if clock.dated:
            distance = np.timedelta64(round(distance * DAYS[clock.unit or "day"] * 86400), "s")
        times[coming[:, -1]] = times[coming[:, 0] - 1] + distance
        longer = replace(longer, times=times)
    covariates = longer.covariates.copy()
    for name, pace in _advancing(model, data, future).items():
        values = covariates[name].to_numpy(float, copy=True)
        values[coming] += pace * periods * stride
        covariates[name] = values
    return Ahead(replace(longer, covariates=covariates), coming)


def _advancing(model: Model, data: Cohort, future: Any) -> dict[str, float]:
    stated, numeric = () if future is None else future, data.covariates.select_dtypes("number")
    pace = paces_in(model)
    return {name: gain for name, gain in pace.items() if name in numeric and name not in stated}


def _forecast_block(estimate: Estimate, steps: int, draws: int, part: Cohort) -> pd.DataFrame:
    ahead = Ahead(part, part.ends[:, None] - steps + np.arange(steps))
    table = tabulate(ahead, coming(estimate, ahead, draws))
    if estimate.model.transition.deaths:
        table["p_dead"] = np.repeat(death_risk(estimate, ahead, draws), len(part.outcomes))
    rows = np.repeat(unfounded(estimate, ahead).ravel(), len(part.outcomes))
    if rows.any():
        table.iloc[np.flatnonzero(rows), part.keys().shape[1] + 2 :] = np.nan
    return table


def unfounded(estimate: Estimate, ahead: Ahead) -> BoolArray:
    """(patients, steps): where a forecast rests on moves that were never seen."""
    if not (unseen := never_followed(estimate)).any():
        return np.zeros(ahead.coming.shape, bool)
    chance = mean_belief(estimate, Prepared(estimate.model, ahead.data), "filtered", 0) @ unseen
    return np.asarray(np.maximum.accumulate(chance[ahead.coming - 1], axis=1) > UNFOUNDED)


def never_followed(estimate: Estimate) -> BoolArray:
    """The states whose moves are starting values, since no record went on from them."""
    transition = estimate.model.transition
    if "unseen" not in estimate.extras:
        return np.zeros(transition.states, bool)
    alone = replace(estimate, extras={"unseen": estimate.extras["unseen"]})
    return ~determined(alone, transition.mean_stay)


def forecast(
    estimate: Estimate,
    data: Cohort,
    steps: int,
    future: Any = None,
    draws: int = FORECAST_DRAWS,
    until: float | None = None,
    stride: float = 1,
) -> pd.DataFrame:
    """The next `steps` periods. `attrs["notes"]` says what the forecast assumes."""
    data = still_living(estimate.model, data)
    longer = with_baseline(carried_on(estimate.model, data, steps, future, until, stride).data)
    draws = min(draws, PERSONAL_DRAWS) if estimate.model.course else draws
    width = len(data.outcomes) + estimate.model.states
    width *= COURSE_WIDTH if estimate.model.course else 1
    components = len(estimate.sets(max(draws, 1))[1])
    # A block holds every component's distribution for each of its coming rows.
    share = steps * data.patients / len(longer)
    parts = split(
        longer,
        int(width * max(1, components * share / 4)) + estimate.model.transition.cells_per_row,
    )
    tables = parallel_map(partial(_forecast_block, estimate, steps, draws), parts, "Forecasting")
    table = pd.concat(tables, ignore_index=True)
    table.attrs["notes"] = assumptions(estimate, data, future)
    return table


def assumptions(estimate: Estimate, data: Cohort, future: Any) -> tuple[str, ...]:
    """What a forecast takes for granted, as sentences."""
    model = estimate.model
    stated = set() if future is None else set(future)
    used = set(model.covariates)
    steady = used - stated - set(_advancing(model, data, future))
    held = [_held(data, name) for name in data.covariates if name in steady]
    notes = ["The forecast assumes that the patient is still followed."]
    if model.hazards:
        notes = ["The forecast is of the course that the patient would take if no event came."]
    if model.transition.deaths:
        notes = [
            "The outcomes are those of a patient who is still alive, and patients who have died "
            "are left out. In the table of forecasts, `p_dead` is the chance of dying by then."
        ]
    for state in np.flatnonzero(never_followed(estimate)) + 1:
        text = (
            "No fitted record goes on from state {state}, so what follows it is not determined, "
            "and is left blank. If it is final, allow no move from it with {--allowed}."
        )
        notes.append(Message(text, state=state))
    for name in (name for name in (*data.covariates, data.exposure_name) if name in stated):
        values = pd.unique(np.ravel(future[name]))
        given = label(values[0]) if len(values) == 1 else f"as given, from {label(values[0])}"
        effect = "" if name in {*used, data.exposure_name} else ", which the model does not use"
        notes.append(f"It assumes that `{name}` is {given}{effect}.")
    if stated & used - {data.clock.name}:
        notes.append(
            "The model's terms are associations. Unless those values were randomised, this is what "
            "went with them in the fitted patients, and not what choosing them would cause."
        )
    if lacking := [
        x for x, own in zip(data.outcomes, data.values.T, strict=True) if np.isnan(own).all()
    ]:
        notes.append(Message("These data have no value of {names:and}.", names=lacking))
    notes += _bounds(model, data)
    if held:
        text = "The last value of {held} is held. Give others with {--future}."
        notes.append(Message(text, held=", ".join(held)))
    if data.exposure_name is not None and data.exposure_name not in stated:
        notes.append(f"`{data.exposure_name}` is taken at each patient's median.")
    if estimate.draws is None and estimate.method != "given":
        notes.append(
            Message("The ranges leave out doubt about the model itself. {--bootstrap} adds it.")
        )
    return tuple(notes)


def _bounds(model: Model, data: Cohort) -> Iterator[str]:
    """Each floor and ceiling of a course but a floor of 0, and any that these data pass."""
    if not model.course:
        return
    for name, own in zip(model.warped.outcomes, model.warped.transforms, strict=True):
        values = data.values[:, data.outcomes.index(name)]
        for word, sign, bound in (("floor", -1, own.limits[0]), ("ceiling", 1, own.limits[-1])):
            text = f"`{name}` is taken to have a {word} of {bound:g}, which no forecast passes."
            if (beyond := np.flatnonzero(sign * values > sign * bound)).size:
                yield (
                    f"{text} Yet it is {values[beyond[0]]:g} at {data.locate(beyond[0])}, and such "
                    f"values count as {bound:g}. Correct them, or refit with Course(limits=...)."
                )
            elif np.isfinite(bound) and (word, bound) != ("floor", 0):
                yield text


def _held(data: Cohort, name: str) -> str:
    """A covariate's name, with its last value if that is the same for everyone."""
    last = data.covariates[name].groupby(data.patient).last().unique()
    return f"`{name}` ({label(last[0])})" if len(last) == 1 else f"`{name}`"
