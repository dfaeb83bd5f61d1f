import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sojourn as sj
from sojourn.analysis.prediction.ensemble import Ensemble
from sojourn.inference.sample.plan import Sampling
from sojourn.workflows.diary import analyses, headline
from tests.diaries import dated, diary, draw, spells

COUNTS = np.where(np.arange(60) == 10, np.nan, draw(spells()))
STEADY = draw(np.full(52, 4.0), seed=1, size=2)


def quick(data, **options):
    assessment = sj.assess(data, paper=False, **options)
    json.dumps(assessment.results(), allow_nan=False)
    return assessment


@pytest.fixture(scope="module")
def switching():
    return sj.assess(sj.read_diary(dated(COUNTS)), change="2024-07-01")


@pytest.fixture(scope="module")
def steady():
    return quick(diary(STEADY))


def test_spells_are_found_with_their_rates_and_the_present_one(switching):
    found = switching.findings
    assert (found.established, switching.states, found.drift, found.cautions) == (True, 2, None, ())
    by_true_state = pd.Series(COUNTS).groupby(spells()).mean().tolist()
    assert found.spells.rate.tolist() == pytest.approx(by_true_state, rel=0.05)
    assert (found.headline.decoded.state == 1 + (spells() > 5)).mean() > 0.9
    assert found.present.state == 2
    assert found.record.scores["gain_over_poisson"] > 0.5
    assert found.changes[0].verdict == "unclear"


def test_the_papers_analyses_agree_and_converge(switching):
    assert list(switching.analyses) == ["EM", "log-normal", "Poisson-gamma"]
    assert switching.agree
    assert switching.findings.converged
    assert switching.findings.criteria.bic.idxmin() == 1


def test_analyses_that_differ_do_not_agree(switching):
    em, *others = switching.findings.paper
    moved = replace(em, parameters=em.parameters.assign(estimate=em.parameters.estimate * 2))
    table = analyses.agreement((moved, *others))
    assert not table.agrees[table.analysis == "EM"].any()


def test_results_are_strict_json_and_match_the_forecast(switching):
    results = json.loads(json.dumps(switching.results(), allow_nan=False))
    expected = {"patients": 1, "periods": 60, "missing": 1, "total": np.nansum(COUNTS)}
    assert results["data"].items() >= expected.items()
    assert results["headline"]["rates"] == switching.findings.spells.rate.tolist()
    assert [row["mean"] for row in results["headline"]["forecast"]] == list(
        switching.forecast()["mean"]
    )
    assert set(switching.tables()["estimates"].analysis) == {"headline", *switching.analyses}


def test_the_report_is_written(switching, tmp_path):
    switching.report(tmp_path / "report.html")
    assert "<svg" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_newer_weeks_move_the_forecast_to_the_new_spell(switching):
    calmer = switching.forecast(sj.read_diary(dated(np.r_[COUNTS, 1, 0, 2])), steps=1)
    assert calmer["mean"][0] < 4 < 6 < switching.forecast(steps=1)["mean"][0]
    assert calmer.date[0] == pd.Timestamp("2024-01-01") + pd.Timedelta(weeks=63)
    with pytest.raises(sj.DataError, match="whole diary"):
        switching.forecast(sj.read_diary(dated(COUNTS, start="2025-01-06")))


def test_overdispersion_is_not_taken_for_states(steady):
    assert steady.findings.headline.name == "1 state, negative binomial"
    assert (steady.findings.established, steady.findings.present) == (False, None)


def test_a_level_never_seen_before_is_followed_without_refitting(steady):
    longer = diary(np.r_[STEADY, draw(np.geomspace(4, 25, 60), size=2)])
    assert steady.forecast(longer, steps=1)["mean"][0] == pytest.approx(22, rel=0.4)


def test_the_number_of_cores_changes_nothing(steady):
    assert quick(diary(STEADY), jobs=1).results() == steady.results()


def test_a_tenfold_creep_is_drift_and_the_forecast_follows_it():
    found = quick(diary(draw(np.geomspace(2, 20, 156), size=15))).findings
    assert (found.states, found.drift.wins) == (1, True)
    assert found.drift.lower < 10 < found.drift.upper
    assert found.outlook.forecast["mean"][0] == pytest.approx(20, rel=0.25)


@pytest.mark.parametrize(
    ("counts", "support"),
    [
        ([3, 0, 9, 12, 1, 0], "short"),
        ([4], "short"),
        (np.isin(np.arange(52), [4, 5, 30]), "sparse"),
        (np.zeros(52), "sparse"),
    ],
)
def test_a_slight_diary_says_so_first_and_gives_just_a_rate(counts, support):
    found = sj.assess(diary(counts)).findings
    assert found.support == support
    assert f"too {support}" in found.cautions[0]
    assert (found.states, found.paper, found.present) == (1, (), None)
    assert found.spells.rate[0] == pytest.approx(np.mean(counts), rel=0.3, abs=0.02)
    assert found.spells.upper[0] == found.headline.parameters.upper[0]
    assert found.outlook.forecast["mean"].max() < 2 * np.mean(counts) + 0.05


