"""Columns in their roles: identifiers, outcomes, exposure, known states and covariates."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.cells.appearance import FAILURES, MISSING, as_identifier, as_text
from sojourn.data.cells.numerals import numbers
from sojourn.data.cells.table import Table, labels
from sojourn.data.cohort import UNKNOWN
from sojourn.data.limits import MAX_LEVELS, MAX_STATES, within
from sojourn.errors import DataError
from sojourn.wording import Option, listed, shown


def natural_order(texts: "pd.Index[str]") -> IntArray:
    """The order that puts 2 before 10."""
    stem = texts[0].rstrip("0123456789") if len(texts) else ""
    digits = texts.str.slice(len(stem))
    if (
        texts.str.startswith(stem).all()
        and digits.str.isdecimal().all()
        and digits.str.isascii().all()
    ):
        ranks = digits.astype("double[pyarrow]").to_numpy(dtype=float)
        order = np.argsort(ranks, kind="stable")
        if np.diff(ranks[order]).all():
            return order
    keys = [(re.sub(r"\d+", lambda run: run[0].zfill(40), text.casefold()), text) for text in texts]
    return np.array(sorted(range(len(keys)), key=keys.__getitem__), dtype=np.int64)


def _identifiers(table: Table, name: str) -> tuple[IntArray, "pd.Index[str]"]:
    codes, ids = labels(table, name, ("", *FAILURES), as_identifier)
    if ids.str.endswith(".0").any() and ids.str.fullmatch(r"\d+(\.0)?").all():
        merged, ids = pd.factorize(ids.str.removesuffix(".0"))  # they were saved as decimals
        codes = np.append(merged, -1)[codes]
    return codes, ids


def patients(table: Table, name: str | None) -> tuple[IntArray, NDArray[Any]]:
    """Each row's patient counted from 0, and the identifiers in natural order."""
    if name is None:
        return np.zeros(len(table), dtype=np.int64), np.array([1])
    if table.from_file or isinstance(table.frame[name].dtype, pd.StringDtype):
        codes, ids = _identifiers(table, name)
        order = natural_order(ids)
    else:
        codes, ids = table.distinct(name)
        ids = pd.Index(ids.tolist()) if ids.dtype.kind == "O" else ids
        numeric = ids.dtype.kind in "iuf"
        order = ids.argsort() if numeric else natural_order(ids.map(as_text).astype("str"))
    table.refuse(name, codes < 0, "so its patient is not known. Fill it in, or remove the row.")
    if isinstance(ids.dtype, pd.StringDtype):
        _note_lookalikes(table, name, ids)
    in_order = (np.diff(order) == 1).all()
    return codes if in_order else np.argsort(order)[codes], ids.to_numpy()[order]


def one_patient(table: Table, name: str | None, patient: object) -> Table:
    """The rows of this patient, or all rows if none is named."""
    if patient is None:
        return table
    if name is None:
        raise DataError("{--patient} needs a column of patients. Give {--id}.", code="no-id")
    codes, ids = _identifiers(table, name)
    wanted = as_identifier(patient)
    wanted = wanted if wanted in ids else wanted.removesuffix(".0")
    if wanted not in ids:
        raise DataError(
            f"Column {shown(name)} has no patient {shown(patient)}. "
            f"It has {listed(ids[natural_order(ids)])}."
        )
    return table.take(codes == ids.get_loc(wanted))


def measurements(table: Table, name: str, missing: Sequence[str] = ()) -> FloatArray:
    """A column as numbers, with the user's own codes for a missing value made NaN."""
    if not missing:
        return numbers(table, name)
    codes, _ = labels(table, name, blank=missing)
    column = table.frame[name].where(codes >= 0)
    values = numbers(table.with_column(name, column), name)
    return np.where(np.isin(values, pd.to_numeric(list(missing), errors="coerce")), np.nan, values)


def outcome(
    table: Table, name: str, missing: Sequence[str]
) -> tuple[FloatArray, tuple[str, ...] | None]:
    """An outcome's values and, if it is text, the categories in which they are positions."""
    dtype = table.frame[name].dtype
    if table.holds(name, missing) in ("number", "blank"):
        return measurements(table, name, missing), None
    codes, texts = labels(table, name, blank=[*MISSING, *missing])
    within(len(texts), MAX_LEVELS, f"categories in {shown(name)}", "It cannot be an outcome.")
    _note_lookalikes(table, name, texts)
    if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered:
        levels = [text for text in map(as_text, dtype.categories) if text not in missing]
    else:
        levels = list(texts[natural_order(texts)])
    positions = np.append(pd.Index(levels).get_indexer(texts), np.nan)
    return positions[codes], tuple(levels)


