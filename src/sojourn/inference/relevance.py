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
from sojourn.errors import ModelError
from sojourn.inference.bootstrap import Engine
from sojourn.inference.em import Search
from sojourn.inference.linear.bounds import state_weights
from sojourn.inference.linear.records import Setting, gaussian, split_to_fit
from sojourn.model.estimate import Estimate
from sojourn.model.families.gaussian.emission import GaussianEmission
from sojourn.model.families.gaussian.options import VAGUE_SD
from sojourn.model.families.gaussian.structure import Structure
from sojourn.model.families.mortal import Mortal
from sojourn.model.families.product import Product
from sojourn.model.model import Model
from sojourn.model.prepared import Prepared
from sojourn.parallel import parallel_map
from sojourn.parameters import Params, Statistics, total

# Prior sds to try, in standard deviations of the outcome for one of the term.
SDS = np.concatenate([[0.0], np.geomspace(1e-3, VAGUE_SD, 161)])
# Those that count as an effect, with equal prior weight.
REAL = (SDS > 0.03) & (SDS < 1.01)
SHARES = (np.arange(200) + 0.5) / 200


def learns_relevance(model: Model) -> bool:
    """Whether the model asks for it."""
    emission: object = gaussian(model)
    parts = emission.parts if isinstance(emission, Product) else (emission,)
    asked = any(isinstance(part, GaussianEmission) and part.priors.relevance for part in parts)
    if asked and isinstance(emission, Product):
        raise ModelError('effect_sd="relevance" needs one Gaussian() for all the outcomes.')
    return asked


def fit_relevance(engine: Engine, model: Model, data: Cohort, search: Search) -> Estimate:
    """Fit, learn the sds, and fit on under them. `extras` holds them, as (outcome, term)."""
    first, emission = engine(model, data, search), gaussian(model)
    form = emission.structure
    sums = total(parallel_map(partial(_sums, model, first.point), split_to_fit(model, data)))
    evidence = _evidence(form, form.standard(first.point).coefficients, sums)
    sd = SDS[evidence.argmax(axis=-1)]
    log_factor = special.logsumexp(evidence[..., REAL], axis=-1) - np.log(REAL.sum())
    penalty = np.vstack([emission.priors.penalty[:1], np.maximum(sd.T, 1e-4) ** -2])
    penalty[form.own :] /= form.states
    learned = replace(emission, priors=replace(emission.priors, penalty=penalty))
    outer = model.emission
    model = replace(
        model, emission=replace(outer, living=learned) if isinstance(outer, Mortal) else learned
    )
    final = engine(model, data, replace(search, start=first.point, starts=1))
    extras = {
        "effect_sd": sd * form.scales.scale[:, None] / form.term_scale,
        "log_bayes_factor": log_factor,
        "probability": _probability(log_factor),
    }
    iterations = first.iterations + final.iterations
    return replace(final, extras=final.extras | extras, iterations=iterations)


def _sums(model: Model, params: Params, part: Cohort) -> Statistics:
    """By outcome, the score and information of every state's coefficients."""
    setting = Setting(Prepared(model, part), params)
    records, standard = setting.records, setting.standard
    design, (states, terms, outcomes) = records.design, records.coefficients.shape
    variance = np.einsum("kgii->kgi", records.covariance).reshape(states, outcomes)
    weight = setting.at_visits(state_weights(setting))[..., None] / variance
    weight *= ~records.absent[:, None]
    personal = records.terms[:, None] * records.gates
    residual = records.values[:, None] - np.tensordot(design, records.coefficients, (1, 1))
    residual -= personal @ standard.expected_effects(setting.rows.traits)[records.patient]
    score = np.einsum("vkd,vp->dkp", weight * residual, design).reshape(outcomes, -1)
    grams = np.einsum("vkd,vp,vr->dkpr", weight, design, design, optimize=True)
    information = np.einsum("dkpr,kl->dkplr", grams, np.eye(states))
    information = information.reshape(outcomes, states * terms, -1)
    if personal.size:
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
        prior = standard.personal_sd.T[..., None] ** -2 * np.eye(personal.shape[-1])
        explained = cross @ np.linalg.inv(gram + prior)
        information -= np.einsum("idaq,idbq->dab", explained, cross, optimize=True)
        score -= np.einsum("idaq,idq->da", explained, pull)
    return {"score": score, "information": information}


def _evidence(form: Structure, coefficients: FloatArray, sums: Statistics) -> FloatArray:
    """(outcomes, terms, SDS): the log evidence for each sd, against an sd of 0."""
    states, terms, outcomes = coefficients.shape
    place = np.arange(states * terms).reshape(states, terms)
    place[:, form.own :] = place[0, form.own :]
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
