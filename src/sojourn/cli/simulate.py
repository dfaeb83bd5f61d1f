"""`sojourn simulate`."""

import io
import sys
from dataclasses import replace

from sojourn.analysis.prediction.simulate import blank_cohort, simulate
from sojourn.cli.given import Given, covariate_values
from sojourn.cli.records import read_for
from sojourn.cli.screen import complain
from sojourn.data.cohort import Cohort
from sojourn.errors import DataError
from sojourn.model.model import Model
from sojourn.report.folder import write_new
from sojourn.report.tables import write_csv
from sojourn.storage.netcdf import load
from sojourn.terms.used import terms_in
from sojourn.wording import listed, shown


def run(given: Given) -> None:
    """Print simulated records as CSV, or write them to a new file."""
    estimate, like = load(given["model"]), given["like"]
    sized = any(given[name] is not None for name in ("patients", "steps", "covariate"))
    if sized if like else given["steps"] is None:
        raise DataError("Give either --steps N (with --patients N), or --like FILE.")
    if like:
        rows = estimate.model.conform(read_for(estimate, like, given))
        used = [name for name in rows.covariates if name in _covariates(estimate.model)]
        rows = replace(rows, covariates=rows.covariates[used])
    else:
        rows = _blank(estimate.model, given)
    content = io.BytesIO()
    write_csv(simulate(estimate, rows, given["seed"], gaps=bool(like)).to_frame(), content)
    if given["out"] is None:
        sys.stdout.buffer.write(content.getbuffer())
        sys.stdout.buffer.flush()
    else:
        write_new(given["out"].expanduser(), content.getvalue())
        complain(f"Wrote simulated records to {given['out']}.")


def _covariates(model: Model) -> list[str]:
    return list(model.covariates)


def _blank(model: Model, given: Given) -> Cohort:
    """Rows with the stated covariates, and the others at their means in the fitted data."""
    time = None if model.clock is None else model.clock.name
    needed = [name for name in _covariates(model) if name != time]
    text = {
        name for each in terms_in(model) for f in each.factors if f.levels for name in f.variables
    }
    values = covariate_values(
        given["covariate"], {name: name not in text for name in needed}, "--covariate"
    )
    if spare := [name for name in values if name not in needed]:
        used = listed(needed) or "none"
        raise DataError(f"The model has no covariate {shown(spare[0])}. It has {used}.")
    patients = 1 if given["patients"] is None else given["patients"]
    rows = blank_cohort(model, patients, given["steps"], values)
    for note in rows.notes:
        complain(f"{note} See --covariate.")
    return rows
