"""`sojourn diary`."""

from dataclasses import replace
from functools import partial
from io import BytesIO

import numpy as np
import pandas as pd

from sojourn import progress
from sojourn.analysis.clinic.population import Population, fit_population
from sojourn.api.assessment import assess
from sojourn.api.fit import Fit, load
from sojourn.cli import output
from sojourn.cli.given import Given, destination, keywords, origin
from sojourn.cli.held import Destination, Draft
from sojourn.cli.screen import say, section
from sojourn.data.cells.dates import parse_date
from sojourn.data.cohort import Cohort
from sojourn.data.diary.doubts import partial_periods
from sojourn.data.diary.medication import read_medication
from sojourn.data.diary.menses import read_menses
from sojourn.data.diary.read import read_diary
from sojourn.data.options import counted
from sojourn.errors import DataError
from sojourn.parallel import parallel_map, workers
from sojourn.report.folder import folder_name
from sojourn.report.index import Entry, index_page, summarised
from sojourn.report.pages import Origin
from sojourn.report.tables import write_csv
from sojourn.storage.netcdf import to_bytes
from sojourn.wording import Message, shown
from sojourn.workflows.clinic.ranking import patients_table

ASSESSING = "Assessing the diary (the first run also compiles)"
MOST_PRINTED = 20
# The most diaries whose files are held in memory at once.
BATCH = 500


def run(given: Given) -> None:
    """Read the file, and assess each diary in it."""
    folder = destination(given, "report")
    diaries = read_diary(given["file"], **keywords(read_diary, given))
    section("What was read", diaries.notes)
    if diaries.clock.dated and given.get("change") and given.get("date_order"):
        order = given["date_order"].strip().lower()
        given = given | {"change": [parse_date(day, "change", order) for day in given["change"]]}
    order = given["date_order"] and given["date_order"].strip().lower()
    if given["medication"]:
        given = given | {"medication": read_medication(given["medication"], diaries, order)}
        section("The medication list", given["medication"].notes)
    if given["menses"]:
        days = read_menses(given["menses"], diaries, order)
        given = given | {"menses": np.array(days, "datetime64[D]")}
    if given["population"]:
        given = given | {"population": load(given["population"])}
        Population.saved_in(given["population"].estimate)
    (_one if diaries.patients == 1 else _many)(diaries, folder, given)


def _one(diary: Cohort, folder: Destination, given: Given) -> None:
    folder.require_room(output.DIARY_FILES)
    with progress.task(ASSESSING):
        assessment = assess(diary, **keywords(assess, given))
        with folder.writing() as draft:
            output.write_assessment(draft, assessment, origin(given))
    output.tell_assessment(assessment)
    output.tell_where(folder.path / "report.html")


def _many(diaries: Cohort, folder: Destination, given: Given) -> None:
    names = [f"{folder_name(who)}/{file}" for who in diaries.ids for file in output.DIARY_FILES]
    folder.require_room(["index.html", "patients.csv", "population.nc", *names])
    with workers(given["jobs"], given["client"]), folder.writing() as draft:
        if not given["population"] and (estimate := fit_population(diaries, given["seed"])):
            output.write(draft, {"population.nc": to_bytes(estimate)})
            given = given | {"population": Fit(estimate)}
        options = keywords(assess, given | {"client": None})
        source = origin(given)._replace(back="../index.html")
        entries = _assess_each(diaries, draft, options, source)
        entries.sort(key=lambda each: each.standing.urgency, reverse=True)
        refused = [f"{each.who}: {each.line}" for each in entries if each.link is None]
        if len(refused) == len(entries):
            raise DataError(f"No diary could be assessed. Patient {refused[0]}")
        page = index_page(entries, diaries.notes, bool(given["population"]), origin(given))
        write_csv(patients_table([each.row() for each in entries]), ranking := BytesIO())
        output.write(draft, {"index.html": page.encode(), "patients.csv": ranking.getvalue()})
    lines = [Message.join_all([f"{each.who}:", each.line]) for each in entries if each.link]
    for heading, found in (("Answers", lines), ("Not assessed", refused)):
        rest = [f"The index lists {counted(len(found) - MOST_PRINTED, 'other')}."]
        section(heading, found[:MOST_PRINTED] + rest * (len(found) > MOST_PRINTED))
    say(f"Open {folder.path / 'index.html'} in a browser. It leads to each patient's report.")


def _assess_each(diaries: Cohort, draft: Draft, options: Given, source: Origin) -> list[Entry]:
    """The files come back as content, since a cluster's workers cannot write here."""
    entries = []
    for first in range(0, diaries.patients, BATCH):
        places = range(first, min(first + BATCH, diaries.patients))
        label = f"Assessing diaries {first + 1:,} to {places.stop:,} of {diaries.patients:,}"
        own = [_alone(diaries, place) for place in places]
        each = partial(_entry, options, source)
        for entry, files in parallel_map(each, own, label, whole_fits=True):
            output.write(draft, {f"{folder_name(entry.who)}/{name}": files[name] for name in files})
            entries.append(entry)
    return entries


def _alone(diaries: Cohort, place: int) -> Cohort:
    """One diary, with nothing of any other: its report may be handed to its patient."""
    diary, whose = diaries.take(place), f" for {shown(diaries.ids[place])}"
    messages = [note for note in diaries.notes if isinstance(note, Message)]
    notes = (
        "This is one diary from a file of several. The index says how the whole file was read.",
        *partial_periods(diary),
        *(note for note in messages if not note.values or note.values.get("who") == whose),
    )
    types, left_out = map(_occurring, (diary.types, diary.types_left_out))
    daily = diary.daily and diary.daily.of(diary.ids[0])
    return replace(diary, notes=notes, daily=daily, types=types, types_left_out=left_out)


def _occurring(types: pd.DataFrame | None) -> pd.DataFrame | None:
    return None if types is None or not types.any(axis=None) else types.loc[:, types.any()]


def _entry(options: Given, source: Origin, diary: Cohort) -> tuple[Entry, output.Files]:
    """One patient's line and files. A diary that is refused does not stop the others."""
    who = str(diary.ids[0])
    try:
        assessment = assess(diary, **options)
    except DataError as error:
        return Entry(who, None, str(error)), {}
    entry = summarised(assessment.findings, who, f"{folder_name(who)}/report.html")
    return entry, output.assessment_files(assessment, source)
