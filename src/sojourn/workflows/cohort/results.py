"""A cohort's findings as the files hold them."""

from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

from sojourn.workflows.cohort.result import CohortResult

# A longer table by patient is left to its CSV file.
MOST_ROWS = 50_000
FILES = {
    "parameters": "estimates",
    "paths": "states",
    "forecast": "forecast",
    "patients": "patients",
    "personal": "personal",
}


def tables(result: CohortResult) -> dict[str, pd.DataFrame]:
    """The table for each CSV file that there is, by the file's name without its ending."""
    found = {file: getattr(result, name) for name, file in FILES.items()}
    found["patients"] = _with_ids(result.patients)
    found["risks"] = result.risks and result.risks.table
    found["subtypes"] = result.subtypes and result.subtypes.patients
    return {file: table for file, table in found.items() if table is not None}


def results(result: CohortResult) -> dict[str, Any]:
    """Every number in the report, as dicts, lists and data frames."""
    data, estimate = result.data, result.estimate
    counts = "counts" in estimate.model.emission.offers and len(data.outcomes) == 1
    about: dict[str, Any] = {
        "patients": data.patients,
        "periods": len(data),
        "missing": int((~data.observed).sum()),
        "outcomes": data.outcomes,
        "notes": data.notes,
    }
    headline: dict[str, Any] = {"states": estimate.model.states, "forecast": _outlook(result)}
    if counts:
        about["total"], headline["rates"] = int(np.nansum(data.values)), estimate.point["rate"]
    fit = ("method", "log_likelihood", "aic", "bic", "iterations", "converged", "uncertainty")
    parts = {field.name: getattr(result, field.name) for field in fields(result)[2:]}
    parts["remarks"] = [{"code": code} | values for code, values in result.remarks]
    parts.pop("headed", None)  # `answers` has the same sentences
    if result.coming is not None and len(result.coming) > MOST_ROWS:
        parts["coming"] = None
    parts["outliers"] = _with_ids(result.outliers)
    if result.held_out is not None:
        parts["held_out"] = {
            "summary": result.held_out.summary,
            "scores": _with_ids(result.held_out.scores),
        }
    if (found := result.structure) is not None:
        parts["structure"] = {field.name: getattr(found, field.name) for field in fields(found)}
        headline["stages"] = None if found.reason == "untested" else found.stages
    if (risks := result.risks) is not None:
        record = risks.record and risks.record._asdict()
        table = None if risks.table is None else {"file": "risks.csv"}
        parts["risks"] = vars(risks) | {"table": table, "record": record}
    parts["prognosis"] = result.prognosis and vars(result.prognosis)
    if result.subtypes is not None:
        parts["subtypes"] = vars(result.subtypes) | {"patients": {"file": "subtypes.csv"}}
        headline["subtypes"] = result.subtypes.paths["subtype"].nunique()
    written = tables(result)
    for name, file in FILES.items():
        if file in written:
            long = len(written[file]) > MOST_ROWS
            parts[name] = {"file": f"{file}.csv"} if long else written[file]
    return {
        "seed": estimate.seed,
        "data": about,
        "headline": headline,
        "fit": {name: getattr(estimate, name) for name in fit},
    } | parts


def _with_ids(table: pd.DataFrame) -> pd.DataFrame:
    return table.reset_index(drop=table.index.name is None, allow_duplicates=True)


def _outlook(result: CohortResult) -> pd.DataFrame | None:
    """Each step and outcome's forecast mean and quantiles, averaged over patients."""
    if result.forecast is None:
        return None
    own = result.forecast.iloc[:, result.data.keys().shape[1] :]
    return own.groupby(["step", "outcome"], sort=False)[["mean", "q05", "q95"]].mean().reset_index()
