"""Binding the pieces of a model, where each must know something of the other."""

from dataclasses import replace
from typing import Any, cast

import numpy as np

from sojourn.arrays import IntArray
from sojourn.data.cohort import UNKNOWN, Cohort
from sojourn.model.chains.allowed import MoveOptions
from sojourn.model.chains.base import Transition, TransitionOptions
from sojourn.model.chains.intensities import ContinuousChain
from sojourn.model.chains.paths import parsed
from sojourn.model.chains.regression import Regression
from sojourn.model.chains.subtypes import SubtypeChain
from sojourn.model.families.base import Emission, EmissionOptions
from sojourn.model.families.observed import Observed, ObservedStates
from sojourn.model.latents.base import Latent

# The share of a first state that the fitted data never showed. A new patient may have it.
UNSEEN = 1e-12


def bind_pieces(
    options: EmissionOptions,
    moves: TransitionOptions,
    states: int,
    data: Cohort | None,
    given: dict[str, Any],
) -> tuple[Emission[Any], Transition[Any], tuple[Latent, ...]]:
    """The pieces for these data or, where there are none, for the `given` parameters."""
    if isinstance(options, Observed) and isinstance(moves, MoveOptions):
        moves = replace(moves, death_code=moves.death_code or moves.death)
    transition = moves.bind(data, states)
    deaths = transition.deaths
    living = deaths.living if deaths else states
    if deaths and data is not None:
        data = deaths.among_living(deaths.marked(data))
    emission = options.assume(given, living) if data is None else options.bind(data, living)
    if isinstance(emission, ObservedStates) and isinstance(transition, ContinuousChain):
        if data is not None:
            emission, transition = _conditional(emission, transition, emission.first_states(data))
        elif "initial" not in given:
            emission, transition = _conditional(emission, transition, np.arange(living))
    latents = *options.latents(emission, data), *moves.latents(transition, data)
    if isinstance(moves, MoveOptions) and isinstance(moves.subtypes, str):
        whole, paths = cast(Regression[Any], transition), parsed(moves.subtypes)
        transition = SubtypeChain(states=states, deaths=deaths, whole=whole, paths=paths)
    return emission, transition, latents


def _conditional(
    emission: ObservedStates, chain: ContinuousChain, first: IntArray
) -> tuple[ObservedStates, ContinuousChain]:
    """Condition on the `first` states if all are certain: they are then not estimated."""
    if chain.entry is not None or (first == UNKNOWN).any():
        return emission, chain
    entry = np.bincount(first, minlength=chain.states) / len(first) + UNSEEN * chain.living
    entry /= entry.sum()
    return replace(emission, entry=entry), replace(chain, entry=entry)
