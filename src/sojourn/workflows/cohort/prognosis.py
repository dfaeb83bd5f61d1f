"""What the states foretell, and whether the moves account for where patients came to be."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from sojourn.analysis.states import other_outcomes
from sojourn.analysis.states.doubt import Decoded
from sojourn.analysis.states.occupancy import life_expectancy, time_in
from sojourn.analysis.states.prevalence import prevalence
from sojourn.analysis.states.waits import causes
from sojourn.data.cohort import Cohort
from sojourn.errors import DataError
from sojourn.inference.uncertainty.bootstrap import ENOUGH_PATIENTS
from sojourn.model.estimate import Estimate
from sojourn.workflows.cohort.states import reading_unit

LIMITS = ["estimate", "lower", "upper"]


@dataclass(frozen=True, eq=False, kw_only=True)
class Prognosis:
    """Tables as the fit's methods of these names give them, but with times in stay units.

    `time_in` is `within` the time that `prevalence` spans, and `time_until` also has the `outcome`.
    """

    prevalence: pd.DataFrame | None = None
    within: float | None = None
    time_in: pd.DataFrame | None = None
    life_expectancy: pd.DataFrame | None = None
    by_state: pd.DataFrame | None = None
    time_until: pd.DataFrame | None = None


def prognosis(estimate: Estimate, data: Cohort, others: Sequence[str]) -> Prognosis:
    """For a cohort, with its events and these `others` among its columns."""
    model, per = estimate.model, reading_unit(estimate.model, data.clock)[1]
    staged = model.states > 1 and data.patients >= ENOUGH_PATIENTS
    shares = within = spent = lived = rates = None
    # With personal effects, each time would cost about as much as decoding every record.
    if staged and not model.latents:
        shares = _scaled(prevalence(estimate, data), ["time"], per)
    if shares is not None and model.transition.deaths and (within := shares["time"].max()):
        spent = _scaled(time_in(estimate, round(within / per, 9)), LIMITS, per)
        lived = _scaled(life_expectancy(estimate), LIMITS, per)
    tables, waits, decoded = [], [], Decoded(estimate, data)
    for name in dict.fromkeys([*others, *(causes(data) if staged else ())]):
        try:
            tables.append(other_outcomes.by_state(decoded, [name]))
            if other_outcomes.occurs(data, name):
                wait = other_outcomes.time_until(decoded, name).assign(outcome=name)
                if (wait["probability"] > 0).any():  # a trait, such as sex, never comes
                    waits.append(_scaled(wait, ["within", "median"], per))
        except DataError as error:
            if error.code != "no-visits":  # such as an event that precedes every visit
                raise
    if tables:
        rates = pd.concat(tables, ignore_index=True)
        rates.loc[rates["measure"] == "rate", LIMITS] /= per
    return Prognosis(
        prevalence=shares,
        within=within,
        time_in=spent,
        life_expectancy=lived,
        by_state=rates,
        time_until=pd.concat(waits, ignore_index=True) if waits else None,
    )


def _scaled(table: pd.DataFrame, columns: list[str], factor: float) -> pd.DataFrame:
    return table.assign(**{name: table[name] * factor for name in columns})
