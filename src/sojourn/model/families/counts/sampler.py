"""The count emission's half of a Gibbs sweep: new parameters given a path."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sojourn.arrays import FloatArray, IntArray
from sojourn.kernels.compile import compiled_methods, merged
from sojourn.kernels.lanes import WIDTH as LANES
from sojourn.kernels.linear import factor, solve_upper
from sojourn.kernels.relax import reflect_gamma
from sojourn.model.families.counts.conditional import (
    CENTRE,
    CURRENT,
    DIRECTION,
    DRIFT_FIXED,
    LINE,
    LOG_MASS,
    LOG_MEAN,
    OBSERVED,
    PRECISION,
    SLOPE,
    STATE,
    WEIGHT,
    Conditional,
    dispersion,
    evaluate,
    slice_move,
    tallied,
)
from sojourn.model.families.counts.drift_moves import redraw_drift
from sojourn.model.families.counts.emission import CountEmission
from sojourn.model.families.counts.priors import GammaRates
from sojourn.model.families.counts.rows import (
    BASE,
    COUNT,
    DESIGN,
    LOG_BASE,
    NODE,
    CountRows,
    add_regression,
    coefficient_of,
)
from sojourn.model.latents.drift import Drift
from sojourn.parameters import Params

# In standard deviations: wide enough that a settled chain's slices need no stepping out.
WIDTH = 8.0
# The same for log size, the logit of a zero and log shapes, whose posterior sds are near 1 or less.
SHAPE_WIDTH = 6.0
# The widths to which a slice may step out: in early warm-up, when the bulk may be far off, and
# under the gamma prior, whose tails are heavy.
EARLY_STEPS, GAMMA_STEPS = 20, 4
# Overrelaxation cannot come in from far out, so one sweep in this many draws afresh.
REFRESH = 16
# The sd of the coefficients' starting values, which sets chains apart without overflowing a mean.
JITTER = 0.1


@compiled_methods
class CountSampler(NamedTuple):
    """One chain's rows, state and working space."""

    rows: CountRows
    chain: Conditional
    information: FloatArray
    bounds: IntArray
    work: FloatArray

    def emit(self, table: FloatArray) -> None:
        """Set `table` to the log mass of each line in each state, less what all states share."""
        rows, chain = self.rows, self.chain
        lines, cells, drift, states = rows.lines, chain.cells, chain.drift, rows.states
        for line in range(len(lines)):
            level = lines[line, LOG_BASE]
            if len(drift):  # a blank tail lies past the last node
                level += drift[min(int(lines[line, NODE]), len(drift) - 1)]
            for state in range(states):
                log_mean = level + chain.vectors[CURRENT, state]
                for term in range(lines.shape[1] - DESIGN):
                    coefficient = chain.vectors[CURRENT, coefficient_of(rows, state, term)]
                    log_mean += lines[line, DESIGN + term] * coefficient
                cell = np.uint64(line * states + state)
                cells[LOG_MEAN, cell], cells[OBSERVED, cell] = log_mean, lines[line, COUNT]
        if states == 1:
            return
        size, zero = dispersion(chain, 0.0)
        evaluate(cells, np.int64(0), table.size, 0.0, size, zero)
        for line in range(len(lines)):
            for state in range(states):
                value = cells[LOG_MASS, np.uint64(line * states + state)]
                table[line, state] = value if lines[line, COUNT] >= 0 else 0.0

    def redraw(self, weights: FloatArray, early: bool, rng: Generator) -> None:
        """New parameters, given how many rows of each line the path puts in each state."""
        chain = self.chain
        used, steps = (
            _list_cells(self, weights),
            EARLY_STEPS if early else GAMMA_STEPS if chain.gamma else 1,
        )
        if (
            _is_plain(self)
            and _likelihood_dominates(chain)
            and not early
            and rng.random() > 1 / REFRESH
        ):
            _overrelax_rates(chain, rng)
        else:
            _redraw_regression(self, used, steps, rng)
        for place in range(chain.regression, chain.shapes_place + chain.states * chain.gamma):
            chain.vectors[DIRECTION, place] = 1.0
            cells = used if place < chain.shapes_place else 0
            slice_move(chain, cells, np.int64(DRIFT_FIXED), SHAPE_WIDTH, steps, rng)
        if len(chain.drift):
            redraw_drift(chain, self.bounds, self.work, early, rng)

    def record(self, draw: FloatArray) -> None:
        """Write the vector, then the drift, at the start of `draw`."""
        vectors, drift = self.chain.vectors, self.chain.drift
        for place in range(vectors.shape[1]):
            draw[place] = vectors[CURRENT, place]
        for node in range(len(drift)):
            draw[vectors.shape[1] + node] = drift[node]


