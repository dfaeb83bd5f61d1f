"""`sojourn fit`."""

from dataclasses import replace

from sojourn import progress
from sojourn.api.plan import covariates_in, parse_range, plan_for
from sojourn.cli import output
from sojourn.cli.given import Given, covariate_values, destination, keywords, origin
from sojourn.cli.screen import section
from sojourn.data.cohort import Cohort
from sojourn.data.formats.sources import load
from sojourn.data.options import several
from sojourn.data.visits.read import read
from sojourn.errors import DataError
from sojourn.model.chains.paths import MOST_SUBTYPES
from sojourn.parallel import workers
from sojourn.report.cohort_notes import effect_priors
from sojourn.report.cohort_words import worded
from sojourn.terms.syntax import columns_in, tree_of
from sojourn.terms.values import AFTER_BASELINE
from sojourn.workflows.cohort.outcomes import measured
from sojourn.workflows.cohort.workflow import study

FORMAT = ("missing", "layout", "date_order", "decimal", "encoding", "patient")


def run(given: Given) -> None:
    """Read the visits, run the cohort workflow, and write its files."""
    folder = destination(given, "report")
    folder.require_room(output.COHORT_FILES)
    if given["subtypes"] is not None:
        given = given | {"subtypes": parse_range(given["subtypes"], "subtypes", MOST_SUBTYPES)}
        folder.require_room(["subtypes.csv"])
    data = visits(given)
    section("What was read", data.notes)
    folder.require_room(["risks.csv"] if data.events else [])
    plan = plan_for(given, data)
    folder.require_room(["personal.csv"] if plan.personal else [])
    section("The model", plan.notes)
    settled = {"dose": plan.dose, "paired": _paired(given, data), "future": future(given, data)}
    with workers(given["jobs"], given["client"]):
        found = study(plan.models, data, plan.states, **keywords(study, given | settled))
    findings = worded(plan.noted(found))
    with progress.task("Writing the report"), folder.writing() as draft:
        output.write_cohort(draft, findings, origin(given))
    section("Priors", effect_priors(findings))
    output.tell_cohort(findings)
    output.tell_where(folder.path / "report.html")


def future(given: Given, data: Cohort) -> Given | None:
    """The coming values that `--future` states."""
    numeric = {str(name): own.dtype.kind in "iuf" for name, own in data.covariates.items()}
    if data.exposure_name is not None:
        numeric[data.exposure_name] = True
    return covariate_values(given["future"], numeric, "future") or None


def visits(given: Given) -> Cohort:
    """The file's visits, with the outcomes that were named or else those that can be."""
    if not any(given[name] for name in ("id", "time", "outcomes")):
        raise DataError(
            "Name the column of patients with {--id}, and that of times with {--time}.",
            code="no-id",
        )
    used = [*covariates_in(given["shared_terms"]), *covariates_in(given["by"], "by")]
    used += covariates_in(given.get("hazards"), "hazards")
    used += [*covariates_in(given["first_by"]), *covariates_in(given["misclassified_by"])]
    used += [
        *several(given["other_outcomes"]),
        *(columns_in(tree_of(given["exact_if"])) if given["exact_if"] else ()),
    ]
    used = [name for name in used if name != AFTER_BASELINE]
    covariates = [*several(given["covariates"]), *filter(None, [given["dose"]]), *used]
    options: Given = keywords(read, given) | {"covariates": covariates}
    if "observed" in (given["kind"] or ""):
        options.setdefault("death_code", given["death"])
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
