"""`sojourn demo`."""

from dataclasses import replace
from pathlib import Path

from sojourn import progress
from sojourn.api.assessment import assess
from sojourn.api.model import HMM
from sojourn.api.study import study
from sojourn.cli import output
from sojourn.cli.diary import ASSESSING
from sojourn.cli.screen import say, section
from sojourn.clinical.examples import example_cohort, example_diary
from sojourn.data.cohort import Cohort
from sojourn.data.diary.read import read_diary
from sojourn.data.visits.read import read
from sojourn.model.chains.markov import Markov
from sojourn.model.families.gaussian.options import Gaussian
from sojourn.report.folder import Folder
from sojourn.report.tables import write_csv

REFITS = 39


def run(out: Path, seed: int, jobs: int | None, client: str | None) -> None:
    """Both workflows, with the simulated input beside the results."""
    folder = Folder(out.expanduser())
    names = [f"{part}/{file}" for part in ("diary", "cohort") for file in output.FILES]
    folder.require_room(names)
    counts, visits = example_diary(), example_cohort()

    diary = _simulated(read_diary(counts))
    section("A seizure diary", diary.notes)
    with progress.task(ASSESSING):
        assessment = assess(diary, seed=seed, jobs=jobs, client=client)
    output.tell_assessment(assessment)

    cohort = _simulated(read(visits, id="patient", time="month", covariates="dose"))
    section("A cohort", cohort.notes)
    model = HMM(4, Gaussian(by_state="dose", personal="1 + dose"), Markov(progressive=True))
    findings = study(
        model, cohort, range(3, 6), bootstrap=REFITS, seed=seed, jobs=jobs, client=client
    ).findings
    output.tell_cohort(findings)

    with folder.writing() as draft:
        output.write_assessment(draft / "diary", assessment)
        output.write_cohort(draft / "cohort", findings)
        write_csv(counts, draft / "diary.csv")
        write_csv(visits, draft / "visits.csv")
    diary_page, cohort_page = (folder.path / part / "report.html" for part in ("diary", "cohort"))
    say(f"Open {diary_page} and {cohort_page} in a browser.")
    say(f"Their inputs, diary.csv and visits.csv, are in {folder.path}: lay yours out likewise.")


def _simulated(data: Cohort) -> Cohort:
    return replace(
        data, notes=("These data are simulated. No real person is in them.", *data.notes)
    )
