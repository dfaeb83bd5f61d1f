"""The findings, arranged for the result files."""

from dataclasses import fields, replace
from typing import Any

import numpy as np
import pandas as pd

from sojourn.workflows.diary.findings import Analysis, Findings

# Findings that `results` gives another place or name.
ARRANGED = {"diary", "headline", "paper"}


def results(found: Findings) -> dict[str, Any]:
    """Every number in the report, still as frames, arrays and dataclasses."""
    diary, outlook = found.diary, found.outlook
    rest = {f.name: getattr(found, f.name) for f in fields(found) if f.name not in ARRANGED}
    if drugs := found.care.drugs:
        named = drugs.contrasts.reset_index(names="drug")
        rest["care"] = replace(found.care, drugs=replace(drugs, contrasts=named))
    return {
        "data": {
            "patients": 1,
            "periods": len(diary),
            "missing": int((~diary.observed).sum()),
            "total": int(np.nansum(diary.values)),
            "period": diary.clock.period,
            "end_known": diary.end_known,
            "notes": diary.notes,
            "counts": diary.keys().assign(observed=diary.values[:, 0], exposure=diary.exposure),
        },
        "headline": {
            "states": found.states,
            "rates": found.spells["rate"].to_numpy(),
            "forecast": outlook.forecast if outlook else [],
        }
        | _analysis(found.headline),
        **rest,
        "paper": [_analysis(each) for each in found.paper],
        "agree": found.agree,
        "converged": found.converged,
    }


def _analysis(analysis: Analysis) -> dict[str, Any]:
    tables = {f.name: getattr(analysis, f.name) for f in fields(analysis) if f.name != "estimate"}
    return tables | {"converged": analysis.estimate.converged}


def tables(found: Findings) -> dict[str, pd.DataFrame]:
    """The tables `estimates`, `states` and `forecast`. Without an end date the last has no rows.

    With doses there is `drugs` too.
    """
    named = {"headline": found.headline} | {each.name: each for each in found.paper}
    estimates = pd.concat(
        {name: each.parameters for name, each in named.items()}, names=["analysis"]
    )
    blank = pd.DataFrame(columns=["step", "outcome", "mean", "q05", "q25", "q50", "q75", "q95"])
    return {
        "estimates": estimates.reset_index(level=0).reset_index(drop=True),
        "states": found.headline.decoded,
        "forecast": found.outlook.forecast if found.outlook else blank,
    } | ({"drugs": found.care.drugs.table} if found.care.drugs else {})
