"""REDCap's exports, CDISC's tables, and logs with rows that are not seizures."""

import numpy as np
import pandas as pd
import pytest

from sojourn.data.diary.read import read_diary
from sojourn.data.visits.read import read
from tests.data.files import INPUTS, assert_counts, nan, refusal, says, write

LONGITUDINAL = """\
subject,redcap_event_name,redcap_repeat_instrument,redcap_repeat_instance,consent,age,seen,gait,\
grade,exam_complete
a,screening_arm_1,,,2023-12-01,61,,,,
a,baseline_arm_1,,,,,2024-01-08,1,,2
a,6_months_arm_1,,,,,2024-07-08,2,,2
a,6_months_arm_1,adverse,1,,,,,3,
a,6_months_arm_1,adverse,2,,,,,1,
a,year_1_arm_1,,,,,2025-01-08,4,,2
b,screening_arm_2,,,2023-12-09,70,,,,
b,baseline_arm_2,,,,,2024-02-08,3,,2
b,6_months_arm_2,,,,,,,,0
"""
LABELLED = """\
Record ID,Repeat Instrument,Repeat Instance,Age,Complete?,Date,Trigger (choice=Stress),Complete?
7,,,30,Complete,,,
7,Seizure Log,1,,,2024-01-02,Checked,Complete
7,Seizure Log,2,,,2024-01-03,Unchecked,Complete
7,Seizure Log,3,,,2024-01-16,Unchecked,Complete
"""


@pytest.mark.parametrize("absent", [None, "zero"])
@pytest.mark.parametrize("name", ["redcap_log", "redcap_checkbox"])
def test_a_forms_status_or_a_checkbox_is_no_count(name, absent):
    assert read_diary(INPUTS / f"{name}.csv", absent=absent).values.sum() == 30


def test_an_export_of_labels(tmp_path):
    assert_counts(read_diary(write(tmp_path, LABELLED)), [2, 0, 1])


def test_a_repeating_form_gets_the_records_other_forms_as_covariates():
    path = INPUTS / "redcap_repeat.csv"
    rows = pd.read_csv(path).assign(age=lambda own: own["age"].ffill()).dropna(subset="seizures")
    for cohort in read_diary(path), read(path, id="record_id", time="visit_date"):
        assert cohort.outcomes == ("seizures",)
        assert_counts(cohort, rows["seizures"])
        assert cohort.covariates["age"].tolist() == rows["age"].tolist()


def test_events_are_times():
    path = INPUTS / "redcap_events.csv"
    visits = read(path, id="record_id", time="redcap_event_name")
    assert (visits.outcomes, visits.clock.unit) == (("updrs",), "month")
    assert visits.times[visits.observed].tolist() == [0, 3, 6, 12] * 3
    assert visits.values[visits.observed, 0].tolist() == pd.read_csv(path)["updrs"].tolist()


@pytest.mark.parametrize("time", ["redcap_event_name", "seen"])
def test_forms_with_no_time_are_told_of_and_left_out(tmp_path, time):
    visits = read(write(tmp_path, LONGITUDINAL), time=time)
    assert (visits.outcomes, visits.clock.period) == (("gait",), "6-month period")
    assert visits.values[visits.observed, 0].tolist() == [1, 2, 4, 3]
    assert visits.covariates["age"][visits.observed].tolist() == [61, 61, 61, 70]
    says(visits.notes, "rows 5, 6")


@pytest.mark.parametrize("time", ["AVISITN", "AVISIT", None])
def test_each_test_becomes_an_outcome(time):
    path = INPUTS / "adam_bds.csv"
    expected = pd.read_csv(path).pivot(
        index=["USUBJID", "AVISITN"], columns="PARAMCD", values="AVAL"
    )
    visits = read(path, id="USUBJID", time=time)
    assert visits.outcomes == ("TREMOR", "GAIT", "WEIGHT")
    np.testing.assert_equal(visits.values, expected[list(visits.outcomes)].to_numpy())
    assert read(path, time=time, outcomes="gait").outcomes == ("GAIT",)


def test_imputed_repeated_and_unscheduled_results_are_left_out(tmp_path):
    text = """\
USUBJID,PARAMCD,AVISIT,AVISITN,AVAL,CHG,DTYPE,ANL01FL,TRTP
1,A,Baseline,0,5,,,Y,drug
1,B,Baseline,0,7,,,Y,drug
1,A,Week 4,4,9,4,,,drug
1,A,Week 4,4,6,1,,Y,drug
1,B,Week 4,4,7,0,LOCF,Y,drug
1,B,End of Treatment,99,7,0,,Y,drug
"""
    visits = read(write(tmp_path, text))
    np.testing.assert_equal(visits.values, [[5, 7], [6, nan]])
    assert visits.covariates["TRTP"].tolist() == ["drug", "drug"]
    says(visits.notes, "imputed", "ANL01FL", "row 7")


