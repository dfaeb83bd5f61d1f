"""Each estimator against statsmodels, SciPy or an enumeration."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, stats
from statsmodels.duration.survfunc import SurvfuncRight, survdiff
from statsmodels.stats.multitest import multipletests

import sojourn as sj
from sojourn.analysis.trial import two_samples
from sojourn.analysis.trial.arms import Arms, holm
from sojourn.analysis.trial.diaries import Diaries, Phase
from sojourn.analysis.trial.imputation import rubin
from sojourn.analysis.trial.regression import negative_binomial
from sojourn.analysis.trial.repeated import repeated_measures
from sojourn.analysis.trial.two_samples import Times


def peer(counts, exposure, design):
    """Statsmodels' maximum, and HC3 errors from the weighted least squares that ends its IRLS."""
    model = sm.NegativeBinomial(counts, design, exposure=exposure)
    start = [*np.linalg.lstsq(design, np.log((counts + 1) / exposure))[0], 0.5]
    fit = model.fit(start, disp=0, maxiter=500, gtol=1e-5)
    coefficients, alpha = fit.params[:-1], fit.params[-1]
    mean = exposure * np.exp(design @ coefficients)
    working = design @ coefficients + (counts - mean) / mean
    weighted = sm.WLS(working, design, mean / (1 + alpha * mean))
    return fit, weighted.fit(cov_type="HC3", use_t=True)


@pytest.mark.parametrize("seed", range(4))
def test_the_regression_is_that_of_statsmodels(seed):
    rng = np.random.default_rng(seed)
    design = np.column_stack([np.eye(2)[np.arange(50) % 2], rng.normal(size=50)])
    exposure = rng.uniform(0.2, 3, 50)
    mean = exposure * np.exp(design @ [seed, seed - 0.4, 0.8] + rng.normal(0, 0.7, 50))
    counts = rng.poisson(mean).astype(float)
    own, (fit, robust) = negative_binomial(counts, exposure, design), peer(counts, exposure, design)
    assert np.allclose([*own.coefficients, 1 / own.size], fit.params, atol=1e-4)
    assert np.allclose(own.covariance, robust.cov_params(), atol=1e-5)
    assert own.ratio(1).p_value == pytest.approx(robust.t_test([-1, 1, 0]).pvalue, rel=1e-3)


def test_counts_that_vary_less_than_poisson_get_the_poisson_fit():
    design, counts = np.eye(2)[np.arange(20) % 2], np.tile([10.0, 5, 11, 6], 5)
    assert negative_binomial(counts, np.ones(20), design).ratio(1).estimate == pytest.approx(
        11 / 21
    )


@pytest.mark.parametrize("without", [None, 49])
def test_the_progabide_trial_agrees_with_statsmodels(shared, without):
    table = pd.read_csv(shared / "data/counts/epil_thall_vail.csv").query("subject != @without")
    found = sj.trial(
        table, id="subject", time="period", arm="trt", control="placebo", baseline="base"
    )
    own = found.effect.iloc[0][["estimate", "lower", "upper"]].to_numpy(float)
    totals = table.groupby("subject").agg({"y": "sum", "trt": "first", "base": "first"})

    def theirs(added):
        terms = np.column_stack([totals["trt"] == "progabide", np.log(totals["base"] + added)])
        return peer(totals["y"].to_numpy(), np.ones(len(totals)), sm.add_constant(terms))

    fit, robust = theirs(0.5)
    assert own[0] == pytest.approx(np.exp(fit.params[1]), abs=1e-4)
    assert np.allclose(own[1:], np.exp(robust.conf_int()[1]), atol=0.01)
    # The textbook analysis: the plain log baseline, and errors from the likelihood.
    fit, _ = theirs(0)
    assert own[0] == pytest.approx(np.exp(fit.params[1]), abs=0.005)
    widths = np.ptp(np.log(own[1:])) / np.ptp(fit.conf_int()[1])
    assert 1 < widths < 1.15


@pytest.mark.parametrize("seed", range(3))
def test_ranks(seed):
    rng = np.random.default_rng(seed)
    treated, control = rng.normal(0.5, 1, 23), rng.normal(0, 1, 31)
    tied = treated.round(), control.round()
    assert two_samples.rank_test(*tied) == pytest.approx(stats.mannwhitneyu(*tied).pvalue)
    _, lower, upper, _ = two_samples.hodges_lehmann(treated, control)
    for inside, outside in ((lower + 1e-9, lower - 1e-9), (upper - 1e-9, upper + 1e-9)):
        held, rejected = (stats.mannwhitneyu(treated - by, control) for by in (inside, outside))
        assert rejected.pvalue < 0.05 <= held.pvalue
    ends = stats.quantile_test(treated).confidence_interval()
    assert two_samples.median(treated)[1:3] == tuple(ends)


