"""The checks of drop-out and of dose following severity, with what each means for a reader."""

import numpy as np

from sojourn.analysis.checks.dropout import Dependence, dose_following, dropout
from sojourn.analysis.checks.prescribing import follows_outcomes
from sojourn.analysis.states.decode import state_probabilities
from sojourn.arrays import BoolArray, FloatArray
from sojourn.data.cohort import Cohort
from sojourn.data.options import shown
from sojourn.inference.resample import ENOUGH_PATIENTS
from sojourn.model.estimate import Estimate
from sojourn.workflows.cohort.expected import measures
from sojourn.workflows.cohort.result import Check

LEVEL = 0.01
MIXED = (
    "The dose associations therefore mix what the drug does with why it was given, and can even "
    "have the wrong sign."
)
UNRECORDED = (
    "It may still follow something that was not recorded, so the associations are not effects "
    "unless doses were randomised."
)


def checks(
    estimate: Estimate, data: Cohort, dose: str | None, dead: BoolArray
) -> tuple[Check, ...]:
    """Each check that applies to this cohort."""
    if data.patients < ENOUGH_PATIENTS:
        return ()
    filtered = state_probabilities(estimate, data, "filtered", draws=50)
    found = [_leaving(dropout(data, filtered, dead), bool(dead.any()))]
    if dose is not None:
        given = np.where(dead, np.nan, data.covariates[dose].to_numpy(float))
        found.append(_dosing(data, filtered, given, dose))
    return tuple(found)


def _chance(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"


def _leaving(test: Dependence, deaths: bool) -> Check:
    fired = test.p_value < LEVEL
    if fired:
        state = test.table["state"][test.table["ratio"] == test.statistic].iloc[0]
        text = (
            f"Leaving depends on the state. A visit in state {state} is a patient's last "
            f"{test.statistic:.1f} times as often as other visits at that time since entry would "
            f"suggest ({_chance(test.p_value)}). Those still seen later are a selected group, so "
            "stays and forecasts describe patients who remain in follow-up."
        )
        text += (
            " Deaths were not counted as leaving."
            if deaths
            else " If some died, model death as a state, with --continuous and --death."
        )
    elif np.isnan(test.p_value):
        text = "Drop-out cannot be tested: nobody leaves early, or everyone is in one state."
    else:
        text = (
            f"There is no clear sign that leaving depends on the state ({_chance(test.p_value)}). "
            "Leaving because of a change after the last visit cannot be seen in these data."
        )
    return _check("Drop-out", fired, text, "last visits over those expected", test)


def _dosing(data: Cohort, filtered: FloatArray, given: FloatArray, dose: str) -> Check:
    """The test on states, unless it misses what the test on the outcomes themselves finds."""
    by_state, own = dose_following(data, filtered, given), measures(data)
    column, correlation, p_value = follows_outcomes(data, own.values, given)
    if by_state.p_value < LEVEL or np.isnan(p_value):
        return _prescribing(by_state, dose)
    figures = f"correlation {correlation:.2f}, {_chance(p_value)}"
    if p_value < LEVEL:
        text = (
            f"{shown(dose)} follows severity. Among patients on the same dose at the same time "
            f"since entry, those with a higher {shown(own.names[column])} are on a "
            f"{'higher' if correlation > 0 else 'lower'} dose at the next visit ({figures}). "
            f"{MIXED}"
        )
    elif np.isnan(by_state.p_value):
        text = (
            f"There is no clear sign that {shown(dose)} follows the outcomes at the visit before "
            f"({figures}). {UNRECORDED}"
        )
    else:
        return _prescribing(by_state, dose)
    test = Dependence(correlation, p_value, by_state.table)
    return _check("Dose and severity", p_value < LEVEL, text, "correlation with an outcome", test)


def _prescribing(test: Dependence, dose: str) -> Check:
    fired = test.p_value < LEVEL
    figures = f"correlation {test.statistic:.2f}, {_chance(test.p_value)}"
    if fired:
        text = (
            f"{shown(dose)} follows severity. Patients in a higher state at one visit are on a "
            f"{'higher' if test.statistic > 0 else 'lower'} dose at the next than others at that "
            f"time since entry ({figures}). {MIXED} If doses were randomised, this is instead a "
            "sign that the drug changes the course of the disease."
        )
    elif np.isnan(test.p_value):
        text = (
            f"Whether {shown(dose)} follows severity cannot be tested: the dose or the state does "
            "not differ between patients who have a second visit."
        )
    else:
        text = (
            f"There is no clear sign that {shown(dose)} follows the state at the visit before "
            f"({figures}). {UNRECORDED}"
        )
    return _check("Dose and severity", fired, text, "correlation with the earlier state", test)


def _check(name: str, fired: bool, text: str, measure: str, test: Dependence) -> Check:
    return Check(name=name, fired=bool(fired), text=text, measure=measure, **test._asdict())
