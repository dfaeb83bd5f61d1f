import datetime
from dataclasses import replace

import numpy as np
import pytest

import sojourn as sj
from tests.diaries import dated, diary, draw, spells

HALVED = draw(np.repeat([20.0, 10.0], [52, 26]), size=30)


@pytest.mark.parametrize(
    ("counts", "at", "verdict", "ratio"),
    [(HALVED, 53, "fewer", 0.5), (HALVED[::-1], 27, "more", 2)],
)
def test_a_clear_step_is_found(counts, at, verdict, ratio):
    found = sj.change(diary(counts), at=at)
    assert found.verdict == verdict
    assert found.lower < ratio < found.upper
    assert found.rate_ratio == pytest.approx(ratio, rel=0.2)


@pytest.mark.parametrize(
    ("mean", "at"),
    [(spells(), 56), (30 * 3 ** (np.arange(78) / 156), 53), (np.zeros(78), 53)],
    ids=["a bad spell", "drift", "no seizures"],
)
def test_what_is_not_a_step_is_unclear(mean, at):
    assert sj.change(diary(draw(mean)), at=at).verdict == "unclear"


def test_fewer_hours_watched_are_not_fewer_seizures():
    data = diary(HALVED, exposure=np.repeat([16.0, 8.0], [52, 26]), exposure_name="hours")
    assert sj.change(data, at=53).rate_ratio == pytest.approx(1, abs=0.2)


def test_dates_match_numbers_and_a_straddling_week_is_left_out():
    data = sj.read_diary(dated(HALVED))
    monday = sj.change(data, at=datetime.date(2024, 12, 30))
    assert monday.rate_ratio == sj.change(diary(HALVED), at="53", jobs=1).rate_ratio
    wednesday = sj.change(data, at="2025-01-01", titration=3)
    assert (monday.before, monday.after, wednesday.before, wednesday.after) == (52, 26, 52, 22)


def test_titration_counts_for_nothing():
    altered = np.where((np.arange(78) >= 52) & (np.arange(78) < 56), 60, HALVED)
    first, second = (sj.change(diary(y), at=53, titration=4) for y in (HALVED, altered))
    assert first == second


def test_several_dates_each_stop_at_their_neighbours():
    first, second = sj.change(diary(draw(np.repeat([20.0, 5.0, 20.0], 30))), at=[61, 31])
    assert (first.verdict, second.verdict) == ("fewer", "more")
    assert (first.after, second.before) == (30, 30)


def test_a_verdict_says_which_later_weeks_it_leaves_out():
    result = sj.change(diary([9.0] * 20 + [3.0] * 52 + [20.0] * 30), at=21)
    assert result.verdict == "fewer"
    assert any("last 30 recorded" in note for note in result.notes)


def test_three_weeks_give_no_verdict():
    found = sj.change(diary(np.r_[HALVED[:52], 0, 0, 0]), at=53)
    assert found.verdict == "unclear"
    assert any("needs 4 weeks" in note for note in found.notes)


@pytest.mark.parametrize(
    ("data", "at", "message"),
    [
        (diary(HALVED), 200, "not inside the diary"),
        (diary(HALVED), 78, "needs 2 on each side"),
        (diary(HALVED), "2024-05-01", "periods are numbered"),
        (diary(HALVED), [], "must give the date"),
        (diary(HALVED, lengths=[40, 38]), 20, "patient="),
        (replace(diary(HALVED), end_known=False), 53, "end="),
    ],
)
def test_what_cannot_be_tested_is_refused(data, at, message):
    with pytest.raises(sj.DataError, match=message):
        sj.change(data, at=at)


def test_the_gamma_globulin_trial_shows_fewer_seizures_an_hour(shared):
    data = sj.read_diary(shared / "data/counts/seizures_ivig_140.csv", exposure="hours")
    assert sj.change(data, at=28).verdict == "fewer"
