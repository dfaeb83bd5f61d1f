"""The headline forecast: every candidate's, weighted, and carried on through newer periods."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy import special

from sojourn.analysis.checks.wild import without_wild
from sojourn.analysis.one_diary import require_diary
from sojourn.analysis.prediction.backtest import Forecasts
from sojourn.analysis.prediction.forecast import assumptions
from sojourn.analysis.prediction.outlook import Standing
from sojourn.analysis.prediction.particles import PARTICLES, Followed, follow
from sojourn.arrays import FloatArray
from sojourn.data.cohort import Cohort
from sojourn.errors import DataError
from sojourn.inference.gibbs import Sampling, sample
from sojourn.model.estimate import Estimate
from sojourn.parallel import parallel_map
from sojourn.workflows.diary.candidates import Candidate
from sojourn.workflows.diary.comparison import Comparison, weigh

# A candidate with more of the weight than this is sampled for longer.
WEIGHTY = 0.1


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Posteriors on a whole `diary`, with the log scores that they earned on the way."""

    diary: Cohort
    estimates: tuple[Estimate, ...]
    scores: FloatArray
    seed: int

    @classmethod
    def of(cls, diary: Cohort, scores: dict[Candidate, float], seed: int) -> Self:
        """Sample each candidate."""
        totals = np.array(list(scores.values()))
        tasks = list(zip(scores, special.softmax(totals) > WEIGHTY, strict=True))
        estimates = parallel_map(partial(_posterior, diary, seed), tasks, "Sampling")
        return cls(diary, tuple(estimates), totals, seed)

    @classmethod
    def after(cls, comparison: Comparison, diary: Cohort, states: int | None, seed: int) -> Self:
        """The compared candidates, or just those with the user's number of `states`."""
        scored = zip(comparison.candidates, comparison.totals.tolist(), strict=True)
        return cls.of(diary, {c: score for c, score in scored if states in (None, c.states)}, seed)

    def standing(self, diary: Cohort) -> Standing:
        """Where the models stand at the end of the fitted diary, or of a later copy of it."""
        diary, notes = self._same(diary)
        members = self._follow(diary)
        weights = special.softmax(self.scores + [each.log_score.sum() for each in members])
        notes += assumptions(self.estimates[0], diary, None)
        return Standing(diary, members, weights, self.seed, notes)

    def one_step(self, longer: Cohort) -> Forecasts:
        """What `standing` would have forecast for each period after the fitted ones."""
        members = self._follow(self._same(longer)[0])
        log_scores = np.array([each.log_score for each in members])
        rows = np.arange(len(self.diary), len(longer))
        return weigh(rows, [each.predicted for each in members], log_scores, self.scores)

    def _follow(self, diary: Cohort) -> list[Followed]:
        fitted = min(len(self.diary), len(diary))
        carry = partial(follow, data=diary, fitted=fitted, seed=self.seed)
        return parallel_map(carry, self.estimates, "Forecasting")

    def _same(self, diary: Cohort) -> tuple[Cohort, tuple[str, ...]]:
        diary = self.estimates[0].model.conform(diary)
        require_diary(diary)
        if diary.clock.dated != self.diary.clock.dated or diary.times[0] != self.diary.times[0]:
            raise DataError(
                f"The assessed diary starts at {self.diary.locate(0)}, and this one at "
                f"{diary.locate(0)}. Pass the whole diary with its newer periods, or assess it."
            )
        diary, notes = without_wild(diary)
        if not np.array_equal(diary.values[: len(self.diary) - 1], self.diary.values[:-1], True):
            notes += ("The models were fitted to other counts than these. Assess them afresh.",)
        return diary, notes


def _posterior(diary: Cohort, seed: int, task: tuple[Candidate, bool]) -> Estimate:
    candidate, weighty = task
    plan = Sampling(seed=seed, chains=2, draws=PARTICLES // 2, thin=5 if weighty else 1, warmup=100)
    return sample(candidate.describe(diary.clock, len(diary)).bind(diary), diary, plan)
