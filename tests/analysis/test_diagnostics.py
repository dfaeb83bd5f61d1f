import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sojourn.analysis.convergence.diagnostics import (
    gelman_rubin,
    geweke,
    geweke_path,
    raftery_lewis,
    shrink_path,
)
from sojourn.errors import DataError
from tests.oracles import ORACLES, oracle


@pytest.fixture(scope="module")
def coda():
    return oracle("coda")


@pytest.fixture(scope="module", params=["mixed", "sticky", "drifting"])
def case(request):
    table = pd.read_csv(ORACLES / "chains.csv.gz")
    return request.param, table[request.param].to_numpy().reshape(3, -1)


def noise(seed=0, draws=4000):
    return np.random.default_rng(seed).normal(size=(3, draws))


def test_gelman_rubin_matches_coda(coda, case):
    name, draws = case
    expected = coda["gelman"]["psrf"][name]
    assert gelman_rubin(draws) == pytest.approx(expected["point"], abs=1e-9)
    last = shrink_path(draws).iloc[-1].tolist()
    assert last == pytest.approx([5000, expected["point"], expected["upper"]], abs=1e-9)


def test_geweke_matches_coda(coda, case):
    name, draws = case
    expected = [chain[name] for chain in coda["geweke"]["z_by_chain"]]
    assert geweke(draws) == pytest.approx(expected, abs=1e-9)
    assert geweke_path(draws).query("discarded == 0")["z"].tolist() == pytest.approx(expected)


def test_raftery_lewis_matches_coda(coda, case):
    name, draws = case
    expected = [chain[name] for chain in coda["raftery"]["by_chain"]]
    assert raftery_lewis(draws).drop(columns="chain").to_dict("records") == expected


@given(st.integers(0, 1000), st.floats(-100, 100), st.integers(-250, 250))
def test_units_change_nothing(seed, shift, exponent):
    draws = noise(seed, 200)
    moved = (draws + shift) * 10.0**exponent
    assert gelman_rubin(moved) == pytest.approx(gelman_rubin(draws))
    assert geweke(moved) == pytest.approx(geweke(draws), abs=1e-6)


def test_paths_show_when_a_bad_start_wears_off():
    draws = noise()
    draws[0, :400] += 5
    shrink = shrink_path(draws)["shrink"]
    assert shrink.iloc[0] > 2
    assert shrink.iloc[-1] < shrink.iloc[0] / 2
    z = geweke_path(draws).query("chain == 1")["z"].abs()
    assert z.iloc[0] > 2 > z.iloc[4:].median()


def test_stuck_chains_are_never_called_fine():
    assert np.isnan(gelman_rubin(np.ones((2, 50))))
    assert gelman_rubin(np.arange(2)[:, None] * np.ones(50)) == np.inf
    assert np.isnan(geweke(np.ones((2, 50)))).all()
    assert raftery_lewis(np.ones((1, 4000)))["total"].isna().all()


def test_a_short_chain_gives_only_the_lower_bound():
    table = raftery_lewis(noise(draws=1000))
    assert table["total"].isna().all()
    assert (table["lower_bound"] == 3746).all()


@pytest.mark.parametrize("draws", [noise()[:1], noise().T, np.full((2, 50), np.nan)])
def test_unusable_draws_are_refused(draws):
    with pytest.raises(DataError):
        gelman_rubin(draws)
