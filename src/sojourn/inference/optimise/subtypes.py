"""Fitting subtypes: find the states under a chain with no paths, then the paths, then refit."""

from dataclasses import replace
from functools import partial

import numpy as np

from sojourn.arrays import IntArray
from sojourn.data.cohort import Cohort
from sojourn.errors import DataError
from sojourn.inference.blocks import split
from sojourn.inference.integrate.choice import integrator
from sojourn.inference.optimise.orders import best_paths, records_of
from sojourn.inference.optimise.search import Search
from sojourn.model.chains.paths import written
from sojourn.model.estimate import Estimate
from sojourn.model.model import Model
from sojourn.model.prepared import Prepared
from sojourn.parallel import parallel_map
from sojourn.parameters import Params, blend

# EM could never leave a first state's chance of 0, so the refit starts this far off it.
EASING = 0.05


def candidates(free: Estimate, data: Cohort, most: int) -> list[str]:
    """The paths of 1 to `most` subtypes, from a fit in which states follow in any order."""
    model = free.model
    if data.patients < 2 or model.living < 2:
        raise DataError(
            "Subtypes are patients who pass through the states in different orders, so they need "
            "several patients and several states. Leave out {--subtypes}.",
            code="no-subtypes",
        )
    blocks = split(model.conform(data), model.cells_per_row)
    states = np.concatenate(parallel_map(partial(_decoded, free), blocks, "Decoding"))
    known = False if data.known_state is None else data.known_state >= 0
    seen = (data.observed | known) & (states < model.living)
    allowed = model.description.moves.allowed_moves(model.states)[: model.living, : model.living]
    records = records_of(states[seen], data.patient[seen])
    # The outcome is the state itself, and no parameter says how it may be misread.
    certain = model.emission.labels_fixed and not model.emission.size
    return [written(paths) for paths in best_paths(records, allowed, most, certain)]


def _decoded(free: Estimate, block: Cohort) -> IntArray:
    return integrator(free.model).best_path(Prepared(free.model, block), free.point)


def on_paths(free: Estimate, data: Cohort, paths: str, search: Search) -> tuple[Model, Search]:
    """The model with these paths, and a search that starts from the states of the `free` fit."""
    model = free.model.description.with_subtypes(paths).bind(data)
    neutral = model.transition.start(data, np.random.default_rng(0), 0)
    for latent in (each for each in model.latents if each.on_moves):
        neutral |= latent.start(0)
    start: Params = free.point | neutral
    if "initial" in neutral:
        start = blend(start, {"initial": free.point["initial"]}, 1 - EASING)
    return model, replace(search, start=start, starts=1)
