"""Simulated downloads in both of PPMI's layouts."""

import numpy as np
import pandas as pd
import pytest

from sojourn.clinical.ppmi import IN_CLINIC, REMOTE, read_ppmi
from sojourn.clinical.ppmi_files import PARTS
from sojourn.clinical.updrs import ITEMS
from tests.data.files import assert_same, nan, refusal, says

# PATNO, EVENT_ID, INFODT, the score off medication or untreated, and the score on it.
VISITS = [
    (3001, "SC", "12/2011", 4, None),
    (3001, "BL", "01/2012", 1, None),
    (3001, "V02", "07/2012", 3, 1),
    (3001, "V03", "10/2012", None, 2),
    (3001, "U01", "02/2013", 4, 3),
    (3002, "BL", "03/2012", 0, None),
    (3002, "V01", "06/2012", 101, None),
]
DRUGS = [
    (3001, "Sinemet", "08/2012", "", "975"),
    (3001, "Sinemet", "05/2012", "08/2012", "300"),
    (3001, "Pramipexole", "04/2012", "", "25"),
    (3001, "Pramipexole", "04/2012", "", "25"),
    (3001, "Entacapone", "10/2012", "10/2012", "LD x 0.33"),
    (3001, "Rasagiline", "09/2012", "02/2012", "100"),
]


def download(folder, old=False, drugs=DRUGS):
    folder.mkdir(exist_ok=True)
    for number, (part, items) in enumerate(PARTS.items()):
        rows = []
        for *keys, off, on in VISITS:
            exams = {"OFF": off, "ON": on} if part == "Part III" else {"": 2}
            for state, score in exams.items():
                form = {"PAG_NAME": "NUPDRS3A" if state == "ON" else "NUPDRS3"}
                if not old:
                    form = {"PDSTATE": state if on else "", "PDTRTMNT": int(bool(on))}
                visit = dict(zip(["PATNO", "EVENT_ID", "INFODT"], keys, strict=True))
                rows += [visit | form | dict.fromkeys(items, score)] * (score is not None)
        frame = pd.DataFrame(rows).rename(columns={"NP3RIGRL": "PN3RIGRL"} if old else {})
        frame.to_csv(folder / f"table{number}.csv", index=False)
    names = ["PATNO", "LEDTRT", "STARTDT", "STOPDT", "LEDD", "LEDDSTRMG", "LEDDOSE", "LEDDOSFRQ"]
    log = pd.DataFrame(drugs, columns=names[: len(drugs[0])])
    if old:
        log = log.rename(columns={"LEDTRT": "CMTRT"}).assign(DISMED=1)
        log.loc[len(log)] = [3002, "Aspirin", "01/2010", "", "", 0]
    log.to_csv(folder / "drugs.csv", index=False)
    (folder / "MDS-UPDRS_Part_III_ON_OFF.csv").write_text("PATNO,EVENT_ID,PDSTATE\n3001,BL,ON\n")
    status = "PATNO,ENROLL_CAT\n3001,PD\n3002,PD\n"
    (folder / "status.csv").write_text(status)
    return folder


def column(cohort, name):
    return cohort.to_frame()[name].tolist()


@pytest.mark.parametrize("old", [False, True])
def test_scores_months_and_doses(tmp_path, old):
    cohort = read_ppmi(download(tmp_path, old))
    assert (cohort.outcomes, cohort.ids.tolist()) == (ITEMS, ["3001", "3002"])
    assert column(cohort, "month") == [0, 3, 6, 9, 12, 0, 3]
    np.testing.assert_equal(column(cohort, "NP3RIGRL"), [1, nan, 3, nan, 4, 0, nan])
    np.testing.assert_equal(column(cohort, "NP1COG"), [2, nan, 2, 2, 2, 2, 2])
    np.testing.assert_allclose(column(cohort, "dose"), [0, 25, 325, 1321.75, 1000, 0, 0])
    says(cohort.notes, "off medication", "cohort 'PD'")


def test_both_layouts_agree_on_medication(tmp_path):
    old, new = (read_ppmi(download(tmp_path / str(o), o), exam="on") for o in (True, False))
    np.testing.assert_equal(column(new, "NP3GAIT"), [1, nan, 1, 2, 3, 0, nan])
    assert_same(old, new)


