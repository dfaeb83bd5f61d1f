"""Helpers for the tests of reading."""

from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sojourn.errors import DataError
from sojourn.wording import for_command

nan = np.nan
INPUTS = Path(__file__).parent.parent / "faults" / "inputs"


def write(folder, text, name="table.csv", encoding="utf-8"):
    path = folder / name
    path.write_bytes(text.encode(encoding))
    return path


def refusal(reader, *arguments, **options):
    """The message with which a reader refuses its input."""
    with pytest.raises(DataError) as caught:
        reader(*arguments, **options)
    return str(caught.value)


def says(message, *parts):
    text = " ".join(map(for_command, [message] if isinstance(message, str) else message))
    for part in parts:
        assert part in text


def assert_counts(diary, expected):
    np.testing.assert_array_equal(diary.values[:, 0], expected)


def days(cohort):
    return list(np.datetime_as_string(cohort.times, "D"))


def assert_same(one, other):
    """Equal in everything but the notes, the row numbers and what is known of single days."""
    for field in fields(one):
        ours, theirs = getattr(one, field.name), getattr(other, field.name)
        if field.name == "covariates":
            pd.testing.assert_frame_equal(ours, theirs, check_column_type=False)
        elif field.name not in ("notes", "source_rows", "daily"):
            np.testing.assert_equal(ours, theirs, err_msg=field.name)
