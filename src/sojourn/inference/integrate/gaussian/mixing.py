"""Normal components of a patient's effects: updating one with a visit, and merging several."""

import math
from typing import NamedTuple

import numpy as np

from sojourn.arrays import FloatArray, IntArray
from sojourn.inference.integrate.gaussian.records import Records, fill_residual
from sojourn.kernels.compile import allocating, inlined, internal
from sojourn.kernels.dense import ZERO, add, clear, eliminate

# Components merge, even with room to spare, once root weight times squared distance is this small.
ALIKE = 0.003


class Pool(NamedTuple):
    """Components. `inner` is the distribution of the inner state within each."""

    log_weight: FloatArray
    inner: FloatArray
    mean: FloatArray
    covariance: FloatArray
    distance: FloatArray  # working space for merging
    nearest: IntArray


@allocating
def make_pool(slots: int, inner: int, groups: int, width: int) -> Pool:
    """Room for this many components."""
    return Pool(
        np.empty(slots),
        np.empty((slots, inner)),
        np.empty((slots, groups, width)),
        np.empty((slots, groups, width, width)),
        np.empty(slots),
        np.empty(slots, np.int64),
    )


@internal
def observe(
    records: Records,
    visit: int,
    state: int,
    pool: Pool,
    slot: int,
    children: Pool,
    child: int,
    work: FloatArray,
    spare: FloatArray,
    items: IntArray,
) -> float:
    """A Kalman step: the visit's log-density in this state and component, less its constant.

    Unless `child` is -1, the effects' new mean and covariance go there.
    """
    (_, groups, width), size = pool.mean.shape, len(items)
    terms, deviance = width // size, 0.0
    for group in range(groups):
        mean, covariance = pool.mean[slot, group], pool.covariance[slot, group]
        noise, residual, seen = records.covariance[state, group], spare[:size], ZERO
        for item in range(size):
            items[seen] = item
            seen += not records.absent[visit, group * size + item]
        fill_residual(records, visit, state, group * size, residual)
        # The rows are [covariance of the visit, its covariance with the effects, -residual].
        last = seen if child < 0 else seen + width
        for a in range(seen):
            row, item = work[a], items[a]
            cross, miss = row[seen : seen + width], -residual[item]
            clear(cross)
            for b in range(a, seen):
                row[b] = noise[item, items[b]]
            for q in range(terms):
                term = records.terms[visit, q] * records.gates[state, q]
                miss += term * mean[q * size + item]
                add(cross, term, covariance[q * size + item])
            for q in range(terms):
                term = records.terms[visit, q] * records.gates[state, q]
                if seen == size:
                    add(row[a:], term, cross[q * size + a : (q + 1) * size])
                else:
                    for b in range(a, seen):
                        row[b] += term * cross[q * size + items[b]]
            row[last] = miss
        for place in range(last - seen):
            row, source = work[seen + place][seen:], covariance[place]
            for other in range(width):
                row[other] = source[other]
            row[width] = mean[place]
        deviance += eliminate(work, seen, last, last + 1, spare)
        for a in range(seen):
            deviance += work[a, last] ** 2
        for place in range(last - seen):
            row, target = work[seen + place][seen:], children.covariance[child, group]
            children.mean[child, group, place] = row[width]
            for other in range(place, width):
                target[place, other] = target[other, place] = row[other]
    return -0.5 * deviance


@inlined
def _distance(pool: Pool, first: int, second: int) -> float:
    total = 0.0
    for group in range(pool.mean.shape[1]):
        for place in range(pool.mean.shape[2]):
            one, two = (
                pool.covariance[first, group, place, place],
                pool.covariance[second, group, place, place],
            )
            gap = pool.mean[first, group, place] - pool.mean[second, group, place]
            total += 2 * gap**2 / (one + two) + (one - two) ** 2 / (one * two)
    return total


@internal
def reduce_into(pool: Pool, count: int, top: float, out: Pool, used: int, most: int) -> int:
    """Merge components into at most `most` of `out` from `used` on, and return the next free one.

    The heaviest is a centre, then whichever lies farthest from all centres, allowing a little for
    weight. So a light but distant mode outlives the near copies of a heavy one.
    """
    centre, centres = ZERO, ZERO
    for slot in range(count):
        pool.distance[slot] = math.inf
        centre = slot if pool.log_weight[slot] > pool.log_weight[centre] else centre
    while centre >= 0 and centres < most:
        chosen, centre, farthest = centre, -1, ALIKE
        for slot in range(count):
            distance = 0.0 if slot == chosen else _distance(pool, slot, chosen)
            if not distance >= pool.distance[slot]:
                pool.distance[slot], pool.nearest[slot] = distance, centres
            reach = pool.distance[slot] * math.exp(0.5 * (pool.log_weight[slot] - top))
            if reach > farthest:
                centre, farthest = slot, reach
        centres += 1
    for label in range(centres):
        _merge(pool, count, label, out, used + label)
    return used + centres


@internal
def _merge(pool: Pool, count: int, label: int, out: Pool, place: int) -> None:
    top, total = -math.inf, 0.0
    for slot in range(count):
        top = max(top, pool.log_weight[slot]) if pool.nearest[slot] == label else top
    share = pool.distance
    for slot in range(count):
        share[slot] = math.exp(pool.log_weight[slot] - top) if pool.nearest[slot] == label else 0.0
        total += share[slot]
    out.log_weight[place] = top + math.log(total)
    clear(out.inner[place])
    clear(out.mean[place])
    clear(out.covariance[place])
    for slot in range(count):
        if share[slot]:
            add(out.inner[place], share[slot] / total, pool.inner[slot])
            for group in range(pool.mean.shape[1]):
                add(out.mean[place, group], share[slot] / total, pool.mean[slot, group])
    for slot in range(count):
        for group in range(pool.mean.shape[1] if share[slot] else 0):
            mean, centre = pool.mean[slot, group], out.mean[place, group]
            weight = share[slot] / total
            for a in range(len(mean)):
                row, source = out.covariance[place, group, a], pool.covariance[slot, group, a]
                gap = mean[a] - centre[a]
                for b in range(len(mean)):
                    row[b] += weight * (source[b] + gap * (mean[b] - centre[b]))
