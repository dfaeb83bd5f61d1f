"""A personal course, integrated out by the switching Kalman filter."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.errors import DataError
from sojourn.inference.blocks import split
from sojourn.inference.integrate.base import Belief, Effects, Integrator, Kind, Sums
from sojourn.kernels.switching import AT_RISK, Dynamics, Noise, Records, switching_filter
from sojourn.kernels.switching_adjoint import Gradient, differentiate
from sojourn.kernels.viterbi import viterbi
from sojourn.model.latents.course import PersonalCourse
from sojourn.model.model import Model
from sojourn.model.prepared import Prepared
from sojourn.model.tabled import scoring_step
from sojourn.parameters import Params, Statistics


class Filtered(NamedTuple):
    """As `switching_filter` returns them, but with the log-likelihood in the user's units."""

    log_likelihood: FloatArray
    table: FloatArray
    chances: FloatArray
    offsets: FloatArray
    final: FloatArray


def _course(model: Model) -> PersonalCourse:
    assert model.course is not None
    return model.course


def _inputs(block: Prepared, params: Params) -> tuple[Records, Dynamics, Noise, FloatArray]:
    """The kernels' arguments, and each patient's log Jacobian."""
    model, course = block.model, _course(block.model)
    tables, times = model.warped.tables(params), block.designs[course]
    residual, jacobian = model.warped.residuals(tables, block.rows)
    owners = np.arange(model.states) if block.owners is None else block.owners
    pins = block.inner_table(np.zeros((len(residual), model.living)))
    initial, matrices, moves = block.chain(params)
    rows = _packed(residual, block.rows.side, times.gap, times.curve, pins)
    chain = np.minimum(owners, model.living - 1), *_packed(initial, matrices), moves, block.ends
    on, noise = Dynamics(*_packed(*course.tables(params))), Noise(*_packed(*tables[:3]))
    records = Records(*rows, *chain)  # type: ignore[arg-type]
    if block.spells:
        records, on, noise, jacobian = _with_spells(block, params, records, on, noise, jacobian)
    return records, on, noise, np.add.reduceat(jacobian, block.data.starts)


def _association(model: Model, params: Params) -> FloatArray:
    """(causes, outcomes): how the log hazards load on the course's offsets."""
    assert model.hazards is not None
    shape = len(model.hazards.causes), len(model.emission.outcomes)
    return model.hazards.association(params) if model.hazards.predictors else np.zeros(shape)


def _with_spells(
    block: Prepared,
    params: Params,
    records: Records,
    on: Dynamics,
    noise: Noise,
    jacobian: FloatArray,
) -> tuple[Records, Dynamics, Noise, FloatArray]:
    """The same inputs, with each cause as one more outcome."""
    hazards, spells = block.model.hazards, block.spells
    assert hazards is not None
    assert spells is not None
    exposure = hazards.exposures(params, spells)[0]
    log_exposure = np.log(np.where(exposure > 0, exposure, np.nan))
    residual = -hazards.log_hazards(params, spells) - log_exposure[:, None]
    causes, side = len(hazards.causes), np.hstack([records.side, AT_RISK + spells.counts])
    loadings = np.vstack([on.loadings, _association(block.model, params) @ on.loadings])
    padded = (np.pad(x, [(0, causes), (0, 0)]) for x in noise[1:])
    return (
        records._replace(residual=np.concatenate([records.residual, residual], 2), side=side),
        on._replace(loadings=loadings),
        Noise(np.pad(noise.variance, [(0, 0), (0, causes)]), *padded),
        jacobian - (spells.counts * np.nan_to_num(log_exposure)).sum(axis=1),
    )


def _without_spells(
    block: Prepared, params: Params, on: Dynamics, by: Gradient
) -> tuple[Gradient, FloatArray]:
    """The derivatives in the outcomes' and the course's tables, and each patient's hazard score."""
    hazards, count = block.model.hazards, len(block.model.emission.outcomes)
    if not (hazards and block.spells):
        raise DataError("These data have no events, and the model needs them. Give events=.")
    by_row = hazards.row_scores(params, block.spells, -by.residual[..., count:])
    scores, by_loadings = np.add.reduceat(by_row, block.data.starts), by.loadings[:, count:]
    if hazards.predictors:
        by_level = by_loadings @ on.loadings[:count].T
        scores[:, hazards.places["hazard_level"]] = by_level.reshape(len(scores), -1)
    own = by._replace(
        loadings=by.loadings[:, :count] + _association(block.model, params).T @ by_loadings,
        variance=by.variance[..., :count],
        scales=by.scales[:, :count],
        weights=by.weights[:, :count],
        residual=by.residual[..., :count],
    )
    return own, scores


