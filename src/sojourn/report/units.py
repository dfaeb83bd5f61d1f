"""Lengths of time in the unit that a reader would choose, where visits have no grid.

Such a model counts in the unit of its times, often days, however far apart the visits are.
results.json and the CSV files keep that unit.
"""

from dataclasses import replace
from typing import Any, TypeVar

from sojourn.data.clock import DAYS
from sojourn.workflows.cohort.prognosis import LIMITS, Prognosis
from sojourn.workflows.cohort.result import CohortResult
from sojourn.workflows.cohort.stride import stride_of

Result = TypeVar("Result", bound=CohortResult)

# The usual gap between visits, in days, from which each unit is used: just under six months and
# one month, since the gap is a whole number of days or weeks.
FROM_GAP = {"year": 180, "month": 28}
STAYS = ["stay", "lower", "upper"]


def in_reading_unit(result: Result) -> Result:
    """With its stays, waits and rates in months or years, if the visits are that far apart."""
    if result.stay_unit not in ("day", "week"):
        return result
    days = {str(unit): size for unit, size in DAYS.items()}
    gap = stride_of(result.estimate) * days[result.stay_unit]
    if (unit := next((unit for unit, least in FROM_GAP.items() if gap >= least), None)) is None:
        return result
    factor, found = days[result.stay_unit] / days[unit], result.subtypes
    return replace(
        result,
        stay_unit=unit,
        states=_scaled(result.states, STAYS, factor),
        moves=_scaled(result.moves, LIMITS, 1 / factor),
        occupancy=_scaled(result.occupancy, ["time"], factor),
        survivor=_scaled(result.survivor, ["step"], factor),
        subtypes=found and replace(found, paths=_scaled(found.paths, STAYS, factor)),
        prognosis=result.prognosis and _prognosis(result.prognosis, factor),
    )


def _prognosis(found: Prognosis, factor: float) -> Prognosis:
    rows = found.by_state
    per = None if rows is None else rows["measure"].eq("rate").map({True: 1 / factor, False: 1})
    return Prognosis(
        prevalence=_scaled(found.prevalence, ["time"], factor),
        within=found.within and found.within * factor,
        time_in=_scaled(found.time_in, LIMITS, factor),
        life_expectancy=_scaled(found.life_expectancy, LIMITS, factor),
        by_state=_scaled(rows, LIMITS, per),
        time_until=_scaled(found.time_until, ["within", "median"], factor),
    )


def _scaled(table: Any, columns: list[str], factor: Any) -> Any:
    return None if table is None else table.assign(**{x: table[x] * factor for x in columns})
