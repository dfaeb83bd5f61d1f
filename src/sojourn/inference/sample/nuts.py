"""Sampling any model with nutpie's No-U-Turn sampler."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.random import SeedSequence

from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.errors import ModelError
from sojourn.inference.integrate.choice import integrator
from sojourn.inference.labels import matched
from sojourn.inference.optimise.maximum import maximise
from sojourn.inference.optimise.search import Search
from sojourn.inference.sample.joint import JointPosterior, MarginalPosterior
from sojourn.inference.sample.plan import Sampling, posterior
from sojourn.lazy import IMPORTING
from sojourn.model.estimate import Estimate
from sojourn.model.model import Model
from sojourn.model.prepared import Prepared
from sojourn.parallel import checkpoint, parallel_map
from sojourn.parameters import relabel

# Its draws are nearly independent, so it needs far fewer than the Gibbs sampler.
PLAN = Sampling(draws=1000, thin=1, warmup=500)
# An optimum may lie on a boundary, where the posterior has no mass, so it is pulled to within
# this distance of an ordinary starting point.
INSIDE = 4.0
# How far the chains' starts are scattered: enough to differ, too little to change the labels.
JITTER = 0.1
# The share of divergent transitions from which draws may have missed part of the posterior.
MOST_DIVERGENT = 0.02
# Above the usual 0.8: where a state may be empty, long steps diverge and miss that tail.
ACCEPTANCE = 0.9
# Seconds between looks for Ctrl-C.
POLL = 0.1


def sample(model: Model, data: Cohort, plan: Sampling) -> Estimate:
    """Posterior draws, with each one's states matched to those of the best optimum."""
    if find_spec("nutpie") is None:
        raise ModelError(
            'Sampling this model needs nutpie. Install Sojourn with its extra, ".[sample]", or '
            "use fit(bootstrap=1000)."
        )
    plan.require_room(plan.thin * model.size)
    data = model.followed(data)
    run = partial(_chain, model, data, plan, _start(model, data, plan.seed))
    seeds = SeedSequence([plan.seed, 2]).spawn(plan.chains)
    chains = parallel_map(run, seeds, "Sampling", whole_fits=True)
    vectors, orders, divergent = (np.stack(field) for field in zip(*chains, strict=True))
    draws = model.unpack(vectors)
    # Where states differ in one number alone, they are its order statistics, as in Gibbs sampling.
    by_state = sum(len(x.cells) for x, _ in model.emission.coordinates if "state" in x.axes)
    draws = (
        model.in_order(draws) if by_state == model.living else relabel(draws, model.layout, orders)
    )
    point = model.unpack(np.median(model.pack(draws), axis=(0, 1)))
    paths = (name for name, each in model.parameters.items() if each.random)
    point |= {name: np.median(draws[name], axis=(0, 1)) for name in paths}
    order = np.arange(model.states) if model.labels_fixed else np.argsort(model.level(point))
    point, draws = (
        relabel(point, model.layout, order),
        relabel(draws, model.layout, order + 0 * orders),
    )
    estimate = posterior(model, data, point, draws, plan)
    return replace(estimate, converged=bool(divergent.mean() < MOST_DIVERGENT))


def _start(model: Model, data: Cohort, seed: int) -> FloatArray:
    """The best optimum without any random drift, and each patient's expected scores there."""
    steady = replace(model, latents=tuple(x for x in model.latents if x is not model.random_drift))
    point = maximise(steady, data, Search(seed=seed, tol=1e-6)).point
    drifting = model.random_drift.start(0) if model.random_drift else {}
    vector = model.pack(point | drifting)
    usual = model.pack(model.start(data, np.random.default_rng(seed), 0))
    vector = np.clip(vector, usual - INSIDE, usual + INSIDE)
    if not model.personal:
        return vector
    prepared, scores = Prepared(steady, data), []
    effects = integrator(steady).effects(prepared, point).estimate
    for each in model.personal:
        own, effects = np.split(effects, [each.unit.size], axis=1)
        own = own.reshape(-1, *each.shape)
        own = own - each.effects(point, prepared.designs[each].traits, 0 * own)
        scores.append(own / np.maximum(each.prior_sd(point), 1e-3 * each.unit))
    return np.concatenate([vector, *(each.ravel() for each in scores)])


def _chain(
    model: Model, data: Cohort, plan: Sampling, start: FloatArray, seed: SeedSequence
) -> tuple[FloatArray, IntArray, FloatArray]:
    """One chain's packed parameters, the order of each draw's states, and which diverged."""
    with IMPORTING:
        import nutpie
        from nutpie.compiled_pyfunc import from_pyfunc

    joint = (MarginalPosterior if model.course else JointPosterior)(model, data)
    reference = joint.states(start)[data.observed]

    def expand(vector: FloatArray) -> dict[str, FloatArray]:
        order = matched(model, reference, joint.states(vector)[data.observed])[0]
        return {"packed": vector[: model.size].copy(), "order": order.astype(float)}

    def initial(seed: int) -> FloatArray:
        return start + np.random.default_rng(seed).uniform(-JITTER, JITTER, len(start))

    compiled = from_pyfunc(
        joint.size,
        lambda: joint,
        lambda *_: expand,
        [np.dtype(float)] * 2,
        [(model.size,), (model.states,)],
        ["packed", "order"],
        make_initial_point_fn=initial,
    )
    # The blocking call would hand back the draws so far on Ctrl-C, as if they were all.
    sampler = nutpie.sample(
        compiled,
        draws=plan.draws * plan.thin,
        tune=max(plan.warmup, 1),
        chains=1,
        cores=1,
        seed=int(seed.generate_state(1)[0]),
        target_accept=ACCEPTANCE,
        save_warmup=False,
        progress_bar=False,
        blocking=False,
    )
    trace, kept = _finished(sampler), slice(plan.thin - 1, None, plan.thin)
    packed, order = (trace["posterior"][name].to_numpy()[0, kept] for name in ("packed", "order"))
    return packed, order.astype(np.int64), trace["sample_stats"]["diverging"].to_numpy()[0]


def _finished(sampler: Any) -> Any:
    try:
        while True:
            checkpoint()
            with suppress(TimeoutError):
                return sampler.wait(timeout=POLL)
    except BaseException:
        with suppress(Exception):  # it may have ended by itself
            sampler.cancel()
        raise
