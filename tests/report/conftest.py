"""Results that several tests draw."""

import numpy as np
import pytest

import sojourn as sj
from tests.report.records import MARKUP, PRICE, describe, weekly


@pytest.fixture(scope="session")
def assessment():
    """The example diary, with a date at which nothing changed."""
    return sj.assess(sj.read_diary(sj.example_diary()), change="2024-07-01")


@pytest.fixture(scope="session")
def drifting():
    """A tenfold rise with no spells, and one count that cannot be right."""
    counts = np.random.default_rng(0).poisson(np.geomspace(2, 20, 60))
    counts[30] = 5000
    return sj.assess(weekly(counts), paper=False)


@pytest.fixture(scope="session")
def odd_names():
    """A personalized fit to ten patients, whose names and columns look like code."""
    frame = sj.example_cohort().query("patient <= 10")[
        ["patient", "month", "dose", "gait", "sleep"]
    ]
    frame["patient"] = frame["patient"].astype(str).replace({"3": MARKUP, "4": "x" * 120})
    frame = frame.rename(columns={"gait": MARKUP, "sleep": PRICE})
    data = sj.read(frame, id="patient", time="month", outcomes=[MARKUP, PRICE])
    emission = sj.Gaussian(covariance="diagonal", shared="dose", personal="1")
    return sj.HMM(2, emission).fit(data, starts=1, max_iter=5, tol=0)


@pytest.fixture(scope="session")
def cohort(odd_names):
    return describe(odd_names.estimate, odd_names.data)


@pytest.fixture(scope="session")
def wide_cohort():
    """Eight states and 59 outcomes."""
    data = sj.read(
        sj.simulate_parkinsons(40).frame,
        id="patient",
        time="month",
        covariates=["dose"],
        step=3,
    )
    model = sj.HMM(
        8, sj.Gaussian(covariance="diagonal", shared="dose"), sj.Markov(progressive=True)
    )
    return describe(model.fit(data, starts=1, max_iter=3, tol=0).estimate, data)
