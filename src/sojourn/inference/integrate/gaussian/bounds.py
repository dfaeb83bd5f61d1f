"""One block's share of the variational bounds, and of the statistics that raise them."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from sojourn.arrays import FloatArray
from sojourn.data.cohort import Cohort
from sojourn.inference.integrate.base import Sums, census
from sojourn.inference.integrate.gaussian.posterior import Posterior, effect_scatter, posterior
from sojourn.inference.integrate.gaussian.records import Setting
from sojourn.model.model import Model
from sojourn.model.prepared import Expectation, Prepared
from sojourn.parameters import Params, Statistics, total

# The entry of a point that names the run to which it belongs.
RUN = "run"
# Antithetic pairs of draws for the structured bound, which only corrects the factorised one.
PAIRS = 3
# Sweeps after which two guesses at a patient's mode can be compared.
SETTLING_SWEEPS = 2


class Block(Prepared):
    """Some patients, with their state probabilities in each run. Those never leave the block."""

    def __init__(self, model: Model, data: Cohort) -> None:
        super().__init__(model, data)
        self.weights: dict[int, FloatArray] = {}

    def __copy__(self) -> "Block":
        """The same patients, with state of its own. The arrays are only ever replaced."""
        twin = object.__new__(Block)
        vars(twin).update(vars(self), weights=dict(self.weights))
        return twin


class Sweep(NamedTuple):
    """The best effects for some state probabilities, then the best paths for those effects."""

    effects: Posterior
    paths: Expectation

    @property
    def bound(self) -> FloatArray:
        """Each patient's factorised bound."""
        return self.paths.log_likelihood - self.effects.divergence


def _sweep(setting: Setting, weights: FloatArray, pairs: int = 0) -> Sweep:
    effects = posterior(setting, weights, pairs)
    return Sweep(effects, setting.block.expect(setting.params, effects.table))


def _emitted(setting: Setting, effects: Posterior, weights: FloatArray) -> Statistics:
    sums = setting.moments(effects.mean, weights)._asdict()
    sums["scatter"] += effect_scatter(setting, weights, effects.covariance)
    return sums


def _sums(
    setting: Setting, emitted: Statistics, effects: Posterior, paths: Expectation
) -> Statistics:
    block, own = setting.block, setting.effect_statistics(effects.mean, effects.resolved)
    moved = block.model.transition.statistics(
        setting.params, block.moves, paths.first, paths.counts
    )
    return block.model.merged([emitted, own, moved])


def factorised(point: Params, block: Block) -> Sums:
    """The bound with paths and effects independent, and the model's statistics."""
    setting, run = Setting(block, point), int(point[RUN])
    sweep = _sweep(setting, block.weights[run])
    if np.isfinite(bound := sweep.bound.sum()):
        block.weights[run] = sweep.paths.weights
    emitted = _emitted(setting, sweep.effects, sweep.paths.weights)
    return {"log_likelihood": np.asarray(bound)}, _sums(
        setting, emitted, sweep.effects, sweep.paths
    )


def structured(point: Params, block: Block) -> Sums:
    """The same for the bound with the path exact given the effects.

    Each sum is its factorised value, which is exact, plus the mean change when the path follows a
    draw of the effects. So draws add no noise where the states are clear.
    """
    setting, run = Setting(block, point), int(point[RUN])
    sweep = _sweep(setting, block.weights[run], PAIRS)
    fixed, share = sweep.paths.weights, 0.5 / PAIRS
    emitted = _emitted(setting, sweep.effects, fixed)
    bound, drawn = -sweep.effects.divergence.sum(), []
    for offset in (sign * half for half in sweep.effects.offsets for sign in (1, -1)):
        effects = sweep.effects.mean + offset
        table = setting.table(effects)
        drawn.append(paths := block.expect(point, table))
        bound += (
            share * (paths.log_likelihood + setting.change(fixed, table, sweep.effects.table)).sum()
        )
        change = share * (paths.weights - fixed)
        gained, lost = (setting.moments(effects, np.maximum(x, 0)) for x in (change, -change))
        changes = {name: a - b for name, a, b in zip(gained._fields, gained, lost, strict=True)}
        emitted |= total([changes, {name: emitted[name] for name in changes}])
    average = Expectation(*(np.mean(field, axis=0) for field in zip(*drawn, strict=True)))
    block.weights[run] = average.weights
    totals = {"log_likelihood": np.asarray(bound)} | census(block, average.weights)
    totals["overlap"] = np.asarray(block.data.observed @ (1 - average.weights.max(axis=1)))
    return totals, _sums(setting, emitted, sweep.effects, average)


def begin(point: Params, run: int, block: Block) -> None:
    """Give a new run its state probabilities: those of the run that led to `point`, if any."""
    if RUN in point:
        block.weights[run] = block.weights[int(point[RUN])]
    else:
        setting = Setting(block, point)
        block.weights[run] = _best(setting, _first_guesses(setting))[1]


def restart(point: Params, block: Block) -> float:
    """Move each patient to their best mode, and return what the bound gains."""
    setting, run = Setting(block, point), int(point[RUN])
    gain, block.weights[run] = _best(setting, chain([block.weights[run]], _staying(setting)))
    return gain


def state_weights(setting: Setting) -> FloatArray:
    """Each row's state probabilities, at each patient's best mode."""
    return _best(setting, chain(_first_guesses(setting), _staying(setting)))[1]


def _first_guesses(setting: Setting) -> list[FloatArray]:
    """That a patient's effects are the usual ones, and that their states are."""
    usual = setting.block.expect(setting.params, setting.table(setting.records.prior_mean)).weights
    return [usual, np.full(usual.shape, 1 / setting.emission.states)]


def _staying(setting: Setting) -> Iterator[FloatArray]:
    """That a patient stays in one state throughout, for each state in turn."""
    for state in np.eye(setting.emission.states, setting.block.model.states):
        yield np.tile(state, (len(setting.block.data), 1))


def _best(setting: Setting, guesses: Iterable[FloatArray]) -> tuple[float, FloatArray]:
    """What later guesses gain on the first, and each patient's best state probabilities."""
    settled = (_settled(setting, guess) for guess in guesses)
    (bound, weights), gain = next(settled), 0.0
    for rival, other in settled:
        # Without a margin, rounding would decide between equal modes.
        better = rival > bound + 1e-6
        gain += float((rival[better] - bound[better]).sum())
        bound = np.where(better, rival, bound)
        weights = np.where(better[setting.patient, None], other, weights)
    return gain, weights


def _settled(setting: Setting, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    for _ in range(SETTLING_SWEEPS):
        sweep = _sweep(setting, weights)
        weights = sweep.paths.weights
    return sweep.bound, weights
