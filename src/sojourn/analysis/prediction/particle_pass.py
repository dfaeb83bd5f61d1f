"""The compiled pass of `particles`: predict a row, weigh by its count, and move on."""

import math

from sojourn.arrays import FloatArray, IntArray
from sojourn.kernels.compile import compiled, internal
from sojourn.model.families.counts.mass import log_kernel, log_rising

# The columns of `traits`, by draw, and of `cloud`, by particle. From MASS on come the
# probabilities of each state in the next row.
SIZE, ZERO, RHO, STEP = range(4)
DRAW, WEIGHT, LEVEL, MASS = range(4)


@internal
def _resample(cloud: FloatArray, spare: FloatArray) -> None:
    """Once the weight rests on under half of the particles, copy the heavy over the light."""
    count, squares = len(cloud), 0.0
    for particle in range(count):
        squares += cloud[particle, WEIGHT] ** 2
        for column in range(cloud.shape[1]):
            spare[particle, column] = cloud[particle, column]
    if squares * count < 2:
        return
    source, running = 0, spare[0, WEIGHT]
    for particle in range(count):
        while running < (particle + 0.5) / count and source < count - 1:
            source += 1
            running += spare[source, WEIGHT]
        for column in range(cloud.shape[1]):
            cloud[particle, column] = spare[source, column]
        cloud[particle, WEIGHT] = 1 / count


@internal
def _describe(
    cloud: FloatArray, log_mean: FloatArray, traits: FloatArray, parts: FloatArray, row: int
) -> None:
    """Write a row's predictive distribution as equally weighted components."""
    count, cell, running = len(cloud), -1, 0.0
    for part in range(parts.shape[2]):
        while running < (part + 0.5) / parts.shape[2]:
            cell += 1
            running += cloud[cell % count, WEIGHT] * cloud[cell % count, MASS + cell // count]
        draw = int(cloud[cell % count, DRAW])
        parts[0, row, part] = math.exp(log_mean[draw, cell // count] + cloud[cell % count, LEVEL])
        parts[1, row, part], parts[2, row, part] = traits[draw, SIZE], traits[draw, ZERO]


@internal
def _observe(
    cloud: FloatArray, count: float, log_mean: FloatArray, traits: FloatArray, spare: FloatArray
) -> None:
    """Condition each particle's states on a count. Leaves its log mass in `spare[:, WEIGHT]`."""
    for particle in range(len(cloud)):
        draw, top, total = int(cloud[particle, DRAW]), -math.inf, 0.0
        size, zero = traits[draw, SIZE], traits[draw, ZERO]
        for place in range(MASS, cloud.shape[1]):
            centre = log_mean[draw, place - MASS] + cloud[particle, LEVEL]
            value = log_kernel(count, centre, math.exp(centre), size, zero)
            spare[particle, place] = value if cloud[particle, place] > 0 else -math.inf
            top = max(top, spare[particle, place])
        spare[particle, WEIGHT] = top
        if top > -math.inf:
            for place in range(MASS, cloud.shape[1]):
                cloud[particle, place] *= math.exp(spare[particle, place] - top)
                total += cloud[particle, place]
            for place in range(MASS, cloud.shape[1]):
                cloud[particle, place] /= total
            spare[particle, WEIGHT] += math.log(total) + log_rising(count, size)


@internal
def _reweigh(cloud: FloatArray, spare: FloatArray) -> float:
    """Weigh the particles by what `_observe` left, and give the log of its average."""
    top, total = -math.inf, 0.0
    for particle in range(len(cloud)):
        spare[particle, WEIGHT] += math.log(cloud[particle, WEIGHT])
        top = max(top, spare[particle, WEIGHT])
    if top == -math.inf:
        return top
    for particle in range(len(cloud)):
        cloud[particle, WEIGHT] = math.exp(spare[particle, WEIGHT] - top)
        total += cloud[particle, WEIGHT]
    for particle in range(len(cloud)):
        cloud[particle, WEIGHT] /= total
    return top + math.log(total)


@compiled
def advance(
    counts: FloatArray,
    nodes: IntArray,
    log_mean: FloatArray,
    traits: FloatArray,
    tables: FloatArray,
    drift: FloatArray,
    noise: FloatArray,
    cloud: FloatArray,
    spare: FloatArray,
    log_score: FloatArray,
    parts: FloatArray,
) -> None:
    """Move `cloud` through every row. The last `len(log_score)` of them are new to the draws."""
    states, known = tables.shape[2], drift.shape[1]
    for row in range(len(counts)):
        new, node = row - len(counts) + len(log_score), nodes[row]
        if row > 0 and node != nodes[row - 1]:
            _resample(cloud, spare)
            for particle in range(len(cloud)):
                draw = int(cloud[particle, DRAW])
                if node < known:
                    cloud[particle, LEVEL] = drift[draw, node]
                else:
                    cloud[particle, LEVEL] *= traits[draw, RHO]
                    cloud[particle, LEVEL] += traits[draw, STEP] * noise[node - known, particle]
        if new >= 0:
            _describe(cloud, log_mean[row], traits, parts, new)
        if counts[row] >= 0:
            _observe(cloud, counts[row], log_mean[row], traits, spare)
            if new >= 0:
                log_score[new] = _reweigh(cloud, spare) - math.lgamma(counts[row] + 1)
        for particle in range(len(cloud)):
            draw = int(cloud[particle, DRAW])
            for to in range(states):
                mass = 0.0
                for source in range(states):
                    mass += cloud[particle, MASS + source] * tables[draw, 1 + source, to]
                spare[particle, to] = mass
            for to in range(states):
                cloud[particle, MASS + to] = spare[particle, to]
