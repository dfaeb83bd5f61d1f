"""Trials of diaries, from the table to the words."""

import numpy as np
import pandas as pd
import pytest

import sojourn as sj
from sojourn.analysis.trial.power import patients_needed
from sojourn.analysis.trial.variation import NextDiaries, Variation, fit_variation
from tests import trials

OPTIONS = {"arm": "arm", "control": "placebo", "start": 9, "spells": False}
NUMBERS = ["estimate", "lower", "upper", "p_value"]


def analysed(data, **options):
    return sj.trial(data, **OPTIONS | options)


@pytest.fixture(scope="module")
def table():
    return trials.diaries(0, entry=8, dropout=0.2)


@pytest.fixture(scope="module")
def result(table):
    return analysed(table)


def assert_same(one, other):
    assert list(one.effect["estimand"]) == list(other.effect["estimand"])
    assert np.allclose(one.effect[NUMBERS], other.effect[NUMBERS], atol=1e-6, equal_nan=True)
    assert one.arms["left_early"].equals(other.arms["left_early"])


def test_a_known_effect_is_found_and_worded_by_name(result):
    primary = result.effect.iloc[0]
    assert list(result.effect)[:5] == ["estimand", *NUMBERS]
    assert primary["estimand"] == "rate ratio"
    assert primary["lower"] < 0.7 < primary["upper"] < 1
    assert f"drug lowered the rate of seizures by {1 - primary['estimate']:.0%}" in str(result)


def test_the_estimand_is_stated_before_any_fitting(table):
    found = analysed(table)
    assert "12 weeks" in found.estimand["Variable"]
    assert "regression" not in vars(found.findings.diaries)


def dated(table):
    """Each patient starts on a day of their own."""
    first = pd.Timestamp("2024-01-01") + pd.to_timedelta(3 * table["id"], "D")
    date = first + pd.to_timedelta(7 * (table["week"] - 1), "D")
    dosed = (first + pd.Timedelta(weeks=8)).dt.strftime("%Y-%m-%d")
    return table.drop(columns="week").assign(date=date, first_dose=dosed)


def wide(table):
    columns = table.pivot(index=["id", "arm"], columns="week", values="seizures")
    return columns.add_prefix("seizures_week_").reset_index()


def daily(table):
    days = table.loc[table.index.repeat(7)]
    weekday = np.tile(np.arange(7), len(table))
    days = days.assign(
        day=7 * days["week"] + weekday - 6, seizures=days["seizures"] * (weekday == 3)
    )
    return days.drop(columns="week")


@pytest.mark.parametrize(
    ("form", "options"),
    [
        (sj.read_diary, {}),
        (lambda table: sj.read(table, id="id", time="week"), {}),
        (lambda table: table.sample(frac=1, random_state=0), {}),
        (lambda table: table.assign(week=table["week"] - 9), {"start": 0}),
        (lambda table: table.assign(arm=(table["arm"] == "drug") * 1), {"control": 0}),
        (lambda table: table.rename(columns={"arm": "Arm name"}), {"arm": "arm_name"}),
        (lambda table: table.assign(arm=table["arm"].mask(table["week"] == 1)), {}),
        (lambda table: table.assign(days=7), {"exposure": "days"}),
        (lambda table: sj.read_diary(table.rename(columns={"seizures": "value"})), {}),
        (lambda table: table.rename(columns={"seizures": "y"}), {}),
        (wide, {"id": "id"}),
        (dated, {}),
        (dated, {"start": "first_dose", "time": "date"}),
    ],
)
def test_the_same_trial_in_another_form_gives_the_same_answers(table, result, form, options):
    assert_same(analysed(form(table), **options), result)


def test_days_give_the_totals_of_weeks(table, result):
    found = analysed(daily(table), start=57)
    assert np.allclose(found.effect[NUMBERS][:4], result.effect[NUMBERS][:4])
    assert found.arms["left_early"].equals(result.arms["left_early"])


def logged(table):
    """A row for each seizure, and one without a date for a patient who had none."""
    rows = dated(table)
    last = rows.groupby("id")["date"].transform("max") + pd.Timedelta(days=6)
    rows = rows.assign(last_day=last, date=rows["date"] + pd.Timedelta(days=3, hours=9))
    log = rows.loc[rows.index.repeat(rows["seizures"].astype(int))]
    log = log.assign(date=log["date"] + pd.to_timedelta(log.groupby(level=0).cumcount() * 9, "min"))
    free = rows[~rows["id"].isin(log["id"])].drop_duplicates("id").assign(date=pd.NaT)
    return pd.concat([log, free]).drop(columns="seizures").assign(duration=60)


