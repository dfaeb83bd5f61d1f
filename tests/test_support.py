"""The manual's tables of models say what the code does."""

import dataclasses
import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sojourn as sj
from sojourn.model.chains.base import TransitionOptions
from sojourn.model.families.base import EmissionOptions
from sojourn.model.prepared import Prepared
from tests.test_every_analysis import run_everything

PAGE = (Path(__file__).parents[1] / "docs" / "models.md").read_text()
ROWS = [line.strip("| ").split(" | ") for line in PAGE.splitlines() if line.startswith("| `")]
PIECES = {
    name: piece
    for name in dir(sj)
    if isinstance(piece := getattr(sj, name), type)
    and issubclass(piece, EmissionOptions | TransitionOptions)
}
ENGINES = {
    "fit": lambda model, data: model.fit(data, starts=2, tol=1e-6, intervals="none", jobs=1),
    "sample": lambda model, data: model.sample(data, chains=1, draws=100, thin=1, warmup=100),
    "information": lambda model, data: model.fit(
        data, starts=2, tol=1e-6, intervals="information", jobs=1
    ),
}
SUPPORT = [
    (row[0].strip("`"), row[1].strip("`"), engine, answer)
    for row in ROWS
    if row[-1] in ("yes", "no")
    for engine, answer in zip(ENGINES, row[2:], strict=True)
]


def cells(wanted):
    return [cell for *cell, answer in SUPPORT if answer == wanted]


# True values by parameter, for whichever outcome and shape a model has it in.
TRUTH = {
    "rate": [1.5, 9.0],
    "mean": [0.0, 3.5],
    "location": [-2.5, 2.5],
    "cuts": [-3.0, -1.0, 1.0, 3.0],
    "probability": [[0.8, 0.15, 0.05], [0.1, 0.2, 0.7]],
    "misclassification": [[0.9, 0.1], [0.0, 1.0]],
    "covariance": 0.6,
    "scale": 0.7,
    "df": 5.0,
    "size": 6.0,
    "stay_size": 2.0,
    "zero": 0.15,
    "trend": [0.25, -0.1],
    "drift_sd": 0.08,
    "drift_rho": 0.8,
    "drift": 0.0,
    "shared": 0.3,
    "by_state": 0.3,
    "personal_sd": 0.4,
    "noise": 0.5,
    "pace": 0.05,
    "offset_sd": 0.5,
    "walk_sd": 0.1,
}


def model_for(emission, transitions):
    pieces = (eval(text, dict(PIECES)) for text in (emission, transitions))
    return sj.HMM(2 + ("death" in transitions), *pieces)


def true_chain(model):
    allowed, layout = np.ones((model.states,) * 2), model.layout
    if model.transition.progressive:
        allowed = np.triu(allowed)
    moves = np.array([[0, 0.12, 0.02], [0.18, 0, 0.06], [0, 0, 0]])[: model.states, : model.states]
    moves = moves * allowed
    rates = moves - np.diag(moves.sum(axis=1))
    chain = {"transition": rates + np.eye(model.states), "intensity": rates}
    chain |= {
        "initial": [0.6, 0.4, 0][: model.states],
        "by": 3 * moves,
        "move_sd": 0.8 * (moves > 0),
    }
    return {name: value for name, value in chain.items() if name in layout}


def true_values(model):
    values = true_chain(model)
    for name, parameter in model.parameters.items():
        if name not in values:
            value, shape = np.array(TRUTH[name]), parameter.shape
            by_state = value.ndim == 1 and "state" in parameter.axes
            value = value.reshape(-1, *[1] * (len(shape) - 1)) if by_state else value
            values[name] = (
                value.reshape(shape) if value.size == np.prod(shape) else value + np.zeros(shape)
            )
    return values


