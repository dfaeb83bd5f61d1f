from itertools import groupby

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import sojourn as sj
from sojourn.analysis.checks.check import check, replicates
from sojourn.analysis.checks.discrepancies import discrepancies
from tests.diaries import diary, draw, spells

WEEK = np.arange(60)
HUMP = 2 + 8 * np.sin(np.pi * WEEK / 59)
STEADY = draw(np.full(60, 5.0))


def by_test(table):
    return table.set_index("test")


@pytest.mark.parametrize(
    ("test", "counts"),
    [
        ("maximum", np.where(WEEK == 9, 25, STEADY)),
        ("periods at the maximum", np.where(WEEK % 6 == 0, 11, np.minimum(STEADY, 7))),
        ("periods at the minimum", np.where(WEEK % 7 == 0, 0, STEADY)),
        ("curvature", draw(HUMP)),
        ("middle against ends", draw(HUMP)),
        ("dispersion", draw(np.full(60, 5.0), size=2)),
        ("dispersion", 5 + WEEK % 2),
        ("autocorrelation", np.sort(STEADY)),
        ("longest run of zeros", np.where(WEEK // 14 == 2, 0, draw(np.full(60, 1.2)))),
    ],
)
def test_each_check_fires_on_data_that_break_it(test, counts):
    fit = sj.HMM(1, sj.Poisson()).fit(diary(counts))
    assert by_test(check(fit.estimate, fit.data, copies=300)).fails[test]


def test_a_posterior_fails_with_too_few_states_and_passes_with_enough():
    data = diary(draw(spells()))
    one, two = (sj.HMM(k, sj.Poisson()).sample(data, draws=600, thin=3).check() for k in (1, 2))
    assert by_test(one).fails[["dispersion", "autocorrelation"]].all()
    assert not two.fails.any()


def test_p_value_of_the_maximum_is_the_exact_one():
    fit = sj.HMM(1, sj.Poisson()).given(rate=[5.0])
    exact = 1 - stats.poisson.cdf(STEADY.max() - 1, 5) ** 60
    assert by_test(fit.check(diary(STEADY))).p_value["maximum"] == pytest.approx(exact, abs=0.05)


@pytest.mark.parametrize(("states", "drift"), [(2, None), (1, "car")])
@pytest.mark.filterwarnings("ignore::sojourn.FitWarning")
def test_replicates_do_not_reuse_the_fitted_path_or_drift(states, drift):
    counts = draw(np.repeat([2.0, 12.0, 2.0], 15))
    counts[3] = np.nan
    fit = sj.HMM(states, sj.Poisson(drift=drift)).sample(diary(counts), draws=100, thin=1)
    copies = replicates(fit.estimate, fit.data, 200)[..., 0]
    assert (np.isnan(copies) == np.isnan(counts)).all()
    assert 0.3 < np.mean(copies[:, 15:30].mean(axis=1) > copies[:, 30:].mean(axis=1)) < 0.7


@given(
    st.lists(st.lists(st.sampled_from([0, 0, 1, 4, np.nan]), min_size=1), min_size=1, max_size=4)
)
def test_runs_and_lags_stay_within_a_patient(records):
    values = np.concatenate(records)
    data = sj.Cohort.of(values, [len(record) for record in records])
    found = discrepancies(data, 0, values[None], True)
    if np.isnan(values).all():
        assert not found
        return
    runs = [len(list(run)) for own in records for value, run in groupby(own) if value == 0]
    assert found["longest run of zeros"] == max(runs, default=0)
    centred = [np.array(own) - np.nanmean(values) for own in records]
    products = np.concatenate([own[1:] * own[:-1] for own in centred])
    if np.nanvar(values) > 0 and not np.isnan(products).all():
        assert found["autocorrelation"] == pytest.approx(np.nanmean(products) / np.nanvar(values))


def test_curvature_is_the_least_squares_coefficient():
    found = discrepancies(diary(HUMP), 0, HUMP[None], True)
    assert found["curvature"] == pytest.approx(np.polyfit(stats.zscore(WEEK), HUMP, 2)[0])
    outer = np.r_[HUMP[:20], HUMP[40:]]
    assert found["middle against ends"] == pytest.approx(HUMP[20:40].mean() - outer.mean())


def test_only_the_outcome_that_the_model_misses_fails():
    rng = np.random.default_rng(0)
    values = np.column_stack([rng.normal(size=200), np.repeat(rng.normal(size=20), 10)])
    fit = sj.HMM(1, sj.Gaussian()).fit(sj.Cohort.of(values, [10] * 20))
    table = check(fit.estimate, fit.data, copies=200).query("test == 'autocorrelation'")
    assert list(table.fails) == [False, True]
