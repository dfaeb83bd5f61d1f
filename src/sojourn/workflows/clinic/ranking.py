"""Who in a clinic needs attention, most urgent first."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sojourn.analysis.clinic.drugs import ALL
from sojourn.analysis.clinic.kinds import convulsive
from sojourn.analysis.comparison.change import Change
from sojourn.workflows.clinic.care import Care

COLUMNS = (
    *("id", "flag", "reason", "last_date", "usual_rate", "recent_rate", "rate_per"),
    *("probability_worse", "days_free"),
)


class Standing(NamedTuple):
    """A patient's `flag`: "worse", "better" or blank. Those with a higher `urgency` come first."""

    flag: str
    urgency: tuple[bool, bool, bool, bool, float]


# A diary that could not be assessed comes after the flagged ones, since nothing says it is calm.
UNASSESSED = Standing("", (False, False, True, True, 0.0))


def standing(care: Care, changes: Sequence[Change], alerted: bool) -> Standing:
    """A rise in convulsive seizures first, then one in the total, then whatever else `alerted`.

    A rise is of the last weeks, at the latest date of a change, or with a drug still being taken.
    """
    risen = {kind.name for kind in care.types if kind.recent.flag == "worse"}
    risen |= {ALL} if care.recent.flag == "worse" else set()
    for change in changes[-1:]:
        risen |= {
            name for name, each in ({ALL: change} | change.types).items() if each.verdict == "more"
        }
    if drugs := care.drugs:
        taken = drugs.doses.ffill().iloc[-1] > drugs.contrasts["low"]
        more = drugs.table[drugs.table["verdict"] == "more"]
        risen |= {
            kind for drug, kind in zip(more["drug"], more["type"], strict=True) if taken[drug]
        }
        risen |= set(drugs.together.loc[drugs.together["verdict"] == "more", "type"])
    grave = any(map(convulsive, risen))
    worse = grave or ALL in risen
    better = care.recent.flag == "better" and not (risen or alerted)
    chance = float(np.nan_to_num(care.recent.probability_worse))
    flag = "worse" if worse else "better" if better else ""
    return Standing(flag, (grave, worse, alerted, not better, chance))


def patients_table(rows: Sequence[dict[str, Any]]) -> pd.DataFrame:
    """A row for each patient. What a row lacks is blank."""
    return pd.DataFrame(list(rows), columns=COLUMNS).astype({"days_free": "Int64"})
