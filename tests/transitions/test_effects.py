"""Covariates on moves."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import sojourn as sj


def visits(**columns):
    return sj.read(pd.DataFrame(columns), time="time", outcomes=["state"])


def switching(by=1.0):
    model = sj.HMM(2, sj.Observed(), sj.Markov(by="x"))
    return model.given(transition=np.full((2, 2), 0.5), initial=[1, 0], by=[[0, by], [0, 0]])


def test_a_move_takes_the_covariates_of_the_row_that_it_leaves():
    data = visits(time=[1, 2], state=[1, 2], x=[2.0, np.nan])
    assert switching().score(data).item() == pytest.approx(np.log(special.expit(2)))


def test_covariates_are_carried_through_a_gap():
    data = visits(time=[1, 2, 4], state=[1, 1, 2], x=[0.0, 2.0, -5.0])
    leaving = special.expit(2)
    expected = 0.5 * (leaving * 0.5 + (1 - leaving) * leaving)
    assert switching().score(data).item() == pytest.approx(np.log(expected))


def test_a_blank_covariate_at_a_visit_is_an_error():
    with pytest.raises(sj.DataError, match=r"`x` is blank at row 2.*carry_forward"):
        switching().score(visits(time=[1, 2, 3], state=[1, 1, 2], x=[0.0, np.nan, 1.0]))


def test_future_covariates_drive_the_moves_after_them():
    data = visits(time=[1, 2], state=[1, 1], x=[0.0, 0.0])
    table = switching().forecast(data, steps=2, future={"x": 50.0})
    assert table["p_2"].tolist() == pytest.approx([0.5, 0.75])


def test_observed_states_give_the_odds_ratio_of_a_two_by_two_table():
    cells = {(0, 1): 40, (0, 2): 10, (1, 1): 20, (1, 2): 30}
    arms, ends = np.repeat(list(cells), list(cells.values()), axis=0).T
    frame = pd.DataFrame(
        {
            "id": np.repeat(np.arange(100), 2),
            "arm": np.repeat(np.where(arms, "drug", "control"), 2),
            "state": np.column_stack([np.ones(100), ends]).ravel(),
        }
    )
    model = sj.HMM(2, sj.Observed(), sj.Markov(progressive=True, by="arm"))
    fit = model.fit(
        sj.read(frame, id="id", outcomes=["state"]), intervals="information", priors=False
    )
    reach = 1.959964 * np.sqrt(sum(1 / count for count in cells.values()))
    ratio = fit.ratios().iloc[0]
    assert ratio["term"] == "arm[drug]"
    expected = 6 * np.exp([0, -reach, reach])
    assert ratio[["estimate", "lower", "upper"]].tolist() == pytest.approx(expected, rel=1e-4)
    assert fit.durations(at={"arm": "control"})["estimate"][0] == pytest.approx(5, rel=1e-4)
    with pytest.raises(sj.DataError, match="one value for each covariate of `by`: `arm`"):
        fit.durations(at={"age": 3})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"allowed": "1>2"}, "pairs of states"),
        ({"allowed": "1-4"}, "keep to states 1 to 3"),
        ({"allowed": [[0, 1], [1, 0]]}, "needs shape"),
        ({"by": "x", "equal": {"dose": "all"}}, "names `dose`, but the terms of `by` are: x"),
        ({"equal": {"x": "all"}}, "are: none"),
        ({"by": "x", "progressive": True, "only": {"x": "2-1"}}, "2-1, which is no allowed move"),
        ({"by": "x", "equal": "x"}, "must be a dict"),
    ],
)
def test_ill_formed_options_are_named(options, message):
    with pytest.raises(sj.ModelError, match=message):
        sj.Markov(**options).bind(None, 3)


def test_given_effects_must_keep_to_their_constraints():
    model = sj.HMM(2, sj.Observed(), sj.Markov(by="x", equal={"x": "all"}))
    with pytest.raises(sj.ModelError, match="the same for moves that `equal` ties"):
        model.given(transition=np.eye(2), initial=[1, 0], by=[[0, 1], [2, 0]])
