import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sojourn as sj
from sojourn.analysis.prediction.backtest import calibration
from sojourn.analysis.prediction.moving_average import moving_average
from tests.diaries import diary, draw, spells

COUNTS = draw(spells())


@pytest.mark.parametrize("emission", [sj.NegativeBinomial(drift="car"), sj.Gaussian()])
def test_later_values_change_no_earlier_forecast(emission):
    altered = np.r_[COUNTS[:25], 300, COUNTS[26:40] + 9]
    first, second = (sj.backtest(sj.HMM(2, emission), diary(y)) for y in (COUNTS, altered))
    pd.testing.assert_frame_equal(first[first.week <= 25], second[second.week <= 25])
    forecast = ["mean", "q05", "q95"]
    assert first[first.week == 26][forecast].equals(second[second.week == 26][forecast])
    assert not first[first.week == 27][forecast].equals(second[second.week == 27][forecast])


def test_a_remission_is_learned_from_the_past_alone():
    counts, model = np.append(np.full(36, 50.0), np.zeros(14)), sj.HMM(2, sj.Poisson())
    whole, early = (sj.backtest(model, diary(counts[:end])) for end in (50, 42))
    assert whole["log_score"].tail(6).min() > np.log(0.5)
    assert np.allclose(whole["log_score"].head(len(early)), early["log_score"])


def test_the_right_model_is_calibrated_and_beats_the_moving_average():
    data = diary(draw(np.tile(spells(), 5)))
    right, wrong = (sj.backtest(sj.HMM(states, sj.Poisson()), data) for states in (2, 1))
    assert right.attrs["scores"]["gain_over_negative_binomial"] > 0.2
    assert right.attrs["scores"]["coverage"] == pytest.approx(0.9, abs=0.04)
    assert wrong.attrs["scores"]["coverage"] < 0.7
    assert calibration(right).eval("abs(observed - nominal)").max() < 0.07


def test_the_moving_average_is_of_the_thirteen_weeks_before_within_a_patient():
    counts = np.where(np.arange(60) == 20, np.nan, COUNTS + 1)
    found = moving_average(diary(counts, lengths=[40, 20]))
    own = [pd.Series(part).shift().rolling(13, 1).mean() for part in np.split(counts, [40])]
    np.testing.assert_allclose(found["average"], pd.concat(own))
    np.testing.assert_allclose(found["poisson_score"], stats.poisson.logpmf(counts, pd.concat(own)))


def test_stages_before_a_term_varies_are_named_and_left_out():
    data = diary(COUNTS, covariates=pd.DataFrame({"drug": 1.0 * (np.arange(60) >= 15)}))
    table = sj.backtest(sj.HMM(1, sj.Poisson(shared="drug")), data)
    assert table.week.min() == 22
    assert "`drug`" in table.attrs["notes"][0]


def test_a_cohort_is_forecast_patient_by_patient():
    table = sj.backtest(sj.HMM(2, sj.Poisson()), diary(COUNTS, lengths=[30, 5, 25]))
    assert table.groupby("patient").week.max().to_dict() == {1: 30, 2: 5, 3: 25}
    assert table.notna().all(axis=None)


def test_too_short_a_record_is_refused():
    with pytest.raises(sj.DataError, match="recorded periods"):
        sj.backtest(sj.HMM(1, sj.Poisson()), diary([1, 2, 3]))
