"""Importance sampling of the effects, with the path summed out exactly for each draw.

The proposal is the forward pass's mixture, so the weights correct only for what it merged.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special

from sojourn.arrays import FloatArray, IntArray
from sojourn.inference.integrate.gaussian.modes import Modes
from sojourn.inference.integrate.gaussian.records import Setting
from sojourn.kernels.dense import whiten
from sojourn.model.prepared import Prepared
from sojourn.parallel import checkpoint

# Antithetic pairs. A patient goes on to the next number while their error is above the target.
PAIRS = (16, 128, 512)
SCORE_ERROR, PROBABILITY_ERROR = 0.01, 0.02
BATCH = 16
POOL = 4096


class Sampled(NamedTuple):
    """What the draws say of each patient."""

    log_likelihood: FloatArray
    error: FloatArray
    inner: FloatArray  # (most modes, rows, inner states): smoothed, by the mode drawn from


def sample(setting: Setting, modes: Modes, smooth: bool, level: int = 0) -> Sampled:
    """Estimates for every patient, with more draws for those who need them."""
    result, unsure = _estimate(setting, modes, PAIRS[level], smooth)
    again = (result.error > SCORE_ERROR) if not smooth else (unsure > PROBABILITY_ERROR)
    if again.any() and level + 1 < len(PAIRS):
        block = setting.block
        fewer = Prepared(block.model, block.data.take(np.flatnonzero(again)))
        better = sample(Setting(fewer, setting.params), modes.take(again), smooth, level + 1)
        result.log_likelihood[again], result.error[again] = better.log_likelihood, better.error
        if smooth:
            result.inner[: len(better.inner), again[block.data.patient]] = better.inner
    return result


def allocate(modes: Modes, pairs: int) -> tuple[IntArray, FloatArray, FloatArray]:
    """(pairs, patients): each pair's mode by rank and its share, and then the proposal's weights.

    Pairs go by root weight, so that a light mode is drawn from too. One too light for a pair stays
    in the proposal's density, and so counts with the mass that the forward pass gave it.
    """
    weight = modes.padded(modes.weight)
    edges = np.cumsum(np.sqrt(weight), axis=1)
    marks = (np.arange(pairs) + 0.5)[:, None, None] / pairs
    rank = (marks * edges[:, -1:] > edges).sum(axis=2)
    counts = (rank[..., None] == np.arange(weight.shape[1])).sum(axis=0)
    share = (weight / np.maximum(counts, 1))[np.arange(len(weight)), rank]
    return rank, share / share.sum(axis=0), weight


@lru_cache(maxsize=2)
def _pool(shape: tuple[int, ...]) -> FloatArray:
    return np.random.default_rng(0).standard_normal((POOL, *shape))


def draws(
    setting: Setting, modes: Modes, rank: IntArray, weight: FloatArray
) -> Iterator[tuple[FloatArray, FloatArray]]:
    """Each draw of every patient's effects, with its log prior over proposal density."""
    rows, shape = setting.rows, modes.covariance.shape
    upper, log_determinant = whiten(modes.covariance.reshape(-1, *shape[2:]))
    upper, index = upper.reshape(shape), modes.places
    root = modes.covariance @ upper
    with np.errstate(divide="ignore"):
        log_weight = np.log(weight) - 0.5 * modes.padded(log_determinant.reshape(shape[:2]).sum(1))
    # A patient's own values choose their draws, so that no other patient affects them.
    totals = np.bincount(setting.records.patient, rows.visits.values.sum(axis=1), len(weight))
    first = np.rint(np.abs(totals) * 1e3 % POOL).astype(np.int64)
    for start in range(0, len(rank), BATCH):
        places = (first[modes.patient, None] + start + np.arange(BATCH)) % POOL
        offsets = _pool(shape[1:3])[places].swapaxes(1, 2) @ root.mT
        chosen = index[np.arange(len(index)), rank[start : start + BATCH]]
        offsets = offsets[chosen, :, np.arange(BATCH)[:, None]]
        effects = np.stack([modes.mean[chosen] + sign * offsets for sign in (1, -1)], axis=1)
        effects = effects.reshape(2 * BATCH, *offsets.shape[1:])
        white = np.moveaxis(effects[:, modes.patient] - modes.mean, 0, 2) @ upper
        squares = modes.padded(np.einsum("mgdi,mgdi->md", white, white))
        log_proposal = special.logsumexp(log_weight[..., None] - 0.5 * squares, axis=1)
        yield from zip(effects, setting.log_prior(effects) - log_proposal.T, strict=True)


def _estimate(
    setting: Setting, modes: Modes, pairs: int, smooth: bool
) -> tuple[Sampled, FloatArray]:
    """The estimates, and the largest error of each patient's state probabilities."""
    block, patient = setting.block, setting.patient
    rank, share, weight = allocate(modes, pairs)
    logs, top = np.empty((2 * pairs, len(weight))), np.full(len(weight), -np.inf)
    inner = block.model.states if block.owners is None else len(block.owners)
    sums = np.zeros((weight.shape[1] if smooth else 0, len(patient), inner))
    squares = np.zeros((len(patient), inner))
    for draw, (effects, ratio) in enumerate(draws(setting, modes, rank, weight)):
        checkpoint()
        table = setting.table(effects)
        if not smooth:
            logs[draw] = ratio + block.log_likelihood(setting.params, table)
            continue
        log_likelihood, probability = block.smooth(setting.params, table)
        logs[draw] = ratio + log_likelihood
        if (logs[draw] > top + 100).any():
            # Weights are held relative to a recent large one, so that none overflows.
            raised = np.maximum(top, logs[draw])
            fade, top = np.exp(top - raised)[patient, None], raised
            sums, squares = sums * fade, squares * fade
        weighted = (share[draw // 2] * np.exp(logs[draw] - top))[patient, None] * probability
        sums[rank[draw // 2, patient], np.arange(len(patient))] += weighted
        squares += weighted * probability
    peak = logs.max(axis=0)
    ratios = np.exp(logs - peak).reshape(pairs, 2, -1).mean(axis=1)
    mean = (share * ratios).sum(axis=0)
    error = np.sqrt(((share * (ratios / mean - 1)) ** 2).sum(axis=0) * pairs / (pairs - 1))
    unsure = np.zeros(len(weight))
    if smooth:
        mass = sums.sum(axis=(0, 2))[:, None]
        sums /= mass
        variance = np.maximum(squares / mass - sums.sum(axis=0) ** 2, 0).max(axis=1)
        dilution = ((share * ratios / mean) ** 2).sum(axis=0) / 2
        unsure = np.sqrt(np.maximum.reduceat(variance, block.data.starts) * dilution)
    return Sampled(peak + np.log(mean), error, sums), unsure
