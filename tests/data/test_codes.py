"""A code such as 999 is never fitted as a measurement."""

import numpy as np
import pandas as pd
import pytest

import sojourn as sj
from tests.data.files import refusal, says


def visits(values, **options):
    table = pd.DataFrame({"id": np.repeat([1, 2, 3], 3), "t": [0, 1, 2] * 3, "y": values})
    return sj.read(table, id="id", time="t", **options)


SCORES = [90, 85, 999, 70, 60, 999, 99, 99, 80]
PLAIN = sj.HMM(2, sj.Gaussian())


@pytest.mark.parametrize("code", [999, -9])
def test_a_code_is_refused_by_fitting_and_by_a_fitted_model(code):
    coded = [code if value == 999 else value for value in SCORES]
    message = refusal(PLAIN.fit, visits(coded))
    says(message, "'y'", "row 3", f"--missing {code}", f"--death-code {code}", "--missing NA")
    model = PLAIN.bind(visits(coded, missing=code))
    says(refusal(model.conform, visits(coded)), "looks like a code")
    assert model.conform(visits(coded, missing="NA")).observations == 9


def test_a_code_that_the_model_accounts_for_is_not_refused():
    dying = sj.HMM(3, sj.Gaussian(), sj.ContinuousTime(death=3, death_code=999))
    assert dying.bind(visits(SCORES)).conform(visits(SCORES)).observations == 7
    both = visits([90, 888, 999, 70, 888, 999, 99, 99, 80])
    says(refusal(dying.bind, both), "holds 888")
    moves = sj.ContinuousTime(death=3, death_code=999, alive_code=888)
    assert sj.HMM(3, sj.Gaussian(), moves).bind(both).conform(both).observations == 5
    states = visits([1, 2, 99, 1, 1, 99, 1, 2, 2])
    censored = sj.HMM(2, sj.Observed(censored={99: [1, 2]}), sj.ContinuousTime())
    assert censored.bind(states).conform(states).observations == 9


def test_a_death_code_does_not_become_a_state(shared):
    path = shared / "data" / "cohorts" / "fev.csv"
    fev = sj.read(path, id="ptnum", time="days", step="3 months", collisions="last")
    says(refusal(sj.study, PLAIN, fev), "'fev' holds 999", "--death-code 999")
