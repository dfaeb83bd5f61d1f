"""The arithmetic of the cumulative logit, by cell and state.

Local coefficients are those of the design's columns, then the cuts. An item's unused cuts are
infinite. Between cuts `a` and `b`, an answer at `location` has probability

    expit(b - location) * expit(location - a) * (1 - exp(a - b))
"""

import math

import numpy as np

from sojourn.arrays import FloatArray, IntArray
from sojourn.kernels.compile import compiled, inlined
from sojourn.model.families.items.cells import Cells

# Beyond this a location's odds could overflow, and its log mass is linear anyway.
FARTHEST = 300.0


@inlined
def _bounds(local: FloatArray, cells: Cells, cell: int) -> tuple[float, float]:
    item, above = cells.item[cell], cells.design.shape[1] + cells.category[cell]
    low = local[item, 0, above - 1] if cells.category[cell] else -math.inf
    return low, local[item, 0, above] if above < local.shape[2] else math.inf


@inlined
def _location(local: FloatArray, cells: Cells, cell: int, state: int) -> float:
    location: float = cells.offset[cell, 0]
    for term in range(cells.design.shape[1]):
        location += cells.design[cell, term] * local[cells.item[cell], state, term]
    return location


@inlined
def _tails(location: float, floor: float, ceiling: float) -> tuple[float, float]:
    """The chances of a higher answer and of a lower one."""
    odds = math.exp(min(max(location, -FARTHEST), FARTHEST))
    return odds * ceiling / (1 + odds * ceiling), floor / (odds + floor)


@compiled
def log_mass(local: FloatArray, cells: Cells) -> FloatArray:
    """(cells, states)."""
    table = np.empty((len(cells.item), local.shape[1]))
    for cell in range(len(table)):
        low, high = _bounds(local, cells, cell)
        floor, ceiling = math.exp(low), math.exp(-high)
        width = -math.expm1(low - high)
        for state in range(local.shape[1]):
            location = _location(local, cells, cell, state)
            held = min(max(location, -FARTHEST), FARTHEST)
            odds = math.exp(held)
            value = math.log(width * odds / ((1 + odds * ceiling) * (odds + floor)))
            if (ceiling if location > held else floor) > 0:
                value -= abs(location - held)
            table[cell, state] = value
    return table


@compiled
def moments(local: FloatArray, cells: Cells, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """By item and state: the gradient of sum(weights * log_mass), and half of its curvature.

    That half is the lower triangle.
    """
    items, states, size = local.shape
    score, information = np.zeros((items, states, size)), np.zeros((items, states, size, size))
    terms = cells.design.shape[1]
    for cell in range(len(weights)):
        low, high = _bounds(local, cells, cell)
        floor, ceiling = math.exp(low), math.exp(-high)
        gap_score = 1 / math.expm1(high - low)
        gap_information = gap_score * (1 + gap_score)
        # A cut that does not exist gets nothing but zeros, so any place will do for it.
        item, upper = cells.item[cell], min(terms + cells.category[cell], size - 1)
        lower = terms + cells.category[cell] - 1
        for state in range(states):
            weight = weights[cell, state]
            if weight < 1e-14:
                continue
            over, under = _tails(_location(local, cells, cell, state), floor, ceiling)
            upper_density, lower_density = weight * over * (1 - over), weight * under * (1 - under)
            score[item, state, upper] += weight * (over + gap_score)
            score[item, state, lower] -= weight * (under + gap_score)
            information[item, state, upper, upper] += upper_density + weight * gap_information
            information[item, state, lower, lower] += lower_density + weight * gap_information
            information[item, state, upper, lower] -= weight * gap_information
            for term in range(terms):
                value = cells.design[cell, term]
                score[item, state, term] += weight * (under - over) * value
                information[item, state, upper, term] -= upper_density * value
                information[item, state, lower, term] -= lower_density * value
                for other in range(term + 1):
                    product = value * cells.design[cell, other]
                    information[item, state, term, other] += (
                        upper_density + lower_density
                    ) * product
    return score, information


@compiled
def offset_moments(
    local: FloatArray, cells: Cells, line: IntArray, weights: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """By line and item: the score and information of the offset, under the lines' `weights`."""
    score, information = np.zeros((len(weights), len(local))), np.zeros((len(weights), len(local)))
    for cell, item in enumerate(cells.item):
        low, high = _bounds(local, cells, cell)
        floor, ceiling = math.exp(low), math.exp(-high)
        for state, weight in enumerate(weights[line[cell]]):
            over, under = _tails(_location(local, cells, cell, state), floor, ceiling)
            score[line[cell], item] += weight * (under - over)
            information[line[cell], item] += weight * (over * (1 - over) + under * (1 - under))
    return score, information
