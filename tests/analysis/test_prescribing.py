from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sojourn as sj
from sojourn.analysis.checks.prescribing import follows_outcomes
from sojourn.workflows.cohort.checks import LEVEL
from tests.report.records import describe

PATIENTS, VISITS = 100, 6
SHAPE = (PATIENTS, VISITS)
TIME = np.arange(VISITS)

# From each patient's own level of severity, (patients, 1), to their doses.
DOSES = {
    "random": lambda level, rng: rng.normal(3, 1, SHAPE),
    "rises at its own pace": lambda level, rng: (
        rng.gamma(2, 0.25, level.shape) * TIME + rng.gamma(2, 0.25, SHAPE)
    ),
    "titrated by arm": lambda level, rng: rng.integers(3, size=level.shape) * TIME / 2,
    "fixed by arm": lambda level, rng: rng.integers(2, size=level.shape) * np.full(VISITS, 3.0),
    "follows the level": lambda level, rng: 3 + 0.7 * level + rng.normal(0, 0.3, SHAPE),
}


def cohort(dosing, seed):
    """A unit of dose truly lowers the second outcome by 0.5. One visit in ten is missed."""
    rng = np.random.default_rng([seed, 9])
    level, late = rng.normal(size=(PATIENTS, 1)), rng.integers(1, 10, (PATIENTS, 1)) <= TIME
    dose = DOSES[dosing](level, rng)
    score = 2 * late + level - 0.5 * dose + rng.normal(0, 0.5, SHAPE)
    values = np.column_stack([2 * late.ravel() + rng.normal(size=score.size), score.ravel()])
    values[(rng.random(SHAPE) < 0.1 * (TIME > 0)).ravel()] = np.nan
    return sj.Cohort.of(
        values, [VISITS] * PATIENTS, covariates=pd.DataFrame({"dose": dose.ravel()})
    )


def followed(data, columns=slice(None)):
    return follows_outcomes(data, data.values[:, columns], data.covariates["dose"].to_numpy())


@pytest.mark.parametrize("dosing", ["random", "rises at its own pace", "titrated by arm"])
def test_a_drug_that_works_does_not_fire_it(dosing):
    found = [followed(cohort(dosing, seed), [1]).p_value for seed in range(100)]
    for level in (0.05, 0.5):
        assert stats.binomtest(int(np.less(found, level).sum()), 100, level).pvalue > 0.001


def test_it_names_the_outcome_whatever_the_units_and_gaps():
    data = cohort("follows the level", 0)
    found = followed(data)
    assert (found.column, found.correlation > 0.2, found.p_value < 1e-4) == (1, True, True)
    other = replace(data, values=1e6 * data.values, covariates=data.covariates * 1e-4)
    assert followed(other) == pytest.approx(found)
    data.values[::3, 1] = np.nan
    assert followed(data).p_value < LEVEL


def test_a_dose_that_never_changes_allows_no_test():
    assert np.isnan(followed(cohort("fixed by arm", 0)).p_value)


@pytest.mark.parametrize("states", [1, 2])
def test_the_report_warns_when_the_fit_has_the_wrong_sign(states):
    data = cohort("follows the level", 1)
    data = data.select(data.outcomes[1:])
    fit = sj.HMM(states, sj.Gaussian(shared="dose"), sj.Markov(progressive=True)).fit(
        data, starts=2
    )
    assert fit.params["shared"].item() > 0.3
    assert any("follows severity" in text for text in describe(fit.estimate, data).cautions)


def test_a_dose_on_the_moves_is_checked_and_given_in_readable_steps():
    data = cohort("follows the level", 1)
    data = replace(data, covariates=data.covariates * 300)
    fit = sj.HMM(2, sj.Gaussian(), sj.Markov(progressive=True, by="dose")).fit(data, starts=1)
    result = describe(fit.estimate, data)
    expected = np.exp(100 * fit.params["by"].values[0, 1, 0])
    assert result.ratios[["per", "estimate"]].iloc[0].tolist() == pytest.approx([100, expected])
    assert result.checks[1].fired
