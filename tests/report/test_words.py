import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sojourn.data.clock import Clock
from sojourn.report import words


@pytest.mark.parametrize(
    ("chance", "said"),
    [
        (0.7, "about 7 times in 10"),
        (0.12, "about 1 time in 10"),
        (0.04, "about 4 times in 100"),
        (0.96, "about 96 times in 100"),
        (0.0, "less than 1 time in 100"),
        (1.0, "more than 99 times in 100"),
    ],
)
def test_a_chance_is_a_natural_frequency(chance, said):
    assert words.frequency(chance) == said


@given(st.floats(0.01, 0.99))
def test_a_frequency_is_the_nearest_and_never_certain(chance):
    times, out_of = map(int, re.findall(r"\d+", words.frequency(chance)))
    assert 0 < times < out_of
    assert abs(times - chance * out_of) <= 0.5 + 1e-9


@given(st.floats(-1e12, 1e12, allow_subnormal=False))
def test_a_number_reads_back_to_two_figures(value):
    text = words.number(value).replace(",", "").replace("\N{MINUS SIGN}", "-")
    assert float(text) == pytest.approx(value, rel=0.051, abs=0)


def test_a_share_never_rounds_to_none_or_all():
    shares = (0, 0.001, 0.5, 0.999, 1, np.nan)
    assert [words.percent(share) for share in shares] == ["0%", "<1%", "50%", ">99%", "100%", ""]


@pytest.mark.parametrize(
    ("unit", "said"),
    [("day", "1 Feb 2024"), ("week", "the week of 1 Feb 2024"), ("month", "February 2024")],
)
def test_a_period_is_named_by_its_date(unit, said):
    assert words.period_at(Clock("date", 1, unit, True), np.datetime64("2024-02-01")) == said
