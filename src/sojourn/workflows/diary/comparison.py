"""Weighing the candidate models by how well each predicted the diary from its past alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from scipy import special

from sojourn.analysis.prediction.backtest import Forecasts, Stage, forecast_stage, stages
from sojourn.analysis.prediction.outlook import condensed
from sojourn.analysis.prediction.particles import COMPONENTS
from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.model.families.marginals import Mixture
from sojourn.parallel import parallel_map
from sojourn.workflows.diary.candidates import Candidate

# How much better, in log score, a richer model must predict before its extra part is claimed. Long
# diaries need more, as their scores carry more Monte Carlo error.
LEAST_MARGIN, MARGIN_ROWS = 1.5, 100
# A state can stand in for part of a steep trend. So where drift gains over this many margins,
# states must gain as many too.
STEEP = 3


@dataclass(frozen=True, eq=False)
class Comparison:
    """Each candidate's one-step forecasts. `log_scores` is (candidates, rows forecast)."""

    candidates: tuple[Candidate, ...]
    rows: IntArray
    predicted: Sequence[Mixture]
    log_scores: FloatArray

    @property
    def totals(self) -> FloatArray:
        """Each candidate's summed log score."""
        return np.asarray(self.log_scores.sum(axis=1))

    @property
    def margin(self) -> float:
        """The gain in log score that counts as predicting better."""
        return LEAST_MARGIN + float(np.log(max(len(self.rows) / MARGIN_ROWS, 1)))

    def having(self, **traits: object) -> BoolArray:
        """Which candidates have these traits. A trait of None rules none out."""
        wanted = [(name, value) for name, value in traits.items() if value is not None]
        return np.array([all(getattr(c, name) == v for name, v in wanted) for c in self.candidates])

    def evidence(self, **traits: object) -> float:
        """The log score of the candidates with these traits, weighed together."""
        chosen = self.totals[self.having(**traits)]
        return float(special.logsumexp(chosen) - np.log(len(chosen)))

    def drift_gain(self, states: int | None = None) -> float:
        """How much better the candidates with drift predict than those without."""
        return self.evidence(states=states, drift=True) - self.evidence(states=states, drift=False)

    def fewest_states(self, most: int | None = None) -> int:
        """The fewest states that predict within the margin of the best number up to `most`."""
        numbers = sorted({c.states for c in self.candidates if c.states <= (most or c.states)})
        evidence = np.array([self.evidence(states=number) for number in numbers])
        margin = self.margin * (STEEP if self.drift_gain() > STEEP * self.margin else 1)
        return numbers[int(np.argmax(evidence >= evidence.max() - margin))]

    def best(self, states: int) -> Candidate:
        """With this many states, the better family, and drift only if it predicts better."""
        eligible = self.having(states=states, drift=self.drift_gain(states) > self.margin)
        return self.candidates[int(np.where(eligible, self.totals, -np.inf).argmax())]

    def table(self, headline: Candidate, states: int | None) -> pd.DataFrame:
        """A row for each candidate, with its weight among those that have the user's `states`."""
        table = pd.DataFrame(self.candidates, columns=list(Candidate._fields)).assign(
            log_score=self.totals,
            weight=special.softmax(np.where(self.having(states=states), self.totals, -np.inf)),
            headline=[each == headline for each in self.candidates],
        )
        table.insert(0, "model", [each.name for each in self.candidates])
        return table

    def weighed(self, states: int | None) -> Forecasts:
        """The forecasts that the candidates made together."""
        chosen = np.flatnonzero(self.having(states=states))
        predicted = [self.predicted[each] for each in chosen.tolist()]
        return weigh(self.rows, predicted, self.log_scores[chosen], np.zeros(len(chosen)))


def weigh(
    rows: IntArray, predicted: Sequence[Mixture], log_scores: FloatArray, earlier: FloatArray
) -> Forecasts:
    """Several models' forecasts as one, each weighted in each row by its score before that row."""
    before = np.cumsum(np.column_stack([earlier, log_scores[:, :-1]]), axis=1)
    log_weights = special.log_softmax(before, axis=0)
    parts = [
        Mixture(each.weights * weight[:, None], each.parts)
        for each, weight in zip(predicted, np.exp(log_weights), strict=True)
    ]
    log_score = np.asarray(special.logsumexp(log_weights + log_scores, axis=0))
    return Forecasts(rows, condensed(Mixture.join(parts), COMPONENTS), log_score)


def compare(diary: Cohort, candidates: tuple[Candidate, ...], seed: int) -> Comparison:
    """Backtest every candidate on a diary that is long enough to have stages."""
    planned = stages(diary)
    tasks = list(product(candidates, planned))
    done = parallel_map(partial(_stage, diary, seed), tasks, "Comparing models")
    own = [done[start : start + len(planned)] for start in range(0, len(done), len(planned))]
    return Comparison(
        candidates,
        np.arange(planned[0].start, len(diary)),
        [_end_to_end([stage.predicted for stage in each]) for each in own],
        np.array([np.concatenate([stage.log_score for stage in each]) for each in own]),
    )


def _stage(diary: Cohort, seed: int, task: tuple[Candidate, Stage]) -> Forecasts:
    candidate, stage = task
    return forecast_stage(candidate.describe(diary.clock, stage.start), diary, seed, stage)[0]


def _end_to_end(mixtures: Sequence[Mixture]) -> Mixture:
    fields = zip(*(mixture.parts for mixture in mixtures), strict=True)
    parts = type(mixtures[0].parts)(*(np.concatenate(field) for field in fields))
    return Mixture(np.concatenate([mixture.weights for mixture in mixtures]), parts)
