"""Seizure Tracker's JSON export. Only each seizure's time and type are taken from it."""

import json

import numpy as np
import pandas as pd

from sojourn.data.cells.table import Table
from sojourn.data.formats.delimited import read_utf8
from sojourn.data.formats.upload import File, size
from sojourn.data.limits import MAX_DOCUMENT_BYTES, within
from sojourn.errors import DataError


def read_tracker(path: File, encoding: str | None) -> Table:
    """The export as an event log, whose rows are numbered as its seizures are."""
    within(size(path), MAX_DOCUMENT_BYTES, "bytes of JSON", "Export a shorter span.")
    try:
        export = json.loads(read_utf8(path, encoding)[0], strict=False)
    except (json.JSONDecodeError, RecursionError) as error:
        where = f" at line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise DataError(f"{path.name} is not valid JSON{where}. Export it again.") from None
    seizures = export.get("Seizures") if isinstance(export, dict) else None
    if not isinstance(seizures, list) or not all(isinstance(each, dict) for each in seizures):
        raise DataError(
            f"{path.name} has no list of 'Seizures', so it is not a Seizure Tracker export, "
            "the one kind of JSON that can be read. Save the data as CSV."
        )
    columns = {
        name: [str(seizure.get(key) or "") for seizure in seizures]
        for name, key in (("date", "Date_Time"), ("seizure type", "type"))
    }
    return Table(
        pd.DataFrame(columns, dtype="str"),
        np.arange(1, len(seizures) + 1),
        notes=["The file is a Seizure Tracker export; only times and types were taken from it."],
        private=True,
        exported=_download_date(export.get("Info")),
    )


def _download_date(info: object) -> str | None:
    for entry in info if isinstance(info, list) else [info]:
        if isinstance(entry, dict) and entry.get("Download date"):
            return str(entry["Download date"])
    return None
