"""How long states last, and how much of the present one remains."""

from functools import partial

import numpy as np
import pandas as pd

from sojourn.analysis.prediction.forecast import UNFOUNDED, carried_on, never_followed
from sojourn.analysis.states.occupancy import At, for_each
from sojourn.analysis.states.projection import MOST_DRAWS, Projection
from sojourn.analysis.states.summary import interval, quantiles
from sojourn.arrays import FloatArray
from sojourn.data.ahead import require_steps
from sojourn.data.cohort import Cohort
from sojourn.inference.beliefs import beliefs
from sojourn.inference.uncertainty.determined import determined
from sojourn.model.estimate import Estimate
from sojourn.model.prepared import Prepared
from sojourn.parameters import Params

CURVE_CELLS = 5_000_000  # 40 MB of curves, one for each draw


def sojourn(estimate: Estimate, steps: int, density: bool = False, at: At = None) -> pd.DataFrame:
    """Pr(stay > step), or with `density` Pr(stay = step): mean, median and quartiles over draws."""
    require_steps(steps)
    projection, states = Projection.of(estimate.model, at), estimate.model.states
    draws, weights = estimate.sets(
        projection.draws if projection.pace else max(CURVE_CELLS // (states * steps), MOST_DRAWS)
    )
    curve = _survivor(projection, steps, draws)
    if density:
        curve = -np.diff(curve, prepend=1.0)
    q25, median, q75 = quantiles(curve, weights, (0.25, 0.5, 0.75))
    columns = {"mean": np.tensordot(weights, curve, 1), "median": median, "q25": q25, "q75": q75}
    known = determined(estimate, lambda sets: _survivor(projection, 1, sets))
    return pd.DataFrame(
        {"state": np.repeat(np.arange(1, states + 1), steps)}
        | {"step": np.tile(np.arange(1, steps + 1), states)}
        | {name: np.where(known, column, np.nan).ravel() for name, column in columns.items()}
    )


def durations(estimate: Estimate, at: At = None) -> pd.DataFrame:
    """Each state's mean stay: `estimate`, 95% `lower` and `upper`, and quartiles over draws."""
    projection = Projection.of(estimate.model, at)
    mean_stay, limit = (
        partial(mean_stays, projection),
        projection.draws if projection.pace else None,
    )
    draws, weights = estimate.sets(limit)
    columns = interval(estimate, mean_stay, "signed", limit)
    quartiles = quantiles(mean_stay(draws), weights, (0.25, 0.75))
    q25, q75 = np.where(np.isnan(columns["estimate"]), np.nan, quartiles)
    states = np.arange(1, estimate.model.states + 1)
    return pd.DataFrame({"state": states} | columns | {"q25": q25, "q75": q75})


def _survivor(projection: Projection, steps: int, sets: Params) -> FloatArray:
    """(sets, states, steps)."""
    if not projection.pace:
        return projection.average(lambda chain, own: chain.survivor(own, steps), sets)
    periods, others = np.arange(1.0, steps + 1), ~np.eye(projection.chain.states, dtype=bool)

    def staying(params: Params) -> FloatArray:
        return np.array(
            [projection.occupancy(params, periods, o)[k, :, k] for k, o in enumerate(others)]
        )

    return for_each(staying)(sets)


def mean_stays(projection: Projection, sets: Params) -> FloatArray:
    """(sets, states)."""
    if not projection.pace:
        return projection.average(lambda chain, own: chain.mean_stay(own), sets)
    others = ~np.eye(projection.chain.states, dtype=bool)

    def until_leaving(params: Params) -> FloatArray:
        return np.array([projection.passage(params, goal)[1, k] for k, goal in enumerate(others)])

    return for_each(until_leaving)(sets)


def remaining(estimate: Estimate, data: Cohort, steps: int) -> pd.DataFrame:
    """The `probability` that each patient's present spell lasts at least `step` more periods.

    The states are weighed by their probability now. Each `p_k` is the part of that probability
    which comes from being in state k, and step 0 gives the present state's probabilities.
    """
    ahead = carried_on(estimate.model, data, steps)
    prepared = Prepared(estimate.model, ahead.data)
    lasting = np.zeros((data.patients, steps + 1, estimate.model.states))
    for params, inner in beliefs(estimate, prepared, "filtered", MOST_DRAWS):
        _, matrices, moves = estimate.model.transition.staying(params, prepared.given(params).moves)
        masses = _staying(inner[ahead.coming[:, 0] - 1], matrices, moves[ahead.coming])
        lasting += prepared.by_state(masses)
    lasting[lasting[:, 0] @ never_followed(estimate) > UNFOUNDED, 1:] = np.nan
    flat = lasting.reshape(-1, estimate.model.states)
    named = {} if data.id_name is None else {data.id_name: np.repeat(data.ids, steps + 1)}
    return pd.DataFrame(
        named
        | {"step": np.tile(np.arange(steps + 1), data.patients), "probability": flat.sum(axis=1)}
        | {f"p_{state}": column for state, column in enumerate(flat.T, start=1)}
    )


def _staying(now: FloatArray, matrices: FloatArray, moves: np.ndarray) -> FloatArray:
    """(patients, steps + 1, inner states): the mass that has not yet left its state."""
    masses = [now[:, None]]
    for move in moves.T:
        masses.append(masses[-1] @ (matrices[0] if len(matrices) == 1 else matrices[move]))
    return np.concatenate(masses, axis=1)