def test_a_log_of_seizures_gives_the_answers_of_its_counts(table, tmp_path):
    table = table.assign(seizures=table["seizures"] * (table["id"] != 5))
    logged(table).to_csv(tmp_path / "log.csv", index=False)
    stated = {"start": "first_dose", "end": "last_day", "baseline_length": 56}
    found, counted = analysed(tmp_path / "log.csv", **stated), analysed(table)
    assert np.allclose(found.effect[NUMBERS][:4], counted.effect[NUMBERS][:4])
    assert found.arms["left_early"].equals(counted.arms["left_early"])
    with pytest.raises(sj.DataError, match="last day of diary"):
        analysed(logged(table).drop(columns="duration"), start="first_dose", time="date")


def test_diaries_that_stop_at_their_last_seizure_are_refused(table, result):
    with pytest.raises(sj.DataError, match="stops at its last seizure"):
        analysed(table[table["seizures"] > 0], absent="zero")
    ends = table["week"].eq(1) | table["week"].eq(table.groupby("id")["week"].transform("max"))
    assert_same(analysed(table[ends | (table["seizures"] > 0)], absent="zero"), result)


def test_days_kept_are_not_passed_over_in_silence(table):
    found = analysed(table.assign(days_kept=7 - table["id"] % 3), time="week")
    assert "exposure='days_kept'" in str(found)


def totalled(table):
    base = table[table["week"] < 9].groupby("id")["seizures"].sum()
    later = table[table["week"] >= 9]
    return later.assign(base=later["id"].map(base))


def test_a_column_of_totals_is_a_baseline():
    table = trials.diaries(1, patients=80, ratios=(1, 0.7), weeks=16)
    found = analysed(totalled(table), baseline="base", baseline_length=8)
    assert_same(found, analysed(table))
    # Without its length the primary result stands, and what would be wrong is withheld.
    unknown = analysed(totalled(table), baseline="base")
    assert np.allclose(unknown.effect[NUMBERS][:1], found.effect[NUMBERS][:1])
    assert "50% responders" not in set(unknown.effect["estimand"])
    assert "baseline_length" in str(unknown)
    # A placebo effect may hide that the baseline was shorter.
    hidden = totalled(table).query("week <= 16")
    assert "50% responders" not in set(analysed(hidden, baseline="base").effect["estimand"])


def test_one_row_may_be_the_baseline_s_total(table, result):
    first = table[table["week"] < 9].groupby(["id", "arm"], as_index=False)["seizures"].sum()
    short = pd.concat([first.assign(week=8), table[table["week"] >= 9]])
    assert_same(analysed(short, baseline_length=8), result)
    assert "50% responders" not in set(analysed(short).effect["estimand"])


def test_a_patient_who_decides_the_ratio_is_named(table, result):
    wild = table["seizures"].mask((table["id"] == 2) & (table["week"] == 9), 5000)
    without = analysed(table[table["id"] != 2]).effect["estimate"][0]
    said = str(analysed(table.assign(seizures=wild)))
    assert "One patient, '2'," in said
    assert f"Without them the rate ratio is {without:.2f}" in said
    assert "One patient" not in str(result)


@pytest.mark.parametrize("count", [0, 3])
def test_counts_that_never_vary_show_no_effect(count):
    found = analysed(trials.diaries(0, patients=8).assign(seizures=count))
    assert not (found.effect["p_value"] < 0.05).any()
    assert "lowered" not in str(found)


def test_a_part_kept_period_is_not_a_quiet_one():
    table = trials.diaries(2, patients=150, ratios=(1, 1))
    part = (table["arm"] == "drug") & (table["week"] >= 9)
    fewer = np.random.default_rng(0).binomial(table["seizures"].astype(int), 3 / 7)
    whole = analysed(table).effect["estimate"][0]
    table = table.assign(seizures=table["seizures"].mask(part, fewer), days=np.where(part, 3, 7))
    assert analysed(table, exposure="days").effect["estimate"][0] == pytest.approx(whole, rel=0.08)


def test_drop_out_is_counted_by_arm_though_one_diary_runs_on(table, result):
    last = table.groupby("id").agg({"week": "max", "arm": "first"})
    left = (last["week"] < 20).groupby(last["arm"]).sum()[["placebo", "drug"]]
    assert list(result.arms["left_early"]) == list(left)
    longer = pd.concat([table, table[table["week"] == 20][:1].assign(week=21)])
    assert list(analysed(longer).arms["left_early"]) == list(left)
    assert_same(analysed(longer, end=20), result)


