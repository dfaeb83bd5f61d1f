"""Posterior sampling: draw whole paths, then the parameters given them, in one compiled loop."""

from functools import partial
from math import exp, lgamma
from typing import cast

import numpy as np
from numpy.random import Generator, SeedSequence

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.inference.sample.plan import Sampling, posterior
from sojourn.kernels.compile import compiled, internal
from sojourn.kernels.paths import draw_paths
from sojourn.kernels.recursions import make_trellis, refresh
from sojourn.kernels.relax import reflect_gamma
from sojourn.model.chains.markov import MarkovChain
from sojourn.model.estimate import Estimate
from sojourn.model.families.counts.sampler import (
    REFRESH,
    CountSampler,
    from_records,
    recorded_width,
    start_sampler,
)
from sojourn.model.model import Model
from sojourn.model.prepared import Prepared
from sojourn.parallel import checkpoint, parallel_map
from sojourn.parameters import Params

# Rows times sweeps in one compiled call: a fraction of a second, so that Ctrl-C works.
CHUNK_ROWS = 500_000


@internal
def _redraw_table(
    tallies: FloatArray, support: BoolArray, table: FloatArray, afresh: bool, rng: Generator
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
            if support[row, column] and (afresh or not row):
                share = rng.standard_gamma(shape)
            elif support[row, column]:
                proposal, _, log_odds = reflect_gamma(share, shape, rng)
                share = proposal if log_odds > -rng.standard_exponential() else share
            table[row, column], tallies[row, column] = share, 0.0
            total += share
        for column in range(table.shape[1]):
            table[row, column] /= total


@internal
def _add_stays(tallies: FloatArray, support: BoolArray, stays: float, rng: Generator) -> None:
    """Draw which states have the prior of lasting ones, with their rows integrated out.

    Those get its counts. The rows must then be drawn afresh, and not moved from where they are.
    """
    for state in range(tallies.shape[1]):
        cells, moves, stayed = 0.0, 0.0, tallies[1 + state, state]
        for to in range(tallies.shape[1]):
            cells, moves = cells + support[1 + state, to], moves + tallies[1 + state, to]
        log_odds = lgamma(cells + stays) - lgamma(cells) - lgamma(1 + stays)
        log_odds += lgamma(1 + stayed + stays) - lgamma(1 + stayed)
        log_odds -= lgamma(cells + moves + stays) - lgamma(cells + moves)
        if rng.random() * (1 + exp(-log_odds)) < 1:
            tallies[1 + state, state] += stays


@compiled
def _sweep(
    emission: CountSampler,
    ends: IntArray,
    pins: FloatArray,
    support: BoolArray,
    lasting: float,
    table: FloatArray,
    records: FloatArray,
    first: int,
    last: int,
    thin: int,
    early_until: int,
    rng: Generator,
) -> None:
    """Run sweeps `first` to `last`, updating `emission` and `table`.

    Warm-up counts below 0. Before `early_until` the moves only seek the posterior's bulk.
    """
    codes, lines, states = emission.rows.codes, len(emission.rows.lines), table.shape[1]
    log_density, weights = np.zeros((lines, states)), np.empty((lines, states))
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
        afresh = sweep < early_until or sweep % REFRESH == 0
        if lasting:
            _add_stays(tallies, support, lasting, rng)
        _redraw_table(tallies, support, table, afresh or lasting > 0, rng)
        emission.redraw(weights, sweep < early_until, rng)
        if sweep >= 0 and (sweep + 1) % thin == 0:
            record = records[sweep // thin]
            emission.record(record)
            for cell in range(table.size):
                record[len(record) - table.size + cell] = table[cell // states, cell % states]


def _run_chain(prepared: Prepared, plan: Sampling, chain: tuple[int, SeedSequence]) -> FloatArray:
    (attempt, seed), data = chain, prepared.data
    model, transition = prepared.model, cast(MarkovChain, prepared.model.transition)
    emission, drift = model.counts, model.random_drift
    rows = emission.prepare(data, prepared.designs[drift].node) if drift else prepared.rows
    rng = np.random.default_rng(seed)
    start = emission.start(data, rng, attempt, transition.progressive)
    sampler = start_sampler(emission, drift, rows, start, rng)
    table = transition.table(transition.start(data, rng, attempt))
    pins = np.zeros((len(rows.lines), emission.states))
    if prepared.pins is not None:
        pins[rows.codes] = prepared.pins[prepared.codes]
    records = np.empty((plan.draws, recorded_width(emission, drift) + table.size))
    fixed = sampler, data.ends, pins, transition.support, transition.lasting, table, records
    thin, warmup = int(plan.thin), int(plan.warmup)
    sweeps, chunk = int(plan.draws) * thin, max(CHUNK_ROWS // len(data), 1)
    for first in range(-warmup, sweeps, chunk):
        checkpoint()
        _sweep(*fixed, first, min(first + chunk, sweeps), thin, warmup // 4 - warmup, rng)
    return records


def _medians(draws: Params) -> Params:
    """Each parameter's median, with probabilities rescaled to sum to 1."""
    point = {name: np.asarray(np.median(value, axis=(0, 1))) for name, value in draws.items()}
    for name in ("initial", "transition"):
        point[name] /= point[name].sum(axis=-1, keepdims=True)
    return point


def sample(model: Model, data: Cohort, plan: Sampling) -> Estimate:
    """The estimate that `draw` makes. Convergence is for the caller to judge."""
    draws, emission = draw(Prepared(model, data), plan), model.counts
    point = _medians(draws)
    if emission.covariates:  # rates at zero covariates are not comparable between draws
        centre = np.median(emission.pack(draws), axis=(0, 1))
        point |= emission.unpack(centre)
    return posterior(model, data, point, draws, plan)


def draw(prepared: Prepared, plan: Sampling) -> Params:
    """Posterior draws, each with its states in order."""
    model, data = prepared.model, prepared.data
    emission, transition = model.counts, cast(MarkovChain, model.transition)
    width, states = recorded_width(emission, model.random_drift), model.states
    plan.require_room(width + states * (states + 1))
    if prepared.pins is not None:
        neutral = model.start(data, np.random.default_rng(0), 0)
        prepared.require_possible(neutral, np.zeros((1, states)))
    chains = list(enumerate(SeedSequence([plan.seed, 2]).spawn(plan.chains)))
    records = np.stack(parallel_map(partial(_run_chain, prepared, plan), chains, "Sampling"))
    tables = records[..., width:].reshape(plan.chains, plan.draws, states + 1, states)
    draws = from_records(
        emission, model.random_drift, records[..., :width]
    ) | transition.from_table(tables)
    return model.in_order(draws)
