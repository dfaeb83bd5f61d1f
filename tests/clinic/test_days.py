"""Cycles, clusters and freedom from seizures."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import sojourn as sj
from sojourn.analysis.clinic.freedom import freedom
from sojourn.analysis.clinic.rhythm import Noise, Rhythm, Series
from sojourn.analysis.clinic.timing import clusters, cycles
from sojourn.data.diary.days import Days
from sojourn.kernels.forward import log_likelihoods
from sojourn.report.care_words import freedom_answer
from tests.diaries import dated, diary, draw

INPUTS = Path(__file__).parent.parent / "faults" / "inputs"
DAY = np.arange(364)


def assess(data, **options):
    return sj.assess(data, paper=False, jobs=1, **options)


def found_in(data, menses=()):
    return cycles(data, Rhythm.of(data), np.array(menses, int))


def by_week(counts):
    return sj.read_diary(dated(counts, "D"), period="week")


def clustered(days, seed=0):
    rng, counts = np.random.default_rng(seed), [0]
    for _ in range(days):
        counts.append(rng.poisson(0.15 + 0.5 * counts[-1]))
    return np.array(counts[1:], float)


def test_the_ring_s_likelihood_is_the_sum_over_every_path_of_phases():
    counts = np.array([2, np.nan, 0, 1.0])
    series, noise = Series.of(Days(5, counts, counts)), Noise(0.3, 0.8, 0, 0)
    hidden = series.cycle(9.0, 0.25, 1.2)
    means = series.means(hidden.factors, 0.3)
    masses = np.nan_to_num(stats.nbinom.pmf(counts[:, None], 0.8, 0.8 / (0.8 + means)), nan=1)
    paths = np.array(list(product(range(12), repeat=4)))
    chances = hidden.matrix[paths[:, :-1], paths[:, 1:]].prod(axis=1) / 12
    exact = np.log(chances @ masses[np.arange(4), paths].prod(axis=1))
    ours = log_likelihoods(*series.under(hidden, noise))[0] - np.nansum(special.gammaln(counts + 1))
    assert ours == pytest.approx(exact)


def test_a_monthly_cycle_sets_the_coming_week_and_is_not_called_spells(tmp_path):
    data = sj.read_diary(INPUTS / "catamenial.csv", end="2025-12-28")
    found = assess(data)
    assert found.cycles["period"].tolist() == pytest.approx([28], abs=0.3)
    assert found.findings.outlook.seizure_free["probability"][0] <= 0.1
    assert not found.findings.established
    between_peaks = found.ensemble.of(data.head(102), found.ensemble.members, 0)
    assert between_peaks.outlook(data.head(102)).seizure_free["probability"][0] > 0.8


def test_a_cycle_shorter_than_two_weeks_is_found_in_a_log_shown_by_week():
    found = found_in(by_week(draw(0.3 * np.exp(np.cos(2 * np.pi * DAY / 11)), size=1)))
    assert found["period"].tolist() == pytest.approx([11], rel=0.03)
    assert found["peak"][0] == pytest.approx(11 - 363 % 11, abs=1.5) or found["peak"][0] < 1.5


def test_the_worst_day_of_the_week_is_named():
    found = found_in(by_week(draw(0.4 * np.exp(np.cos(2 * np.pi * (DAY - 5) / 7)))))
    assert (found["kind"].tolist(), round(found["peak"][0])) == (["weekly"], 5)


def test_seizures_that_follow_irregular_periods_are_linked_to_them():
    starts = np.cumsum(np.random.default_rng(1).integers(22, 38, 13)) - 20
    near = (abs(DAY[:, None] - starts) <= 2).any(axis=1)
    linked, apart = (diary(draw(mean), "day") for mean in (np.where(near, 1, 0.1), 0.25 + 0 * DAY))
    assert found_in(linked, starts + 1)["kind"].tolist() == ["menstrual"]
    assert found_in(apart, starts + 1).empty


def test_the_time_of_day_is_found_unless_it_is_a_default_or_even():
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, 60), "D")

    def peaks(hours):
        log = pd.DataFrame({"time": days + pd.to_timedelta(np.round(hours * 60), "min")})
        return found_in(sj.read_diary(log, same_within=0)).query("period == 1")["peak"].tolist()

    assert peaks(rng.normal(4, 2, 60) % 24) == pytest.approx([4], abs=1)
    assert peaks(rng.uniform(0, 24, 60)) == peaks(np.full(60, 12)) == []


def test_clusters_are_told_as_clusters_and_not_as_spells():
    counts = clustered(240)
    found = assess(diary(counts, "day")).findings
    assert found.comparison.query("states == 1")["weight"].sum() < 0.01
    assert not found.established
    assert found.care.clusters.established
    assert found.care.clusters.after_seizure == np.mean(counts[1:][counts[:-1] > 0] > 0)
    steady = diary(draw(np.full(364, 0.3), size=0.5), "day")
    assert not clusters(steady, Rhythm.of(steady)).established


def test_spells_of_days_are_not_taken_for_a_cycle_or_for_clusters():
    state = np.cumsum(np.random.default_rng(2).random(180) < 1 / 7) % 2
    assert Rhythm.of(diary(draw(6.0 * 4**state, size=10), "day")).probabilities[2] > 0.99


def test_free_days_count_every_type_and_no_unrecorded_day():
    log = pd.DataFrame({"date": ["2024-01-02", "2024-03-01"], "type": ["Absence", "Tonic-clonic"]})
    options = {"types": "absence", "not_kept": "2024-03-11..2024-03-20"}
    found = freedom(sj.read_diary(log, end="2024-03-31", **options))
    assert (found.days, found.unrecorded, found.exact) == (20, 10, True)
    assert freedom(sj.read_diary(log, **options)).days is None
    weeks = freedom(diary([3, 0, np.nan, 0]))
    assert (weeks.days, weeks.unrecorded, weeks.exact) == (14, 7, False)


@pytest.mark.parametrize(("gap", "required", "met"), [(30, 365, True), (150, 450, False)])
def test_the_rule_asks_for_a_year_or_three_of_the_longest_gap_before_the_change(gap, required, met):
    counts = np.zeros(1001)
    counts[[0, 200, 210, *range(580 - gap, 220, -10), 580, 600]] = 1
    found = freedom(diary(counts, "day"), [590])
    assert (found.days, found.longest_gap, found.required, found.met) == (400, gap, required, met)


def test_a_chance_that_rests_on_the_prior_is_withheld():
    def after(free_weeks):
        data = diary([1, 0, 0, 2, 0, 1] * 9 + [0] * free_weeks)
        return freedom(data).chances["probability"], str(freedom_answer(freedom(data), data))

    (active, _), (unsure, withheld), (settled, told) = map(after, (0, 12, 104))
    assert (active < 0.05).all()
    assert unsure.isna().all()
    assert "No chance of staying free is given" in withheld
    assert settled.between(0.6, 0.95).all()
    assert settled.is_monotonic_decreasing
    assert "stop in 5% of patients" in told


def test_a_gap_that_was_running_when_treatment_changed_counts_as_far_as_the_change():
    counts = np.zeros(800)
    counts[[0, 10, 20, 30, 330]] = 1
    found = freedom(diary(counts, "day"), [300])
    assert (found.days, found.longest_gap, found.met) == (469, 269, False)


def test_no_peak_is_dated_after_a_year_without_seizures():
    day = np.arange(900)
    rate = 0.3 * np.exp(1.5 * np.cos(2 * np.pi * day / 26)) * (day < 480)
    found = found_in(diary(np.random.default_rng(0).poisson(rate), "day"))
    assert found["kind"].tolist() == ["multi-day"]
    assert found["peak"].isna().all()