def covariate(table: Table, name: str, missing: Sequence[str] = ()) -> Any:
    """A covariate as an array of numbers or of text. Categories stay categories."""
    column = table.frame[name]
    if isinstance(column.dtype, pd.CategoricalDtype) and not table.from_file:
        return column.array
    if table.holds(name, missing) in ("number", "blank"):
        return measurements(table, name, missing)
    codes, texts = labels(table, name, blank=[*MISSING, *missing])
    if len(texts) <= MAX_LEVELS:
        _note_lookalikes(table, name, texts)
    return texts.array.take(codes, allow_fill=True)


def refuse_total(table: Table, name: str, values: FloatArray) -> None:
    """With no times beside them, only its size shows that the last of some values is their sum."""
    filled = np.flatnonzero(~np.isnan(values))
    above = values[filled[:-1]]
    if len(above) < 3 or np.count_nonzero(above) < 2 or values[filled[-1]] != above.sum():
        return
    # Sparse counts and items end in their sum by chance, and a frame seldom has a row of totals.
    if table.from_file or above.sum() > 3 * above.max():
        raise table.fault(
            name,
            filled[-1],
            "which is the sum of the rows above. Remove it if it is a total. If it is not, add a "
            "column that dates or numbers the rows.",
        )


def total_among(columns: dict[str, FloatArray]) -> str | None:
    """The column that is the sum of all the others, wherever they are all known."""
    table = np.array(list(columns.values()))
    table = table[:, ~np.isnan(table).any(axis=0)] if len(columns) > 2 else table[:, :0]
    sums = [
        name
        for name, own in zip(columns, table, strict=True)
        if own.any() and np.allclose(2 * own, table.sum(axis=0))
    ]
    return sums[0] if len(sums) == 1 else None


def exposures(
    table: Table, name: str, values: FloatArray, missing: Sequence[str] = ()
) -> tuple[FloatArray, BoolArray]:
    """Each row's time observed, and whether it was observed at all.

    A row that was not observed gets the typical exposure, for forecasts to use.
    """
    exposure = measurements(table, name, missing)
    table.refuse(name, exposure < 0, "but the time observed cannot be negative. Correct it.")
    watched = exposure > 0
    counted = np.where(np.isnan(exposure)[:, None], ~np.isnan(values), np.abs(values) > 0)
    problem = "but the row has a count. Give the time observed, or clear the count."
    table.refuse(name, counted.any(axis=1) & ~watched, problem)
    if not watched.any():
        raise DataError(f"Column {shown(name)} shows no time observed in any row. Check it.")
    return np.where(watched, exposure, np.median(exposure[watched])), watched


def known_states(table: Table, name: str) -> IntArray:
    """States counted from 0, from a column that counts them from 1."""
    states = numbers(table, name)
    known = ~np.isnan(states)
    wrong = known & ((states < 1) | (states > MAX_STATES) | (states != np.rint(states)))
    problem = f"but states are numbered 1 to {MAX_STATES}. Leave it empty if it is not known."
    table.refuse(name, wrong, problem)
    return np.where(known, states - 1, UNKNOWN).astype(np.int64)


def distinct_roles(**roles: str | Sequence[str] | None) -> list[str]:
    """The columns that have a role, none of which may have two."""
    taken: dict[str, str] = {}
    for role, names in roles.items():
        for name in [names] if isinstance(names, str) else names or ():
            if name in taken:
                raise DataError(
                    "Column {column:shown} is named by both {option} and {other_option}. Name it "
                    "once.",
                    code="two-roles",
                    column=name,
                    option=Option(taken[name]),
                    other_option=Option(role),
                )
            taken[name] = role
    return list(taken)


def _note_lookalikes(table: Table, name: str, texts: "pd.Index[str]") -> None:
    """They are not merged, since Aa and AA may well be two things."""
    plain = texts.str.lower().str.rstrip(".")
    uniform = texts.equals(plain) or texts.equals(plain.str.upper())
    if not uniform and plain.has_duplicates:
        alike = listed(texts[plain == plain[plain.duplicated()][0]])
        table.notes.append(f"{alike} in {shown(name)} look alike, but were kept apart.")
