"""Finding subtypes' paths, and choosing their number."""

import numpy as np
import pandas as pd
import pytest

import sojourn as sj
from sojourn.inference.optimise.orders import best_paths, records_of
from studies.subtypes import SCENARIOS, agreement, cohort


def records(paths, seed, skipping=(0.1,), patients=300):
    """Stretches of the paths, with states passed unseen and now and then mistaken."""
    rng, states, found = np.random.default_rng(seed), max(map(max, paths)) + 1, []
    for _ in range(patients):
        path = np.array(paths[rng.integers(len(paths))])
        path = path[rng.integers(len(path) // 2) :][: rng.integers(2, len(path) + 2)]
        path = path[rng.random(len(path)) > rng.choice(skipping)]
        path = np.where(rng.random(len(path)) < 0.02, rng.integers(states, size=len(path)), path)
        found += records_of(path, 0 * path)
    return found


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "paths",
    [
        ((0, 1, 3), (0, 2, 3)),
        ((0, 1, 2, 3), (0, 2, 1, 3)),
        ((0, 1, 2), (3, 4, 5)),
        ((0, 1, 2, 7), (0, 3, 4, 7), (0, 5, 6, 7)),
        ((3, 0, 4, 1, 2),),
    ],
    ids=["branching", "crossing", "apart", "three", "one"],
)
def test_the_true_paths_are_found_and_no_more(paths, seed):
    allowed = np.ones((max(map(max, paths)) + 1,) * 2, bool)
    found = best_paths(records(paths, seed), allowed, 4)
    assert found[len(paths) - 1 :] == [paths] * (5 - len(paths))
    assert all(len(each) <= count for count, each in enumerate(found, 1))


def test_patients_who_hurry_through_the_states_are_no_subtype():
    line = (tuple(range(7)),)
    hurried = records(line, 0, (0.0, 0.6), 1000) + [(0, 2, 4, 6)] * 200
    assert best_paths(hurried, np.ones((7, 7), bool), 3) == [line] * 3


def test_states_seen_without_error_are_all_on_their_paths():
    orders = [(1, 2, 4)] * 30 + [(1, 3, 3)] * 30 + [(1, 3, 4)]
    frame = pd.DataFrame({"id": np.arange(183) // 3, "time": [0, 1, 2] * 61, "y": np.ravel(orders)})
    data = sj.read(frame, id="id", time="time")
    fit = sj.HMM(4, sj.Observed(), sj.Markov(subtypes=2)).fit(data, starts=1, jobs=1)
    assert fit.paths()["state"].tolist() == [1, 2, 4, 1, 3, 4]
    assert fit.subtypes()["subtype"].tolist() == ["A"] * 30 + ["B"] * 31


def test_where_nobody_moves_there_is_one_path():
    assert best_paths([(0,), (1,)], np.ones((2, 2), bool), 2) in ([((0, 1),)] * 2, [((1, 0),)] * 2)


def read(scenario):
    frame, subtype, parted = cohort(0, *SCENARIOS[scenario], patients=120)
    return sj.read(frame, id="id", time="years"), subtype, parted


def model(**options):
    return sj.HMM(4, sj.Gaussian(covariance="diagonal"), sj.ContinuousTime(**options))


@pytest.mark.parametrize("scenario", ["stages, two orders", "smooth, two orders"])
def test_patients_whose_paths_have_parted_are_assigned_rightly(scenario):
    data, subtype, parted = read(scenario)
    fit = model(subtypes=2).fit(data, starts=3, tol=1e-5, intervals="none", jobs=1)
    assert agreement(fit.subtypes()["subtype"][parted], subtype[parted]) > 0.95
    again = model(subtypes=2).fit(data, start=fit, tol=1e-5, intervals="none", jobs=1)
    assert again.log_likelihood == pytest.approx(fit.log_likelihood, abs=0.1)


def test_a_fit_says_if_it_has_fewer_subtypes_than_were_asked_for():
    data = read("smooth, one order, paces differ")[0]
    with pytest.warns(sj.FitWarning, match="show only 1"):
        fit = model(subtypes=2).fit(data, starts=2, tol=1e-4, intervals="none", jobs=1)
    assert (fit.subtypes()["p_A"] > 1 - 1e-9).all()


def selected(scenario, **options):
    data = read(scenario)[0]
    return sj.select(model(), data, [4], subtypes=range(1, 4), folds=3, starts=2, **options)


@pytest.mark.parametrize(
    ("scenario", "count"), [("stages, two orders", 2), ("smooth, one order, paces differ", 1)]
)
def test_the_number_is_chosen_on_held_out_patients(scenario, count):
    assert selected(scenario, jobs=1).attrs == {"states": 4, "subtypes": count}
