"""Which values of a column are events, and which say that there was none."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from sojourn.arrays import IntArray
from sojourn.data.cells.appearance import MISSING, as_identifier
from sojourn.data.cells.names import mentions, vocabulary
from sojourn.data.cells.table import Table, labels
from sojourn.data.events import CENSORED
from sojourn.data.limits import within
from sojourn.data.options import several
from sojourn.data.visits import columns
from sojourn.errors import DataError
from sojourn.wording import Option, shown

MOST_CAUSES = 12
YES, NO = {"1", "yes", "y", "true"}, {"0", "no", "n", "false"}
NO_EVENT = (
    NO
    | {"none", "no event", "event-free", "event free", "-", "censored", "censor", "cens"}
    | {"alive", "living", "survived", "completed", "ongoing", "end of study"}
)
# Flags that are set where there was no event, as ADaM's CNSR is.
INVERTED = vocabulary("cnsr censor censored censoring alive living survived free")


def plainly(texts: Iterable[str]) -> list[str]:
    """Each in one spelling, whatever its case and whether or not a whole number was a float."""
    return [text.casefold().removesuffix(".0") for text in texts]


def causes_in(table: Table, name: str, censored: object) -> tuple[IntArray, tuple[str, ...]]:
    """Each row's place among the causes, which are told apart whatever their case."""
    codes, texts = labels(table, name, blank=MISSING, spell=as_identifier)
    plain = pd.Index(plainly(texts), dtype="str")
    stated, held = set(plainly(several(censored))), set(plain)
    if stated and not stated & held and held & NO_EVENT:
        raise _unclear(name, held, "and {--censored} names none of them")
    inverted = mentions(name, INVERTED) and held <= YES | NO
    # Codes that count from 1 may have it for no event, as R's survival package does.
    from_one = {"1", "2"} <= held and not held & NO_EVENT and codes.min() >= 0
    if not stated and held and (inverted or from_one):
        raise _unclear(
            name, held, f"and {'any' if len(held) > 2 else 'either'} might mean no event"
        )
    nothing = plain.isin(stated or NO_EVENT)
    kinds = plain[~nothing].unique()
    kinds = kinds[columns.natural_order(kinds)]
    within(len(kinds), MOST_CAUSES, f"causes in {shown(name)}", "Group them, or name another.")
    spelled = dict(zip(plain[::-1], texts.str.removesuffix(".0")[::-1], strict=True))
    return np.append(kinds.get_indexer(plain), CENSORED)[codes], tuple(spelled[x] for x in kinds)


def _unclear(name: str, held: set[str], doubt: str) -> DataError:
    values = sorted(held, key=lambda value: (value not in YES, value))[: MOST_CAUSES + 1]
    return DataError(
        f"Column {{column:shown}} holds {{values:and}}, {doubt}. Give the value that stands for no "
        "event with {option}.",
        code="which-censored",
        column=name,
        values=sorted(values),
        option=Option.among("censored", values),
    )
