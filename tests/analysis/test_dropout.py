from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import sojourn as sj
from sojourn.analysis.checks import dropout as module
from sojourn.analysis.checks.dropout import dose_following, dropout
from sojourn.data.clock import Clock
from studies.cohort_checks import TRUTH, cohort, p_values


def test_with_fixed_states_it_is_the_log_rank_test(monkeypatch):
    rng = np.random.default_rng(0)
    group = np.arange(120) % 2
    lengths = np.minimum(rng.geometric(0.15 + 0.1 * group), 9)
    data = sj.Cohort.of(np.ones(lengths.sum()), lengths)
    filtered = np.eye(2)[group[data.patient]]
    expected = stats.logrank(lengths[group == 0], lengths[group == 1]).pvalue
    assert dropout(data, filtered).p_value == pytest.approx(expected, abs=0.015)
    monkeypatch.setattr(module, "SHUFFLED_ROWS", 0)
    assert dropout(data, filtered).p_value == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("leaving", ["at random", "more often with time", "when the study closes"])
def test_a_progressive_disease_alone_fires_neither_check(leaving):
    found = np.array(
        [p_values(cohort(80, leaving, "rises with time", n), TRUTH) for n in range(20)]
    )
    assert all(stats.kstest(column, "uniform").pvalue > 0.01 for column in found.T)


def test_both_fire_when_severity_decides():
    assert max(p_values(cohort(400, "when sick", "follows severity", 0), TRUTH)) < 0.001


@pytest.mark.parametrize(
    ("leaving", "fires"), [("when the study closes", False), ("when sick", True)]
)
def test_irregular_times(leaving, fires):
    data = cohort(400, leaving, "rises with time", 1)
    filtered = TRUTH.decode(data, "filtered").iloc[:, -3:].to_numpy()
    times = data.times + np.random.default_rng(0).uniform(-0.3, 0.3, len(data))
    test = dropout(replace(data, times=times, clock=Clock(step=None)), filtered)
    assert (test.p_value < 0.01) == fires


def test_a_modelled_death_is_no_drop_out():
    data = cohort(200, "when sick", "rises with time", 0)
    filtered = TRUTH.decode(data, "filtered").iloc[:, -3:].to_numpy()
    ended = np.isin(np.arange(len(data)), data.ends - 1)
    assert dropout(data, filtered, ended).table["last"].sum() == 0


def test_nothing_to_test_is_not_a_pass():
    data = sj.Cohort.of(np.ones(60), [3] * 20)
    filtered = np.random.default_rng(0).dirichlet([1, 1], 60)
    assert np.isnan(dropout(data, filtered).p_value)
    assert np.isnan(dose_following(data, filtered, 100.0 * data.position).p_value)
