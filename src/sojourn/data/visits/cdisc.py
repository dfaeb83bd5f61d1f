"""CDISC's SDTM and ADaM tables, and any other with a row for each test."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sojourn.arrays import BoolArray
from sojourn.data.cells.appearance import as_identifier
from sojourn.data.cells.table import Table, is_empty, labels
from sojourn.data.limits import MAX_OUTCOMES, within
from sojourn.data.options import counted, numbered_rows
from sojourn.data.visits.columns import covariate, total_among
from sojourn.errors import DataError
from sojourn.wording import Option, listed, shown

# Each role's columns, by preference. Two dots stand for an SDTM domain, such as QS.
TEST = ("PARAMCD", "..TESTCD", "PARAM", "..TEST", "TEST|PARAMETER|VARIABLE|MEASURE|ITEM")
TYPE = ("PARAM", "..TEST", "PARAMCD", "..TESTCD", "..DECOD", "..TERM")
VALUE = ("AVAL", "..STRESN", "AVALC", "..STRESC", "..ORRES", "VALUE|RESULT|SCORE")
DATE = ("ADT", "ASTDT", "..STDTC", "..DTC")
VISIT = ("AVISITN", "VISITNUM", *DATE)
NO_VISIT = "unsched|end of|endpoint|early|last|final|minimum|maximum"


def column(table: Table, role: Sequence[str]) -> str | None:
    """The column that has this role."""
    found = (n for each in role for n in table.names if re.fullmatch(each, n, re.IGNORECASE))
    return next((name for name in found if table.holds(name) != "blank"), None)


def is_standard(table: Table) -> bool:
    """Whether the table has CDISC's names for its patients and for its tests or events."""
    return bool(table.matches("USUBJID") and column(table, (*TYPE, "..SEQ")))


def recognised(table: Table, id: str | None) -> tuple[Table, str | None]:
    """A standard table without the values that were imputed, and its column of patients."""
    if not is_standard(table):
        return table, id
    imputed = _matching(table, "DTYPE", r"ocf$|imp")
    if imputed.any():
        table.notes.append(f"Left out {counted(imputed.sum(), 'row')} that DTYPE marks as imputed.")
        table = table.take(~imputed)
    numbering = r"..?SEQ|..(ST|EN)?DY|A(ST|EN)?DY|A?VISITN(UM)?|..(SP|GRP)ID|(STUDY|SITE|SUBJ)ID"
    aside = {name for name in table.names if re.fullmatch(numbering, name, re.IGNORECASE)}
    return replace(table, aside=table.aside | aside), id or table.matches("USUBJID")[0]


def one_row_a_visit(
    table: Table,
    id: str | None,
    time: str | None,
    outcomes: list[str],
    missing: Sequence[str],
    collisions: str | None,
) -> tuple[Table, list[str]]:
    """The table with a column for each test, if it has a row for each; and the outcomes."""
    test, value = column(table, TEST), column(table, VALUE)
    if test is None or value is None or time is None or {test, value} & {id, time}:
        return table, outcomes
    table = _scheduled(table.without_empty_rows(), time)
    keys = table.frame[[name for name in (id, time) if name]]
    shared = keys.duplicated().any() and len(labels(table, test)[1]) > 1
    named = [name for name in outcomes if table.matches(name)]
    if not shared and (named or not (is_standard(table) or outcomes)):
        return table, outcomes
    table = _spelt_alike(table, test)
    table = _one_result_each(table, [*keys.columns, test], collisions)
    tests, names = labels(table, test)
    table.refuse(test, tests < 0, "so its test is not known. Fill it in, or remove the row.")
    within(len(names), MAX_OUTCOMES, f"tests in {shown(test)}", "Keep those that are needed.")
    visits = table.frame.groupby(list(keys.columns), sort=False, dropna=False)
    visit = visits.ngroup().to_numpy()
    steady = visits.nunique().max() <= 1
    results = [name for each in VALUE if (name := column(table, [each]))]
    others = [name for name in steady.index[steady] if name not in (test, *results, *names)]
    frame = pd.concat([visits[list(keys.columns)].first(), visits[others].first()], axis=1)
    frame = frame.reset_index(drop=True)
    for code, name in enumerate(names):
        own = table.take(tests == code)
        source = next((n for n in (value, *results) if own.holds(n) != "blank"), value)
        cells = pd.Series(covariate(own, source, missing), index=visit[tests == code])
        frame[name] = cells.reindex(frame.index)
    table.notes.append(f"Each test in {shown(test)} became a column: {listed(names)}.")
    measured = {name: frame[name].to_numpy() for name in names if frame[name].dtype.kind == "f"}
    if not outcomes and (total := total_among(measured)):
        table.notes.append(f"{shown(total)} is the sum of the others, and is not modelled as well.")
        others.append(total)
    if dropped := [name for name in steady.index[~steady] if name not in (test, *results)]:
        table.notes.append(f"Left out {listed(dropped)}, which differ between a visit's tests.")
    rows = table.rows[np.unique(visit, return_index=True)[1]]
    wanted = [name for name in outcomes if table.matches(name) != [value]]
    return replace(table, frame=frame, rows=rows, aside=table.aside | {*others}), wanted


