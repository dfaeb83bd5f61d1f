"""The classical convergence diagnostics, on (chain, draw) arrays, with the values of R's coda."""

from math import ceil, floor, log, log10
from statistics import NormalDist

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtri, fdtri

from sojourn.arrays import FloatArray, IntArray
from sojourn.errors import DataError

FEWEST_DRAWS = 20  # Geweke's first tenth needs two
BURN_IN_TOLERANCE = 0.001  # coda's default for Raftery and Lewis's method


def gelman_rubin(draws: ArrayLike) -> float:
    """The potential scale reduction factor, which nears 1 as chains come to agree.

    It is Gelman and Rubin's (1992), with the degrees-of-freedom correction of Brooks and Gelman
    (1998). No draws are discarded. A quantity that never varies gives NaN.
    """
    return _shrink(_chains(draws, least=2))[0]


def shrink_path(draws: ArrayLike, points: int = 50) -> pd.DataFrame:
    """The factor (`shrink`) and its 97.5% limit (`upper`) from the first so many `draws`."""
    chains = _chains(draws, least=2)
    length = chains.shape[1]
    ends = np.unique(np.linspace(min(50, length), length, points).round().astype(int))
    rows = [(end, *_shrink(chains[:, :end])) for end in ends]
    return pd.DataFrame(rows, columns=["draws", "shrink", "upper"])


def geweke(draws: ArrayLike, first: float = 0.1, last: float = 0.5) -> FloatArray:
    """Each chain's z-score for the mean of its `first` part against that of its `last` part.

    Following Geweke (1992), each mean's variance comes from the spectral density at zero.
    """
    if not (first > 0 and last > 0 and first + last <= 1):
        raise DataError("`first` and `last` must be positive shares that add up to at most 1.")
    return _geweke(_chains(draws, alike=False), first, last)


