"""Starting points, from clusters of visits. Neither units nor the patients' order affect them."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.cohort import UNKNOWN, Cohort
from sojourn.model.families.gaussian.clusters import averages, cluster, merged, tidied
from sojourn.model.families.gaussian.rows import GaussianRows, Noise
from sojourn.model.families.gaussian.scales import Scales
from sojourn.model.families.gaussian.updates import floored

# Enough to place the clusters; EM does the rest.
CLUSTERED_VISITS = 5000
# Standard deviations beyond which a value is given a cluster of its own in one attempt only.
WILD = 8.0


class Form(NamedTuple):
    """The numbers of states and of independent groups of outcomes, and their least variances."""

    states: int
    groups: int
    floor: FloatArray


class Attempt(NamedTuple):
    """Which start this is. With `within`, each patient's own level is taken out first."""

    number: int
    progressive: bool
    within: bool


def start(
    form: Form, data: Cohort, rows: GaussianRows, rng: Generator, which: Attempt
) -> tuple[FloatArray, FloatArray]:
    """The clusters' means, with one covariance for all.

    Attempts differ in what they take out before clustering: the terms, which may hide the states
    or stand in for them, and each patient's own level, of which the same is true.
    """
    attempt, progressive, within = which
    design, present, patient = rows.visits.design, ~rows.visits.absent, data.patient[rows.seen]
    values = rows.visits.values if attempt == 1 else np.clip(rows.visits.values, -WILD, WILD)
    coefficients = np.zeros((form.states, design.shape[1], values.shape[1]))
    if attempt % 3 != 1:
        coefficients[:, 1:] = np.linalg.lstsq(design, values, rcond=1e-6)[0][1:]
        values = values - design @ coefficients[0]
    if within:
        levels = averages(values, present, patient, data.patients)
        values = values - (levels - levels.mean(axis=0))[patient]
    labels = _partition(form, data, rows, values, rng, attempt, progressive)
    slopes = _slopes_within(rows, values, labels)
    coefficients, values = coefficients + slopes, values - design @ slopes
    coefficients[:, 0] = averages(values, present, labels, form.states)
    # Some of the correlation is that of states which the clusters have yet to part.
    covariance = _noise(form, values - coefficients[labels, 0], present, 0.5).repeat(form.states, 0)
    return coefficients, covariance


def representatives(data: Cohort, scales: Scales, visits: int) -> Cohort:
    """Patients with about this many visits in all, chosen and ordered by their values alone."""
    direction = np.sqrt(np.arange(2, len(data.outcomes) + 2)) / scales.scale
    level = np.nansum((data.values - scales.centre) * direction, axis=1)
    key = np.add.reduceat(level * (1 + 1 / (np.pi + data.position)), data.starts)
    order = np.argsort(key, kind="stable")
    order = order[np.add.reduceat(data.observed, data.starts)[order] > 0]
    wanted = max(int(len(order) * visits / data.observed.sum()), 10)
    if wanted < len(order):
        order = order[((np.arange(wanted) + 0.5) * len(order) / wanted).astype(np.int64)]
    return data.take(order)


def _partition(
    form: Form,
    data: Cohort,
    rows: GaussianRows,
    values: FloatArray,
    rng: Generator,
    attempt: int,
    progressive: bool,
) -> IntArray:
    """A state for each visit."""
    patient, present, states = data.patient[rows.seen], ~rows.visits.absent, form.states
    known = np.full(len(values), UNKNOWN)
    if data.known_state is not None:
        known = np.where(data.known_state < states, data.known_state, UNKNOWN)[rows.seen]
    pinned = bool((known != UNKNOWN).any())
    if progressive and attempt % 5 == 4 and not pinned:
        share = (data.position + 0.5) / data.lengths[data.patient]
        return np.asarray(share[rows.seen] * states).astype(np.int64)
    if attempt % 4 == 3:  # so that the outcomes with most in common do not decide every start
        values = values * rng.exponential(size=values.shape[1])
    if pinned or min(states, values.shape[1]) == 1 or attempt in (1, 3):
        labels = cluster(values, present, known, states, rng)
    else:
        labels = _refined(form, rows, np.searchsorted(rows.seen, data.ends), values, rng)
    if pinned:
        return labels
    sizes = np.maximum(np.bincount(labels, minlength=states), 1)
    if progressive:
        when = np.bincount(labels, data.position[rows.seen], states) / sizes
        order = _in_time(labels, patient, np.argsort(when, kind="stable"))
    elif attempt < 2:
        order = np.argsort(np.bincount(labels, values.mean(axis=1), states) / sizes, kind="stable")
    else:  # allowed moves or a mask may tell the states apart
        order = rng.permutation(states)
    return np.argsort(order)[labels]


