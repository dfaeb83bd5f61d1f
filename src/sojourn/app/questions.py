"""Whatever is ambiguous, as a question with choices."""

import datetime as dt
import re
from dataclasses import dataclass, field, replace

import numpy as np

from sojourn.app.fields import COLUMN, COLUMNS, DATE, TEXT, free_columns, widget_of
from sojourn.app.order import COMMANDS, Choices, Order
from sojourn.data.cells.table import Table, labels
from sojourn.data.cohort import Cohort
from sojourn.data.options import counted, several
from sojourn.errors import DataError
from sojourn.labels import label, value_label
from sojourn.report.words import moment, sentence
from sojourn.wording import Message, Option, for_page, shown

TICKS, CHOICE = "ticks", "choice"
# A column with more wordings than this holds remarks, which are matched by a pattern instead.
MOST_TICKS = 60
UNCLEAR = "How should this be read?"
# By an error's code, or else by the first option that it offers.
HEADINGS = {
    "absent": "What does a gap in the diary mean?",
    "arm": "Which column says what each patient was given?",
    "censored": "Which value means that nothing happened?",
    "collisions": "Two visits fall at one time. Which should be kept?",
    "control": "Which arm is the control?",
    "count": "Which column holds the number of seizures?",
    "date_order": "Which way round are the dates?",
    "decimal": "Which mark is the decimal point?",
    "end": "When does the diary end?",
    "event": "Which column says what happened?",
    "event_time": "Which column says when it happened?",
    "id": "Which column tells the patients apart?",
    "missing": "Is this number a real value?",
    "no-start": "When did treatment start?",
    "outcomes": "Which columns should be modelled?",
    "same_within": "Are these one seizure, or several?",
    "sheet": "Which sheet should be read?",
    "time": "Which column says when?",
    "types": "Which entries are seizures?",
}
# For errors whose own sentence would only spell out the choices again.
TEXTS = {
    "absent-periods": "The file has no row for {amount}, and no count of zero anywhere.",
    "blank-counts": "{blanks:,} counts are blank, as in row {row}, and none is zero.",
    "bursts": "The entries in {rows} come seconds apart, as an alarm's do while one seizure lasts.",
    "count-or-log": "The times look like a list of seizures, so {counts:and} may not be a count.",
    "date-order": "Row {row} of column {column:shown} {holds}, and no other row shows which number "
    "is the day.",
    "no-arm": "",
    "no-control": "Each other arm is compared with it.",
    "no-event-column": "The list of events does not make it plain.",
    "no-event-time": "Column {column:shown} marks all of a patient's rows, so it does not say.",
    "no-start": "Give the first treated {first}, as the file has it. Earlier rows are the "
    "baseline. If every row is treated, choose the column of baselines.",
    "no-count": "No column is plainly a count.",
    "same-time": "{pair} have the same time. The choice applies to every such pair.{who}",
    "which-column": "More than one column could be it.",
    "which-count": "More than one column could be it. Tick one, or several to add them up.",
    "which-sheet": "More than one sheet holds a table.",
    "which-types": "Column {column:shown} may mix seizures with other entries. Only those that you "
    "tick are counted.",
}
# In these an option's value only shows how to write one.
ILLUSTRATED = ("bad-stretch", "not-a-number")
ANSWERS = {
    ("absent", "zero"): "There were no seizures then",
    ("absent", "missing"): "Nobody kept count then",
    ("date_order", "dmy"): "Day first: 03/04 is 3 April",
    ("date_order", "mdy"): "Month first: 03/04 is March 4",
    ("layout", "events"): "It is a list of seizures, whose rows add up",
    ("same_within", "0"): "Every row is a seizure",
    ("types", "all"): "Count every row",
}


@dataclass(frozen=True)
class Answer:
    """One choice. It `sets` options, or has an `entry` in which to give the option `name`.

    Attributes:
        entry: "date" or "text"; or "choice" for one of `ticks`, and "ticks" for several.
        ticks: Values, with their labels.
    """

    label: str
    sets: Choices = field(default_factory=dict)
    command: str | None = None
    name: str = ""
    entry: str | None = None
    ticks: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Question:
    """With no `answers` it is a fault, to be mended in the file or in the form.

    One with a `key` is asked once, since an answer to it may be to change nothing.
    """

    heading: str
    text: str
    answers: list[Answer]
    key: str | None = None

    def answered(self, order: Order, place: int, entered: list[str]) -> Order | None:
        """The order with that answer, or None if its entry was left blank."""
        answer = self.answers[place]
        if answer.entry and not entered:
            return None
        sets = answer.sets | ({answer.name: (",".join(entered),)} if answer.entry else {})
        return replace(order, command=answer.command or order.command).choosing(sets, self.key)


def before_reading(order: Order, table: Table) -> Question | None:
    """What the terminal would have had to be told."""
    if order.command is None:
        answers = [Answer(text, command=command) for command, text in COMMANDS.items()]
        return Question("What does this file hold?", "", answers)
    for name in () if order.command == "diary" else ("id", "time"):
        if name not in {*order.choices, *order.answered}:
            free = [each for each in table.names if (each,) != order.choices.get("id")]
            answers = [Answer(column, {name: (column,)}) for column in free]
            return Question(HEADINGS[name], "", [*answers, Answer("No one column does")], name)
    return None


