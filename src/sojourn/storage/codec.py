"""Saveable objects to and from JSON values. Reading builds only classes on the closed list."""

import dataclasses
import pkgutil
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from sojourn import terms
from sojourn.model import chains as transitions
from sojourn.model import families as emissions
from sojourn.saveable import SAVEABLE

ARRAY_TYPES = {"b": np.bool_, "i": np.int64, "f": np.float64}


@cache
def _classes() -> dict[str, type]:
    """A class joins the list when its module is imported, which some are only on first use."""
    for package in (terms, emissions, transitions):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            import_module(module.name)
    return SAVEABLE


def encode(value: Any) -> Any:
    """A JSON value in which every object has one key, that says what it stands for."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray) and value.dtype.kind in ARRAY_TYPES:
        return {"array": [value.dtype.kind, list(value.shape), value.ravel().tolist()]}
    if isinstance(value, tuple | list | range):
        return [encode(item) for item in value]
    if isinstance(value, dict):
        return {"dict": [[encode(key), encode(item)] for key, item in value.items()]}
    tags = [tag for tag, cls in SAVEABLE.items() if cls is type(value)]
    if not tags:
        raise TypeError(f"A {type(value).__name__} cannot be saved.")
    fields = (field.name for field in dataclasses.fields(value) if field.init)
    return {tags[0]: {name: encode(getattr(value, name)) for name in fields}}


def decode(value: Any) -> Any:
    """The inverse of `encode`. Sequences come back as tuples."""
    if isinstance(value, list):
        return tuple(decode(item) for item in value)
    if not isinstance(value, dict):
        return value
    ((tag, content),) = value.items()
    if tag == "array":
        kind, shape, numbers = content
        return np.array(numbers, ARRAY_TYPES[kind]).reshape(shape)
    if tag == "dict":
        return dict(decode(content))
    return _classes()[tag](**{name: decode(item) for name, item in content.items()})
