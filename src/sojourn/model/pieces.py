"""Binding the pieces of a model, where each must know something of the other."""

from dataclasses import replace
from typing import Any, cast

import numpy as np

from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cohort import UNKNOWN, Cohort
from sojourn.errors import ModelError
from sojourn.model.chains.allowed import MoveOptions
from sojourn.model.chains.base import Transition, TransitionOptions
from sojourn.model.chains.intensities import ContinuousChain
from sojourn.model.chains.paths import parsed
from sojourn.model.chains.regression import Regression
from sojourn.model.chains.subtypes import SubtypeChain
from sojourn.model.families.base import Emission, EmissionOptions
from sojourn.model.families.observed import Observed
from sojourn.model.families.readings import ObservedStates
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
        options, moves = _labelled(options, moves, states, data)
    transition = moves.bind(data, states)
    if isinstance(transition, ContinuousChain) and transition.exact:
        transition = _watched(options, transition, data)
    deaths = transition.deaths
    living = deaths.living if deaths else states
    if deaths and data is not None:
        data = deaths.among_living(deaths.marked(data))
    emission = options.assume(given, living) if data is None else options.bind(data, living)
    if isinstance(emission, ObservedStates) and isinstance(transition, ContinuousChain):
        if data is not None:
            emission, transition = _conditional(
                emission, transition, emission.first_states(data), data.weights
            )
        elif "initial" not in given:
            emission, transition = _conditional(emission, transition, np.arange(living))
    latents = *options.latents(emission, data), *moves.latents(transition, data)
    if latents and transition.first:
        raise ModelError(
            "`first_by` goes with no personal effects, course or drift. Leave out one or the other."
        )
    if (
        isinstance(moves, MoveOptions)
        and moves.subtypes
        and (transition.first or transition.times_moves)
    ):
        raise ModelError("`subtypes` goes with neither `first_by` nor exact times of moves.")
    if isinstance(moves, MoveOptions) and isinstance(moves.subtypes, str):
        whole, paths = cast(Regression[Any], transition), parsed(moves.subtypes)
        transition = SubtypeChain(states=states, deaths=deaths, whole=whole, paths=paths)
    return emission, transition, latents


def _labelled(
    options: Observed, moves: MoveOptions, states: int, data: Cohort | None
) -> tuple[Observed, MoveOptions]:
    """With the states' labels, of which those of the deaths are the codes that mark them."""
    if data is not None:
        others = [
            *(moves.death_code or ()),
            *([] if moves.alive_code is None else [moves.alive_code]),
        ]
        options = options.labelled(data, states, others, moves.tells_states_apart)
    codes = options.coded(data, states)[0].codes
    if len(codes) > states or (len(codes) < states and not moves.death_code):
        raise ModelError(
            f"The model has {states} states, and the outcome {len(codes)}: "
            f"{', '.join(options.labels)}. Change the number of states, or `labels`."
        )
    if (deaths := moves.deaths(states)) and not moves.death_code:
        moves = replace(moves, death_code=codes[deaths.living :])
    return options, moves


def _watched(
    options: EmissionOptions, chain: ContinuousChain, data: Cohort | None
) -> ContinuousChain:
    """A chain with exact times, told how the outcome writes each state."""
    if not isinstance(options, Observed) or options.misclassified is not None:
        raise ModelError(
            "Exact times of moves need states that are seen without error. Use Observed() "
            "without `misclassified`, or take the rows as visits with exact=False."
        )
    assert chain.exact is not None
    (codes, _), vague = options.coded(data, chain.states)
    if chain.deaths:
        codes = codes[: chain.deaths.living] + chain.deaths.codes
    return replace(chain, exact=replace(chain.exact, codes=codes, vague=vague))


def _conditional(
    emission: ObservedStates,
    chain: ContinuousChain,
    first: IntArray,
    weights: FloatArray | None = None,
) -> tuple[ObservedStates, ContinuousChain]:
    """Condition on the `first` states if all are certain: they are then not estimated."""
    if chain.entry is not None or chain.first or (first == UNKNOWN).any():
        return emission, chain
    counts = np.bincount(first, weights, chain.states)
    entry = counts / counts.sum() + UNSEEN * chain.living
    entry /= entry.sum()
    return replace(emission, entry=entry), replace(chain, entry=entry)
