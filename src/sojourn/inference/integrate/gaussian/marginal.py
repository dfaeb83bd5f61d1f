"""The E-step of the marginal likelihood, by importance sampling of the effects with fixed draws."""

import numpy as np
from scipy import special

from sojourn.arrays import FloatArray
from sojourn.inference.integrate.base import Sums
from sojourn.inference.integrate.gaussian.filtering import LAST
from sojourn.inference.integrate.gaussian.importance import PAIRS, allocate, draws
from sojourn.inference.integrate.gaussian.modes import Modes, forward
from sojourn.inference.integrate.gaussian.records import Setting
from sojourn.model.prepared import Prepared
from sojourn.parameters import Params, total


def _effect_moments(
    modes: Modes, effects: FloatArray, change: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The effects' means and variances: the mixture's, plus what the weights change in them."""
    weight = modes.padded(modes.weight)
    mean = np.einsum("pm,pmgi->pgi", weight, modes.padded(modes.mean))
    spread = np.einsum("mgii->mgi", modes.covariance) + (modes.mean - mean[modes.patient]) ** 2
    variance = np.einsum("pm,pmgi->pgi", weight, modes.padded(spread))
    shift = np.einsum("dp,dpgi->pgi", change, effects - mean)
    variance += np.einsum("dp,dpgi->pgi", change, (effects - mean) ** 2) - shift**2
    return mean + shift, variance


def sums(point: Params, block: Prepared) -> Sums:
    """The log-likelihood is the forward pass's, which has no Monte Carlo noise."""
    setting = Setting(block, point)
    log_likelihood, components = forward(setting, LAST)
    modes = Modes.among(setting, components)
    rank, share, weight = allocate(modes, PAIRS[0])
    effects, ratios = map(np.array, zip(*draws(setting, modes, rank, weight), strict=True))
    tables, share = [setting.table(each) for each in effects], share.repeat(2, axis=0) / 2
    logs = np.array([block.log_likelihood(point, table) for table in tables])
    importance = special.softmax(logs + ratios + np.log(share), axis=0)
    paths = [block.expect(point, *pair) for pair in zip(tables, importance, strict=True)]
    pairs = zip(effects, paths, strict=True)
    emitted = total(setting.moments(each, path.weights)._asdict() for each, path in pairs)
    mean, variance = _effect_moments(modes, effects, importance - share)
    own = setting.effect_statistics(mean, 1 - variance / setting.records.prior_variance)
    first, counts = sum(x.first for x in paths), sum(x.counts for x in paths)
    moved = block.model.transition.statistics(
        point, block.moves, np.asarray(first), np.asarray(counts)
    )
    totals = {"log_likelihood": log_likelihood.sum(), "variance": np.zeros(())}
    return totals, block.model.merged([emitted, own, moved])
