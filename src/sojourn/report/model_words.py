"""A model's options as a methods section would give them."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

from sojourn.data.options import counted
from sojourn.model.model import Description
from sojourn.report.words import joined
from sojourn.wording import listed

# By public name. One that is not here is given as its name reads.
PIECES = {
    "Gaussian": "normal",
    "StudentT": "Student's t",
    "Poisson": "Poisson counts",
    "NegativeBinomial": "negative binomial counts",
    "Observed": "the states themselves",
    "Course": "measurements about each patient's own smooth course",
    "Markov": "a Markov chain in discrete time",
    "ContinuousTime": "a Markov chain in continuous time",
    "SemiMarkov": "a semi-Markov chain, in which a stay's end depends on its length",
}
OPTIONS = {
    "shared": "one effect of `{}` in every state",
    "by_state": "an effect of `{}` for each state",
    "personal": "each patient's own effects of `{}`",
    "covariance": "a {} covariance",
    "zero_inflated": "extra zeros",
    "differ": "states that differ in {}",
    "parts": "these parts: {}",
    "progressive": "no move back",
    "allowed": "only the moves {}",
    "by": "an effect of `{}` on the moves",
    "Observed.by": "an effect of `{}` on misreadings",
    "death": "death as state {}",
    "death_code": "a death recorded as {}",
    "subtypes": "subtypes on the paths {}",
    "first_by": "an effect of `{}` on the first state",
    "labels": "recorded as {}",
    "exact": "exact where `{}` holds",
    "first_state": "everyone starting in state {}",
}
PHRASES = {
    ("exact", True): "every move seen at its own time",
    ("advance", False): "terms in time held from one visit to the next",
}


def model_text(model: Description) -> str:
    """The states, the outcomes and the moves, with each option that is not at its default."""
    groups = getattr(model.emission, "groups", None) or [((), model.emission)]
    outcomes = [
        f"{listed(names) or 'the outcomes'} as {_piece(options)}" for names, options in groups
    ]
    moves = f" Its moves follow {_piece(model.transitions)}." if model.states > 1 else ""
    held = [f"`{name}` at {_value(value)}" for name, value in model.fixed or ()]
    held += [
        f"{joined([f'`{name}`' for name in group])} at one value" for group in model.equal or ()
    ]
    moves += f" It holds {joined(held)}." if held else ""
    return (
        f"The model is a hidden Markov model with {counted(model.states, 'state')}. It takes "
        f"{'; '.join(outcomes)}.{moves}"
    )


def _piece(options: Any) -> str:
    name = type(options).__name__
    text = PIECES.get(name) or re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    stated = list(_stated(options))
    return f"{text} ({'; '.join(stated)})" if stated else text


def _stated(options: Any) -> Iterator[str]:
    for field in fields(options):
        value = getattr(options, field.name)
        default = field.default_factory() if callable(field.default_factory) else field.default
        if _value(value) == _value(default):
            continue
        name = field.name.replace("_", " ")
        if isinstance(value, bool) and (field.name, value) in PHRASES:
            yield PHRASES[field.name, value]
        elif value is False:
            yield f"no {name}"
        elif (field.name, value) == ("personal", "1"):
            yield "each patient's own level"
        else:
            template = OPTIONS.get(field.name, name if value is True else f"{name} {{}}")
            template = OPTIONS.get(f"{type(options).__name__}.{field.name}", template)
            yield template.format(_value(value))


def _value(value: Any) -> str:
    if is_dataclass(value):
        return _piece(value)
    if isinstance(value, Mapping):
        return joined([f"{_value(each)} for {key}" for key, each in value.items()])
    if isinstance(value, tuple | list):
        inner = any(isinstance(each, tuple | list) for each in value)
        return joined(["-".join(map(str, each)) if inner else _value(each) for each in value])
    return str(value).replace("`", "")
