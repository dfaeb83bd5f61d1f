"""Automatic relevance determination: a prior sd for each outcome's response to each term.

Given the state probabilities, each outcome on its own is a linear mixed model. Its effects then
have a normal likelihood, with the personal effects integrated out, and each sd maximises the
evidence. An outcome that a term does not touch gets an sd of 0 or near it.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special

from sojourn.arrays import FloatArray
from sojourn.data.cohort import Cohort
from sojourn.inference.blocks import split
from sojourn.inference.integrate.gaussian.bounds import state_weights
from sojourn.inference.integrate.gaussian.records import Setting, split_to_fit
from sojourn.inference.optimise.maximum import maximise
from sojourn.inference.optimise.search import Search
from sojourn.model.estimate import Estimate
from sojourn.model.families.gaussian.emission import GaussianEmission
from sojourn.model.model import Model
from sojourn.model.prepared import Prepared
from sojourn.parallel import parallel_map
from sojourn.parameters import Params, Statistics, total

# Far beyond any real effect, in standard deviations of the outcome for one of the term.
VAGUE_SD = 10.0
# Prior sds to try.
SDS = np.concatenate([[0.0], np.geomspace(1e-3, VAGUE_SD, 161)])
# Those that count as an effect, with equal prior weight.
REAL = (SDS > 0.03) & (SDS < 1.01)
SHARES = (np.arange(200) + 0.5) / 200


def fit_relevance(model: Model, data: Cohort, search: Search) -> Estimate:
    """Fit, learn the sds, and fit on under them. `extras` holds them, as (outcome, term)."""
    first, emission = maximise(model, data, search), model.gaussian
    parts = split_to_fit(model, data) if model.personal else split(data, model.cells_per_row)
    sums = total(parallel_map(partial(_sums, model, first.point), parts))
    evidence = _evidence(emission, emission.coefficients(first.point), sums)
    sd = SDS[evidence.argmax(axis=-1)]
    log_factor = special.logsumexp(evidence[..., REAL], axis=-1) - np.log(REAL.sum())
    learned = replace(model, emission=replace(emission, learned_sd=np.maximum(sd, 1e-4)))
    final = maximise(learned, data, replace(search, start=first.point, starts=1))
    extras = {
        "effect_sd": sd * emission.units[:, None] / emission.predictor.scale,
        "log_bayes_factor": log_factor,
        "probability": _probability(log_factor),
    }
    iterations = first.iterations + final.iterations
    return replace(final, extras=final.extras | extras, iterations=iterations)


def _sums(model: Model, params: Params, part: Cohort) -> Statistics:
    """By outcome, the score and information of every state's coefficients."""
    block, (coefficients, noise) = Prepared(model, part), model.gaussian.standard(params)
    setting, visits = Setting(block, params) if model.personal else None, block.rows.visits
    design, (states, terms, outcomes) = visits.design, coefficients.shape
    weights = state_weights(setting) if setting else block.expect(params).weights
    variance = np.einsum("kgii->kgi", noise.covariance).reshape(states, outcomes)
    weight = block.rows.at_visits(weights)[:, :states, None] / variance * ~visits.absent[:, None]
    residual = visits.values[:, None] - np.tensordot(design, coefficients, (1, 1))
    if setting:
        records = setting.records
        personal = records.terms[:, None] * records.gates
        residual -= personal @ setting.by_term(records.prior_mean)[records.patient]
    score = np.einsum("vkd,vp->dkp", weight * residual, design).reshape(outcomes, -1)
    grams = np.einsum("vkd,vp,vr->dkpr", weight, design, design, optimize=True)
    information = np.einsum("dkpr,kl->dkplr", grams, np.eye(states))
    information = information.reshape(outcomes, states * terms, -1)
    if setting:
        starts = np.unique(records.patient, return_index=True)[1]
        weighted = np.einsum("vkd,vkq->vdkq", weight, personal)
        cross, gram, pull = (
            np.add.reduceat(np.einsum(f"vdkq,{rule}", weighted, other), starts)
            for rule, other in (
                ("vp->vdkpq", design),
                ("vkr->vdqr", personal),
                ("vkd->vdq", residual),
            )
        )
        cross = cross.reshape(len(starts), outcomes, states * terms, -1)
        prior = np.eye(personal.shape[-1]) / setting.by_term(records.prior_variance).T[..., None]
        explained = cross @ np.linalg.inv(gram + prior)
        information -= np.einsum("idaq,idbq->dab", explained, cross, optimize=True)
        score -= np.einsum("idaq,idq->da", explained, pull)
    return {"score": score, "information": information}


def _evidence(emission: GaussianEmission, coefficients: FloatArray, sums: Statistics) -> FloatArray:
    """(outcomes, terms, SDS): the log evidence for each sd, against an sd of 0."""
    states, terms, outcomes = coefficients.shape
    place = np.arange(states * terms).reshape(states, terms)
    place[:, emission.predictor.own :] = place[0, emission.predictor.own :]
    free = np.unique(place)
    tie = (place.reshape(-1, 1) == free).astype(float)
    information = tie.T @ sums["information"] @ tie
    present = coefficients.reshape(-1, outcomes)[free].T[..., None]
    linear = (sums["score"] @ tie)[..., None] + information @ present
    covariance = np.linalg.inv(information + np.eye(len(free)) / (10 * VAGUE_SD) ** 2)
    best, evidence = covariance @ linear, np.empty((outcomes, terms - 1, len(SDS)))
    for term in range(1, terms):
        own = np.flatnonzero(free % terms == term)
        variances, axes = np.linalg.eigh(covariance[:, own[:, None], own])
        spread = variances[..., None] + SDS**2
        logs = -0.5 * (np.log(spread) + (axes.mT @ best[:, own]) ** 2 / spread).sum(axis=1)
        evidence[:, term - 1] = logs - logs[:, :1]
    return evidence


def _probability(log_factor: FloatArray) -> FloatArray:
    """That a term touches each outcome. The share that it touches has a uniform prior."""
    log_odds = log_factor + special.logit(SHARES)[:, None, None]
    logs = (np.logaddexp(0, log_odds) + np.log1p(-SHARES)[:, None, None]).sum(axis=1, keepdims=True)
    return np.asarray((special.softmax(logs, axis=0) * special.expit(log_odds)).sum(axis=0))
