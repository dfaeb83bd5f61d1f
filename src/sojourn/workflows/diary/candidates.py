"""The models that a diary is put to."""

from itertools import product
from typing import NamedTuple

from sojourn.analysis.one_diary import period_days, periods_in
from sojourn.data.clock import DAYS, Clock
from sojourn.data.options import counted
from sojourn.model.families.counts.options import NegativeBinomial, Poisson
from sojourn.model.model import Description

STATES = (1, 2, 3)
FAMILIES = {"negative binomial": NegativeBinomial, "Poisson": Poisson}

# The scale of the prior on the sd of a year's drift in log rate.
YEARLY_DRIFT = 0.5
# Drift moves every four weeks. Many moves mix slowly, so in a long diary it is up to every quarter.
SHORTEST_DAYS, LONGEST_DAYS, MOVES = 28, 91, 40


class Candidate(NamedTuple):
    """A number of states, a distribution of counts, and whether the level drifts."""

    states: int
    family: str
    drift: bool

    @property
    def name(self) -> str:
        """The model in words."""
        return f"{counted(self.states, 'state')}, {self.family}{', drift' * self.drift}"

    def describe(self, clock: Clock, periods: int) -> Description:
        """The model to fit to this many periods."""
        family = FAMILIES[self.family]
        if not self.drift:
            return Description(self.states, family())
        # With longer periods than months, so free a walk would leave nothing to the states.
        years = min(period_days(clock), DAYS["month"]) / DAYS["year"]
        days = min(max(periods * period_days(clock) / MOVES, SHORTEST_DAYS), LONGEST_DAYS)
        scale, every = YEARLY_DRIFT * years**0.5, periods_in(days, clock)
        return Description(self.states, family(drift="car", drift_scale=scale, drift_every=every))


SIMPLEST = Candidate(1, "negative binomial", False)


def candidates(states: int | None) -> tuple[Candidate, ...]:
    """The usual twelve, and any that the user's number of states adds."""
    numbers = sorted({*STATES, states or 1})
    return tuple(Candidate(*each) for each in product(numbers, FAMILIES, (False, True)))
