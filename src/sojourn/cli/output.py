"""The files that a run leaves, and what it prints about them."""

from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import Any

import pandas as pd

from sojourn.api.assessment import Assessment
from sojourn.api.study import Study
from sojourn.cli.held import Draft
from sojourn.cli.held import Files as Files
from sojourn.cli.screen import say, section
from sojourn.model.estimate import Estimate
from sojourn.report.answers import diary_answers
from sojourn.report.cohort import cohort_page
from sojourn.report.cohort_words import Worded
from sojourn.report.diary import diary_page
from sojourn.report.pages import UNSTATED, Origin
from sojourn.report.tables import write_csv, write_json
from sojourn.storage.netcdf import to_bytes

FILES = ("report.html", "results.json", "estimates.csv", "states.csv", "forecast.csv", "model.nc")
COHORT_FILES, DIARY_FILES = (*FILES, "patients.csv"), (*FILES, "drugs.csv")


def assessment_files(assessment: Assessment, origin: Origin) -> Files:
    """A diary's files, by name."""
    page = diary_page(assessment.findings, origin)
    estimate = assessment.ensemble.saved_with(assessment.headline.estimate)
    return _files(page, assessment.results(), assessment.tables(), estimate)


def write_assessment(folder: Draft, assessment: Assessment, origin: Origin = UNSTATED) -> None:
    """A diary's files."""
    write(folder, assessment_files(assessment, origin))


def write_cohort(folder: Draft, result: Worded, origin: Origin = UNSTATED) -> None:
    """A cohort's files."""
    study = Study(result)
    page = cohort_page(result, origin)
    write(folder, _files(page, study.results(), study.tables(), result.estimate))


def _files(
    page: str, results: Mapping[str, Any], tables: Mapping[str, pd.DataFrame], estimate: Estimate
) -> Files:
    return tabled(page, results, tables) | {"model.nc": to_bytes(estimate)}


def tabled(page: str, results: Mapping[str, Any], tables: Mapping[str, pd.DataFrame]) -> Files:
    """A report, its results.json, and a CSV file for each table."""
    files = {"report.html": page.encode()}
    write_json(results, buffer := BytesIO())
    files["results.json"] = buffer.getvalue()
    for name, table in tables.items():
        write_csv(table, buffer := BytesIO())
        files[f"{name}.csv"] = buffer.getvalue()
    return files


def write(folder: Draft, files: Files) -> None:
    """Put the files in the folder."""
    if not isinstance(folder, Path):
        folder.update(files)
        return
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)


def tell_assessment(assessment: Assessment) -> None:
    """A diary's answers."""
    section("Know first", assessment.findings.cautions)
    section("Answers", map(str, diary_answers(assessment.findings)))


def tell_cohort(result: Worded) -> None:
    """A cohort's answers."""
    section("Know first", result.cautions)
    section("Answers", result.answers)
    section("No forecast" if result.forecast is None else "Forecast", result.forecast_notes)


def tell_where(page: Path) -> None:
    """Where to look."""
    say(f"Open {page} in a browser. The tables and the saved model are in {page.parent}.")
