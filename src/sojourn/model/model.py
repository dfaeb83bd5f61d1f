"""A model as the user describes it, and the same model bound to data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from numbers import Integral
from typing import Any, Self, cast

import numpy as np
from numpy.random import Generator

from sojourn.arrays import BoolArray, FloatArray
from sojourn.data.clock import Clock
from sojourn.data.cohort import Cohort
from sojourn.data.conform import conform, refuse_codes, with_blanks
from sojourn.data.events import Events
from sojourn.data.follow_up import before_events, followed
from sojourn.data.limits import MAX_STATES, within
from sojourn.errors import DataError, ModelError
from sojourn.model.chains.allowed import MoveOptions
from sojourn.model.chains.base import Transition, TransitionOptions
from sojourn.model.chains.markov import Markov
from sojourn.model.chains.subtypes import SubtypeChain
from sojourn.model.families.base import Emission, EmissionOptions
from sojourn.model.families.counts.emission import CountEmission
from sojourn.model.families.gaussian.emission import GaussianEmission
from sojourn.model.families.mixed import Mixed
from sojourn.model.families.warped.emission import WarpedEmission
from sojourn.model.hazards import CauseHazards, Hazards
from sojourn.model.latents.base import Latent
from sojourn.model.latents.course import PersonalCourse
from sojourn.model.latents.drift import Drift
from sojourn.model.latents.personal import PersonalEffects
from sojourn.model.piece import Joint, Piece
from sojourn.model.pieces import bind_pieces
from sojourn.model.restrictions import Restrictions, stated_equal, stated_fixed
from sojourn.parameters import Params, relabel, shaped
from sojourn.terms.used import paces_in

# For each patient: effects that are integrated by sampling, and correlated ones in closed form.
MOST_EFFECTS, MOST_NORMAL_EFFECTS = 128, 1000


@dataclass(frozen=True)
class Description:
    """A number of states, an emission (or a dict of columns to emissions) and a transition.

    Without `priors`, `fit` applies only those that are stated, and so gives maximum likelihood.
    Where the data have events, their `hazards` are part of the model, unless that is False.
    `fixed` holds parameters at stated values and `equal` ties them together. Both name them as
    `summary` does: `fixed={"intensity[1,2]": 0.1}`, `equal="intensity[2,3] = intensity[3,4]"`.
    """

    states: int
    emission: EmissionOptions
    transitions: TransitionOptions = field(default_factory=Markov)
    hazards: Hazards | bool = field(default=True, kw_only=True)
    priors: bool = field(default=True, kw_only=True)
    fixed: Any = field(default=None, kw_only=True)
    equal: Any = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        object.__setattr__(self, "fixed", stated_fixed(self.fixed) if self.fixed else None)
        object.__setattr__(self, "equal", stated_equal(self.equal) if self.equal else None)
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
        if not isinstance(self.hazards, Hazards | bool):
            raise ModelError("`hazards` must be Hazards(...), or False to leave events out.")

    def bind(self, data: Cohort) -> "Model":
        """The model for these data."""
        if not data.observed.any():
            raise DataError("Every outcome is missing, so there is nothing to fit.")
        model = self._model(data, {})
        deaths = model.transition.deaths
        known = (deaths.among_living(data) if deaths else data).known_state
        model.require_explained(data)
        return replace(
            model,
            clock=data.clock,
            levels=data.levels | model.levels,
            id_name=data.id_name,
            exposure_name=data.exposure_name,
            known_state_name=data.known_state_name,
            labelled=known is not None and bool((known >= 0).any()),
            mean_weight=float(data.weights.mean()) if data.weights_name else None,
        )

    def _model(self, data: Cohort | None, given: dict[str, Any]) -> "Model":
        pieces = bind_pieces(self.emission, self.transitions, self.states, data, given)
        own = Description(**{each.name: getattr(self, each.name) for each in fields(Description)})
        model = Model(own, *pieces, levels=pieces[0].levels)
        if data is None and isinstance(self.hazards, Hazards):
            raise ModelError("Hazards learn their causes from data. Pass some that have events.")
        if data is not None and self.hazards and (data.events or self.hazards is not True):
            joint = model.with_events(data)
            # Later visits show the event's own effects, which must not be taken for its signs.
            model = joint if before_events(data) is data else model
        effects = sum(each.unit.size for each in model.personal)
        if model.course and (len(model.latents) > 1 or not isinstance(pieces[0], WarpedEmission)):
            raise ModelError(
                "Course() must describe all the outcomes, and takes no personal effects on the "
                "moves. Model the other outcomes apart, or use personal= in its place."
            )
        if "relevance" in model.offers and "gaussian" not in model.offers:
            raise ModelError('effect_sd="relevance" takes no personal effects on the moves.')
        if "gaussian" in model.offers:
            remedy = 'Use covariance="diagonal", or fewer personal terms.'
            effects //= model.gaussian.groups
            within(effects, MOST_NORMAL_EFFECTS, "correlated effects for each patient", remedy)
        else:
            remedy = "Use fewer outcomes, or one Gaussian() for all."
            within(effects, MOST_EFFECTS, "personal effects for each patient", remedy)
        return model if self.priors else model.without_priors()

    def covering(self, data: Cohort) -> Self:
        """This model, such that once fitted to some of the patients it can score the others."""
        deaths = self.bind(data).transition.deaths
        living = deaths.among_living(deaths.marked(data)) if deaths else data
        return replace(self, emission=self.emission.covering(living))

    @property
    def moves(self) -> MoveOptions:
        """The options that every kind of transition takes."""
        return cast(MoveOptions, self.transitions)

    @property
    def subtypes_sought(self) -> int:
        """How many subtypes' paths a fit has yet to find."""
        wanted = self.moves.subtypes if isinstance(self.transitions, MoveOptions) else None
        return wanted if isinstance(wanted, int) else 0

    def with_subtypes(self, subtypes: int | str | None) -> Self:
        """The same model with this many subtypes, these paths, or none."""
        return replace(self, transitions=replace(self.moves, subtypes=subtypes))

    def assume(self, given: dict[str, Any]) -> "Model":
        """The model for parameter values that come without data."""
        return self._model(None, given)


