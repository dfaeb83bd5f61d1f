"""Which structure predicts held-out patients best. Each fit starts from the simpler one before."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from sojourn.analysis.comparison.score import score
from sojourn.analysis.comparison.select import Folds, mean_with_error
from sojourn.analysis.prediction.held_out import TOL, training
from sojourn.arrays import FloatArray
from sojourn.data.cohort import Cohort
from sojourn.inference.fit import optimise
from sojourn.inference.optimise.search import Search
from sojourn.model.estimate import Estimate
from sojourn.model.families.warped.options import DIFFERENCES, Course
from sojourn.model.model import Description, Model
from sojourn.parallel import parallel_map
from sojourn.parameters import Params

# Each fit sees two thirds of the patients, which ranks the structures as all of them would.
FOLDS = 3
# Past so many rows the ranking is settled, and further patients only cost time.
MOST_ROWS, FEWEST_PATIENTS = 8000, 60
# These fits take about 30 iterations. One that needs many more has a state with nothing to do.
ITERATIONS = 120
# In standard errors of a paired difference: the gain for which one more stage is used, and that for
# which states are added to a course at all.
BETTER, CLEARLY = 1.0, 2.0


class Candidate(NamedTuple):
    """A structure ("smooth", "noise", "stages" or "plain"), its fits, and held-out scores."""

    structure: str
    description: Description
    fits: Sequence[Estimate]
    scores: FloatArray

    def gain(self, other: "Candidate") -> tuple[float, float]:
        """Over another, for each patient, with its standard error."""
        both = np.isfinite(self.scores + other.scores)
        gain, error = mean_with_error((self.scores - other.scores)[both])
        return float(gain), float(error)

    def beats(self, other: "Candidate", margin: float) -> bool:
        """Whether the gain is over so many standard errors."""
        gain, error = self.gain(other)
        return gain > margin * error


@dataclass(frozen=True, eq=False)
class Choice:
    """The `chosen` candidate, the best one without stages, and all that were tried."""

    chosen: Candidate
    smooth: Candidate
    tried: Sequence[Candidate]
    folds: Folds

    def table(self) -> pd.DataFrame:
        """Each candidate's mean held-out `score`, and its `gain` over the best without stages."""
        rows = [
            (x.structure, x.description.states, x.scores.mean(), *x.gain(self.smooth))
            for x in self.tried
        ]
        table = pd.DataFrame(rows, columns=["structure", "states", "score", "gain", "error"])
        return table.assign(chosen=[each is self.chosen for each in self.tried])


def choose(
    course: Description,
    plain: Sequence[Description],
    data: Cohort,
    states: Sequence[int],
    seed: int,
) -> Choice:
    """Among the `course` with these numbers of states, and any `plain` models without one."""
    count = max(MOST_ROWS * data.patients // len(data), FEWEST_PATIENTS)
    folds = Folds.deal(data.sample(min(count, data.patients), seed), FOLDS, seed)
    attempt = partial(_candidate, folds, seed)
    smooth = attempt("smooth", _form(course, 1, DIFFERENCES), None)
    noise = attempt("noise", _form(course, 2, ("noise",)), smooth)
    tried, unstaged = [smooth, noise], max(smooth, noise, key=lambda each: each.scores.mean())
    differ = cast(Course, course.emission).differ
    # Spells of noise are reported only where nothing that was stated rules them out.
    free = len(states) > 1 and "noise" in differ and not noise.fits[0].model.labels_fixed
    best = smooth if 1 in states else None
    if 2 in states and free and (best is None or noise.beats(best, CLEARLY)):
        best = noise
    for count in (each for each in states if each > 1):
        tried.append(staged := attempt("stages", _form(course, count, differ), tried[-1]))
        if best is None or staged.beats(best, BETTER if best.structure == "stages" else CLEARLY):
            best = staged
        elif count > 2 or not staged.beats(unstaged, 0):
            break
    assert best is not None
    rivals: list[Candidate] = []
    for description in plain:
        rivals.append(attempt("plain", description, None))
        rival = max(rivals, key=lambda each: each.scores.mean())
        # Gains shrink as states are added, so one that cannot close the gap ends the search.
        left = plain[-1].states - description.states
        rise = rivals[-1].scores.mean() - rivals[-2].scores.mean() if len(rivals) > 1 else np.inf
        if len(rivals) > 2 and rival.scores.mean() + left * max(rise, 0) < best.scores.mean():
            break
        if all(rival is not each for each in rivals[-2:]):
            break
    if rivals and not best.beats(rival, BETTER):
        # States alone are the simpler account, unless they only mimic a smooth course.
        lone = rivals[0].description.states == 1 and not rival.beats(rivals[0], BETTER)
        if lone or len(states) == 1 or rival.beats(unstaged, BETTER):
            best = rivals[0] if lone else rival
    return Choice(best, unstaged, (*tried, *rivals), folds)


def best_start(choice: Choice, data: Cohort) -> Params:
    """For a fit to everyone: the best optimum that the chosen course's folds lead to."""
    model, rows = choice.chosen.description.bind(data), choice.folds.data
    searches = [Search(start=x.point, tol=TOL, max_iter=ITERATIONS) for x in choice.chosen.fits]
    fits = parallel_map(partial(optimise, model, rows), searches[: None if model.states > 1 else 1])
    return max(fits, key=_objective).point


def _objective(fit: Estimate) -> float:
    return fit.log_likelihood + fit.model.penalty(fit.point)


def _form(course: Description, states: int, differ: tuple[str, ...]) -> Description:
    """Terms have their own effect in each state only where states have their own level."""
    options = cast(Course, course.emission)
    if (states == 1 or "level" not in differ) and options.by_state:
        shared = " + ".join(filter(None, (options.shared, options.by_state)))
        options = replace(options, shared=shared, by_state=None)
    return replace(course, states=states, emission=replace(options, differ=differ))


def _candidate(
    folds: Folds, seed: int, structure: str, description: Description, before: Candidate | None
) -> Candidate:
    earlier = before.fits if before else [None] * len(folds.groups)
    tasks = list(zip(folds.groups, earlier, strict=True))
    run = partial(_fold, folds, seed, description)
    fits, scores = zip(*parallel_map(run, tasks, "Cross-validating"), strict=True)
    order = np.argsort(np.concatenate(folds.groups))
    return Candidate(structure, description, fits, np.concatenate(scores)[order])


def _fold(
    folds: Folds, seed: int, description: Description, task: tuple[Any, Estimate | None]
) -> tuple[Estimate, FloatArray]:
    group, before = task
    data = training(folds, group)
    model, search = description.bind(data), Search(seed=seed, tol=TOL, max_iter=ITERATIONS)
    if before is None:
        fit = optimise(model, data, replace(search, starts=1 if model.states == 1 else 2))
    else:
        fits = [
            optimise(model, data, replace(search, start=x)) for x in _starts(model, before, data)
        ]
        fit = max(fits, key=_objective)
    return fit, score(fit, folds.data.take(group))["log_likelihood"].to_numpy()


def _starts(model: Model, before: Estimate, data: Cohort) -> list[Params]:
    """The simpler fit with its states set apart and, if levels may differ, clusters of the rows.

    A course fitted without stages has taken their steps for its own, and may not give them back.
    """
    rng = np.random.default_rng(0)
    warm = model.start(data, rng, 0)
    for name, axes in model.layout.items():
        if before.model.layout.get(name) == axes:
            warm[name] = before.point[name]
    return [warm, model.start(data, rng, 1)] if "level" in model.warped.differ else [warm]
