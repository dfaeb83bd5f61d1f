"""Reads an order's file as its command will, and finds what is still to be asked."""

from dataclasses import dataclass, field, replace

from sojourn.app import preview, questions
from sojourn.app.order import Order
from sojourn.app.preview import Preview
from sojourn.app.questions import Question
from sojourn.app.worker import unforeseen
from sojourn.cli.fit import visits
from sojourn.cli.given import Given, keywords
from sojourn.cli.trial import laid_out
from sojourn.data.cells.names import mentions, names_patients
from sojourn.data.cells.table import Table
from sojourn.data.cohort import Cohort
from sojourn.data.diary.discover import EVENT, find_id, find_time
from sojourn.data.diary.medication import read_medication
from sojourn.data.diary.read import read_diary
from sojourn.data.formats.sources import load
from sojourn.errors import DataError
from sojourn.report import pages


@dataclass
class Reading:
    """How far reading got.

    Attributes:
        order: With whatever the file made plain filled in.
        cells: The first rows as they stand in the file, if it could be opened.
        preview: What was understood, if all of it was.
        dated: False where times are numbers, so that the form does not ask for dates.
    """

    order: Order
    columns: list[str] = field(default_factory=list)
    cells: pages.Table | None = None
    preview: Preview | None = None
    question: Question | None = None
    dated: bool = True
    patients: int = 1


def read(order: Order) -> Reading:
    """Whatever goes wrong becomes a question, so the user's choices are never lost."""
    reading, table = Reading(order), None
    try:
        opening = {name: values[0] for name, values in order.choices.items()}
        table = load(order.files["file"], **keywords(load, opening))
        reading.columns, reading.cells = table.names, preview.first_rows(table)
        reading.order = _completed(order, table)
        reading.question = questions.before_reading(reading.order, table)
        if reading.question is None:
            _understand(reading)
    except DataError as error:
        reading.question = questions.from_error(error, reading.order, reading.columns, table)
    except Exception as error:
        reading.question = questions.from_error(unforeseen(error), reading.order, [])
    return reading


def _completed(order: Order, table: Table) -> Order:
    """A cohort taken for a diary would give a wrong report, so only a plain diary is not asked."""
    if order.command is None:
        seizures = any(mentions(name, EVENT - {"event", "episode"}) for name in table.names)
        plain = seizures and not any(map(names_patients, table.names))
        return replace(order, command="diary") if plain or table.exported else order
    if order.command == "diary":
        return order
    for name in ("id", "time"):
        if name not in {*order.choices, *order.answered} and (found := _role(name, order, table)):
            order = order.choosing({name: (found,)}, answered=name)
    return order


def _role(name: str, order: Order, table: Table) -> str | None:
    """The column of patients or of times, if only one can be."""
    patients = next(iter(order.choices.get("id", ())), None)
    try:
        if name == "id":
            return find_id(table, ())
        return find_time(table, (), patients) if patients in table.names else None
    except DataError:
        return None


def _understand(reading: Reading) -> None:
    order, given = reading.order, reading.order.given()
    if order.command == "diary":
        data = read_diary(given["file"], **keywords(read_diary, given))
        reading.dated, reading.patients = data.clock.dated, data.patients
        notes = _medication_notes(order, given, data)
        reading.preview = preview.of_diaries(data, notes, given["change"] or ())
        reading.question = questions.after_reading(order, data)
    elif order.command == "trial":
        reading.preview = preview.of_trial(laid_out(given))
    else:
        reading.preview = preview.of_visits(visits(given))


def _medication_notes(order: Order, given: Given, diaries: Cohort) -> list[str]:
    if given["medication"] is None:
        return []
    try:
        medication = read_medication(given["medication"], diaries, given["date_order"])
    except DataError as error:
        if not (order.medicines and "row" in error.values):
            raise error.within("the medication list") from None
        raise DataError(
            "The {column} of medicine {number} {holds}, {problem}",
            code="typed-medicine",
            number=error.values["row"] - 1,  # the form has no row of headings
            **error.values,
        ) from None
    return [preview.drugs_read(medication), *medication.notes]
