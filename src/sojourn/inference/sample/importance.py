"""The posterior and the evidence of a small model, by importance sampling.

The likelihood is brought in by tempering, so that the proposals close in on all of its modes and
not only the nearest.
"""

from collections.abc import Sequence
from itertools import compress, product
from math import lgamma
from typing import cast

import numpy as np
from numpy.random import Generator

from sojourn.arrays import BoolArray, FloatArray
from sojourn.data.cohort import Cohort
from sojourn.errors import ModelError
from sojourn.inference.sample.proposals import AdaptiveSampler, normalised
from sojourn.kernels.forward import log_likelihoods
from sojourn.model.estimate import Estimate
from sojourn.model.model import Model
from sojourn.model.prepared import Prepared
from sojourn.model.priors import Normal
from sojourn.parallel import checkpoint
from sojourn.parameters import Params, systematic

# This many effective draws place the ends of a 95% interval to about a tenth of an sd.
EFFECTIVE_DRAWS = 600
# Draws in a round of tempering and in a later one. Fewer would not repay a round's overhead.
TEMPERED_DRAWS, ROUND_DRAWS = 250, 1000
# Each submodel gets this many more in a round, lest an unlucky start write it off.
FEWEST_DRAWS = 20
# Of either kind. A year of weekly counts takes about ten and three.
MOST_ROUNDS = 40
# Tempering takes the highest of these powers that leaves five effective draws a coordinate.
POWERS, DRAWS_A_COORDINATE = np.append(0, np.geomspace(1e-7, 1, 40)), 5


def importance_posterior(
    model: Model, data: Cohort, seed: int = 0, optional: Sequence[tuple[str, str]] = ()
) -> Estimate:
    """Weighted draws with states in order. `extras` has `log_evidence` and `effective_draws`.

    Each `optional` pair names a parameter and a term, whose effects are exactly 0 with prior
    probability one half. The result then averages over the submodels.
    """
    if model.latents:
        raise ModelError("Importance sampling takes no personal effects or drift. Use sample().")
    prepared, rng = Prepared(model, data), np.random.default_rng([seed, 4])
    whole = _tempered(prepared, rng)
    switches = [_switch(model, *each) for each in optional]
    samplers, constants = [], []
    for off in product((False, True), repeat=len(switches)):
        zero = sum((mask for mask, _ in compress(switches, off)), np.zeros(model.size, bool))
        samplers.append(whole.given_zero(~zero) if any(off) else whole)
        constants.append(-len(off) * np.log(2) - sum(slab for _, slab in compress(switches, off)))
    shares = np.ones(len(samplers))
    for _ in range(MOST_ROUNDS):
        _draw(prepared, samplers, FEWEST_DRAWS + ROUND_DRAWS * shares / shares.sum(), rng)
        logs = [each.log_weights() + own for each, own in zip(samplers, constants, strict=True)]
        weights = normalised(np.concatenate(logs))
        if (effective := 1 / (weights @ weights)) >= EFFECTIVE_DRAWS:
            break
        # Neyman allocation: draws go where they lower the variance most.
        by_sampler = np.split(weights, np.cumsum([len(each) for each in logs[:-1]], dtype=int))
        shares = np.sqrt([len(own) * (own @ own) for own in by_sampler])
        for each in samplers:
            each.adapt()
    vectors = np.vstack([each.whole(each.points) for each in samplers])
    kept = weights > 1e-12  # the rest may lie far enough out to overflow
    return Estimate(
        model=model,
        point=model.unpack(np.median(vectors[systematic(weights, EFFECTIVE_DRAWS)], axis=0)),
        method="MCMC",
        draws=model.unpack(vectors[None, kept]),
        uncertainty="posterior",
        weights=weights[None, kept],
        observations=data.observations,
        converged=bool(effective >= EFFECTIVE_DRAWS / 2),
        seed=seed,
        extras={
            "log_evidence": np.asarray(np.logaddexp.reduce(np.concatenate(logs))),
            "effective_draws": np.asarray(effective),
        },
    )


