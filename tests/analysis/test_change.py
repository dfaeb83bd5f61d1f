import datetime
from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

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


def test_the_posterior_is_the_prior_weighed_by_the_likelihood():
    counts, count = np.array([2, 7, 8, 1, 6, 2, 1, 2, 0, 5, 1, 1]), 400_000
    rng, after = np.random.default_rng(0), np.arange(12) >= 6
    two, moves, sloped = rng.random((3, count, 1)) < 0.5
    rates = rng.lognormal(np.log(counts.mean()), 1, (count, 2))
    rates, size = np.where(two, rates, rates[:, :1]), rng.exponential(0.5, (count, 1)) ** -2
    step, slope = rng.normal(0, 1.5, (count, 1)), 0.6 * sloped * rng.standard_cauchy((count, 1))
    odds, shift = rng.logistic(size=(count, 2)), moves * rng.normal(0, 1.5, (count, 2))
    # Intercepts are at the terms' means, and a move takes its terms from the week that it leaves.
    leaving = [special.expit(odds + shift * (side - after[:-1].mean())) for side in (0, 1)]
    first = rng.random((count, 1))
    mass = np.hstack([first, 1 - first])
    for week, (seen, side) in enumerate(zip(counts, after, strict=True)):
        trend = (slope * (week - 5.5) * 7 / 365.25).clip(-20, 20)
        mean = rates * np.exp(step * (side - 0.5) + trend)
        mass = mass * stats.nbinom.pmf(seen, size, size / (size + mean))
        moved = mass * leaving[int(side)]
        mass += moved[:, ::-1] - moved
    ceiling = 8 + 2 * 8**0.5 + counts.mean()
    earlier, later = (
        (np.minimum(rates * np.exp(step * side), ceiling) * own[:, ::-1]).sum(1) / own.sum(1)
        for side, own in zip((-0.5, 0.5), leaving, strict=True)
    )
    weights = np.nan_to_num(mass.sum(axis=1))
    levels = (0.025, 0.5, 0.975)
    expected = np.quantile(later / earlier, levels, weights=weights, method="inverted_cdf")
    found = sj.change(diary(counts), at=7)
    assert [found.lower, found.rate_ratio, found.upper] == pytest.approx(expected, rel=0.12)
    # Adapting to the draws that are weighed leaves the evidence for two states about 0.15 low.
    assert found.probability_spells == pytest.approx(weights @ two[:, 0] / weights.sum(), abs=0.06)


def test_an_unclear_verdict_says_what_it_rules_out_and_how_long_to_go_on():
    counts = draw(np.repeat([3.0, 1.5], [52, 52]), seed=2, size=6)
    early = sj.change(diary(counts[:58]), at=53)
    assert early.verdict == "unclear"
    assert f"rules out a fall of over {1 - early.lower:.0%}" in str(early)
    assert f"{early.more_periods} more weeks" in str(early)
    assert 0 < early.more_periods <= 46
    assert sj.change(diary(draw(np.full(104, 3.0))), at=53).more_periods == 0
