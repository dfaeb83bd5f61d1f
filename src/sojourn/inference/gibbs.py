"""Posterior sampling: draw whole paths, then the parameters given them, in one compiled loop."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator, SeedSequence

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.errors import DataError, ModelError
from sojourn.inference.blocks import occupancy
from sojourn.inference.em import require_count
from sojourn.inference.integrate.particles import random_drift
from sojourn.kernels.compile import compiled, internal
from sojourn.kernels.paths import draw_paths
from sojourn.kernels.recursions import make_trellis, refresh
from sojourn.kernels.relax import reflect_gamma
from sojourn.model.chains.markov import MarkovChain
from sojourn.model.estimate import Estimate
from sojourn.model.families.counts.emission import CountEmission
from sojourn.model.families.counts.sampler import (
    CountSampler,
    from_records,
    recorded_width,
    start_sampler,
)
from sojourn.model.model import Model
from sojourn.model.prepared import Prepared
from sojourn.parallel import checkpoint, parallel_map
from sojourn.parameters import Params

MAX_RECORDED = 250_000_000
# Rows times sweeps in one compiled call: a fraction of a second, so that Ctrl-C works.
CHUNK_ROWS = 500_000


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """Each of `chains` discards `warmup` sweeps, then keeps `draws`, one in every `thin`."""

    seed: int = 0
    chains: int = 3
    draws: int = 5000
    thin: int = 10
    warmup: int = 1000

    def __post_init__(self) -> None:
        require_count("seed", self.seed, 0, 2**63 - 1)
        require_count("chains", self.chains, 1, 1000)
        require_count("draws", self.draws, 1, 10_000_000)
        require_count("thin", self.thin, 1, 100_000)
        require_count("warmup", self.warmup, 0, 10_000_000)


@internal
def _redraw_table(
    tallies: FloatArray, support: BoolArray, table: FloatArray, rough: bool, rng: Generator
) -> None:
    """Move each row within its Dirichlet posterior, under a flat prior on the allowed cells.

    A Dirichlet row times a gamma total is a set of independent gamma variables.
    """
    for row in range(len(table)):
        shapes, total = 0.0, 0.0
        for column in range(table.shape[1]):
            shapes += tallies[row, column] + support[row, column]
        scale = rng.standard_gamma(shapes) if row else 0.0
        for column in range(table.shape[1]):
            share, shape = table[row, column] * scale, tallies[row, column] + 1
            if support[row, column] and (rough or not row):
                share = rng.standard_gamma(shape)
            elif support[row, column]:
                proposal, _, log_odds = reflect_gamma(share, shape, rng)
                share = proposal if log_odds > -rng.standard_exponential() else share
            table[row, column], tallies[row, column] = share, 0.0
            total += share
        for column in range(table.shape[1]):
            table[row, column] /= total


@compiled
def _sweep(
    emission: CountSampler,
    ends: IntArray,
    pins: FloatArray,
    support: BoolArray,
    table: FloatArray,
    records: FloatArray,
    first: int,
    last: int,
    thin: int,
    rough_until: int,
    rng: Generator,
) -> None:
    """Run sweeps `first` to `last`, updating `emission` and `table`. Warm-up counts below 0."""
    codes, lines, states = emission.rows.codes, len(emission.rows.lines), table.shape[1]
    log_density, weights = np.empty((lines, states)), np.empty((lines, states))
    path, tallies = np.zeros(len(codes), np.int64), np.zeros(table.shape)
    matrices, moves = table[1:].reshape(1, states, states), np.zeros(len(codes), np.int64)
    trellis = make_trellis(log_density, codes, table[0], matrices, moves, ends)
    for sweep in range(first, last):
        emission.emit(log_density)
        for line in range(lines):
            for state in range(states):
                weights[line, state] = 0.0
                log_density[line, state] += pins[line, state]
        if states > 1:
            refresh(trellis)
            draw_paths(trellis, ends, path, rng)
        start = 0
        for end in ends:
            source = np.uint64(0)
            for row in range(start, end):
                to = np.uint64(path[np.uint64(row)])
                weights[np.uint64(codes[np.uint64(row)]), to] += 1
                tallies[source, to] += 1
                source = to + np.uint64(1)
            start = end
        # A reflection cannot come in from far out, so now and then draw afresh.
        _redraw_table(tallies, support, table, sweep < rough_until or sweep % 16 == 0, rng)
        emission.redraw(weights, sweep < rough_until, rng)
        if sweep >= 0 and (sweep + 1) % thin == 0:
            record = records[sweep // thin]
            emission.record(record)
            for cell in range(table.size):
                record[len(record) - table.size + cell] = table[cell // states, cell % states]


def _run_chain(prepared: Prepared, plan: Sampling, chain: tuple[int, SeedSequence]) -> FloatArray:
    (attempt, seed), data = chain, prepared.data
    emission, transition = _pieces(prepared.model)
    rng = np.random.default_rng(seed)
    start = emission.start(data, rng, attempt, transition.progressive)
    sampler = start_sampler(emission, prepared.rows, start, rng)
    table = transition.table(transition.start(data, rng, attempt))
    pins = np.zeros((len(prepared.rows.lines), emission.states))
    if prepared.pins is not None:
        pins += prepared.pins
    records = np.empty((plan.draws, recorded_width(emission) + table.size))
    fixed = sampler, data.ends, pins, transition.support, table, records
    thin, warmup = int(plan.thin), int(plan.warmup)
    sweeps, chunk = int(plan.draws) * thin, max(CHUNK_ROWS // len(data), 1)
    for first in range(-warmup, sweeps, chunk):
        checkpoint()
        _sweep(*fixed, first, min(first + chunk, sweeps), thin, warmup // 4 - warmup, rng)
    return records


def _pieces(model: Model) -> tuple[CountEmission, MarkovChain]:
    if type(model.emission) is not CountEmission or type(model.transition) is not MarkovChain:
        description = model.description
        raise ModelError(
            "sample() takes one Poisson or NegativeBinomial outcome without personal terms, and "
            f"Markov transitions without by=. It cannot fit {type(description.emission).__name__} "
            f"with {type(description.transitions).__name__} as given. Use fit(bootstrap=...)."
        )
    return model.emission, model.transition


def _medians(draws: Params) -> Params:
    """Each parameter's median, with probabilities rescaled to sum to 1."""
    point = {name: np.asarray(np.median(value, axis=(0, 1))) for name, value in draws.items()}
    for name in ("initial", "transition"):
        point[name] /= point[name].sum(axis=-1, keepdims=True)
    return point


