"""The manual's tables of models say what the code does."""

import dataclasses
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sojourn as sj
from sojourn.model.chains.base import TransitionOptions
from sojourn.model.families.base import EmissionOptions
from sojourn.model.prepared import Prepared

PAGE = (Path(__file__).parents[1] / "docs" / "models.md").read_text()
ROWS = [line.strip("| ").split(" | ") for line in PAGE.splitlines() if line.startswith("| `")]
PIECES = {
    name: piece
    for name in dir(sj)
    if isinstance(piece := getattr(sj, name), type)
    and issubclass(piece, EmissionOptions | TransitionOptions)
}
ENGINES = {
    "fit": lambda model, data: model.fit(data, starts=1, max_iter=1, tol=0, intervals="none"),
    "sample": lambda model, data: model.sample(data, chains=1, draws=5, thin=1, warmup=5),
    "information": lambda model, data: model.fit(
        data, starts=1, max_iter=1, tol=0, intervals="information"
    ),
}
SUPPORT = [
    (row[0].strip("`"), row[1].strip("`"), engine, answer)
    for row in ROWS
    if row[-1] in ("yes", "no")
    for engine, answer in zip(ENGINES, row[2:], strict=True)
]


def data_for(emission, transitions):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(1, 3, (24, 3)), columns=["a", "b", "x"])
    frame["id"] = 0 if "drift" in emission and "personal" not in emission else np.arange(24) // 8
    frame["state"] = np.where((np.arange(24) == 23) & ("death" in transitions), 3, np.nan)
    frame.loc[frame["state"] == 3, ["a", "b"]] = np.nan
    outcomes = ["a", "b"] if emission.startswith("{") else ["a"]
    return sj.read(frame, id="id", outcomes=outcomes, known_state="state")


@pytest.mark.parametrize("name", PIECES)
def test_every_piece_is_listed_with_all_its_options(name):
    (row,) = (row for row in ROWS if row[0] == f"`{name}`")
    options = {field.name for field in dataclasses.fields(PIECES[name])}
    lead = "All also take" if issubclass(PIECES[name], TransitionOptions) else "All but `Observed`"
    common = "" if name == "Observed" else re.search(f"{lead}(.*)", PAGE)[1]
    assert set(re.findall(r"`(\w+)`", row[2] + common)) == options
    assert any(f"{name}(" in emission + transitions for emission, transitions, *_ in SUPPORT)


@pytest.mark.filterwarnings("ignore::sojourn.FitWarning")
@pytest.mark.parametrize(("emission", "transitions", "engine", "answer"), SUPPORT)
def test_each_combination_runs_or_is_refused_before_any_work(
    emission, transitions, engine, answer, monkeypatch
):
    def run():
        pieces = (eval(text, dict(PIECES)) for text in (emission, transitions))
        model = sj.HMM(2 + ("death" in transitions), *pieces)
        return ENGINES[engine](model, data_for(emission, transitions))

    if answer == "yes":
        assert np.isfinite(run().log_likelihood)
        return
    monkeypatch.setattr(Prepared, "__init__", lambda *_: pytest.fail("The work had begun."))
    with pytest.raises(sj.ModelError, match=r"sample\(\)|drift|personal"):
        run()