@pytest.mark.parametrize(
    "cells", [(56, 70, 48, 80), (9, 10, 3, 10), (0, 10, 0, 20), (10, 10, 0, 20)]
)
def test_a_difference_of_shares_holds_all_that_the_score_test_accepts(cells):
    events, sizes = np.array(cells[::2]), np.array(cells[1::2])
    found = two_samples.share_difference(
        *(np.arange(n) < k for k, n in zip(events, sizes, strict=True))
    )
    # Each difference's likeliest pair of shares, by enumeration.
    differences, control = np.linspace(-1, 1, 801), np.linspace(0, 1, 801)
    treated = (control + differences[:, None]).round(9)
    fit = stats.binom.pmf(events[0], sizes[0], treated) * stats.binom.pmf(
        events[1], sizes[1], control
    )
    best = control[np.nanargmax(fit, axis=1)]
    shares = np.column_stack([best + differences, best])
    variance = (shares * (1 - shares) / sizes).sum(axis=1) * sizes.sum() / (sizes.sum() - 1)
    held = differences[(found.estimate - differences) ** 2 <= 1.96**2 * variance + 1e-12]
    assert np.allclose(found[1:3], held[[0, -1]], atol=0.003)
    assert (found.p_value < 0.05) == (found.lower > 0)


def test_times_to_an_event():
    rng = np.random.default_rng(0)
    arm, reached = np.arange(80) % 2, rng.random(80) < 0.8
    time = np.ceil(rng.exponential(5 + 4 * arm))
    treated, control = (Times(time[arm == each], reached[arm == each]) for each in (1, 0))
    cox = sm.PHReg(time, arm[:, None], reached, ties="breslow").fit()
    found = two_samples.hazard_ratio(treated, control)
    assert np.allclose(found[:3], np.exp([*cox.params, *cox.conf_int()[0]]))
    assert found.p_value == pytest.approx(survdiff(time, reached, arm)[1])
    assert np.allclose(two_samples.kaplan_meier(treated)[1], SurvfuncRight(*treated).surv_prob)


def test_each_patient_s_endpoints_by_hand():
    before = Phase(np.array([[8.0], [8], [8], [0]]), np.full((4, 1), 8.0))
    counts = np.array([[1.0, 1, 0, 0], [2, 3, 1, 2], [0, 0, 0, 0], [0, 0, 0, 0]])
    kept = np.array([[1.0, 1, 1, 1], [1, 1, 0.5, 1], [1, 0, 0, 0], [1, 1, 1, 1]])
    arms = Arms(("all",), np.zeros(4, int), np.empty((4, 0)))
    trial = Diaries(arms, before, Phase(counts, kept), np.array([0, 0, 3.0, 0]), reference=4)
    assert np.allclose(trial.changes(0), [-50, 100 * (8 / 3.5 - 1), -100])
    assert list(trial.responders(0)) == [True, False, True]
    assert list(trial.free(0)) == [False, False, False, True]
    time, reached = trial.time_to_count(0)
    # The second patient's fourth seizure is the second of three in the second week.
    assert (list(time), list(reached)) == ([4, 1.5, 1], [False, True, False])


def test_holm():
    raw = np.random.default_rng(0).random(7) ** 3
    assert np.allclose(holm(raw), multipletests(raw, method="holm")[1])
    assert np.allclose(holm([np.nan, 0.02]), [np.nan, 0.04], equal_nan=True)


def test_rubin_s_rules():
    found = rubin(np.array([[1.0, 1], [2, 2], [3, 3]]), df=10**9)
    reach = stats.t.ppf(0.975, 2 * (1 + 2 / (4 / 3)) ** 2) * np.sqrt(2 + 4 / 3)
    assert np.allclose(found[:3], [2, 2 - reach, 2 + reach])


def three_visits(seed):
    rng = np.random.default_rng(seed)
    design = Arms.balanced(30).design(rng.normal(size=60))
    return design @ rng.normal(size=(3, 3)) + rng.normal(size=(60, 3)).cumsum(axis=1), design


def test_complete_visits_give_each_visit_s_own_regression():
    values, design = three_visits(0)
    fit = repeated_measures(values, design, 2)
    for visit, weights in enumerate(fit.against_control(1)):
        test = sm.OLS(values[:, visit], design).fit(cov_type="HC3", use_t=True).t_test([-1, 1, 0])
        assert np.allclose(
            fit.contrast(weights)[:3], [*test.effect, *test.conf_int()[0]], atol=1e-3
        )


def test_missing_visits_give_the_maximum_of_the_likelihood():
    values, design = three_visits(1)
    values[values[:, 0] > np.quantile(values[:, 0], 0.7), 2] = values[::7, 1] = np.nan
    seen = ~np.isnan(values)

    def deviance(point):
        root = np.zeros((3, 3))
        root[np.tril_indices(3)] = point[9:]
        residuals, covariance = values - design @ point[:9].reshape(3, 3), root @ root.T
        return -sum(
            stats.multivariate_normal(cov=covariance[np.ix_(own, own)], allow_singular=True)
            .logpdf(residuals[(seen == own).all(axis=1)][:, own])
            .sum()
            for own in np.unique(seen, axis=0)
        )

    best = optimize.minimize(deviance, [0] * 9 + [2, 0, 2, 0, 0, 2]).x
    assert np.allclose(repeated_measures(values, design, 2).means.ravel(), best[:6], atol=1e-3)
