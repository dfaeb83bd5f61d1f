"""A model as the user describes it, and the same model bound to data."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np

from sojourn.data.clock import Clock
from sojourn.data.cohort import Cohort
from sojourn.data.conform import conform
from sojourn.data.limits import MAX_STATES
from sojourn.errors import DataError, ModelError
from sojourn.model.chains.base import Transition, TransitionOptions
from sojourn.model.chains.markov import Markov
from sojourn.model.families.base import Emission, EmissionOptions
from sojourn.model.families.mixed import Mixed
from sojourn.model.pieces import bind_pieces
from sojourn.parameters import Layout, Params, relabel, shaped


@dataclass(frozen=True)
class Description:
    """A number of states, an emission (or a dict of columns to emissions) and a transition."""

    states: int
    emission: EmissionOptions
    transitions: TransitionOptions = field(default_factory=Markov)

    def __post_init__(self) -> None:
        if not isinstance(self.states, Integral) or not 1 <= int(self.states) <= MAX_STATES:
            raise ModelError(
                f"`states` must be a whole number from 1 to {MAX_STATES}, not {self.states!r}."
            )
        object.__setattr__(self, "states", int(self.states))
        if isinstance(self.emission, Mapping):
            object.__setattr__(self, "emission", Mixed.of(self.emission))
        if not isinstance(self.emission, EmissionOptions):
            raise ModelError("`emission` must be an emission such as Poisson() or Gaussian().")
        if not isinstance(self.transitions, TransitionOptions):
            raise ModelError("`transitions` must be a transition model such as Markov().")

    def bind(self, data: Cohort) -> "Model":
        """The model for these data."""
        if not data.observed.any():
            raise DataError("Every outcome is missing, so there is nothing to fit.")
        emission, transition = bind_pieces(self.emission, self.transitions, self.states, data, {})
        known = (transition.deaths.among_living(data) if transition.deaths else data).known_state
        return Model(
            Description(self.states, self.emission, self.transitions),
            emission,
            transition,
            clock=data.clock,
            levels=data.levels | emission.levels,
            id_name=data.id_name,
            exposure_name=data.exposure_name,
            known_state_name=data.known_state_name,
            labelled=known is not None and bool((known >= 0).any()),
        )

    def covering(self, data: Cohort) -> Self:
        """This model, such that once fitted to some of the patients it can score the others."""
        deaths = self.bind(data).transition.deaths
        living = deaths.among_living(deaths.marked(data)) if deaths else data
        return replace(self, emission=self.emission.covering(living))

    def assume(self, given: dict[str, Any]) -> "Model":
        """The model for parameter values that come without data."""
        emission, transition = bind_pieces(
            self.emission, self.transitions, self.states, None, given
        )
        return Model(
            Description(self.states, self.emission, self.transitions),
            emission,
            transition,
            levels=emission.levels,
        )


@dataclass(frozen=True, eq=False)
class Model:
    """A description with everything fixed but the parameters' values.

    `clock`, `levels` and the names are those of the data that it was bound to; `clock` is
    None if there were none. `labelled` says that known states gave the states their numbers.
    """

    description: Description
    emission: Emission[Any]
    transition: Transition[Any]
    clock: Clock | None = None
    levels: dict[str, tuple[str, ...]] = field(default_factory=dict)
    id_name: str | None = None
    exposure_name: str | None = None
    known_state_name: str | None = None
    labelled: bool = False

    @property
    def states(self) -> int:
        """The number of states."""
        return self.description.states

    @property
    def living(self) -> int:
        """The number of states that are not deaths. They come first."""
        return self.transition.deaths.living if self.transition.deaths else self.states

    @property
    def cells_per_row(self) -> int:
        """About how many numbers the kernels need for each row."""
        return len(self.emission.outcomes) + self.states + self.transition.cells_per_row

    @cached_property
    def layout(self) -> Layout:
        """Every parameter's axes and labels."""
        return self.emission.layout | self.transition.layout

    @property
    def labels_fixed(self) -> bool:
        """Whether the states' numbers mean something already."""
        return self.labelled or self.emission.labels_fixed or self.transition.labels_fixed

    def in_order(self, params: Params) -> Params:
        """One set of parameters or a stack, with states numbered by rising level if they can be."""
        if self.labels_fixed:
            return params
        order = np.argsort(self.emission.level(params), axis=-1, kind="stable")
        return relabel(params, self.layout, order)

    def checked(self, given: dict[str, Any]) -> Params:
        """A copy of the user's values, refused unless they are parameters of this model."""
        if self.states == 1:
            implied = {"initial": 1.0, "transition": 1.0}
            given = {name: implied[name] for name in implied if name in self.layout} | given
        params = shaped(self.emission.stated(given), self.layout)
        self.emission.validate(params)
        self.transition.validate(params)
        return params

    def free_parameters(self, params: Params) -> int:
        """How many numbers the model estimates."""
        return len(self.emission.pack(params)) + len(self.transition.pack(params))

    def conform(self, data: Cohort) -> Cohort:
        """New data with its outcomes, categories, units and deaths matched to this model's."""
        matched, deaths = self._matched(data), self.transition.deaths
        return deaths.marked(matched) if deaths else matched

    def _matched(self, data: Cohort) -> Cohort:
        if self.clock is None:
            names = self.emission.outcomes
            if set(names) <= set(data.outcomes):
                return conform(data, names, self.levels, data.clock, data.exposure_name)
            if len(data.outcomes) != len(names):
                raise DataError(
                    f"The given parameters are for {len(names)} outcome(s), and "
                    f"the data have {len(data.outcomes)}. Choose them with outcomes=."
                )
            own = dict(zip(names, data.outcomes, strict=True))
            levels = data.levels | {own[name]: each for name, each in self.levels.items()}
            return conform(data, data.outcomes, levels, data.clock, data.exposure_name)
        clock = replace(self.clock, step=None) if self.transition.continuous else self.clock
        return conform(data, self.emission.outcomes, self.levels, clock, self.exposure_name)