def _matching(table: Table, name: str, pattern: str) -> BoolArray:
    if not (found := table.matches(name)):
        return np.zeros(len(table), bool)
    codes, texts = labels(table, found[0])
    return np.asarray(np.append(texts.str.contains(pattern, case=False), False)[codes])


def _spelt_alike(table: Table, test: str) -> Table:
    """Gait, GAIT and "gait." are one test, under its commonest spelling."""
    codes, texts = labels(table, test, spell=as_identifier)
    keys = texts.str.lower().str.rstrip(".")
    commonest = np.argsort(np.bincount(codes[codes >= 0], minlength=len(texts)), kind="stable")
    usual = dict(zip(keys[commonest], texts[commonest], strict=True))
    return table.with_column(test, keys.map(usual).array.take(codes, allow_fill=True))


def _scheduled(table: Table, time: str) -> Table:
    """A number such as 99 for "End of treatment" is no place in the schedule."""
    name: Any = {
        "AVISITN": "AVISIT",
        "AVISIT": "AVISIT",
        "VISITNUM": "VISIT",
        "VISIT": "VISIT",
    }.get(time.upper())
    if name is None or not is_standard(table):
        return table
    outside = _matching(table, name, NO_VISIT) | is_empty(table.frame[time])
    if outside.all() or not outside.any():
        return table
    table.notes.append(
        f"Left out {numbered_rows(table.rows[outside])}, from visits with no place in the "
        "schedule. To keep them, take the time from a column of days or dates."
    )
    return table.take(~outside)


def _one_result_each(table: Table, keys: list[str], collisions: str | None) -> Table:
    """Of a test's several results at a visit, the one flagged for analysis, or else as told."""
    flagged = pd.Series(_matching(table, "ANL01FL", "^y"), table.frame.index)
    groups = [table.frame[name] for name in keys]
    spare = (~flagged & flagged.groupby(groups, dropna=False).transform("any")).to_numpy()
    if spare.any():
        table.notes.append(f"{counted(spare.sum(), 'row')} gave way to one that ANL01FL flags.")
        table = table.take(~spare)
    again = table.frame.duplicated(
        keys, keep="last" if collisions == "last" else "first"
    ).to_numpy()
    if again.any() and collisions in (None, "mean"):
        group = table.frame.groupby(keys, dropna=False).ngroup().to_numpy()
        raise DataError(
            "One test has several results at one time, in {rows}. Keep those of one time point or "
            "position, or keep one of each with {keep}.",
            code="same-test",
            rows=numbered_rows(table.rows[group == group[again.argmax()]]),
            keep=Option.among("collisions", ("last", "first")),
        )
    if again.any():
        table.notes.append(f"{counted(again.sum(), 'result')} gave way to the {collisions} one.")
    return table.take(~again)
