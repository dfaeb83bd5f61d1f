"""Effective draws per second beside JAGS and NumPyro: `python -m benchmarks.samplers [PEER ...]`.

All three sample the same posterior. The effective size is ArviZ's bulk ESS, the least over rates
and staying probabilities. JAGS runs unthinned on unordered rates, its fastest form, and neither
its start-up nor NumPyro's compilation is counted.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

import sojourn as sj
from benchmarks.timing import pin_to_one_core, show
from tests.oracles import ORACLES

SERIES = {"case1": 2, "case2": 3, "long1000": 2}
TARGETS = {"jags": 30, "numpyro": 5}
CHAINS, WARMUP, PRECISION, BOUND = 3, 1000, 0.1, 5


def least_ess(rate, stay):
    order = np.argsort(rate, axis=-1)
    sorted_draws = [np.take_along_axis(draws, order, axis=-1) for draws in (rate, stay)]
    columns = np.moveaxis(np.concatenate(sorted_draws, axis=-1), -1, 0)
    return min(float(array_stats.ess(column, method="bulk")) for column in columns)


def sojourn(counts, states, seed):
    diary = sj.read(pd.DataFrame({"count": counts}))
    prior = sj.LogNormalRates(PRECISION, np.exp(-BOUND), np.exp(BOUND))
    model = sj.HMM(states, sj.Poisson(prior=prior))
    model.sample(diary, draws=10, thin=1)
    start = time.process_time()
    fit = model.sample(diary, seed=seed, chains=CHAINS, draws=20_000, thin=1, jobs=1)
    seconds = time.process_time() - start
    stay = np.diagonal(fit.draws["transition"].to_numpy(), axis1=-2, axis2=-1)
    return least_ess(fit.draws["rate"].to_numpy(), stay) / seconds


def jags(counts, states, seed):
    draws = 20_000 if len(counts) < 100 else 4000
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "counts.txt"), counts, fmt="%d")
        script = Path(__file__).with_name("jags.R").resolve()
        command = ["Rscript", script, *map(str, (states, CHAINS, WARMUP, draws, seed))]
        done = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)
        rate, stay = (
            np.fromfile(Path(folder, name)).reshape(CHAINS, draws, states)
            for name in ("rate", "stay")
        )
    return least_ess(rate, stay) / float(done.stdout.split()[-1])


def numpyro(counts, states, seed):
    import jax
    import jax.numpy as jnp
    import numpyro as npr
    from numpyro import distributions as dist

    npr.enable_x64()

    def model():
        spread = dist.TruncatedNormal(0, PRECISION**-0.5, low=-BOUND, high=BOUND)
        rate = npr.deterministic("rate", jnp.exp(npr.sample("log_rate", spread.expand([states]))))
        table = npr.sample("table", dist.Dirichlet(jnp.ones((states + 1, states))))
        log_density = dist.Poisson(rate).log_prob(counts[:, None])
        peak = log_density.max(axis=1, keepdims=True)

        def step(predicted, density):
            joint = predicted * density
            return joint / joint.sum() @ table[1:], jnp.log(joint.sum())

        _, terms = jax.lax.scan(step, table[0], jnp.exp(log_density - peak))
        npr.factor("counts", terms.sum() + peak.sum())

    @jax.jit
    def chain(key):
        run = npr.infer.MCMC(
            npr.infer.NUTS(model), num_warmup=WARMUP, num_samples=5000, progress_bar=False
        )
        run.run(key)
        draws = run.get_samples()
        return draws["rate"], jnp.diagonal(draws["table"][:, 1:], axis1=1, axis2=2)

    keys = jax.random.split(jax.random.key(seed), CHAINS)
    compiled = chain.lower(keys[0]).compile()
    start = time.process_time()
    rate, stay = np.swapaxes([jax.block_until_ready(compiled(key)) for key in keys], 0, 1)
    seconds = time.process_time() - start
    return least_ess(rate, stay) / seconds


def main(peers=(), seeds=(1, 2, 3)):
    pin_to_one_core()
    rows = []
    for name, states in SERIES.items():
        counts = pd.read_csv(ORACLES / f"{name}.csv")["seizures"].to_numpy()
        own = np.median([sojourn(counts, states, seed) for seed in seeds])
        for peer in peers or TARGETS:
            run = {"jags": jags, "numpyro": numpyro}[peer]
            theirs = np.median([run(counts, states, seed) for seed in seeds])
            row = {"effective draws a second": name, "sojourn": own, "peer": peer, "theirs": theirs}
            rows.append(row | {"ratio": own / theirs, "target": TARGETS[peer]})
    show(rows)


if __name__ == "__main__":
    main(sys.argv[1:])