def _tempered(prepared: Prepared, rng: Generator) -> AdaptiveSampler:
    """A sampler whose proposal has found the posterior. Free coordinates are of a size near 1."""
    model = prepared.model
    start = model.pack(model.start(prepared.data, rng, 0))
    sampler = AdaptiveSampler(np.ones(model.size, bool), start, np.eye(model.size))
    for _ in range(MOST_ROUNDS):
        _draw(prepared, [sampler], np.array([TEMPERED_DRAWS]), rng)
        effective = 1 / (normalised(sampler.log_weights(POWERS[:, None])) ** 2).sum(axis=1)
        power = POWERS[effective >= min(DRAWS_A_COORDINATE * model.size, effective.max())][-1]
        sampler.adapt(power)
        if power == 1:
            break
    return sampler


def _switch(model: Model, name: str, term: str) -> tuple[BoolArray, float]:
    """A term's coordinates, and their prior's log density at 0, which a submodel lacks."""
    each, place = next(pair for pair in model.coordinates if pair[0].name == name)
    terms, prior = np.array(each.axes["term"]), cast(Normal, each.prior)
    own, mask = terms[each.cells % len(terms)] == term, np.zeros(model.size, bool)
    mask[place] = own
    slab = Normal(0.0, np.asarray(prior.sd)[own], np.asarray(prior.heavy)[own])
    return mask, float(slab.log_density(np.zeros(own.sum())))


def _draw(
    prepared: Prepared, samplers: list[AdaptiveSampler], counts: FloatArray, rng: Generator
) -> None:
    """Where states could swap labels, all the prior's mass goes to those in order."""
    checkpoint()
    model, sizes = prepared.model, counts.astype(int)
    vectors = np.vstack([s.propose(n, rng) for s, n in zip(samplers, sizes.tolist(), strict=True)])
    with np.errstate(all="ignore"):
        sets, log_prior = model.unpack(vectors), model.log_prior(vectors)
        ordered, log_likelihood = np.ones(len(vectors), bool), np.full(len(vectors), -np.inf)
        if not model.labels_fixed:
            ordered &= (np.diff(model.emission.level(sets)) >= 0).all(axis=-1)
            log_prior += lgamma(model.living + 1)
        if count := int(ordered.sum()):
            own = {name: value[ordered] for name, value in sets.items()}
            log_likelihood[ordered] = _log_likelihoods(prepared, own, count)
        pieces = (np.split(x, np.cumsum(sizes[:-1])) for x in (vectors, log_prior, log_likelihood))
        for sampler, *fresh in zip(samplers, *pieces, strict=True):
            sampler.add(*fresh)


def _log_likelihoods(prepared: Prepared, sets: Params, count: int) -> FloatArray:
    """Every set's records lie end to end, for one call of the kernel."""
    model, data, codes = prepared.model, prepared.data, prepared.codes.copy()
    tables = model.emission.log_densities(sets, prepared.rows, count)
    if prepared.pins is not None or prepared.owners is not None:
        tables = np.array([prepared.inner_table(table) for table in tables])
    initial, matrices, moves = model.transition.chains(sets, prepared.moves, count)
    # The kernel takes one initial distribution, so each set's goes into its first rows' densities.
    lines, states, each = tables.shape[1], initial.shape[1], np.arange(count)[:, None]
    first = tables[:, codes[data.starts]] + np.log(initial * states)[:, None]
    codes[data.starts] = lines + np.arange(data.patients)
    by_record = log_likelihoods(
        np.concatenate([tables, first], axis=1).reshape(-1, states),
        (each * (lines + data.patients) + codes).ravel(),
        np.full(states, 1 / states),
        np.ascontiguousarray(matrices).reshape(-1, states, states),
        (each * matrices.shape[1] + moves).ravel(),
        (each * len(data) + data.ends).ravel(),
    )
    return np.asarray(by_record.reshape(count, -1).sum(axis=1))
