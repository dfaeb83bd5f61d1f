"""Events as people hold them."""

import numpy as np
import pandas as pd
import pytest

import sojourn as sj

VISITS = pd.DataFrame(
    {"id": [1, 1, 1, 2, 2, 3, 3], "month": [0, 6, 12, 0, 6, 0, 6], "score": [1, 2, 4, 2, 3, 1, 1.5]}
)
EVENTS = pd.DataFrame({"id": [3, 1, 2], "time": [20, 14, 9], "event": [None, "death", "fall"]})


def read(visits=VISITS, **options):
    return sj.read(visits, id="id", time="month", **options)


def said(data):
    causes = [data.events.causes[at] if at >= 0 else None for at in data.events.cause]
    return data.outcomes, data.events.time.tolist(), causes


EXPECTED = (("score",), [14, 9, 20], ["death", "fall", None])


@pytest.mark.parametrize(
    "table",
    [
        EVENTS,
        EVENTS.rename(columns={"id": "Patient ID", "time": "Event month", "event": "Status"}),
        EVENTS.assign(event=["Censored", "death", "fall"], id=["3", "1", "2"]),
        EVENTS.assign(time=EVENTS["time"] / 12).rename(columns={"time": "years"}),
        pd.concat([EVENTS, pd.DataFrame({"id": [9], "time": [1]})]).assign(note="x"),
    ],
)
def test_a_row_a_patient(table, tmp_path):
    table.to_csv(tmp_path / "events.csv", index=False, sep=";")
    for source in (table, tmp_path / "events.csv"):
        outcomes, times, causes = said(read(events=source))
        assert (outcomes, np.round(times, 9).tolist(), causes) == EXPECTED


def test_columns_beside_the_visits_are_no_outcomes():
    beside = VISITS.merge(EVENTS.rename(columns={"time": "futime"}))
    assert said(read(beside, event="event", event_time="futime")) == EXPECTED
    beside.loc[1, "futime"] = 15
    with pytest.raises(sj.DataError, match=r"'futime' holds '15', but an earlier row"):
        read(beside, event="event", event_time="futime")
    with pytest.raises(sj.DataError, match="does not say when"):
        read(beside, event="event")


def test_a_status_on_the_row_at_which_it_came():
    data = read(VISITS.assign(fell=[0, 1, 1, 0, 0, 0, 1]), event="fell")
    assert said(data) == (("score",), [6, 6, 6], ["1", None, "1"])
    assert data.events.last_visit.tolist() == [0, np.inf, 0]


def test_drop_out_is_midway_to_the_first_missed_visit():
    assert said(read(dropout="1 year"))[1:] == ([12, 9, 9], [None, "drop-out", "drop-out"])
    with pytest.raises(sj.DataError, match="everyone left early"):
        read(dropout=100)


def test_a_visit_that_snaps_back_before_the_event_is_still_after_it():
    late = VISITS.assign(month=[0, 6, 14.5, 0, 6, 0, 6])
    assert read(late, events=EVENTS, step=6).events.last_visit.tolist() == [6, 6, np.inf]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (EVENTS.head(2), "no row for '2'"),
        (EVENTS.drop(columns="event"), "no column left to say what happened"),
        (pd.concat([EVENTS, EVENTS.tail(1)]), "one row for each patient"),
        (EVENTS.assign(time=[20, None, 9]), "that patient has an event"),
        (EVENTS.assign(event=[1, 2, 2]), "either might mean no event"),
        (EVENTS.drop(columns="event").assign(CNSR=[1, 0, 0]), "either might mean no event"),
        (EVENTS.assign(time=["2020-01-13"] * 3), "holds dates"),
        (EVENTS.assign(time=[-3, -4, 9]), "ends before the first visit"),
    ],
)
def test_what_is_ambiguous_is_refused(table, message):
    with pytest.raises(sj.DataError, match=message):
        read(events=table)


def test_the_stated_code_for_no_event():
    assert said(read(events=EVENTS.assign(event=[1, 2, 2]), censored=1))[2] == ["2", "2", None]


