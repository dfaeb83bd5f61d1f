"""Reads the MDS-UPDRS and the daily dose from a PPMI download."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from sojourn.clinical.ppmi_dose import dose_at, read_log
from sojourn.clinical.ppmi_files import PARTS, find_tables, months, opened, require, texts
from sojourn.clinical.updrs import HIGHEST_SCORE, ITEMS
from sojourn.data.cells.table import Table
from sojourn.data.cohort import Cohort
from sojourn.data.options import choice, counted, several
from sojourn.data.visits.columns import measurements
from sojourn.data.visits.read import read
from sojourn.errors import DataError
from sojourn.wording import listed, shown

STEP = 3
VISIT = ["PATNO", "EVENT_ID"]
UNABLE_TO_RATE = ("101", "UR")
IN_CLINIC = {"BL": 0} | {
    f"V{number:02}": month
    for number, month in enumerate([3, 6, 9, *range(12, 60, 6), *range(60, 169, 12)], 1)
}
REMOTE = {"R01": 6} | {f"R{n:02}": IN_CLINIC[f"V{n:02}"] + 6 for n in (4, 6, 8, 10, *range(12, 21))}
PARKINSONS = ("PARKINSON'S DISEASE", "PD")
STATE_OF_FORM = {"NUPDR3OF": "OFF", "NUPDR3ON": "ON", "NUPDRS3A": "ON"}


def read_ppmi(
    folder: str | os.PathLike[str],
    *,
    participants: str | Iterable[object] | None = None,
    exam: str = "off",
    carry_dose: bool = False,
) -> Cohort:
    """Read the 59 MDS-UPDRS items by `PATNO` and `month`, with the covariate `dose`.

    Args:
        folder: The unpacked CSV files, in the old layout or the current one.
        participants: A list of PATNOs, a cohort's name in the participant status table, "treated"
            (those in the medication log) or "all". By default the Parkinson's cohort, which
            needs the status table.
        exam: "off" or "on" medication: the Part III examination to use for treated participants.
        carry_dose: Whether a dose that the log leaves unknown takes the last known one.
    """
    state = str(choice("exam", exam, ("off", "on"))).upper()
    files = find_tables(Path(folder).expanduser())
    notes = [f"Part III is the examination {state.lower()} medication, for those who take any."]
    chosen = _choose(files, participants, notes)
    log = read_log(files["medication"], chosen, notes) if "medication" in files else None
    parts = {part: _read_part(files[part], part, chosen) for part in PARTS if part in files}
    if lacking := [part for part in PARTS if part not in files]:
        notes.append(f"The folder has no table of {listed(lacking, 'or')}.")
    visits = _schedule(pd.concat([part[[*VISIT, "when"]] for part in parts.values()]), notes)
    if chosen is not None and (unseen := sorted(chosen - set(visits["PATNO"]))):
        notes.append(f"No visit was found for {counted(len(unseen), 'chosen participant')}.")
    for name, part in parts.items():
        rows = _examinations(part, state, log, notes) if name == "Part III" else part
        visits = visits.merge(_one_a_visit(rows, name, notes), how="left", on=VISIT)
    items = [item for item in ITEMS if item in visits.columns]
    cohort = read(
        visits[["PATNO", "month", "when", *items]],
        id="PATNO",
        time="month",
        outcomes=items,
        step=STEP,
    )
    covariates = pd.DataFrame(index=cohort.covariates.index)
    if log is None:
        notes.append("The folder has no medication log, so there is no dose.")
    else:
        covariates["dose"] = _doses(cohort, log, carry_dose, notes)
    return replace(cohort, covariates=covariates, notes=(*cohort.notes, *notes), source_rows=None)


def _choose(
    files: dict[str, Path], participants: str | Iterable[object] | None, notes: list[str]
) -> set[str] | None:
    """The PATNOs to read, or None for all."""
    given = [each.strip().removesuffix(".0") for each in several(participants)]
    group = participants.strip().upper() if isinstance(participants, str) else None
    if participants is not None and (group is None or group[:1].isdigit()):
        return set(given)
    if group == "ALL":
        return None
    if group == "TREATED":
        if "medication" not in files:
            raise DataError(
                "participants='treated' needs the medication log. Add it to the folder."
            )
        return set(read_log(files["medication"], None, [])["PATNO"])
    if "status" in files:
        return _cohort_members(files["status"], group, notes)
    raise DataError(
        "Telling patients from healthy controls needs the participant status table. Add it to the "
        "folder, or give participants= a list of PATNOs, 'treated' or 'all'."
    )


def _cohort_members(path: Path, group: str | None, notes: list[str]) -> set[str]:
    with opened(path) as table:
        column = "COHORT_DEFINITION" if "COHORT_DEFINITION" in table.names else "ENROLL_CAT"
        groups = texts(table, column)
        members = np.isin(groups, PARKINSONS if group in (None, *PARKINSONS) else [str(group)])
        if not members.any():
            raise DataError(
                f"Nobody is in the cohort {shown(group or PARKINSONS[0])}. Give participants= "
                f"{listed(sorted(set(groups) - {''}), 'or')}, or a list of PATNOs."
            )
        notes.append(
            f"Only the cohort {shown(groups[members][0])} was read, which leaves out "
            f"{counted((~members).sum(), 'participant')}."
        )
        return set(texts(table, "PATNO")[members].tolist())


def _read_part(path: Path, part: str, chosen: set[str] | None) -> pd.DataFrame:
    """The chosen participants' rows that have any score."""
    with opened(path) as table:
        require(table, *PARTS[part])
        if chosen is not None:
            table = table.take(np.isin(texts(table, "PATNO"), list(chosen)))
        columns = {name: texts(table, name) for name in (*VISIT, "PDTRTMNT")}
        table.refuse("PATNO", columns["PATNO"] == "", "so its participant is not known.")
        rows = pd.DataFrame(columns | {"when": months(table, "INFODT"), "state": _states(table)})
        for item in PARTS[part]:
            scores = measurements(table, item, UNABLE_TO_RATE)
            wrong = ~np.isnan(scores) & ~np.isin(scores, range(HIGHEST_SCORE + 1))
            table.refuse(item, wrong, "but items are scored 0 to 4, or 101. Correct it.")
            rows[item] = scores
    return rows.dropna(subset=list(PARTS[part]), how="all")


