"""Whether an engine finished its job."""

from collections.abc import Callable, Iterator
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from sojourn.analysis.convergence.diagnostics import (
    FEWEST_DRAWS,
    gelman_rubin,
    geweke,
    raftery_lewis,
)
from sojourn.analysis.convergence.mixing import mixing
from sojourn.arrays import BoolArray, FloatArray
from sojourn.errors import ModelError
from sojourn.model.estimate import Estimate
from sojourn.model.labelled import labelled
from sojourn.parameters import labels

# The usual limits for rank-normalised R-hat and the effective sample size.
HIGHEST_R_HAT = 1.01
LOWEST_ESS = 400
COLUMNS = ("r_hat", "ess_bulk", "ess_tail", "gelman_rubin", "geweke", "raftery_lewis")
# Draws that are judged at once, which bounds the memory used.
BATCH_DRAWS = 100_000

# A sampler's draws are judged when it ends, and again for each table that shows them.
_judged: WeakKeyDictionary[Estimate, FloatArray] = WeakKeyDictionary()


def diagnose(estimate: Estimate) -> pd.DataFrame:
    """A row for each sampled number, or else a single row on how the optimiser ended.

    `converged` rests on rank R-hat and both effective sample sizes. `geweke` and `raftery_lewis`
    (the draws needed) are those of the worst chain.
    """
    if estimate.uncertainty != "posterior":
        ending = ("method", "iterations", "log_likelihood", "converged")
        return pd.DataFrame([{name: getattr(estimate, name) for name in ending}])
    figures = np.hstack([_mixing(estimate), _for_each(_classical, estimate)])
    columns = {"parameter": [label for label, _ in traces(estimate)]}
    return pd.DataFrame(
        columns | dict(zip(COLUMNS, figures.T, strict=True)) | {"converged": _passes(estimate)}
    )


def has_converged(estimate: Estimate) -> bool:
    """Whether every row of `diagnose` would pass."""
    if estimate.uncertainty != "posterior":
        return estimate.converged
    return estimate.converged and bool(_passes(estimate).all())


def traces(estimate: Estimate) -> Iterator[tuple[str, FloatArray]]:
    """Each number's label and (chain, draw) values, but for the 0s and 1s that the model fixes."""
    if (draws := estimate.draws) is None:
        return
    tables = (draws[name].reshape(*draws[name].shape[:2], -1) for name in estimate.model.layout)
    cells = (cell for table in tables for cell in np.moveaxis(table, 2, 0))
    for label, chains in zip(labels(estimate.model.layout), cells, strict=True):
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


def _for_each(judge: Callable[[FloatArray], FloatArray], estimate: Estimate) -> FloatArray:
    """(traces, 3): what `judge` says of a stack of them, or NaN of one that cannot be judged."""
    every = [chains for _, chains in traces(estimate)]
    figures, usable = np.full((len(every), 3), np.nan), np.flatnonzero([*map(_usable, every)])
    size = max(BATCH_DRAWS // every[0].size, 1) if every else 1
    for batch in (usable[first : first + size] for first in range(0, len(usable), size)):
        figures[batch] = judge(np.array([every[at] for at in batch]))
    return figures


def _mixing(estimate: Estimate) -> FloatArray:
    if estimate not in _judged:
        _judged[estimate] = _for_each(mixing, estimate)
    return _judged[estimate]


def _classical(stack: FloatArray) -> FloatArray:
    chains, count = stack.reshape(-1, stack.shape[2]), len(stack)
    scores = geweke(chains).reshape(count, -1)
    shrink = [gelman_rubin(each) if len(each) > 1 else np.nan for each in stack]
    needed = raftery_lewis(chains)["total"].to_numpy(float).reshape(count, -1).max(axis=1)
    return np.column_stack([shrink, scores[np.arange(count), abs(scores).argmax(axis=1)], needed])


def _passes(estimate: Estimate) -> BoolArray:
    r_hat, bulk, tail = _mixing(estimate).T
    return np.asarray((r_hat < HIGHEST_R_HAT) & (bulk > LOWEST_ESS) & (tail > LOWEST_ESS))
