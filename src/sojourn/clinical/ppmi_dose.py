"""Each participant's daily dose, from PPMI's medication log."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sojourn.arrays import FloatArray
from sojourn.clinical import levodopa as factors
from sojourn.clinical.ppmi_files import months, opened, require, texts
from sojourn.data.cells.appearance import MISSING
from sojourn.data.cells.numerals import numbers
from sojourn.data.cells.table import Table
from sojourn.data.options import counted

LEVODOPA_NAMES = (
    "SINE|CARB|LEV|DOP(?!AMINE)|RYTA|STAL|MADO|BENS|STANEK|INBRIJA|ISICOM|NACOM|PROLOPA"
    "|DHIVY|DUOPA|PARCOPA|CREXONT|VYALEV|ATAMET|CORBILTA|SASTRAVI|LECIGON"
)
NUMBER = r"(\d*\.?\d+)"
SHARE = re.compile(rf"(?:LD|\({NUMBER}\+LD\)|\(LD\+{NUMBER}\))[X*\xd7]{NUMBER}")
PRESCRIPTION = ("LEDDSTRMG", "LEDDOSE", "LEDDOSFRQ")  # mg a tablet, tablets, times a day


def read_log(path: Path, chosen: Collection[str] | None, notes: list[str]) -> pd.DataFrame:
    """A row for each drug and period, which adds `mg` plus `share` of the levodopa then taken.

    `levodopa` is the part of `mg` that is levodopa.
    """
    with opened(path) as table:
        require(table, "STOPDT", "LEDD")
        current = "LEDTRT" in table.names
        if not current:
            table = table.take(numbers(table, "DISMED") == 1)
        if chosen is not None:
            table = table.take(np.isin(texts(table, "PATNO"), list(chosen)))
        drugs = texts(table, "LEDTRT" if current else "CMTRT")
        prescribed = _prescribed(table)
        mg, share = _amounts(table, drugs, prescribed)
        log = pd.DataFrame(
            {
                "PATNO": texts(table, "PATNO"),
                "drug": drugs,
                "start": months(table, "STARTDT"),
                "stop": np.nan_to_num(months(table, "STOPDT"), nan=np.inf, posinf=np.inf),
                "mg": mg,
                "share": share,
            }
        )
    log = _with_levodopa(log, prescribed)
    backward, repeated = log["stop"] < log["start"], log.duplicated()
    for rows, why in (backward, "stop before they start"), (repeated, "repeat another"):
        if rows.any():
            notes.append(f"Left out {counted(rows.sum(), 'row')} of the medication log that {why}.")
    return _with_handovers(log[~backward & ~repeated])


def dose_at(log: pd.DataFrame, participants: Any, when: Any) -> FloatArray:
    """The levodopa-equivalent mg a day of each participant in each month, NaN if not known."""
    asked = pd.DataFrame({"PATNO": participants, "when": when, "at": np.arange(len(when))})
    pairs = asked.astype({"PATNO": str}).merge(log.astype({"PATNO": str}), on="PATNO")
    pairs = pairs[~(pairs["when"] < pairs["start"]) & ~(pairs["when"] > pairs["stop"])]
    mg = pairs["mg"].where(pairs["start"].notna() & pairs["when"].notna())
    levodopa = pairs["levodopa"].where(mg.notna())
    # Two strengths of one combination each state the share, which applies once.
    shares = pairs["share"].mask(pairs.duplicated(["at", "share"]), 0)
    total, taken, share = (
        np.bincount(pairs["at"], part, len(asked)) for part in (mg, levodopa, shares)
    )
    return np.asarray(total + share * taken, dtype=float)


def _with_handovers(log: pd.DataFrame) -> pd.DataFrame:
    """A stop month counts, unless the same drug starts in it: a new dose replaces the old."""
    starts = pd.MultiIndex.from_frame(log[["PATNO", "drug", "start"]])
    replaced = pd.MultiIndex.from_frame(log[["PATNO", "drug", "stop"]]).isin(starts)
    return log.assign(stop=log["stop"] - (replaced & (log["stop"] > log["start"])))


def _with_levodopa(log: pd.DataFrame, prescribed: FloatArray) -> pd.DataFrame:
    """A combination's `LEDD` gives only its entacapone's share, so its levodopa is prescribed."""
    holds = log["drug"].str.contains(LEVODOPA_NAMES)
    plain = holds & (log["share"] == 0)
    has_own_row = plain.groupby([log["PATNO"], log["drug"], log["start"].fillna(0)]).transform(
        "any"
    )
    stated_in_share = (log["mg"] > 0) & np.isnan(prescribed)  # as in (150 + LD) x 0.33
    combined = holds & ~has_own_row & ~stated_in_share
    mg = log["mg"].mask(combined, prescribed)
    return log.assign(mg=mg, levodopa=mg.where(plain | combined, 0))


def _amounts(table: Table, drugs: Any, prescribed: FloatArray) -> tuple[FloatArray, FloatArray]:
    entries = texts(table, "LEDD")
    amounts = np.zeros((len(table), 2))
    for row, entry in enumerate(entries):
        if entry in MISSING:
            amounts[row] = _converted(factors.generic_name(drugs[row]), prescribed[row])
        elif (amount := _parse(entry.replace(" ", ""))) is not None:
            amounts[row] = amount
        else:
            problem = "which is neither a dose nor of the form 'LD x 0.33'. Correct or clear it."
            raise table.fault("LEDD", row, problem)
    return amounts[:, 0], amounts[:, 1]


def _parse(entry: str) -> tuple[float, float] | None:
    """An entry's own mg, and the share of levodopa that it adds."""
    if re.fullmatch(NUMBER, entry):
        return float(entry), 0.0
    if parts := SHARE.fullmatch(entry):
        return float(parts[1] or parts[2] or 0) * float(parts[3]), float(parts[3])
    return None


def _prescribed(table: Table) -> FloatArray:
    """The mg a day of the drug itself, where the log gives it in numbers."""
    parts = [pd.to_numeric(texts(table, name), errors="coerce") for name in PRESCRIPTION]
    return np.asarray(np.prod(parts, axis=0), dtype=float)


def _converted(drug: str, mg: float) -> tuple[float, float]:
    shares = factors.COMT_INHIBITORS | {"istradefylline": factors.ISTRADEFYLLINE}
    if share := shares.get("entacapone" if drug == factors.COMBINATION else drug):
        return 0.0, share
    factor = (factors.LEVODOPA | factors.OTHERS).get(drug, np.nan)
    return factors.FIXED.get(drug, mg * factor), 0.0
