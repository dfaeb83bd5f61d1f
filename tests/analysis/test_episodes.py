import numpy as np
import pytest

from sojourn.analysis.checks.episodes import episodes
from tests.diaries import diary

USUAL = [3, 0, 7, np.nan, 12, 5] * 10


@pytest.mark.parametrize(
    ("counts", "rows"),
    [
        (USUAL, []),
        ([*USUAL, 5000], [60]),
        ([999, *USUAL, 999], [0, 61]),
        ([0] * 50 + [15], []),
        ([*USUAL, *[900] * 8], []),
        ([1, 5000], []),
    ],
    ids=["usual", "one", "two", "a cluster", "a spell", "too few to tell"],
)
def test_only_a_few_counts_far_above_the_rest_are_episodes(counts, rows):
    assert list(episodes(diary(counts))) == rows


def test_a_long_watch_explains_a_high_count():
    data = diary([*USUAL, 500], exposure=np.r_[np.ones(60), 100])
    assert not len(episodes(data))
