"""The likelihood-ratio test of a model against a larger one that contains it."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from sojourn.data.cohort import Cohort
from sojourn.errors import DataError, ModelError
from sojourn.inference.beliefs import marginal_log_likelihood
from sojourn.inference.fit import optimise
from sojourn.inference.optimise.search import Search
from sojourn.inference.uncertainty.bootstrap import refit_search
from sojourn.model.estimate import Estimate
from sojourn.model.model import Model
from sojourn.model.prepared import Prepared
from sojourn.parameters import labels

# Two runs to one optimum differ by less, in twice the log-likelihood.
ROUNDING = 0.01
# Restrictions are met far more closely than this share, and a cell held at 0 to these decimals.
MET, DECIMALS = 1e-7, 10
CONSERVATIVE = (
    "The smaller model lies on an edge of the larger, as with a rate or a spread of 0. The "
    "p-value is then too large, by up to about half for one parameter."
)


def likelihood_ratio(pairs: list[tuple[Estimate, Cohort | None]]) -> pd.DataFrame:
    """One row: the `statistic`, its `df` and `p_value`, for two fits in either order."""
    (small, data), (large, other) = sorted(pairs, key=lambda x: x[0].model.free_parameters)
    _require_comparable(small, large, data, other)
    edge = _require_nested(small, large)
    small, large = _at_maximum(small, data), _at_maximum(large, other)
    statistic = 2 * (large.log_likelihood - small.log_likelihood)
    if not statistic > -ROUNDING:
        raise ModelError(
            "The model with more parameters fits worse, so it does not contain the other or its "
            "fit missed the maximum. Fit it with more `starts`, or compare the fits' `aic`."
        )
    df, statistic = large.model.free_parameters - small.model.free_parameters, max(statistic, 0.0)
    table = pd.DataFrame(
        {"statistic": [statistic], "df": df, "p_value": special.chdtrc(df, statistic)}
    )
    table.attrs["notes"] = (CONSERVATIVE,) if edge else ()
    return table


def _require_comparable(
    small: Estimate, large: Estimate, data: Cohort | None, other: Cohort | None
) -> None:
    if small.model.mean_weight or large.model.mean_weight:
        raise ModelError(
            "With sampling weights the likelihood ratio is not chi-squared. Judge each term by its "
            "interval in summary() or ratios()."
        )
    if data is None or other is None:
        raise DataError("The test needs both fits' data. Fit the two models to one table.")
    same = data.values.shape == other.values.shape and (data.times == other.times).all()
    if not (same and np.array_equal(data.values, other.values, equal_nan=True)):
        raise DataError("The two fits are to different rows. Fit both to the same ones.")
    if small.model.conditions != large.model.conditions:
        raise ModelError(
            "The two likelihoods are of different things: the models differ in which times are "
            "exact, in whether time is continuous, in whether events count, or in whether first "
            "states are taken as given. Make the smaller from the larger with `fixed`."
        )


def _require_nested(small: Estimate, large: Estimate) -> bool:
    """Refuse what is plainly not nested, and say whether the smaller lies on an edge."""
    inner, outer = small.model, large.model
    if inner.states != outer.states or bool(inner.subtypes) or bool(outer.subtypes):
        raise ModelError(
            "Between numbers of states or subtypes the likelihood ratio is not chi-squared. "
            "Choose with select(), or by `bic`."
        )
    within = set(inner.layout) <= set(outer.layout) and set(inner.covariates) <= set(
        outer.covariates
    )
    wide, narrow = _anywhere(outer), _anywhere(inner)
    shared = wide.index.intersection(narrow.index)
    first, second = wide.loc[shared].to_numpy(), narrow.loc[shared].to_numpy()
    # What the larger holds at a value, or ties together, the smaller must too.
    held = np.isclose(first[:, 0], first[:, 1], rtol=MET, atol=0)
    order = np.argsort(first[:, 0])
    tied = np.isclose(first[order[1:]], first[order[:-1]], rtol=MET, atol=0).all(axis=1)
    sides = (second[held], first[held]), (second[order[1:][tied]], second[order[:-1][tied]])
    within = within and all(np.allclose(*pair, rtol=MET, atol=0) for pair in sides)
    if not within or inner.free_parameters == outer.free_parameters:
        raise ModelError("Neither model contains the other. Compare the fits' `aic`.")
    bounded = {
        name: outer.layout[name]
        for name, each in outer.parameters.items()
        if each.constraint.scale in ("signed", "logit") and name in outer.layout
    }
    return bool(set(labels(bounded)) & _possible(wide) - _possible(narrow))


def _anywhere(model: Model) -> pd.DataFrame:
    """Each cell by name, at two points that have nothing in common but what the model demands."""
    vectors = np.random.default_rng(0).uniform(-0.5, 0.5, (2, model.size))
    params = model.unpack(model.restrictions.nearest(vectors) if model.restrictions else vectors)
    cells = np.concatenate([params[name].reshape(2, -1) for name in model.layout], axis=1)
    return pd.DataFrame(cells.round(DECIMALS).T, labels(model.layout))


def _possible(cells: pd.DataFrame) -> set[str]:
    """Those that the model lets differ from 0."""
    return set(cells.index[cells.any(axis=1)])


def _at_maximum(estimate: Estimate, data: Cohort | None) -> Estimate:
    """Fitted again without the default priors, if it had any or is no maximum."""
    assert data is not None
    model = estimate.model.without_priors()
    if model.stated_priors:
        raise ModelError(
            "The test is for maximum likelihood. Leave out the priors that you stated."
        )
    if (
        estimate.model.stated_priors
        or estimate.method in ("given", "MCMC")
        or not estimate.converged
    ):
        search = replace(refit_search(estimate, data, Search()), tol=Search.tol)
        estimate = optimise(model, data, search)
    if estimate.method == "variational":  # whose own figure is a bound
        scores = marginal_log_likelihood(estimate, Prepared(model, data))[0]
        estimate = replace(estimate, log_likelihood=float(scores.sum()))
    return estimate