def _packed(*arrays: FloatArray) -> list[FloatArray]:
    return [np.require(array, float, ["C", "W"]) for array in arrays]


def _filtered(block: Prepared, params: Params) -> Filtered:
    records, on, noise, jacobian = _inputs(block, params)
    log_likelihood, *rest = switching_filter(records, on, noise)
    return Filtered(log_likelihood + jacobian, *rest)


def _zeros(records: Records, on: Dynamics, noise: Noise) -> Gradient:
    patients = len(records.ends)
    return Gradient(
        *(np.zeros((patients, *table.shape)) for table in (*on, *noise)),
        *(np.zeros(x.shape) for x in (records.residual, records.initial, records.matrices)),
    )


def _smoothed(block: Prepared, params: Params) -> FloatArray:
    """(rows, inner states): the log-likelihood's derivatives in each row's log-densities.

    For an exact filter these are the states' probabilities. Unlike a backward pass over the
    states alone, they count what later rows tell through the course.
    """
    records, on, noise, _ = _inputs(block, params)
    each = records.matrices[records.moves], np.arange(len(records.moves))
    records = records._replace(matrices=each[0], moves=each[1])
    differentiate(records, on, noise, by := _zeros(records, on, noise))
    found, starts = by.counts.sum(axis=1), block.data.starts
    # A first row is reached by no move, so it is known by the move from it, if there is one.
    followed = starts[block.data.lengths > 1]
    found[starts] = _filtered(block, params).chances[1, starts]
    found[followed] = by.counts[followed + 1].sum(axis=2)
    return np.asarray(found.clip(0) / found.clip(0).sum(axis=1, keepdims=True))


def _by_state(
    block: Prepared, inner: FloatArray, mean: FloatArray, variance: FloatArray
) -> FloatArray:
    """(2, rows, living states, outcomes): moments by inner state, merged within each state."""
    living = block.model.living
    if block.owners is None:
        return np.array([mean[:, :living], variance[:, :living]])
    weights = (inner + 1e-300)[..., None] * (block.owners[:, None] == np.arange(living))
    weights /= weights.sum(axis=1, keepdims=True)
    first, second = (weights.mT @ x for x in (mean, variance + mean**2))
    return np.array([first, np.maximum(second - first**2, 0)])


