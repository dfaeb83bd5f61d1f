"""Weighing the candidate models by their marginal likelihoods."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
from scipy import special

from sojourn.analysis.clinic.population import Population
from sojourn.analysis.prediction.backtest import quick_posterior
from sojourn.analysis.prediction.ensemble import Ensemble
from sojourn.arrays import BoolArray, FloatArray
from sojourn.data.cohort import Cohort
from sojourn.inference.evidence import log_evidence
from sojourn.inference.sample.gibbs import sample
from sojourn.inference.sample.plan import Sampling
from sojourn.model.estimate import Estimate
from sojourn.model.prepared import Prepared
from sojourn.parallel import parallel_map
from sojourn.workflows.diary.analyses import thinned
from sojourn.workflows.diary.candidates import Candidate

# The log Bayes factor at which a richer model's extra part is claimed: odds of 4.5 to 1.
MARGIN = 1.5
# Short of it by less than this, the claim is borderline. That is many Monte Carlo errors, so no
# seed turns a claim into its denial.
BORDERLINE = 1.0
# A model with less weight than this would not regain any before the diary is next assessed.
NEGLIGIBLE = 1e-9


@dataclass(frozen=True, eq=False)
class Comparison:
    """Each candidate's posterior on a diary, and its log marginal likelihood."""

    diary: Cohort
    candidates: tuple[Candidate, ...]
    estimates: tuple[Estimate, ...]
    log_evidence: FloatArray

    @classmethod
    def of(
        cls, diary: Cohort, candidates: tuple[Candidate, ...], seed: int, quick: bool = False
    ) -> Self:
        """Sample every candidate: with `quick`, only as well as a backtest needs."""
        label = None if quick else "Comparing models"
        done = parallel_map(partial(_weighed, diary, seed, quick), candidates, label)
        estimates, evidence = zip(*done, strict=True)
        return cls(diary, candidates, estimates, np.array(evidence))

    def within(self, population: Population | None, seed: int) -> Self:
        """With the steady model under a clinic's priors, and likelier while the diary is short."""
        if population is None:
            return self
        steady = self.having(states=1, drift=False, steps=())
        estimates = tuple(
            population.informed(each, self.diary, seed) if chosen else each
            for each, chosen in zip(self.estimates, steady, strict=True)
        )
        evidence = self.log_evidence + steady * population.log_odds(self.diary)
        return replace(self, estimates=estimates, log_evidence=evidence)

    def having(self, **traits: object) -> BoolArray:
        """Which candidates have these traits. A trait of None rules none out."""
        wanted = [(name, value) for name, value in traits.items() if value is not None]
        return np.array([all(getattr(c, name) == v for name, v in wanted) for c in self.candidates])

    def evidence(self, **traits: object) -> float:
        """The log marginal likelihood of the candidates with these traits, weighed together."""
        chosen = self.log_evidence[self.having(**traits)]
        return float(special.logsumexp(chosen) - np.log(len(chosen))) if len(chosen) else -np.inf

    def gains(self, steps: tuple[int, ...]) -> dict[int, float]:
        """For each number of states, the log Bayes factor for the best larger one.

        A random walk follows a steep trend poorly, and a state can make up the difference. So
        evidence of drift beyond the margin counts against states, by up to two margins.
        """
        steep = float(np.clip(self.drift_gain(None, steps) - MARGIN, 0, 2 * MARGIN))
        numbers = sorted({each.states for each in self.candidates})
        evidence = [self.evidence(states=number, steps=steps) for number in numbers]
        return {
            k: max(evidence[at + 1 :]) - evidence[at] - steep for at, k in enumerate(numbers[:-1])
        }

    def fewest_states(self, steps: tuple[int, ...]) -> int:
        """The fewest states on which no larger number gains the margin."""
        enough = (states for states, gain in self.gains(steps).items() if gain <= MARGIN)
        return next(enough, max(each.states for each in self.candidates))

    def drift_gain(self, states: int | None, steps: tuple[int, ...]) -> float:
        """The log Bayes factor for drift."""
        evidence = partial(self.evidence, states=states, steps=steps)
        return evidence(drift=True) - evidence(drift=False)

    def weights(self, states: int | None) -> FloatArray:
        """Each candidate's posterior probability, among those with the user's `states` if any."""
        chosen = np.where(self.having(states=states), self.log_evidence, -np.inf)
        return np.asarray(special.softmax(chosen))

    def ensemble(self, states: int | None, seed: int) -> Ensemble:
        """The models that forecast."""
        pairs = zip(self.weights(states).tolist(), self.estimates, strict=True)
        members = tuple((weight, thinned(each)) for weight, each in pairs if weight > NEGLIGIBLE)
        return Ensemble.of(self.diary, members, seed)

    def table(self, headline: Candidate, states: int | None) -> pd.DataFrame:
        """A row for each candidate."""
        rows = [(c.name, c.states, c.drift, len(c.steps)) for c in self.candidates]
        return pd.DataFrame(rows, columns=["model", "states", "drift", "steps"]).assign(
            log_score=self.log_evidence,
            weight=self.weights(states),
            headline=[each == headline for each in self.candidates],
        )


def _weighed(diary: Cohort, seed: int, quick: bool, candidate: Candidate) -> tuple[Estimate, float]:
    model = candidate.bind(diary)
    # States mix more slowly than one rate, so their draws are thinned.
    plan = Sampling(seed=seed, chains=2, draws=500, thin=min(model.states, 2), warmup=100)
    prepared = Prepared(model, diary)
    estimate = quick_posterior(prepared, seed) if quick else sample(model, diary, plan)
    evidence = log_evidence(estimate, prepared, seed)
    if candidate.steps and estimate.draws:
        # A step up must not carry a state that is seen only before it beyond any recorded count.
        rates = np.minimum(estimate.draws["rate"], model.counts.ceiling)
        estimate = replace(estimate, draws=estimate.draws | {"rate": rates})
    return estimate, evidence