@merged
def _is_plain(sampler: CountSampler) -> bool:
    rows = sampler.rows
    terms = rows.lines.shape[1] - DESIGN + len(sampler.chain.drift)
    return not (rows.dispersed or rows.inflated or terms)


@merged
def _likelihood_dominates(chain: Conditional) -> bool:
    """Whether every state's counts outweigh a log-normal prior.

    With eight events for each unit of its precision, most overrelaxed proposals are accepted.
    """
    dominates = not chain.gamma
    for state in range(chain.states):
        dominates &= chain.cells[OBSERVED, state] > 2 + 8 * chain.vectors[PRECISION, state]
    return dominates


@merged
def _overrelax_rates(chain: Conditional, rng: Generator) -> None:
    """Under a flat prior a state's expected total is gamma. Metropolis allows for the real one."""
    cells, vectors = chain.cells, chain.vectors
    for state in range(chain.states):
        _, step, log_odds = reflect_gamma(
            math.exp(cells[LOG_MEAN, state]), cells[OBSERVED, state], rng
        )
        log_rate = vectors[CURRENT, state] + step
        log_odds -= (
            vectors[PRECISION, state] * step * (log_rate - step / 2 - vectors[CENTRE, state])
        )
        if chain.least <= log_rate <= chain.greatest and log_odds > -rng.standard_exponential():
            vectors[CURRENT, state] = log_rate


@merged
def _list_cells(sampler: CountSampler, weights: FloatArray) -> int:
    """Keep those of `emit`'s cells that the path uses, and give their number.

    Plain Poisson needs only totals.
    """
    rows, chain, bounds = sampler.rows, sampler.chain, sampler.bounds
    lines, cells, used, node = rows.lines, chain.cells, 0, 0
    if _is_plain(sampler):
        for state in range(rows.states):
            count = exposure = 0.0
            for line in range(len(lines)):
                if lines[line, COUNT] >= 0:
                    count += weights[line, state] * lines[line, COUNT]
                    exposure += weights[line, state] * lines[line, BASE]
            cells[OBSERVED, state], cells[WEIGHT, state], cells[STATE, state] = count, 1.0, state
            cells[LOG_MEAN, state] = math.log(exposure) + chain.vectors[CURRENT, state]
        used = rows.states
    else:
        for line in range(len(lines)):
            while node <= lines[line, NODE] and node < len(bounds):
                bounds[node], node = used, node + 1
            for state in range(rows.states if lines[line, COUNT] >= 0 else 0):
                # Written whether it is kept or not, as that branch could not be predicted.
                cell, weight = np.uint64(used), weights[line, state]
                cells[LOG_MEAN, cell] = cells[LOG_MEAN, np.uint64(line * rows.states + state)]
                cells[OBSERVED, cell], cells[WEIGHT, cell] = lines[line, COUNT], weight
                cells[LINE, cell], cells[STATE, cell] = line, state
                used += weight > 0
        for rest in range(node, len(bounds)):
            bounds[rest] = used
    for idle in range(used, used + LANES):
        cells[WEIGHT, idle] = cells[OBSERVED, idle] = cells[LOG_MEAN, idle] = 0.0
    return used