def geweke_path(draws: ArrayLike, points: int = 20) -> pd.DataFrame:
    """Each `chain`'s `z` as more and more of its first half is `discarded`."""
    chains = _chains(draws)
    cuts = np.unique(np.linspace(0, chains.shape[1] // 2, points).astype(int))
    scores = np.transpose([_geweke(chains[:, cut:], 0.1, 0.5) for cut in cuts])
    rows = [
        (number, cut, z)
        for number, own in enumerate(scores, 1)
        for cut, z in zip(cuts, own, strict=True)
    ]
    return pd.DataFrame(rows, columns=["chain", "discarded", "z"])


def raftery_lewis(
    draws: ArrayLike, q: float = 0.025, r: float = 0.005, s: float = 0.95
) -> pd.DataFrame:
    """How long a chain must run to find its `q` quantile to within `r` with probability `s`.

    The method is Raftery and Lewis's (1992). A row for each chain gives `burn_in`, `total`,
    `lower_bound` (what independent draws would need) and `dependence_factor`. A chain shorter than
    the lower bound, or one that does not cross the quantile both ways, gives the bound alone.
    """
    if not all(0 < share < 1 for share in (q, r, s)):
        raise DataError("`q`, `r` and `s` must each lie between 0 and 1.")
    precision = (NormalDist().inv_cdf((1 + s) / 2) / r) ** 2
    lower_bound = ceil(q * (1 - q) * precision)
    chains = _chains(draws, alike=False)
    limits = np.sort(chains)[:, floor(q * (chains.shape[1] - 1))]
    lengths = [
        _run_length((chain <= limit).astype(np.int64), precision)
        if len(chain) >= lower_bound
        else (np.nan, np.nan)
        for chain, limit in zip(chains, limits, strict=True)
    ]
    table = pd.DataFrame(lengths, columns=["burn_in", "total"])
    table.insert(0, "chain", np.arange(1, len(table) + 1))
    factors = [float(f"{total / lower_bound:.3g}") for total in table["total"]]
    return table.assign(lower_bound=lower_bound, dependence_factor=factors)


def _chains(draws: ArrayLike, least: int = 1, alike: bool = True) -> FloatArray:
    chains = np.atleast_2d(np.asarray(draws, dtype=float))
    if chains.ndim != 2 or len(chains) < least or chains.shape[1] < FEWEST_DRAWS:
        raise DataError(
            f"Give one quantity's draws as (chain, draw), at least ({least}, {FEWEST_DRAWS}). "
            f"These have shape {chains.shape}."
        )
    if not np.isfinite(chains).all():
        raise DataError("Some draws are blank or infinite, so convergence cannot be judged.")
    # Nothing here depends on the scale, and the squares of wild draws would overflow.
    largest = np.abs(chains).max(axis=None if alike else 1, keepdims=True)
    return np.asarray(np.ldexp(chains, -np.frexp(largest)[1]))


def _shrink(chains: FloatArray) -> tuple[float, float]:
    if not np.ptp(chains, axis=1).any():
        return (np.inf, np.inf) if np.ptp(chains) else (np.nan, np.nan)
    m, n = chains.shape
    means, variances = chains.mean(axis=1), chains.var(axis=1, ddof=1)
    within, between = variances.mean(), means.var(ddof=1)
    own, extra = (n - 1) / n, (m + 1) / m
    spread = np.cov(variances, (means - means.mean()) ** 2) / m
    pooled = own * within + extra * between
    pooled_variance = (
        own**2 * spread[0, 0]
        + 2 * (extra * between) ** 2 / (m - 1)
        + 2 * own * extra * spread[0, 1]
    )
    inverse_df = pooled_variance / (2 * pooled**2)
    correction = (1 + 3 * inverse_df) / (1 + inverse_df)
    if spread[0, 0] > 1e-12 * within**2:
        limit = fdtri(m - 1, 2 * within**2 / spread[0, 0], 0.975)
    else:
        limit = chdtri(m - 1, 0.025) / (m - 1)
    point, upper = np.sqrt(correction * (own + np.array([1, limit]) * extra * between / within))
    return float(point), float(upper)


def _geweke(chains: FloatArray, first: float, last: float) -> FloatArray:
    n = chains.shape[1]
    early, late = chains[:, : ceil(1 + first * (n - 1))], chains[:, floor(n - last * (n - 1)) - 1 :]
    with np.errstate(divide="ignore", invalid="ignore"):
        variance = sum(_spectrum_at_zero(part) / part.shape[1] for part in (early, late))
        gap = np.where(variance, early.mean(axis=1) - late.mean(axis=1), early[:, 0] - late[:, 0])
        return np.asarray(gap / np.sqrt(variance))


def _spectrum_at_zero(series: FloatArray) -> FloatArray:
    """Each row's, from the Yule-Walker autoregression that AIC prefers, by Durbin's recursion."""
    n, centred = series.shape[1], series - series.mean(axis=1, keepdims=True)
    orders = min(n - 2, floor(10 * log10(n)))
    lagged = [np.vecdot(centred[:, lag:], centred[:, : n - lag]) for lag in range(orders + 1)]
    covariance, weights = np.array(lagged) / n, np.zeros((0, len(series)))
    noise = covariance[0]
    criteria, densities = [n * np.log(noise)], [noise * n / (n - 1)]
    for order in range(1, orders + 1):
        explained = (weights * covariance[order - 1 : 0 : -1]).sum(axis=0)
        partial = (covariance[order] - explained) / noise
        weights = np.concatenate([weights - partial * weights[::-1], partial[None]])
        noise = noise * (1 - partial**2)
        criteria.append(n * np.log(noise) + 2 * order)
        densities.append(noise * n / (n - order - 1) / (1 - weights.sum(axis=0)) ** 2)
    best = np.array(densities)[np.argmin(criteria, axis=0), np.arange(len(series))]
    return np.where(np.ptp(series, axis=1), best, 0.0)


def _run_length(below: IntArray, precision: float) -> tuple[float, float]:
    """Thin a 0/1 sequence until it passes for a Markov chain, whose convergence is known."""
    thin = next((k for k in range(1, len(below) // 3) if _is_first_order(below[::k])), None)
    if thin is None:
        return np.nan, np.nan
    kept = below[::thin]
    moves = np.bincount(2 * kept[:-1] + kept[1:], minlength=4).reshape(2, 2)
    if not (moves[0, 1] and moves[1, 0] and moves.trace()):
        return np.nan, np.nan
    enter, leave = moves[0, 1] / moves[0].sum(), moves[1, 0] / moves[1].sum()
    both = enter + leave
    distance = BURN_IN_TOLERANCE * both / max(enter, leave)
    burn_in = 0 if both == 1 else ceil(log(distance) / log(abs(1 - both)))
    needed = ceil((2 - both) * enter * leave / both**3 * precision)
    return burn_in * thin, (burn_in + needed) * thin


def _is_first_order(series: IntArray) -> bool:
    """Whether BIC prefers a first-order chain to a second-order one."""
    codes = 4 * series[:-2] + 2 * series[1:-1] + series[2:]
    triples = np.bincount(codes, minlength=8).reshape(2, 2, 2).astype(float)
    middle = np.maximum(triples.sum(axis=(0, 2), keepdims=True), 1)
    expected = triples.sum(axis=2, keepdims=True) * triples.sum(axis=0, keepdims=True) / middle
    seen = triples > 0
    deviance = 2 * triples[seen] @ np.log(triples[seen] / expected[seen])
    return bool(deviance < 2 * log(len(codes)))
