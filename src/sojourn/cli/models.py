"""The model that the options of `sojourn fit` describe."""

import re
from dataclasses import fields
from typing import Any

import numpy as np

from sojourn.api.model import HMM
from sojourn.cli.given import Given, assignments
from sojourn.data.cohort import Cohort
from sojourn.data.limits import MAX_STATES
from sojourn.data.options import choice, listed, several, shown
from sojourn.errors import DataError
from sojourn.model.chains.continuous import ContinuousTime
from sojourn.model.chains.markov import Markov
from sojourn.model.chains.semi_markov import SemiMarkov
from sojourn.model.families.counts.options import NegativeBinomial, Poisson
from sojourn.model.families.gaussian.options import Gaussian
from sojourn.model.families.items.options import Categorical, Ordinal
from sojourn.model.families.observed import Observed
from sojourn.workflows.cohort.variants import quoted

KINDS: dict[str, Any] = {
    "gaussian": Gaussian,
    "poisson": Poisson,
    "negative-binomial": NegativeBinomial,
    "ordinal": Ordinal,
    "categorical": Categorical,
    "observed": Observed,
}
MOST_BY_DEFAULT = 8


def model_for(given: Given, data: Cohort, dose: str | None) -> tuple[HMM, range]:
    """The model, and the numbers of states to choose among."""
    kinds = _kinds(given["kind"], data)
    states = _states(given, data, "observed" in kinds.values())
    term = None if dose is None else quoted(dose)
    stated = {
        "by_state": term,
        "shared": given["shared_terms"],
        "personal": " + ".join(filter(None, ("1", term))) if given["personal"] else None,
        "covariance": given["covariance"],
        "misclassified": given["misclassified"],
    }
    used = list(dict.fromkeys(kinds.values()))
    emissions = _built([KINDS[kind] for kind in used], stated, f"--kind {' and '.join(used)}")
    groups = {
        tuple(name for name in kinds if kinds[name] == kind): emission
        for kind, emission in zip(used, emissions, strict=True)
    }
    emission: Any = emissions[0] if len(used) == 1 else groups
    return HMM(states[0], emission, _transitions(given)), states


def _built(classes: list[Any], stated: Given, what: str) -> list[Any]:
    """Each class with the stated options that it takes. One that none takes is an error."""
    stated = {name: value for name, value in stated.items() if value is not None}
    taken = [{field.name for field in fields(each)} & set(stated) for each in classes]
    if spare := sorted(set(stated).difference(*taken)):
        flag = "dose" if spare[0] == "by_state" else spare[0].replace("_", "-")
        raise DataError(f"--{flag} does not apply to {what}.")
    return [
        each(**{name: stated[name] for name in own})
        for each, own in zip(classes, taken, strict=True)
    ]


def _transitions(given: Given) -> Any:
    if given["continuous"] and (given["semi_markov"] or given["step"]):
        raise DataError(
            "--continuous needs no grid, so it goes with neither --step nor --semi-markov."
        )
    kind = ContinuousTime if given["continuous"] else SemiMarkov if given["semi_markov"] else Markov
    names = ("progressive", "allowed", "by", "death", "death_code", "alive_code", "first_state")
    stated = {name: given[name] for name in names}
    return _built([kind], stated, "a model on a grid of times. Add --continuous")[0]


def _kinds(text: str | None, data: Cohort) -> dict[str, str]:
    """Each outcome's kind. Text is categorical, unless it is said to be something else."""
    parts = several(text)
    named = assignments([part for part in parts if "=" in part], data.outcomes, "--kind") or {}
    general = [part for part in parts if "=" not in part]
    if len(general) > 1:
        raise DataError("--kind takes one kind for all outcomes, or pairs such as falls=poisson.")
    if unknown := [name for name in named if name not in data.outcomes]:
        raise DataError(
            f"--kind names {shown(unknown[0])}. The outcomes are {listed(data.outcomes)}."
        )
    usual = {name: "categorical" if name in data.levels else "gaussian" for name in data.outcomes}
    kinds = (dict.fromkeys(data.outcomes, general[0]) if general else usual) | named
    return {name: str(choice("kind", kind, list(KINDS))) for name, kind in kinds.items()}


def _states(given: Given, data: Cohort, observed: bool) -> range:
    """What was asked for; or the number that other options or the data imply; or a range."""
    if given["states"] is not None:
        return parse_states(given["states"])
    implied = [int(number) for number in re.findall(r"\d+", given["allowed"] or "")]
    if given["death"] is not None:
        implied.append(given["death"])
    elif observed:
        implied.append(int(np.nanmax(data.values)))
    if data.known_state is not None and (data.known_state >= 0).any():
        implied.append(int(data.known_state.max()) + 1)
    if implied:
        return range(max(implied), max(implied) + 1)
    return range(given["first_state"] or 1, MOST_BY_DEFAULT + 1)


def parse_states(text: str) -> range:
    """ "4" or "2-6" as a range."""
    ends = re.fullmatch(r"\s*(\d{1,9})\s*(?:(?:-|\.\.|:)\s*(\d{1,9})\s*)?", text)
    low, high = (int(ends[1]), int(ends[2] or ends[1])) if ends else (0, 0)
    if not 1 <= low <= high <= MAX_STATES:
        raise DataError(
            f"--states must be a number from 1 to {MAX_STATES}, or a range such as 2-6, "
            f"not {shown(text)}."
        )
    return range(low, high + 1)
