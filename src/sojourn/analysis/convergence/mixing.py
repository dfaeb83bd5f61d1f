"""Rank R-hat and effective sample sizes (Vehtari and others, 2021), for many quantities at once.

The values are ArviZ's, in a tenth of its time and without its second of imports.
"""

import numpy as np
from scipy import fft, special

from sojourn.arrays import FloatArray

# The tail's effective size is the lesser of those of this quantile and its mirror image.
TAIL = 0.05


def mixing(chains: FloatArray) -> FloatArray:
    """(quantities, 3): R-hat, and the bulk's and tail's sizes, from (quantities, chain, draw)."""
    with np.errstate(all="ignore"):
        scores = _normal_scores(halves := _halves(chains))
        sizes = [_effective_size(_halves(chains <= x).astype(float)) for x in _tails(chains)]
        bulk = _effective_size(scores)
        if chains.shape[1] == 1:  # a lone chain is compared with itself by quarters
            halves = _halves(chains[..., chains.shape[2] % 2 :].reshape(len(chains), 2, -1))
            scores = _normal_scores(halves)
        ordered, middle = np.sort(halves.reshape(len(chains), -1)), halves[0].size // 2
        median = ordered[:, middle - 1 : middle + 1].mean(axis=1)
        folded = _normal_scores(abs(halves - median[:, None, None]))
        return np.column_stack([np.fmax(_r_hat(scores), _r_hat(folded)), bulk, np.min(sizes, 0)])


def _halves(chains: FloatArray) -> FloatArray:
    half = chains.shape[2] // 2
    return np.concatenate([chains[..., :half], chains[..., -half:]], axis=1)


def _tails(chains: FloatArray) -> FloatArray:
    """(2, quantities, 1, 1): the last draws that lie within the two quantiles."""
    ordered = np.sort(chains.reshape(len(chains), -1))
    places = (np.array([TAIL, 1 - TAIL]) * (ordered.shape[1] - 1)).astype(np.int64)
    return np.asarray(ordered[:, places].T[..., None, None])


def _normal_scores(chains: FloatArray) -> FloatArray:
    """Blom's, of each quantity's ranks. Ties share the mean of theirs."""
    count, scores = chains[0].size, np.empty(chains.shape)
    by_twice_rank = special.ndtri((np.arange(2 * count + 1) / 2 - 3 / 8) / (count + 1 / 4))
    for values, own in zip(chains.reshape(-1, count), scores.reshape(-1, count), strict=True):
        ordered = values[order := values.argsort()]
        edges = np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1], True])
        own[order] = by_twice_rank[edges[:-1] + edges[1:] + 1].repeat(np.diff(edges))
    return scores


def _r_hat(chains: FloatArray) -> FloatArray:
    within, between = chains.var(axis=2, ddof=1).mean(axis=1), chains.mean(axis=2).var(1, ddof=1)
    return np.asarray(np.sqrt(1 - 1 / chains.shape[2] + between / within))


def _effective_size(chains: FloatArray) -> FloatArray:
    """From the autocorrelations, summed in pairs while those are positive and fall (Geyer)."""
    length, count, means = chains.shape[2], chains[0].size, chains.mean(axis=2, keepdims=True)
    padded = fft.next_fast_len(2 * length, real=True)
    waves = fft.rfft(chains - means, padded).view(float)
    power = np.einsum("qcf,qcf->qf", waves, waves)
    covariance = fft.irfft(power[:, ::2] + power[:, 1::2], padded)[:, :length] / count
    pooled = covariance[:, :1] + means.var(axis=1, ddof=1)
    correlation = 1 - (covariance[:, :1] * length / (length - 1) - covariance) / pooled
    correlation[:, 0] = 1.0
    pairs = correlation[:, : (length - 1) // 2 * 2].reshape(len(chains), -1, 2).sum(axis=2)
    end = np.arange(len(chains)), np.c_[pairs[:, :-1] > 0, np.zeros(len(pairs))].argmin(axis=1)
    # Half of the pair at which the sum ends is counted too, which steadies the estimate.
    last = correlation[:, ::2][end]
    last = np.where(pairs[end] < 0, last.clip(0), last)
    time = 2 * np.minimum.accumulate(pairs[:, :-1], axis=1).clip(0).sum(axis=1) - 1 + last
    size = count / np.maximum(time, 1 / np.log10(count))
    return np.asarray(np.where(pooled[:, 0] > 0, size, count))
