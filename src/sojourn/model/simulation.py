"""New paths and values for the rows of a cohort."""

from copy import copy

import numpy as np
from numpy.random import Generator

from sojourn.arrays import FloatArray, IntArray
from sojourn.kernels.paths import simulate_paths
from sojourn.model.prepared import Prepared
from sojourn.parameters import Params


def draw_records(
    prepared: Prepared,
    params: Params,
    rng: Generator,
    same_deaths: bool = False,
    fresh: bool = True,
) -> tuple[IntArray, FloatArray]:
    """A path as by `draw_path`, and values for every row."""
    path, params = draw_path(prepared, params, rng, same_deaths, fresh)
    return path, draw_values(prepared, params, path, rng)


def draw_path(
    prepared: Prepared,
    params: Params,
    rng: Generator,
    same_deaths: bool = False,
    fresh: bool = True,
) -> tuple[IntArray, Params]:
    """A new path, and `params` with latents drawn for it as by `Prepared.with_latents`.

    With `same_deaths`, patients live and die just when the real ones did.
    """
    model, params = prepared.model, prepared.with_latents(params, rng, fresh)
    own = prepared.given(params)
    if same_deaths and model.transition.deaths:
        path = _surviving(own).sample_path(params, rng, np.zeros((1, model.living)))
    else:
        chain, uniforms = own.chain(params, own.unforeseen), rng.random(len(prepared.data))
        if (tilt := prepared.tilt(params)) is not None:
            # Under even chances, the middle of a state's own range picks that state.
            starts, even = prepared.data.starts, np.full(tilt.shape[1], 1 / tilt.shape[1])
            below = (chain.initial * tilt).cumsum(axis=1)[:, :-1] <= uniforms[starts, None]
            uniforms[starts] = (below.sum(axis=1) + 0.5) * even[0]
            chain = chain._replace(initial=even)
        path = prepared.outer(simulate_paths(*chain, prepared.ends, uniforms))
    for latent, rows in prepared.designs.items():
        params = latent.along(params, rows, path, rng)
    return path, params


def draw_values(prepared: Prepared, params: Params, path: IntArray, rng: Generator) -> FloatArray:
    """(rows, outcomes): new values given each row's state. The dead have none."""
    model, own = prepared.model, prepared.given(params)
    living = np.minimum(path, model.living - 1)
    if len(own.strata) == 1 and model.living == model.states:
        return model.emission.draw(params, own.strata[0].rows, path, rng)
    values = np.full((len(path), len(model.emission.outcomes)), np.nan)
    for states, rows, _ in own.strata:
        chosen = states[living] & (path == living)
        np.copyto(values, model.emission.draw(params, rows, living, rng), where=chosen[:, None])
    return values


def _surviving(prepared: Prepared) -> Prepared:
    """The same rows, pinned by deaths and visits alone."""
    twin, living = copy(prepared), prepared.model.living
    assert prepared.pins is not None
    twin.pins = prepared.pins.copy()
    twin.pins[:, :living] = prepared.pins[:, :living].max(axis=1, keepdims=True)
    return twin
