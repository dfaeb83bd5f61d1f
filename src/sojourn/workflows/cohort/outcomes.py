"""Which numeric columns are measurements of the patient at a visit, and of what kind."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.cells.names import mentions, vocabulary
from sojourn.data.cohort import Cohort
from sojourn.errors import DataError
from sojourn.wording import Message

# With fewer pairs of visits, a real score could stand still or rise throughout by chance.
FEWEST_PAIRS = 20
DOSES = vocabulary("dose dosage ledd")
DOSE = Message("look like a treatment, which belongs in {--dose}")
COUNTS = vocabulary("count seizure fall lesion event relapse attack episode exacerbation admission")
# These describe seizures or falls, and do not count them.
QUALITIES = vocabulary("type code kind class category severity grade score scale risk status")
# The most values of an item, 0 to 10, and of a bounded total such as a test scored 0 to 40.
ITEM_VALUES, TOTAL_VALUES = 11, 41
# Rating scales end by 5 or so and use their top grade, while a count's largest value is rare.
HIGHEST_GRADE, RARE = 5, 0.02
# With this share of values at one end, a normal's 5% to 95% range would pass that end.
AT_A_BOUND = 0.05
# Rows for each distinct value, below which having few of them may be chance.
ROWS_A_VALUE = 4
# Standard errors by which changes must favour neighbours: codes pass one time in 700.
CLEARLY = 3.0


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
    notes: list[str] = [
        Message(
            "Not used as outcomes, as they {role}: {names:and}. To use any of them, list the "
            "outcomes with {--outcomes}.",
            role=role,
            names=names,
        )
        for role in dict.fromkeys(filter(None, roles.values()))
        if (names := [name for name in roles if roles[name] == role])
    ]
    if all(roles.values()):
        raise DataError(Message.join_all(["No column is left to model.", *notes]))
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


def is_fixed(name: str, data: Cohort) -> bool:
    """Whether a covariate differs between patients alone."""
    if name not in data.covariates:
        return False
    return bool(data.covariates[name].groupby(data.patient).nunique().max() == 1)


def many_valued(data: Cohort) -> BoolArray:
    """Which outcomes have more values than an item has."""
    counts = pd.DataFrame(data.values).nunique().to_numpy()
    return np.asarray((counts > ITEM_VALUES) & ~np.isin(data.outcomes, list(data.levels)))


def inferred_kind(data: Cohort, name: str, codes: Sequence[float] = ()) -> str:
    """The kind that an outcome's values show, leaving out any `codes`, as `--kind` names it."""
    if name in data.levels:
        return "categorical"
    column = data.values[:, data.outcomes.index(name)]
    seen = ~np.isnan(column) & ~np.isin(column, codes)
    values, patient = column[seen], data.patient[seen]
    distinct, ranks, counts = np.unique(values, return_inverse=True, return_counts=True)
    if not 2 <= len(distinct) <= len(values) / ROWS_A_VALUE:
        return "gaussian"
    whole, shares = (distinct == np.rint(distinct)).all(), counts / len(values)
    if whole and distinct[0] in (0, 1) and len(distinct) > 2:
        many_zeros = distinct[0] == 0 and shares[0] > AT_A_BOUND
        long_tail = distinct[-1] > max(HIGHEST_GRADE, 2 * values.mean()) and shares[-1] < RARE
        counts_events = mentions(name, COUNTS) or data.exposure_name is not None
        if ((many_zeros and long_tail) or counts_events) and not mentions(name, QUALITIES):
            return "negative-binomial"
    if len(distinct) == 2:
        return "binary"
    if len(distinct) <= ITEM_VALUES:
        return "ordinal" if _keeps_order(ranks, patient) else "categorical"
    bounded = whole and len(distinct) <= TOTAL_VALUES and shares[[0, -1]].max() > AT_A_BOUND
    return "ordinal" if bounded and _keeps_order(ranks, patient) else "gaussian"


def _keeps_order(ranks: IntArray, patient: IntArray) -> bool:
    """Whether changes go to nearer values than they would if the values were mere codes.

    For codes, the table of changes is quasi-independent: a product of a factor for the value left
    and one for the value reached, off the diagonal. Iterative proportional fitting finds those.
    """
    size = ranks.max() + 1
    changed = (np.diff(patient) == 0) & (np.diff(ranks) != 0)
    table = np.bincount((ranks[:-1] * size + ranks[1:])[changed], minlength=size**2)
    table, fitted = table.reshape(size, size), 1 - np.eye(size)
    for axis in (0, 1) * 50:
        totals = np.maximum(fitted.sum(axis, keepdims=True), 1e-12)
        fitted *= table.sum(axis, keepdims=True) / totals
    distance = np.abs(np.subtract.outer(np.arange(size), np.arange(size))).ravel()
    # The score test's variance is that of the distance, less what rows and columns explain.
    margins = np.hstack([np.repeat(np.eye(size), size, axis=0), np.tile(np.eye(size), (size, 1))])
    root = np.sqrt(fitted.ravel())
    design, response = margins * root[:, None], distance * root
    error = np.linalg.norm(response - design @ np.linalg.lstsq(design, response)[0])
    return bool((fitted - table).ravel() @ distance > CLEARLY * max(float(error), 1.0))
