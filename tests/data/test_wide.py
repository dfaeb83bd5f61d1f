"""Tables with a column for each time."""

import numpy as np
import pandas as pd
import pytest

from sojourn.data.diary.read import read_diary
from sojourn.data.visits.read import read
from tests.data.files import assert_counts, assert_same, nan, refusal, says, write


@pytest.mark.parametrize(
    "names",
    [
        "Week 1,Week 2,Week 3,Week 5",
        "w1,w2,w3,w5",
        "1,2,3,5",
        "seizures_wk01,seizures_wk02,seizures_wk03,seizures_wk05",
        "2026-03-02,2026-03-09,2026-03-16,2026-03-30",
    ],
)
def test_a_wide_diary(tmp_path, names):
    diary = read_diary(write(tmp_path, f"patient,{names}\nB,4,,0,1\nA,7,8,9,2\n"))
    assert_counts(diary, [7, 8, 9, nan, 2, 4, nan, 0, nan, 1])
    assert (diary.ids.tolist(), diary.outcomes) == (["A", "B"], ("seizures",))


def test_a_bad_cell_names_the_column_that_the_user_sees(tmp_path):
    path = write(tmp_path, "patient,week 1,week 2\nB,4,1\nA,7,lots\n")
    says(refusal(read_diary, path), "Row 3", "'week 2'", "'lots'")


@pytest.mark.parametrize("pattern", ["{0}_{1}", "{0}_m{1}", "month{1} {0}"])
def test_wide_visits_equal_long_ones(pattern):
    long = pd.DataFrame(
        {"id": [1, 1, 2, 2], "month": [0, 6] * 2, "sex": list("ffmm"), "gait": [1, 2, 3, 4]}
    ).assign(tremor=[5, nan, 7, 8])
    wide = long.pivot(index=["id", "sex"], columns="month")
    wide.columns = [pattern.format(*pair) for pair in wide.columns]
    options = {"id": "id", "time": "month"}
    assert_same(read(wide, layout="wide", **options), read(long, **options))


@pytest.mark.parametrize("stem", ["y", "item_", "V", "m"])
def test_numbered_outcomes_are_not_taken_for_times(stem):
    frame = pd.DataFrame(np.ones((3, 5)), columns=[f"{stem}{n}" for n in range(1, 6)])
    assert read(frame).values.shape == (3, 5)


@pytest.mark.parametrize("pattern", ["score.{}m", "score_{}_months", "{}mo score"])
def test_a_unit_after_the_number_and_a_baseline(pattern):
    wide = {"id": [1, 2], "score.pre": [9, 8]} | {pattern.format(at): [at, 0] for at in (2, 4, 6)}
    visits = read(wide, id="id")
    assert (visits.outcomes, visits.clock.period) == (("score",), "2-month period")
    assert_counts(visits, [9, 2, 4, 6, 8, 0, 0, 0])


def test_a_trial_with_a_row_for_each_patient_is_not_one_diary(shared):
    long = pd.read_csv(shared / "data" / "counts" / "epil_thall_vail.csv")
    wide = long.pivot(index=["subject", "trt"], columns="period", values="y").add_prefix("y")
    assert_counts(read_diary(wide), long["y"])
    says(refusal(read_diary, wide.reset_index(drop=True)), "--layout wide")
