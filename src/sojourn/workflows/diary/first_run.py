"""Compiling a diary's kernels on two cores. Numba takes one function at a time in a process."""

import numpy as np

from sojourn.data.cohort import Cohort
from sojourn.inference.fit import fit
from sojourn.inference.optimise.search import Search
from sojourn.inference.sample.gibbs import draw
from sojourn.inference.sample.plan import Sampling
from sojourn.kernels.cache import awaits
from sojourn.model.families.counts.options import Poisson
from sojourn.model.model import Description
from sojourn.model.prepared import Prepared
from sojourn.model.simulation import draw_records
from sojourn.parallel import warm_up
from sojourn.parameters import picked


def compile_ahead() -> None:
    """If the sampler is still to be compiled, have another process compile EM meanwhile."""
    if awaits("_sweep"):
        warm_up(_sample, _optimise)


def _made_up() -> Prepared:
    diary = Cohort.of(np.array([0.0, 1, 0, 9, 8, 9])[:, None], [6], ("count",))
    return Prepared(Description(2, Poisson()).bind(diary), diary)


def _sample() -> None:
    """With the small kernels, which bring this half's time up to the other's."""
    prepared = _made_up()
    draws = draw(prepared, Sampling(chains=1, draws=1, thin=1, warmup=0))
    params = picked(picked(draws, 0), 0)
    _, counts = draw_records(prepared, params, np.random.default_rng(0))
    prepared.marginals(params)[0].log_density(counts)
    prepared.filter(params)


def _optimise() -> None:
    prepared = _made_up()
    prepared.viterbi(fit(prepared.model, prepared.data, Search(starts=1)).point)
