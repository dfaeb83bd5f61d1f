"""Subtypes through the command, from the visits to a prediction for new patients."""

import json

import pandas as pd
import pytest

import sojourn as sj
from sojourn.cli import main
from sojourn.cli.commands import app
from studies.subtypes import SCENARIOS, agreement, cohort
from tests.report.records import Page

COLUMNS = ["--id", "id", "--time", "years", "--jobs", "1"]


@pytest.mark.slow
def test_the_command_finds_two_orders_and_places_new_patients(tmp_path, capsys):
    frame, subtype, parted = cohort(1, *SCENARIOS["stages, two orders"], patients=100)
    frame.to_csv(tmp_path / "visits.csv", index=False)
    options = ["--states", "4", "--subtypes", "1-3", "--no-personal", "--bootstrap", "0"]
    out = tmp_path / "report"
    options += ["--out", str(out)]
    app(["fit", str(tmp_path / "visits.csv"), *COLUMNS, *options], standalone_mode=False)
    table, results = (
        pd.read_csv(out / "subtypes.csv"),
        json.loads((out / "results.json").read_bytes()),
    )
    assert results["headline"]["subtypes"] == 2
    assert agreement(table["subtype"][parted], subtype[parted]) > 0.95
    text = Page((out / "report.html").read_text("utf-8")).text
    assert "'motor' rises, then 'cognition' rises" in text
    assert "'cognition' rises, then 'motor' rises" in text
    assert "Each subtype's path" in text
    assert "leave the paths" not in text
    assert sj.load(out / "model.nc").plot.subtypes().get_title("left") == "Each subtype's path"

    new = {"id": [1, 1, 2], "years": [0, 1, 0], "motor": [0, 0.0, 0], "cognition": [0, 1.0, 0]}
    pd.DataFrame(new).to_csv(tmp_path / "new.csv", index=False)
    capsys.readouterr()
    files = [str(out / "model.nc"), str(tmp_path / "new.csv")]
    app(["predict", *files, "--jobs", "1", "--out", str(tmp_path / "new")], standalone_mode=False)
    said = " ".join(capsys.readouterr().out.split())
    second = table["subtype"][parted & subtype].mode()[0]
    assert f"Patient '1' is of subtype {second}" in said
    assert "Patient '2' cannot be placed yet" in said


@pytest.mark.parametrize("value", ["0", "3-1", "two", "9"])
def test_a_bad_number_is_refused(value, tmp_path, capsys):
    cohort(1, *SCENARIOS["stages, two orders"], patients=5)[0].to_csv(tmp_path / "v.csv")
    options = ["--subtypes", value, "--out", str(tmp_path / "out")]
    with pytest.raises(SystemExit):
        main(["fit", str(tmp_path / "v.csv"), *COLUMNS, *options])
    assert "--subtypes must be a number from 1 to 8" in capsys.readouterr().err
