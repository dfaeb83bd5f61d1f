"""The form: a field for each of a command's options, and the order that a filled form gives."""

import csv
import io
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple, TypeAlias

from sojourn.app.order import COMMANDS, NO, YES, Order, Parameter
from sojourn.data.formats.upload import Upload
from sojourn.data.options import several
from sojourn.labels import VALUES, label

Form: TypeAlias = dict[str, list[str]]

TEXT, DATE, DATES, STRETCHES = "text", "date", "dates", "stretches"
COLUMN, COLUMNS = "column", "columns"
WIDGETS = {
    **dict.fromkeys(("start", "end"), DATE),
    **dict.fromkeys(("change", "menses"), DATES),
    "not_kept": STRETCHES,
    **dict.fromkeys(("id", "time", "dose", "exposure", "type_column", "known_state"), COLUMN),
    **dict.fromkeys(("count", "outcomes", "covariates", "carry_forward"), COLUMNS),
}
# A trial's start and end are numbers, dates or columns.
OWN_WIDGETS = {
    "trial": {"start": TEXT, "end": TEXT, "arm": COLUMN, "baseline": COLUMN, "strata": COLUMNS},
}
# The fields that are always in view, under their headings. The rest are folded away.
SECTIONS: dict[str, dict[str, tuple[str, ...]]] = {
    "diary": {
        "The diary": ("label", "start", "end", "not_kept"),
        "Treatment": ("change", "medication"),
    },
    "fit": {"What to model": ("id", "time", "dose", "outcomes", "progressive")},
    "trial": {"The design": ("id", "time", "arm", "control", "start", "baseline", "strata")},
}
READING = (
    *("id", "time", "count", "type_column", "types", "absent", "period", "date_order", "step"),
    *("collisions", "missing", "patient", "layout", "same_within", "exposure", "known_state"),
    *("covariates", "carry_forward", "sheet", "decimal", "encoding"),
)
EVENT_COLUMNS = ("event", "event_time", "entry")
FOLDED: dict[str, dict[str, tuple[str, ...]]] = {
    "fit": {
        "Risks of events, such as death or dementia": (
            *("events", *EVENT_COLUMNS, "censored", "within", "hazards", "dropout"),
        )
    },
    "trial": {
        "Size the next trial": (
            *("patients", "effect", "length", "next_baseline", "next_entry", "next_dropout"),
            *("alpha", "trials"),
        )
    },
}
# These mean the same to every command, and so outlast a change of command.
OPENING = ("sheet", "encoding", "date_order", "decimal")
# Where the terminal's help would not do. Otherwise a field's hint is that help.
HINTS = {
    "allowed": "By the states' numbers, as in 1-2,2-3.",
    "change": "Such as a new drug, a diet or surgery. The rates before and after are compared.",
    "death": "Its number, which must be the last. It needs continuous time.",
    "end": "A list of seizures needs it for a forecast.",
    "events": "A row for each patient: their identifier, a time, and the event or a blank. If the "
    "events stand beside the visits, choose their columns instead.",
    "label": "Such as the patient's, or the study's.",
    "layout": "",
    "medication": "A row for each drug at each dose. Leave the stop blank if it is still taken.",
    "menses": "",
    "misclassified": "By the states' numbers, as in 1-2,2-1.",
    "no_shift": "Otherwise they may shift the outcomes too.",
    "not_kept": "These are left out, and not counted as free of seizures.",
    "outcomes": "With none ticked, every column of numbers that changes between visits.",
    "patients": "The sizes to try, as in 60,120. Any choice here adds the power of a new trial.",
    "start": "If it began before its first entry.",
    **dict.fromkeys(("by", "shared"), "Columns joined by +, as in age + sex."),
    **dict.fromkeys(("first_state", "patient", "semi_markov"), ""),
    **dict.fromkeys(("id", "time", "period", "absent", "collisions", "progressive"), ""),
}
KEYS = ("id", "time")
MEDICINE = ("patient", "drug", "dose", "start", "stop")


class Field(NamedTuple):
    """`choices` are the values that it offers, with their labels."""

    name: str
    label: str
    hint: str
    widget: str
    values: list[str]
    choices: dict[str, str]


class Section(NamedTuple):
    """Fields under a heading."""

    heading: str
    fields: list[Field]
    folded: bool