def _slopes_within(rows: GaussianRows, values: FloatArray, labels: IntArray) -> FloatArray:
    """(terms, outcomes): the regression on the terms within clusters, 0 for the constant."""
    design, present, count = rows.visits.design, ~rows.visits.absent, labels.max() + 1
    terms = design - averages(design, np.ones(design.shape, bool), labels, count)[labels]
    residuals = (values - averages(values, present, labels, count)[labels]) * present
    gram = terms.T @ terms + np.eye(terms.shape[1])
    return np.asarray(np.linalg.solve(gram, terms.T @ residuals))


def _noise(form: Form, residuals: FloatArray, present: BoolArray, trust: float) -> FloatArray:
    """(1, groups, size, size): the residuals' covariance, with its correlations times `trust`."""
    scaled = residuals * present / np.sqrt(present.sum(axis=0) + 1e-9)
    by_group = scaled.reshape(len(scaled), form.groups, -1).swapaxes(0, 1)
    covariance = by_group.mT @ by_group
    covariance *= trust + (1 - trust) * np.eye(covariance.shape[-1])
    return floored(covariance[None], form.floor)


def _whitened(form: Form, rows: GaussianRows, values: FloatArray, labels: IntArray) -> FloatArray:
    """The values less the terms, in units of the noise within clusters, with none absent."""
    present = ~rows.visits.absent
    level = values - rows.visits.design @ _slopes_within(rows, values, labels)
    centres = averages(level, present, labels, labels.max() + 1)[labels]
    whitening = Noise.of(_noise(form, level - centres, present, 0.95)).whitening[0]
    filled = np.where(present, level, centres).reshape(len(level), form.groups, -1)
    return np.asarray((filled.swapaxes(0, 1) @ whitening).swapaxes(0, 1).reshape(level.shape))


def _refined(
    form: Form, rows: GaussianRows, ends: IntArray, values: FloatArray, rng: Generator
) -> IntArray:
    """Many small clusters reveal the noise, and are merged and then tidied in its units.

    EM could not tidy them: with many outcomes a state's own covariance fits its mistakes too.
    """
    unknown, many = np.full(len(values), UNKNOWN), 3 * form.states
    labels = cluster(values, ~rows.visits.absent, unknown, many, rng)
    for count in (2 * form.states, form.states):
        white = _whitened(form, rows, values, labels)
        labels = merged(
            white, cluster(white, np.ones(white.shape, bool), unknown, many, rng), count
        )
    for _ in range(2):
        labels = tidied(_whitened(form, rows, values, labels), labels, ends)
    return labels


def _in_time(labels: IntArray, patient: IntArray, order: IntArray) -> IntArray:
    """Move one cluster at a time in `order` while that leaves fewer backward moves."""
    states = len(order)
    pairs = (labels[:-1] * states + labels[1:])[np.diff(patient) == 0]
    moves = np.bincount(pairs, minlength=states**2).reshape(states, states)
    lead, ordered = moves - moves.T, list(order)
    for moved in list(order) * 3:
        place = ordered.index(moved)
        ordered.remove(moved)
        forward = np.concatenate([[0], np.cumsum(lead[ordered, moved])])
        ordered.insert(place if forward[place] == forward.max() else int(forward.argmax()), moved)
    return np.array(ordered)
