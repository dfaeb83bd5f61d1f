"""Whether an engine finished its job."""

from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd

from sojourn.analysis.convergence.diagnostics import (
    FEWEST_DRAWS,
    gelman_rubin,
    geweke,
    raftery_lewis,
)
from sojourn.analysis.states.summary import summary
from sojourn.arrays import FloatArray
from sojourn.errors import ModelError
from sojourn.model.estimate import Estimate
from sojourn.model.labelled import labelled

# The usual limits for rank-normalised R-hat and the effective sample size.
HIGHEST_R_HAT = 1.01
LOWEST_ESS = 400
COLUMNS = ("r_hat", "ess_bulk", "ess_tail", "gelman_rubin", "geweke", "raftery_lewis")


def diagnose(estimate: Estimate) -> pd.DataFrame:
    """A row for each sampled number, or else a single row on how the optimiser ended.

    `converged` rests on rank R-hat and both effective sample sizes. `geweke` and `raftery_lewis`
    (the draws needed) are those of the worst chain.
    """
    if estimate.uncertainty != "posterior":
        ending = ("method", "iterations", "log_likelihood", "converged")
        return pd.DataFrame([{name: getattr(estimate, name) for name in ending}])
    rows = []
    for label, chains in traces(estimate):
        mixing = _mixing(chains)
        rows.append((label, *mixing, *_classical(chains), _passes(*mixing)))
    return pd.DataFrame(rows, columns=["parameter", *COLUMNS, "converged"])


def has_converged(estimate: Estimate) -> bool:
    """Whether every row of `diagnose` would pass."""
    if estimate.uncertainty != "posterior":
        return estimate.converged
    return estimate.converged and all(_passes(*_mixing(chains)) for _, chains in traces(estimate))


def traces(estimate: Estimate) -> Iterator[tuple[str, FloatArray]]:
    """Each number's label and (chain, draw) values, but for the 0s and 1s that the model fixes."""
    if (draws := estimate.draws) is None:
        return
    labels = summary(replace(estimate, draws=None))["parameter"]
    tables = (draws[name].reshape(*draws[name].shape[:2], -1) for name in estimate.model.layout)
    cells = (cell for table in tables for cell in np.moveaxis(table, 2, 0))
    for label, chains in zip(labels, cells, strict=True):
        if not ((chains == 0).all() or (chains == 1).all()):
            yield label, np.ascontiguousarray(chains)


def to_arviz(estimate: Estimate) -> Any:
    """The draws as the `posterior` group of what the installed ArviZ takes."""
    import xarray as xr

    if estimate.draws is None or estimate.uncertainty != "posterior":
        raise ModelError("ArviZ needs posterior draws. Use `sample` in place of `fit`.")
    variables = labelled(estimate.draws, estimate.model.layout, ("chain", "draw"))
    posterior = xr.Dataset(variables)
    numbers = {axis: np.arange(posterior.sizes[axis]) for axis in ("chain", "draw")}
    tree = xr.DataTree.from_dict({"posterior": posterior.assign_coords(numbers)})
    # Python 3.11 has no later ArviZ than 0.23, which takes its own class and no tree.
    if find_spec("arviz") and version("arviz").startswith("0."):
        return import_module("arviz").InferenceData.from_datatree(tree)
    return tree


def _usable(chains: FloatArray) -> bool:
    return chains.shape[1] >= FEWEST_DRAWS and bool(np.isfinite(chains).all() and np.ptp(chains))


def _mixing(chains: FloatArray) -> tuple[float, float, float]:
    from arviz_stats.base import array_stats

    if not _usable(chains):
        return np.nan, np.nan, np.nan
    # ArviZ wants two chains, so a lone one is compared with itself by halves.
    halves = chains if len(chains) > 1 else chains[0, chains.size % 2 :].reshape(2, -1)
    with np.errstate(all="ignore"):
        return (
            float(array_stats.rhat(halves, method="rank")),
            float(array_stats.ess(chains, method="bulk")),
            float(array_stats.ess(chains, method="tail", prob=0.05)),
        )


def _classical(chains: FloatArray) -> tuple[float, float, float]:
    if not _usable(chains):
        return np.nan, np.nan, np.nan
    scores = geweke(chains)
    return (
        gelman_rubin(chains) if len(chains) > 1 else np.nan,
        scores[np.abs(scores).argmax()],
        raftery_lewis(chains)["total"].max(skipna=False),
    )


def _passes(r_hat: float, bulk: float, tail: float) -> bool:
    return r_hat < HIGHEST_R_HAT and bulk > LOWEST_ESS and tail > LOWEST_ESS
