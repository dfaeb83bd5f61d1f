"""`sojourn predict`."""

from sojourn import progress
from sojourn.cli import output
from sojourn.cli.fit import future
from sojourn.cli.given import Given, destination, origin
from sojourn.cli.records import read_for
from sojourn.cli.screen import section
from sojourn.parallel import workers
from sojourn.report.cohort_words import worded
from sojourn.storage.netcdf import load
from sojourn.workflows.cohort.describe import describe


def run(given: Given) -> None:
    """Describe new records under a saved model."""
    folder = destination(given, "prediction")
    folder.require_room(output.COHORT_FILES)
    estimate = load(given["model"])
    folder.require_room(["subtypes.csv"] if estimate.model.subtypes else [])
    folder.require_room(["risks.csv"] if estimate.with_hazards else [])
    data = read_for(estimate, given["file"], given)
    section("What was read", data.notes)
    with workers(given["jobs"], given["client"]), progress.task("Decoding and forecasting"):
        asked = {"steps": given["steps"], "within": given["within"], "future": future(given, data)}
        result = worded(describe(estimate, data, new=True, **asked))
        with folder.writing() as draft:
            output.write_cohort(draft, result, origin(given))
    output.tell_cohort(result)
    output.tell_where(folder.path / "report.html")