def widget_of(name: str, command: str | None) -> str | None:
    """The kind of field that an option needs, where its type does not say."""
    return (WIDGETS | OWN_WIDGETS.get(command or "", {})).get(name)


def free_columns(order: Order, columns: list[str]) -> dict[str, str]:
    """Those that are not the patients' or the times', as choices."""
    taken = [column for name in KEYS for column in order.choices.get(name, ())]
    return {column: column for column in columns if column not in taken}


def sections(order: Order, columns: list[str]) -> list[Section]:
    """Every option of the order's command, with its present value."""
    fields = {name: _field(name, own, order, columns) for name, own in order.parameters.items()}
    plain = SECTIONS[order.command] if order.command else {}
    groups = plain | {"How the file is read": READING if order.command else OPENING}
    groups |= FOLDED.get(order.command or "", {})
    groups["More choices"] = tuple(fields) if order.command else ()
    found = [
        Section(
            heading, [fields.pop(name) for name in names if name in fields], heading not in plain
        )
        for heading, names in groups.items()
    ]
    return [section for section in found if section.fields]


def _field(name: str, own: Parameter, order: Order, columns: list[str]) -> Field:
    values = list(order.choices.get(name, ()))
    choices: dict[str, str] = {}
    widget = widget_of(name, order.command) or ("lines" if own.repeatable else TEXT)
    if name in EVENT_COLUMNS and "events" not in order.files:  # or they are that file's columns
        widget = COLUMN
    if widget in (COLUMNS, DATES) and not own.repeatable and not set(values) <= set(columns):
        values = several(values[0])
    if own.type is Path:
        widget = "medicines" if name == "medication" and _typed_in(order) else "file"
        values = [order.files[name].name] if name in order.files else []
    elif own.type is bool:
        widget, choices = ("choice", {YES: YES, NO: NO}) if own.negation else ("switch", {})
    elif name in VALUES:
        spare = {"long"} if order.command == "diary" else {"events", "counts"}
        widget, choices = "choice", {k: v for k, v in VALUES[name].items() if k not in spare}
    elif widget in (COLUMN, COLUMNS):
        offered = columns if name in KEYS else free_columns(order, columns)
        choices = {column: column for column in (*offered, *values)}
    # Help that names a flag is for the terminal alone.
    hints = {} if name in OWN_WIDGETS.get(order.command or "", ()) else HINTS
    hint = hints.get(name, "" if "--" in own.help else own.help.removesuffix(" Repeatable."))
    return Field(name, label(name, order.command), hint, widget, values, choices)


def _typed_in(order: Order) -> bool:
    return bool(order.medicines) or "medication" not in order.files


def filled(order: Order, form: Form) -> Order:
    """The order as this form has it. A field that the form lacks is left as it was."""
    for name in form.get("fields", ()):
        if (own := order.parameters.get(name)) is None:
            continue
        values = [text for text in form.get(name, ()) if text]
        if own.type is Path:
            if name in form.get("remove", ()):
                order = order.with_file(name, None)
            elif name == "medication" and _typed_in(order):
                order = _with_medicines(order, form)
            continue
        if WIDGETS.get(name) == STRETCHES:
            ends = zip_longest(form.get(name, ()), form.get(f"{name}-to", ()), fillvalue="")
            values = [f"{first}..{last}" for first, last in ends if first or last]
        if values and not own.repeatable:
            values = [",".join(values)]
        order = order.choosing({name: tuple(values)})
    command = form.get("command", [order.command])[0]
    if command in COMMANDS and command != order.command:
        kept = {name: values for name, values in order.choices.items() if name in OPENING}
        return Order({"file": order.files["file"]}, command, kept, made=order.made & {"file"})
    return order


def _with_medicines(order: Order, form: Form) -> Order:
    """The typed rows become a file, which the command reads like any other."""
    names = [name for name in MEDICINE if f"medicine-{name}" in form]
    cells = zip_longest(*(form[f"medicine-{name}"] for name in names), fillvalue="")
    rows = tuple(dict(zip(names, row, strict=True)) for row in cells if any(row))
    if not rows:
        return order.with_file("medication", None)
    writer = csv.DictWriter(text := io.StringIO(), names)
    writer.writeheader()
    writer.writerows(rows)
    file = Upload("typed-medication.csv", text.getvalue().encode())
    return replace(order.with_file("medication", file, made=True), medicines=rows)