def _states(table: Table) -> "pd.Series[str]":
    """ "ON", "OFF", or "" where the row does not say."""
    forms = pd.Series(texts(table, "PAG_NAME"))
    if "PDSTATE" not in table.names:
        recent_dose = pd.Series(texts(table, "ON_OFF_DOSE")) == "2"  # under 6 hours
        return forms.map(STATE_OF_FORM | {"NUPDRS3": "OFF"}).fillna("").mask(recent_dose, "ON")
    states = pd.Series(texts(table, "PDSTATE"))
    return states.where(states.isin(["ON", "OFF"]), forms.map(STATE_OF_FORM).fillna(""))


def _examinations(
    rows: pd.DataFrame, state: str, log: pd.DataFrame | None, notes: list[str]
) -> pd.DataFrame:
    """The examinations in this state, and those of the untreated, for whom there is only one."""
    no_dose = (
        rows["state"] == ""
        if log is None
        else dose_at(log, rows["PATNO"].to_numpy(), rows["when"].to_numpy()) == 0
    )
    untreated = (rows["PDTRTMNT"] == "0") | ((rows["PDTRTMNT"] != "1") & no_dose)
    untreated &= rows["state"] != "ON"
    visit = pd.MultiIndex.from_frame(rows[VISIT])
    wanted = rows["state"] == state
    usable = wanted | (untreated & ~visit.isin(visit[wanted]))
    if lost := visit.nunique() - visit[usable].nunique():
        notes.append(f"Part III is missing at {counted(lost, 'visit')} with no such examination.")
    return rows[usable]


def _one_a_visit(rows: pd.DataFrame, part: str, notes: list[str]) -> pd.DataFrame:
    """Each visit's scores, from its fullest row, or else its last."""
    scores = rows[[*VISIT, *PARTS[part]]]
    fullest = scores.iloc[np.argsort(scores.count(axis=1).to_numpy(), kind="stable")]
    single = fullest.drop_duplicates(VISIT, keep="last")
    if extra := len(rows) - len(single):
        notes.append(
            f"{part} has {counted(extra, 'second row')} for a visit; the fullest was kept."
        )
    return single


def _schedule(rows: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Each visit's month: the one its code stands for, or else the nearest to its date."""
    if not rows["EVENT_ID"].isin(IN_CLINIC | REMOTE).any():
        raise DataError("The chosen participants have no visit from baseline on. Check the PATNOs.")
    visits = rows.groupby(VISIT, as_index=False).agg(when=("when", "median"))
    visits["when"] = np.floor(visits["when"])
    planned = visits["EVENT_ID"].map(IN_CLINIC | REMOTE).astype(float)
    earliest = visits.assign(planned=planned, baseline=visits["when"] - planned).sort_values(
        "planned"
    )
    baseline = visits["PATNO"].map(earliest.groupby("PATNO")["baseline"].first())
    dated = (np.rint((visits["when"] - baseline) / STEP) * STEP).where(visits["EVENT_ID"] != "SC")
    visits["month"] = planned.fillna(dated)
    visits["rank"] = planned.isna().astype(int) + ~visits["EVENT_ID"].isin(IN_CLINIC)
    placed = visits[visits["month"] >= 0].sort_values("rank", kind="stable")
    kept = placed.drop_duplicates(["PATNO", "month"])
    for count, why in (
        (len(visits) - len(placed), "from screening or with no known month"),
        (len(placed) - len(kept), "remote or unscheduled, in a month that has another"),
    ):
        if count:
            notes.append(f"Left out {counted(count, 'visit')} {why}.")
    return kept


def _doses(cohort: Cohort, log: pd.DataFrame, carry: bool, notes: list[str]) -> "pd.Series[float]":
    """The dose in each visit's calendar month. A missed visit is dated from the one before."""
    baseline = (cohort.covariates["when"] - cohort.times).groupby(cohort.patient).ffill()
    when = baseline.groupby(cohort.patient).bfill() + cohort.times
    doses = pd.Series(dose_at(log, cohort.ids[cohort.patient], when.to_numpy()))
    notes.append("'dose' is the levodopa-equivalent mg a day, and 0 where the log has no drug.")
    if unknown := doses.isna().sum():
        remedy = "the last known one is used" if carry else "carry_dose=True uses the last known"
        notes.append(f"The log lacks an amount or a date for {counted(unknown, 'dose')}; {remedy}.")
    return doses.groupby(cohort.patient).ffill() if carry else doses
