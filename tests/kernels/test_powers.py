import numba
import numpy as np

from sojourn.kernels.lanes import WIDTH, load, store
from sojourn.kernels.powers import exp, log1p


def each(function, values):
    @numba.njit
    def run(table):
        for first in range(0, table.shape[1], WIDTH):
            store(table, 0, first, function(load(table, 0, first)))

    run(table := np.append(values, np.zeros(-len(values) % WIDTH))[None])
    return table[0, : len(values)]


def test_the_exponential_is_that_of_numpy():
    values = np.append(np.linspace(-700, 700, 100_001), np.linspace(-1, 1, 1001))
    found = each(exp, values)
    error = np.abs(found / np.exp(values) - 1)
    assert (error <= 5e-16 * np.maximum(np.abs(values), 1)).all()
    assert found[-501] == 1


def test_the_logarithm_is_that_of_numpy():
    values = np.append(np.geomspace(1e-300, 1e300, 100_001), np.linspace(0, 8, 10_001))
    np.testing.assert_allclose(each(log1p, values), np.log1p(values), rtol=1e-15)
