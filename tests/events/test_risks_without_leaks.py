"""What must not reach a risk or a fit: the future, and times on another scale."""

import numpy as np
import pandas as pd
import pytest

import sojourn as sj
from sojourn.analysis.prediction.cox import last_values
from sojourn.terms.design import Terms
from studies import event_cohorts

VISITS, EVENTS = event_cohorts.smooth(40, 1, jitter=0)
MODEL = sj.HMM(1, sj.Gaussian(), sj.ContinuousTime())


def read(visits=VISITS, events=EVENTS, time="year"):
    return sj.read(visits, id="id", time=time, outcomes="score", events=events)


def test_times_from_another_origin_are_refused():
    aged = read(
        events=EVENTS.assign(time=EVENTS["time"] + VISITS.groupby("id")["age"].first()), time="age"
    )
    by_year, by_age = MODEL.fit(read()), MODEL.fit(aged)
    calendar = read(VISITS.assign(year=VISITS["year"] + 2010), None)
    for fit, data in ((by_year, aged), (by_year, calendar), (by_age, read())):
        with pytest.raises(sj.DataError, match="same moment"):
            fit.risk(data, within=3)
    long_followed = read(VISITS.assign(year=VISITS["year"] * 5), None)
    assert by_year.risk(long_followed, within=3)["probability"].between(0, 1).all()
    entered = VISITS.groupby("id")["age"].first()
    assert np.corrcoef(last_values(aged, Terms())[:, -1], entered)[0, 1] == pytest.approx(1)


def test_one_who_had_the_event_at_entry_has_no_risk_of_it():
    events = EVENTS.copy()
    events.loc[0, ["time", "event"]] = 0.0, "left"
    risks = MODEL.fit(read(events=events)).risk(within=1)
    assert set(risks["id"]) == set(range(1, 40))
    assert "Left out, as they had their event by entry: 1 patient." in risks.attrs["notes"]


def test_a_backtest_knows_no_event_to_come():
    visits, events = event_cohorts.staged(
        25, 3, years=5, jitter=0, leaving=np.array([0.05, 0.1, 0.2])
    )
    # Everyone who was seen to the end now has an event after it.
    later = events.assign(time=events["time"] + 0.2 * events["event"].isna(), event="left")
    tables = [sj.backtest(sj.HMM(2, sj.Gaussian()), read(visits, x)) for x in (events, later)]
    first = tables[0]["year"] == tables[0]["year"].min()
    pd.testing.assert_frame_equal(*(each[first] for each in tables))


def test_hazards_can_be_fixed_and_tested_but_not_against_a_model_without_events():
    data, model = read(), sj.HMM(1, sj.Gaussian(), fixed={"hazard_by": 0, "mean": 12})
    small, large = model.fit(data), sj.HMM(1, sj.Gaussian()).fit(data)
    assert small.params["hazard_by"].to_numpy() == pytest.approx(0, abs=1e-6)
    assert small.likelihood_ratio(large)["df"].item() == 3
    with pytest.raises(sj.ModelError, match="whether events count"):
        sj.HMM(1, sj.Gaussian(), hazards=False).fit(data).likelihood_ratio(large)
