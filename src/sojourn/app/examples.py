"""The simulated files that the page offers to try."""

from collections.abc import Callable
from io import BytesIO
from typing import NamedTuple

import numpy as np
import pandas as pd

from sojourn.app.order import Choices, Order
from sojourn.clinical.examples import example_cohort, example_diary
from sojourn.data.formats.upload import Upload
from sojourn.report.tables import write_csv

CLINIC_PATIENTS = 6


class Example(NamedTuple):
    """A table, and the choices with which it opens."""

    title: str
    about: str
    table: Callable[[], pd.DataFrame]
    command: str
    choices: Choices


def _clinic() -> pd.DataFrame:
    """Diaries that stop at different points of their spells, so that some need attention."""
    diaries = {f"P{n + 1}": example_diary(n).head(53 - 4 * n) for n in range(CLINIC_PATIENTS)}
    return pd.concat(diaries, names=["patient"]).reset_index("patient")


def _trial() -> pd.DataFrame:
    """Eight weeks of baseline, and then twelve in which a drug lowers the rate by 30%."""
    rng = np.random.default_rng(0)
    patient, week = np.repeat(np.arange(80), 20), np.tile(np.arange(1, 21), 80)
    rate = rng.lognormal(0.7, 0.6, 80)[patient] * np.where((patient % 2) & (week >= 9), 0.7, 1)
    arm, seizures = np.where(patient % 2, "drug", "placebo"), rng.poisson(rng.gamma(2, rate / 2))
    return pd.DataFrame({"patient": patient + 1, "week": week, "arm": arm, "seizures": seizures})


EXAMPLES = {
    "diary": Example("One diary", "A year of weekly counts", example_diary, "diary", {}),
    "clinic": Example("A clinic", "Several patients' diaries", _clinic, "diary", {}),
    "cohort": Example(
        "A cohort",
        "Five years of visits",
        example_cohort,
        "fit",
        {"id": ("patient",), "time": ("month",), "dose": ("dose",)},
    ),
    "trial": Example(
        "A trial",
        "A drug against placebo",
        _trial,
        "trial",
        {"arm": ("arm",), "control": ("placebo",), "start": ("9",)},
    ),
}


def example(name: str) -> Order:
    """An example, ready to run."""
    own = EXAMPLES[name]
    write_csv(own.table(), content := BytesIO())
    file = Upload(f"simulated-{name}.csv", content.getvalue())
    return Order({"file": file}, own.command, own.choices, made=frozenset({"file"}))