def test_jump_to_reference_dilutes_the_effect_by_the_time_that_is_lost():
    found = analysed(trials.diaries(3, patients=150, ratios=(1, 0.4), dropout=0.5))
    diaries, ratio = found.findings.diaries, found.effect["estimate"][0]
    lost = diaries.remaining[diaries.arms.arm == 1].mean() / 12
    table = found.sensitivity.set_index("assumption")
    assert table["estimate"]["missing at random"] == pytest.approx(ratio, abs=0.01)
    expected = (1 - lost) * ratio + lost
    assert table["estimate"]["jump to reference"] == pytest.approx(expected, abs=0.03)
    tipping = table.loc["tipping point"]
    assert np.allclose(tipping["estimate"], ratio * (1 - lost + lost * tipping["factor"]), rtol=0.1)
    held = tipping["upper"] < 1
    last, first = tipping["factor"][held].max(), tipping["factor"][~held].min()
    assert f"tips if their rate after leaving was between {last:g} and {first:g} times" in str(
        found
    )


def test_several_arms_share_one_five_percent():
    found = analysed(trials.diaries(4, ratios=(1, 0.9, 0.6)))
    primary = found.effect[:2]
    assert list(primary["estimand"]) == ["rate ratio"] * 2
    assert list(primary["arm"]) == ["drug", "high"]
    assert np.allclose(primary["p_adjusted"], primary["p_value"] * [1, 2])
    assert "Holm" in found.estimand["Multiplicity"]


def test_strata_are_adjusted_for():
    table = trials.diaries(5, patients=60, ratios=(1, 1))
    # One site has most of the drug's patients, and its counts treble in both arms.
    north = (table["id"] % 8 == 0) | ((table["arm"] == "drug") & (table["id"] % 8 != 1))
    table["seizures"] *= np.where(north & (table["week"] >= 9), 3, 1)
    table = table.assign(site=np.where(north, "north", "south"), region=north * 1)
    crude, adjusted = (analysed(table, strata=own).effect.iloc[0] for own in (None, "site,region"))
    assert adjusted["lower"] < 1 < adjusted["upper"]
    assert crude["lower"] > 1


@pytest.mark.parametrize(("control", "ratio"), [("placebo", 0), ("drug", np.inf)])
def test_an_arm_without_seizures_gets_a_safe_bound(tmp_path, control, ratio):
    table = trials.diaries(6, patients=12, ratios=(1, 0), dropout=0.2)
    found = analysed(table, control=control)
    row = found.effect.iloc[0]
    assert row["estimate"] == ratio
    assert row["p_value"] < 0.01
    # Poisson's exact bound for a count of 0 is 3.7.
    expected = table.query("arm == 'placebo' and week >= 9")["seizures"].sum()
    assert 3.7 / expected < min(row["upper"], 1 / max(row["lower"], 1e-9)) < 0.2
    found.report(tmp_path / "report.html")
    assert "There were none on drug" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("patient", [2, 3])
def test_one_wild_count_makes_no_effect(patient):
    table = trials.diaries(0, ratios=(1, 1), entry=8, dropout=0.1)
    wild = table["seizures"].mask((table["id"] == patient) & (table["week"] == 9), 99_000)
    found = analysed(table.assign(seizures=wild))
    for row in (found.effect.iloc[0], found.sensitivity.iloc[0]):
        assert row["lower"] < 1 < row["upper"]
        assert row["p_value"] > 0.05


def test_one_patient_who_is_not_helped_hides_no_cure():
    table = trials.diaries(0, ratios=(1, 0.004), entry=8)
    table.loc[(table["id"] == 1) & (table["week"] >= 9), "seizures"] = 2
    assert analysed(table).effect["upper"][0] < 0.5


def test_natural_variation_gives_the_responders_of_an_idle_drug():
    everyone = analysed(trials.diaries(7, patients=1500, ratios=(1, 1), entry=8))
    pilot = analysed(trials.diaries(8, patients=300, ratios=(1, 0.5), entry=8))
    assert pilot.natural_responders == pytest.approx(everyone.arms["responders"].mean(), abs=0.04)


TRUTH = Variation(mean=1.8, sd=1, clustering=1.5, noise=0.02, wander=0.05, placebo=0.8, length=8)


