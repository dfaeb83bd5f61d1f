"""The migration from format 1's JSON to format 2's. It knows no class."""

from collections.abc import Callable
from typing import Any, TypeAlias

Fields: TypeAlias = dict[str, Any]


def _without(fields: Fields, names: str) -> Fields:
    return {name: value for name, value in fields.items() if name not in names.split()}


# Each kind of record that changed: its fields, already migrated, to {new kind: new fields}.
CHANGES: dict[str, Callable[[Fields], dict[str, Fields]]] = {
    "estimate": lambda old: {"estimate": _without(old, "point draws")},
}


def migrate(value: Any) -> Any:
    """The same value in format 2, converted from the innermost records outwards."""
    if isinstance(value, list):
        return [migrate(item) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind in ("array", "dict"):
        return {kind: migrate(content)}
    fields = {name: migrate(item) for name, item in content.items()}
    return CHANGES[kind](fields) if kind in CHANGES else {kind: fields}