def test_controls_stay_out(tmp_path):
    (download(tmp_path) / "status.csv").unlink()
    for group in None, "PD":
        says(refusal(read_ppmi, tmp_path, participants=group), "controls", "status table")
    assert read_ppmi(tmp_path, participants="all").ids.tolist() == ["3001", "3002"]
    assert read_ppmi(tmp_path, participants="treated").ids.tolist() == ["3001"]
    status = "PATNO,COHORT_DEFINITION\n3001,Parkinson's Disease\n3002,Healthy Control\n"
    (tmp_path / "Participant_Status.csv").write_text(status)
    assert read_ppmi(tmp_path).ids.tolist() == ["3001"]
    for controls in "healthy control", [3002]:
        assert read_ppmi(tmp_path, participants=controls).ids.tolist() == ["3002"]
    says(refusal(read_ppmi, tmp_path, participants=[9]), "no visit")


@pytest.mark.parametrize("treated", [1.0, nan])
def test_a_treated_examination_of_unknown_state_is_not_taken_as_off(tmp_path, treated):
    path = download(tmp_path) / "table3.csv"
    table = pd.read_csv(path).astype({"PDTRTMNT": float})
    table.loc[table["EVENT_ID"] == "V03", ["PDSTATE", "PDTRTMNT"]] = ["", treated]
    table.to_csv(path, index=False)
    np.testing.assert_equal(column(read_ppmi(tmp_path), "NP3GAIT"), [1, nan, 3, nan, 4, 0, nan])


def test_a_new_dose_replaces_the_old_and_an_unknown_one_is_not_zero(tmp_path):
    drugs = [
        (3001, "Madopar", "04/2012", "07/2012", "300"),
        (3001, "Madopar", "07/2012", "", "400"),
        (3001, "Stalevo", "10/2012", "11/2012", "(100 + LD) x 0.5"),
        (3001, "Something new", "01/2013", "", ""),
    ]
    download(tmp_path, drugs=drugs)
    np.testing.assert_equal(column(read_ppmi(tmp_path), "dose")[:5], [0, 300, 400, 650, nan])
    assert column(read_ppmi(tmp_path, carry_dose=True), "dose")[4] == 650


SHARE = "LD x 0.33"


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([("Carbidopa/Levodopa/Entacapone", SHARE, 150, 1, 4)], 798),
        ([("Stalevo", "", 100, 1, 3), ("Sinemet", 200, 100, 1, 2)], 500 * 1.33),
        ([("Stalevo", SHARE, 100, 1, 3), ("Stalevo", SHARE, 200, 1, 1)], 500 * 1.33),
        ([("Stalevo", SHARE, 100, 1, 3), ("Stalevo", 300, 100, 1, 3)], 300 * 1.33),
        ([("Stalevo", SHARE, "", "", "")], nan),
        *[
            ([(brand, 300, "", "", ""), ("Entacapone", SHARE, 200, 1, 3)], 399)
            for brand in ("Dhivy", "Duopa", "Parcopa")
        ],
    ],
)
def test_all_levodopa_counts_once_beside_its_inhibitor(tmp_path, rows, expected):
    download(tmp_path, drugs=[(3001, drug, "01/2012", "", *rest) for drug, *rest in rows])
    np.testing.assert_allclose(column(read_ppmi(tmp_path), "dose")[0], expected)


@pytest.mark.parametrize("entry", ["2*150", "LD x 0.33 + len('a')", "-5"])
def test_a_dose_is_parsed_and_never_evaluated(tmp_path, entry):
    download(tmp_path, drugs=[(3001, "Sinemet", "04/2012", "", entry)])
    says(refusal(read_ppmi, tmp_path), "drugs.csv", "Row 2", entry)


def test_folders_that_cannot_be_read(tmp_path):
    says(refusal(read_ppmi, tmp_path), "MDS-UPDRS")
    table = download(tmp_path) / "table0.csv"
    table.write_text(table.read_text().replace(",2\n", ",7\n", 1))
    says(refusal(read_ppmi, tmp_path), "table0.csv", "Row 2", "'7'")
    (tmp_path / "copy.csv").write_text(table.read_text())
    says(refusal(read_ppmi, tmp_path), "'copy.csv' and 'table0.csv'")


def test_visit_codes():
    months = [IN_CLINIC[code] for code in ("V04", "V05", "V06", "V12", "V13", "V21")]
    assert months == [12, 18, 24, 60, 72, 168]
    assert (REMOTE["R01"], REMOTE["R13"]) == (6, 78)
