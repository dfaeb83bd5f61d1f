"""The diary's forecast: every candidate's, weighted, and carried on through newer periods."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special

from sojourn.analysis.clinic.cyclic_outlook import cycle_weight, with_cycle
from sojourn.analysis.clinic.rhythm import Rhythm
from sojourn.analysis.prediction.backtest import Forecasts
from sojourn.analysis.prediction.outlook import Outlook, Weighted, outlook
from sojourn.data.cohort import Cohort
from sojourn.inference.integrate.particles import (
    COMPONENTS,
    Updated,
    condensed,
    end_to_end,
    in_blocks,
    update,
)
from sojourn.model.estimate import Estimate
from sojourn.model.families.marginals import Mixture
from sojourn.parallel import parallel_map


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Weighted posteriors on the first `periods` of a diary.

    The diary is known again by its `origin`, the first period's time as a number, and by the
    `total` of those periods but the last, which may have been incomplete.
    """

    members: Weighted
    origin: float
    periods: int
    total: float
    seed: int

    @classmethod
    def of(cls, diary: Cohort, members: Weighted, seed: int) -> Self:
        """The ensemble of these posteriors on the whole of a diary."""
        return cls(members, _origin(diary), len(diary), _total(diary, len(diary)), seed)

    @classmethod
    def saved_in(cls, estimate: Estimate, data: Cohort) -> Self | None:
        """What `saved_with` put in an estimate, if these data are the diary that it forecasts."""
        if not estimate.ensemble:
            return None
        ensemble = cls(estimate.ensemble, **estimate.facts["diary"])
        return ensemble if ensemble.matches(data) else None

    def saved_with(self, estimate: Estimate) -> Estimate:
        """The estimate, carrying this ensemble into a model file."""
        facts = {name: getattr(self, name) for name in ("origin", "periods", "total", "seed")}
        return replace(estimate, ensemble=tuple(self.members), facts={"diary": facts})

    def outlook(self, diary: Cohort, periods: int | None = None, future: Any = None) -> Outlook:
        """From the end of the fitted diary, or of a later copy of it."""
        rhythm = Rhythm.of(self._same(diary)) if future is None else None
        return self.outlook_with(rhythm, diary, periods, future)

    def outlook_with(
        self, rhythm: Rhythm | None, diary: Cohort, periods: int | None = None, future: Any = None
    ) -> Outlook:
        """The same, given the diary's rhythm."""
        diary, members = self._same(diary), self.members
        if len(diary) > self.periods:
            updated = self._updated(diary)
            log_weights = [each.log_score.sum() for each in updated] + self._log_weights
            weights = special.softmax(log_weights).tolist()
            members = [(w, each.estimate) for w, each in zip(weights, updated, strict=True)]
        plain = outlook(members, diary, periods, future, self.seed)
        if rhythm is None or not (weight := cycle_weight(diary, rhythm)):
            return plain
        month = plain if periods is None else outlook(members, diary, None, None, self.seed)
        return with_cycle(plain, month, diary, rhythm, weight, self.seed)

    def forecast(self, diary: Cohort, steps: int, future: Any = None) -> pd.DataFrame:
        """The mean and quantiles of each of the next `steps` periods."""
        return self.outlook(diary, steps, future).forecast.head(steps)

    def one_step(self, longer: Cohort) -> Forecasts:
        """Each period after the fitted ones, from those before it, with weights by Bayes' rule."""
        updated = self._updated(self._same(longer))
        running = np.cumsum(np.c_[self._log_weights, [each.log_score for each in updated]], axis=1)
        shares, blocks = special.softmax(running, axis=0), []
        # A block at a time, since every model's components for years of days would fill memory.
        for rows in in_blocks(np.arange(len(longer) - self.periods)):
            parts = [
                replace(own, weights=own.weights * share[rows, None])
                for own, share in zip((x.predicted.at(rows) for x in updated), shares, strict=True)
            ]
            blocks.append(condensed(Mixture.join(parts), COMPONENTS))
        predicted = end_to_end(blocks)
        log_score = np.diff(np.logaddexp.reduce(running, axis=0))
        return Forecasts(np.arange(self.periods, len(longer)), predicted, log_score)

    def matches(self, diary: Cohort) -> bool:
        """Whether this is the fitted diary, perhaps with newer periods."""
        whole = diary.patients == 1 and len(diary) >= self.periods
        return whole and (_origin(diary), _total(diary, self.periods)) == (self.origin, self.total)

    @property
    def _log_weights(self) -> Any:
        return np.log([weight for weight, _ in self.members])

    def _updated(self, diary: Cohort) -> list[Updated]:
        carry = partial(update, data=diary, fitted=self.periods, seed=self.seed)
        return parallel_map(carry, [estimate for _, estimate in self.members])

    def _same(self, diary: Cohort) -> Cohort:
        diary = self.members[0][1].model.conform(diary)
        return replace(diary, known_state=None, known_state_name=None)


def _origin(diary: Cohort) -> float:
    return float(diary.clock.numbers(diary.times[:1])[0])


def _total(diary: Cohort, periods: int) -> float:
    return float(np.nansum(diary.values[: periods - 1]))