@merged
def _redraw_regression(sampler: CountSampler, used: int, steps: int, rng: Generator) -> None:
    """Move rates and coefficients jointly, along directions that make them about independent.

    The curvature uses counts in place of means, so that it does not depend on what is moved.
    """
    rows, chain, information = sampler.rows, sampler.chain, sampler.information
    cells, vectors, places = chain.cells, chain.vectors, chain.regression
    size, _ = dispersion(chain, 0.0)
    for place in range(places):
        for other in range(place):
            information[place, other] = 0.0
        information[place, place] = vectors[PRECISION, place]
        if chain.gamma and place < chain.states:
            shape = math.exp(vectors[CURRENT, chain.shapes_place + place])
            # The prior's left tail has sd 1 / shape, and its right one is wider than sd 2.
            information[place, place] = min(shape**2, 0.25)
    for cell in range(used):
        weight = cells[WEIGHT, cell] * cells[OBSERVED, cell] / (1 + cells[OBSERVED, cell] / size)
        add_regression(rows, int(cells[LINE, cell]), int(cells[STATE, cell]), weight, information)
    factor(information, places)
    direction = vectors[DIRECTION]
    for place in range(places):
        direction[place] = 1.0
        solve_upper(information, direction, place + 1)
        for cell in range(used):
            line, state = int(cells[LINE, cell]), int(cells[STATE, cell])
            slope = direction[state]
            for term in range(rows.lines.shape[1] - DESIGN):
                slope += (
                    rows.lines[line, DESIGN + term] * direction[coefficient_of(rows, state, term)]
                )
            cells[SLOPE, cell] = slope
        slice_move(chain, used, np.int64(DRIFT_FIXED), WIDTH, steps, rng)


def start_sampler(
    emission: CountEmission, drift: Drift | None, rows: CountRows, start: Params, rng: Generator
) -> CountSampler:
    """A chain at `start`, with any drift drawn at random."""
    states, size, prior = emission.states, emission.size, emission.prior
    vectors, least, greatest = np.zeros((4, size + states + 2)), -math.inf, math.inf
    vectors[PRECISION, states : emission.regression] = emission.effect_precision()
    vectors[CURRENT, :size] = emission.pack(start)
    vectors[CURRENT, states : emission.regression] += rng.normal(
        0, JITTER, emission.regression - states
    )
    if not isinstance(prior, GammaRates):
        vectors[CENTRE, :states], vectors[PRECISION, :states] = (
            np.log(prior.median or 1),
            prior.precision,
        )
        least, greatest = math.log(max(prior.lower, 1e-300)), math.log(prior.upper)
        vectors[CURRENT, :states] = vectors[CURRENT, :states].clip(least, greatest)
    path, scale = np.zeros(0), 1.0
    if drift:
        nodes, scale = drift.nodes, drift.scale
        # Overdispersed starts: most of the prior's range of the sd, and of the correlation.
        sd = scale * rng.uniform(0.1, 1)
        vectors[CURRENT, -2:] = math.log(sd), rng.normal(0, 0.7)
        path = rng.normal(0, sd, nodes)
        path -= path.mean()
    chain = Conditional(
        vectors,
        np.zeros((STATE + 1, len(rows.lines) * states + LANES)),
        *tallied(rows.lines[rows.codes, COUNT]),
        path,
        states,
        emission.regression,
        size_place=emission.regression if emission.dispersed else -1,
        zero_place=size - 1 if emission.inflated else -1,
        shapes_place=size,
        gamma=isinstance(prior, GammaRates),
        stationary=drift is not None and drift.stationary,
        least=least,
        greatest=greatest,
        drift_scale=float(scale),
    )
    return CountSampler(
        rows,
        chain,
        np.empty((size, size)),
        np.zeros(len(path) + 2, np.int64),
        np.zeros((3, len(path) + 1)),
    )


def recorded_width(emission: CountEmission, drift: Drift | None) -> int:
    """How many numbers `CountSampler.record` writes."""
    return emission.size + emission.states + 2 + (drift.nodes if drift else 0)


def from_records(emission: CountEmission, drift: Drift | None, records: FloatArray) -> Params:
    """A stack of parameters from what `CountSampler.record` wrote."""
    place = emission.size + emission.states
    draws = emission.unpack(records[..., : emission.size])
    if drift:
        draws["drift_sd"] = np.exp(records[..., place])
        draws["drift"] = records[..., place + 2 :].copy()
    if drift and drift.stationary:
        draws["drift_rho"] = np.tanh(records[..., place + 1])
    return draws
