"""Piecewise-linear maps, one for each cell, that carry on straight beyond their last knots."""

import math

import numpy as np

from sojourn.arrays import FloatArray
from sojourn.kernels.compile import compiled, internal


@internal
def _segment(value: float, knots: FloatArray, segment: int) -> int:
    while segment < len(knots) - 2 and value >= knots[segment + 1]:
        segment += 1
    return segment


@internal
def _slope(knots: FloatArray, heights: FloatArray, at: int) -> float:
    return float((heights[at + 1] - heights[at]) / (knots[at + 1] - knots[at]))


@compiled
def mapped(values: FloatArray, knots: FloatArray, heights: FloatArray) -> FloatArray:
    """(2, cells): each value's image, and the slope there."""
    found = np.empty((2, len(values)))
    for cell in range(len(values)):
        at = _segment(values[cell], knots[cell], 0)
        found[1, cell] = _slope(knots[cell], heights[cell], at)
        found[0, cell] = heights[cell, at] + found[1, cell] * (values[cell] - knots[cell, at])
    return found


@compiled
def warped_moments(
    centre: FloatArray,
    sds: FloatArray,
    weights: FloatArray,
    knots: FloatArray,
    heights: FloatArray,
    limits: FloatArray,
    rule: FloatArray,
) -> FloatArray:
    """(2, cells): the mean and variance of a value whose image is a mixture of normals.

    `limits` are the floor, the values below and above which it is at a bound, and the ceiling.
    `rule` holds rising points of a standard normal above their weights.
    """
    found = np.empty((2, len(centre)))
    for cell in range(len(centre)):
        own, images, (floor, low, high, ceiling) = knots[cell], heights[cell], limits[cell]
        origin, first, second = own[len(own) // 2], 0.0, 0.0
        for node in range(sds.shape[1]):
            at = 0
            for point in range(rule.shape[1]):
                image = centre[cell] + sds[cell, node] * rule[0, point]
                at = _segment(image, images, at)
                value = own[at] + _slope(images, own, at) * (image - images[at])
                value = (floor if value <= low else ceiling if value >= high else value) - origin
                first += weights[cell, node] * rule[1, point] * value
                second += weights[cell, node] * rule[1, point] * value * value
        found[0, cell] = min(max(origin + first, floor), ceiling)
        found[1, cell] = math.fabs(second - first * first)
    return found