@cache
def simulated(emission, transitions, patients=60, visits=12):
    """A model, its true parameters, and data from them. A random drift gets one long record."""
    if '"ar1"' in emission or '"car"' in emission:
        patients, visits = 1, 2 * patients
    rng, model, rows = np.random.default_rng(0), model_for(emission, transitions), patients * visits
    categories = {"Ordinal": range(5), "Categorical": range(3)}.get(
        re.findall("[A-Z]\\w+", emission)[0], (1, 2)
    )
    frame = pd.DataFrame(rng.choice(categories, (rows, 2)), columns=["a", "b"], dtype=float)
    frame = frame.assign(
        id=np.arange(rows) // visits, x=rng.normal(size=rows).round(1), state=np.nan
    )
    if emission.startswith("Course"):  # values that pile up would be taken for bounds
        frame["a"] = rng.normal(size=rows)
    if "death" in transitions:
        frame.loc[rows - 1, ["a", "b", "state"]] = np.nan, np.nan, 3
    outcomes = ["a", "b"] if emission.startswith("{") else ["a"]
    design = sj.read(frame, id="id", outcomes=outcomes, known_state="state")
    truth = model.given(design, **true_values(model.bind(design)))
    return model, truth.estimate.point, truth.simulate(seed=1)


@pytest.mark.parametrize("name", PIECES)
def test_every_piece_is_listed_with_all_its_options(name):
    (row,) = (row for row in ROWS if row[0] == f"`{name}`")
    options = {field.name for field in dataclasses.fields(PIECES[name])}
    lead = "All also take" if issubclass(PIECES[name], TransitionOptions) else "`Course` also take"
    common = "" if name in ("Observed", "Course") else re.search(f"{lead}(.*)", PAGE)[1]
    assert set(re.findall(r"`(\w+)`", row[2] + common)) == options
    assert any(f"{name}(" in emission + transitions for emission, transitions, *_ in SUPPORT)


@pytest.mark.parametrize(("emission", "transitions", "engine"), cells("no"))
def test_a_refusal_gives_its_reason_before_any_work(emission, transitions, engine, monkeypatch):
    model, _, data = simulated(emission, transitions)
    monkeypatch.setattr(Prepared, "__init__", lambda *_: pytest.fail("The work had begun."))
    with pytest.raises(sj.ModelError, match=r"need sample\(\).*likeliest sd is often 0"):
        ENGINES[engine](model, data)


def test_few_combinations_are_refused():
    assert len(cells("no")) <= 8 < len(cells("yes")) / 10


@cache
def fitted(emission, transitions, engine):
    model, _, data = simulated(emission, transitions)
    return ENGINES[engine](model, data)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sojourn.FitWarning")
@pytest.mark.parametrize(("emission", "transitions", "engine"), cells("yes"))
def test_each_combination_recovers_the_truth_and_answers_everything(
    emission, transitions, engine, tmp_path
):
    _, truth, data = simulated(emission, transitions)
    fit = fitted(emission, transitions, engine)
    model = fit.estimate.model
    # A plain fit is held to the standard errors that the information gives it.
    errors = fitted(emission, transitions, "information" if engine == "fit" else engine).estimate
    sd = model.pack(errors.sets()[0]).std(axis=0)
    miss = np.abs(model.pack(fit.estimate.point) - model.pack(truth))
    for parameter, place in model.coordinates:
        # An estimate on a boundary, such as an sd of 0, has no standard error.
        bounded = np.abs(model.pack(fit.estimate.point)[place]) < 5
        if not parameter.random:
            assert (miss[place] < 4.5 * sd[place])[bounded].all(), parameter.name
    states = fit.decode()["state"].to_numpy() == data.covariates["true_state"].to_numpy()
    assert states.mean() > 0.8

    few = data.take(np.arange(min(data.patients, 8)))
    fit = replace(fit, data=few)
    run_everything(fit, few)
    assert np.isfinite(fit.forecast(steps=2)["mean"]).all()
    assert np.isfinite(fit.score()).all()
    assert len(fit.summary())
    assert len(fit.diagnose())
    if model.personal:
        assert fit.personal()["id"].nunique() == few.patients
    fit.save(tmp_path / "model.nc")
    pd.testing.assert_frame_equal(sj.load(tmp_path / "model.nc").decode(few), fit.decode())
