"""Choosing the number of subtypes on held-out patients, who have no say in the paths."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from sojourn.analysis.comparison.select import (
    Folds,
    Scores,
    held_out_scores,
    mean_with_error,
    pooled,
    ranking,
)
from sojourn.arrays import IntArray
from sojourn.data.cohort import Cohort
from sojourn.data.limits import require_count
from sojourn.errors import DataError, ModelError
from sojourn.inference.fit import optimise
from sojourn.inference.optimise.search import Search
from sojourn.inference.optimise.subtypes import candidates, on_paths
from sojourn.model.chains.paths import MOST_SUBTYPES
from sojourn.model.estimate import Estimate
from sojourn.model.model import Description
from sojourn.parallel import parallel_map

# In standard errors, the gain over one path that subtypes need. A second path also mends any small
# misfit of the first, and so often gains one standard error where patients share one order.
CLEARLY = 2.0


def subtype_counts(subtypes: Iterable[int]) -> list[int]:
    """The numbers to compare, checked and in order."""
    counts = list(subtypes) if isinstance(subtypes, Iterable) else [subtypes]
    if not counts:
        raise DataError("`subtypes` is empty. Give the numbers to compare, as in range(1, 4).")
    for count in counts:
        require_count("subtypes", count, 1, MOST_SUBTYPES)
    return sorted(set(counts))


def select_subtypes(
    models: Sequence[Description], folds: Folds, subtypes: Iterable[int], search: Search
) -> pd.DataFrame:
    """The `ranking` of each model with each number of subtypes, the fewest subtypes first.

    `gain` is over the best model with one path, which is scored even if it was not asked for, and
    `any_order` is how much better the same states do with no paths. Each has its `_error`.
    """
    counts = subtype_counts(subtypes)
    free = [model.with_subtypes(None).covering(folds.data) for model in models]
    free = [model for model in free if model.bind(folds.data).living > 1] or free[-1:]
    tasks = [(model, group) for model in free for group in folds.groups]
    run, size = partial(_score_fold, folds.data, [1, *counts], search), len(folds.groups)
    parts = parallel_map(run, tasks, "Comparing subtypes", whole_fits=True, rows=len(folds.data))
    by_model = [
        [pooled(folds, own) for own in zip(*parts[first : first + size], strict=True)]
        for first in range(0, len(parts), size)
    ]
    scores = [own[1 + at] for at in range(len(counts)) for own in by_model]
    if not any(np.isfinite(each.values).any() for each in scores):
        raise DataError(
            "No paths that lead one way can account for these patients. Try more subtypes, allow "
            "for misclassified states, or leave out {--subtypes}.",
            code="no-paths",
        )
    table = ranking(dict(enumerate(scores)))
    table["states"] = [model.states for model in free] * len(counts)
    table.insert(1, "subtypes", np.repeat(counts, len(free)))
    table = against_one(table, scores, [own[0] for own in by_model])
    rivals = np.array([own[-1].values for own in by_model] * len(counts))
    with np.errstate(invalid="ignore"):
        gains = (rivals - [each.values for each in scores])[:, np.isfinite(rivals).all(axis=0)]
    table["any_order"], table["any_order_error"] = mean_with_error(gains)
    (chosen,) = table.loc[table["chosen"], ["states", "subtypes"]].to_dict("records")
    table.attrs = {str(name): int(count) for name, count in chosen.items()}
    return table


def against_one(
    table: pd.DataFrame, scores: Sequence[Scores], singles: Sequence[Scores]
) -> pd.DataFrame:
    """With each row's `gain` over the best of the `singles`, which only a `clear` one displaces."""
    values, single = np.array([each.values for each in scores]), table["subtypes"] == 1
    possible = np.isfinite(values).any(axis=0)
    best = max((each.values[possible] for each in singles), key=np.sum)
    with np.errstate(invalid="ignore"):
        gain, error = mean_with_error(values[:, possible] - best)
    table = table.assign(gain=gain, gain_error=error)
    table["clear"] = ~single & (np.isposinf(gain) | (gain > CLEARLY * error))
    if single.any() and np.isfinite(table["score"][single]).any():
        near = table["chosen"] | (table["shortfall"] <= table["error"])
        kept = near & (single | table["clear"])
        chosen = kept if kept.any() else ranking(dict(enumerate(singles)))["chosen"]
        table["chosen"] = table.index == chosen.argmax()
    return table


def _score_fold(
    data: Cohort, counts: list[int], search: Search, task: tuple[Description, IntArray]
) -> list[Scores]:
    """For each number of subtypes, and last for no paths, whose one search serves them all."""
    description, group = task
    training = data.take(np.setdiff1d(np.arange(data.patients), group))
    free, held = optimise(description.bind(training), training, search), data.take(group)
    found = candidates(free, training, counts[-1])
    wanted = [found[count - 1] for count in counts]
    scores = {x: _score_paths(free, x, training, held, search) for x in dict.fromkeys(wanted)}
    return [*(scores[paths] for paths in wanted), held_out_scores(free, training, held)]


def _score_paths(
    free: Estimate, paths: str, training: Cohort, held: Cohort, search: Search
) -> Scores:
    try:
        model, onward = on_paths(free, training, paths, search)
        return held_out_scores(optimise(model, training, onward), training, held)
    except (DataError, ModelError):
        # So few paths need a move that is barred, or give no chance to states that were observed.
        return Scores(np.full(held.patients, -np.inf), True)
