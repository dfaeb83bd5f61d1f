"""New records from a model."""

from dataclasses import replace
from typing import Any

import numpy as np

from sojourn.data.clock import Clock
from sojourn.data.cohort import Cohort
from sojourn.data.limits import require_count
from sojourn.errors import DataError
from sojourn.model.estimate import Estimate
from sojourn.model.model import Model
from sojourn.model.prepared import Prepared
from sojourn.model.simulation import draw_records
from sojourn.terms.used import terms_in
from sojourn.terms.values import AFTER_BASELINE
from sojourn.wording import shown

MAX_CELLS = 200_000_000  # 1.6 GB of values


def blank_cohort(
    model: Model, patients: int, steps: int, constants: dict[str, Any] | None = None
) -> Cohort:
    """Records without values, on the model's own grid, numbered from one step.

    A covariate that is not among the `constants` is held at its usual value, and a note says so.
    """
    require_count("patients", patients, 1, MAX_CELLS)
    outcomes = model.emission.outcomes
    require_count("steps", steps, 1, MAX_CELLS // (patients * len(outcomes)))
    clock = model.clock or Clock()
    step = clock.step or 1.0
    name = (clock.unit or "time") if clock.dated else clock.name
    used, constants = set(model.covariates), constants or {}
    held = _usual_values(model, sorted(used - {name, AFTER_BASELINE, *constants}))
    values = np.full((patients * steps, len(outcomes)), np.nan)
    data = Cohort.of(values, [steps] * patients, outcomes, levels=model.levels)
    return replace(
        data,
        times=data.times * (int(step) if float(step).is_integer() else step),
        clock=Clock(name, step, clock.unit),
        exposure_name=model.exposure_name,
        covariates=data.covariates.assign(**constants, **held),
        notes=tuple(_held_note(*item) for item in held.items()),
        id_name=model.id_name or data.id_name,
    )


def _usual_values(model: Model, names: list[str]) -> dict[str, float]:
    """Each covariate's mean in the fitted data, which is 0 for a model given without any."""
    means = {
        name.strip("`"): float(centre)
        for terms in terms_in(model)
        for name, centre in zip(terms.names, terms.centre, strict=True)
    }
    if needed := [name for name in names if name not in means]:
        raise DataError(
            "The model needs {column:shown}. Give data that have it with {--like}, or give the "
            "command --covariate {column}=VALUE.",
            code="no-covariate",
            column=needed[0],
        )
    return {name: means[name] for name in names}


def _held_note(name: str, value: float) -> str:
    return f"{shown(name)} is held at {f'its fitted mean, {value:g}' if value else 0}."


def simulate(estimate: Estimate, like: Cohort, seed: int, gaps: bool) -> Cohort:
    """Values at the point estimate for the rows of `like`, keeping its `gaps` if asked.

    The state that produced each row is the covariate `true_state`. No event ends a record, so the
    values are those of a cohort in which everyone is followed up.
    """
    require_count("seed", seed, 0, 2**63 - 1)
    like = replace(like, known_state=None, known_state_name=None, source_rows=None, events=None)
    rng = np.random.default_rng(seed)
    prepared = Prepared(estimate.model, like)
    params = prepared.with_latents(estimate.point, rng, fresh=True)
    path, values = draw_records(prepared, params, rng, fresh=False)
    simulated = replace(
        like,
        values=np.where(np.isnan(like.values), np.nan, values) if gaps else values,
        covariates=like.covariates.assign(true_state=path + 1),
        types=None,
        types_left_out=None,
        notes=("These data are simulated.", *(() if gaps else like.notes)),
    )
    visits, offset = like.observed | (not gaps), prepared.move_offset(params)
    return estimate.model.transition.recorded(params, simulated, path, visits, offset, rng)
