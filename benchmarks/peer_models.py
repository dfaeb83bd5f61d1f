"""Each peer's fastest form of EM. Every function gives `prepare(iterations)`, which gives a run."""

import logging

import numpy as np

from benchmarks.timing import least_seconds


def hmmlearn_model(job, start, **options):
    from hmmlearn import hmm

    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    options |= {"n_components": job.states, "init_params": "", "implementation": "scaling"}
    if job.kind == "poisson":
        model = hmm.PoissonHMM(**options)
        model.lambdas_ = start["rate"][:, None].copy()
    else:
        full = job.kind == "full"
        model = hmm.GaussianHMM(covariance_type="full" if full else "diag", **options)
        model.n_features, model.means_ = job.outcomes, start["mean"].copy()
        model.covars_ = start["covariance"].copy()
    model.startprob_, model.transmat_ = start["initial"].copy(), start["transition"].copy()
    return model


def hmmlearn_rows(job, values):
    rows = values.reshape(-1, job.outcomes)
    return rows.astype(int) if job.kind == "poisson" else rows, [job.steps] * job.patients


def hmmlearn(job, values, start):
    rows = hmmlearn_rows(job, values)
    return lambda count: lambda: hmmlearn_model(job, start, n_iter=count, tol=-np.inf).fit(*rows)


def dynamax_model(job, start):
    import jax

    jax.config.update("jax_enable_x64", True)
    from dynamax import hidden_markov_model as hmm

    if job.kind == "poisson":
        model, own = hmm.PoissonHMM, {"emission_rates": start["rate"][:, None]}
    elif job.kind == "full":
        model = hmm.GaussianHMM
        own = {"emission_means": start["mean"], "emission_covariances": start["covariance"]}
    else:
        model = hmm.DiagonalGaussianHMM
        own = {"emission_means": start["mean"], "emission_scale_diags": start["covariance"] ** 0.5}
    own |= {"initial_probs": start["initial"], "transition_matrix": start["transition"]}
    model = model(job.states, job.outcomes)
    return model, *model.initialize(**{name: jax.numpy.asarray(x) for name, x in own.items()})


def dynamax(job, values, start):
    import jax

    model, params, properties = dynamax_model(job, start)
    values = jax.numpy.asarray(values if job.patients > 1 else values[0])

    def prepare(count):
        fit = jax.jit(lambda at, y: model.fit_em(at, properties, y, num_iters=count, verbose=False))
        return lambda: jax.block_until_ready(fit(params, values))

    return prepare


def dynamax_ms(job, values, start, iterations=10):
    """The milliseconds of an iteration. A compiled call has no start-up, so one length will do."""
    return least_seconds(dynamax(job, values, start)(iterations), 1) / iterations * 1e3


def pomegranate_model(job, start, **options):
    import torch
    from pomegranate import distributions
    from pomegranate.hmm import DenseHMM

    torch.set_num_threads(1)
    torch.set_default_dtype(torch.float64)
    if job.kind == "poisson":
        parts = [distributions.Poisson(torch.tensor([rate])) for rate in start["rate"]]
    else:
        full = job.kind == "full"
        spreads = torch.tensor(start["covariance"])
        parts = [
            distributions.Normal(mean, spread, covariance_type="full" if full else "diag")
            for mean, spread in zip(torch.tensor(start["mean"]), spreads, strict=True)
        ]
    chain = {"edges": torch.tensor(start["transition"]), "starts": torch.tensor(start["initial"])}
    return DenseHMM(parts, **chain, check_data=False, **options)


def pomegranate(job, values, start):
    import torch

    rows = torch.tensor(values)

    def run(count):
        model = pomegranate_model(job, start)
        for _ in range(count):  # its own loop stops early whatever the tolerance
            model.summarize(rows)
            model.from_summaries()

    return lambda count: lambda: run(count)
