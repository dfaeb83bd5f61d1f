"""`sojourn fit`."""

from dataclasses import replace

from sojourn import progress
from sojourn.api.study import study
from sojourn.cli import output
from sojourn.cli.given import Given, column, covariate_values, destination, keywords
from sojourn.cli.models import model_for
from sojourn.cli.screen import section
from sojourn.data.cohort import Cohort
from sojourn.data.formats.sources import load
from sojourn.data.options import several
from sojourn.data.visits.read import read
from sojourn.errors import DataError
from sojourn.terms.factor import Factor
from sojourn.terms.syntax import parse
from sojourn.workflows.cohort.outcomes import measured

FORMAT = ("missing", "layout", "date_order", "decimal", "encoding", "patient")


def run(given: Given) -> None:
    """Read the visits, run the cohort workflow, and write its files."""
    folder = destination(given, "report")
    folder.require_room([*output.COHORT_FILES, *["personal.csv"] * given["personal"]])
    data = _visits(given)
    section("What was read", data.notes)
    dose = None if given["dose"] is None else column(given["dose"], data.covariates.columns)
    model, states = model_for(given, data, dose)
    settled = {"dose": dose, "paired": _paired(given, data), "future": future(given, data)}
    findings = study(model, data, states, **keywords(study, given | settled)).findings
    with progress.task("Writing the report"), folder.writing() as draft:
        output.write_cohort(draft, findings)
    output.tell_cohort(findings)
    output.tell_where(folder.path / "report.html")


def future(given: Given, data: Cohort) -> Given | None:
    """The coming values that `--future` states."""
    numeric = {str(name): own.dtype.kind in "iuf" for name, own in data.covariates.items()}
    if data.exposure_name is not None:
        numeric[data.exposure_name] = True
    return covariate_values(given["future"], numeric, "--future") or None


def _visits(given: Given) -> Cohort:
    if not any(given[name] for name in ("id", "time", "outcomes")):
        raise DataError("Name the column of patients with --id, and that of times with --time.")
    formulas = {"shared": given["shared_terms"], "by": given["by"]}
    terms = [term for role, text in formulas.items() if text for term in parse(text, role)]
    used = [name for term in terms for text in term for name in Factor(text).variables]
    covariates = [*several(given["covariates"]), *filter(None, [given["dose"]]), *used]
    options: Given = keywords(read, given) | {"covariates": covariates}
    data = read(given["file"], **options)
    if given["outcomes"] is not None:
        return data
    outcomes, notes = measured(data)
    if notes:
        data = read(given["file"], **options, outcomes=outcomes)
    return replace(data, notes=(*data.notes, *notes))


def _paired(given: Given, data: Cohort) -> Cohort | None:
    if given["paired"] is None:
        return None
    options = keywords(read, {name: given[name] for name in (*FORMAT, "id", "time", "collisions")})
    try:
        table = load(given["paired"], **keywords(load, options))
        repeated = [name for name in data.outcomes if table.matches(name)] or data.outcomes
        off = read(given["paired"], outcomes=repeated, **options)
    except DataError as error:
        raise error.within(given["paired"]) from None
    return replace(off, outcomes=tuple(repeated))
