"""Densities and path probabilities written from their definitions, sharing no code with Sojourn.

A density takes parameters, one patient's frame and personal effects with a leading axis of nodes.
It gives (nodes, rows, states) probabilities. A chain gives the probability of one path.
"""

from functools import cache
from itertools import groupby, pairwise, product

import numpy as np
from scipy import linalg, special, stats


def column(frame, name):
    return frame[name].to_numpy(float)[:, None]


def or_one(values, density):
    return np.where(np.isnan(values), 1.0, density)


def counts(frame, name, rate, shift=0.0, size=None, zero=0.0):
    seen, mean = column(frame, name), np.asarray(rate) * np.exp(shift)
    if size is None:
        mass = stats.poisson.pmf(seen, mean)
    else:
        mass = stats.nbinom.pmf(seen, size, size / (size + mean))
    return or_one(seen, zero * (seen == 0) + (1 - zero) * mass)


def ordinal(frame, name, location, cuts):
    seen, edges = column(frame, name), np.array([-np.inf, *cuts, np.inf])
    place = np.nan_to_num(seen).astype(int)
    below, above = (stats.logistic.cdf(edges[place + step], location) for step in (0, 1))
    return or_one(seen, above - below)


def categorical(frame, name, probability, shift=0.0):
    """`shift` is added to the log-odds of every category but the first."""
    seen = column(frame, name)
    later = probability[:, 1:] * np.exp(shift) * np.ones((len(frame), 1, 1))
    odds = np.concatenate([probability[:, :1] + 0 * later[..., :1], later], axis=-1)
    shown = np.eye(odds.shape[-1])[np.nan_to_num(seen).astype(int)]
    return or_one(seen, (odds * shown).sum(axis=-1) / odds.sum(axis=-1))


def student(frame, name, mean, scale, df):
    seen = column(frame, name)
    return or_one(seen, stats.t.pdf(seen, df, mean, scale))


def normal(frame, names, mean, covariance):
    """`mean` broadcasts to (..., rows, states, outcomes)."""
    mean = mean + np.zeros((len(frame), len(covariance), len(names)))
    density = np.ones(mean.shape[:-1])
    for row, values in enumerate(frame[list(names)].to_numpy(float)):
        seen = ~np.isnan(values)
        for state, matrix in enumerate(covariance if seen.any() else ()):
            law = stats.multivariate_normal(cov=np.asarray(matrix)[np.ix_(seen, seen)])
            density[..., row, state] = law.pdf((values - mean[..., row, state, :])[..., seen])
    return density


def own_moves(p, name):
    """(nodes, states, states): the weights of the moves, at each node's personal effects."""
    return p[name] * np.exp(p.get("own", np.zeros((1, 1, 1))))


def markov(p, frame, path):
    """A death is entered at its own row, and no earlier."""
    chance = p["initial"][path[0]]
    for x, died, (start, end) in zip(frame["x"], frame["died"][1:], pairwise(path), strict=False):
        odds = own_moves(p, "transition")[:, start] * np.exp(
            p["by"][start, :, 0] * x if "by" in p else 0
        )
        chance = chance * odds[:, end] / odds.sum(axis=1) * (not died or start != end)
    return chance


@cache
def expm(content, shape):
    return linalg.expm(np.frombuffer(content).reshape(shape))


def continuous(p, frame, path):
    """A death happens at the very time of its row."""
    chance = p["initial"][path[0]]
    rows = zip(frame["x"], np.diff(frame["time"]), frame["died"][1:], pairwise(path), strict=False)
    for x, gap, died, (start, end) in rows:
        rates = own_moves(p, "intensity") * np.exp(p["by"][..., 0] * x if "by" in p else 0)
        diagonal = np.eye(rates.shape[-1])
        rates = rates * (1 - diagonal)
        moved = expm(
            ((rates - diagonal * rates.sum(axis=2, keepdims=True)) * gap).tobytes(), rates.shape
        )
        chance = chance * (moved @ rates if died else moved)[:, start, end]
    return chance


def semi_markov(p, frame, path):
    """The first stay is met at an arbitrary time, and the last is still going on."""
    spells = [(state, len(list(run))) for state, run in groupby(path)]
    chance = p["initial"][path[0]]
    for place, (state, length) in enumerate(spells):
        leaving, size = 1 - p["transition"][state, state], p["stay_size"][state]
        extra = stats.nbinom(size, size / (size + 1 / leaving - 1))
        last = place == len(spells) - 1
        if place == 0:
            lasting = extra.sf(np.arange(length - 2, 400))
            chance *= leaving * (lasting.sum() if last else lasting[0])
        else:
            chance *= extra.sf(length - 2) if last else extra.pmf(length - 1)
        if not last:
            chance *= p["transition"][state, spells[place + 1][0]] / leaving
    return chance


def subtypes(orders, chain, p, frame, path):
    """Each subtype has `chain` with only the moves along its order, and those to a death."""
    name = "intensity" if "intensity" in p else "transition"
    shares = p["share"] * [path[0] in order for order in orders]
    chance = 0.0
    for share, order in zip(shares, orders, strict=True):
        kept = np.eye(len(p[name]))
        kept[:, max(map(max, orders)) + 1 :] = 1
        for step in pairwise(order):
            kept[step] = 1
        own = chain(p | {name: p[name] * kept}, frame, path)
        chance = chance + own * share / (shares.sum() or 1)
    return chance


def prior_nodes(effects):
    """(effects, nodes, 1, 1) standard normal values, and their weights."""
    points, weights = special.roots_hermitenorm({0: 1, 1: 150, 2: 70}[effects])
    grid = np.array(list(product(range(len(points)), repeat=effects)), dtype=int)
    return points[grid].T[..., None, None], (weights[grid] / weights.sum()).prod(axis=1)


def joint(case, frame):
    """Every path of one patient, and its joint probability with their data."""
    params = {name: np.asarray(value, float) for name, value in case.truth.items()}
    sd, moves = np.ravel(params.get("personal_sd", [])), params.get("move_sd", np.zeros((1, 1)))
    nodes, weights = prior_nodes(len(sd) + np.count_nonzero(moves))
    if moves.any():
        params["own"] = np.zeros((len(weights), *moves.shape))
        params["own"][:, moves > 0] = moves[moves > 0] * nodes[len(sd) :, :, 0, 0].T
    density = case.density(params, frame, sd[:, None, None, None] * nodes[: len(sd)])
    density = density * np.ones((len(weights), len(frame), case.model.states))
    paths = np.array(list(product(range(case.model.states), repeat=len(frame))))
    chances = np.array([case.chain(params, frame, path) + 0 * weights for path in paths])
    return paths, weights @ (chances.T * density[:, np.arange(len(frame)), paths].prod(axis=2))