def next_trial(entry):
    pool = TRUTH.entrants(np.random.default_rng(0), entry, 8)
    return NextDiaries(TRUTH, pool, effect=1, baseline=8, length=12, dropout=0, reference=4)


def test_the_pilot_s_model_is_recovered_through_an_entry_criterion():
    diaries = next_trial(8).draw(np.random.default_rng(1), 300)
    found = fit_variation(diaries, 8)
    assert found.placebo == pytest.approx(0.8, abs=0.05)
    assert found.clustering == pytest.approx(1.5, rel=0.3)
    assert found.sd == pytest.approx(1, abs=0.25)


def test_an_entry_criterion_brings_regression_to_the_mean():
    drawn = (next_trial(entry).draw(np.random.default_rng(1), 5000) for entry in (0, 16))
    everyone, selected = (own.after.rate().mean() / own.before.rate().mean() for own in drawn)
    assert everyone == pytest.approx(0.8, abs=0.02)
    assert selected < 0.75


def test_power_is_that_of_fresh_trials(result):
    found = result.power(patients=[20, 40], effect=0.7, trials=150, jobs=1)
    assert list(found) == ["patients", "estimand", "power", "error"]
    assert set(found["estimand"]) == set(result.effect["estimand"])
    fresh = (analysed(trials.diaries(seed, 20, entry=8, dropout=0.2)) for seed in range(60))
    truth = np.mean([each.findings.diaries.rate_ratio(1).p_value < 0.05 for each in fresh])
    small, large = found[found["estimand"] == "rate ratio"]["power"]
    assert small == pytest.approx(truth, abs=0.2)
    assert large > small + 0.1


def test_without_an_effect_every_test_keeps_its_level(result):
    found = result.power(30, effect=1, trials=400, jobs=1).set_index("estimand")["power"]
    assert found.drop("seizure freedom").between(0.02, 0.085).all()


def test_patients_needed_follow_the_normal_formula():
    # At a standardised difference of 0.5, the textbook 63 an arm give 80%.
    curve = pd.DataFrame({"patients": [20, 100], "power": [0.3524, 0.9424]})
    assert patients_needed(curve, 0.8) == 63
    assert np.isnan(patients_needed(curve, 0.99))


@pytest.mark.slow
def test_fewer_bad_spells_are_told_from_lower_rates():
    found = analysed(trials.spells(0, (0.25, 1, 1), patients=80), spells=True)
    begins, _, within = found.spells.itertuples()
    assert begins.lower < 0.25 < begins.upper < 1
    assert within.lower < 1 < within.upper
    assert "Exploratory: Against placebo, drug seems to give fewer bad spells" in str(found)


@pytest.mark.parametrize(
    ("change", "options", "code"),
    [
        ({}, {"arm": None}, "no-arm"),
        ({}, {"arm": "group"}, "no-such-column"),
        ({}, {"control": "sugar"}, "no-control"),
        ({}, {"start": None}, "no-start"),
        ({}, {"start": 1}, "no-baseline"),
        ({}, {"start": 21}, "nothing-treated"),
        ({}, {"start": "soon"}, "bad-moment"),
        ({}, {"washout": 15}, "spare-option"),
        ({}, {"strata": "arm"}, "strata-are-arms"),
        ({}, {"min_baseline": 500}, "out-of-range"),
        ({"arm": "placebo"}, {}, "arm-count"),
        ({"arm": lambda own: own["arm"].mask(own["id"] == 3)}, {}, "blank-for-patient"),
        ({"arm": lambda own: own["arm"].mask(own["id"] == 3, "Drug")}, {}, "arm-spelling"),
        ({"arm": lambda own: own["arm"].mask(own["id"] == 3, "durg")}, {}, "small-arm"),
        (
            {"arm": lambda own: own["arm"].mask(own["week"] > 15, "drug")},
            {},
            "changes-within-patient",
        ),
        ({"age": lambda own: own["id"] // 2}, {"strata": "age"}, "many-strata"),
    ],
)
def test_what_cannot_be_analysed_is_refused(table, change, options, code):
    with pytest.raises(sj.DataError) as raised:
        analysed(table.assign(**change), **options)
    assert raised.value.code == code


@pytest.mark.parametrize(
    "options",
    [
        {"effect": 30},
        {"effect": -0.3},
        {"dropout": 15},
        {"patients": 2},
        {"length": 365},
        {"entry": -1},
    ],
)
def test_a_next_trial_in_the_wrong_units_is_refused(result, options):
    with pytest.raises(sj.DataError, match=next(iter(options))):
        result.power(**options)
