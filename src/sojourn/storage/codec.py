"""Records to and from JSON values. Reading builds only classes on the closed list."""

import pkgutil
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from sojourn import model
from sojourn.errors import DataError, ModelError
from sojourn.registry import RECORDS
from sojourn.storage import schema  # noqa: F401  (registers the records)

ARRAY_TYPES = {"b": np.bool_, "i": np.int64, "f": np.float64}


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
    for kind, record in RECORDS.items():
        if record.cls is type(value):
            fields = record.attributes.items()
            return {kind: {name: encode(getattr(value, held)) for name, held in fields}}
    raise ModelError(
        f"A {type(value).__name__} cannot be saved. List it with `sojourn.registry.register`."
    )


def decode(value: Any) -> Any:
    """The inverse of `encode`. Sequences come back as tuples."""
    if isinstance(value, list):
        return tuple(decode(item) for item in value)
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "array":
        element, shape, numbers = content
        return np.array(numbers, ARRAY_TYPES[element]).reshape(shape)
    if kind == "dict":
        return dict(decode(content))
    return _build(kind, content)


def _build(kind: str, content: dict[str, Any]) -> Any:
    if kind not in RECORDS:
        _import_pieces()
    if kind not in RECORDS:
        raise DataError(
            f"The model has a piece, `{kind}`, that this version of Sojourn does not know. "
            "Upgrade Sojourn, or import the code that defines the piece before you load it."
        )
    cls, attributes, defaults, apart = RECORDS[kind]
    stored = {name: encode(value) for name, value in defaults.items()} | content
    if odd := set(stored) ^ set(attributes):
        raise ValueError(f"`{kind}` differs in {sorted(odd)}")
    fields = {attributes[name]: decode(item) for name, item in stored.items()}
    return cls(**fields, **dict.fromkeys(apart))


@cache
def _import_pieces() -> None:
    """A piece that registers itself does so when its file is imported."""
    for module in pkgutil.walk_packages(model.__path__, f"{model.__name__}."):
        import_module(module.name)
