"""Everything that an analysis asks of Gaussian outcomes with personal effects."""

from collections.abc import Iterator

import numpy as np

from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.inference.blocks import split
from sojourn.inference.integrate.base import Belief, Effects, Integrator, Kind, Sums, census
from sojourn.inference.integrate.gaussian import expansion, marginal
from sojourn.inference.integrate.gaussian.filtering import FILTERED, PREDICTED, Components
from sojourn.inference.integrate.gaussian.importance import sample
from sojourn.inference.integrate.gaussian.modes import Modes, forward, per_state, ranks
from sojourn.inference.integrate.gaussian.posterior import posterior
from sojourn.inference.integrate.gaussian.records import Setting, split_to_fit
from sojourn.model.families.gaussian.normal import Normal
from sojourn.model.families.marginals import Mixture
from sojourn.model.model import Model
from sojourn.model.prepared import Prepared
from sojourn.parameters import Params, Statistics

# How many of a patient's modes the search for the best path starts from.
PATH_STARTS = 6


class GaussianIntegrator(Integrator):
    """A mixture Kalman filter for the past, and importance sampling around it for the rest."""

    method, starts, resolution = "variational", 6, 0.02

    def split(self, model: Model, data: Cohort) -> list[Cohort]:
        """Blocks that can hold each patient's mixture."""
        return split_to_fit(model, data, model.states * per_state(model.states))

    def sums(self, params: Params, block: Prepared) -> Sums:
        return marginal.sums(params, block)

    def update(self, model: Model, params: Params, statistics: Statistics) -> Params:
        return expansion.update(model, params, statistics)

    def census(self, params: Params, block: Prepared) -> Statistics:
        setting = Setting(block, params)
        inner = sample(setting, Modes.of(setting), smooth=True).inner
        return census(block, block.by_state(inner.sum(axis=0)))

    def beliefs(self, prepared: Prepared, params: Params, kind: Kind) -> Iterator[Belief]:
        setting, rows = Setting(prepared, params), len(prepared.data)
        if kind == "smoothed":
            parts = _smoothed(prepared, params)
        else:
            parts = forward(setting, FILTERED if kind == "filtered" else PREDICTED)[1]
        rank, personal = ranks(parts.row), setting.personal
        variance_unit = personal.unit[:, :, None] * personal.unit[:, None]
        for chosen in (np.flatnonzero(rank == slot) for slot in range(rank.max() + 1)):
            inner, mean, covariance = (np.zeros((rows, *x.shape[1:])) for x in parts[1:])
            for target, source in zip((inner, mean, covariance), parts[1:], strict=True):
                target[parts.row[chosen]] = source[chosen]
            effects = {
                personal.key: setting.by_term(mean).mT * personal.unit,
                personal.covariance_key: np.moveaxis(covariance, -1, 1) * variance_unit,
            }
            yield Belief(params | effects, inner)

    def log_likelihood(self, prepared: Prepared, params: Params) -> tuple[FloatArray, FloatArray]:
        parts = [sample(part, Modes.of(part), smooth=False) for part in _parts(prepared, params)]
        value, error = (np.concatenate([part[field] for part in parts]) for field in (0, 1))
        return value, error

    def best_path(self, prepared: Prepared, params: Params) -> IntArray:
        return np.concatenate([_best_path(part) for part in _parts(prepared, params)])

    def effects(self, prepared: Prepared, params: Params) -> Effects:
        parts = [_effects(part) for part in _parts(prepared, params)]
        return Effects(*(np.concatenate(field) for field in zip(*parts, strict=True)))


def _parts(prepared: Prepared, params: Params) -> Iterator[Setting]:
    """The block in parts small enough to hold every mode's covariance."""
    model = prepared.model
    # Most patients use few of their slots, and memory that is not written is not spent.
    parts = split_to_fit(model, prepared.data, model.living * per_state(model.living) // 8)
    # The draws of a part's effects take a few times the room that its rows do.
    parts = [piece for part in parts for piece in split(part, 4 * model.cells_per_row)]
    for part in parts:
        yield Setting(prepared if len(parts) == 1 else Prepared(model, part), params)


def _within_outcomes(setting: Setting, modes: Modes) -> FloatArray:
    """(modes, terms, terms, outcomes): the covariance of each outcome's own effects."""
    (count, groups, _), terms = modes.mean.shape, setting.personal.shape[1]
    size = len(setting.emission.outcomes) // groups
    blocks = modes.covariance.reshape(count, groups, terms, size, terms, size)
    return np.asarray(np.einsum("mgqiri->mqrgi", blocks).reshape(count, terms, terms, -1))


def _smoothed(prepared: Prepared, params: Params) -> Components:
    parts, before = [], 0
    for setting in _parts(prepared, params):
        modes = Modes.of(setting)
        inner = sample(setting, modes, smooth=True).inner
        row, rank = np.nonzero(inner.sum(axis=2).T)
        mode = modes.places[setting.patient[row], rank]
        covariance = _within_outcomes(setting, modes)[mode]
        parts.append(Components(before + row, inner[rank, row], modes.mean[mode], covariance))
        before += inner.shape[1]
    return Components(*(np.concatenate(field) for field in zip(*parts, strict=True)))


def _best_path(setting: Setting) -> IntArray:
    """Alternate between a path and its effects from each mode, and compare paths exactly."""
    block, modes, one_hot = setting.block, Modes.of(setting), np.eye(setting.block.model.states)
    best, winner = np.full(block.data.patients, -np.inf), np.zeros(len(block.data), np.int64)
    index = modes.places
    for start in index.T[:PATH_STARTS]:
        table = setting.table(modes.mean[np.where(start < 0, index[:, 0], start)])
        before = np.full(len(winner), -1)
        for _ in range(3):
            log_joint, path = block.viterbi(setting.params, table)
            if np.array_equal(path, before):
                break
            # Given a path the effects' posterior is exact, and so is the bound.
            effects = posterior(setting, one_hot[path])
            value = log_joint + setting.change(one_hot[path], table, effects.table)
            better = value - effects.divergence > best
            best = np.where(better, value - effects.divergence, best)
            winner = np.where(better[block.data.patient], path, winner)
            table, before = effects.table, path
    return winner


def _effects(setting: Setting) -> Effects:
    modes, unit = Modes.of(setting), setting.personal.unit.T
    sd = np.sqrt(np.einsum("mgii->mgi", modes.covariance))
    mean, sd = (
        np.moveaxis(modes.padded((setting.by_term(x) * unit).mT, filler), 1, -1)
        for x, filler in ((modes.mean, 0.0), (sd, 1.0))
    )
    weight = np.broadcast_to(modes.padded(modes.weight)[:, None, None], mean.shape)
    weights, *normal = (array.reshape(-1, mean.shape[-1]) for array in (weight, mean, sd))
    mixture = Mixture(weights, Normal(*normal))
    columns = mixture.moments()[0], mixture.quantile(0.025), mixture.quantile(0.975)
    return Effects(*(column.reshape(len(mean), -1) for column in columns))
