"""The models that a diary is put to."""

from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from sojourn.analysis.comparison.change import step_sd
from sojourn.analysis.one_diary import period_days, periods_in
from sojourn.data.clock import DAYS
from sojourn.data.cohort import Cohort
from sojourn.data.options import counted
from sojourn.model.chains.markov import Markov
from sojourn.model.families.counts.options import NegativeBinomial
from sojourn.model.model import Description, Model
from sojourn.terms.design import Terms

# A third state serves for a remission or for status episodes, beside quiet and bad spells.
STATES = (1, 2, 3)
# The scale of the prior on the sd of a year's drift in log rate: a doubling is not rare.
YEARLY_DRIFT = 0.5
# Drift moves every four weeks. Many moves mix slowly, so in a long diary it is up to every quarter.
SHORTEST_DAYS, LONGEST_DAYS, MOVES = 28, 91, 40
# A drift cannot be fitted to fewer periods.
FEWEST_FOR_DRIFT = 4
# The flat prior expects a stay of two periods, but a remission or a relapse lasts about this long.
LASTING_DAYS = 182


class Candidate(NamedTuple):
    """A number of states, whether the level drifts, and the rows at which it steps.

    Steps that go `to_and_fro`, as a drug is taken and left off, are between two levels.
    """

    states: int
    drift: bool
    steps: tuple[int, ...] = ()
    to_and_fro: bool = False

    @property
    def name(self) -> str:
        """The model in words."""
        parts = {"drift": self.drift, counted(len(self.steps), "step"): self.steps}
        extras = [part for part, present in parts.items() if present]
        return ", ".join([counted(self.states, "state"), "negative binomial", *extras])

    def bind(self, diary: Cohort) -> Model:
        """The model for this diary. Its rates are those after the last step."""
        clock = diary.clock
        # As terms in time, the steps need no column of a newer diary.
        times = clock.numbers(diary.times)
        before = [f"(`{clock.name}` < {times[row]:.15g})" for row in self.steps]
        stretches = np.split(np.arange(len(diary)), self.steps)
        formula, sides = " + ".join(f"I{each}" for each in before), list(pairwise(stretches))
        if self.to_and_fro and self.steps:
            signed = (f"{'+-'[at % 2]} {each}" for at, each in enumerate(reversed(before)))
            formula = f"I(0 {' '.join(signed)})"
            sides = [(np.concatenate(stretches[::2]), np.concatenate(stretches[1::2]))]
        names = Terms.assume(formula, role="shared").names
        # With longer periods than months, so free a walk would leave nothing to the states.
        years = min(period_days(clock), DAYS["month"]) / DAYS["year"]
        days = np.clip(len(diary) * period_days(clock) / MOVES, SHORTEST_DAYS, LONGEST_DAYS)
        emission = NegativeBinomial(
            shared=formula or None,
            effect_sd={
                name: step_sd(diary, *rows) for name, rows in zip(names, sides, strict=True)
            },
            drift="car" if self.drift else None,
            drift_scale=YEARLY_DRIFT * years**0.5,
            drift_every=periods_in(days, clock),
        )
        moves = Markov(lasting=periods_in(LASTING_DAYS, clock) if self.states > 1 else 0)
        return Description(self.states, emission, moves).bind(diary)


def candidates(
    diary: Cohort, states: int | None = None, steps: tuple[int, ...] = (), to_and_fro: bool = False
) -> tuple[Candidate, ...]:
    """Each number of states, the user's included, with and without drift and any steps."""
    drifts = (False, True) if diary.observations >= FEWEST_FOR_DRIFT else (False,)
    choices = product(sorted({*STATES, states or 1}), drifts, dict.fromkeys([(), steps]))
    return tuple(Candidate(k, drift, rows, to_and_fro and bool(rows)) for k, drift, rows in choices)