class SwitchingIntegrator(Integrator):
    """Exact for one state with normal noise and no value at a bound.

    A smoothed belief's offsets remain those given the rows so far.
    """

    method, starts, difference, resolution = "Kalman filter", 3, 1e-5, 0.0

    def split(self, model: Model, data: Cohort) -> list[Cohort]:
        # Each block differentiates the tables anew, so blocks are larger than usual.
        return split(data, model.cells_per_row // 2 + 1)

    def sums(self, params: Params, block: Prepared) -> Sums:
        model, patients = block.model, block.data.patients
        with np.errstate(all="ignore"):
            records, on, noise, jacobian = _inputs(block, params)
            by = _zeros(records, on, noise)
            log_likelihood = differentiate(records, on, noise, by) + jacobian
            scores: list[FloatArray] = []
            if model.hazards:
                by, *scores = _without_spells(block, params, on, by)
            rest = model.warped.by_tables(block.rows, by.residual, block.data)
            emitted = model.warped.patient_scores(
                params, [by.variance, by.scales, by.weights, *rest]
            )
            own = _course(model).patient_scores(params, by[: len(on)])
            # Merging can leave a move that is all but impossible with a count just below 0.
            counts = by.counts * (by.counts.sum(axis=0) > 0)
            moved = model.transition.statistics(params, block.moves, by.first.clip(0), counts)
            parts = [
                {"score": x.sum(axis=0), "information": x.T @ x, "patients": np.array(patients)}
                for x in (emitted, own, *scores)
            ]
            parts[1]["cross"] = emitted.T @ own
        total = log_likelihood.sum() if np.isfinite(parts[1]["cross"]).all() else np.array(-np.inf)
        return {"log_likelihood": total, "variance": np.zeros(())}, model.merged(
            [*parts[:2], moved, *parts[2:]]
        )

    def update(self, model: Model, params: Params, statistics: Statistics) -> Params:
        """One step for the emission and the course together, as each can stand in for the other."""
        emitted, own, moved, *survival = model.apart(statistics)
        information = np.block(
            [[emitted["information"], own["cross"]], [own["cross"].T, own["information"]]]
        )
        gradient, precision = (x[: len(information)] for x in model.penalty_moments(params))
        score = np.append(emitted["score"], own["score"]) + gradient
        vector = model.pack(params)
        vector[: len(score)] += scoring_step(score, information, precision, own["patients"])
        if model.hazards:
            gradient, precision = model.hazards.penalty_moments(params)
            score, information = survival[0]["score"] + gradient, survival[0]["information"]
            vector[model.spans[-1]] += scoring_step(score, information, precision, own["patients"])
        return model.unpack(vector) | model.transition.update(params, moved)

    def _possible(self, prepared: Prepared, params: Params) -> tuple[Filtered, FloatArray]:
        """The filter, and each row's log-density in each living state given the past."""
        found, model = _filtered(prepared, params), prepared.model
        table = found.table[:, : model.living]
        if prepared.owners is not None:
            own = [prepared.owners == state for state in range(model.living)]
            logs = np.log(found.chances[0] + 1e-300)
            joint = found.table + logs
            parts = [
                special.logsumexp(joint[:, x], 1) - special.logsumexp(logs[:, x], 1) for x in own
            ]
            table = np.column_stack(parts)
        if not found.log_likelihood.sum() > -np.inf:
            prepared.require_possible(params, table)
        return found, table

    def beliefs(self, prepared: Prepared, params: Params, kind: Kind) -> Iterator[Belief]:
        (found, table), course = self._possible(prepared, params), _course(prepared.model)
        after = int(kind != "predicted")
        inner = found.chances[after]
        mean, variance = _by_state(prepared, inner, *found.offsets[2 * after : 2 * after + 2])
        if kind == "smoothed":
            inner = _smoothed(prepared, params)
        elif kind == "predicted" and prepared.unforeseen is not None:
            inner = prepared.filter(params, table).predicted
        count = len(course.units)
        own = {course.key: mean[..., :count] * course.units}
        own |= {course.variance_key: variance[..., :count]}
        if prepared.spells and (hazards := prepared.model.hazards):
            own[hazards.variance_key] = variance[..., count:]
        yield Belief(params | own, inner)

    def log_likelihood(self, prepared: Prepared, params: Params) -> tuple[FloatArray, FloatArray]:
        return _filtered(prepared, params).log_likelihood, np.zeros(prepared.data.patients)

    def best_path(self, prepared: Prepared, params: Params) -> IntArray:
        """The likeliest states, row by row, among the paths that the chain allows."""
        (belief,), chain = self.beliefs(prepared, params, "smoothed"), prepared.chain(params)
        table = np.log(belief.inner + 1e-12)
        table += prepared.inner_table(np.zeros((len(table), prepared.model.living)))
        initial, matrices = _packed(np.sign(chain.initial), np.sign(chain.matrices))
        path = viterbi(table, np.arange(len(table)), initial, matrices, chain.moves, prepared.ends)[
            1
        ]
        return path if prepared.owners is None else prepared.owners[path]

    def effects(self, prepared: Prepared, params: Params) -> Effects:
        """Each factor's slope at the patient's last row, beyond the mean pace."""
        found, course = self._possible(prepared, params)[0], _course(prepared.model)
        count, weights = len(course.factors), found.chances[1, prepared.ends - 1, :, None]
        mean, variance = found.final[..., count : 2 * count]
        centre = (weights * mean).sum(axis=1)
        sd = np.sqrt((weights * (variance + (mean - centre[:, None]) ** 2)).sum(axis=1))
        margin, unit = special.ndtri(0.975) * sd, course.sizes / course.span
        return Effects(centre * unit, (centre - margin) * unit, (centre + margin) * unit)
