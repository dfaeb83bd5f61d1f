"""Which numeric columns are measurements of the patient at a visit."""

import numpy as np

from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cells.names import mentions, vocabulary
from sojourn.data.cohort import Cohort
from sojourn.data.options import flag, listed
from sojourn.errors import DataError

# With fewer pairs of visits, a real score could stand still or rise throughout by chance.
FEWEST_PAIRS = 20
DOSES = vocabulary("dose dosage ledd")
DOSE = f"look like a treatment, which belongs in {flag('dose')}"


def measured(data: Cohort) -> tuple[list[str], list[str]]:
    """The outcomes that can show a changing state, and sentences on those that cannot.

    A column that is fixed for each patient (sex, arm, status at the end) would sort patients into
    states that they never leave, and may give away the future. One that only counts time (age,
    visit number) would make states out of the calendar, and a dose out of prescriptions.
    """
    roles = {
        name: DOSE if mentions(name, DOSES) else _role(column, data.patient)
        for name, column in zip(data.outcomes, data.values.T, strict=True)
    }
    notes = [
        f"Not used as outcomes, as they {role}: {listed(names, most=30)}. To use any of them, "
        f"list the outcomes with {flag('outcomes')}."
        for role in dict.fromkeys(filter(None, roles.values()))
        if (names := [name for name in roles if roles[name] == role])
    ]
    if all(roles.values()):
        raise DataError(f"No column is left to model. {' '.join(notes)}")
    return [name for name, role in roles.items() if role is None], notes


def _role(column: FloatArray, patient: IntArray) -> str | None:
    seen = ~np.isnan(column)
    values, owners = column[seen], patient[seen]
    changes = np.diff(values)[np.diff(owners) == 0]
    if not len(values) or np.ptp(values) == 0:
        return "never change within a patient"
    if len(changes) < FEWEST_PAIRS:
        # Recorded at entry alone, while other columns were recorded again and again.
        once = not len(changes) and len(column) - (patient[-1] + 1) >= FEWEST_PAIRS
        return "never change within a patient" if once else None
    if not changes.any():
        return "never change within a patient"
    return "rise at every visit, as a time or a counter does" if (changes > 0).all() else None
