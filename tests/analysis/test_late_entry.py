"""A new patient may be first seen at a stage in which no fitted patient started."""

import pandas as pd

import sojourn as sj


def test_a_patient_who_joins_late_is_put_in_the_late_state_and_the_fitted_are_unchanged():
    model = sj.HMM(3, sj.Gaussian(), sj.Markov(progressive=True))
    moves = [[0.8, 0.2, 0], [0, 0.8, 0.2], [0, 0, 1]]
    truth = model.given(mean=[0, 4, 8], covariance=[1, 1, 1], transition=moves, initial=[1, 0, 0])
    data = truth.simulate(100, 10)
    fit = model.fit(data, start=truth)
    late = sj.read(pd.DataFrame({"time": [1], data.outcomes[0]: [8.5]}), time="time")
    assert fit.decode(late)["p_3"].item() > 0.99
    assert fit.forecast(late, steps=1)["mean"].item() > 7.5
    assert truth.decode(late)["p_1"].item() == 1
    pd.testing.assert_frame_equal(fit.decode(data.take(range(100))), fit.decode(), check_exact=True)