@pytest.mark.parametrize(
    ("column", "options"),
    [
        ({"alive": [1, 0, 0]}, {"censored": 1.0}),
        ({"censored": ["Yes", "No", "No"]}, {"censored": "yes"}),
        ({"event_free": [True, False, False]}, {"censored": True}),
        ({"status": [1, 2, 3]}, {"censored": 1}),
    ],
)
def test_a_code_that_may_mean_no_event_is_asked_for(column, options):
    table = EVENTS.drop(columns="event").assign(**column)
    with pytest.raises(sj.DataError, match="might mean no event"):
        read(events=table)
    assert read(events=table, **options).events.incident.tolist() == [True, True, False]


def test_a_stated_code_that_is_not_there_does_not_make_the_living_a_cause():
    with pytest.raises(sj.DataError, match="names none of them"):
        read(events=EVENTS.assign(event=["alive", "dead", "dead"]), censored=0)
    assert said(read(events=EVENTS.assign(event=["Completed", "death", "fall"]))) == EXPECTED


@pytest.mark.parametrize(
    ("name", "times"),
    [("time", [608, 426, 274]), ("time", [0.6, 1.2, 0.8]), ("age_in_years", [70, 81, 64])],
)
def test_times_on_another_scale_are_refused(name, times):
    table = EVENTS.drop(columns="time").assign(**{name: times})
    with pytest.raises(sj.DataError, match="different scales"):
        read(events=table)
    with pytest.raises(sj.DataError, match="different scales"):
        read(VISITS.merge(table), event="event", event_time=name)


def test_long_follow_up_in_a_stated_unit_is_believed():
    table = EVENTS.drop(columns="time").assign(years=[20, 14, 9])
    assert said(read(events=table))[1] == pytest.approx([168, 108, 240])
    assert not any("scales" in note for note in read(events=table).notes)
    assert any("scales" in note for note in read(events=EVENTS.assign(time=[60, 70, 80])).notes)


def test_rounding_does_not_put_a_visit_after_its_event():
    visits = VISITS.assign(month=[0, 6, 13, 0, 6, 0, 6])
    data = read(visits, events=EVENTS.drop(columns="time").assign(years=[2, 1.0833, 0.75]))
    assert (data.events.time[0], data.events.last_row[0]) == (13, 13)


def test_an_event_found_at_the_first_visit_came_before_the_time_at_risk():
    data = read(VISITS.assign(fell=[0, 0, 1, 1, 1, 0, 0]), event="fell")
    assert data.events.counts.tolist() == [1]
    assert "1 patient already had their event at entry, so it is not counted." in data.notes


def test_copies_of_the_events_beside_the_visits_are_no_outcomes():
    table = EVENTS.assign(event=[0, 1, 2]).rename(columns={"time": "futime"})
    assert read(VISITS.merge(table), events=table).outcomes == ("score",)


def test_an_age_with_a_blank_is_not_left_out_silently():
    aged = VISITS.assign(age=[60, None, 61, 70, 70.5, 80, 80.5])
    options = {"events": EVENTS, "outcomes": "score"}
    assert "risks will not use it" in read(aged, **options).notes[-1]
    assert "risks will not" not in read(aged, carry_forward="age", **options).notes[-1]


BESIDE = VISITS.merge(EVENTS.rename(columns={"time": "futime"}))


@pytest.mark.parametrize(
    ("code", "visits", "options", "remedy"),
    [
        ("no-event", BESIDE, {"event_time": "futime"}, {"event": "event"}),
        ("no-event-time", BESIDE, {"event": "event"}, {"event_time": "futime"}),
        ("no-event-column", VISITS, {"events": EVENTS.assign(status="x")}, {"event": "event"}),
    ],
)
def test_the_option_on_offer_gives_the_events(code, visits, options, remedy):
    with pytest.raises(sj.DataError) as caught:
        read(visits, **options)
    assert caught.value.code == code
    assert set(remedy) <= {option.name for option in caught.value.options}
    assert said(read(visits, **options | remedy)) == EXPECTED


def test_an_age_is_not_taken_to_be_in_years_unless_its_heading_says_so():
    bare, named = (
        sj.read(VISITS.rename(columns={"month": name}), id="id", time=name)
        for name in ("age", "age_years")
    )
    assert (bare.clock.unit, named.clock.unit) == (None, "year")
    assert [any("is not known" in note for note in x.notes) for x in (bare, named)] == [True, False]
