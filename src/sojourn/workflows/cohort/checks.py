"""The checks of drop-out and of dose following severity."""

from typing import Any

import numpy as np

from sojourn.analysis.checks.dropout import Dependence, dose_following, dropout, thirds
from sojourn.analysis.checks.prescribing import follows_outcomes
from sojourn.analysis.states.decode import state_probabilities
from sojourn.arrays import BoolArray, FloatArray
from sojourn.data.cohort import Cohort
from sojourn.inference.uncertainty.bootstrap import ENOUGH_PATIENTS
from sojourn.model.estimate import Estimate
from sojourn.workflows.cohort.expected import measures
from sojourn.workflows.cohort.result import Check

# Three tests at this level raise a false alarm in at most 3% of reports.
LEVEL = 0.01
# The tests sum over every visit, so a few draws of a posterior serve.
DRAWS = 50


def checks(
    estimate: Estimate, data: Cohort, dose: str | None, dead: BoolArray
) -> tuple[Check, ...]:
    """Each check that applies to this cohort."""
    # Where moves make the rows, a record's last row says nothing of who left.
    if data.patients < ENOUGH_PATIENTS or estimate.model.transition.times_moves:
        return ()
    filtered = state_probabilities(estimate, data, "filtered", DRAWS)
    ended, why = dead, "deaths" if dead.any() else "apart" if estimate.risks else None
    if estimate.model.hazards and data.events:
        last = np.maximum.reduceat(np.where(data.observed, np.arange(len(data)), -1), data.starts)
        ended, why = np.isin(np.arange(len(data)), last[data.events.incident]), "events"
    if estimate.model.course and estimate.model.living == 1:
        found = [_leaving_by_outcome(data, ended, why)]
    else:
        found = [_check("drop-out", dropout(data, filtered, ended), modelled=why)]
    if dose is not None:
        given = np.where(dead, np.nan, data.covariates[dose].to_numpy(float))
        found.append(_dosing(data, filtered, given, dose))
    return tuple(found)


def _leaving_by_outcome(data: Cohort, ended: BoolArray, why: str | None) -> Check:
    """With no states to compare, the test on each outcome's thirds, with Bonferroni's bound."""
    tests = [dropout(data, thirds(data, column), ended) for column in data.values.T]
    clearest = int(np.argmin([np.nan_to_num(test.p_value, nan=1.0) for test in tests]))
    statistic, p_value, table = tests[clearest]
    table = table.rename(columns={"state": "third"})
    test = Dependence(statistic, float(np.minimum(p_value * len(tests), 1)), table)
    return _check("drop-out-by-outcome", test, outcome=data.outcomes[clearest], modelled=why)


def _dosing(data: Cohort, filtered: FloatArray, given: FloatArray, dose: str) -> Check:
    """The test on states, unless it misses what the test on the outcomes themselves finds."""
    by_state, own = dose_following(data, filtered, given), measures(data)
    column, correlation, p_value = follows_outcomes(data, own.values, given)
    tells_more = p_value < LEVEL or (np.isnan(by_state.p_value) and not np.isnan(p_value))
    if by_state.p_value < LEVEL or not tells_more:
        return _check("dose-by-state", by_state, dose=dose)
    by_outcome = Dependence(correlation, p_value, by_state.table)
    return _check("dose-by-outcome", by_outcome, dose=dose, outcome=own.names[column])


def _check(code: str, test: Dependence, **values: Any) -> Check:
    return Check(code=code, values=values, fired=bool(test.p_value < LEVEL), **test._asdict())
