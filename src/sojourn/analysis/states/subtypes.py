"""Which subtype each patient is of, and the path that each subtype takes."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from sojourn.analysis.patients import by_block
from sojourn.analysis.states.projection import Projection
from sojourn.analysis.states.stays import mean_stays
from sojourn.analysis.states.summary import interval
from sojourn.arrays import FloatArray
from sojourn.data.cohort import Cohort
from sojourn.errors import DataError
from sojourn.inference.beliefs import beliefs
from sojourn.model.chains.paths import letters
from sojourn.model.chains.subtypes import SubtypeChain
from sojourn.model.estimate import Estimate
from sojourn.model.prepared import Prepared
from sojourn.parameters import Params

# Before the paths part, a probability rests on the shares and paces, which are uncertain. So many
# draws of the parameters settle its second figure.
DRAWS = 200


def _mixture(estimate: Estimate) -> SubtypeChain[Any]:
    if estimate.model.subtypes is None:
        raise DataError("The model has no subtypes. Ask for them as in ContinuousTime(subtypes=2).")
    return estimate.model.subtypes


def subtypes(estimate: Estimate, data: Cohort) -> pd.DataFrame:
    """Each patient's likeliest `subtype` with its `probability`, and those of all, `p_A`..."""
    names = letters(len(_mixture(estimate).paths))
    chance = np.concatenate(by_block(_probabilities, estimate, data, "Subtypes")).clip(max=1.0)
    named = {} if data.id_name is None else {data.id_name: data.ids}
    return pd.DataFrame(
        named
        | {"subtype": np.take(names, chance.argmax(axis=1)), "probability": chance.max(axis=1)}
        | {f"p_{name}": column for name, column in zip(names, chance.T, strict=True)}
    )


def _probabilities(estimate: Estimate, block: Prepared) -> FloatArray:
    """A subtype never changes, so the filter's belief at the last row is that given them all."""
    mixture = _mixture(estimate)
    inner = sum(x.inner[block.ends - 1] for x in beliefs(estimate, block, "filtered", DRAWS))
    return np.asarray(inner @ np.eye(len(mixture.paths))[mixture.subtypes])


def paths(estimate: Estimate) -> pd.DataFrame:
    """By `subtype` and `step`: the `state`, the mean `stay` there, and the subtype's `share`."""
    mixture = _mixture(estimate)
    projection = replace(Projection.of(estimate.model, None), chain=mixture.whole)
    shares, tables = interval(estimate, mixture.shares, "logit"), []
    for at, (name, path) in enumerate(zip(letters(len(mixture.paths)), mixture.paths, strict=True)):
        own = partial(_stays, projection, mixture, at)
        stay = interval(estimate, own, "signed", projection.draws if projection.pace else None)
        steps = {"subtype": name, "step": np.arange(len(path)) + 1, "state": np.add(path, 1)}
        stays = {"stay": stay["estimate"], "lower": stay["lower"], "upper": stay["upper"]}
        share = {"share": shares["estimate"][at]}
        share |= {f"share_{end}": shares[end][at] for end in ("lower", "upper")}
        tables.append(pd.DataFrame(steps | stays | share))
    return pd.concat(tables, ignore_index=True)


def _stays(
    projection: Projection, mixture: SubtypeChain[Any], subtype: int, sets: Params
) -> FloatArray:
    return mean_stays(projection, mixture.each(sets)[subtype])[:, mixture.paths[subtype]]
