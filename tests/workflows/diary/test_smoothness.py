"""Answers move smoothly with the counts. `studies.stability` tries the same on many more."""

import pytest

from studies.stability import moved_by_one_seizure, run_against_zeros


@pytest.mark.parametrize("seed", range(8))
def test_one_old_seizure_hardly_moves_the_chance_of_a_free_week_or_month(seed):
    assert moved_by_one_seizure(seed) <= 0.1


@pytest.mark.parametrize("seed", range(6))
def test_ending_in_seizures_never_forecasts_fewer_than_ending_in_zeros(seed):
    run, zeros = run_against_zeros(seed)
    assert run >= zeros
