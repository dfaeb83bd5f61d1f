"""Many draws at once give what they give one at a time."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import sojourn as sj
from sojourn.analysis.prediction.forecast import mixtures
from sojourn.data.cohort import UNKNOWN, Cohort
from sojourn.errors import DataError
from sojourn.inference import stacked
from sojourn.inference.beliefs import beliefs
from sojourn.inference.sample.gibbs import sample
from sojourn.inference.sample.plan import Sampling
from sojourn.model.families.marginals import Mixture
from sojourn.model.model import Description
from sojourn.model.prepared import Prepared
from sojourn.model.simulation import draw_records
from sojourn.parameters import picked, unstack

MODELS = {
    "one state": Description(1, sj.NegativeBinomial(drift="car")),
    "Poisson": Description(2, sj.Poisson()),
    "drift": Description(3, sj.NegativeBinomial(drift="ar1", drift_every=3)),
    "progressive": Description(4, sj.Poisson(drift="quadratic"), sj.Markov(progressive=True)),
}


def fitted(name, known=None):
    rng = np.random.default_rng(3)
    counts = rng.poisson(np.repeat([1, 8, 2, 15], 10)).astype(float)
    counts[[0, 17, 18]] = np.nan
    diary = Cohort.of(counts[:, None], [40], ("count",), exposure=rng.uniform(0.5, 2, 40))
    diary = replace(diary, known_state=known)
    model = MODELS[name].bind(diary)
    estimate = sample(model, diary, Sampling(chains=1, draws=30, thin=1, warmup=30))
    return estimate, Prepared(model, diary)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("kind", ["smoothed", "filtered", "predicted"])
def test_beliefs_and_forecasts(name, kind, monkeypatch):
    monkeypatch.setattr(stacked, "BATCH_ROWS", 500)
    rows = np.arange(40)
    estimate, prepared = fitted(name, np.where(rows == 3, 0, UNKNOWN))
    batches = list(stacked.stacks(estimate, prepared, kind, 30))
    singly = list(beliefs(estimate, prepared, kind, 30))
    found = np.concatenate([each.weights[:, None, None] * each.states for each in batches])
    np.testing.assert_allclose(found, [each.inner for each in singly], atol=1e-11)
    ours = Mixture.join([each.mixture(prepared, rows) for each in batches])
    (theirs,) = mixtures(prepared, singly, rows, prepared.data)
    np.testing.assert_allclose(ours.cdf(rows % 9.0), theirs.cdf(rows % 9.0), atol=1e-10)


def test_an_impossible_diary_is_refused():
    estimate, prepared = fitted("progressive")
    known = np.array([2, 0, *[UNKNOWN] * 38])
    backwards = Prepared(estimate.model, replace(prepared.data, known_state=known))
    with pytest.raises(DataError, match="no chance"):
        list(stacked.stacks(estimate, backwards, "smoothed", 30))


@pytest.mark.parametrize("name", MODELS)
def test_simulated_counts(name):
    (estimate, prepared), rng = fitted(name), np.random.default_rng(0)
    sets = picked(estimate.sets()[0], np.arange(900) % 30)
    ours = stacked.simulate(prepared, sets, rng)
    theirs = np.array([draw_records(prepared, each, rng)[1][:, 0] for each in unstack(sets, 900)])
    for feature in (lambda x: x[:, 0], lambda x: x[:, -1], lambda x: abs(np.diff(x)).sum(axis=1)):
        assert stats.ks_2samp(feature(ours), feature(theirs), method="asymp").pvalue > 0.001


def test_drift_that_is_carried_on_adds_no_error_to_the_mean():
    estimate, _ = fitted("one state")
    drift, sets = estimate.model.random_drift, picked(estimate.sets()[0], np.zeros(200, int))
    later = drift.continued(sets, drift.nodes + 3, np.random.default_rng(0))[:, -3:]
    np.testing.assert_allclose(later.mean(axis=0), sets["drift"][0, -1], atol=1e-12)
    np.testing.assert_allclose(later.var(axis=0) / sets["drift_sd"][0] ** 2, [1, 2, 3], rtol=0.3)