@dataclass(frozen=True, eq=False)
class Model(Joint):
    """A description with everything fixed but the parameters' values.

    `clock`, `levels` and the names are those of the data that it was bound to; `clock` is
    None if there were none. `labelled` says that known states gave the states their numbers.
    `mean_weight` is that of the patients, if they had sampling weights.
    """

    description: Description
    emission: Emission[Any]
    transition: Transition[Any]
    latents: tuple[Latent, ...] = ()
    clock: Clock | None = None
    levels: dict[str, tuple[str, ...]] = field(default_factory=dict)
    id_name: str | None = None
    exposure_name: str | None = None
    known_state_name: str | None = None
    labelled: bool = False
    hazards: CauseHazards | None = None
    mean_weight: float | None = None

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
    def pieces(self) -> Sequence[Piece]:
        outcomes, moves = ([x for x in self.latents if x.on_moves == on] for on in (False, True))
        return self.emission, *outcomes, self.transition, *moves, *filter(None, [self.hazards])

    @cached_property
    def personal(self) -> tuple[PersonalEffects, ...]:
        """The effects that each patient has of their own: on outcomes, on moves, or on both."""
        return tuple(each for each in self.latents if isinstance(each, PersonalEffects))

    @cached_property
    def course(self) -> PersonalCourse | None:
        """Each patient's own smooth course, if there is one."""
        return next((each for each in self.latents if isinstance(each, PersonalCourse)), None)

    @property
    def subtypes(self) -> SubtypeChain[Any] | None:
        """The chain, if it is a mixture over subtypes' paths."""
        return self.transition if isinstance(self.transition, SubtypeChain) else None

    @cached_property
    def strata(self) -> list[BoolArray]:
        """The sets of living states in each of which latents have the same offsets."""
        if self.course:
            return list(np.eye(self.living, dtype=bool))
        masks = [each.mask for each in self.personal if not each.on_moves]
        table = np.hstack([np.ones((self.living, 1), bool), *masks])
        return [(table == row).all(axis=1) for row in np.unique(table, axis=0)]

    @cached_property
    def drift(self) -> Drift | None:
        """The drift, whether it is a random process or a quadratic one."""
        trend = self.emission.trend if isinstance(self.emission, CountEmission) else None
        return next((each for each in self.latents if isinstance(each, Drift)), trend)

    @property
    def random_drift(self) -> Drift | None:
        """The drift, if it is a random process."""
        return self.drift if self.drift and self.drift.latent else None

    @cached_property
    def offers(self) -> tuple[str, ...]:
        own, drift = set(self.emission.offers), self.random_drift
        if self.mean_weight or self.description.fixed or self.description.equal:
            own -= {"fused", "gibbs"}
        both, (first, *_) = own & set(self.transition.offers), (*self.personal, None)
        lone = first and len(self.latents) == 1 and not first.on_moves
        found = {
            "fused": "fused" in both and not (self.latents or self.labelled),
            "gibbs": "gibbs" in both and not (first or (drift and drift.common)),
            "gaussian": "gaussian" in own and (lone or not self.latents),
            "relevance": "relevance" in own,
        }
        return tuple(name for name, offered in found.items() if offered and not self.hazards)

    @property
    def outcome_covariates(self) -> tuple[str, ...]:
        """The columns that the outcomes' terms use, personal ones included."""
        pieces = self.pieces[: self.pieces.index(self.transition)]
        return tuple(dict.fromkeys(name for piece in pieces for name in piece.covariates))

    @property
    def gaussian(self) -> GaussianEmission:
        """The emission, for the fast paths that only a Gaussian one offers."""
        return cast(GaussianEmission, self.emission)

    @property
    def warped(self) -> WarpedEmission:
        """The emission, for the filter of a personal course."""
        return cast(WarpedEmission, self.emission)

    @property
    def counts(self) -> CountEmission:
        """The emission, for the fast paths that only counts offer."""
        return cast(CountEmission, self.emission)

    @property
    def labels_fixed(self) -> bool:
        return self.labelled or self.restrictions is not None or super().labels_fixed

    @cached_property
    def restrictions(self) -> Restrictions | None:
        """The equations that `fixed` and `equal` ask for, if there are any."""
        fixed, equal = self.description.fixed or (), self.description.equal or ()
        return (Restrictions.of(self, fixed, equal) or None) if fixed or equal else None

    @cached_property
    def unrestricted(self) -> Self:
        """The same model without those."""
        return replace(self, description=replace(self.description, fixed=None, equal=None))

    @property
    def conditions(self) -> tuple[Any, ...]:
        """What its likelihood takes as given or as a density. Only like ones can be compared."""
        chain = self.transition
        timed = (self.living, getattr(chain, "exact", None)) if chain.continuous else ()
        return *timed, getattr(self.emission, "entry", None) is not None, bool(self.hazards)

    @property
    def free_parameters(self) -> int:
        """How many numbers it estimates. A random drift counts by its process, not its path."""
        estimated = sum(len(each.cells) for each, _ in self.coordinates if not each.random)
        return estimated - len(self.restrictions or ())

    @property
    def stated_priors(self) -> dict[str, str]:
        """By parameter, in words: each prior that `fit` applies."""
        return {name: each.statement for name, each in self.parameters.items() if each.statement}

    def for_refit(self, rng: Generator) -> Self:
        """As `Transition.for_refit`."""
        transition = self.transition.for_refit(rng)
        return self if transition is self.transition else replace(self, transition=transition)

    def without_priors(self) -> Self:
        return replace(
            self,
            description=replace(self.description, priors=False),
            emission=self.emission.without_priors(),
            transition=self.transition.without_priors(),
            latents=tuple(each.without_priors() for each in self.latents),
            hazards=self.hazards and self.hazards.without_priors(),
            priors=False,
        )

    def with_events(self, data: Cohort) -> Self:
        """The joint model of the visits and of these data's events."""
        if self.transition.deaths or self.random_drift:
            raise ModelError(
                "Events cannot be modelled beside a state of death or a random drift. Give death "
                "as one of the events, or leave them out of the model with hazards=False."
            )
        if self.transition.times_moves:
            raise ModelError(
                "With exact times of moves, make each event a state of its own, or leave the "
                "events out of the model with hazards=False."
            )
        stated, labels = self.description.hazards, self.emission.predictors
        moved = {x for each in self.latents if not each.on_moves for x in each.predictors}
        own = [at for at, name in enumerate(labels) if name in moved]
        levels = tuple(labels[at] for at in own), self.emission.units[own]
        options = stated if isinstance(stated, Hazards) else Hazards()
        hazards = options.bind(before_events(data), self.states, *levels)
        return replace(self, hazards=hazards if self.priors else hazards.without_priors())

    def without_events(self) -> Self:
        """The model of the visits alone, less what `fixed` and `equal` say of the hazards."""
        own, stated = self.hazards.layout if self.hazards else {}, self.description

        def kept(name: str) -> bool:
            return name.partition("[")[0].strip() not in own

        fixed = [pair for pair in stated.fixed or () if kept(pair[0])]
        equal = [group for group in stated.equal or () if all(map(kept, group))]
        description = replace(stated, hazards=False, fixed=fixed, equal=equal)
        return replace(self, description=description, hazards=None)

    def followed(
        self, data: Cohort, events: Events | None = None, knots: FloatArray | None = None
    ) -> Cohort:
        """The data laid out for the hazards, through these `events` or their own, if any."""
        data = data if events or not self.hazards else before_events(data)
        if self.hazards is None or (events := events or data.events) is None:
            return data
        scale = self.hazards.pace(data.clock)
        gap = self.hazards.resolution / scale if self.transition.continuous else None
        period = self.hazards.clock.period_length / scale
        pace = {name: gain / period for name, gain in paces_in(self).items()}
        return followed(data, self.hazards.matched(events), gap, pace, knots)

    def start(self, data: Cohort, rng: Generator, attempt: int) -> Params:
        """A starting point. Attempt 0 is the best guess, and later ones spread out."""
        deaths = self.transition.deaths
        living = deaths.among_living(deaths.marked(data)) if deaths else data
        levels = any("1" in x.terms.names and not x.on_moves for x in self.personal)
        begin = self.emission.start_within if levels and attempt % 2 == 0 else self.emission.start
        emitting = begin(living, rng, attempt, self.transition.progressive)
        latent = (each.start(attempt) for each in self.latents)
        crude = self.hazards.start() if self.hazards else {}
        return self.join([emitting, self.transition.start(data, rng, attempt), *latent, crude])

    def level(self, params: Params) -> FloatArray:
        """(..., states): what states are sorted by. Deaths come last."""
        level = self.emission.level(params)
        dead = np.full((*level.shape[:-1], self.states - self.living), np.inf)
        return np.concatenate([level, dead], axis=-1)

    def in_order(self, params: Params) -> Params:
        """One set of parameters or a stack, with states numbered by rising level if they can be."""
        if self.labels_fixed:
            return params
        return relabel(params, self.layout, np.argsort(self.level(params), axis=-1, kind="stable"))

    def capped(self, draws: Params) -> Params:
        """A stack of posterior draws with values that no data support pulled in, for prediction."""
        return self.emission.capped(draws)

    def checked(self, given: dict[str, Any]) -> Params:
        """A copy of the user's values, refused unless they are parameters of this model."""
        if self.states == 1:
            implied = {"initial": 1.0, "transition": 1.0}
            given = {name: implied[name] for name in implied if name in self.layout} | given
        params = shaped(self.emission.stated(given), self.layout)
        self.validate(params)
        return params

    def conform(self, data: Cohort) -> Cohort:
        """New data with its outcomes, categories, units and deaths matched to this model's."""
        matched, deaths = self._matched(data), self.transition.deaths
        self.require_explained(matched)
        return deaths.marked(matched) if deaths else matched

    def require_explained(self, data: Cohort) -> None:
        """Refuse codes such as 999, unless they mark deaths or survival."""
        # Outcomes that are the states' own labels are held to those, and to the censored codes.
        if data.codes and not self.emission.labels_fixed:
            deaths = self.transition.deaths
            refuse_codes(deaths.marked(data) if deaths else data)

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
        if self.course:
            data = with_blanks(data, self.emission.outcomes)
        clock = replace(self.clock, step=None) if self.transition.continuous else self.clock
        return conform(data, self.emission.outcomes, self.levels, clock, self.exposure_name)
