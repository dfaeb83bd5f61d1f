"""The closed list of records that a saved model may contain.

`storage/schema.py` fills it. A piece that is not listed there calls `register` in its own file.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple


class Record(NamedTuple):
    """How one class is stored. `attributes` maps each field in the file to the class's."""

    cls: type
    attributes: dict[str, str]
    defaults: Mapping[str, Any]
    apart: list[str]


RECORDS: dict[str, Record] = {}


def register(
    kind: str,
    cls: type,
    fields: str,
    *,
    defaults: Mapping[str, Any] | None = None,
    renamed: Mapping[str, str] | None = None,
    apart: str = "",
) -> None:
    """Let a dataclass be saved. The file knows only `kind` and the fields' stored names.

    A field may hold None, booleans, numbers, text, NumPy arrays of numbers, tuples, dicts and
    other records.

    Args:
        kind: The record's name in the file.
        cls: Today's class.
        fields: The stored names of the fields that every such record has, separated by spaces.
        defaults: Fields added later, each with the value that a file without it stands for.
        renamed: The attribute that now holds a stored field, where their names differ.
        apart: Attributes that are stored outside the record, and filled in by whoever reads it.
    """
    defaults, renamed = defaults or {}, renamed or {}
    attributes = {name: renamed.get(name, name) for name in (*fields.split(), *defaults)}
    needed = {field.name for field in dataclasses.fields(cls) if field.init}
    if odd := needed ^ {*attributes.values(), *apart.split()}:
        raise TypeError(
            f"The record `{kind}` and the class {cls.__name__} differ in {sorted(odd)}. "
            "List every field of the class where the record is registered."
        )
    # A notebook's cell may define and register the same class again.
    if kind in RECORDS and RECORDS[kind].cls.__module__ != cls.__module__:
        raise TypeError(f"`{kind}` is already the name of a record. Choose another.")
    RECORDS[kind] = Record(cls, attributes, defaults, apart.split())
