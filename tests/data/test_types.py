"""Each type's own counts."""

import numpy as np
import pandas as pd

from sojourn.data.ahead import extend
from sojourn.data.diary.read import read_diary
from tests.data.files import nan

DATES = ["2026-03-02", "2026-03-03", "2026-03-10", "2026-03-24"]


def assert_types(frame, expected):
    np.testing.assert_equal(frame.to_dict("list"), expected)


def test_a_log_keeps_the_count_of_each_type():
    log = {"date": DATES, "type": ["Tonic-clonic", "Focal", "tonic clonic", None]}
    diary = read_diary(log, end="2026-03-29", not_kept="2026-03-16..2026-03-22")
    assert_types(
        diary.types,
        {"Focal": [1, 0, nan, 0], "Tonic-clonic": [1, 1, nan, 0], "no type": [0, 0, nan, 1]},
    )
    assert diary.types_left_out is None
    assert extend(diary.head(1), 1).data.types["Focal"].fillna(-1).tolist() == [1, -1]
    focal = read_diary(log, types="focal")
    assert_types(focal.types, {"Focal": [1, 0, 0, 0]})
    assert_types(focal.types_left_out, {"Tonic-clonic": [1, 1, 0, 0]})


def test_a_users_own_wording_is_no_label():
    log = {"date": DATES, "type": ["absence", "seizure at Quill's", "rescue dose", "absence"]}
    diary = read_diary(log, types="absence,seizure*")
    assert_types(diary.types, {"absence": [1, 0, 0, 1], "other": [1, 0, 0, 0]})
    assert diary.types_left_out is None


def test_count_columns_are_types():
    table = pd.DataFrame({"week": [1, 2, 3], "focal": [4, nan, 0], "gtc": [1, 2, 0]})
    both = {"focal": [4, nan, 0], "gtc": [1, nan, 0]}
    assert_types(read_diary(table, count="focal,gtc").types, both)
    assert_types(read_diary(table.assign(total=[5, nan, 0])).types, both)
    assert list(read_diary(table, count="focal").types_left_out) == ["gtc"]
    assert read_diary({"week": [1, 2], "seizures": [0, 3]}).types is None


def test_rows_by_type_are_split():
    table = {"week": [1, 2, 1, 2], "type": ["tonic"] * 2 + ["atonic"] * 2, "n": [1, 0, 5, 2]}
    assert_types(read_diary(table, types="all").types, {"atonic": [5, 2], "tonic": [1, 0]})
