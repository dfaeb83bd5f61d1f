"""Reading new records in the way that a saved model's own were read."""

from dataclasses import replace
from pathlib import Path

from sojourn.cli.given import Given, keywords
from sojourn.data.cells.table import Table
from sojourn.data.clock import DAYS, Clock
from sojourn.data.cohort import Cohort
from sojourn.data.diary.read import read_diary
from sojourn.data.formats.sources import load
from sojourn.data.visits.read import read
from sojourn.errors import DataError
from sojourn.model.estimate import Estimate
from sojourn.model.model import Model

# What the reader calls the rows' order, where a table has no times.
ROW_ORDER = (Clock("time"), Clock("row"), Clock("row_"))


def read_for(estimate: Estimate, file: Path, given: Given) -> Cohort:
    """The file's records, with the model's columns and step unless the options name others."""
    model = estimate.model
    counts = "counts" in model.emission.offers and len(model.emission.outcomes) == 1
    # The diary workflow samples. Counts fitted otherwise, to many patients, are visits.
    is_diary = counts and (estimate.method == "MCMC" or model.id_name is None)
    reader, other = (read_diary, read) if is_diary else (read, read_diary)
    options = keywords(reader, given)
    if spare := sorted(set(keywords(other, given)) - set(options)):
        kind = "a diary" if is_diary else "a table of visits"
        raise DataError(f"--{spare[0].replace('_', '-')} does not apply to a model of {kind}.")
    table = load(file, **keywords(load, given))
    if not is_diary:
        return read(file, **_as_visits(model, table) | options)
    diary = read_diary(file, **_as_diary(model, table) | options)
    return replace(diary, outcomes=model.emission.outcomes)


def _present(table: Table, name: str | None) -> str | None:
    return name if name is not None and table.matches(name) else None


def _as_diary(model: Model, table: Table) -> Given:
    """A diary's reader finds columns itself, so it is told only of those that are there."""
    clock = model.clock or Clock()
    return {
        "id": _present(table, model.id_name),
        "time": _present(table, clock.name),
        "count": _present(table, model.emission.outcomes[0]),
        "exposure": model.exposure_name,
        "period": clock.period if clock.period in DAYS.keys() - {"year"} else None,
    }


def _as_visits(model: Model, table: Table) -> Given:
    clock = model.clock or Clock()
    step: float | str | None = None if model.transition.continuous else clock.step
    if step is not None and clock.unit is not None:
        step = f"{step!r} {clock.unit}s"
    present = [name for name in model.emission.outcomes if table.matches(name)]
    return {
        "id": model.id_name,
        "time": _present(table, clock.name) if clock in ROW_ORDER else clock.name,
        "step": step,
        "outcomes": present if present and model.course else model.emission.outcomes,
        "exposure": model.exposure_name,
        "death_code": deaths.codes if (deaths := model.transition.deaths) else None,
        "known_state": _present(table, model.known_state_name),
    }
