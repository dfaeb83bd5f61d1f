"""Sentences that offer options, and their wording for Python, the command and the page."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from string import Formatter
from typing import Any, Literal, Self, TypeAlias

from sojourn.labels import label, value_label

Reader: TypeAlias = Literal["python", "command", "page"]
# Names the command in a process that runs it for the local page, and so in its own workers too.
ON_PAGE = "SOJOURN_ON_PAGE"


@dataclass(frozen=True)
class Option:
    """An option that would settle a matter.

    Attributes:
        name: Its keyword in Python.
        value: The value to give, or an example of one. None if only the user can know it.
        choices: Every value that would do, where they can be listed.
        python: What to write in Python, if that is no keyword.
    """

    name: str
    value: Any = None
    choices: tuple[Any, ...] = ()
    python: str | None = None

    @classmethod
    def among(cls, name: str, choices: Iterable[Any]) -> Self:
        """An option with these choices, the first of which is the example."""
        every = tuple(choices)
        return cls(name, every[0] if every else None, every)

    def worded(self, reader: Reader, command: str | None = None) -> str:
        """The option as this reader would type it."""
        if reader == "python":
            return self.python or f"{self.name}={'' if self.value is None else repr(self.value)}"
        if reader == "page":
            chosen = "" if self.value is None else f": {value_label(self.name, self.value)}"
            return f"“{label(self.name, command)}{chosen}”"
        flag = "--" + self.name.replace("_", "-")
        if self.value is None:
            return flag
        value = f'"{self.value}"' if re.search(r"[^\w.,-]", str(self.value)) else self.value
        return f"{flag} {value}"


class Message(str):
    """A sentence that keeps its values and options. As a string it is worded for Python.

    In the template, `{--end}` and `{--absent=zero}` are options. Any other field names a value,
    which may be an `Option` or a `Message`; `{name:shown}` quotes it, and `{names:and}` and
    `{names:or}` list it. Users' text goes in values, never in the template. An f-string or a
    `join` keeps only the wording for Python, so put one message inside another as a value.
    """

    values: dict[str, Any]
    _template: str
    _parts: list[str | Option]

    def __new__(cls, template: str, /, **values: Any) -> Self:
        parts: list[str | Option] = []
        for text, field, form, _ in Formatter().parse(template):
            parts += [text, *(_filled(field, form or "", values) if field else ())]
        self = super().__new__(cls, _joined(parts, "python"))
        self.values, self._template, self._parts = values, template, parts
        return self

    @classmethod
    def join_all(cls, sentences: Iterable[str]) -> Self:
        """The sentences one after another, with their options kept."""
        named = {f"part{at}": sentence for at, sentence in enumerate(sentences) if sentence}
        return cls(" ".join(f"{{{name}}}" for name in named), **named)

    @property
    def options(self) -> tuple[Option, ...]:
        """The options that it offers, in order."""
        return tuple(part for part in self._parts if isinstance(part, Option))

    def __str__(self) -> str:
        return self  # so that str(error) can still be worded for the command

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), self._template, **self.values), ()


def for_command(text: str) -> str:
    """A sentence for a reader of the command's output or of a report, who writes no Python."""
    if ON_PAGE in os.environ:
        return for_page(text, os.environ[ON_PAGE])
    return _joined(text._parts, "command") if isinstance(text, Message) else text


def for_page(text: str, command: str | None) -> str:
    """A sentence for a reader of the local page, who knows an option by its label in the form."""
    return _joined(text._parts, "page", command) if isinstance(text, Message) else text


def shown(value: object) -> str:
    """A user's value inside a message: quoted, short and free of control characters."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(value).strip()[:61])
    return f"'{text[:57]}...'" if len(text) > 60 else f"'{text}'"


def listed(values: Iterable[object], joint: str = "and", most: int = 12) -> str:
    """Values as a phrase: 'a', 'b' and 'c'."""
    every = list(values)
    parts = [shown(value) for value in every[:most]]
    if len(every) > most:
        parts.append(f"{len(every) - most:,} more")
    return f" {joint} ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def _filled(field: str, form: str, values: dict[str, Any]) -> list[str | Option]:
    if field.startswith("--"):
        name, _, given = field[2:].partition("=")
        return [Option(name.replace("-", "_"), given or None)]
    value = values[field]
    if isinstance(value, Message | Option):
        return value._parts if isinstance(value, Message) else [value]
    if form in ("and", "or"):
        return [listed(value, form, most=30)]
    return [shown(value) if form == "shown" else format(value, form)]


def _joined(parts: list[str | Option], reader: Reader, command: str | None = None) -> str:
    return "".join(
        part if isinstance(part, str) else part.worded(reader, command) for part in parts
    )