def after_reading(order: Order, diaries: Cohort) -> Question | None:
    """What a diary can be read without, but may be misread for want of."""
    if not diaries.end_known and "end" not in order.answered:
        return _end(diaries)
    offered = (own for note in diaries.notes if isinstance(note, Message) for own in note.options)
    for option in (own for own in offered if own.value not in {None, *order.answered}):
        if option.name == "exposure":
            return _exposure(option.value)
        # Times with no diary apply to every patient in a file, and a gap is one patient's.
        if option.name == "not_kept" and diaries.patients == 1:
            return _gap(order, option.value)
    return None


def _exposure(column: str) -> Question:
    return Question(
        f"Does {shown(column)} say how long each count was watched for?",
        "If so, a low count in a short time is not taken for a good spell.",
        [Answer("Yes", {"exposure": (column,)}), Answer("No, it is something else")],
        column,
    )


def _end(diaries: Cohort) -> Question:
    last, today = diaries.last_days.max(), dt.date.today()
    answers = [Answer("On this day", name="end", entry=DATE if diaries.clock.dated else TEXT)]
    if diaries.clock.dated and last <= np.datetime64(today):
        text = f"Today, {moment(np.datetime64(today))}: it is up to date"
        answers.append(Answer(text, {"end": (today.isoformat(),)}))
    answers.append(Answer("I do not know. Go on without a forecast"))
    text = (
        f"The last entry is for {moment(last)}. A list of seizures cannot show whether the time "
        "since was free of them, or was not recorded."
    )
    return Question(HEADINGS["end"], text, answers, "end")


def _gap(order: Order, stretch: str) -> Question:
    first, last = (
        end if end.lstrip("-").isdigit() else moment(np.datetime64(end))
        for end in stretch.split("..")
    )
    answers = [
        Answer("Yes, and there were no seizures"),
        Answer(
            "No, nobody kept it then", {"not_kept": (*order.choices.get("not_kept", ()), stretch)}
        ),
    ]
    text = "It has no entry in all that time, which is far longer than usual."
    return Question(f"Was the diary kept from {first} to {last}?", text, answers, stretch)


def from_error(
    error: DataError, order: Order, columns: list[str], table: Table | None = None
) -> Question:
    """An answer for each option that the error offers. One that it only blames is in the form."""
    offered = [] if error.code in ILLUSTRATED else list(error.options)
    offered = [own for own in offered if own.name in order.parameters]
    bare = [own for own in offered if own.value is None and not own.choices]
    if any(own.name in order.choices for own in bare):  # as in "Check the first and the last day"
        offered = [own for own in offered if own not in bare]
    every = [answer for each in offered for answer in _answers(each, error, order, columns, table)]
    fresh = [own for own in every if own.entry or order.choosing(own.sets) != order]
    answers = list({answer.label: answer for answer in fresh}.values())
    if not answers:
        return Question("This needs another look", for_page(str(error), order.command), [])
    own = TEXTS.get(error.code or "")
    text = Message(own, **error.values) if own is not None else str(error)
    heading = HEADINGS.get(error.code or "") or HEADINGS.get(offered[0].name, UNCLEAR)
    return Question(heading, for_page(text, order.command), answers)


def _answers(
    option: Option, error: DataError, order: Order, columns: list[str], table: Table | None
) -> list[Answer]:
    name, widget = option.name, widget_of(option.name, order.command)
    title, every = label(name, order.command), free_columns(order, columns)
    if name == "types" and option.choices and table is not None:
        return [_types(option, table, error.values["column"])]
    if error.code == "which-count":  # the sum that it may offer is a matter of ticking them all
        ticks = {each: each for each in option.choices}
        return [Answer("These columns", name=name, entry=TICKS, ticks=ticks)] if ticks else []
    if error.code == "same-period" and name in ("type_column", "types"):  # they go together
        return [
            Answer(f"They are two types, told apart by {own}", {name: (own,), "types": ("all",)})
            for own in option.choices
        ]
    if values := option.choices or ([] if option.value is None else [option.value]):
        alone = len({each.name for each in error.options}) == 1
        return [Answer(_worded(name, str(v), alone), {name: (str(v),)}) for v in values]
    if widget == COLUMN:
        return [Answer(title, name=name, entry=CHOICE, ticks=every)]
    if widget == COLUMNS:
        return [Answer(title, name=name, entry=TICKS, ticks=every)]
    if name in ("end", "start", "encoding", "step", "types"):
        return [Answer(title, name=name, entry=DATE if widget == DATE else TEXT)]
    return []


def _worded(name: str, value: str, alone: bool) -> str:
    if (name, value) in ANSWERS:
        return ANSWERS[name, value]
    if name == "missing":
        real = "NA" in several(value)
        return "It is a real value" if real else f"{value} stands for a value that is not known"
    if name == "same_within":
        return f"Entries within {value} seconds are one seizure"
    own = value_label(name, value)
    return f"{label(name)}: {own}" if not alone else value if own == value else sentence(own)


def _types(option: Option, table: Table, column: str) -> Answer:
    """Every wording is offered, though a message quotes only those that cannot be personal."""
    if column not in table.names:  # it was made from the headings of a wide table
        ticks = {entry: entry for entry in option.choices}
    else:
        codes, entries = labels(table, column)
        rows = np.bincount(codes[codes >= 0], minlength=len(entries))
        ticks = {
            re.sub(r"[,*]", " ", entries[at]): f"{entries[at]} ({counted(rows[at], 'row')})"
            for at in np.argsort(-rows, kind="stable")
        }
    if len(ticks) > MOST_TICKS:
        text = f"Those that match this, where * stands for any text, as in {shown(option.value)}"
        return Answer(text, name="types", entry=TEXT)
    return Answer("These entries", name="types", entry=TICKS, ticks=ticks)
