"""The options that several commands share. Their names are the library's keywords."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(metavar: str | None, text: str) -> Any:
    """An option whose flag is its parameter's name."""
    return typer.Option(metavar=metavar, help=text, show_default=False)


def switch(flag: str, text: str) -> Any:
    """An option that takes no value."""
    return typer.Option(flag, help=text)


File = Annotated[
    Path,
    typer.Argument(
        metavar="FILE", help="A CSV, Excel, Parquet, SPSS, Stata, SAS or Seizure Tracker file."
    ),
]
Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A model.nc from an earlier run.")]

Out = Annotated[Path | None, option("DIR", "The folder for results. By default, named after FILE.")]
Label = Annotated[
    str | None, option("TEXT", "A name for the report's heading, such as the patient's.")
]
Seed = Annotated[int, option("N", "Decides every random draw. By default 0.")]
Jobs = Annotated[int | None, option("N", "How many cores to use. By default all.")]
Scheduler = Annotated[
    str | None,
    typer.Option(
        "--scheduler", metavar="ADDRESS", help="A Dask cluster to send the data and work to."
    ),
]
Steps = Annotated[int, option("N", "How many periods to forecast. By default 4.")]
Future = Annotated[
    list[str] | None,
    option("C=VALUE", "A coming value, such as dose=300. By default the last is held. Repeatable."),
]

Id = Annotated[str | None, option("C", "The column of patients.")]
Time = Annotated[str | None, option("C", "The column of times, as numbers or dates.")]
Patient = Annotated[str | None, option("ID", "Read this patient alone.")]
Exposure = Annotated[str | None, option("C", "The column of time observed for each count.")]
Sheet = Annotated[str | None, option("NAME", "A workbook's sheet, by name or number.")]
DateOrder = Annotated[str | None, option("dmy|mdy|ymd", "For dates that do not show their order.")]
Decimal = Annotated[str | None, option(".|,", "For numbers that do not show their decimal mark.")]
Encoding = Annotated[str | None, option("NAME", "If the detected text encoding is wrong.")]
Layout = Annotated[
    str | None,
    option("NAME", "A diary's rows: events, counts or wide. Visits': long, wide or moves."),
]

Start = Annotated[str | None, option("DATE", "The first day on which the diary was kept.")]
End = Annotated[str | None, option("DATE", "The last day. An event log needs it for a forecast.")]
Absent = Annotated[str | None, option("zero|missing", "What a period with no row means.")]
Count = Annotated[str | None, option("C,C", "The column of counts, or several to add up.")]
Types = Annotated[str | None, option("A,B", "The entries to count; * stands for any text.")]
TypeColumn = Annotated[str | None, option("C", "The column that says what each entry is.")]
SameWithin = Annotated[
    float | None, option("SECONDS", "Count a log's entries this close together as one seizure.")
]
NotKept = Annotated[list[str] | None, option("FROM..TO", "A stretch with no diary. Repeatable.")]

KnownState = Annotated[str | None, option("C", "The column of states known for some rows.")]
Collisions = Annotated[
    str | None, option("first|last|mean", "Which of two visits in a step to keep, or their mean.")
]
CarryForward = Annotated[str | None, option("C,C", "Covariates whose blanks take the last value.")]
Missing = Annotated[str | None, option("A,B", "Codes that stand for a missing value, such as 999.")]

Events = Annotated[
    Path | None, option("FILE", "A row for each patient: id, time, and the event or a blank.")
]
Event = Annotated[str | None, option("C", "The column that says which event, if any, came.")]
EventTime = Annotated[str | None, option("C", "The column of each event's time, or last contact.")]
Entry = Annotated[str | None, option("C", "The column of times from which patients were at risk.")]
Censored = Annotated[str | None, option("A,B", "Values that mean no event. By default blank or 0.")]
Within = Annotated[str | None, option("T", 'The horizon of risks: 5, or "5 years".')]
