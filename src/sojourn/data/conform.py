"""Matching new data to the data that a model was fitted on."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sojourn.arrays import FloatArray
from sojourn.data.clock import Clock
from sojourn.data.cohort import Cohort
from sojourn.errors import DataError
from sojourn.wording import Option, listed

LACKING = "These data lack {names}, which the model forecasts from the other outcomes alone."


def conform(
    data: Cohort,
    outcomes: tuple[str, ...],
    levels: dict[str, tuple[str, ...]],
    clock: Clock,
    exposure_name: str | None,
) -> Cohort:
    """`data` with just these outcomes, found by name. Any others become covariates."""
    _require_same_step(data.clock, clock)
    if (data.exposure_name is None) != (exposure_name is None):
        raise DataError(
            "The model's rates are {per}. Read the new data in the same way, {how} {--exposure}.",
            code="other-exposure",
            per=f"per unit of `{exposure_name}`" if exposure_name else "per period",
            how="with" if exposure_name else "without",
        )
    if data.outcomes == outcomes and data.levels == levels:
        return data
    frame = data.to_frame()
    if absent := [name for name in outcomes if name not in frame]:
        raise DataError(
            f"The model needs the column `{absent[0]}`, and the data have "
            f"{', '.join(f'`{name}`' for name in frame.columns)}. Rename or add it."
        )
    values = np.column_stack([_coded(data, frame[name], levels.get(name)) for name in outcomes])
    others = [name for name in (*data.outcomes, *data.covariates) if name not in outcomes]
    return replace(data, values=values, outcomes=outcomes, levels=levels, covariates=frame[others])


def with_blanks(data: Cohort, outcomes: tuple[str, ...]) -> Cohort:
    """`data` with a blank column, and a note, for each outcome it lacks, unless that is all."""
    absent = [name for name in outcomes if name not in (*data.outcomes, *data.covariates)]
    if len(absent) in (0, len(outcomes)):
        return data
    return replace(
        data,
        values=np.column_stack([data.values, np.full((len(data), len(absent)), np.nan)]),
        outcomes=(*data.outcomes, *absent),
        notes=(*data.notes, LACKING.format(names=listed(absent))),
    )


def _require_same_step(new: Clock, fitted: Clock) -> None:
    if new.step is None or fitted.step is None:
        return
    if new.days is not None and fitted.days is not None:
        same = np.isclose(new.days, fitted.days, rtol=0.01)
    else:
        same = np.isclose(new.step, fitted.step, rtol=0.01)
    if not same:
        raise DataError(
            "The model moves in steps of {fitted}, and these data in steps of {new}. Read them "
            "with the model's {--step} or {--period}.",
            code="other-step",
            fitted=f"{fitted.step:g} {fitted.unit or fitted.name}",
            new=f"{new.step:g} {new.unit or new.name}",
        )


def _coded(data: Cohort, column: pd.Series, levels: tuple[str, ...] | None) -> FloatArray:
    """A column as numbers, or as positions among the fitted categories."""
    if levels is None:
        coded = pd.to_numeric(column.astype(object), errors="coerce").to_numpy(float)
        wanted = "a number"
    else:
        positions = pd.Index(levels).get_indexer(pd.Index(column.astype(str)))
        coded = np.where(positions < 0, np.nan, positions)
        wanted = f"one of the fitted categories ({', '.join(levels)})"
    if (unseen := np.flatnonzero(np.isnan(coded) & column.notna().to_numpy())).size:
        raise DataError(
            f"Column `{column.name}` has {column.iloc[unseen[0]]!r} at {data.locate(unseen[0])}, "
            f"which is not {wanted}. Correct it, or refit the model with these data."
        )
    return coded


def refuse_codes(data: Cohort) -> None:
    """Refuse an outcome such as 999 that the reader took for a code, if any is left."""
    for name, column in zip(data.outcomes, data.values.T, strict=True):
        codes = data.codes.get(name, [])
        if (coded := np.flatnonzero(np.isin(column, codes))).size:
            raise DataError(
                "Column {column:shown} holds {value:g} at {place}, which recurs and looks like a "
                "code. Give {missing} if it stands for a value that is not known, {death} (with "
                "{--death}) if it marks a death, or {--missing=NA} if it is a real value.",
                code="missing-code",
                column=name,
                value=column[coded[0]],
                place=data.locate(coded[0]),
                missing=Option("missing", ",".join(map(str, codes))),
                death=Option("death_code", int(column[coded[0]])),
            )
