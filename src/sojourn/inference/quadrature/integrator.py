"""Every question about a model whose personal effects are integrated out by quadrature."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from sojourn.arrays import FloatArray, IntArray
from sojourn.errors import DataError
from sojourn.inference.em import Search, best_summit, starting_points
from sojourn.inference.integrator import Belief, Effects, Kind
from sojourn.inference.partitions import Patients
from sojourn.inference.quadrature.integrand import Integrand
from sojourn.inference.quadrature.marginal import Marginal
from sojourn.inference.quadrature.nodes import Nodes, integrate
from sojourn.inference.quadrature.past import Piece, past_alone, smoothed
from sojourn.model.estimate import Estimate
from sojourn.model.families.integrable import EFFECTS
from sojourn.model.model import Model
from sojourn.model.prepared import Prepared
from sojourn.parameters import Params

STARTS = 4

# By number of effects: how much closer the nodes are for intervals than for means.
INTERVAL_FINENESS = {1: 8.0, 2: 4.0, 3: 2.0}


def _integrated(prepared: Prepared, params: Params) -> tuple[Integrand, Nodes]:
    integrand = Integrand(prepared, params)
    nodes = integrate(integrand)
    if not np.isfinite(nodes.log_likelihood).all():
        prepared.require_possible(params)
    return integrand, nodes


def _occupancy(params: Params, prepared: Prepared) -> FloatArray:
    piece = smoothed(*_integrated(prepared, params))
    return prepared.by_state(prepared.data.observed[piece.row] @ piece.inner)


def _components(pieces: list[Piece], params: Params, rows: int) -> Iterator[Belief]:
    """A belief for each rank of node. Each row has its nodes from one piece."""
    effects = np.concatenate([piece.effects for piece in pieces])
    before = np.cumsum([0, *(len(piece.effects) for piece in pieces)])
    node = np.concatenate(
        [piece.node + count for piece, count in zip(pieces, before, strict=False)]
    )
    rank, row, inner = map(np.concatenate, zip(*(piece[2:] for piece in pieces), strict=True))
    order = np.argsort(rank, kind="stable")
    for cells in np.split(order, np.flatnonzero(np.diff(rank[order])) + 1):
        own, chances = np.zeros((rows, effects.shape[1])), np.zeros((rows, inner.shape[1]))
        own[row[cells]], chances[row[cells]] = effects[node[cells]], inner[cells]
        yield Belief(params | {EFFECTS: own}, chances)


def _interval(values: FloatArray, share: FloatArray) -> FloatArray:
    """The 2.5% and 97.5% points, with each value's share spread evenly around it."""
    distinct, which = np.unique(values.round(9), return_inverse=True)
    mass = np.bincount(which, share)
    return np.asarray(np.interp([0.025, 0.975], np.cumsum(mass) - mass / 2, distinct))


class QuadratureIntegrator:
    """For counts and ordinal items."""

    def fit(self, model: Model, data: Patients, search: Search) -> Estimate:
        if data.patients < 2:
            raise DataError(
                "Personal effects describe how patients differ, and these data hold one patient. "
                "Leave out personal=, or name the patients' column with id=."
            )
        problem = Marginal(model, data)
        summit = best_summit(problem, starting_points(model, data, search, STARTS), data, search)
        point = model.in_order(summit.point)
        return Estimate(
            model=model,
            point=point,
            method="quadrature",
            log_likelihood=summit.objective - model.emission.log_prior(point),
            observations=data.observations,
            occupancy=np.sum(problem.each(partial(_occupancy, point)), axis=0),
            iterations=summit.iterations,
            converged=summit.converged,
            seed=search.seed,
        )

    def beliefs(self, prepared: Prepared, params: Params, kind: Kind) -> Iterator[Belief]:
        whole = _integrated(prepared, params)
        if kind == "smoothed":
            pieces = [smoothed(*whole)]
        else:
            pieces = list(past_alone(prepared, params, before=kind == "predicted"))
        return _components(pieces, params, len(prepared.data))

    def log_likelihood(self, prepared: Prepared, params: Params) -> tuple[FloatArray, FloatArray]:
        nodes = integrate(Integrand(prepared, params))
        return nodes.log_likelihood, nodes.error

    def best_path(self, prepared: Prepared, params: Params) -> IntArray:
        """The best path at the best effects, each patient's pair being chosen together."""
        integrand, nodes = _integrated(prepared, params)
        found = [integrand.viterbi(each) for each in integrand.copies(nodes.patient, nodes.effects)]
        height = np.concatenate([joint for joint, _ in found]) - (nodes.effects**2).sum(axis=1) / 2
        best = np.lexsort([-height, nodes.patient])[nodes.rank == 0]
        return prepared.viterbi(params | {EFFECTS: nodes.effects[best][prepared.data.patient]})[1]

    def effects(self, prepared: Prepared, params: Params) -> Effects:
        integrand, _ = _integrated(prepared, params)
        emission = integrand.emission
        nodes = integrate(integrand, fineness=INTERVAL_FINENESS.get(integrand.size, 4.0))
        starts = np.flatnonzero(nodes.rank == 0)
        found = np.empty((3, len(starts), integrand.size))
        found[0] = np.add.reduceat(nodes.effects * nodes.share[:, None], starts)
        for patient, own in enumerate(np.split(np.arange(len(nodes.share)), starts[1:])):
            for effect, values in enumerate(nodes.effects[own].T):
                found[1:, patient, effect] = _interval(values, nodes.share[own])
        outcomes, terms = zip(*emission.effect_names, strict=True)
        labels = list(prepared.model.layout["personal_sd"]["term"])
        table = np.full((3, len(starts), len(emission.outcomes), len(labels)), np.nan)
        cells = [emission.outcomes.index(name) for name in outcomes], [*map(labels.index, terms)]
        table[:, :, *cells] = found * emission.prior_sd(params)
        return Effects(*table)
