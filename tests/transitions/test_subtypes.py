"""The mixture over paths, against sums over its subtypes and against simulation."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import linalg

import sojourn as sj
from sojourn.analysis.comparison.select import Scores, ranking
from sojourn.analysis.comparison.subtypes import against_one
from sojourn.inference.objective import Objective
from sojourn.report.cohort import cohort_page
from sojourn.report.subtypes import answers
from tests import reference
from tests.catalogue import CASES, simulated
from tests.report.records import Page, describe
from tests.test_contract import differences

# The subtypes differ in how many die before they reach state 2, and in where they go from it.
RATES = {(0, 1): 0.5, (0, 2): 0.1, (1, 2): 0.4, (2, 1): 0.2, (0, 3): 0.1, (1, 3): 0.05, (2, 3): 0.3}
ORDERS, SHARE, INITIAL = [(0, 1, 2), (0, 2, 1)], [0.3, 0.7], [0.8, 0.2, 0, 0]


def generator(order=None):
    rates = np.zeros((4, 4))
    for (source, to), rate in RATES.items():
        if order is None or to == 3 or order.index(to) == order.index(source) + 1:
            rates[source, to] = rate
    return rates - np.diag(rates.sum(axis=1))


@pytest.fixture(scope="module")
def crossing():
    moves = sj.ContinuousTime(subtypes="1-2-3, 1-3-2", death=4, death_code=999)
    return sj.HMM(4, sj.Poisson(), moves).given(
        rate=[1, 7, 20], intensity=generator(), initial=INITIAL, share=SHARE
    )


def test_stays_and_occupancy_weigh_the_subtypes_by_how_many_get_there(crossing):
    reach = np.array([0.2 + 0.8 * 0.5 / 0.6, 0.2 + 0.8 * 0.1 / 0.2 * 0.2 / 0.5]) * SHARE
    weights, leaving = reach / reach.sum(), np.array([0.45, 0.05])
    assert crossing.durations()["estimate"][1] == pytest.approx(weights @ (1 / leaving))
    lasting = crossing.sojourn(3).query("state == 2")["mean"]
    np.testing.assert_allclose(lasting, np.exp(-np.outer([1, 2, 3], leaving)) @ weights)
    each = [linalg.expm(2.5 * generator(order))[1] for order in ORDERS]
    found = crossing.occupancy([2.5]).query("`from` == 2")["estimate"]
    np.testing.assert_allclose(found, weights @ each, atol=1e-10)
    # Only the first subtype goes on from state 2 to state 3.
    onward = crossing.time_to(3).set_index("from").loc[2]
    assert onward["probability"] == pytest.approx(weights[0] * 0.4 / 0.45)
    assert onward["estimate"] == pytest.approx(1 / 0.45)
    lives = [np.linalg.solve(-generator(order)[:3, :3], np.ones(3))[0] for order in ORDERS]
    assert crossing.time_to(4)["estimate"][0] == pytest.approx(np.dot(SHARE, lives))


def test_the_paths_give_each_subtype_s_own_stays(crossing):
    table = crossing.paths()
    assert table["state"].tolist() == [1, 2, 3, 1, 3, 2]
    np.testing.assert_allclose(table["stay"], 1 / np.array([0.6, 0.45, 0.3, 0.2, 0.5, 0.05]))
    np.testing.assert_allclose(table["share"], np.repeat(SHARE, 3))


def test_simulated_deaths_come_at_the_mixture_s_times(crossing):
    frame = pd.DataFrame({"id": np.repeat(np.arange(4000), 2), "time": [0, 12] * 4000, "y": 1})
    like = sj.read(frame, id="id", time="time", outcomes=["y"], step=None)
    made = crossing.simulate(like=like, seed=0).to_frame()
    deaths = made["time"][made["true_state"] == 4]
    for time in (2, 5, 9):
        dead = [(INITIAL @ linalg.expm(time * generator(order)))[3] for order in ORDERS]
        assert (deaths <= time).sum() / 4000 == pytest.approx(np.dot(SHARE, dead), abs=0.02)


@pytest.mark.parametrize("name", ["subtypes", "subtypes until death"])
def test_each_patient_s_probabilities_equal_enumeration(name):
    case, frame = CASES[name], simulated(name, 6, 4)
    orders, chain = case.chain.args
    expected = []
    for _, own in frame.groupby("id", sort=False):

        def first_alone(p, rows, path):
            whole = reference.subtypes(orders, chain, p, rows, path)
            others = [order for order in orders[1:] if path[0] in order]
            if path[0] not in orders[0] or not others:
                return whole * (path[0] in orders[0])
            only = p | {"share": np.array([1.0, 0.0])}
            return p["share"][0] * reference.subtypes(orders, chain, only, rows, path)

        first = reference.joint(replace(case, chain=first_alone), own)[1].sum()
        expected.append(first / reference.joint(case, own)[1].sum())
    table = case.given.subtypes(case.read(frame))
    np.testing.assert_allclose(table["p_A"], expected, atol=1e-9)
    assert table["subtype"].tolist() == ["A" if chance > 0.5 else "B" for chance in expected]


@pytest.mark.parametrize(
    "moves",
    [
        sj.SemiMarkov(subtypes="1-2-3, 1-3-2", memory=4),
        sj.ContinuousTime(subtypes="1-2, 1-3", by="x"),
        sj.Markov(subtypes="1-2, 1-3", personal="1"),
    ],
    ids=["semi-markov", "covariates", "personal moves"],
)
def test_any_chain_can_be_wrapped(moves):
    data = CASES["subtypes"].read(simulated("subtypes", 8, 5))
    model = sj.HMM(3, sj.Poisson(), moves).bind(data)
    vector = model.pack(model.start(data, np.random.default_rng(0), 0))
    vector += np.random.default_rng(0).normal(0, 0.3, len(vector))
    objective, point = Objective(model, model.conform(data)), model.unpack(vector)
    expected = differences(lambda x: objective.evaluate(model.unpack(x)).value, vector, 1e-3)
    np.testing.assert_allclose(objective.gradient(objective.evaluate(point)), expected, atol=5e-3)
    given = sj.HMM(3, sj.Poisson(), moves).given(data, **point)
    np.testing.assert_allclose(given.occupancy([2]).groupby("from")["estimate"].sum(), 1)
    assert (given.paths().query("step == 1")["stay"] < np.inf).all()


def test_one_path_is_the_chain_with_those_moves_alone():
    data = CASES["subtypes"].read(simulated("subtypes", 20, 6))
    values = {"rate": [1, 7, 20], "initial": [0.5, 0.3, 0.2]}
    values["transition"] = [[0.7, 0, 0.3], [0, 1, 0], [0, 0.2, 0.8]]
    one = sj.HMM(3, sj.Poisson(), sj.Markov(subtypes="1-3-2")).given(**values, share=1)
    plain = sj.HMM(3, sj.Poisson(), sj.Markov(allowed="1-3, 3-2")).given(**values)
    pd.testing.assert_series_equal(one.score(data), plain.score(data))
    pd.testing.assert_frame_equal(one.forecast(data), plain.forecast(data))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"subtypes": 0}, "whole number"),
        ({"subtypes": True}, "whole number"),
        ({"subtypes": range(1, 4)}, "select"),
        ({"subtypes": "1-2-, 3"}, "paths such as"),
        ({"subtypes": "1-2-4"}, "keep to states 1 to 3"),
        ({"subtypes": "1-2-1-3"}, "none twice"),
        ({"subtypes": "1-2"}, "State 3 is on no path"),
        ({"subtypes": "1-2-3, 1-2-3"}, "same path"),
        ({"subtypes": "1-3-2", "progressive": True}, "the move 3-2"),
    ],
)
def test_paths_that_cannot_be_are_refused(options, words):
    data = CASES["subtypes"].read(simulated("subtypes", 8, 5))
    with pytest.raises(sj.ModelError, match=words):
        sj.HMM(3, sj.Poisson(), sj.Markov(**options)).fit(data)


def test_the_report_does_not_call_a_state_final_that_one_subtype_leaves():
    case = CASES["subtypes"]
    data = case.read(simulated("subtypes", 12, 4))
    text = Page(cohort_page(describe(case.given.estimate, data))).text
    assert text.count("Some subtypes leave it") == 2
    assert "It is never left" not in text


@pytest.mark.parametrize(
    ("single", "gains", "chosen"),
    [(0, (1.5, 1.5), 1), (0, (3, 3), 2), (0, (1.9, 2.1), 3), (-np.inf, (0, 0), 2)],
)
def test_subtypes_must_beat_one_path_by_two_standard_errors(single, gains, chosen):
    # Each has a mean of 0 and a standard error of 1.
    noise = np.sqrt(3) * np.array([[1, -1, 1, -1], [1, 1, -1, -1]])
    values = (np.array([single, 0, 0, 0.0]), *(noise + np.array(gains)[:, None]))
    scores = [Scores(each, True) for each in values]
    table = ranking(dict(enumerate(scores))).assign(subtypes=[1, 2, 3])
    table = against_one(table, scores, scores[:1])
    assert table["subtypes"][table["chosen"]].item() == chosen


@pytest.mark.parametrize(
    ("clear", "words"), [(False, "do not show that there are any"), (True, "may not be subtypes")]
)
def test_subtypes_are_not_claimed_until_one_path_and_own_levels_do_worse(clear, words):
    case = CASES["subtypes"]
    result = describe(case.given.estimate, case.read(simulated("subtypes", 12, 4)))
    assert next(answers(result)).lead.startswith("The model has 2 paths")
    selection = pd.DataFrame({"subtypes": [2], "chosen": True, "clear": clear})
    result = replace(result, subtypes=replace(result.subtypes, selection=selection))
    assert words in next(answers(result)).lead


def test_the_bootstrap_allows_for_not_knowing_which_subtype_parts_sooner():
    model = sj.HMM(3, sj.Gaussian(covariance="diagonal"), sj.Markov(subtypes="1-2, 1-3"))
    data = model.given(
        mean=[[0, 0], [8, 0], [0, 8]],
        covariance=[[1, 1]] * 3,
        transition=[[0.8, 0.1, 0.1], [0, 1, 0], [0, 0, 1]],
        initial=[1, 0, 0],
        share=[0.6, 0.4],
    ).simulate(patients=600, steps=4, seed=0)
    resampled, curved = (
        model.fit(data, jobs=1, **way).estimate.sets()[0]["share"][:, 0].std()
        for way in ({"bootstrap": 39}, {"intervals": "information"})
    )
    assert resampled == pytest.approx(curved, rel=0.3)


def test_a_patient_first_seen_later_than_anyone_fitted_is_not_forced_onto_a_path():
    moves = sj.ContinuousTime(subtypes="1-2-4, 1-3-4")
    model = sj.HMM(4, sj.Gaussian(covariance="diagonal"), moves)
    data = model.given(
        mean=[[0, 0], [6, 0], [0, 9], [6, 9]],
        covariance=[[1, 1]] * 4,
        intensity=[[-0.6, 0.3, 0.3, 0], [0, -0.3, 0, 0.3], [0, 0, -0.3, 0.3], [0, 0, 0, 0]],
        initial=[0.6, 0.2, 0.2, 0],
        share=[0.5, 0.5],
    ).simulate(patients=100, steps=5, seed=0)
    fit = model.fit(data, jobs=1, intervals="none")
    late = pd.DataFrame([[0, 0, 6.0, 9.0]], columns=["id", "time", *data.outcomes])
    late = sj.read(late, id="id", time="time")
    assert fit.decode(late)["state"].item() == 4
    share = fit.estimate.point["share"][0]
    assert fit.subtypes(late)["p_A"].item() == pytest.approx(share, abs=0.01)