@pytest.mark.parametrize(("before", "bad"), [(0, [9, 12, 8, 11]), (15, [4, 5, 3])])
def test_a_few_bad_weeks_then_a_long_remission_forecast_the_remission(before, bad):
    counts = np.r_[np.zeros(before), bad, np.zeros(40)]
    found = quick(diary(counts)).findings
    assert found.support == "enough"
    # Laplace's rule for four more quiet weeks, and then no seizure at the quiet rate.
    stayed, left = 39 + max(before - 1, 0) + np.arange(4), before > 0
    free = np.prod((stayed + 1) / (stayed + left + 2)) * np.exp(-4 * found.spells.rate[0])
    assert found.outlook.seizure_free["probability"][3] == pytest.approx(free, abs=0.05)


def test_a_lone_extreme_week_is_pointed_at_and_is_no_spell():
    assessment = quick(sj.read_diary(dated(np.where(np.arange(52) == 20, 5000, STEADY))))
    found = assessment.findings
    assert "5,000 in the week of 20 May 2024" in found.cautions[0]
    assert found.unusual["row"].tolist() == [21]
    assert (found.established, found.present) == (False, None)
    assert found.spells.rate[0] == pytest.approx(STEADY.mean(), rel=0.15)
    assert found.outlook.total["q50"] < 25


def test_states_that_the_diary_lacks_do_not_inflate_the_forecast():
    found = quick(diary(draw(np.full(24, 4.0))), states=3).findings
    assert found.states == 3
    assert "does not establish" in found.cautions[0]
    assert found.outlook.forecast["mean"].between(3, 5.5).all()


def test_without_an_end_date_there_is_no_present_forecast_or_verdict():
    assessment = quick(diary(COUNTS[:34], end_known=False), change=20)
    found = assessment.findings
    assert (found.states, found.present, found.outlook, found.changes) == (2, None, None, ())
    assert "end=" in found.cautions[0]
    with pytest.raises(sj.DataError, match="no end date"):
        assessment.forecast()


def test_counts_in_the_hundreds_over_unequal_hours_give_hourly_rates():
    hours = np.resize([8.0, 16.0, 12.0], 60)
    data = diary(draw(spells(15, 50) * hours), "day", exposure=hours, exposure_name="hours")
    found = quick(data).findings
    assert (found.rate_per, found.outlook.periods) == ("hours", 28)
    assert found.spells.rate.tolist() == pytest.approx([15, 50], rel=0.05)


def test_a_sampler_that_did_not_converge_is_reported(monkeypatch):
    monkeypatch.setattr(
        headline, "Sampling", lambda seed, **_: Sampling(seed=seed, draws=4, thin=1)
    )
    assessment = sj.assess(diary([3, 0, 9, 12, 1, 0]))
    found = assessment.findings
    assert "underlying rate" not in str(assessment)
    assert not found.converged
    assert any("did not converge" in caution for caution in found.cautions)


def test_newer_weeks_weigh_the_models_by_bayes_rule():
    past, rates = diary([4.0]), np.array([2.0, 9.0])
    models = [sj.HMM(1, sj.Poisson()).given(rate=[rate]).estimate for rate in rates]
    found = Ensemble.of(past, list(zip([0.3, 0.7], models, strict=True)), 0).one_step(
        diary([4, 5, 3, 6])
    )
    joint = [0.3, 0.7] * np.cumprod(stats.poisson.pmf([[5], [3], [6]], rates), axis=0)
    assert np.exp(np.cumsum(found.log_score)) == pytest.approx(joint.sum(axis=1))
    expected = [6.9, joint[0] @ rates / joint[0].sum()]
    assert found.predicted.moments()[0][:2] == pytest.approx(expected, abs=0.1)


def test_a_corrected_count_is_not_forecast_from_the_old_fit(steady):
    assert steady.forecast(diary(STEADY * 10), steps=1)["mean"][0] > 25


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (diary(STEADY, lengths=[30, 22]), {}, "patient="),
        (diary([np.nan] * 5), {}, "Every count is missing"),
        (diary([1, 2.5]), {}, "whole number"),
        (diary(STEADY), {"states": 0}, "`states`"),
        (diary(np.ones(50_000)), {}, "period='week'"),
        (dated(STEADY), {}, "read_diary"),
    ],
)
def test_what_is_not_one_diary_is_refused(data, options, message):
    with pytest.raises(sj.DataError, match=message):
        sj.assess(data, **options)
