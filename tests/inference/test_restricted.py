"""Fixed and equal parameters, sampling weights and likelihood ratios, against closed forms."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sojourn as sj
from sojourn.analysis.comparison.select import Folds

LIMITS = ["estimate", "lower", "upper"]
MATRIX = [[0.7, 0.2, 0.1], [0.2, 0.6, 0.2], [0.1, 0.3, 0.6]]
SEEN = sj.HMM(3, sj.Observed())


@pytest.fixture(scope="module")
def frame():
    rows = SEEN.given(transition=MATRIX, initial=[0.4, 0.3, 0.3]).simulate(80, 6).to_frame()
    rng, patient = np.random.default_rng(1), rows["patient"] - 1
    level = rng.normal(0, 0.5, 80)[patient] + rows["observed"]
    return rows.assign(
        w=rng.integers(1, 4, 80)[patient], y=rng.normal(level), n=rng.poisson(np.exp(level))
    )


def read(frame, outcome="observed", **options):
    return sj.read(frame, id="patient", time="time", outcomes=outcome, **options)


def counts(frame):
    return pd.crosstab(frame.groupby("patient")["observed"].shift(), frame["observed"]).to_numpy()


def test_a_fixed_probability_leaves_the_rest_of_its_row_in_proportion(frame, tmp_path):
    model = sj.HMM(3, sj.Observed(), fixed={"transition[1, 1]": 0.5})
    model.fit(read(frame), intervals="information").save(tmp_path / "model.nc")
    fit, (_, second, third) = sj.load(tmp_path / "model.nc"), counts(frame)[0]
    table, share = fit.summary()[LIMITS].to_numpy(), second / (second + third)
    assert table[0] == pytest.approx([0.5] * 3)
    assert table[1, 0] == pytest.approx(share / 2, rel=1e-4)
    error = np.sqrt(share * (1 - share) / (second + third)) / 2 / (share / 2 * (1 - share / 2))
    odds = table[1] / (1 - table[1])
    assert np.log(odds[2] / odds[0]) == pytest.approx(1.96 * error, rel=1e-3)
    assert fit.draws["transition"].values[0, :, 0, 0] == pytest.approx(0.5)
    refits = model.fit(read(frame), bootstrap=4, jobs=1).draws["transition"].values[0]
    assert refits[:, 0, 0] == pytest.approx(0.5)
    assert refits[:, 0, 1].std() > 0


def test_equal_probabilities_pool_their_counts_and_the_test_is_the_tables(frame):
    tied = sj.HMM(3, sj.Observed(), equal=["transition[2,2]", "transition[3,3]"]).fit(read(frame))
    made = counts(frame)
    table = np.array([[made[k, k], made[k].sum() - made[k, k]] for k in (1, 2)])
    pooled = table[:, 0].sum() / table.sum()
    assert np.diag(tied.params["transition"])[1:] == pytest.approx(pooled, rel=1e-4)
    statistic, p_value, df, _ = stats.chi2_contingency(table, False, "log-likelihood")
    found = SEEN.fit(read(frame)).likelihood_ratio(tied).iloc[0]
    assert found.tolist() == pytest.approx([statistic, df, p_value], abs=1e-3)


def test_an_intercept_is_fixed_at_terms_of_0(frame):
    model = sj.HMM(1, sj.Gaussian(shared="true_state"), fixed={"mean": 0.5})
    x, y = frame["true_state"], frame["y"] - 0.5
    fit = model.fit(read(frame, "y"), priors=False)
    assert fit.params["shared"].item() == pytest.approx(x @ y / (x @ x), rel=1e-4)
    assert model.fit(read(frame, "y")).summary()["estimate"].notna().all()


def test_the_test_is_made_without_priors(frame):
    small, large = (
        sj.HMM(1, sj.Gaussian(shared=x)).fit(read(frame, "y")) for x in (None, "true_state")
    )
    expected = -len(frame) * np.log(1 - frame["y"].corr(frame["true_state"]) ** 2)
    assert small.likelihood_ratio(large)["statistic"][0] == pytest.approx(expected, abs=1e-3)
    other = sj.HMM(1, sj.Gaussian(shared="w + time")).fit(read(frame, "y"))
    with pytest.raises(sj.ModelError, match="Neither model contains"):
        large.likelihood_ratio(other)
    with pytest.raises(sj.ModelError, match="numbers of states"):
        small.likelihood_ratio(sj.HMM(2, sj.Gaussian()).fit(read(frame, "y"), starts=1))


def test_the_smaller_must_keep_what_the_larger_holds_or_ties(frame):
    def fitted(moves=None, **options):
        return sj.HMM(3, sj.Observed(), sj.Markov(**moves or {}), **options).fit(read(frame))

    one, other = (fitted({"by": "w", "only": {"w": x}}) for x in ("1-2", "2-1, 2-3"))
    stays = {"transition[2,2]": 0.6, "transition[3,3]": 0.5}
    held, tied = fitted(fixed=stays), fitted(equal=list(stays))
    for small, large in (one, other), (held, tied), (held, fitted(fixed={"transition[2,2]": 0.5})):
        with pytest.raises(sj.ModelError, match="Neither model contains"):
            small.likelihood_ratio(large)
    assert one.likelihood_ratio(fitted({"by": "w"}))["df"][0] == 5
    assert fitted(fixed=dict.fromkeys(stays, 0.6)).likelihood_ratio(tied)["df"][0] == 1


def test_held_out_patients_count_for_their_weights(frame):
    plain, weighted = read(frame, "y"), read(frame, "y", weights="w")
    folds = Folds.deal(weighted, 2, 0)
    model, total = sj.HMM(1, sj.Gaussian()), 0.0
    for held, training in (folds.groups, folds.groups[::-1]):
        fit = model.fit(weighted.take(training))
        total += fit.score(plain.take(held)).to_numpy() @ weighted.weights[held]
    found = sj.select(model, weighted, states=[1], folds=2, seed=0, jobs=1)["score"][0]
    assert found == pytest.approx(total / weighted.weights.sum(), rel=1e-3)


@pytest.mark.parametrize(
    ("fixed", "message"),
    [
        ({"transition[1,4]": 0.1}, "no parameter of this model"),
        ({"transition[1,2]": 0}, "edge of its range"),
        ({"transition[1,2]": 0.7, "transition[1,3]": 0.6}, "cannot be as"),
        ({"initial": [0.2, 0.2, 0.2]}, "cannot be as"),
    ],
)
def test_what_cannot_be_fixed_is_named(frame, fixed, message):
    with pytest.raises(sj.ModelError, match=message):
        sj.HMM(3, sj.Observed(), fixed=fixed).fit(read(frame))


@pytest.mark.parametrize(
    ("outcome", "model"),
    [
        ("y", sj.HMM(2, sj.Gaussian(), sj.ContinuousTime())),
        ("n", sj.HMM(1, sj.Poisson(personal="1"))),
        pytest.param("y", sj.HMM(1, sj.Gaussian(personal="1")), marks=pytest.mark.slow),
    ],
)
def test_whole_weights_equal_copies_of_patients(frame, outcome, model):
    data = read(frame, outcome, weights="w")
    copies = read(frame, outcome).take(np.repeat(np.arange(80), data.weights.astype(int)))
    options = {"priors": False, "intervals": "none", "starts": 1}
    weighed, copied = model.fit(data, **options), model.fit(copies, **options)
    assert weighed.log_likelihood == pytest.approx(copied.log_likelihood, abs=0.1)
    assert weighed.summary()["estimate"].tolist() == pytest.approx(
        copied.summary()["estimate"], abs=0.02
    )


def test_intervals_with_weights_are_those_of_a_survey(frame):
    data = read(frame.assign(w=1000 * frame["w"]), "y", weights="w")
    fit = sj.HMM(1, sj.Gaussian()).fit(data, priors=False, intervals="information")
    mean = np.average(frame["y"], weights=frame["w"])
    totals = (frame["w"] * (frame["y"] - mean)).groupby(frame["patient"]).sum()
    margin = 1.96 * np.sqrt(80 * totals.var()) / frame["w"].sum()
    assert fit.summary()[LIMITS].iloc[0].tolist() == pytest.approx(
        [mean, mean - margin, mean + margin], rel=1e-4
    )
    with pytest.raises(sj.ModelError, match="no weights"):
        sj.HMM(1, sj.Gaussian()).sample(data)
    with pytest.raises(sj.DataError, match="changes within the patient at row 1 "):
        read(frame.assign(w=frame["time"]), "y", weights="w")


def test_equal_variances_are_a_tied_covariance(frame):
    tied = sj.HMM(2, sj.Gaussian(covariance="tied")).fit(read(frame, "y"), priors=False, starts=1)
    equal = sj.HMM(2, sj.Gaussian(), equal="covariance").fit(
        read(frame, "y"), priors=False, starts=1
    )
    assert [equal.log_likelihood, equal.aic] == pytest.approx(
        [tied.log_likelihood, tied.aic], abs=1e-3
    )
    assert equal.params["mean"].values == pytest.approx(tied.params["mean"].values, abs=1e-3)
