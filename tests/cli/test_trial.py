"""`sojourn trial`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import sojourn as sj
from tests import trials

DIARIES = "trial t.csv --id id --time week --arm arm --control placebo --start 9 --no-spells"


def test_diaries_give_the_library_s_numbers_and_a_power_curve(sojourn):
    table = trials.diaries(0, patients=20).replace({"drug": "<b>=drug"})
    table.to_csv("t.csv", index=False, sep=";")
    run = sojourn(
        f"{DIARIES} --patients 20,40 --next-entry 8 --next-dropout 0.1 --trials 20 --jobs 1"
    )
    assert run.status == 0
    assert run.out.index("The estimand") < run.out.index("Primary result")
    own = sj.trial(table, arm="arm", control="placebo", start=9)
    assert np.allclose(pd.read_csv("t-report/effect.csv")["estimate"], own.effect["estimate"])
    power = own.power([20, 40], entry=8, dropout=0.1, trials=20, jobs=1)
    assert np.allclose(pd.read_csv("t-report/power.csv")["power"], power["power"])
    assert json.loads(Path("t-report/results.json").read_text())["sizing"]["entry"] == 8
    page = Path("t-report/report.html").read_text()
    assert "Patients an arm" in page
    assert "<b>=drug" not in page


def test_a_cohort_needs_no_further_option(sojourn):
    trials.visits(0, shift=3).to_csv("t.csv", index=False)
    run = sojourn("trial t.csv --id id --time month --arm arm --control placebo --start 3")
    assert "drug lowered score" in run.out
    assert len(pd.read_csv("t-report/means.csv")) == 12


def test_the_remedy_for_a_table_without_baseline_rows_works(sojourn, shared):
    words = "trial --id subject --time period --arm trt --control placebo --start 1"
    file = shared / "data/counts/epil_thall_vail.csv"
    assert "--baseline base" in sojourn(words, file).err
    assert "0.76 (0.55 to 1.05)" in sojourn(f"{words} --baseline base", file).out


def test_a_fault_in_the_next_trial_names_the_command_s_option(sojourn):
    trials.diaries(0, patients=20).to_csv("t.csv", index=False)
    for flag, value in (("--next-dropout", "15"), ("--patients", "many")):
        run = sojourn(DIARIES, flag, value)
        assert (run.status, flag in run.err) == (2, True)
    assert not Path("t-report").exists()
