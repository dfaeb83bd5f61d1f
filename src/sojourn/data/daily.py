"""What a diary says of single days, which is kept when it is counted by week or by month."""

from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd

SEIZURE, UNCOUNTED, RESCUE, MENSES = "seizure", "uncounted", "rescue", "menses"


@dataclass(frozen=True, eq=False)
class Daily:
    """The entries of a log or of a table of days. It holds none of the user's wording.

    Attributes:
        entries: Each one's `patient`, `day` (since 1970, or as numbered), `hour` (NaN if not
            given), `count` and `kind`: a counted seizure, one of another type, a rescue dose or
            a day of menstruation.
        unlisted: The count of a day with no entry: 0, or NaN if it was not recorded.
        breaks: The first day of each stretch with no diary, and the day after its last.
    """

    entries: pd.DataFrame
    unlisted: float
    breaks: tuple[tuple[int, int], ...]

    def of(self, patient: Any) -> Self:
        """One patient's alone."""
        return replace(self, entries=self.entries[self.entries["patient"] == patient])
