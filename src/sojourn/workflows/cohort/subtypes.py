"""The workflow's subtypes: how many there are, their paths, and who is on which."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from sojourn.analysis.comparison.subtypes import select_subtypes
from sojourn.analysis.states.subtypes import paths, subtypes
from sojourn.data.cohort import Cohort
from sojourn.inference.fit import with_paths
from sojourn.inference.optimise.search import Search
from sojourn.model.estimate import Estimate
from sojourn.model.model import Description
from sojourn.parameters import Params
from sojourn.workflows.cohort import budget
from sojourn.workflows.cohort.states import reading_unit

# The paths rest on decoded states, which need less than a final fit but more than a fold's.
PATHS_TOL = 1e-5


@dataclass(frozen=True, eq=False)
class Subtypes:
    """What `Fit.subtypes` and `Fit.paths` give, with stays in the report's unit.

    `selection` is the table of `select`, where their number was chosen.
    """

    patients: pd.DataFrame
    paths: pd.DataFrame
    selection: pd.DataFrame | None = None


def subtypes_of(estimate: Estimate, data: Cohort) -> Subtypes | None:
    """Those of a model that has any."""
    if estimate.model.subtypes is None:
        return None
    table = paths(estimate)
    table[["stay", "lower", "upper"]] *= reading_unit(estimate.model, data.clock)[1]
    return Subtypes(subtypes(estimate, data), table)


def chosen_paths(
    chosen: Description, data: Cohort, counts: Sequence[int], seed: int, start: Params | None
) -> tuple[Description, Params | None, pd.DataFrame]:
    """The model with the paths that held-out patients favour, its start, and their comparison."""
    search = Search(seed=seed, starts=budget.FOLD_STARTS, tol=budget.FOLD_TOL)
    folds = budget.folds_for([chosen.bind(data)] * (1 + len(counts)), data, seed)
    table = select_subtypes([chosen], folds, counts, search)
    model = chosen.with_subtypes(table.attrs["subtypes"]).bind(data)
    search = replace(search, start=start, starts=None, tol=PATHS_TOL)
    model, onward = with_paths(model, data, search)
    return model.description, onward.start, table