def test_an_sdtm_domain_with_a_result_in_words():
    table = {"USUBJID": "1", "QSSEQ": [1, 2, 3, 4], "QSTESTCD": ["GAIT", "AID"] * 2}
    table |= {"QSSTRESC": ["1", "cane", "3", "frame"], "QSSTRESN": [1, nan, 3, nan]}
    visits = read(table | {"VISITNUM": [1, 1, 2, 2]}, outcomes="GAIT,AID")
    assert visits.to_frame()[["GAIT", "AID"]].to_numpy().tolist() == [[1, "cane"], [3, "frame"]]


def test_a_total_is_never_added_to_its_parts():
    path = INPUTS / "adam_seizures.csv"
    totals = pd.read_csv(path).query("PARAMCD == 'TOTAL'")["AVAL"]
    for types in None, "all", "total", "*seizures":
        assert_counts(read_diary(path, types=types), totals)
    tests = {"t": [1] * 3 + [2] * 3, "test": ["a", "b", "sum"] * 2, "value": [1, 2, 3, 4, 1, 5]}
    assert read(tests, time="t").outcomes == ("a", "b")
    rows = {"week": [1, 1, 2, 2], "type": ["Tonic", "All seizures"] * 2, "n": [1, 5, 0, 0]}
    assert read_diary(rows).types.to_dict("list") == {"Tonic": [1, 0], "other": [4, 0]}
    says(refusal(read_diary, rows | {"n": [6, 5, 0, 0]}), "Row 2", "add up to more")
    columns = {"week": [1, 2], "focal seizures": [1, 2], "gtc seizures": [3, 0], "seizures": [4, 2]}
    assert_counts(read_diary(columns), [4, 2])


@pytest.mark.parametrize(
    ("name", "total", "rows"), [("false_alarm", 4, "rows 3, 4"), ("no_seizure_notes", 3, "3, 4, 7")]
)
def test_rows_that_deny_a_seizure_are_not_counted(name, total, rows):
    diary = read_diary(INPUTS / f"{name}.csv")
    assert diary.values.sum() == total
    says(diary.notes, rows)


@pytest.mark.parametrize(
    ("columns", "types"),
    [
        ({"deleted": [False, True, False]}, None),
        ({"CEOCCUR": ["Y", "N", None]}, None),
        ({"type": "tonic", "note": ["none for weeks", "False alarm!", None]}, None),
        ({"entry": ["seizure", "No seizures today", "big seizure"]}, "*seizure*"),
    ],
)
def test_other_ways_to_deny_one(columns, types):
    log = {"date": ["2026-03-02", "2026-03-10", "2026-03-21"]} | columns
    assert_counts(read_diary(log, types=types), [1, 0, 1])


def test_an_alarms_repeats_are_a_question_that_names_the_rows():
    says(refusal(read_diary, INPUTS / "alarm_bursts.csv"), "rows 2, 3, 4", "--same-within")
    times = pd.date_range("2026-03-02 08:00", periods=12, freq="31h")
    assert read_diary({"time": [*times, times[0] + pd.Timedelta("20s")]}).values.sum() == 13


def test_exports_that_were_saved_again_by_hand():
    repeat = pd.read_csv(INPUTS / "redcap_repeat.csv", dtype=str)
    resaved = repeat.assign(record_id=repeat["record_id"] + ".0").iloc[:, ::-1]
    diary = read_diary(resaved.rename(columns=lambda name: name.replace("_", " ").title()))
    assert (diary.ids.tolist(), diary.values.sum()) == (["1", "2", "3"], 39)
    tests = pd.read_csv(INPUTS / "adam_bds.csv")
    tests.loc[0, "PARAMCD"] = "Tremor."
    assert read(tests).outcomes == ("TREMOR", "GAIT", "WEIGHT")
    for first in 23376, 45292:  # from SAS, and from a spreadsheet
        diary = read_diary(
            {"USUBJID": 1, "PARAM": "Seizures", "ADT": [first, first + 1], "AVAL": 0}
        )
        assert diary.times[0] == np.datetime64("2024-01-01")
