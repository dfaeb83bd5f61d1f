"""Exact times, terms that advance, tables of moves and states' labels, on made-up records."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate

import sojourn as sj
from sojourn.inference.objective import Objective

ILLNESS = [[-0.25, 0.2, 0.05], [0.1, -0.4, 0.3], [0, 0, 0]]
STAYS = pd.DataFrame(
    [
        ("a", "well", "ill", 0, 2),
        ("a", "ill", "dead", 2, 3),
        ("b", "well", None, 0, 4),
        ("c", "well", "ill", 1, 2),
        ("c", "ill", "well", 2, 5),
        ("c", "well", "dead", 5, 6),
    ],
    columns=["id", "from", "to", "start", "stop"],
)
NAMED = sj.Observed(labels=["well", "ill", "dead"])
# Moves over the time at risk: 8 in the first state, and 4 in the second.
RATES = [[-3 / 8, 2 / 8, 1 / 8], [1 / 4, -2 / 4, 1 / 4], [0, 0, 0]]


def read(frame):
    return sj.read(frame, id="id", time="time", outcomes="state")


def schedule(patients, seed=0):
    rng = np.random.default_rng(seed)
    time = np.cumsum(rng.uniform(1, 4, (patients, 4)), axis=1)
    age = time + rng.uniform(50, 80, (patients, 1))
    columns = {
        "time": time,
        "age": age,
        "watched": rng.integers(0, 2, time.shape),
        "state": 1 + 0 * age,
    }
    frame = pd.DataFrame({name: x.ravel() for name, x in columns.items()})
    return read(frame.assign(id=np.repeat(np.arange(patients), 4)))


def test_a_table_of_moves_gives_moves_over_time_at_risk(tmp_path):
    model = sj.HMM(3, NAMED, sj.ContinuousTime(death=3))
    STAYS.sample(frac=1, random_state=0).to_csv(tmp_path / "moves.csv", index=False)
    fit = model.fit(sj.read(tmp_path / "moves.csv", id="id"))
    assert fit.params["intensity"].values == pytest.approx(np.array(RATES), rel=1e-4)
    # A row for every move that could have been made, as survival software has it.
    long = STAYS.merge(pd.Series(["well", "ill", "dead"], name="could"), how="cross")
    long = long[long["from"] != long["could"]].assign(status=lambda x: (x["to"] == x["could"]) * 1)
    long = long.drop(columns="to").set_axis(
        ["id", "from", "Tstart", "Tstop", "to", "status"], axis=1
    )
    assert fit.score(sj.read(long, id="id")).sum() == pytest.approx(fit.log_likelihood)
    # Whole-numbered times are put on a grid, whose blank rows lie within the stays.
    gridded = read(fit.data.to_frame())
    assert not gridded.observed.all()
    assert fit.score(gridded).sum() == pytest.approx(fit.log_likelihood)
    assert fit.decode(gridded).query("id == 'c'")["state"].tolist() == [1, 2, 2, 2, 1, 3]
    ahead = fit.forecast(times=[2]).iloc[0]
    assert ahead["p_dead"] == pytest.approx(fit.occupancy([2])["estimate"][2], abs=0.1)
    with pytest.raises(sj.DataError, match="prevalence"):
        fit.check()


@pytest.mark.parametrize(
    ("names", "mark", "options"),
    [
        (("well", "ill", "dead"), "Censored", {}),
        ((0, 1, 2), "cens", {}),
        ((1, 2, 3), 0, {}),
        ((1, 2, 0), None, {}),
        ((1, 2, 3), 99, {"missing": 99}),
        ((1, 2, 3), 7, {"censored": 7}),
    ],
)
def test_an_unfinished_stay_is_time_at_risk_however_it_is_marked(tmp_path, names, mark, options):
    coded = dict(zip(("well", "ill", "dead"), names, strict=True))
    columns = {role: [coded.get(x, mark) for x in STAYS[role]] for role in ("from", "to")}
    STAYS.assign(**columns).to_csv(tmp_path / "moves.csv", index=False)
    data = sj.read(tmp_path / "moves.csv", id="id", **options)
    model = sj.HMM(3, sj.Observed(labels=names), sj.ContinuousTime(death=3))
    found = model.fit(data, intervals="none").params["intensity"].values
    assert found == pytest.approx(np.array(RATES), rel=1e-4)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("start", 2.5, "last stay ended"),
        ("from", "well", "last stay ended"),
        ("stop", 2, "not after"),
        ("start", np.nan, "'start or stop' is empty"),
    ],
)
def test_stays_that_do_not_join_are_named(column, value, message):
    frame = STAYS.astype({"start": float})
    frame.loc[1, column] = value
    with pytest.raises(sj.DataError, match=f"Row 2 .*{message}"):
        sj.read(frame, id="id")


def test_exact_times_need_states_that_are_seen():
    with pytest.raises(sj.ModelError, match="seen without error"):
        sj.HMM(2, sj.Gaussian(), sj.ContinuousTime(exact=True)).fit(schedule(5))


@pytest.mark.parametrize("exact", [True, "watched", False])
def test_simulation_and_fit_agree_with_terms_that_advance(exact):
    term, rows = "I((age - 70) / 10)", schedule(700)
    moves = sj.ContinuousTime(death=3, by=term, only={term: "1-3, 2-3"}, exact=exact)
    model, by = sj.HMM(3, sj.Observed(), moves), [[0, 0, 1.0], [0, 0, 0.5], [0, 0, 0]]
    rows.values[-1] = 3
    data = model.given(rows, intensity=ILLNESS, by=by).simulate(seed=1)
    found = model.fit(data).summary().query("lower < upper")
    truth = np.append(ILLNESS, by)[found.index]
    assert (np.abs(found["estimate"] - truth) < 0.9 * (found["upper"] - found["lower"])).all()


@pytest.mark.parametrize("exact", ["watched", False])
def test_the_gradient_with_pieces_and_personal_effects(exact):
    moves = sj.ContinuousTime(allowed="1-2", by="age + I(time >= 5)", personal="1", exact=exact)
    rows = schedule(12)
    rows.values[:, 0] += rows.times > 5 + rows.patient % 3
    model = sj.HMM(2, sj.Observed(), moves).bind(rows)
    objective, vector = Objective(model, rows), np.array([-2, 0.3, 0.2, -0.7])
    values = [
        objective.evaluate(model.unpack(vector + step)).value
        for step in 1e-3 * np.r_[np.eye(4), -np.eye(4)]
    ]
    gradient = objective.gradient(objective.evaluate(model.unpack(vector)))
    assert gradient == pytest.approx(np.subtract(values[:4], values[4:]) / 2e-3, abs=0.01)


def test_a_hazard_that_rises_with_age_is_gompertz():
    rows, level, slope = schedule(30), 2e-5, 0.1
    rows.values[rows.ends[::2] - 1] = 2
    model = sj.HMM(2, sj.Observed(), sj.ContinuousTime(death=2, by="age"))
    fit = model.given(rows, intensity=[[-level, level], [0, 0]], by=[[0, slope], [0, 0]])

    def survival(first, last):
        return np.exp(-level / slope * (np.exp(slope * last) - np.exp(slope * first)))

    first, last = (rows.covariates["age"].to_numpy()[at] for at in (rows.starts, rows.ends - 1))
    expected = np.log(survival(first, last)) + (np.log(level) + slope * last) * (
        rows.values[rows.ends - 1, 0] - 1
    )
    assert fit.score().to_numpy() == pytest.approx(expected, rel=1e-3)
    dead = fit.forecast(times=[10])["p_dead"].to_numpy()
    assert dead == pytest.approx(1 - survival(last, last + 10)[1::2], rel=1e-3)
    lived = integrate.quad(lambda age: survival(60, age), 60, 150)[0]
    assert fit.life_expectancy(at={"age": 60})["estimate"][0] == pytest.approx(lived, rel=1e-3)


def test_total_time_in_discrete_time():
    matrix = np.array([[0.7, 0.2, 0.1], [0.1, 0.6, 0.3], [0, 0, 1]])
    fit = sj.HMM(3, sj.Observed(), sj.Markov(death=3)).given(transition=matrix, initial=[1, 0, 0])
    expected = sum(np.linalg.matrix_power(matrix, power) for power in range(5))[:2]
    assert fit.time_in(5)["estimate"].to_numpy() == pytest.approx(expected.ravel())
    assert fit.life_expectancy()["estimate"].tolist() == pytest.approx(fit.time_to(3)["estimate"])


@pytest.mark.parametrize(
    "labels", [[0, 1, 2], ["well", "ill", "dead"], ["stage 1", "stage 2", "stage 3"]]
)
def test_states_by_any_name_give_one_fit(labels, tmp_path):
    moves = sj.ContinuousTime(death=3)
    truth = sj.HMM(3, sj.Observed(), moves).given(intensity=ILLNESS)
    frame = truth.simulate(like=schedule(60)).to_frame()
    plain = sj.HMM(3, sj.Observed(), moves).fit(read(frame), intervals="none")
    named = frame.assign(state=np.take(labels, frame["state"].astype(int) - 1))
    model = sj.HMM(3, sj.Observed(), moves)
    if "well" in labels:
        with pytest.raises(sj.DataError, match="Give their order"):
            model.fit(read(named))
        model = sj.HMM(3, NAMED, moves)
    model.fit(read(named), intervals="none").save(tmp_path / "model.nc")
    fit, few = sj.load(tmp_path / "model.nc"), frame["id"] == frame["id"].iloc[-1]
    assert fit.log_likelihood == pytest.approx(plain.log_likelihood)
    assert fit.score(read(named[few])).sum() == pytest.approx(plain.score().iloc[-1])
    assert fit.decode(read(named))["state"].tolist() == frame["state"].tolist()
    assert fit.forecast(read(named), 1)[f"p_{labels[1]}"].tolist() == pytest.approx(
        plain.forecast(steps=1)["p_2"]
    )
    assert set(fit.simulate(50, 9).to_frame()["state"]) == set(labels)
    assert f"1 is `{labels[0]}`" in " ".join(fit.notes)


@pytest.mark.parametrize("kind", [sj.Markov, sj.SemiMarkov, sj.ContinuousTime])
def test_covariates_on_the_first_state_and_on_misreadings(kind):
    blank = pd.DataFrame({"id": np.arange(2400) // 4, "time": np.arange(2400) % 4, "state": 1})
    rows = read(blank.assign(x=np.random.default_rng(0).normal(2, 1, 2400)))
    misread = sj.Observed(misclassified="1-2", by="x")
    model = sj.HMM(2, misread, kind(first_by="x", **{"memory": 3} if kind is sj.SemiMarkov else {}))
    truth = {"initial": [0.9, 0.1], "first_by": [0, 1], "misclassification": [[0.98, 0.02], [0, 1]]}
    truth["misclassification_by"] = [[0, 0.8], [0, 0]]
    moves = {
        "transition": [[0.9, 0.1], [0.1, 0.9]],
        "intensity": [[-0.1, 0.1], [0.1, -0.1]],
        "stay_size": [1, 1],
    }
    bound = model.bind(rows)
    given = model.given(rows, **truth, **{k: x for k, x in moves.items() if k in bound.layout})
    data, x = given.simulate(seed=2), rows.covariates["x"].to_numpy()[rows.starts]
    chance = 1 / (1 + 9 * np.exp(-x))
    assert given.decode(data, "predicted")["p_2"].to_numpy()[rows.starts] == pytest.approx(chance)
    started = data.covariates["true_state"].to_numpy()[rows.starts] - 1
    assert np.abs([np.mean(started - chance), np.mean((started - chance) * (x - 2))]).max() < 0.05
    objective, vector, steps = (
        Objective(bound, data),
        bound.pack(given.estimate.point),
        1e-5 * np.eye(bound.size),
    )
    above, below = (
        [objective.evaluate(bound.unpack(vector + s)).value for s in x] for x in (steps, -steps)
    )
    gradient = objective.gradient(objective.evaluate(given.estimate.point))
    assert gradient == pytest.approx(np.subtract(above, below) / 2e-5, abs=1e-3)
