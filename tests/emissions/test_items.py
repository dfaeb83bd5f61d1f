"""Ordinal and categorical items, beyond the contract that every emission meets."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special

import sojourn as sj
from sojourn.analysis.comparison.select import Folds, cross_validate
from sojourn.inference.optimise.search import Search

CHAIN = {"transition": [[0.9, 0.1], [0.2, 0.8]], "initial": [0.5, 0.5]}
WORDS = ["none", "mild", "severe"]
both_kinds = pytest.mark.parametrize("kind", [sj.Ordinal, sj.Categorical])


def read(**columns):
    return sj.read(pd.DataFrame(columns), outcomes=[name for name in columns if name != "x"])


def scores(rows=300, seed=0):
    truth = sj.HMM(2, sj.Ordinal()).given(location=[-2, 2], cuts=[-1, 1], **CHAIN)
    return truth.simulate(steps=rows, seed=seed).values[:, 0].astype(int)


def test_one_state_is_proportional_odds_regression():
    rng = np.random.default_rng(0)
    x = rng.normal(300, 100, 2000)
    y = np.digitize(0.01 * x + rng.logistic(size=len(x)), [2, 3, 4.5])

    def loss(vector):
        edges = np.array([-np.inf, *np.sort(vector[1:]), np.inf])
        below, above = (special.expit(edges[y + step] - vector[0] * x / 100) for step in (0, 1))
        return -np.log(above - below).sum()

    best = optimize.minimize(loss, [0, 1, 2, 3])
    fit = sj.HMM(1, sj.Ordinal(shared="x")).fit(read(y=y, x=x), priors=False)
    assert fit.log_likelihood == pytest.approx(-best.fun, abs=1e-3)
    found = [100 * fit.params["shared"].item(), *fit.params["cuts"].values[0]]
    np.testing.assert_allclose(found, best.x, atol=2e-3)


def test_categorical_likelihood_equals_hmmlearn():
    from hmmlearn.hmm import CategoricalHMM

    y = scores()
    fit, peer = sj.HMM(2, sj.Categorical()).fit(read(y=y)), CategoricalHMM(2)
    peer.startprob_, peer.transmat_ = fit.params["initial"].values, fit.params["transition"].values
    peer.emissionprob_ = fit.params["probability"].values[:, 0]
    assert fit.log_likelihood == pytest.approx(peer.score(y[:, None]), abs=1e-8)


def test_with_two_categories_the_kinds_agree():
    data = read(y=scores() // 2, z=scores() > 0, x=np.arange(300) % 7)
    ordinal, categorical = (
        sj.HMM(2, kind(shared="x")).fit(data, starts=1) for kind in (sj.Ordinal, sj.Categorical)
    )
    assert ordinal.log_likelihood == pytest.approx(categorical.log_likelihood, abs=1e-3)
    np.testing.assert_allclose(
        ordinal.params["shared"], categorical.params["shared"][:, 0], atol=1e-3
    )


@given(st.floats(-2000, 2000), st.lists(st.floats(0.01, 20), min_size=1, max_size=5))
def test_ordinal_masses_are_exact_however_far_out(location, gaps):
    cuts = np.cumsum(gaps) - 10
    fit = sj.HMM(1, sj.Ordinal()).given(location=location, cuts=cuts)
    found = fit.score(sj.Cohort.of(np.arange(len(cuts) + 1), [1] * (len(cuts) + 1))).to_numpy()
    assert special.logsumexp(found) == pytest.approx(0, abs=1e-9)
    ends = special.log_expit([cuts[0] - location, location - cuts[-1]])
    np.testing.assert_allclose(found[[0, -1]], ends, atol=1e-9)


@both_kinds
def test_text_gives_the_fit_of_its_numbers(kind, tmp_path):
    y = scores()
    words = read(y=np.array(WORDS)[y])
    numbers, text = sj.HMM(2, kind()).fit(read(y=y)), sj.HMM(2, kind(categories=WORDS)).fit(words)
    text.save(tmp_path / "model.nc")
    assert text.log_likelihood == pytest.approx(numbers.log_likelihood)
    assert sj.load(tmp_path / "model.nc").score(words).item() == pytest.approx(text.log_likelihood)
    by_word = text.forecast()[[f"p_{word}" for word in WORDS]]
    np.testing.assert_allclose(by_word, numbers.forecast()[["p_0", "p_1", "p_2"]])
    assert text.forecast()["mean"].isna().all()
    made = text.simulate(steps=50).to_frame()["y"]
    assert made.tolist() == [WORDS[int(each)] for each in numbers.simulate(steps=50).values[:, 0]]


def test_the_order_of_text_is_never_guessed():
    words = np.array(["mild", "moderate", "severe"])[scores()]
    with pytest.raises(sj.DataError, match=r"`y` holds text .* order is not known"):
        sj.HMM(1, sj.Ordinal()).fit(read(y=words))
    fit = sj.HMM(1, sj.Ordinal()).fit(read(y=pd.Categorical(words, ordered=True)))
    assert list(fit.params["cuts"]["between"]) == ["mild|moderate", "moderate|severe"]


@both_kinds
@pytest.mark.parametrize(("seen", "new"), [([0, 1, 2], 3), (["a", "b"], "c")])
def test_an_unseen_category_is_named_unless_it_was_declared(kind, seen, new):
    data, later = read(y=seen * 10), read(y=[*seen, new])
    with pytest.raises(sj.DataError, match=rf"`y` has '{new}' at row {len(seen) + 1}"):
        sj.HMM(1, kind()).fit(data).score(later)
    declared = sj.HMM(1, kind(categories=[*seen, new])).fit(data, bootstrap=3)
    assert -12 < declared.score(later).item() < -5


@both_kinds
def test_estimates_stay_finite_when_states_and_terms_separate_the_categories(kind):
    x = np.arange(120) % 2
    data = read(y=np.repeat([0, 4, 0, 4], 30), z=x, fixed=np.ones(120), x=x)
    fit = sj.HMM(2, kind(shared="x", categories={"y": range(5)})).fit(data, starts=2)
    assert fit.converged
    assert fit.summary()["estimate"].abs().max() < 20
    assert fit.decode()["state"].tolist() == np.repeat([1, 2, 1, 2], 30).tolist()


def test_forecast_quantiles_are_categories_even_between_whole_numbers():
    model = sj.HMM(1, sj.Categorical(categories=[0, 1.5, 2.5, 6]))
    fit = model.given(probability=[0.2, 0.3, 0.5, 0.0])
    row = fit.forecast(read(y=[1.5]), steps=1).iloc[0]
    assert row[["q05", "q25", "q50", "q75", "q95"]].tolist() == [0, 1.5, 1.5, 2.5, 2.5]
    assert fit.score(read(y=[6])).item() == -np.inf


def test_items_may_differ_in_their_categories():
    model = sj.HMM(2, sj.Ordinal(categories={"a": [0, 1], "b": WORDS}))
    truth = model.given(location=[[-1, -2], [1, 2]], cuts=[0.5, -1, 1], **CHAIN)
    fit = model.fit(truth.simulate(100, 30), starts=1)
    assert list(fit.params["cuts"]["between"]) == ["a: 0|1", "b: none|mild", "b: mild|severe"]
    np.testing.assert_allclose(fit.params["cuts"], [0.5, -1, 1], atol=0.25)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: sj.Ordinal(categories=[1, 1]), "different numbers"),
        (lambda: sj.Ordinal(categories="abc"), "must be a list"),
        (lambda: sj.Ordinal(categories=[0, "a"]), "must be a list"),
        (lambda: sj.HMM(1, sj.Ordinal()).given(location=0, cuts=[1, 0]), "must rise"),
        (lambda: sj.HMM(1, sj.Ordinal()).given(location=0), "Give `cuts`"),
        (lambda: sj.HMM(1, sj.Categorical()).given(probability=[0.5, 0.6]), "sum to 1"),
        (lambda: sj.HMM(1, sj.Ordinal()).fit(read(y=np.arange(200) / 7)), "200 categories"),
        (lambda: sj.HMM(1, sj.Ordinal()).fit(read(y=[0, 1], z=[None, None])), "`z` is blank"),
        (lambda: sj.HMM(1, sj.Ordinal(categories={"q": [0, 1]})).fit(read(y=[0, 1])), "names `q`"),
    ],
)
def test_bad_input_is_refused_by_name(make, message):
    with pytest.raises(sj.DataError, match=message):
        make()


@both_kinds
def test_cross_validation_scores_a_category_that_one_patient_alone_has(kind):
    frame = pd.DataFrame({"id": np.arange(100) // 10, "y": [*scores(99), 4], "n": scores(100)})
    data = sj.read(frame, id="id", outcomes=["y", "n"])
    for emission in (kind(), {"y": kind(), "n": sj.Poisson()}):
        (held_out,) = cross_validate([sj.HMM(1, emission)], Folds.deal(data, 2, 0), Search())
        assert np.isfinite(held_out.values).all()


def test_given_categories_apply_to_a_column_that_lacks_some():
    fit = sj.HMM(1, sj.Categorical(categories=WORDS)).given(probability=[0.5, 0.3, 0.2])
    row = fit.forecast(read(pain=["severe", "mild"]), steps=1).iloc[0]
    assert row[["p_none", "p_mild", "p_severe"]].tolist() == pytest.approx([0.5, 0.3, 0.2])
