"""The paper's three models, as variations on the one that the user asked for."""

from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from sojourn.analysis.comparison.select import Folds, Scores, mean_with_error
from sojourn.data.cohort import Cohort
from sojourn.errors import DataError
from sojourn.model.model import Description
from sojourn.model.prepared import Prepared
from sojourn.workflows.cohort.result import HeldOut


def quoted(column: str) -> str:
    """A column's name as a formula."""
    return f"`{column}`"


def binds(model: Description, data: Cohort) -> bool:
    """Whether a model that the user did not ask for can be fitted to these data."""
    try:
        bound = model.bind(data)
        Prepared(bound, bound.conform(data))
    except DataError:
        return False
    return True


def _without(options: Any, prefixes: tuple[str, ...]) -> Any:
    """The options, and any inside them, with each that starts like one of these at its default."""
    if isinstance(options, tuple):
        return tuple(_without(part, prefixes) for part in options)
    if not is_dataclass(options) or isinstance(options, type):
        return options
    own = {each.name: _without(getattr(options, each.name), prefixes) for each in fields(options)}
    reset = {name: getattr(type(options)(), name) for name in own if name.startswith(prefixes)}
    return replace(options, **own | reset)


def variants(model: Description, data: Cohort, dose: str | None) -> dict[str, Description]:
    """Those of the plain, input-output and personalized models that differ, simplest first.

    Gaussian outcomes get a personalized model even if none was asked for, as it is cheap and shows
    whether the states merely sort people by their own level.
    """
    emission: Any = model.emission
    impersonal = _without(emission, ("personal",))
    plain = _without(impersonal, ("by_state", "shared", "effect_sd"))
    if emission == impersonal and not data.weights_name and "gaussian" in model.bind(data).offers:
        terms = "1" if dose is None else f"1 + {quoted(dose)}"
        emission = replace(emission, personal=terms) if hasattr(emission, "personal") else emission
    named = {"plain": plain}
    if impersonal != plain:
        named["input-output"] = impersonal
    if emission != impersonal:
        named["personalized"] = emission
    # What is fixed in the model asked for may be no parameter of another.
    free = replace(model, fixed=None, equal=None)
    models = {
        name: model if own == model.emission else replace(free, emission=own)
        for name, own in named.items()
    }
    return {name: each for name, each in models.items() if binds(each, data)}


def compared(folds: Folds, scores: dict[str, Scores]) -> HeldOut:
    """Each model's scores beside the plain one's, for the patients whom all of them can score."""
    index = pd.Index(folds.data.ids[folds.scored], name=folds.data.id_name)
    table = pd.DataFrame({name: own.values for name, own in scores.items()}, index=index)
    table = table.loc[np.isfinite(table.to_numpy()).all(axis=1)]
    gains = table.sub(table["plain"], axis=0).to_numpy().T
    gain, error = mean_with_error(gains)
    summary = {"model": table.columns, "mean": table.mean().to_numpy(), "gain": gain}
    return HeldOut(
        scores=table,
        summary=pd.DataFrame(summary | {"error": error, "better": (gains > 0).mean(axis=1)}),
    )