def sample(model: Model, data: Cohort, plan: Sampling) -> Estimate:
    """Posterior draws, each with its states in order. Convergence is for the caller to judge."""
    emission, transition = _pieces(model)
    width, states = recorded_width(emission), model.states
    if plan.chains * plan.draws * (width + states * (states + 1)) > MAX_RECORDED:
        raise DataError(
            f"These draws would hold over {MAX_RECORDED:,} numbers. Keep fewer, and raise `thin`."
        )
    prepared = Prepared(model, data)
    if prepared.pins is not None:
        rng = np.random.default_rng(0)
        neutral = transition.start(data, rng, 0)
        prepared.require_possible(neutral, np.zeros_like(prepared.pins))
    chains = list(enumerate(SeedSequence([plan.seed, 2]).spawn(plan.chains)))
    records = np.stack(parallel_map(partial(_run_chain, prepared, plan), chains, "Sampling"))
    tables = records[..., width:].reshape(plan.chains, plan.draws, states + 1, states)
    draws = from_records(emission, records[..., :width]) | transition.from_table(tables)
    draws = model.in_order(draws)
    point = _medians(draws)
    if emission.covariates:  # rates at zero covariates are not comparable between draws
        centre = np.median(emission.pack(draws), axis=(0, 1))
        point |= emission.unpack(centre)
    whole = emission.with_latent(point, prepared.rows, np.random.default_rng(0), fresh=False)
    # Integrating a random drift out costs more than a short run, so that is left to the caller.
    log_likelihood = np.nan if random_drift(model) else prepared.expect(point).log_likelihood.sum()
    return Estimate(
        model=model,
        point=point,
        method="MCMC",
        draws=draws,
        uncertainty="posterior",
        log_likelihood=float(log_likelihood),
        observations=int(data.observed.sum()),
        occupancy=occupancy(whole, prepared),
        iterations=plan.warmup + plan.draws * plan.thin,
        seed=plan.seed,
    )
