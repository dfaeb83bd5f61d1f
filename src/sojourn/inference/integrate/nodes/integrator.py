"""Every question about a model whose personal effects are integrated out over nodes."""

from collections.abc import Iterator

import numpy as np

from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.inference.blocks import split
from sojourn.inference.integrate.base import Belief, Effects, Integrator, Kind, Sums, census
from sojourn.inference.integrate.nodes.filtering import Cells, filtered, smoothed
from sojourn.inference.integrate.nodes.integrand import Integrand
from sojourn.inference.integrate.nodes.nodes import Nodes, integrate
from sojourn.model.model import Model
from sojourn.model.prepared import Prepared
from sojourn.parameters import Params, Statistics, total

# By number of effects: how much closer the nodes are for intervals than for means.
INTERVAL_FINENESS = {1: 8.0, 2: 4.0, 3: 2.0}
# A node with less of a patient's posterior than this adds nothing to the statistics.
NEGLIGIBLE = 1e-8
# Without priors, patients who never vary drive an sd to infinity, and the nodes with it. At this
# many log-odds for each sd, every such patient is certain already.
MAX_SD = 12.0


def _integrated(prepared: Prepared, params: Params) -> tuple[Integrand, Nodes]:
    integrand = Integrand(prepared, params)
    nodes = integrate(integrand)
    if not np.isfinite(nodes.log_likelihood).all():
        prepared.require_possible(params)
    return integrand, nodes


def _components(integrand: Integrand, pieces: list[Cells]) -> Iterator[Belief]:
    """A belief for each rank of node. Each row has its nodes from one piece."""
    patient = integrand.prepared.data.patient
    scores = np.concatenate([piece.scores for piece in pieces])
    before = np.cumsum([0, *(len(piece.scores) for piece in pieces)])
    node = np.concatenate([piece.node + n for piece, n in zip(pieces, before, strict=False)])
    rank, row, inner = map(np.concatenate, zip(*(piece[2:] for piece in pieces), strict=True))
    order = np.argsort(rank, kind="stable")
    for cells in np.split(order, np.flatnonzero(np.diff(rank[order])) + 1):
        own, chances = (np.zeros((len(patient), x.shape[1])) for x in (scores, inner))
        own[row[cells]], chances[row[cells]] = scores[node[cells]], inner[cells]
        yield Belief(integrand.params | integrand.effects(patient, own), chances)


def _interval(values: FloatArray, share: FloatArray) -> FloatArray:
    """The 2.5% and 97.5% points, with each value's share spread evenly around it."""
    distinct, which = np.unique(values.round(9), return_inverse=True)
    mass = np.bincount(which, share)
    return np.asarray(np.interp([0.025, 0.975], np.cumsum(mass) - mass / 2, distinct))


class NodeIntegrator(Integrator):
    """For personal effects on any outcomes or moves."""

    method, starts, resolution = "quadrature", 4, 1e-4

    def split(self, model: Model, data: Cohort) -> list[Cohort]:
        """Smaller blocks than usual, as each patient has many nodes."""
        return split(data, 4 * model.cells_per_row)

    def sums(self, params: Params, block: Prepared) -> Sums:
        model, integrand = block.model, Integrand(block, params)
        if any((each.prior_sd(params) > MAX_SD * each.unit).any() for each in model.personal):
            return {"log_likelihood": np.array(-np.inf), "variance": np.zeros(())}, {}
        nodes = integrate(integrand)
        totals = {"log_likelihood": nodes.log_likelihood.sum(), "variance": (nodes.error**2).sum()}
        if not np.isfinite(totals["log_likelihood"]):
            return totals, {}
        kept = nodes.share > NEGLIGIBLE
        share, parts = nodes.share[kept], []
        for which, _, _, own, table in integrand.copies(nodes.patient[kept], nodes.scores[kept]):
            parts.append(own.statistics(params, own.expect(params, table, share[which])))
        sums = {piece: total(part[piece] for part in parts) for piece in parts[0]}
        moments = nodes.mean(nodes.scores), nodes.mean(nodes.scores**2)
        for each, span in zip(model.personal, integrand.spans, strict=True):
            scores, squares = (x[:, span].reshape(-1, *each.shape) for x in moments)
            sums[each] = each.statistics(block.designs[each].traits, scores, squares)
        return totals, model.merged([sums[piece] for piece in model.pieces])

    def census(self, params: Params, block: Prepared) -> Statistics:
        cells = smoothed(*_integrated(block, params))
        by_row = [np.bincount(cells.row, column) for column in block.by_state(cells.inner).T]
        return census(block, np.column_stack(by_row))

    def beliefs(self, prepared: Prepared, params: Params, kind: Kind) -> Iterator[Belief]:
        integrand, nodes = _integrated(prepared, params)
        if kind == "smoothed":
            pieces = [smoothed(integrand, nodes)]
        else:
            pieces = list(filtered(prepared, params, before=kind == "predicted"))
        yield from _components(integrand, pieces)

    def log_likelihood(self, prepared: Prepared, params: Params) -> tuple[FloatArray, FloatArray]:
        nodes = integrate(Integrand(prepared, params))
        return nodes.log_likelihood, nodes.error

    def best_path(self, prepared: Prepared, params: Params) -> IntArray:
        """The best path at the best effects, each patient's pair being chosen together."""
        integrand, nodes = _integrated(prepared, params)
        copies, patient = integrand.copies(nodes.patient, nodes.scores), prepared.data.patient
        joint = np.concatenate([each.block.viterbi(params, each.table)[0] for each in copies])
        best = np.lexsort([(nodes.scores**2).sum(axis=1) / 2 - joint, nodes.patient])
        effects = integrand.effects(patient, nodes.scores[best[nodes.rank == 0]][patient])
        return prepared.viterbi(params | effects)[1]

    def effects(self, prepared: Prepared, params: Params) -> Effects:
        integrand, _ = _integrated(prepared, params)
        nodes = integrate(integrand, fineness=INTERVAL_FINENESS.get(integrand.size, 4.0))
        found = np.empty((3, prepared.data.patients, integrand.size))
        found[0], starts = nodes.mean(nodes.scores), np.flatnonzero(nodes.rank == 0)
        for patient, own in enumerate(np.split(np.arange(len(nodes.share)), starts[1:])):
            for effect, values in enumerate(nodes.scores[own].T):
                found[1:, patient, effect] = _interval(values, nodes.share[own])
        everyone = np.arange(prepared.data.patients)
        tables = (integrand.effects(everyone, scores).values() for scores in found)
        return Effects(*(np.hstack([x.reshape(len(x), -1) for x in table]) for table in tables))
