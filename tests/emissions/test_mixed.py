"""Several kinds of outcome in one model."""

import numpy as np
import pandas as pd
import pytest

import sojourn as sj

KINDS = {"seizures": sj.Poisson(), "mood": sj.Ordinal(), ("a", "b"): sj.Gaussian()}
TRUTH = sj.HMM(2, KINDS).given(
    rate=[1, 6],
    location=[2, -2],
    cuts=[-1, 1],
    mean=[[0, 10], [1, 12]],
    covariance=[np.eye(2)] * 2,
    transition=[[0.9, 0.1], [0.2, 0.8]],
    initial=[0.5, 0.5],
)
FRAME = TRUTH.simulate(20, 15).to_frame().assign(x=np.arange(300) % 5)


def read(outcomes):
    return sj.read(FRAME, id="patient", time="time", outcomes=outcomes)


def test_with_one_state_the_parts_are_separate_fits():
    kinds = {"seizures": sj.Poisson(shared="x"), "mood": sj.Ordinal(shared="x")}
    whole = sj.HMM(1, kinds).fit(read(list(kinds)))
    parts = {name: sj.HMM(1, kind).fit(read([name])) for name, kind in kinds.items()}
    assert whole.aic == pytest.approx(sum(part.aic for part in parts.values()), abs=1e-4)
    for name, part in parts.items():
        np.testing.assert_allclose(whole.params[f"{name}_shared"], part.params["shared"], atol=1e-4)


def test_columns_are_matched_by_name_in_any_order():
    usual, shuffled = read(["seizures", "mood", "a", "b"]), read(["b", "mood", "a", "seizures"])
    pd.testing.assert_series_equal(TRUTH.score(shuffled), TRUTH.score(usual))
    fit = sj.HMM(2, KINDS).fit(shuffled, starts=2)
    assert fit.log_likelihood > TRUTH.score(usual).sum()
    means = fit.simulate(50, 20).to_frame()[list(usual.outcomes)].mean()
    np.testing.assert_allclose(means, FRAME[list(usual.outcomes)].mean(), rtol=0.1, atol=0.2)
    assert fit.forecast().query("outcome == 'b'")["mean"].between(9, 13).all()


def test_several_counts_have_an_axis_of_outcomes():
    model = sj.HMM(1, sj.NegativeBinomial(shared="x"))
    fit = model.fit(read(["seizures", "mood"]), bootstrap=3)
    assert fit.draws["rate"].dims == ("chain", "draw", "state", "outcome")
    for name, alone in model.fit(read(["seizures"])).params.items():
        if name in ("rate", "size", "shared"):
            np.testing.assert_allclose(fit.params[name].sel(outcome="seizures"), alone, atol=1e-3)


@pytest.mark.parametrize(
    ("kinds", "message"),
    [
        ({}, "empty"),
        ({"mood": sj.Ordinal()}, "`seizures` has no emission"),
        (KINDS, "`a`, which is not an outcome"),
        ({"mood": sj.Ordinal(), ("mood", "seizures"): sj.Poisson()}, "`mood` has two"),
        ({"mood": "ordinal"}, "`mood` needs an emission"),
        (
            {"mood": sj.Gaussian(shared="x", effect_sd="relevance"), "seizures": sj.Poisson()},
            "one Gau",
        ),
        ({"mood": sj.Ordinal(personal="x"), "seizures": sj.Poisson(personal="1")}, "the same"),
    ],
)
def test_a_dict_that_does_not_suit_is_refused_by_name(kinds, message):
    with pytest.raises(sj.DataError, match=message):
        sj.HMM(2, kinds).fit(read(["seizures", "mood"]))
