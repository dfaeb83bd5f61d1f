"""A command with its files and options: what the page builds, runs and shows."""

import inspect
import re
import shlex
import sys
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeAlias, get_args, get_origin, get_type_hints

import typer.main

from sojourn.cli import commands
from sojourn.cli.given import Given
from sojourn.cli.held import Files, Held
from sojourn.data.formats.upload import Upload
from sojourn.errors import DataError
from sojourn.wording import Option

Choices: TypeAlias = dict[str, tuple[str, ...]]

COMMANDS = {
    "diary": "A seizure diary, of one patient or a whole clinic",
    "fit": "A cohort's visits, with scores or measurements",
    "trial": "A randomised trial, with diaries or scores in two or more arms",
}
# These say where work and results go, which the page decides.
WITHHELD = ("file", "out", "client")
YES, NO = "yes", "no"


class Parameter(NamedTuple):
    """One of a command's options. `keyword` is its function's argument."""

    keyword: str
    flag: str
    negation: str | None
    type: type
    repeatable: bool
    default: Any
    help: str


@cache
def parameters(command: str) -> dict[str, Parameter]:
    """The command's options, by the names that messages know them by."""
    function = getattr(commands, command)
    hints, signature = get_type_hints(function), inspect.signature(function).parameters
    group: Any = typer.main.get_command(commands.app)
    found = {}
    for own in group.commands[command].params:
        if own.name not in WITHHELD:
            hint, negation = hints[own.name], next(iter(own.secondary_opts), None)
            kind, *_ = get_args(hint) or (hint,)
            repeatable = get_origin(kind) is list
            found[own.opts[0].removeprefix("--").replace("-", "_")] = Parameter(
                own.name,
                own.opts[0],
                negation,
                get_args(kind)[0] if repeatable else kind,
                repeatable,
                signature[own.name].default,
                own.help or "",
            )
    return found


@dataclass(frozen=True)
class Order:
    """What the user has asked for so far.

    Attributes:
        command: None until it is known what the file holds.
        files: The file, under "file", and any that options name.
        choices: Each option's values, as text.
        answered: The questions that need not be asked again.
        made: The files that were pasted, typed or simulated, of which the user has no copy.
        medicines: The rows of the medication list, if it was typed in.
    """

    files: dict[str, Upload]
    command: str | None = None
    choices: Choices = field(default_factory=dict)
    answered: frozenset[str] = frozenset()
    made: frozenset[str] = frozenset()
    medicines: tuple[dict[str, str], ...] = ()

    @property
    def parameters(self) -> dict[str, Parameter]:
        """Every command opens its file with the same options as the first."""
        return parameters(self.command or next(iter(COMMANDS)))

    def choosing(self, choices: Choices, answered: str | None = None) -> Self:
        """With these options changed. One with no values is left out."""
        merged = {name: values for name, values in (self.choices | choices).items() if values}
        return replace(self, choices=merged, answered=self.answered | ({answered or ""} - {""}))

    def with_file(self, role: str, file: Upload | None, made: bool = False) -> Self:
        """With this file in place of any other in that role."""
        files = {name: own for name, own in (self.files | {role: file}).items() if own}
        return replace(
            self,
            files=files,
            made=self.made | {role} if made else self.made - {role},
            medicines=() if role == "medication" else self.medicines,
        )

    def given(self) -> Given:
        """The arguments of the command's function, as the terminal would have made them."""
        given: Given = dict.fromkeys(WITHHELD) | {"file": self.files["file"]}
        for name, own in self.parameters.items():
            values = [_typed(name, own, text) for text in self.choices.get(name, ())]
            default = None if own.default is inspect.Parameter.empty else own.default
            if own.type is Path:
                given[own.keyword] = self.files.get(name)
            else:
                given[own.keyword] = (
                    (values if own.repeatable else values[0]) if values else default
                )
        return given

    def run(self) -> Files:
        """The command's files."""
        held = Held()
        getattr(commands, str(self.command))(**self.given() | {"out": held})
        return held.files

    def arguments(self) -> list[str]:
        """What follows `sojourn` to do the same in a terminal."""
        name = self.files["file"].name
        words = [str(self.command), f"./{name}" if name.startswith(("-", "~")) else name]
        for name, own in self.parameters.items():
            if own.type is Path and name in self.files:
                words += [own.flag, self.files[name].name]
            for text in self.choices.get(name, ()):
                if own.type is not bool:
                    words += [own.flag, text]
                elif flag := own.flag if text == YES else own.negation:
                    words.append(flag)
        return words

    def command_line(self) -> str:
        """The same, quoted for this system's terminal."""
        quote = windows_quoted if sys.platform == "win32" else shlex.quote
        return " ".join(["sojourn", *map(quote, self.arguments())])


def windows_quoted(word: str) -> str:
    """Double quotes serve both PowerShell, which splits at commas, and the Command Prompt.

    Within them PowerShell would run a heading such as $(...), and it takes curly quotes for
    straight ones. The backticks that prevent that are harmless to the Command Prompt.
    """
    if re.fullmatch(r"[\w./-]+", word):
        return word
    return '"' + re.sub("[$`\u201c-\u201e]", r"`\g<0>", word).replace('"', '""') + '"'


def _typed(name: str, parameter: Parameter, text: str) -> Any:
    if parameter.type is bool:
        return text == YES
    try:
        return parameter.type(text)
    except ValueError:
        raise DataError(
            "{option} must be a {kind}, not {value:shown}.",
            code="not-a-number",
            option=Option(name),
            kind="whole number" if parameter.type is int else "number",
            value=text,
        ) from None
