import numpy as np
import pytest

import sojourn as sj
from sojourn.errors import ModelError
from sojourn.model.families.gaussian.stated import stated_covariance

MATRIX = 4 * np.eye(3)


@pytest.mark.parametrize("given", [4, np.full((2, 3), 4), MATRIX, [MATRIX] * 2])
@pytest.mark.parametrize(
    ("kind", "held"), [("full", [MATRIX] * 2), ("diagonal", np.full((2, 3), 4)), ("tied", MATRIX)]
)
def test_every_natural_shape_means_the_same(given, kind, held):
    assert np.array_equal(stated_covariance(given, kind, 2, 3), held)


@pytest.mark.parametrize(
    ("given", "kind", "states", "message"),
    [
        (MATRIX + 1, "diagonal", 2, "off its diagonal"),
        ([MATRIX, 2 * MATRIX], "tied", 2, "same in every state"),
        (MATRIX + 1, "full", 3, "could be"),
    ],
)
def test_what_the_model_cannot_hold_or_tell_is_refused(given, kind, states, message):
    with pytest.raises(ModelError, match=message):
        stated_covariance(given, kind, states, 3)


@pytest.mark.parametrize("given", [4, MATRIX])
def test_given_takes_those_shapes(given):
    chain = {"transition": np.full((2, 2), 0.5), "initial": [0.5, 0.5]}
    fit = sj.HMM(2, sj.Gaussian()).given(mean=[[0, 0, 0], [1, 1, 1]], covariance=given, **chain)
    assert np.array_equal(fit.params["covariance"], [MATRIX] * 2)
